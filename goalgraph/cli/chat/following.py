"""Showing a thread as it goes on, whichever process runs it, and knowing which question the user has been shown."""

import threading
import time
from collections.abc import Callable
from contextlib import suppress
from difflib import get_close_matches

from goalgraph.cli.chat.drawing import print_markdown, print_question
from goalgraph.cli.printing import print_entry, say
from goalgraph.rules import questions
from goalgraph.rules.commands import is_a_command
from goalgraph.rules.errors import Refused, StorageError
from goalgraph.rules.goal import Goal
from goalgraph.rules.questions import Question
from goalgraph.service import Service
from goalgraph.store.live import nothing_live
from goalgraph.store.transcript import Entry

_BACKLOG = 12
_FOLLOW_SECONDS = 0.1
_A_TYPO = 0.8
_NOTICING_SECONDS = 0.6
"""The same answer again, sooner than this after the next question appears, was meant for the one before."""


class Follower:
    """It prints only what is stored. A reply that is still being written is in `live`."""

    def __init__(self, service: Service, thread_id: str, is_sending: Callable[[], bool]) -> None:
        self.goal: Goal | None = None
        self.live = nothing_live()
        self.has_met = False
        """Whether it has seen the thread's conversation, so that its absence means that it was deleted."""
        self._service = service
        self._thread_id = thread_id
        self._is_sending = is_sending
        self._read_through: dict[str, int] = {}
        self._typed: set[str] = set()
        self._last_question: Question | None = None
        self._last_answer = ""
        self._asked_at = 0.0
        self._is_unanswered = False
        self._is_scrolled_away = False
        self._is_running = False
        self._exists = False
        self._news = threading.Event()

    def begin(self) -> None:
        if journal := self._service.lookup(self._thread_id):
            self._read_through[journal.key] = journal.transcript.seq_before_last(_BACKLOG)

    def follow(self, leaving: threading.Event) -> None:
        is_last_round = False
        while not is_last_round:
            self._news.wait(_FOLLOW_SECONDS)
            self._news.clear()
            is_last_round = leaving.is_set()
            with suppress(StorageError):  # the next message reports it
                self._catch_up()

    def wake(self) -> None:
        self._news.set()

    def id_on_screen(self) -> str:
        return self._last_question["id"] if self._last_question and self._is_unanswered else ""

    def note_sent(self, text: str, seen: str) -> str | None:
        """The `question_id` for this line, which was begun while the question `seen` was on the screen."""
        self._typed.add(text)
        if is_a_command(text):
            return None
        last, is_busy = self._last_question, self._is_running or self._is_sending()
        if last and seen and seen == self.id_on_screen():
            _refuse_a_slip(last, text)
            if text == self._last_answer and time.monotonic() - self._asked_at < _NOTICING_SECONDS:
                raise Refused("This question is new, so that answer was not used. Read it, and answer again.")
            self._is_unanswered, self._last_answer = False, text
        elif not seen and last and is_busy and (text == self._last_answer or _chooses_an_option(last, text)):
            return last["id"]  # an answer given twice is no message for the worker
        return seen

    def _catch_up(self) -> None:
        journal = self._service.lookup(self._thread_id)
        if self._exists and self.has_met and not journal:
            say(f"Another process has deleted thread {self._thread_id}. Ctrl-D leaves.", fg="yellow")
        self._exists = bool(journal)
        if not journal:
            self.goal, self.live, self._is_running, self._is_unanswered = None, nothing_live(), False, False
            return
        was_sending = self._is_sending()
        self.goal, question, self._is_running = journal.view()
        for entry in journal.transcript.after(self._read_through.get(journal.key, 0)):
            self._read_through[journal.key] = entry["seq"]
            self.has_met = True
            self._show(entry)
        self.live = self._service.live(journal)
        if not question or (self.goal and self.goal["status"] == "paused"):
            self._is_unanswered = False
            return
        is_due = self._is_scrolled_away or question["id"] != self.id_on_screen()
        if is_due and not (self._is_running or was_sending or self._is_sending()):
            print_question(question)
            self._asked_at = time.monotonic()
            self._last_question, self._is_unanswered, self._is_scrolled_away = question, True, False

    def _show(self, entry: Entry) -> None:
        self._is_scrolled_away = True
        if entry["kind"] == "assistant":
            self.live = nothing_live()
            print_markdown(entry["text"])
            print_entry(entry | {"text": ""}, whole=False)
        elif entry["kind"] in ("check_run", "judge_look"):
            say(f"  {entry['text']}", dim=True)
        elif entry["kind"] == "question":
            return  # it is shown once it can be answered
        elif entry["kind"] != "user" or entry["text"] not in self._typed:
            print_entry(entry, whole=entry["kind"] in ("notice", "spec"))


def _refuse_a_slip(question: Question, text: str) -> None:
    """Any other answer to an approval denies the call, and goes to the worker."""
    if questions.is_from_a_model(question) or not question["options"] or _chooses_an_option(question, text):
        return
    labels = [option["label"] for option in question["options"]]
    is_near = len(text.split()) == 1 and get_close_matches(text.lower(), [*labels, "always"], 1, _A_TYPO)
    if text.isdecimal() or is_near:
        raise Refused(f"{text} is not among the options, so nothing was sent. They are: {', '.join(labels)}.")


def _chooses_an_option(question: Question, text: str) -> bool:
    answer = questions.expand(question, text)
    return any(option["label"] in (answer, questions.consent_in(answer)) for option in question["options"])
