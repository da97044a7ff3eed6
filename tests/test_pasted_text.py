"""A goal, an answer or a message is whatever a person pastes, saves in a file or pipes in."""

import json
import os
import pty
import subprocess

import pytest

from tests.conftest import eventually, put
from tests.scripted import question, say, write

TEXT = "- Écris le résumé, déjà prévu à l’été\n- `--json` für größere Läufe\n\n# Notes"
PASSES = ("--check", "true", "--thread", "t")


@pytest.fixture
def piped(cli):
    """Run a command with this text in a pipe on its standard input."""

    def run(text, *arguments, **options):
        reader, writer = os.pipe()
        with open(writer, "w", encoding="utf-8") as pipe:
            pipe.write(text)
        with open(reader) as pipe:
            return cli(*arguments, stdin=pipe, **options)

    return run


def achieved(thread):
    eventually(lambda: not thread.journal.is_running())
    goal = thread.journal.view().goal
    assert goal["status"] == "achieved"
    return goal


@pytest.mark.parametrize(
    "text", [TEXT, "--- \ntitle: x\n---\nGo", "--fix the flag", "-\nGo", "-fix it", "--check is slow", "/goal clear"]
)
def test_a_goal_may_start_with_anything(cli, server, text):
    assert cli.json("run", "--thread", "t", text, "--check", "true")["text"] == text
    assert text in server.requests["worker"][0].text


@pytest.mark.parametrize("text", ["# Title", "@notes.md", "->x", "--json"])
def test_edit_takes_such_text_too(cli, thread, text):
    thread.run()
    assert json.loads(cli("edit", "--json", "--", text).stdout)["text"] == text


@pytest.mark.parametrize(
    ("encoding", "line_end"), [("utf-8", "\r"), ("utf-8-sig", "\r\n"), ("utf-16", "\r\n"), ("cp1252", "\n")]
)
def test_a_file_is_read_as_it_was_saved(cli, server, workspace, encoding, line_end):
    put(workspace, {"my goal.md": f"{TEXT}\n".replace("\n", line_end).encode(encoding)})
    assert cli.json("run", "-f", "my goal.md", *PASSES)["text"] == TEXT


@pytest.mark.parametrize(
    "source", [[], ["-"], ["--detach"], ["--detach", "--file=/dev/stdin"], ["--detach", "-f", "-"], ["--detach", "-f-"]]
)
def test_a_goal_can_be_piped_in(piped, thread, source):
    piped(TEXT + "\n", "run", *source, *PASSES)
    assert achieved(thread)["text"] == TEXT


def test_detaching_keeps_text_and_values_that_look_like_options(cli, thread):
    cli("run", "--detach", *PASSES, "--protect", "--detach", "--", "--json")
    goal = achieved(thread)
    assert goal["text"] == "--json" and "--detach" in goal["protect"]


@pytest.mark.parametrize("source", [[TEXT], ["t"], ["t", "-", "--detach"], ["t", "--file", "answer.md"]])
def test_an_answer_comes_from_the_same_sources(piped, thread, server, workspace, source):
    put(workspace, {"answer.md": TEXT})
    server.script(worker=[say(), write("done")], judge=[question()])
    thread.run()
    piped(TEXT, "answer", *source)
    assert achieved(thread) and TEXT in server.requests["worker"][-1].text


def test_a_message_is_piped_in_and_heard_by_a_detached_resume(cli, piped, thread, server):
    thread.run(max_turns=1)
    piped(TEXT, "say")
    server.script(worker=[write("done")])
    cli("resume", "--detach", "--max-turns", "5")
    assert achieved(thread) and TEXT in server.requests["worker"][-1].text


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["run", "Go", "--chek", "x"], "No such option '--chek'"),
        (["run", "--chek", "x"], "No such option"),
        (["run", "--chek=pytest -q"], "put it last, after: --"),
        (["answer", "--jsno"], "No such option"),
        (["run", "Go", "--check"], "requires an argument"),
        (["run", "Fix", "it"], "Put quotes around"),
        (["run", "Go", "-f", "blank"], "not both"),
        (["run", "-f", "blank"], "empty"),
        (["run", "-f", "missing"], "Cannot read 'missing': No such file"),
        (["run", "-f", "."], "Is a directory"),
        (["run", "-f", "picture"], "is binary"),
        (["run", "-f", "long"], "100 kB"),
        (["run", "-f", "/dev/zero"], "100 kB"),
    ],
)
def test_a_mistake_is_never_part_of_a_goal(cli, server, workspace, arguments, cause):
    put(workspace, {"blank": "\r\n", "picture": b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR", "long": "é" * 50_001})
    complaint = cli(*arguments, code=2).stderr
    assert cause in complaint and complaint.count("\n") == 1 and not server.requests


def test_endless_input_is_refused(cli):
    with subprocess.Popen(["yes"], stdout=subprocess.PIPE) as endless:
        assert "100 kB" in cli("run", stdin=endless.stdout, afresh=True, code=2).stderr


@pytest.mark.parametrize("arguments", [["run"], ["run", "-"], ["run", "-f", "/dev/stdin"], ["say"]])
def test_a_terminal_is_never_waited_for(cli, arguments):
    keyboard, terminal = pty.openpty()
    with open(keyboard), open(terminal):
        assert "pipe" in cli(*arguments, stdin=terminal, code=2).stderr
