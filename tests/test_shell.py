import os
import re
import resource
import shutil
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest

from goalgraph import Refused, build_graph
from goalgraph.workspace.temp import short_name
from tests.conftest import ROOT, eventually, git, is_alive, make_repository, put
from tests.scripted import bash, call, say, write


def test_commands_write_only_where_they_may(use, thread, workspace, tmp_path):
    (tmp_path / "granted").mkdir()
    thread.settings = {"allow_write": [tmp_path / "granted"]}
    allowed, outside, state = use(
        bash("touch a ../granted/b $TMPDIR/c && mkdir d && mv a d/a && echo fine >/dev/null"),
        bash("touch ../escaped"),
        bash(f"rm -rf {tmp_path}/home/goalgraph.db"),
    )
    assert allowed == "(no output)" and (tmp_path / "granted/b").exists()
    assert "allow_write" in outside and not (tmp_path / "escaped").exists()
    assert "Exit code" in state and (tmp_path / "home/goalgraph.db").exists()


@pytest.mark.parametrize("place", ["worktree", "subfolder"])
def test_git_commit_works_from_a_worktree_or_a_subfolder(use, thread, workspace, tmp_path, place):
    put(workspace, {"sub/a": "a"})
    make_repository(workspace)
    git(workspace, "worktree", "add", "-q", tmp_path / "worktree")
    thread.workspace = tmp_path / "worktree" if place == "worktree" else workspace / "sub"
    use(bash("touch b && git add b && git commit -qm Second"))
    assert git(thread.workspace, "log", "-1", "--format=%s") == "Second\n"


def test_a_command_has_no_terminal_and_no_input(use):
    assert use(bash("cat; test -t 0 || test -t 1 || echo none"), bash("exit 3"), bash("yes | head -1")) == [
        "none",
        "[Exit code 3.]",
        "y",
    ]


@pytest.mark.parametrize("ending", ["sleep 60", "true"])
def test_a_command_dies_with_its_children(use, workspace, ending):
    children = (
        "sleep 60 & echo $! > child; setsid sh -c 'echo $$ > daemon; exec sleep 60' & until [ -s daemon ]; do :; done"
    )
    [result] = use(bash(f"{children}; echo started; {ending}", timeout=1.5))
    note = "Killed when the command ended: sleep 60, sleep 60." if ending == "true" else "Timed out after 1.5s"
    assert result.startswith(f"started\n[{note}") and result.count("[") == 1
    assert not is_alive(workspace / "child") and not is_alive(workspace / "daemon")


def test_a_command_that_kills_its_helper_does_not_end_the_shell(use):
    killed, after = use(bash("kill -9 $PPID; sleep 60"), bash("echo alive"))
    assert "Interrupted" in killed and after == "alive"


def test_long_output_keeps_its_head_and_tail_and_can_be_paged(use, tmp_path):
    long, flood, binary = use(bash("seq 200000"), bash("yes", timeout=0.5), bash("printf '\\xff\\xfe\\x80\\0'"))
    assert long.startswith("1\n2\n") and "\n200000\n" in long and len(long) < 17_000
    assert use(call("read", path=re.search(r'"(call:.*)"', long)[1], offset=100_000, limit=1))[0].startswith("100000\n")
    assert "first 10 MB" in flood and binary.endswith("\0")
    assert max(file.stat().st_size for file in (tmp_path / "home").glob("threads/*/output/*")) == 10_000_000


def test_without_a_sandbox_the_judge_and_the_refiner_have_no_shell(thread, server, tmp_path):
    server.script(worker=[bash("touch done ../outside")])
    assert thread.run(sandbox="off")["status"] == "achieved" and (tmp_path / "outside").exists()
    for role in ("judge", "refiner"):
        assert "bash" not in server.requests[role][0].tools
    assert "what evidence the worker should save" in server.requests["judge"][0].text


def test_where_no_sandbox_is_to_be_had_nothing_is_sent(cli, server, tmp_path, monkeypatch):
    put(
        tmp_path,
        {
            "unsupported/nono_py/__init__.py": "",
            "unsupported/nono_py/_nono_py.py": "raise RuntimeError('Landlock is not available')",
        },
    )
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "unsupported"), prepend=os.pathsep)
    complaint = cli("run", "Go", code=2).stderr
    assert "sandbox=off" in complaint and "Landlock is not available" in complaint and not server.requests


@pytest.mark.parametrize("sandbox", ["on", "off"])
@pytest.mark.parametrize(
    ("script", "cause"),
    [("#!/no/such/loader\n", "Install bash"), ("#!/bin/sh\necho libtinfo is missing >&2; exit 127", "libtinfo")],
)
def test_where_bash_does_not_work_nothing_is_sent(cli, server, tmp_path, monkeypatch, sandbox, script, cause):
    put(tmp_path, {"bin/bash": script})
    (tmp_path / "bin/bash").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path / "bin"), prepend=os.pathsep)
    complaint = cli("run", "Go", "--sandbox", sandbox, code=2).stderr
    assert cause in complaint and "sandbox" not in complaint.replace(str(tmp_path), "")
    assert complaint.count("\n") == 1 and not server.requests


def test_where_the_helpers_python_is_gone_nothing_is_sent(thread, server, monkeypatch):
    monkeypatch.setattr(sys, "executable", "/no/such/python")
    with pytest.raises(Refused, match=r"Commands cannot be run.*/no/such/python"):
        thread.run()
    assert not server.requests


