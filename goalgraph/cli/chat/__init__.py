"""`goalgraph chat`: the prompt stays live while the agent works."""

import shutil
import sys
import threading
from concurrent.futures import Future, wait
from functools import partial
from pathlib import Path
from typing import Any

from prompt_toolkit import PromptSession
from prompt_toolkit.buffer import Buffer
from prompt_toolkit.completion import WordCompleter
from prompt_toolkit.history import FileHistory
from prompt_toolkit.patch_stdout import patch_stdout

from goalgraph.cli.chat import commands
from goalgraph.cli.chat.following import Follower
from goalgraph.cli.printing import say
from goalgraph.halt import in_background
from goalgraph.redaction import Redactor
from goalgraph.rules import describe
from goalgraph.rules.errors import GoalError, Refused
from goalgraph.rules.text import one_line, printable
from goalgraph.service import Service


class _History(FileHistory):
    """What was typed, without keys."""

    def __init__(self, path: Path, redact: Redactor) -> None:
        super().__init__(path)
        self._redact = redact

    def store_string(self, string: str) -> None:
        super().store_string(self._redact(string))


class Chat:
    """Reads lines, and sends each in the background."""

    def __init__(self, service: Service, thread_id: str) -> None:
        if not sys.stdin.isatty():
            raise Refused("chat needs a terminal. In a script, use `goalgraph run`.")
        self._conversation = commands.Conversation(service, thread_id)
        self._follower = Follower(service, thread_id, is_sending=lambda: bool(self._unfinished()))
        self._sends: list[Future[None]] = []
        self._last_begun = threading.Event()
        self._last_begun.set()
        self._cancelled = threading.Event()
        self._seen_at_first_key: str | None = None
        """The id of the question that was on the screen when the present line was begun. Blank if there was none."""
        self._session: PromptSession[str] = PromptSession(
            self._prompt,
            history=_History(Path(service.settings.home, "chat-history"), service.redactor()),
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
        with patch_stdout(raw=True):
            following = in_background(partial(self._follower.follow, leaving := threading.Event()))
            try:
                while (text := self._read()) != commands.QUIT:
                    if text:
                        self._take(text)
            finally:
                self._stop()
                leaving.set()
                following.result()
        say(f"Come back with: goalgraph chat {thread_id}", dim=True)

    def _note_typing(self, line: Buffer) -> None:
        if not line.text:
            self._seen_at_first_key = None
        elif self._seen_at_first_key is None:
            self._seen_at_first_key = self._follower.id_on_screen()

    def _read(self) -> str:
        self._seen_at_first_key = None
        try:
            return self._session.prompt(handle_sigint=True).strip()
        except KeyboardInterrupt:
            self._stop()
            return ""
        except EOFError:
            return commands.QUIT

    def _take(self, text: str) -> None:
        try:
            if commands.obey(self._conversation, text):
                return
        except (GoalError, OSError) as failure:
            say(str(failure), fg="red")
            return
        question_id = self._follower.note_sent(text, self._seen_at_first_key or "")
        earlier, self._last_begun = self._last_begun, threading.Event()
        send = partial(self._send, text, question_id, self._cancelled, earlier, self._last_begun)
        self._sends = [*self._unfinished(), in_background(send)]

    def _send(
        self,
        text: str,
        question_id: str | None,
        cancelled: threading.Event,
        earlier: threading.Event,
        begun: threading.Event,
    ) -> None:
        """Lines that were typed in one burst arrive in their order: each waits until the `earlier` has `begun`."""

        def hear(event: dict[str, Any]) -> None:
            begun.set()
            if event["type"] == "posted":
                say("The agent gets this at its next step.", dim=True)
            elif event["type"] == "entry":
                self._follower.wake()

        earlier.wait()
        try:
            service, thread_id = self._conversation.service, self._conversation.thread_id
            service.send(thread_id, text, hear, cancelled, question_id=question_id, must_exist=self._follower.has_met)
        except (GoalError, OSError) as failure:
            say(str(failure), fg="red")
        finally:
            begun.set()

    def _unfinished(self) -> list[Future[None]]:
        return [send for send in self._sends if not send.done()]

    def _stop(self) -> None:
        self._cancelled.set()
        wait(self._sends)
        self._cancelled = threading.Event()

    def _prompt(self) -> str:
        """A reply stands above the prompt while it is written, where it can still be taken back."""
        if self._session.app.is_done:
            return "> "  # this one stays on the screen
        columns, rows = shutil.get_terminal_size()
        lines = printable(self._follower.live["text"]).strip().splitlines()
        pieces = [
            line[start : start + columns] for line in lines[-rows:] for start in range(0, len(line) or 1, columns)
        ]
        return "".join(f"{piece}\n" for piece in pieces[-(rows // 2) :]) + "> "

    def _status_line(self) -> str:
        goal, is_busy = self._follower.goal, bool(self._unfinished())
        parts = [describe.chip(goal), describe.standing(goal), describe.show_usage(goal)] if goal else ["no goal"]
        return printable(one_line(" · ".join([*parts, *(["working; Ctrl-C stops"] * is_busy)]), 200))
