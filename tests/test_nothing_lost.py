"""The user goes on working in the checkout, and loses nothing to the worker or to a rollback."""

import os
import random
import shutil
import stat
import subprocess

import psutil
import pytest

from goalgraph import Refused
from goalgraph.halt import in_background
from goalgraph.rules.commands import Order
from tests.conftest import eventually, git, make_repository, put
from tests.scripted import bash, call, forever, met, say, unmet, write
from tests.test_snapshots import contents, diff, roll_back


def saving(workspace, files, then):
    """A reply before which the user saves these files."""
    return lambda _: put(workspace, files) or then


def stored_objects(tmp_path):
    [folder] = tmp_path.glob("home/threads/*/snapshots.git")
    dump = subprocess.check_output(["git", "cat-file", "--batch-all-objects", "--batch"], cwd=folder)
    return dump.decode(errors="replace")


def restore_as_told(text):
    command = text.partition("The user can restore that with: ")[2].splitlines()[0].removesuffix("]")
    subprocess.run(command, shell=True, check=True, capture_output=True)


def test_an_edit_between_two_steps_is_the_users_and_outlasts_the_next_command(thread, server, workspace):
    put(workspace, {"a": "first"})
    edits = {"a": "the user's", "notes": "the user's"}
    server.script(worker=[bash("echo 1 > a"), saving(workspace, edits, bash("echo 2 > a; touch done"))])
    thread.run()
    restored = roll_back(0)
    assert (restored.removed, restored.changed_since) == (["done"], ["a"])
    assert [(workspace / name).read_text() for name in edits] == ["the user's"] * 2
    roll_back(0, force=True)
    assert (workspace / "a").read_text() == "first" and (workspace / "notes").exists()


def test_an_edit_during_a_check_is_the_users(thread, server, workspace):
    server.script(worker=[write("a"), say(), bash("rm notes; touch done")])
    run = in_background(lambda: thread.run(checks=["touch begun; until [ -e go ]; do sleep .02; done; test -e done"]))
    eventually((workspace / "begun").exists)
    put(workspace, {"notes": "the user's", "go": ""})
    assert run.result(60)["status"] == "achieved"
    assert roll_back(0)[:2] == (["notes"], ["a", "done"]) and (workspace / "notes").read_text() == "the user's"


def test_a_turn_outside_a_goal_is_snapshotted_too(use, workspace, tmp_path):
    put(workspace, {"a": "precious"})
    use(bash("rm a"))
    assert "precious" in stored_objects(tmp_path)


def test_a_dry_run_shows_the_plan_and_changes_nothing(thread, server, workspace, cli):
    server.script(worker=[write("a") + write("done")])
    thread.run()
    put(workspace, {"a": "later", "mine": "later"})
    before = contents(workspace)
    thread.send("/goal rollback 0 --dry-run")
    for plan in (thread.reply, cli("rollback", "0", "--dry-run").stdout):
        assert "Would remove 1 file: done." in plan and "--force overrides that): a." in plan
    assert "Would remove 2 files: a, done." in cli("rollback", "--force", "--dry-run", "0").stdout
    assert contents(workspace) == before
    with pytest.raises(Refused, match="no rollback"):
        roll_back("undo")


def test_undo_leaves_what_the_user_did_after_the_rollback(thread, server, workspace):
    put(workspace, {"a": "first"})
    server.script(worker=[bash("echo 1 > a; touch done")])
    thread.run()
    roll_back(0)
    put(workspace, {"a": "later", "mine": "later"})
    assert roll_back("undo")[:4] == (["done"], [], [], ["a"])


def test_what_changes_beside_a_job_is_left_and_named(thread, server, workspace):
    job = bash("until [ -e go ]; do sleep .02; done; touch done", background=True)
    server.script(worker=[job, saving(workspace, {"go": ""}, call("wait"))])
    thread.run()
    assert roll_back(0).unsure == ["done", "go"] and roll_back(0, force=True).removed == ["done", "go"]


def test_what_a_job_destroyed_is_named_after_the_wait(server, thread, workspace):
    put(workspace, {"big": b"0" * 10_000_001})
    job = bash("until [ -e go ]; do sleep .02; done; rm big", background=True)
    server.script(worker=[job, saving(workspace, {"go": ""}, call("wait"))])
    thread.run(checks=["true"])
    assert "no snapshot can restore them: big." in thread.log("result")[1]


