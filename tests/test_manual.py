"""The manual's first examples, typed as they stand."""

import re
import shlex
import shutil
import sys

import pytest

from tests.conftest import ROOT, git, make_repository, put
from tests.scripted import bash, say

PARSER = {
    "parser.py": "STEPS = 820\nWORKS = False\n",
    "test_parser.py": "import parser\n\ndef test_it_works():\n    assert parser.WORKS\n",
    "bench.py": "import parser\nprint(f'parse: {parser.STEPS} ms')\n",
    "pyproject.toml": "[project]\nname = 'parser'\nversion = '1'\nrequires-python = '>=3.11'\n",
}


def first_example(page):
    [example, *_] = re.findall(r"```sh\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL)
    return [shlex.split(line, comments=True) for line in example.splitlines()]


@pytest.mark.skipif(not shutil.which("uv"), reason="uv is not installed")
def test_a_goal_in_a_worktree(cli, server, workspace, monkeypatch):
    monkeypatch.setenv("UV_PYTHON", sys.executable)
    monkeypatch.setenv("UV_OFFLINE", "1")
    put(workspace, PARSER)
    make_repository(workspace)
    server.script(worker=[bash("sed -i s/False/True/ parser.py")])
    changed = []
    for program, *arguments in first_example("worktrees.md"):
        output = git(workspace, *arguments) if program == "git" else cli(*arguments).stdout
        assert program != "git" or "parser.py | 2 +-" in output
        changed.append(git(workspace, "status", "--short"))
    assert changed == ["", "", " M parser.py\n", "", ""] and len(git(workspace, "worktree", "list").splitlines()) == 1


def test_a_number_to_improve(cli, server, workspace):
    put(workspace, PARSER | {"parser.py": "STEPS = 820\nWORKS = True\n"})
    tries = ["s/820/540/", "s/540/1200/", "s/540/90/; s/True/False/"]
    server.script(worker=[reply for it in tries for reply in (bash(f"sed -i '{it}' parser.py"), say())])
    [(_, *arguments)] = first_example("numbers.md")
    goal = cli.json(*arguments)
    assert [(it["value"], it["kept"]) for it in goal["metric"]["tries"]] == [(540, True), (1200, False), (90, False)]
    assert (workspace / "parser.py").read_text() == "STEPS = 540\nWORKS = True\n"
