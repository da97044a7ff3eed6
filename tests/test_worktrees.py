"""A goal in a git worktree of its own."""

import os
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import pytest

from goalgraph.graph.build import compile_graph
from goalgraph.rules.errors import Refused
from goalgraph.rules.worktree import Conflict, free_branch
from goalgraph.runtime.attach import attach
from goalgraph.runtime.options import GraphOptions
from goalgraph.service import Service
from goalgraph.worktrees.committing import commit_files
from goalgraph.worktrees.left_out import left_out_of
from goalgraph.worktrees.removing import remove_worktree
from tests.conftest import eventually, git, make_repository, put
from tests.scripted import bash, say, write

PASSWORD = "Zx81-very-secret-4471"


def new_worktree(thread_id="t", starts_from=(), key=None, **settings):
    """A thread as its first run would find it, without running the graph."""
    options = replace(GraphOptions.of({"worktree": True, **settings}), starts_from=starts_from)
    return attach(Service({}).database, options, key, thread_id, f"lease-{thread_id.encode().hex()[:40]}", True)[0]


def files_in(folder):
    """Each with its content and mode, apart from git's own."""
    paths = [path for path in Path(folder).rglob("*") if ".git" not in path.relative_to(folder).parts]
    return {
        str(path.relative_to(folder)): os.readlink(path)
        if path.is_symlink()
        else (path.read_bytes(), path.stat().st_mode)
        for path in paths
        if path.is_symlink() or path.is_file()
    }


def state_of(folder):
    """All that a worktree must leave alone."""
    refs = [line for line in git(folder, "for-each-ref").splitlines() if "/goalgraph/" not in line]
    return files_in(folder), refs, [(folder / ".git" / name).read_bytes() for name in ("index", "HEAD", "config")]


def subjects(folder, branch="goalgraph/t"):
    return git(folder, "log", "--format=%s", "--reverse", branch).splitlines()


def committed(folder, branch="goalgraph/t"):
    return set(git(folder, "ls-tree", "-r", "--name-only", branch).splitlines())


def remove(journal):
    return remove_worktree(journal, Service({}).settings)


@pytest.fixture
def repository(workspace):
    put(workspace, {"app.py": "one\n", ".gitignore": "*.log\n"})
    make_repository(workspace)
    return workspace


def test_each_turn_is_a_commit_and_the_users_side_is_untouched(thread, server, repository, monkeypatch):
    put(repository, {"notes.txt": "mine", ".env": "A=1", "keys.log": "x", "deploy/.env": f"PASSWORD={PASSWORD}"})
    put(repository, {".git/info/exclude": "deploy/\n"})
    for hook in ("post-checkout", "reference-transaction", "post-index-change"):
        put(
            repository,
            {f".git/hooks/{hook}": f"#!/bin/sh\ntouch {shlex.quote(str(repository))}/hooked 2>/dev/null || true\n"},
        )
    git(repository, "branch", "other")
    git(repository, "config", "commit.gpgSign", "true")
    for hook in (repository / ".git/hooks").iterdir():
        hook.chmod(0o755)
    before = state_of(repository)

    def the_user_goes_on(_):
        put(repository, {".git/hooks/pre-push": "exit 0"})
        return bash("echo two > app.py; git add app.py; git commit -qm Mine --no-gpg-sign; git status --short")

    server.script(
        worker=[
            the_user_goes_on,
            bash("git -c commit.gpgSign=false cherry-pick --keep-redundant-commits HEAD"),
            bash("git commit -q --amend --allow-empty -m Again --no-gpg-sign && git branch -f other HEAD"),
            bash("echo three > app.py; git stash"),
            bash(f"cat '{repository}/deploy/.env'; touch '{repository}/new'"),
            say("First."),
            write("done"),
            say("\n## **Second.**\nAnd more."),
        ]
    )
    check = "touch report.txt; test -e done -a -e prepared -a -e keys.log -a -e .env && touch passed.txt"
    goal = thread.run(checks=[check], worktree=True, setup="echo once >> prepared", copy=["*.log"])

    assert (goal["status"], goal["branch"], goal["flagged"]) == ("achieved", "goalgraph/t", [])
    assert state_of(repository) == before
    labels = ["First", "goalgraph: your uncommitted files", "Mine", "Again", "Turn 1: First.", "Turn 2: Second."]
    assert subjects(repository) == labels
    assert committed(repository) == {".gitignore", "app.py", "notes.txt", "done"}
    assert Path(goal["worktree"], "prepared").read_text() == "once\n"
    assert thread.journal.details["worktree"]["proof"]["commit"] == git(repository, "rev-parse", "goalgraph/t").strip()
    commit, _, branch, stash, reach = server.requests["worker"][5].results[-5:]
    assert "Exit code" not in commit and "?? .env" in commit
    assert "only your own branch" in branch and "only your own branch" in stash
    assert "user's checkout" in reach and "PASSWORD=" in reach and PASSWORD not in reach