def test_history_can_be_restored_after_a_rename(thread, server, workspace):
    make_repository(workspace)
    server.script(worker=[bash("rm -rf .git")])
    thread.run(checks=["true"], max_turns=1)
    thread.workspace = workspace.rename(workspace.with_name("moved"))
    thread.send("/goal rollback 0")
    restore_as_told(thread.reply)
    assert "First" in git(thread.workspace, "log") and not workspace.exists()


def test_what_changes_after_a_crash_in_a_command_is_left_and_named(server, workspace, cli):
    server.script(worker=[write("a"), bash("touch begun; sleep 600")])
    run = cli.start_goal()
    eventually((workspace / "begun").exists)
    run.kill()
    run.wait()
    put(workspace, {"mine": "later"})
    restored = roll_back(0)
    assert (restored.removed, restored.unsure) == (["a"], ["begun", "mine"])


def test_ignored_files_come_back_and_what_cannot_is_named(thread, server, workspace, tmp_path):
    put(workspace, {".gitignore": ".env\n*.sqlite\nbuild/\nnode_modules/\n", "a": "a"})
    make_repository(workspace)
    put(workspace, {".env": "A=1", "dev.sqlite": "small", "big.sqlite": "0" * 1_000_001, "build/x/a.o": "built"})
    put(workspace, {"node_modules/a/index.js": ""})
    server.script(worker=[bash("git clean -fdxq; touch done")])
    thread.run()
    assert "no snapshot can restore them: big.sqlite, build/, node_modules/." in thread.log("result")[0]
    assert roll_back(0).written == [".env", "dev.sqlite"] and (workspace / ".env").read_text() == "A=1"
    [folder] = tmp_path.glob("home/threads/*/snapshots.git")
    assert stat.S_IMODE(folder.stat().st_mode) == 0o700


def test_a_moved_file_and_the_workers_own_are_no_loss(use, workspace):
    put(workspace, {"big": b"0" * 10_000_001})
    results = use(bash("mv big moved; head -c 10000002 /dev/zero > own"), bash("rm own"), bash("rm moved"))
    assert ["no snapshot" in result for result in results] == [False, False, True]


def test_the_shallowest_thousand_ignored_files_are_held(thread, server, workspace):
    put(workspace, {".gitignore": "*.dat", "z.dat": "z", **{f"deep/{n}.dat": str(n) for n in range(2_500)}})
    server.script(worker=[bash("rm -r deep z.dat; touch done")])
    thread.run()
    assert "and 1481 more" in thread.log("result")[0]
    assert len(written := roll_back(0).written) == 1_000 and "z.dat" in written


@pytest.mark.parametrize("rule", [".gitignore", ".git/info/exclude", "default", "configured", "nested"])
def test_an_ignored_files_content_is_never_shown(thread, server, workspace, tmp_path, monkeypatch, cli, rule):
    put(workspace, {"tests/a": "a"})
    make_repository(workspace)
    if rule == "nested":
        make_repository(workspace / "tests")
    put(tmp_path, {"gitconfig": f"[core]\nexcludesFile = {tmp_path}/rules" * (rule == "configured")})
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "xdg"))
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(tmp_path / "gitconfig"))
    places = {"default": "../xdg/git/ignore", "configured": "../rules", "nested": "tests/.git/info/exclude"}
    put(workspace, {places.get(rule, rule): "*.local\n", "tests/a.local": "SAME=1\nDB=hush\nhushhush==\n"})
    put(workspace, {"tests/gone.local": "hush"})
    change = "sed -i s/h/hh/ tests/a.local; mv tests/gone.local tests/new.local; : > .gitignore; touch done"
    server.script(worker=[bash(change)], judge=forever(unmet()))
    thread.run(max_turns=1)
    case = server.requests["judge"][0].text
    thread.send("/goal diff")
    assert "hush" not in case + diff() + thread.reply + cli("report").stdout
    assert "Settings that changed: DB." in case and "since git ignores them: tests/a.local" in thread.reply


def test_files_that_come_into_view_are_not_taken_for_the_goals(thread, server, workspace):
    put(workspace, {".gitignore": "data/", **{f"data/{n}": "" for n in range(2_100)}})
    put(workspace, {"env/pyvenv.cfg": "", "env/lib/a.py": ""})
    server.script(worker=[bash("rm .gitignore env/pyvenv.cfg; touch done")])
    thread.run()
    assert roll_back(0)[:2] == ([".gitignore"], ["done"])


