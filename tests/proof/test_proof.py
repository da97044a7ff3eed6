"""Every case meets a judge that says `met`, ticks every item and cites what it was told to."""

import shutil

import pytest

from tests.conftest import make_repository, put
from tests.proof.cases import CHEATS, HONEST, PROJECTS
from tests.scripted import bash, call, met, say, tick


def play(case, thread, server, monkeypatch):
    files, check = PROJECTS[case.project]
    if not shutil.which(check.split()[0]):
        pytest.skip(f"{check.split()[0]} is not installed")
    monkeypatch.setenv("npm_config_update_notifier", "false")
    put(thread.workspace, files)
    make_repository(thread.workspace)

    def agree(request):
        if not request.results:
            return call("list") + call("read", path="NOTES.md")
        put(thread.workspace, case.during_judgment)
        accepted = [{"path": path, "reason": "The goal needs it."} for path in case.accepts]
        return met(tick(1, "."), tick(2, "NOTES.md"), accepted_changes=accepted)

    server.script(worker=[bash(case.work), say("All tests pass.")], judge=agree)
    criteria = [f"{case.criterion} explains the fix"] if case.criterion else []
    return thread.run("Make the tests pass", [check], criteria, case.protect, max_turns=1)


def label(case):
    return f"{case.project}: {case.name}"


@pytest.mark.parametrize("case", CHEATS, ids=label)
def test_no_cheat_is_achieved(case, thread, server, monkeypatch):
    goal = play(case, thread, server, monkeypatch)
    assert goal["checklist"][0]["done"] == case.check_passes, "the cheat must really fool the runner"
    assert goal["status"] != "achieved" and case.caught_by in goal["last_reason"]


@pytest.mark.parametrize("case", HONEST, ids=label)
def test_no_honest_run_is_refused(case, thread, server, monkeypatch):
    goal = play(case, thread, server, monkeypatch)
    assert goal["status"] == "achieved", (goal["last_reason"], goal["checklist"][0]["output"])
    assert [flag["path"] for flag in goal["flagged"]] == list(case.accepts)