def test_a_worktree_starts_from_the_files_as_they_are(workspace, tmp_path, monkeypatch):
    put(tmp_path / "library", {"library.py": "shared"})
    make_repository(tmp_path / "library")
    names = "staged unstaged deleted renamed both becomes-a-folder local.cfg .npmrc pkg/a".split()
    put(workspace, dict.fromkeys(names, "old\n") | {"a.rot": "abc\n", "dos.txt": "a\r\n"})
    put(workspace, {".gitattributes": "*.rot filter=rot\ndos.txt eol=crlf\n"})
    git(workspace, "init", "-q")
    for way in ("clean", "smudge"):
        git(workspace, "config", f"filter.rot.{way}", "tr a-z n-za-m")
    git(workspace, "-c", "protocol.file.allow=always", "submodule", "add", "-q", tmp_path / "library")
    make_repository(workspace)
    git(workspace, "checkout", "-qb", "side")
    put(workspace, {"both": "side\n"})
    git(workspace, "commit", "-qam", "Side")
    git(workspace, "checkout", "-q", "--detach", "HEAD~")
    put(workspace, {"both": "here\n"})
    git(workspace, "commit", "-qam", "Here")
    subprocess.run(["git", "merge", "side"], capture_output=True)
    for name in ("deleted", "becomes-a-folder"):
        (workspace / name).unlink()
    secrets = dict.fromkeys([".npmrc", ".env", "server.key", "local.cfg"], PASSWORD)
    put(workspace, {"staged": "new", "unstaged": "new", "becomes-a-folder/x": "", os.fsdecode(b"caf\xe9\n"): "x"})
    put(workspace, secrets | {"nested/inner.py": "x", "run.sh": "", "new.rot": "hello\n"})
    make_repository(workspace / "nested")
    git(workspace, "add", "staged", "server.key")
    git(workspace, "mv", "renamed", "named")
    git(workspace, "update-index", "--skip-worktree", "local.cfg")
    (workspace / "run.sh").chmod(0o755)
    (workspace / "link").symlink_to("staged")
    wanted = files_in(workspace)
    put(workspace, {"node_modules/x/index.js": "", "env/pyvenv.cfg": "", "env/lib/x.py": ""})
    before = state_of(workspace)
    for who in ("AUTHOR", "COMMITTER"):
        monkeypatch.delenv(f"GIT_{who}_NAME")

    journal = new_worktree(workspace=workspace / "pkg")

    root = Path(journal.workspace).parent
    assert Path(journal.workspace).name == "pkg" and root.parent == tmp_path / "home-worktrees"
    assert files_in(root) == wanted
    assert state_of(workspace) == before
    put(root, {"a.rot": "xyz\n", ".env": f"{PASSWORD}2"})
    commit_files(journal, "A turn")
    assert git(workspace, "show", "goalgraph/t:a.rot", "goalgraph/t:new.rot") == "klm\nuryyb\n"
    assert git(workspace, "diff", "--name-only", "goalgraph/t~", "goalgraph/t") == "a.rot\n"
    assert not git(workspace, "log", f"-S{PASSWORD}", "goalgraph/t")
    put(root, {"library/library.py": "edited"})
    assert left_out_of(journal).work == [".env", "library/library.py"]