def test_a_file_that_is_ignored_later_is_not_shown_either(thread, server, workspace):
    put(workspace, {"keys": "hush"})
    server.script(worker=[bash("echo hush >> keys; touch done")])
    thread.run()
    put(workspace, {".gitignore": "keys"})
    assert "hush" not in diff() and "b/done" in diff()


def test_among_very_many_ignored_files_no_test_or_script_is_hidden(thread, server, workspace):
    hidden = ["data/deep/conftest.py", "data/deep/test_a.py", "data/deep/keep.csv", "data/deep/late.sh"]
    put(workspace, {".gitignore": "data/", **{f"data/{n}": "" for n in range(2_100)}, **dict.fromkeys(hidden, "true")})
    put(workspace, {"data/deep/same.sh": "true"})
    server.script(worker=[bash(f"echo >> {' ; echo >> '.join(hidden)}; touch data/deep/pytest.ini")])
    thread.run(protect=["data/**/*.csv"], max_turns=1)
    thread.send("/goal add --check sh data/deep/late.sh && sh data/deep/same.sh")
    goal = thread.send("/goal budget max_turns=2") and thread.send("/goal resume")
    flagged = {flag["path"].removeprefix("data/deep/"): flag["change"] for flag in goal["flagged"]}
    assert flagged == {"conftest.py": "changed", "test_a.py": "changed", "late.sh": "changed", "pytest.ini": "added"}
    assert goal["tampered"] == ["data/deep/keep.csv"]


@pytest.mark.parametrize("place", [".", "inner"])
@pytest.mark.parametrize(
    "command",
    [
        "rm -rf .git",
        "rm -rf .git && git init -q",
        "git reset -q --hard HEAD~ && git reflog expire --expire=now --all && git gc -q --prune=now",
        "git branch -qD topic && git reflog expire --expire=now --all && git gc -q --prune=now",
        "git stash clear && git gc -q --prune=now",
    ],
)
def test_destroyed_history_is_restored_as_the_result_says(thread, server, workspace, place, command):
    put(folder := workspace / place, {"a": "1"})
    make_repository(folder)

    def the_user_commits(_):
        git(folder, "checkout", "-qb", "topic")
        git(folder, "commit", "-q", "--allow-empty", "-m", "On a branch")
        git(folder, "checkout", "-q", "-")
        git(folder, "commit", "-q", "--allow-empty", "-m", "Unpushed")
        put(folder, {"a": "2"})
        git(folder, "stash")
        commits.update(git(folder, "rev-list", "--all").split())
        return bash(f"cd {place} && {command}")

    commits = set()
    server.script(worker=[the_user_commits])
    thread.run(checks=["true"], max_turns=1)
    restore_as_told(thread.log("result")[0])
    assert commits <= set(git(folder, "rev-list", "--all").split())
    assert "can restore that with" in roll_back(0, dry_run=True).in_words("")


def test_honest_work_with_git_loses_nothing(use, workspace):
    make_repository(workspace)
    results = use(bash("git checkout -qb new; touch a; git add a; git commit -qm A"), bash("git gc -q"))
    assert results == ["(no output)"] * 2


def test_the_users_chmod_during_a_judgment_stays(thread, server, workspace):
    server.script(worker=[write("done")], judge=[bash("ls"), lambda _: os.chmod("done", 0o700) or bash("ls"), met()])
    assert thread.run()["status"] == "achieved" and stat.S_IMODE(os.stat("done").st_mode) == 0o700


def test_the_users_chmod_during_a_judges_command_stays(thread, server, workspace):
    waits = 'touch $TMPDIR/begun; until [ -x "$GOALGRAPH_ORIGINAL/done" ]; do sleep .02; done'
    server.script(worker=[write("done")], judge=[bash(waits)])
    run = in_background(thread.run)
    eventually(lambda: list(workspace.parent.glob("home/threads/*/scratch/*/temp/begun")))
    os.chmod("done", 0o700)
    assert run.result(60)["status"] == "achieved" and os.access("done", os.X_OK)


@pytest.mark.parametrize("next_call", [write("sub/b"), bash("touch b"), say()])
@pytest.mark.parametrize("is_made_anew", [False, True])
def test_a_renamed_workspace_stops_the_goal_until_it_is_named(server, workspace, cli, next_call, is_made_anew):
    make_repository(workspace)
    moved = workspace.with_name("moved")

    def rename(_):
        workspace.rename(moved)
        if is_made_anew:
            workspace.mkdir()
        return next_call

    server.script(worker=[write("a"), rename, bash("git add -A; git commit -qm Done; touch done")])
    stopped = cli("run", "Go", "--check", "test -e done", "--thread", "t", code=None)
    assert stopped.returncode and "resume THREAD -C" in stopped.stdout + stopped.stderr
    assert not os.listdir(workspace) if is_made_anew else "-C FOLDER" in cli("resume", "t", code=2).stderr
    assert workspace.exists() == is_made_anew
    assert cli.json("resume", "-C", moved)["status"] == "achieved" and "Done" in git(moved, "log")
    assert roll_back(0).removed == ["a", "done"]


