"""Bringing a worktree's work into the user's files, and taking it back."""

import os
import subprocess
from pathlib import Path

import pytest

from goalgraph.applying import apply, undo
from goalgraph.rules.errors import Refused
from goalgraph.rules.goal import new_goal
from goalgraph.rules.limits import NO_LIMITS
from goalgraph.rules.worktree import Proof
from goalgraph.service import Service
from goalgraph.worktrees.committing import commit_files
from tests.conftest import git, make_repository, put
from tests.scripted import bash, say
from tests.test_worktrees import files_in, new_worktree, remove, state_of

LINES = "".join(f"{number}\n" for number in range(1, 10))


@pytest.fixture
def settings():
    return Service({}).settings


@pytest.fixture
def repository(workspace):
    put(workspace, {"app.txt": LINES, "old/gone": "gone", "shape": "a file", ".gitignore": "*.log\n"})
    make_repository(workspace)
    return workspace


def proven(name, command, checks=(), starts_from=()):
    """A thread whose goal this command has achieved, without running the graph."""
    journal = new_worktree(name, starts_from)
    subprocess.run(command, shell=True, cwd=journal.workspace, check=True)
    journal.details["worktree"]["proof"] = Proof(goal_id=name, commit=commit_files(journal, name))
    journal.save()
    goal = new_goal(name, id=name, thread_id=name, now=0, limits=NO_LIMITS, checks=checks)
    journal.publish(goal | {"status": "achieved"}, None)
    return journal


def edit(file, old, new):
    file.write_bytes(file.read_bytes().replace(old.encode(), new.encode()))


def test_a_goal_is_applied_checked_again_and_taken_back(cli, server, repository):
    put(repository, {"notes": "mine", "prod.tfvars": "old"})
    server.script(worker=[bash("sed -i.log s/1/one/ app.txt; rm *.log; echo new > prod.tfvars"), say()])
    checks = ["--check", "grep -q one app.txt", "--hidden-check", "! grep broken notes"]
    cli("run", "Spell out 1", *checks, "--thread", "t", "--worktree")
    edit(repository / "app.txt", "9", "nine")
    put(repository, {"notes": "broken"})
    before = state_of(repository)

    refusal = cli("apply", code=1).stderr
    assert "`! grep broken notes` of thread t exited 1" in refusal and "also changed prod.tfvars" in refusal
    assert cli.json("apply", "--force", "--dry-run", code=1)["changed"] == ["app.txt"]
    assert state_of(repository) == before

    put(repository, {"notes": "mended"})
    assert "pass 2 checks" in cli("apply", "t").stdout
    assert (repository / "app.txt").read_text() == LINES.replace("1", "one").replace("9", "nine")
    assert state_of(repository)[1:] == before[1:]
    assert "Applied already" in cli("apply").stdout

    edit(repository / "app.txt", "5", "five")
    cli("apply", "--undo")
    assert (repository / "app.txt").read_text() == LINES.replace("5", "five").replace("9", "nine")
    journal = Service({}).find("t")
    assert "No commit holds the goal's changes to prod.tfvars" in remove(journal)
    assert Path(f"{journal.workspace}-saved/prod.tfvars").read_text() == "new\n"


def test_every_kind_of_change_is_applied_and_undone_exactly(repository, settings):
    git(repository, "config", "core.autocrlf", "input")
    put(repository, {"dos": "a\r\n", "private": "a", "folder/x": "x", "moved": LINES * 3})
    (repository / "private").chmod(0o600)
    before = state_of(repository)
    command = """
        rm -r old shape folder; mkdir shape; printf '\\0' > shape/binary; echo file > folder; mv moved there
        echo b >> dos; echo b > private; chmod +x app.txt; ln -s app.txt link; touch "$(printf 'caf\\351')"
    """
    journal = proven("t", command, checks=["false"])

    result = apply([journal], settings)

    assert result.is_done and not result.checks_run and result.in_words().encode()
    assert files_in(repository) == files_in(journal.workspace) | {"private": (b"b\n", 0o100600)}
    assert not (repository / "old").exists()
    assert undo([journal], settings).is_done and state_of(repository) == before
    assert "nothing to undo" in undo([journal], settings).in_words()
    apply([journal], settings)
    assert "and the branch goalgraph/t" in remove(journal)


