"""What the command line, the chat and the page can do with threads. LangGraph is imported only to run one."""

import os
import shutil
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path
from threading import Event
from typing import TYPE_CHECKING, Any

from goalgraph.redaction import Redactor
from goalgraph.rules import commands
from goalgraph.rules.commands import COMMANDS, Order
from goalgraph.rules.errors import Refused, ThreadBusy
from goalgraph.rules.goal import Goal, is_live
from goalgraph.settings import SECRET, parsed, resolve
from goalgraph.store.journal import Journal, View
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


class Service:
    """The threads of one database, under the settings that a surface was given."""

    def __init__(self, given: Mapping[str, Any]) -> None:
        self.given = parsed(given)
        self.settings, _ = resolve(self.given)
        self.database = open_database(self.settings)

    def with_threads_own_settings(self) -> "Service":
        return Service({name: value for name, value in self.given.items() if name in {"home", *SECRET}})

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
        *,
        may_be_new: bool = False,
    ) -> View:
        """Run the graph on this input until it rests. Only a goal, or where `may_be_new` a message, makes a thread."""
        from goalgraph.graph.build import compile_graph
        from goalgraph.graph.launch import CONTROL
        from goalgraph.runtime.options import GraphOptions
        from goalgraph.runtime.run import RunControl

        if journal := self.lookup(thread_id):
            self._refuse_without_checkpoints(journal)
        graph = compile_graph(GraphOptions.of(self.given))
        control = RunControl(listener, cancelled or Event(), thread_must_exist=not (may_be_new or "objective" in given))
        for _ in graph.stream(given, {"configurable": {"thread_id": thread_id, CONTROL: control}}, stream_mode=[]):
            pass
        return self.find(thread_id).view()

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

    def send(self, thread_id: str, text: str, listener: Listener, cancelled: Event) -> bool:
        """A message from a conversation: to the runner if there is one, else as a run's input. True if it ran."""
        journal = self.lookup(thread_id)
        if journal and (journal.is_running() or not journal.details["own_checkpointer"]):
            text = self.redactor(journal)(text)
            order = commands.parse(text, journal.view().goal)
            if commands.is_answered_at_once(order):
                reply = self.answer(journal, order)
                journal.transcript.append(Entry(id=new_id(), kind="user", text=text))
                journal.transcript.append(Entry(id=new_id(), kind="notice", text=reply))
                return False
            if self._deliver(journal, order, listener, cancelled):
                return False
        self.run(thread_id, {"messages": text}, listener, cancelled, may_be_new=not journal)
        return True

    def _deliver(self, journal: Journal, order: Order, listener: Listener, cancelled: Event) -> bool:
        """False if the runner ended without taking the order, which is then withdrawn."""
        item_id = journal.post(order)
        listener({"type": "posted"})
        while _is_waiting(journal, item_id) and journal.is_running() and not cancelled.wait(0.1):
            pass
        if journal.is_running() or not _is_waiting(journal, item_id) or not journal.details["own_checkpointer"]:
            return True
        journal.discard([item_id])
        return False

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

    def diff(self, journal: Journal, goal: Goal, *, binary: bool = False) -> bytes:
        return self._stored(journal).diff(goal, binary=binary)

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


def _is_waiting(journal: Journal, item_id: str) -> bool:
    return any(item.id == item_id for item in journal.inbox())


def _up_to_its_repository(folder: Path) -> Iterator[str]:
    for outer in (folder, *folder.parents):
        yield str(outer)
        if os.path.exists(outer / ".git"):
            return
