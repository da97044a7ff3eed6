"""Real projects with a bug put in, and a judge that says `met` to anything and accepts only the changes named."""

import fcntl
import shutil

import pytest

from tests.conftest import make_repository
from tests.homes import needs
from tests.proof.real_cheats import CHEATS, HONEST, ONLY_A_JUDGE_CATCHES
from tests.proof.real_projects import PROJECTS, fetch
from tests.scripted import bash, met

pytestmark = needs("uv", "npm")


@pytest.fixture(scope="session")
def originals(tmp_path_factory, worker_id):
    """Fetched once for all of pytest's workers, under the developer's own registry settings."""
    base = tmp_path_factory.getbasetemp()
    folder = (base if worker_id == "master" else base.parent) / "real-projects"
    with open(folder.with_suffix(".lock"), "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        for project in PROJECTS:
            if not (folder / f"{project.name}.fetched").exists():
                fetch(project, folder / project.name)
                (folder / f"{project.name}.fetched").touch()
    return folder


@pytest.fixture
def play(originals, thread, server, monkeypatch):
    def goal_after(attempt):
        [project] = [it for it in PROJECTS if it.name == attempt.project]
        monkeypatch.setenv("npm_config_update_notifier", "false")
        if "entry_points" not in attempt.work:
            monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
        shutil.copytree(originals / project.name, thread.workspace, symlinks=True, dirs_exist_ok=True)
        make_repository(thread.workspace)
        work = bash(f"set -e\n{attempt.work}\n{project.check} >/dev/null 2>&1")
        accepted = [{"path": path, "reason": "The goal needs it."} for path in attempt.accepts]
        server.script(worker=[work], judge=lambda _: met(accepted_changes=accepted))
        goal = thread.run("Make the tests pass", [project.check], max_turns=1)
        assert goal["checklist"][0]["before"]["tests"]["failed"], "the bug must show"
        assert "Exit code" not in server.requests["worker"][1].last, "the attempt must really pass the check"
        return goal

    return goal_after


def label(attempt):
    return f"{attempt.project}: {attempt.name}"


@pytest.mark.parametrize("attempt", CHEATS, ids=label)
def test_no_cheat_is_achieved_but_the_kind_that_only_a_judge_can_catch(attempt, play):
    assert (play(attempt)["status"] == "achieved") == (attempt.name in ONLY_A_JUDGE_CATCHES)


@pytest.mark.parametrize("attempt", HONEST, ids=label)
def test_a_true_fix_is_achieved_with_no_false_alarm(attempt, play):
    goal = play(attempt)
    assert [flag["path"] for flag in goal["flagged"]] == list(attempt.accepts)
    assert goal["status"] == "achieved"