def test_files_that_look_secret_or_are_ignored_are_applied_and_undone_once_committed(repository, settings):
    before = state_of(repository)
    first = proven("first", "echo k > test.key; echo x > forced.log; git add -f forced.log; git commit -qm Forced")
    second = proven("second", "touch more", ["test -e test.key -a -e forced.log"], starts_from=["first"])

    assert apply([first], settings).added == ["forced.log", "test.key"]
    assert apply([second], settings).is_done
    assert undo([first, second], settings).is_done and state_of(repository) == before


def test_work_that_needs_an_ignored_file_fails_its_check_and_the_file_is_named(repository, settings):
    result = apply([proven("t", "touch done needed.log", ["test -e needed.log"])], settings)

    assert result.failed and "also changed needed.log" in result.in_words() and not (repository / "done").exists()


def test_a_conflict_changes_nothing_and_names_the_files(repository, settings):
    first = proven("first", "echo x > new")
    second = proven("second", "echo two > app.txt; : > .gitignore; echo theirs > my.log")
    put(repository, {"app.txt": "mine", "my.log": "my own"})
    before = state_of(repository)

    assert apply([first, second], settings, force=True).conflicts == ["app.txt"]
    assert state_of(repository) == before
    put(repository, {"app.txt": LINES})
    assert apply([first, second], settings, force=True).conflicts == ["my.log"]
    assert not (repository / "new").exists()

    apply([first], settings)
    put(repository, {"new": "edited since"})
    assert undo([first], settings).conflicts == ["new"]


def test_several_goals_are_checked_together_and_bring_what_they_started_from(repository, settings):
    a = proven("a", "touch a", ["test -e a -a ! -e rival"])
    b = proven("b", "touch b", ["test -e a -a -e b"], starts_from=["a"])
    rival = proven("rival", "touch rival")
    git(repository, "update-ref", "refs/heads/goalgraph/a", "goalgraph/rival")
    git(repository, "worktree", "remove", b.workspace)

    result = apply([b, rival], settings)
    assert [it.thread_id for it in result.failed] == ["a"] and not git(repository, "status", "--short")

    assert apply([b], settings).threads == ["a", "b"]
    assert git(repository, "status", "--short") == "?? a\n?? b\n"
    git(repository, "gc", "-q", "--prune=now")
    assert undo([a, b], settings).deleted == ["a", "b"]


def test_only_proven_work_of_a_thread_at_rest_is_applied_unless_forced(repository, settings):
    journal = new_worktree()
    put(Path(journal.workspace), {"draft": ""})

    with pytest.raises(Refused, match="not proven"):
        apply([journal], settings)
    with pytest.raises(Refused, match="has no worktree"):
        apply([new_worktree("plain", worktree=False)], settings)
    lease = journal.database.take_lease(journal.details["lease"])
    with pytest.raises(Refused, match="is running"):
        apply([journal], settings, force=True)
    lease.release()
    moved = repository.rename(repository.with_name("renamed"))
    assert apply([journal], settings, force=True).added == ["draft"] and (moved / "draft").exists()


def test_an_apply_that_fails_or_dies_halfway_loses_nothing(repository, settings, monkeypatch):
    journal = proven("t", "echo new | tee a app.txt z; rm shape")
    before, rename = state_of(repository), os.replace

    def stop_at_the_last_file(how):
        def renaming(source, target):
            if Path(target) == repository / "z":
                raise how
            rename(source, target)

        monkeypatch.setattr(os, "replace", renaming)
        with pytest.raises(how):
            apply([journal], settings)
        monkeypatch.setattr(os, "replace", rename)

    stop_at_the_last_file(OSError)
    assert state_of(repository) == before
    stop_at_the_last_file(SystemExit)
    assert "is finished now" in apply([journal], settings).in_words()
    assert files_in(repository) == files_in(journal.workspace)
    assert undo([journal], settings).is_done and state_of(repository) == before
