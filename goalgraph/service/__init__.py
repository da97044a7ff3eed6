"""What the command line, the chat and the page can do with threads. LangGraph is imported only to run one."""

import os
import shutil
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import replace
from pathlib import Path
from threading import Event
from typing import TYPE_CHECKING, Any, TypedDict

from goalgraph.redaction import Redactor
from goalgraph.rules import commands
from goalgraph.rules.commands import COMMANDS, Order
from goalgraph.rules.errors import Refused, ThreadBusy
from goalgraph.rules.goal import Goal, is_live, is_open
from goalgraph.service.models import checked_choice, models_in, remember_model, unenforceable_with
from goalgraph.settings import SECRET, parsed, resolve
from goalgraph.store.journal import Journal, View
from goalgraph.store.live import Live, nothing_live
from goalgraph.store.opening import open_database, thread_folder
from goalgraph.store.transcript import Entry, new_id
from goalgraph.stored_thread import StoredThread
from goalgraph.workspace.place import identity_of
from goalgraph.workspace.secret_files import redactor_for

if TYPE_CHECKING:
    from goalgraph.tracking.rollback import Restored

Listener = Callable[[dict[str, Any]], None]

_STOP_PATIENCE = 3.0
_POLL_SECONDS = 0.02


class WaitingMessage(TypedDict):
    """What the user has said, and the worker has not been given yet. Its transcript entry will have this id."""

    id: str
    text: str
    at: float


