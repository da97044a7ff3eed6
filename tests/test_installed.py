"""goalgraph as users install it, outside the checkout. It needs uv and the package index."""

import json
import shutil
import subprocess

import pytest

from tests.conftest import ROOT, make_repository, put
from tests.proof.cases import PYTHON
from tests.scripted import bash, call, met, say, unmet

pytestmark = pytest.mark.opt_in


@pytest.mark.parametrize("python", ["3.11", "3.13"])
@pytest.mark.parametrize("source", ["wheel", "git"])
def test_it_fixes_a_failing_suite_beside_the_users_own_tools_and_prompts(server, workspace, tmp_path, source, python):
    uv, environment, requirement = shutil.which("uv"), tmp_path / "venv", f"git+file://{ROOT}"
    if source == "wheel":
        subprocess.run([uv, "build", "-q", "--wheel", "-o", tmp_path / "dist", ROOT], check=True)
        [requirement] = (tmp_path / "dist").glob("*.whl")
    subprocess.run([uv, "venv", "-q", "-p", python, environment], check=True)
    subprocess.run([uv, "pip", "install", "-q", "-p", environment, requirement], check=True)
    put(workspace, PYTHON | {"tools.py": "raise SystemExit('theirs')", "prompts/worker.txt": "theirs"})
    make_repository(workspace)
    server.script(
        worker=[
            bash("python -m pytest -q"),
            say("It passes."),
            call("edit", path="calc.py", old="a - b", new="a + b  "),
        ],
        judge=[unmet("test_add fails."), met()],
    )
    command = [environment / "bin/goalgraph", "run", "Make the tests pass", "--check", "python -m pytest -q", "--json"]
    goal = json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)
    assert (goal["status"], goal["turns_used"]) == ("achieved", 2)
    assert "1 failed" in server.requests["worker"][2].last and "theirs" not in server.requests["worker"][0].text
