"""Finding the threads of one database, and holding one."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Self

from goalgraph.redaction import Redactor
from goalgraph.rules.errors import Refused, ThreadBusy
from goalgraph.rules.goal import Goal, is_live
from goalgraph.rules.text import some
from goalgraph.settings import SECRET, parsed, resolve
from goalgraph.store.groups import StoredGroup
from goalgraph.store.journal import Journal, View
from goalgraph.store.opening import open_database
from goalgraph.stored_thread import StoredThread
from goalgraph.workspace.place import identity_of
from goalgraph.workspace.secret_files import redactor_for


class Threads:
    """The threads of one database, under the settings that a surface was given."""

    def __init__(self, given: Mapping[str, Any]) -> None:
        self.given = parsed(given)
        self.settings, _ = resolve(self.given)
        self.database = open_database(self.settings)
        self.brings_environment = True

    def with_threads_own_settings(self) -> Self:
        """It leaves a thread its environment too."""
        service = type(self)({name: value for name, value in self.given.items() if name in {"home", *SECRET}})
        service.brings_environment = False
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
            return self.lookup(thread_id) or self._winner_of(thread_id)
        journals = self.here()
        if not journals:
            folder = self.folders_here()[0]
            raise Refused(f"No thread works in {folder}. Name one from `goalgraph list`, or start one: goalgraph run")
        if groups := StoredGroup.around(journals[0]):
            return self._winner_of(groups[0].name)
        if others := [it.thread_id for it in journals[1:20] if it.is_running()]:
            raise Refused(f"Name the thread: {journals[0].thread_id} is the latest here, but {others[0]} is running.")
        return journals[0]

    def here(self) -> list[Journal]:
        """The threads of the nearest workspace that holds this folder, the latest first."""
        folders = self.folders_here()
        around = (Journal.select(self.database, "workspace = ?", it) for it in folders)
        journals = next(filter(None, around), [])
        if not journals and self.settings.workspace:
            return Journal.renamed_to(self.database, folders[0], identity_of(folders[0]))
        return journals

    def folders_here(self) -> list[str]:
        """The workspace that was named, or else this folder and those above it in its repository."""
        named = self.settings.workspace
        return [named] if named else list(_up_to_its_repository(Path(os.path.realpath(os.getcwd()))))

    def _winner_of(self, name: str) -> Journal:
        if not (group := StoredGroup.named(self.database, name)):
            raise Refused(f"There is no thread {name!r}. See `goalgraph list`.")
        if winner := group.winner():
            return winner
        why = "is a batch" if group.read()["kind"] == "batch" else "has no winner"
        raise Refused(
            f"{name} {why}, so name one of its threads: {some(sorted(it.thread_id for it in group.journals()))}"
        )

    def abandoned(self) -> list[Journal]:
        """Threads whose goal should be running and is not, as after a crash. A group takes up its own members."""
        return [
            journal
            for journal, (goal, _, running) in self.threads()
            if goal and is_live(goal) and not running
            if journal.details["own_checkpointer"] and not journal.details["python_objects"]
            if goal["id"] != journal.key or any(group.read()["stop"] for group in StoredGroup.around(journal))
        ]

    def goal_of(self, journal: Journal, which: str | None = None) -> Goal:
        """The current goal, or one from the thread's history by its number or id."""
        if which is None and (current := journal.view().goal):
            return current
        for number, goal in enumerate(journal.goals(), 1):
            if which in (str(number), goal["id"]):
                return goal
        raise Refused(f"Thread {journal.thread_id} has no goal{f' {which}. See `goalgraph history`' if which else ''}.")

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


def _up_to_its_repository(folder: Path) -> Iterator[str]:
    for outer in (folder, *folder.parents):
        yield str(outer)
        if os.path.exists(outer / ".git"):
            return
