"""`goalgraph chat`: the prompt stays live while the agent works."""

import signal
import sys
import threading
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from prompt_toolkit import ANSI, PromptSession
from prompt_toolkit.buffer import Buffer
from prompt_toolkit.completion import WordCompleter
from prompt_toolkit.history import FileHistory
from prompt_toolkit.patch_stdout import patch_stdout

from goalgraph.cli.chat import commands
from goalgraph.cli.chat.drawing import end_of_reply, screen_size
from goalgraph.cli.chat.following import Follower
from goalgraph.cli.chat.sending import Sender
from goalgraph.cli.printing import say
from goalgraph.halt import in_background
from goalgraph.redaction import Redactor
from goalgraph.rules import describe
from goalgraph.rules.commands import is_a_command
from goalgraph.rules.errors import GoalError, Refused
from goalgraph.rules.text import one_line, printable
from goalgraph.service import Service
from goalgraph.store.groups import StoredGroup


class _History(FileHistory):
    """What was typed, without keys."""

    def __init__(self, path: Path, redact: Redactor) -> None:
        super().__init__(path)
        self._redact = redact

    def store_string(self, string: str) -> None:
        super().store_string(self._redact(string))


def _leave_on(*signals: signal.Signals) -> None:
    """Else a closed terminal would look like a crash, which `goalgraph serve` resumes by itself."""
    for number in signals:
        signal.signal(number, lambda received, _: sys.exit(128 + received))


class Chat:
    """Reads lines, and obeys or sends each. A group's name stands for its winner."""

    def __init__(self, service: Service, thread_id: str) -> None:
        if not sys.stdin.isatty():
            raise Refused("chat needs a terminal. In a script, use `goalgraph run`.")
        if StoredGroup.named(service.database, thread_id):
            thread_id = service.find(thread_id).thread_id
        self._conversation = commands.Conversation(service, thread_id)
        self._sender = Sender()
        self._follower = Follower(service, thread_id, is_sending=self._sender.is_busy)
        self._seen_at_first_key: str | None = None
        """The id of the question that was on the screen when the present line was begun. Blank if there was none."""
        self._session: PromptSession[str] = PromptSession(
            self._prompt,
            history=_History(Path(service.settings.home, "chat-history"), service.redactor(service.lookup(thread_id))),
            completer=WordCompleter(commands.COMPLETIONS, sentence=True),
            complete_while_typing=False,
            bottom_toolbar=self._status_line,
            refresh_interval=0.1,
            reserve_space_for_menu=0,
        )
        self._session.default_buffer.on_text_changed += self._note_typing

    def run(self) -> None:
        thread_id = self._conversation.thread_id
        say(f"Thread {thread_id}. Set a goal with /goal TEXT, or see /help. Ctrl-C stops; Ctrl-D leaves.", dim=True)
        self._follower.begin()
        _leave_on(signal.SIGHUP, signal.SIGTERM)
        with patch_stdout(raw=True):
            following = in_background(partial(self._follower.follow, leaving := threading.Event()))
            try:
                self._converse()
            finally:
                self._sender.stop()
                leaving.set()
                following.result()
        if self._conversation.service.lookup(thread_id):
            say(f"Come back with: goalgraph chat {thread_id}", dim=True)

    def _converse(self) -> None:
        while True:
            try:
                self._seen_at_first_key = None
                text = self._session.prompt(handle_sigint=True).strip()
                if text.lower() == commands.QUIT:
                    return
                if text:
                    self._take(text)
            except KeyboardInterrupt:
                self._interrupt()
            except EOFError:
                return

    def _note_typing(self, line: Buffer) -> None:
        if not line.text:
            self._seen_at_first_key = None
        elif self._seen_at_first_key is None:
            self._seen_at_first_key = self._follower.id_on_screen()

    def _take(self, text: str) -> None:
        try:
            if commands.obey(self._conversation, text):
                return
            question_id = self._follower.note_sent(text, self._seen_at_first_key or "")
        except (GoalError, OSError) as failure:
            say(str(failure), fg="red")
            return
        service, thread_id = self._conversation.service, self._conversation.thread_id
        send = partial(service.send, thread_id, text, question_id=question_id, must_exist=self._follower.has_met)
        self._sender.start(send, partial(self._hear, text))

    def _hear(self, text: str, event: dict[str, Any]) -> None:
        if event["type"] == "posted" and not is_a_command(text):
            say("The agent gets this at its next step.", dim=True)
        elif event["type"] == "entry":
            self._follower.wake()

    def _interrupt(self) -> None:
        """Another process's run is not stopped by a key that may have been meant to leave the chat."""
        with suppress(KeyboardInterrupt):  # an impatient second one
            self._sender.stop()
            journal = self._conversation.service.lookup(self._conversation.thread_id)
            if journal and journal.is_running():
                say("Another process runs this thread. To stop it, send: /goal pause", fg="yellow")

    def _prompt(self) -> ANSI:
        """A reply stands above the prompt while it is written, where it can still be taken back."""
        if self._session.app.is_done:
            return ANSI("> ")  # this one stays on the screen
        columns, rows = screen_size()
        return ANSI(end_of_reply(self._follower.live["text"], columns, max(1, rows * 2 // 3)) + "> ")

    def _status_line(self) -> str:
        """What matters most comes first, since a narrow terminal cuts it."""
        goal = self._follower.goal
        parts = [describe.chip(goal), describe.standing(goal), describe.show_usage(goal)] if goal else ["no goal"]
        if self._sender.is_busy():
            parts.insert(0, "working; Ctrl-C stops")
        return printable(one_line(" · ".join(parts), screen_size().columns))