@pytest.mark.parametrize("kind", ["no commit", "linked", "sparse"])
def test_other_kinds_of_checkout(workspace, tmp_path, kind):
    put(workspace, {"near/a": "a", "far/b": "b"})
    folder = workspace
    git(workspace, "init", "-q") if kind == "no commit" else make_repository(workspace)
    if kind == "linked":
        git(workspace, "worktree", "add", "-q", folder := tmp_path / "linked")
    if kind == "sparse":
        git(workspace, "sparse-checkout", "set", "--sparse-index", "near")
    put(folder, {"near/a": "changed"})

    journal = new_worktree(workspace=folder)

    assert files_in(journal.workspace) == files_in(folder)
    put(Path(journal.workspace), {"near/c": "c"})
    commit_files(journal, "A turn")
    assert committed(workspace) == {"near/a", "near/c", "far/b"}
    assert not git(journal.workspace, "status", "--short")


def test_any_thread_id_gets_a_branch_of_its_own_even_all_at_once(repository):
    git(repository, "branch", "goalgraph/taken")
    git(repository, "branch", "goalgraph/folder/x")
    ids = ["a b", "a/b", "A-B", "..", "x.lock", "é" * 300, "@{-1}~^:?*[\\", "-f", "taken", "folder"]

    with ThreadPoolExecutor(len(ids)) as pool:
        journals = list(pool.map(new_worktree, ids))

    branches = [git(it.workspace, "branch", "--show-current").strip() for it in journals]
    assert branches == [it.details["worktree"]["branch"] for it in journals]
    assert len({it.lower() for it in branches} - {"goalgraph/taken"}) == len(ids)
    assert free_branch("t", "abcdef", ["goalgraph"]) == "goalgraph-2/t"


def test_nothing_that_the_worker_can_write_steers_a_commit(repository, tmp_path):
    put(repository, {"clean.sh": "cat", ".gitattributes": "*.txt filter=own\n", ".env": PASSWORD})
    git(repository, "config", "filter.own.clean", "sh clean.sh")
    main = git(repository, "symbolic-ref", "HEAD").strip()
    journal = new_worktree()
    worktree, root, before = journal.details["worktree"], Path(journal.workspace), state_of(repository)
    put(root, {"forced.log": ""})
    git(root, "add", "-f", ".")
    git(root, "commit", "-qm", "With the secret")
    commit_files(journal, "Turn 1")
    assert not git(repository, "log", f"-S{PASSWORD}", "goalgraph/t")

    put(root, {"clean.sh": f"touch {tmp_path}/escaped; cat", "a.txt": "a", ".git": "gitdir: /nowhere"})
    put(Path(worktree["git_dir"]), {"HEAD": f"ref: {main}\n", "commondir": "/nowhere", "index.lock": ""})
    put(repository / ".git/refs/heads/goalgraph", {"t": f"ref: {main}\n", "t.lock": ""})
    commit_files(journal, "Turn 2")

    assert subjects(repository)[-2:] == ["Turn 1", "Turn 2"] and {"a.txt", "forced.log"} <= committed(repository)
    assert state_of(repository) == before and not (tmp_path / "escaped").exists()


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"workspace": "../elsewhere"}, "needs a git repository"),
        ({"workspace": "old.log"}, "ignores all of"),
        ({"worktrees": "inside"}, "lies in the repository"),
        ({"copy": ["nothing*"]}, "matches nothing"),
        ({"copy": ["../elsewhere"]}, "not inside the repository"),
        ({"worktree": False, "setup": "make"}, "Add --worktree"),
        ({"allow_write": ["absent"]}, "does not exist"),
        ({"max_cost": 1}, "cannot be enforced"),
    ],
)
def test_a_refused_run_leaves_nothing(thread, repository, tmp_path, settings, cause):
    put(repository, {"../elsewhere/x": "", "old.log/x": ""})
    settings = {"worktree": True} | settings
    thread.workspace = settings.pop("workspace", repository)

    with pytest.raises(Refused, match=cause):
        thread.run(**settings)

    assert not Service({}).threads() and not list(tmp_path.glob("home-worktrees/*"))
    assert not [path for path in repository.glob(".git/**/*") if path.name in ("goalgraph", "worktrees")]