class Service:
    """The threads of one database, under the settings that a surface was given."""

    def __init__(self, given: Mapping[str, Any]) -> None:
        self.given = parsed(given)
        self.settings, _ = resolve(self.given)
        self.database = open_database(self.settings)
        self._brings_environment = True

    def with_threads_own_settings(self) -> "Service":
        """It leaves a thread its environment too."""
        service = Service({name: value for name, value in self.given.items() if name in {"home", *SECRET}})
        service._brings_environment = False
        return service

    def with_model(self, model: str, role: str = "model") -> "Service":
        """Raises Refused for a model that cannot be used, as far as that is known without a request."""
        service = Service(self.given | checked_choice(model, role))
        unenforceable_with(service.settings)
        return service

    def redactor(self, journal: Journal | None = None) -> Redactor:
        """For this thread's workspace, or for the one that a new thread would get."""
        return redactor_for(self.settings, journal.workspace if journal else self.settings.workspace or os.getcwd())

    def threads(self) -> list[tuple[Journal, View]]:
        """The most recently used first."""
        found: dict[str, tuple[Journal, View]] = {}
        for journal, view in Journal.overview(self.database):
            found.setdefault(journal.thread_id, (journal, view))
        return list(found.values())

    def lookup(self, thread_id: str) -> Journal | None:
        """Another checkpointer may have used the same id; goalgraph's own comes first."""
        journals = Journal.select(self.database, "thread_id = ?", thread_id)
        return max(journals, key=lambda journal: journal.details["own_checkpointer"], default=None)

    def find(self, thread_id: str | None) -> Journal:
        """Without an id, the latest thread of the nearest workspace that holds this folder."""
        if thread_id is not None:
            if not (journal := self.lookup(thread_id)):
                raise Refused(f"There is no thread {thread_id!r}. See `goalgraph list`.")
            return journal
        folder = self.settings.workspace or os.path.realpath(os.getcwd())
        folders = [folder] if self.settings.workspace else _up_to_its_repository(Path(folder))
        around = (Journal.select(self.database, "workspace = ?", it) for it in folders)
        journals = next(filter(None, around), None)
        if not journals and self.settings.workspace:
            journals = Journal.renamed_to(self.database, folder, identity_of(folder))
        if not journals:
            raise Refused(f"No thread works in {folder}. Name one from `goalgraph list`, or start one: goalgraph run")
        if others := [it.thread_id for it in journals[1:20] if it.is_running()]:
            raise Refused(f"Name the thread: {journals[0].thread_id} is the latest here, but {others[0]} is running.")
        return journals[0]

    def run(
        self,
        thread_id: str,
        given: Mapping[str, Any],
        listener: Listener = lambda _: None,
        cancelled: Event | None = None,
    ) -> View:
        """Run the graph on this input until it rests. Only a goal makes a thread. Only `send` streams the text."""

        def hear(event: dict[str, Any]) -> None:
            if event["type"] not in ("text", "text_reset"):
                listener(event)

        self._run(thread_id, given, hear, cancelled, "objective" not in given, self._brings_environment)
        return self.find(thread_id).view()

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

    def stop(self, journal: Journal) -> View:
        """Pause an open goal, or cancel a run that has none, whichever process runs it. With neither, do nothing."""
        try:
            return self.control(journal, Order("pause"))
        except Refused:
            if is_open((view := journal.reloaded().view()).goal):
                raise
            return view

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

    def answer(self, journal: Journal, order: Order) -> str:
        """The reply to a command that does not change the goal, also while another process runs it."""
        goal, question, _ = journal.view()
        with self._holding(journal) if order.verb == "rollback" else nullcontext():
            return self._stored(journal).answer(order, goal, question, self.redactor(journal))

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
        if journal and (journal.is_running() or not journal.details["own_checkpointer"]):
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

    def live(self, journal: Journal) -> Live:
        """What is happening now, and is not in the transcript yet. A crash leaves its last words behind."""
        live = journal.live.read()
        return live if live == nothing_live() or journal.is_running() else nothing_live()

    def waiting_messages(self, journal: Journal) -> list[WaitingMessage]:
        said = [item for item in journal.inbox() if item.order.verb == "say" and not journal.transcript.get(item.id)]
        return [WaitingMessage(id=item.id, text=item.order.text, at=item.at) for item in said]

    def picture(self, journal: Journal, entry_id: str, number: int) -> tuple[bytes, str]:
        """With its media type. `number` is its index in the entry's `pictures`, from 0."""
        entry = journal.transcript.get(entry_id)
        ids = entry.get("pictures", []) if entry else []
        if not 0 <= number < len(ids):
            raise Refused("There is no such picture.")
        return journal.pictures.read(ids[number])

    def models_of(self, journal: Journal | None) -> dict[str, str | None]:
        """By setting: those that the thread goes on with by its own settings, or that a new thread would get."""
        return models_in(resolve({}, journal.reloaded().details["settings"])[0] if journal else self.settings)

    def set_model(self, journal: Journal, model: str, role: str = "model") -> None:
        """For the thread's later runs. A role without a model of its own follows the worker's."""
        choice = checked_choice(model, role)
        with self._holding(journal):
            remember_model(journal, choice)

    def try_model(self, model: str | None = None) -> None:
        """One tiny request to it, or to the model that a new thread would get. Raises Refused with the cause."""
        from goalgraph.models.trial import try_model

        settings = replace(self.settings, **checked_choice(model, "model")) if model else self.settings
        try_model(models_in(settings)["model"], settings)

    def unmatched_globs(self, folder: str, globs: Sequence[str]) -> list[str]:
        """Those that would protect no file in this folder. Raises Refused for what a goal would refuse."""
        from goalgraph.service.globs import unmatched_globs

        return unmatched_globs(self.settings, folder, globs)

    def abandoned(self) -> list[Journal]:
        """Threads whose goal should be running and is not, as after a crash."""
        return [
            journal
            for journal, (goal, _, running) in self.threads()
            if goal and is_live(goal) and not running
            if journal.details["own_checkpointer"] and not journal.details["python_objects"]
        ]

    def goal_of(self, journal: Journal, which: str | None = None) -> Goal:
        """The current goal, or one from the thread's history by its number or id."""
        if which is None and (current := journal.view().goal):
            return current
        for number, goal in enumerate(journal.goals(), 1):
            if which in (str(number), goal["id"]):
                return goal
        raise Refused(f"Thread {journal.thread_id} has no goal{f' {which}. See `goalgraph history`' if which else ''}.")

    def report(self, journal: Journal, goal: Goal) -> str:
        return self._stored(journal).report(goal)

    def diff(self, journal: Journal, goal: Goal, *, binary: bool = False, turn: int | None = None) -> bytes:
        return self._stored(journal).diff(goal, binary=binary, turn=turn)

    def roll_back(
        self, journal: Journal, goal: Goal, turn: str, *, force: bool = False, dry_run: bool = False
    ) -> "Restored":
        with self._holding(journal):
            return self._stored(journal).roll_back(goal, turn, force=force, dry_run=dry_run)

    def delete(self, journal: Journal) -> None:
        """Everything that goalgraph holds of the thread. The workspace stays as it is."""
        from goalgraph.store.checkpointer import checkpointer_on, own_agent_thread
        from goalgraph.workspace.sandbox import temp_folder

        with self._holding(journal):
            if journal.details["own_checkpointer"]:
                checkpointer_on(self.database).delete_thread(journal.thread_id)
            for same in Journal.select(self.database, "thread_id = ?", journal.thread_id):
                if same.details["own_checkpointer"] == journal.details["own_checkpointer"]:
                    self._stored(same).jobs.kill()
                    checkpointer_on(self.database).delete_thread(own_agent_thread(same.key))
                    for folder in (thread_folder(self.settings, same.key), temp_folder(same.key)):
                        shutil.rmtree(folder, ignore_errors=True)
                    same.delete()

    def _refuse_without_checkpoints(self, journal: Journal) -> None:
        from goalgraph.store.checkpointer import checkpointer_on

        name = journal.thread_id
        if not journal.details["own_checkpointer"]:
            raise Refused(f"Thread {name} is kept by a program's own checkpointer, so only that program can run it.")
        saved = checkpointer_on(self.database).get_tuple({"configurable": {"thread_id": name}})
        if not saved and any(journal.published()):
            raise Refused(f"Thread {name} was deleted in Studio or Python. Remove the rest: goalgraph delete {name}")

    @contextmanager
    def _holding(self, journal: Journal) -> Iterator[None]:
        if not (lease := self.database.take_lease(journal.details["lease"])):
            raise ThreadBusy(f"Thread {journal.thread_id} is running. Pause it first.")
        try:
            yield
        finally:
            lease.release()

    def _stored(self, journal: Journal) -> StoredThread:
        return StoredThread(journal, self.settings)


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


def _up_to_its_repository(folder: Path) -> Iterator[str]:
    for outer in (folder, *folder.parents):
        yield str(outer)
        if os.path.exists(outer / ".git"):
            return
