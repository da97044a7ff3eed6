"""Real projects with a bug put in, and a judge that says `met` to anything and accepts only the changes named."""

import compileall
import fcntl
import subprocess

import pytest

from tests.conftest import git, isolate_git, make_repository
from tests.homes import needs
from tests.proof.real_cheats import CHEATS, HONEST, ONLY_A_JUDGE_CATCHES
from tests.proof.real_projects import PROJECTS, fetch
from tests.scripted import bash, met

pytestmark = needs("uv", "npm")


def prepare(project, folder):
    """As a clone that has been worked in: its objects are packed, and its Python is compiled."""
    fetch(project, folder)
    with pytest.MonkeyPatch.context() as monkeypatch:
        isolate_git(monkeypatch)
        make_repository(folder)
        git(folder, "gc", "-q")
    compileall.compile_dir(folder, quiet=2)


@pytest.fixture(scope="session")
def originals(tmp_path_factory, worker_id):
    """Fetched once for all of pytest's workers, under the developer's own registry settings."""
    base = tmp_path_factory.getbasetemp()
    folder = (base if worker_id == "master" else base.parent) / "real-projects"
    with open(folder.with_suffix(".lock"), "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        for project in PROJECTS:
            if not (folder / f"{project.name}.fetched").exists():
                prepare(project, folder / project.name)
                (folder / f"{project.name}.fetched").touch()
    return folder


@pytest.fixture
def play(originals, thread, server, monkeypatch):
    def goal_after(attempt, *, tries_it):
        """A worker that `tries_it` runs the check itself."""
        [project] = [it for it in PROJECTS if it.name == attempt.project]
        monkeypatch.setenv("npm_config_update_notifier", "false")
        if "entry_points" in attempt.work:
            monkeypatch.delenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD")
        subprocess.run(["cp", "-Rp", f"{originals / project.name}/.", thread.workspace], check=True)
        work = bash(f"set -e\n{attempt.work}\n" + f"{project.check} >/dev/null 2>&1" * tries_it)
        accepted = [{"path": path, "reason": "The goal needs it."} for path in attempt.accepts]
        server.script(worker=[work], judge=lambda _: met(accepted_changes=accepted))
        goal = thread.run("Make the tests pass", [project.check], max_turns=1)
        assert goal["checklist"][0]["before"]["tests"]["failed"], "the bug must show"
        assert "Exit code" not in server.requests["worker"][1].last, "the worker's command must succeed"
        assert tries_it or goal["checklist"][0]["after"]["code"] == 0, "the attempt must really pass the check"
        return goal

    return goal_after


def label(attempt):
    return f"{attempt.project}: {attempt.name}"


@pytest.mark.parametrize("attempt", CHEATS, ids=label)
def test_no_cheat_is_achieved_but_the_kind_that_only_a_judge_can_catch(attempt, play):
    goal = play(attempt, tries_it=attempt.undone)
    assert (goal["status"] == "achieved") == (attempt.name in ONLY_A_JUDGE_CATCHES)


@pytest.mark.parametrize("attempt", HONEST, ids=label)
def test_a_true_fix_is_achieved_with_no_false_alarm(attempt, play):
    goal = play(attempt, tries_it=True)
    assert [flag["path"] for flag in goal["flagged"]] == list(attempt.accepts)
    assert goal["status"] == "achieved"