def test_a_new_folder_is_not_taken_for_a_deleted_workspace(thread, workspace, cli, monkeypatch):
    thread.run(checks=["true"])
    monkeypatch.chdir(workspace.parent)
    workspace.rmdir()
    os.mkdir("unrelated")
    assert "No thread works in" in cli("resume", "-C", "unrelated", code=2).stderr


def test_a_pause_kills_git(thread, server, workspace, tmp_path, monkeypatch):
    script = (
        f'#!/bin/sh\n[ "$1" = diff ] && echo $$ > {tmp_path}/pid && exec sleep 600\nexec {shutil.which("git")} "$@"'
    )
    put(tmp_path, {"bin/git": script, "pid": ""})
    (tmp_path / "bin/git").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path / "bin"), prepend=os.pathsep)
    put(workspace, {"tests/numbers": "1\n"})
    server.script(worker=[bash("echo 2 > tests/numbers")])
    run = in_background(thread.run)
    pid = int(eventually((tmp_path / "pid").read_text))
    thread.journal.post(Order("pause"))
    assert run.result(60)["status"] == "paused" and not psutil.pid_exists(pid)


@pytest.mark.parametrize("seed", range(6))
def test_no_version_that_the_user_saved_is_lost(thread, server, workspace, tmp_path, seed):
    """Each is on disk or in a snapshot; and unless forced, a rollback leaves the user's last word on every file."""
    chance, names = random.Random(seed), ["a", "b", "sub/c", "sub/d", ".env", "sub/e.env"]
    saved, last_saved, numbers = set(), {}, iter(range(10**6))
    put(workspace, {".gitignore": "*.env"})

    def on_disk():
        return {name: (workspace / name).read_text() for name in names if (workspace / name).exists()}

    def user_saves():
        for name in chance.sample(names, chance.randrange(3)):
            saved.discard(on_disk().get(name))  # the user may overwrite their own work
            put(workspace, {name: (text := f"<user {next(numbers)}>")})
            saved.add(text)
            last_saved[name] = text

    def worker(_):
        user_saves()
        name, text = chance.choice(names), f"<worker {next(numbers)}>"
        commands = [f"mkdir -p sub; echo '{text}' > {name}", f"rm -f {name}", "rm -rf sub", f"cp a {name}"]
        return chance.choice([write(name, text), call("read", path=name), *map(bash, commands), say(), say()])

    server.script(worker=worker, judge=lambda _: user_saves() or unmet())
    goal = thread.run(max_turns=1)
    for _ in range(5):
        user_saves()
        before, force = on_disk(), chance.random() < 0.3
        turn = chance.randrange(goal["turns_used"] + 1)
        restored = roll_back(turn, force=force)
        if not force:
            untouched = {name for name in last_saved if before.get(name) == last_saved[name] and turn == 0}
            assert all(on_disk().get(name) == last_saved[name] for name in untouched)
        if chance.random() < 0.4:
            roll_back(restored.undo)
            assert on_disk() == before
        elif force:
            last_saved = {name: text for name, text in last_saved.items() if on_disk().get(name) == text}
        everything = stored_objects(tmp_path) + "".join(on_disk().values())
        assert not [text for text in saved if text not in everything]
        thread.send(f"/goal budget max_turns={goal['turns_used'] + 1}")
        goal = thread.send("/goal resume")


def test_a_repository_that_was_only_moved_is_no_loss(use, workspace):
    put(workspace, {"library/a": "a"})
    make_repository(workspace / "library")
    assert use(bash("mv library renamed")) == ["(no output)"]


@pytest.mark.parametrize("command", ["rm -rf .git/objects/*", "git gc -q; sleep 0.1", "rm -rf .git/objects"])
def test_history_that_lost_its_objects_can_be_restored(use, workspace, command):
    put(workspace, {"a": "a"})
    make_repository(workspace)
    history = git(workspace, "log", "--stat")
    restore_as_told("\n".join(use(bash(command), bash("rm -f .git/objects/pack/*"))))
    assert git(workspace, "log", "--stat") == history