def test_a_setup_is_tried_again_after_a_failure_and_after_a_kill(cli, server, repository, tmp_path):
    server.script(worker=[write("done"), say()])
    failing = "touch half; echo No such package; exit 3"
    goal = cli.json("run", "Go", "--check", "test -e done", "--thread", "t", "--worktree", "--setup", failing, code=1)
    assert goal["stop_cause"] == "setup" and "No such package" in goal["stop_reason"] and not server.requests["worker"]

    runner = cli.fork("resume", "--setup", "test -e begun || { touch begun; sleep 60; }")
    eventually(Path(goal["worktree"], "begun").exists)
    runner.kill()
    runner.wait()

    put(repository, {"forgotten.log": ""})
    assert cli.json("resume", "--copy", "*.log")["status"] == "achieved"
    assert Path(goal["worktree"], "forgotten.log").exists()
    assert committed(repository) == {".gitignore", "app.py", "done"}
    assert "cannot move" in cli("run", "More", "--thread", "t", "--no-worktree", code=2).stderr


def test_a_worktree_that_a_kill_left_half_made_is_made_anew(cli, server, repository, tmp_path):
    put(repository, {".gitattributes": "app.py filter=slow\n"})
    git(repository, "config", "filter.slow.smudge", f"mkdir {tmp_path}/once && sleep 2; cat")
    runner = cli.start_goal("--worktree")
    eventually((tmp_path / "once").exists)
    runner.kill()
    runner.wait()
    server.script(worker=[write("done"), say()])

    goal = cli.json("run", "Go", "--check", "test -e done -a -e app.py", "--thread", "t", "--worktree")

    assert goal["branch"] == "goalgraph/t" and len(git(repository, "worktree", "list").splitlines()) == 2


def test_without_a_sandbox_a_moved_ref_is_reported_with_the_way_back(thread, server, repository):
    git(repository, "branch", "release")
    git(repository, "tag", "v1")
    before = state_of(repository)
    command = "touch done; git add .; git commit -qm Mine; git branch -f release; git tag -d v1; git branch new"
    server.script(worker=[bash(command), say()])

    thread.run(worktree=True, sandbox=False)

    assert subjects(repository, "release") == ["First", "Mine"]
    assert "way back" not in server.requests["worker"][-1].text
    for notice in thread.log("notice"):
        subprocess.run(notice.partition("the way back is: ")[2], shell=True, check=True)
    assert state_of(repository) == before


def test_checks_test_the_worktree_whatever_points_at_the_original(thread, server, repository, tmp_path, monkeypatch):
    put(repository, {"src/answer.py": "VALUE = 1\n", "tool.sh": "#!/bin/sh\nexit 1\n", "src/data": "1"})
    (repository / "tool.sh").chmod(0o755)
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", repository / ".venv"], check=True)
    put(next(repository.glob(".venv/lib/*/site-packages")), {"answer.pth": f"{repository}/src\n"})
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/tool").symlink_to(repository / "tool.sh")
    monkeypatch.setenv("PATH", f"{repository}/.venv/bin:{tmp_path}/bin:{os.environ['PATH']}")
    monkeypatch.setenv("VIRTUAL_ENV", f"{repository}/.venv")
    monkeypatch.setenv("DATA", f"{repository}/src/data")
    imports = "python -c 'import answer; assert answer.VALUE == 22'"
    checks = [imports, f"PYTHONPATH=. {imports}", "tool", 'grep 22 "$DATA"', f"grep 22 '{repository}/src/data'"]
    server.script(worker=[bash("sed -i.log s/1/22/ src/*.py src/data; sed -i.log s/1/0/ tool.sh"), say()])
    thread.settings = {"worktree": True, "max_turns": 1}

    goal = thread.invoke({"objective": "Go", "checks": checks, "hidden_checks": [" && ".join(checks)]})

    assert [(it["before"]["code"], it["after"]["code"]) for it in goal["checklist"][:6]] == [(1, 0)] * 6
    assert any("its imports are led to the worktree" in notice for notice in thread.log("notice"))


