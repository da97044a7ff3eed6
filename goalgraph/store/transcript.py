"""The whole conversation, which live state outgrows, and the intents of calls that are under way."""

import json
import secrets
import time
from collections.abc import Iterator
from typing import Any, Literal, NamedTuple, NotRequired, TypedDict

from goalgraph.rules.goal import Effect
from goalgraph.store.database import Database, to_json

Kind = Literal[
    "user",
    "continuation",
    "assistant",
    "result",
    "notice",
    "spec",
    "verdict",
    "question",
    "stop",
    "ended",
    "refusal",
    "broken",
    "check_run",
    "check_result",
    "judge_look",
]
"""`refusal` answers a command that was not accepted; `broken` is a failure that no goal's status shows.

`check_run` and `judge_look` are written as each begins, and `check_result` as a check ends, for people only.
"""

_PAGE = 200


class CallEntry(TypedDict):
    id: str
    tool: str
    arguments: dict[str, Any]


class Entry(TypedDict):
    id: str
    kind: Kind
    text: str
    seq: NotRequired[int]
    calls: NotRequired[list[CallEntry]]
    """An assistant's calls. Each result has its call's id."""
    failed: NotRequired[bool]
    goal_id: NotRequired[str]
    at: NotRequired[float]
    """In seconds since the epoch. Formats up to 3 stored none."""
    pictures: NotRequired[list[str]]
    """The ids of a result's pictures."""


class Intent(NamedTuple):
    entry_id: str
    effect: Effect
    target: str | None
    """For a write or an edit, the file's digest before it."""


def new_id() -> str:
    return secrets.token_hex(5)


class Transcript:
    def __init__(self, database: Database, key: str) -> None:
        self._database = database
        self._key = key

    def append(self, entry: Entry) -> bool:
        """The entry gets its time. False if it is there already, from a step that ran again after a crash."""
        entry.setdefault("at", round(time.time(), 3))
        body = {name: value for name, value in entry.items() if name not in ("id", "kind")}
        sql = """INSERT INTO journal_entries (key, id, kind, body) VALUES (?, ?, ?, ?)
                 ON CONFLICT DO NOTHING RETURNING seq"""
        return bool(self._database.execute(sql, self._key, entry["id"], entry["kind"], to_json(body)))

    def get(self, entry_id: str) -> Entry | None:
        return next(iter(self._select("AND id = ?", entry_id)), None)

    def after(self, seq: int = 0) -> Iterator[Entry]:
        while page := self._select("AND seq > ? ORDER BY seq LIMIT ?", seq, _PAGE):
            yield from page
            seq = page[-1]["seq"]

    def before(self, seq: int | None, limit: int) -> list[Entry]:
        return self._select("AND seq < ? ORDER BY seq DESC LIMIT ?", seq or 2**62, limit)[::-1]

    def notices(self) -> list[Entry]:
        return self._select("AND kind = 'notice' ORDER BY seq")

    def seq_before_last(self, count: int) -> int:
        return next((entry["seq"] - 1 for entry in self.before(None, count)), 0)

    def newest_first(self) -> Iterator[Entry]:
        seq = None
        while page := self.before(seq, _PAGE):
            yield from reversed(page)
            seq = page[0]["seq"]

    def _select(self, clauses: str, *parameters: object) -> list[Entry]:
        sql = f"SELECT seq, id, kind, body FROM journal_entries WHERE key = ? {clauses}"
        rows = self._database.execute(sql, self._key, *parameters)
        return [json.loads(body) | {"seq": seq, "id": id, "kind": kind} for seq, id, kind, body in rows]

    def intend(self, intent: Intent) -> None:
        """Must reach the disk before the call runs. An intent that outlives its run is an unknown effect."""
        sql = "INSERT INTO journal_intents VALUES (?, ?, ?, ?)"
        with self._database.transaction(durable=True):
            self._database.execute(sql, self._key, intent.entry_id, to_json(intent.effect), intent.target)

    def settle(self, entry_id: str, result: Entry | None = None) -> None:
        """The call's outcome is known: drop its intent, and keep its result in the same breath."""
        with self._database.transaction():
            self._database.execute("DELETE FROM journal_intents WHERE key = ? AND id = ?", self._key, entry_id)
            if result:
                self.append(result)

    def intents(self) -> list[Intent]:
        rows = self._database.execute("SELECT id, effect, target FROM journal_intents WHERE key = ?", self._key)
        intents = (Intent(entry_id, json.loads(effect), target) for entry_id, effect, target in rows)
        return sorted(intents, key=lambda intent: intent.effect["time"])
