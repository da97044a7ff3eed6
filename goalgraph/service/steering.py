"""Running a thread, and reaching whichever process runs it."""

import time
from collections.abc import Callable, Mapping
from contextlib import nullcontext, suppress
from threading import Event
from typing import Any

from goalgraph.rules import commands
from goalgraph.rules.commands import COMMANDS, Order
from goalgraph.rules.errors import Refused, ThreadBusy
from goalgraph.rules.goal import is_open
from goalgraph.service.threads import Threads
from goalgraph.store.journal import Journal, View
from goalgraph.store.transcript import Entry, new_id

Listener = Callable[[dict[str, Any]], None]

_STOP_PATIENCE = 3.0
_POLL_SECONDS = 0.02


class Steering(Threads):
    """Each order goes to the thread's runner if it has one, and else makes a run here."""

    def run(
        self,
        thread_id: str,
        given: Mapping[str, Any],
        listener: Listener = lambda _: None,
        cancelled: Event | None = None,
    ) -> View:
        """Run the graph on this input until it rests. Only a goal makes a thread."""
        self._run(thread_id, given, listener, cancelled, "objective" not in given, self.brings_environment)
        return self.find(thread_id).view()

    def send(
        self,
        thread_id: str,
        text: str,
        listener: Listener,
        cancelled: Event,
        *,
        question_id: str | None = None,
        must_exist: bool = False,
    ) -> bool:
        """A message from a conversation: to the runner if there is one, else as a run's input. True if it ran.

        Raises Refused unless `question_id` is None or names the question that waits. Blank stands for no question.
        """
        journal, message_id = self.lookup(thread_id), new_id()
        if not journal and (must_exist or question_id):
            raise Refused(f"Thread {thread_id} was deleted.")
        if journal and question_id:
            _wait_until_answerable(journal, question_id)
        # An answer is checked under the lease where that can be had: a runner may be taking another at this moment.
        if journal and ((journal.is_running() and not question_id) or not journal.details["own_checkpointer"]):
            text = self.redactor(journal)(text)
            order = commands.parse(text, journal.view().goal)
            if commands.is_answered_at_once(order):
                journal.refuse_unless_waiting(question_id)
                reply = self.answer(journal, order)
                journal.transcript.append(Entry(id=new_id(), kind="user", text=text))
                journal.transcript.append(Entry(id=new_id(), kind="notice", text=reply))
                return False
            message_id = journal.post(order, question_id)
            listener({"type": "posted"})
            if _is_delivered(journal, message_id, cancelled):
                return False
        given = {"messages": {"role": "user", "content": text, "id": message_id}, "question_id": question_id}
        self._run(thread_id, given, listener, cancelled, must_exist=bool(journal))
        return True

    def control(self, journal: Journal, order: Order) -> View:
        """Apply an order without starting work: through the runner if there is one, else at once."""
        item_id = journal.post(order._replace(text=self.redactor(journal)(order.text)))
        if order.verb in COMMANDS and COMMANDS[order.verb].stops_work:
            deadline = time.monotonic() + _STOP_PATIENCE
            while journal.is_running() and time.monotonic() < deadline:
                time.sleep(_POLL_SECONDS)
        if _is_waiting(journal, item_id) and not journal.is_running() and journal.details["own_checkpointer"]:
            with suppress(ThreadBusy):
                self.with_threads_own_settings().run(journal.thread_id, {})
        view = journal.view()
        if order.verb == "clear" and view.goal and not journal.details["own_checkpointer"]:
            self._stored(journal).jobs.kill(view.goal["id"])
        return view

    def stop(self, journal: Journal) -> View:
        """Pause an open goal, or cancel a run that has none, whichever process runs it. With neither, do nothing."""
        try:
            return self.control(journal, Order("pause"))
        except Refused:
            if is_open((view := journal.reloaded().view()).goal):
                raise
            return view

    def answer(self, journal: Journal, order: Order) -> str:
        """The reply to a command that does not change the goal, also while another process runs it."""
        goal, question, _ = journal.view()
        with self._holding(journal) if order.verb == "rollback" else nullcontext():
            return self._stored(journal).answer(order, goal, question, self.redactor(journal))

    def _run(
        self,
        thread_id: str,
        given: Mapping[str, Any],
        listener: Listener,
        cancelled: Event | None,
        must_exist: bool,
        brings_environment: bool = False,
    ) -> None:
        from goalgraph.graph.build import compile_graph
        from goalgraph.graph.launch import CONTROL
        from goalgraph.runtime.control import Cancellation, RunControl
        from goalgraph.runtime.options import GraphOptions

        if journal := self.lookup(thread_id):
            self._refuse_without_checkpoints(journal)
        graph = compile_graph(GraphOptions.of(self.given))
        control = RunControl(listener, Cancellation(cancelled), must_exist, brings_environment)
        for _ in graph.stream(given, {"configurable": {"thread_id": thread_id, CONTROL: control}}, stream_mode=[]):
            pass

    def _refuse_without_checkpoints(self, journal: Journal) -> None:
        from goalgraph.store.checkpointer import checkpointer_on

        name = journal.thread_id
        if not journal.details["own_checkpointer"]:
            raise Refused(f"Thread {name} is kept by a program's own checkpointer, so only that program can run it.")
        saved = checkpointer_on(self.database).get_tuple({"configurable": {"thread_id": name}})
        if not saved and any(journal.published()):
            raise Refused(f"Thread {name} was deleted in Studio or Python. Remove the rest: goalgraph delete {name}")


def _wait_until_answerable(journal: Journal, question_id: str) -> None:
    """A question is published a moment before its run ends, and stays so for a moment after another has answered."""
    deadline = time.monotonic() + _STOP_PATIENCE
    while journal.is_running() and time.monotonic() < deadline:
        journal.refuse_unless_waiting(question_id)
        time.sleep(_POLL_SECONDS)


def _is_delivered(journal: Journal, item_id: str, cancelled: Event) -> bool:
    """False if the runner ended without taking the order, which is then withdrawn."""
    while _is_waiting(journal, item_id) and journal.is_running() and not cancelled.wait(0.1):
        pass
    if journal.is_running() or not _is_waiting(journal, item_id) or not journal.details["own_checkpointer"]:
        return True
    if _is_waiting(journal, item_id, verb="cancel"):
        return True  # the run that it was meant for is over
    journal.discard([item_id])
    return False


def _is_waiting(journal: Journal, item_id: str, verb: str | None = None) -> bool:
    return any(item.id == item_id and verb in (None, item.order.verb) for item in journal.inbox())
