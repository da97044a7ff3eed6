"""`goalgraph chat`, through a real pseudo-terminal."""

import contextlib

import pexpect
import pyte
import pytest

from tests.conftest import BIN, eventually, is_alive
from tests.scripted import bash, call, met, question, say, tick


class Terminal:
    def __init__(self, *arguments):
        self.process = pexpect.spawn(str(BIN / "goalgraph"), list(arguments), dimensions=(70, 120))
        self.screen = pyte.Screen(120, 70)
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
    terminal.process.sendeof()
    terminal.shows("goalgraph chat t")
    assert terminal.process.wait() == 0


def test_the_chat_follows_what_another_process_does(terminal, server, cli):
    server.script(worker=[bash("touch first"), bash("touch second")])
    cli("run", "From elsewhere", "--thread", "t", "--permissions", "ask", code=3)
    for text in ("> From elsewhere", '{"command": "touch first"}', "waiting_user"):
        terminal.shows(text)
    cli("answer", "t", "approve", code=3)
    terminal.shows('{"command": "touch second"}')
    cli("pause", "t")
    terminal.shows("· paused")
