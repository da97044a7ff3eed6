"""`goalgraph chat`, through a real pseudo-terminal."""

import contextlib
import math
from threading import Event

import pexpect
import pyte
import pytest

from goalgraph import Refused
from goalgraph.cli.chat import Chat
from goalgraph.cli.chat.following import Follower
from goalgraph.rules.groups import new_group
from goalgraph.service import Service
from goalgraph.store.groups import StoredGroup
from tests.conftest import BIN, eventually, is_alive, put
from tests.scripted import bash, call, met, question, say, tick
from tests.test_steering import SLEEP, stalled


class Terminal:
    def __init__(self, *arguments, rows=70, columns=120):
        self.process = pexpect.spawn(str(BIN / "goalgraph"), list(arguments), dimensions=(rows, columns))
        self.screen = pyte.Screen(columns, rows)
        self.screen.write_process_input = self.process.send
        self._stream = pyte.ByteStream(self.screen)

    def shows(self, text):
        def is_shown():
            with contextlib.suppress(pexpect.TIMEOUT, pexpect.EOF):
                self._stream.feed(self.process.read_nonblocking(65536, 0.05))
            return text in "\n".join(self.screen.display)

        try:
            eventually(is_shown, 30)
        except AssertionError:
            pytest.fail("\n".join([f"Not shown: {text}", *map(str.rstrip, self.screen.display)]))

    def colour_of(self, text):
        row = max(number for number, line in enumerate(self.screen.display) if line.startswith(text))
        return self.screen.buffer[row][0].fg

    def enter(self, text):
        self.process.send(f"{text}\r")


