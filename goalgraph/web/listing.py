"""The list of threads and groups. Only what has changed is read again, so a long list costs little to follow."""

import threading
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import NamedTuple

from goalgraph.rules import describe_groups
from goalgraph.rules.errors import Refused
from goalgraph.rules.goal import is_live, tally
from goalgraph.rules.groups import proven, status_of
from goalgraph.rules.questions import heading_of
from goalgraph.rules.text import one_line
from goalgraph.store.database import Database
from goalgraph.store.groups import StoredGroup
from goalgraph.store.journal import Journal
from goalgraph.web.showing import Json, asked
from goalgraph.web.showing_groups import is_at_work
from goalgraph.web.words import plain, standing_of

_SECONDS = 0.5
_SHARE_OF_THE_TIME = 0.1


class _Row(NamedTuple):
    shown: Json
    may_move: bool
    """It runs or should. A lease is taken and lost without a change to any stamp."""


class _Rows:
    """Each is kept until its stamp changes."""

    def __init__(self, read: Callable[[str], _Row]) -> None:
        self._read = read
        self._stamps: Mapping[str, object] = {}
        self.by_key: dict[str, _Row] = {}

    def update(self, stamps: Mapping[str, object]) -> bool:
        """Returns whether anything has changed."""
        rows = {}
        for key, stamp in stamps.items():
            known = self.by_key.get(key)
            if known and not known.may_move and stamp == self._stamps[key]:
                rows[key] = known
                continue
            with suppress(Refused):  # it has just been deleted
                rows[key] = self._read(key)
        has_changed = stamps != self._stamps or rows != self.by_key
        self._stamps, self.by_key = stamps, rows
        return has_changed


class Listing:
    """One reading serves all tabs, and the search for crashed work."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._threads, self._groups = _Rows(self._thread_row), _Rows(self._group_row)
        self._lock = threading.Lock()
        self._next_reading = 0.0
        self._shown: Json = {"threads": [], "groups": []}

    def current(self, *, afresh: bool = False) -> Json:
        """Threads that wait for the user first, and otherwise the most recently used."""
        with self._lock:
            if afresh or time.monotonic() >= self._next_reading:
                began = time.thread_time()
                self._read()
                pause = (time.thread_time() - began) / _SHARE_OF_THE_TIME
                self._next_reading = time.monotonic() + min(max(_SECONDS, pause), 4 * _SECONDS)
            return self._shown

    def has_interrupted_threads(self) -> bool:
        self.current()
        return any(row.may_move and not row.shown["running"] for row in self._threads.by_key.values())

    def _read(self) -> None:
        stamps = Journal.stamps(self._database)
        changes = [self._threads.update(stamps), self._groups.update(StoredGroup.stamps(self._database))]
        if not any(changes):
            return
        groups = StoredGroup.outermost_by_key(self._database)
        threads: dict[str, Json] = {}
        for key, row in self._threads.by_key.items():
            threads.setdefault(row.shown["id"], row.shown | {"group": groups.get(key)})
        self._shown = {
            "threads": sorted(threads.values(), key=lambda thread: not thread["question"]),
            "groups": [row.shown for row in self._groups.by_key.values() if not row.shown["batch"]],
        }

    def _thread_row(self, key: str) -> _Row:
        for journal in Journal.select(self._database, "key = ?", key):
            view = journal.view()
            goal, question = view.goal, asked(view)
            done, waived, total = tally(goal) if goal else (0, 0, 0)
            shown = {
                "id": journal.thread_id,
                "title": one_line((goal["text"] if goal else _first_words(journal))[:500], 200),
                "folder": journal.origin,
                "status": goal and goal["status"],
                "cause": goal and goal["stop_cause"],
                "standing": "waiting for you" if question else standing_of(goal) if goal else "no goal",
                "progress": f"{done + waived}/{total}" if total else "",
                "running": view.running,
                "question": question and {"id": question["id"], "text": one_line(heading_of(question)[:500], 200)},
            }
            return _Row(shown, view.running or bool(goal and is_live(goal)))
        raise Refused("The thread was deleted.")

    def _group_row(self, name: str) -> _Row:
        view = StoredGroup(self._database, name).view()
        group = view.group
        shown = {
            "name": name,
            "kind": group["kind"],
            "batch": group["batch"],
            "title": describe_groups.title(view),
            "folder": group["workspace"],
            "status": status_of(view),
            "standing": plain(describe_groups.standing(view)),
            "progress": f"{len(proven(view.records))}/{len(view.records)}" if group["kind"] == "batch" else "",
            "running": is_at_work(view),
        }
        return _Row(shown, is_at_work(view))


def _first_words(journal: Journal) -> str:
    return next((entry["text"] for entry in journal.transcript.after()), "Conversation")