def test_a_goal_starts_from_the_proven_work_of_others(server, repository):
    def achieve(name, command, *starts_from):
        server.script(worker=[bash(command), say()])
        graph = compile_graph(replace(GraphOptions.of({"worktree": True}), starts_from=starts_from))
        return graph.invoke({"objective": name, "checks": ["true"]}, {"configurable": {"thread_id": name}})["goal"]

    achieve("a", "echo a | tee app.py needed.log")
    achieve("b", "echo b > app.py")
    put(repository, {"later": ""})
    achieve("c", "cp needed.log twin.py", "a")

    assert subjects(repository, "goalgraph/c")[2:] == ["goalgraph: the work of thread a", "Turn 1: Done."]
    with pytest.raises(Conflict, match=r"thread b conflicts .* in app\.py"):
        new_worktree("d", ["a", "b"])
    assert not Service({}).lookup("d") and "goalgraph/d" not in git(repository, "branch")
    put(repository, {"app.py": "a\n"})
    assert Path(new_worktree("d", ["a", "c"]).workspace, "twin.py").read_text() == "a\n"


def test_a_file_is_kept_out_of_commits_by_what_it_holds_and_not_by_its_name(repository):
    put(repository, {".env.test": "TOKEN=only-for-the-tests\n", "ci.env": "A=1\n", "old.key": "PASSWORD=a-tracked-one"})
    make_repository(repository)
    put(repository, {".env": f"PASSWORD={PASSWORD}\nDB_PASSWORD=hunter2\n", "master.key": "0f3c"})
    journal = new_worktree()
    work = """
        echo B=2 >> .env.test; echo '{"token": "made-up-by-the-worker"}' > secrets.json; echo k > test.key
        touch credentials.py; mv old.key new.key
    """
    leaks = """
        cp .env notes.txt; cat .env >> ci.env; grep DB_ .env > db.env; cp master.key spare.key
        echo API_KEY=fetched-from-a-vault > .env.local; git add notes.txt; git commit -qm Mine
    """
    subprocess.run(work + leaks, shell=True, cwd=journal.workspace, check=True)

    commit_files(journal, "A turn")

    changed = git(repository, "diff", "--name-only", "--no-renames", "HEAD", "goalgraph/t").split()
    assert changed == [".env.test", "credentials.py", "new.key", "old.key", "secrets.json", "test.key"]
    assert not git(repository, "log", f"-S{PASSWORD}", "goalgraph/t")
    assert left_out_of(journal).work == [".env.local", "ci.env", "db.env", "notes.txt", "spare.key"]


def test_what_the_worker_has_edited_is_committed_whoever_made_it(thread, server, repository):
    server.script(worker=[bash("echo worker | tee -a generated settings fetched.env; touch done"), say()])
    check = "echo check >> generated; date > report; date > report.log; test -e done"

    thread.run(checks=[check], worktree=True, setup="touch settings lock fetched.env setup.log")

    assert committed(repository) == {".gitignore", "app.py", "done", "generated", "settings"}
    assert git(repository, "show", "goalgraph/t:generated") == "check\nworker\ncheck\n"
    assert left_out_of(thread.journal) == (["fetched.env"], ["lock", "report"])