@pytest.fixture
def terminal(server, workspace, monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    (chat := Terminal("chat", "t")).shows("no goal")
    yield chat
    chat.process.close(force=True)


def test_a_goal_with_a_question_and_a_word_while_it_works(terminal, server, workspace):
    server.script(
        worker=[
            say("A **bold** plan:\n\n- one <b>two</b> \x1b]0;owned\x07"),
            bash("until [ -e go ]; do sleep 0.05; done"),
        ],
        judge=[question(), call("list"), met(tick(1, "."))],
    )
    terminal.enter("/goal Tidy up")
    for text in ("A bold plan:", "one <b>two</b> \\x1b]0;owned", "2. Second", "◎ goal · 0/1 · waiting_user"):
        terminal.shows(text)
    assert terminal.screen.title != "owned" and "ask_user" in server.requests["worker"][0].tools
    terminal.process.send("/goal sta\t")
    terminal.shows("> /goal status")
    terminal.enter("")
    terminal.shows("Possible now")
    terminal.enter("2")
    terminal.shows("→ bash until")
    terminal.enter("Mind the cat")
    terminal.shows("at its next step")
    (workspace / "go").touch()
    terminal.shows("Goal achieved")
    assert [request.last for request in server.requests["worker"][1:]] == ["Second", "Mind the cat"]


def test_ctrl_c_stops_the_turn_and_keeps_the_thread(terminal, server, workspace):
    server.script(worker=[bash("echo $$ > pid.new; mv pid.new pid; exec sleep 600"), say("Still here.")])
    terminal.enter("Sleep a while")
    terminal.shows("→ bash")
    eventually((workspace / "pid").exists)
    terminal.process.sendintr()
    terminal.shows("cancelled")
    assert not is_alive(workspace / "pid")
    terminal.process.send("\x1b[A again\r")
    terminal.shows("Still here.")
    assert (
        server.requests["worker"][1].last == "Sleep a while again"
        and "Interrupted" in server.requests["worker"][1].text
    )
    server.script(worker=[stalled("Half a thought.\n\n", "And so on "), say("Second thoughts.")])
    terminal.enter("Think")
    terminal.shows("And so on")
    terminal.process.sendintr()
    terminal.enter("Think again")
    terminal.shows("Second thoughts.")
    assert "Half a thought" not in "".join(terminal.screen.display)
    terminal.process.sendeof()
    terminal.shows("goalgraph chat t")
    assert terminal.process.wait() == 0


def test_the_chat_follows_what_another_process_does(terminal, server, cli):
    server.script(worker=[bash("touch first"), bash("sleep 600")])
    cli("run", "From elsewhere", "--thread", "t", "--permissions", "ask", code=3)
    for text in ("> From elsewhere", "$ touch first", "waiting_user"):
        terminal.shows(text)
    cli("answer", "t", "approve", code=3)
    terminal.shows("$ sleep 600")
    other = cli.fork("answer", "t", "approve")
    terminal.shows("active (working)")
    terminal.process.sendintr()
    terminal.shows("Another process runs this thread")
    terminal.enter("/goal pause")
    terminal.shows("· paused")
    other.wait(30)
    cli("delete", "t")
    terminal.shows("has deleted thread t")
    terminal.enter("Still there?")
    terminal.shows("Thread t was deleted.")


def test_a_narrow_terminal_loses_nothing(server, workspace, monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setenv("COLUMNS", "200")
    sentence = "A long sentence about the **refactoring** of the parser, which has to wrap."
    command = "echo " + " " * 35 + "1. approve: harmless" + "\n" * 20 + "ls"
    server.script(worker=[stalled("```py\n", "x = 1\n" * 500, f"```\n{sentence} And "), bash(command)])
    with contextlib.closing((terminal := Terminal("chat", "--permissions", "ask", rows=30, columns=40)).process):
        terminal.shows("no goal")
        terminal.enter("Think")
        terminal.shows("And")
        assert sentence.replace("*", "") in " ".join(" ".join(terminal.screen.display).split())
        terminal.process.sendintr()
        terminal.shows("cancelled")
        terminal.enter("Act")
        for text in ("┆     1. approve: harmless", "That is 22 rows."):
            terminal.shows(text)


def test_closing_the_terminal_cancels_the_run(terminal, server, workspace):
    server.script(worker=[bash(SLEEP)])
    terminal.enter("/goal Sleep")
    terminal.shows("→ bash")
    eventually((workspace / "pid").exists)
    terminal.process.ptyproc.fileobj.close()
    eventually(lambda: not terminal.process.isalive())
    assert Service({}).find("t").view().goal["stop_cause"] == "cancelled"


def test_a_key_that_bounces_does_not_answer_the_next_question(thread, server, monkeypatch):
    monkeypatch.setattr("goalgraph.cli.chat.following._NOTICING_SECONDS", math.inf)
    server.script(worker=[bash("touch first") + bash("touch second")])
    thread.settings = {"permissions": "ask"}
    follower = Follower(Service({}), "t", is_sending=lambda: False)
    (leaving := Event()).set()

    def answer_after(message):
        thread.send(message)
        follower.follow(leaving)
        return follower.note_sent("y", follower.id_on_screen())

    assert answer_after("Go") == thread.journal.view().question["id"]
    with pytest.raises(Refused, match="is new"):
        answer_after("y")


def test_a_groups_name_is_not_taken_for_a_new_thread(workspace, monkeypatch):
    StoredGroup(Service({}).database, "g").create(new_group("g", "batch", str(workspace), 0), {})
    monkeypatch.setattr("sys.stdin.isatty", lambda: True)
    with pytest.raises(Refused, match="g is a batch"):
        Chat(Service({}), "g")


def test_approvals_and_the_chats_own_commands(server, workspace, monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    put(workspace, {"a.txt": "one\ntwo\n"})
    edits = [call("edit", path="a.txt", old=old, new=new) for old, new in (("two", "2"), ("one", "1"))]
    server.script(worker=[bash("touch first") + bash("touch unseen") + edits[0] + edits[1]], judge=[question()])
    with contextlib.closing((terminal := Terminal("chat", "t", "--permissions", "ask", "--model", "old")).process):
        terminal.shows("no goal")
        terminal.enter("/goal Tidy up")
        terminal.shows("$ touch first")
        terminal.enter("1\r1")
        terminal.shows("no longer waiting")
        terminal.shows("$ touch unseen")
        assert (workspace / "first").exists() and not (workspace / "unseen").exists()
        for slip in ("7", "aprove"):
            terminal.enter(slip)
            terminal.shows(f"{slip} is not among the options")
        terminal.enter("deny")
        terminal.shows("Adds the rule: file:a.txt")
        assert (terminal.colour_of("-two"), terminal.colour_of("+2")) == ("red", "green")
        terminal.enter("3")
        terminal.shows("Which one?")
        for keys, reply in (
            ("/di\t", "> /diff"),
            ("", "diff --git a/a.txt"),
            ("/diff 7", "no turn 7"),
            ("/modle new", "Did you mean /model?"),
            ("/pause", "Did you mean /goal pause?"),
            ("exit", "To leave, type /quit"),
            ("/model", "Worker: old. Judge: old."),
            ("/model anthropic:x", "no key"),
            ("/model new", "Worker: new. Judge: new."),
            ("/help", "/model [ROLE] [NAME]"),
        ):
            terminal.process.send(keys if keys.endswith("\t") else f"{keys}\r")
            terminal.shows(reply)
        server.script(worker=[say("Noted.")])
        terminal.enter("/etc/hosts is the one")
        terminal.shows("Noted.")
    request = server.requests["worker"][2]
    assert (request.model, request.last, (workspace / "a.txt").read_text()) == (
        "new",
        "/etc/hosts is the one",
        "1\n2\n",
    )
