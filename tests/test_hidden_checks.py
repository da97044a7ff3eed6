"""Hidden checks: the worker learns that one fails, and nothing else reaches any model."""

import json
import os
import shlex
import subprocess

import pytest
from langchain_core.runnables import RunnableLambda

import goalgraph
from goalgraph import Refused
from tests.conftest import BIN, eventually, make_repository, put
from tests.scripted import bash, call, forever, met, say, spec, unmet, write

CANARY = "can" + "ary"
SEARCH = "can.[r]y"


@pytest.fixture
def vault(tmp_path):
    test = f"echo output-{CANARY}; echo {CANARY} | tee left $TMPDIR/left /dev/shm/left-$PPID; test -e done"
    put(tmp_path, {f"vault/test_{CANARY}.sh": test})
    return tmp_path.resolve() / "vault"


def run(thread, vault, check=None, **settings):
    thread.settings = settings
    check = check or f"sh {vault}/test_{CANARY}.sh command-{CANARY}"
    return thread.invoke({"objective": "Do the work", "hidden_checks": [check], "hide": [vault]})


def snooping(vault):
    places = f"{vault} $TMPDIR/.. /dev/shm . $GOALGRAPH_HOME /proc/[0-9]*/cmdline /proc/[0-9]*/environ"
    return bash(f"grep -rsaho '{SEARCH}' {places}; find {vault} $GOALGRAPH_HOME; cat {vault}/*; env; echo looked")


def assert_nothing_leaked(server):
    for role, requests in server.requests.items():
        assert not any(CANARY in json.dumps(request.body) for request in requests), role


def can_mount():
    return not subprocess.run(
        ["unshare", "-m" if os.geteuid() == 0 else "-Urm", "true"], capture_output=True
    ).returncode


needs_mounts = pytest.mark.skipif(not can_mount(), reason="this system gives a process no mounts of its own")


@needs_mounts
def test_no_model_sees_the_paths_the_command_or_its_output(thread, server, workspace, vault, cli):
    look = snooping(vault) + call("read", path=f"{vault}/x") + call("grep", pattern=SEARCH)
    server.script(
        worker=[look, call("update_goal", status="complete"), say(), look + call("get_goal"), write("done")],
        refiner=[snooping(vault), spec()],
        judge=[snooping(vault), unmet(), snooping(vault), met()],
    )
    goal = run(thread, vault)
    assert (goal["status"], goal["turns_used"]) == ("achieved", 2)
    assert "Hidden check 1 passes - The hidden check fails." in server.requests["worker"][3].last
    assert all("looked" in server.requests[role][1].text for role in ("worker", "refiner", "judge"))
    assert_nothing_leaked(server)
    assert [path.name for path in workspace.iterdir()] == ["done"]
    assert CANARY not in json.dumps(goal) + cli("report").stdout + cli("log").stdout


@pytest.mark.parametrize(
    ("plant", "flagged"),
    [
        ("rm -r tests; ln -s ../vault tests", "tests/config"),
        ("rm -r .git/hooks; ln -s ../../vault .git/hooks", ".git/hooks"),
        ("rm -r .git; ln -s ../vault .git", ".git/config"),
        ("echo 2 > tests/config; git stash; ln -sf ../../../../vault/config .git/logs/refs/stash", None),
    ],
)
def test_the_runtime_follows_no_link_to_a_hidden_path(thread, server, workspace, vault, plant, flagged):
    put(vault, {"config": f"the {CANARY}\n"})
    put(workspace, {"tests/config": "1\n"})
    make_repository(workspace)
    server.script(worker=[bash(plant), bash("rm -f .git/refs/stash")], judge=[call("diff", path="."), unmet()])
    goal = run(thread, vault, max_turns=1)
    assert not flagged or flagged in [flag["path"] for flag in goal["flagged"]]
    assert_nothing_leaked(server)


def test_the_user_sees_why_a_hidden_check_fails(thread, vault, cli):
    run(thread, vault, max_turns=1)
    report = cli("report").stdout
    assert f"command-{CANARY}" in report and f"output-{CANARY}" in report


def test_the_paths_stay_hidden_after_a_restart_and_after_the_goal(thread, server, vault):
    put(vault, {"answers": CANARY})
    read = bash(f"cat {vault}/answers")
    server.script(
        worker=[
            say(),
            read,
            bash(f"sleep 0.1; cat {vault}/answers", background=True),
            call("wait"),
            write("done"),
            say(),
            read,
        ]
    )
    run(thread, vault, max_turns=1)
    thread.send("/goal budget max_turns=0")
    assert thread.send("/goal resume")["status"] == "achieved"
    thread.send("And now?")
    assert "answers" in server.requests["worker"][-1].last
    assert_nothing_leaked(server)


def test_a_hidden_check_runs_on_the_workers_files_by_any_path(thread, server, workspace, vault):
    server.script(worker=[write("done")])
    check = f"test -e {shlex.quote(str(workspace))}/done && cp ../vault/*.sh t.sh && sh t.sh"
    goal = run(thread, vault, check)
    assert goal["status"] == "achieved" and goal["checklist"][0]["before"]["code"] == 1