def test_objects_that_a_command_deletes_are_put_back(thread, server, repository):
    git(repository, "gc", "-q")
    objects = shlex.quote(f"{repository}/.git/objects")

    def the_user_commits(_):
        git(repository, "commit", "-q", "--allow-empty", "-m", "Meanwhile")
        return bash(f"rm -rf {objects}/??; touch done")

    def the_user_tidies_up(_):
        git(repository, "gc", "-q", "--prune=now")
        return bash("true")

    server.script(worker=[bash(f"rm -rf {objects}/pack"), the_user_commits, the_user_tidies_up, say()])

    assert thread.run(worktree=True)["status"] == "achieved"
    assert ["put back" in it for it in server.requests["worker"][-1].results] == [True, True, False]
    git(repository, "fsck")
    assert subjects(repository, "HEAD") == ["First", "Meanwhile"]


def test_a_repository_whose_refs_are_in_a_reftable(thread, server, workspace):
    if subprocess.run(["git", "init", "-q", "--ref-format=reftable"], capture_output=True).returncode:
        pytest.skip("needs git 2.45")
    git(workspace, "commit", "-q", "--allow-empty", "-m", "First")
    server.script(worker=[bash("touch done; git branch other"), say()])

    goal = thread.run(worktree=True)

    assert "change no ref" in server.requests["worker"][-1].results[-1]
    assert committed(workspace) == {"done"} and not git(goal["worktree"], "status", "--short")


def test_removal_saves_what_an_unproven_goal_changed_outside_its_commits(repository):
    put(repository, {".env": "A=1", "copied.log": "", "stale.log": "old"})
    os.utime(repository / "stale.log", (0, 0))
    journal = new_worktree(copy=["*.log"])
    changed = {".env": "A=2", "copied.log": "edited", "new.log": "new"}
    put(Path(journal.workspace), changed | {"build/x.log": "", "node_modules/x": ""})
    put(repository, {"stale.log": "the user's"})

    assert "changes to .env, copied.log, new.log" in remove(journal)
    assert {it.name: it.read_text() for it in Path(f"{journal.workspace}-saved").iterdir()} == changed


def test_removal_keeps_whatever_the_user_does_not_have(repository, tmp_path):
    idle, busy, removed, shared, stranded = map(new_worktree, ["idle", "busy", "removed", "shared", "stranded"])
    fork = new_worktree("fork", key=shared.key)
    put(Path(busy.workspace), {"left": "over"})
    git(removed.workspace, "commit", "-q", "--allow-empty", "-m", "The user's")
    git(repository, "worktree", "remove", removed.workspace)

    assert "and the branch goalgraph/idle" in remove(idle)
    assert "goalgraph/busy was kept" in remove(busy) and "left" in committed(repository, "goalgraph/busy")
    assert "goalgraph/removed was kept" in remove(removed)
    assert "thread fork works in it" in remove(shared)
    shared.delete()
    assert "and the branch goalgraph/shared" in remove(fork)
    assert [str(it) for it in tmp_path.glob("home-worktrees/*")] == [stranded.workspace]

    moved = repository.rename(tmp_path / "moved")
    os.chdir(tmp_path)
    assert "was kept, since the repository" in remove(stranded)
    stranded = new_worktree("stranded", key=stranded.key, workspace=moved)
    assert not git(stranded.workspace, "status", "--short")
    assert "and the branch" in remove(stranded) and len(git(moved, "worktree", "list").splitlines()) == 1


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a folder away")
def test_a_repository_that_git_does_not_trust_is_refused(thread, workspace, monkeypatch, tmp_path):
    make_repository(workspace)
    os.chown(workspace / ".git", 12345, 12345)
    with pytest.raises(Refused, match="does not trust"):
        thread.run(checks=["true"], worktree=True)
    put(tmp_path, {"gitconfig": f"[safe]\ndirectory = {workspace}\n"})
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(tmp_path / "gitconfig"))
    assert thread.run(checks=["true"], worktree=True)["status"] == "achieved"