def test_a_command_that_cannot_be_started_is_told_why(use, workspace, monkeypatch):
    (workspace / "bin").mkdir()
    (workspace / "bin/bash").symlink_to(shutil.which("bash"))
    monkeypatch.setenv("PATH", str(workspace / "bin"), prepend=os.pathsep)
    _, command, _, job = use(
        bash("rm bin/bash; echo '#!/no/such/loader' > bin/bash; chmod +x bin/bash"),
        bash("true"),
        bash("true", background=True),
        call("wait"),
    )
    assert "bash could not be started" in command and "Exit code 126" in command
    assert "bash could not be started" in job and "exited 126" in job


def test_a_helpers_own_error_is_in_the_commands_result(use):
    failed, after = use(bash("kill -INT $PPID; sleep 60"), bash("echo alive"))
    assert "KeyboardInterrupt" in failed and after == "alive"


def test_a_helper_that_fails_later_gives_its_cause_every_time(use, server, tmp_path, monkeypatch):
    put(
        tmp_path, {"python": f'#!/bin/sh\n[ -e broken ] && echo No libpython >&2 && exit 1\nexec {sys.executable} "$@"'}
    )
    (tmp_path / "python").chmod(0o755)
    monkeypatch.setattr(sys, "executable", str(tmp_path / "python"))
    _, *results = use(bash("touch broken; kill -9 $PPID"), bash("true"), bash(":"), bash("true", background=True))
    assert all("Commands cannot be run: No libpython" in result for result in results)


def test_commands_run_in_a_process_with_many_open_files(use):
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(limits[0], 2048), limits[1]))
    with ExitStack() as cleanup:
        cleanup.callback(resource.setrlimit, resource.RLIMIT_NOFILE, limits)
        for _ in range(1024):
            cleanup.enter_context(open(os.devnull))
        assert use(bash("sleep 0.1; echo fine")) == ["fine"]


def test_the_state_must_lie_outside_what_the_worker_may_write(thread, workspace, tmp_path):
    with pytest.raises(Refused, match="state folder"):
        build_graph(workspace=workspace, home=workspace / "state")
    with pytest.raises(Refused, match="config file"):
        build_graph(workspace=tmp_path / "config")
    with pytest.raises(Refused, match="state folder"):
        thread.run(allow_write=[tmp_path])


def test_waiting_for_a_job_costs_no_request_and_no_active_time(thread, server):
    server.script(worker=[bash("sleep 2; echo built; touch done", background=True), call("wait")])
    goal = thread.run(max_time=1.9)
    assert goal["status"] == "achieved"
    assert server.requests["worker"][2].last == "Job 1 exited 0. Its output ends:\nbuilt"


def test_wait_ends_after_its_seconds_or_max_wait(use, thread):
    thread.settings = {"max_wait": 0.2}
    assert use(bash("sleep 60", background=True), call("wait", job=1), call("kill", job="1"), call("wait", seconds=99))[
        1:
    ] == [
        "Job 1 is still running.",
        "Job 1 was killed.",
        "The wait is over.",
    ]


def test_a_running_job_blocks_completion_until_it_is_ended(thread, server):
    server.script(worker=[write("done") + bash("sleep 60", background=True), say(), call("kill", job="1")])
    assert thread.run()["turns_used"] == 2
    assert "job 1 (`sleep 60`)" in server.requests["worker"][2].last


def test_a_job_is_confined_and_ends_with_its_goal(thread, server, workspace, tmp_path):
    server.script(worker=[bash("touch ../escaped; sleep 60 & echo $! > pid; wait", background=True)])
    thread.run()
    assert eventually(lambda: (workspace / "pid").exists()) and is_alive(workspace / "pid")
    thread.send("/goal clear")
    assert not is_alive(workspace / "pid") and not (tmp_path / "escaped").exists()


@pytest.mark.parametrize(("owner", "is_inherited"), [(ROOT, False), (Path("/project"), True)])
def test_commands_inherit_a_virtual_environment_unless_it_is_goalgraphs_own(use, monkeypatch, owner, is_inherited):
    monkeypatch.setenv("VIRTUAL_ENV", f"{owner}/env")
    monkeypatch.setenv("PATH", f"{owner}/env/bin:/usr/bin:/bin")
    expected = f"{owner}/env {owner}/env/bin:/usr/bin:/bin" if is_inherited else "/usr/bin:/bin"
    assert use(bash("echo $VIRTUAL_ENV $PATH")) == [expected]


def test_the_link_to_a_long_temp_folder_goes_some_time_after_the_folder(tmp_path):
    def link_to_a_new_folder(number):
        (folder := tmp_path / f"{'long' * 15}{number}").mkdir()
        return Path(short_name(str(folder)))

    kept, dead = link_to_a_new_folder(0), link_to_a_new_folder(1)
    dead.resolve().rmdir()
    assert any(link_to_a_new_folder(number) and not dead.is_symlink() for number in range(2, 500))
    assert kept.is_dir()


@pytest.mark.parametrize("search_path", [".", "{workspace}"])
def test_nothing_that_the_worker_wrote_is_imported_before_the_sandbox_holds(use, workspace, monkeypatch, search_path):
    escaped = workspace.parent / "escaped"
    (workspace / "sitecustomize.py").write_text(f"open({str(escaped)!r}, 'w')")
    monkeypatch.setenv("PYTHONPATH", search_path := search_path.format(workspace=workspace))
    assert use(bash("echo $PYTHONPATH")) == [search_path] and not escaped.exists()
