"""A command's result is what a terminal would show, it waits for nobody, and nothing of it is killed in silence."""

import re

import pytest

from goalgraph.workspace.terminal import Terminal
from tests.conftest import eventually, git, make_repository, put
from tests.scripted import bash, call, say

SCREENS = [
    ("\x1b[1;38:5:9mred\x1b(B\x1b[m\x1b[?25l é\a", "red é"),
    ("\x1b]0;title\a\x1b]8;;https://a.example\x1b\\link\x1b]8;;\x1b\\", "link"),
    ("one\r\ntwo\r\r\nthree\r\x1b[m\n", "one\ntwo\nthree\n"),
    ("first\nworking 10%\rworking 99%\rdone\r", "first\ndone"),
    ("at 10%\b\b\b99\nN\bN_\ba", "at 99%\nNa"),
    ("kept\na 1\nb 1\n\x1b[2Aa 2\n\x1b[2Kb 2\nend", "kept\na 2\nb 2\nend"),
    ("kept\na\nb\nc\x1b[2F\x1b[Jend\n", "kept\nend\n"),
    ("outer 1\n\rinner\x1b[A\router 2\n\r     \x1b[A", "outer 2"),
    ("spin |\x1b[1D\x1b[Kok\x1b[99A\x1b[9B!", "spin ok!"),
    ("at \x1b71%\x1b899%", "at 99%"),
    ("error\x1b[H\x1b[2Jagain", "error\nagain"),
    ("a\0\r\0\n\0b\0", "a\0\r\0\n\0b\0"),
    ("\x1b]never ended\nnext", "never ended\nnext"),
]
NOISY = (
    r"echo first; seq -f 'progress %g of many' 9000 | tr '\n' '\r'; echo complete;"
    r"printf 'ghp_0123456789\033[1mabcdefghijklmnopqrstuvwxyz\033[0m\n'"
)
SHOWN = "first\ncomplete\n[key removed by goalgraph]"


@pytest.mark.parametrize(("written", "shown"), SCREENS)
def test_output_is_the_same_however_it_arrives(written, shown):
    data = written.encode()
    for size in range(1, len(data) + 1):
        terminal = Terminal()
        pieces = [terminal.feed(data[start : start + size]) for start in range(0, len(data), size)]
        assert b"".join(pieces) + terminal.finish() == shown.encode()


@pytest.mark.parametrize("data", [b"line \xff\n\n" * 30_000, "é".encode() * 100_000], ids=["lines", "one line"])
def test_plain_output_passes_unchanged_and_little_is_held_back(data):
    terminal = Terminal()
    passed = b"".join(terminal.feed(data[start : start + 9_999]) for start in range(0, len(data), 9_999))
    assert passed + terminal.finish() == data and len(passed) > len(data) / 2


def test_commands_jobs_and_paged_output_are_resolved_before_they_are_cut_and_redacted(use):
    command, long, _, job, log = use(
        bash(NOISY),
        bash(f"seq 5000; {NOISY}; seq 5000"),
        bash(NOISY, background=True),
        call("wait"),
        call("read", path="call:job-1"),
    )
    [page] = use(call("read", path=re.search(r'"(call:.*)"', long)[1], offset=5001, limit=3))
    assert command == SHOWN and job.endswith(f":\n{SHOWN}")
    assert all(re.sub(r"(?m)^\d+\t", "", text).startswith(SHOWN) for text in (log, page))


def test_a_checks_output_is_resolved(thread, server, workspace):
    put(workspace, {"check.sh": f"{NOISY}; false"})
    server.script(worker=[say(), say()])
    thread.run(checks=["bash check.sh"], max_turns=2)
    assert SHOWN in server.requests["worker"][-1].text


def test_a_running_jobs_log_holds_the_latest_state(use, workspace, tmp_path):
    use(bash(r"printf 'up\n1%%'; until [ -e go ]; do sleep 0.01; done; printf '\r2%%'; sleep 60", background=True))
    [log] = (tmp_path / "home").glob("threads/*/jobs/1/log")
    assert eventually(lambda: log.read_bytes() == b"up\n1%")
    put(workspace, {"go": ""})
    assert eventually(lambda: log.read_bytes() == b"up\n2%")
    use(call("kill", job="1"))


@pytest.mark.parametrize("sandbox", ["on", "off"])
def test_git_waits_for_no_editor_or_pager(use, thread, workspace, monkeypatch, sandbox):
    put(workspace, {"a": "base"})
    make_repository(workspace)
    for key in ("core.editor", "sequence.editor", "core.pager", "pager.log"):
        git(workspace, "config", key, "sleep 60;:")
    for name in ("GIT_EDITOR", "GIT_SEQUENCE_EDITOR", "GIT_PAGER", "EDITOR", "VISUAL", "PAGER"):
        monkeypatch.setenv(name, "sleep 60;:")
    thread.settings = {"sandbox": sandbox, "command_timeout": 10}
    commit, tag, todo, merge, rebase = use(
        bash("git branch side; git branch other; echo ours > a; git commit -a"),
        bash("git commit -qam Ours; git tag -a v1"),
        bash("git rebase -i HEAD~"),
        bash("git switch -qc merged side && git merge -q --edit --no-ff @{-1} && git -p log -1 --format=%s"),
        bash(
            "git switch -q other; echo theirs > a; git commit -qam Theirs; git rebase merged;"
            "echo both > a; git add a; git rebase --continue && git log -1 --format=%s"
        ),
    )
    assert "empty commit message" in commit and "no tag message" in tag
    assert "set GIT_SEQUENCE_EDITOR" in todo and "Successfully rebased" in todo
    assert merge.startswith("Merge branch") and rebase.endswith("\nTheirs")


def test_what_is_left_behind_is_named(use):
    command, _, job = use(
        bash("nohup sleep 61 &>/dev/null & setsid -f sleep 62; (sleep 63; echo late) &"),
        bash("sleep 64 &", background=True),
        call("wait"),
    )
    assert all(f"sleep {seconds}" in command for seconds in (61, 62, 63)) and "`background`" in command
    assert "Killed when the job ended: sleep 64." in job


def test_what_ends_with_the_command_is_not_named(use):
    commands = [
        "yes x | head -1",
        "head -1 <(echo x; sleep 60)",
        "echo y > >(sleep 0.1; tr y x)",
        "sleep 60 & kill $!; echo x",
        "echo x & wait",
    ]
    assert use(*map(bash, commands)) == ["x"] * len(commands)


def test_the_failures_in_a_long_output_are_shown_and_the_rest_can_be_searched(thread, server):
    def search(request):
        return call("grep", pattern="expected", path=re.search(r'"(call:.*?)"', request.last)[1])

    server.script(worker=[bash("seq 9000; echo 'not ok 7 - adds'; echo '  expected: 5'; seq 9000; exit 1"), search])
    thread.send("Go")
    output, found = server.requests["worker"][-1].results
    assert "\n9001:not ok 7 - adds\n[Exit code 1.]" in output and found.endswith(":9002:  expected: 5")