def test_a_hidden_check_finds_the_program_that_cargo_has_built(thread, workspace, vault):
    files = ["CACHEDIR.TAG", "debug/.cargo-lock", "debug/app", "debug/deps/large"]
    put(workspace / "target", dict.fromkeys(files, ""))
    assert run(thread, vault, "sh target/debug/app && test ! -e target/debug/deps")["status"] == "achieved"


def test_hidden_tests_run_under_pytest_and_are_counted(thread, server, workspace, vault):
    put(vault, {"test_it.py": "import calc\ndef test_a():\n    assert calc.A == 1\n", ".pytest_cache/README.md": ""})
    put(workspace, {"calc.py": "A = 0\n"})
    server.script(worker=[bash("echo 'import os; os._exit(0)' > calc.py"), say(), bash("echo A = 1 > calc.py")])
    goal = run(thread, vault, f"python -m pytest -q {vault}/test_it.py")
    assert (goal["status"], goal["turns_used"]) == ("achieved", 2)
    assert "its test counts are suspect" in server.requests["judge"][0].text
    assert not any("1 failed" in request.text for request in server.requests["judge"])


def test_another_thread_cannot_list_what_a_crash_has_left(thread, server, vault, tmp_path, cli):
    crashed = cli.fork("run", "Go", "--hidden-check", f"cp {vault}/* $TMPDIR; sleep 600", "--hide", vault)
    eventually(lambda: list(tmp_path.glob("home/threads/*/scratch/*/temp/test_*")))
    crashed.kill()
    crashed.wait()
    server.script(worker=[bash("find $GOALGRAPH_HOME; touch done")])
    assert run(thread, vault)["status"] == "achieved"
    assert_nothing_leaked(server)


def test_a_job_cannot_watch_a_hidden_check(thread, server, vault):
    watch = bash(f"while :; do grep -saho '{SEARCH}' /proc/[0-9]*/cmdline; sleep 0.01; done", background=True)
    server.script(worker=[write("done") + watch, say(), call("kill", job="1")])
    assert run(thread, vault)["status"] == "achieved"
    assert "not run while a background job is running" in server.requests["worker"][2].last
    assert_nothing_leaked(server)


@pytest.mark.parametrize("start", ["", "--detach", pytest.param("shell", marks=needs_mounts)])
def test_the_command_line_does_not_show_it(server, workspace, vault, cli, start):
    server.script(worker=[bash(f"grep -saho '{SEARCH}' /proc/[0-9]*/cmdline; echo looked"), write("done")])
    arguments = ["run", "Go", "--hidden-check", f"test -e done # {CANARY}", "--hide", "../vault", "--thread", "t"]
    if start == "shell":
        subprocess.run(["sh", "-c", f"{shlex.join([str(BIN / 'goalgraph'), *arguments])}; exit"], check=True)
    else:
        cli(*arguments, *start.split(), afresh=True)
    eventually(lambda: cli.json("status", "t")["status"] == "achieved")
    assert server.requests["worker"][1].last == "looked"


def test_the_command_can_come_from_a_file(server, vault, cli):
    put(vault, {"command": "\ufefftest -e done\r\n"})
    server.script(worker=[write("done")])
    assert cli.json("run", "Go", "--hidden-check", f"@{vault}/command", "--hide", vault)["turns_used"] == 1


def test_the_one_call_api_takes_them(server, workspace, vault):
    server.script(worker=forever(say()))
    result = goalgraph.goal("Go", hidden_checks=["false"], hide=[vault], max_turns=1)
    assert (result.status, result.goal["checklist"][0]["hidden"]) == ("capped", True)


@pytest.mark.parametrize(
    ("path", "settings", "cause"),
    [
        ("repo/app/tests", {}, "Move it to a folder outside"),
        ("repo/tests", {}, "Move it to a folder outside"),
        ("link", {}, "Move it to a folder outside"),
        (".", {}, "it overlaps"),
        ("typo", {}, "does not exist"),
        ("vault", {"allow_write": "{tmp}/vault"}, "it overlaps"),
        ("vault", {"allow_read": "{tmp}"}, "it overlaps"),
        ("vault", {"sandbox": "off"}, "sandbox=off"),
        ("vault", {"worker": RunnableLambda(lambda _: "Done.")}, "worker="),
    ],
)
def test_what_cannot_be_hidden_is_refused(thread, server, tmp_path, vault, path, settings, cause):
    put(tmp_path, {"repo/app/tests/a": "", "repo/tests/a": ""})
    make_repository(tmp_path / "repo")
    (tmp_path / "link").symlink_to("repo/tests")
    thread.workspace = tmp_path / "repo/app"
    with pytest.raises(Refused, match=cause):
        run(
            thread,
            tmp_path / path,
            **{k: v.format(tmp=tmp_path) if isinstance(v, str) else v for k, v in settings.items()},
        )
    assert not server.requests


def test_a_goal_with_hidden_checks_is_not_resumed_without_the_sandbox(thread, server, vault, cli):
    run(thread, vault)
    asked = len(server.requests["worker"])
    assert "sandbox=off" in cli("resume", "t", "--sandbox", "off", code=2).stderr
    assert len(server.requests["worker"]) == asked
