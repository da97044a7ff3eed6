"""One connection a process, with the schema that SQLite and Postgres share."""

import json
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Protocol

from goalgraph.halt import Halt
from goalgraph.rules.errors import StorageError
from goalgraph.rules.thread import FORMAT

_SCHEMA = """
CREATE TABLE journal_threads (
    key TEXT PRIMARY KEY, thread_id TEXT NOT NULL, workspace TEXT NOT NULL, details TEXT NOT NULL,
    goal_id TEXT, question TEXT, updated_at DOUBLE PRECISION NOT NULL);
CREATE INDEX journal_threads_by_id ON journal_threads (thread_id);
CREATE TABLE journal_goals (key TEXT, id TEXT, record TEXT NOT NULL, PRIMARY KEY (key, id));
CREATE TABLE journal_inbox (
    id TEXT PRIMARY KEY, key TEXT NOT NULL, command TEXT NOT NULL, at DOUBLE PRECISION NOT NULL);
CREATE TABLE journal_entries (
    seq {serial}, key TEXT NOT NULL, id TEXT NOT NULL, kind TEXT NOT NULL, body TEXT NOT NULL);
CREATE UNIQUE INDEX journal_entries_by_id ON journal_entries (key, id);
CREATE INDEX journal_entries_in_order ON journal_entries (key, seq);
CREATE TABLE journal_intents (key TEXT, id TEXT, effect TEXT NOT NULL, target TEXT, PRIMARY KEY (key, id));
CREATE TABLE journal_clocks (key TEXT, goal_id TEXT, seconds DOUBLE PRECISION NOT NULL, PRIMARY KEY (key, goal_id));
CREATE TABLE journal_ledger (
    seq {serial}, key TEXT NOT NULL, goal_id TEXT NOT NULL, revision INTEGER NOT NULL, role TEXT NOT NULL,
    model TEXT NOT NULL, input_rate DOUBLE PRECISION, output_rate DOUBLE PRECISION, state TEXT NOT NULL,
    held_tokens BIGINT NOT NULL, held_dollars DOUBLE PRECISION NOT NULL,
    input_tokens BIGINT DEFAULT 0, cached_tokens BIGINT DEFAULT 0, output_tokens BIGINT DEFAULT 0,
    reasoning_tokens BIGINT DEFAULT 0, cost DOUBLE PRECISION);
CREATE INDEX journal_ledger_by_goal ON journal_ledger (key, goal_id)
"""
_GROUPS_SCHEMA = """
CREATE TABLE journal_groups (
    name TEXT PRIMARY KEY, record TEXT NOT NULL, limits TEXT NOT NULL, spec TEXT, updated_at DOUBLE PRECISION NOT NULL);
CREATE TABLE journal_members (group_name TEXT, key TEXT, turns INTEGER NOT NULL, PRIMARY KEY (group_name, key));
CREATE INDEX journal_members_by_key ON journal_members (key)
"""
"""Since format 4."""

_LEASE_PATIENCE = 1.0
"""A probe by `status`, or a run that is just ending, holds a lease for less than this many seconds."""

_SECONDS_BETWEEN_HALT_CHECKS = 0.2

MOST_KEPT_OPEN = 16
"""Of databases that nobody uses. Each call of `judge` has a new one, and a process has only so many files."""


class Lease(Protocol):
    """A lock that a crash frees at once."""

    def take(self) -> bool: ...
    def confirm(self) -> None: ...
    def release(self) -> None: ...


class Database(ABC):
    location: str
    serial: str
    failures: tuple[type[Exception], ...]

    def __init__(self, home: Path) -> None:
        self.home = home
        self._lock = threading.RLock()
        self._in_transaction = False

    @abstractmethod
    def _execute(self, sql: str, parameters: Sequence[Any]) -> list[Any]: ...

    @abstractmethod
    def _begin(self, durable: bool) -> None: ...

    @abstractmethod
    def _roll_back(self) -> None: ...

    @abstractmethod
    def _has_table(self, name: str) -> bool: ...

    @abstractmethod
    def lease(self, name: str) -> Lease: ...

    @abstractmethod
    def is_leased(self, name: str) -> bool: ...

    def execute(self, sql: str, *parameters: Any) -> list[Any]:
        with self.exclusive():
            return self._execute(sql, parameters)

    @contextmanager
    def exclusive(self) -> Iterator[None]:
        """The connection, for this thread alone."""
        with self._lock:
            try:
                yield
            except self.failures as error:
                cause = " ".join(str(error).split())
                raise StorageError(f"Cannot use {self.location}: {cause}. What it holds was left as it is.") from error

    @contextmanager
    def transaction(self, *, durable: bool = False) -> Iterator[None]:
        """All or nothing; if `durable`, it also survives a power cut. One inside another is part of it."""
        with self.exclusive():
            if self._in_transaction:
                yield
                return
            self._begin(durable)
            self._in_transaction = True
            try:
                yield
                self._execute("COMMIT", ())
            except BaseException:
                self._roll_back()
                raise
            finally:
                self._in_transaction = False

    def take_lease(self, name: str, patience: float = _LEASE_PATIENCE) -> Lease | None:
        with self.exclusive():
            lease = self.lease(name)
        deadline = time.monotonic() + patience
        while not lease.take():
            if time.monotonic() > deadline:
                lease.release()
                return None
            time.sleep(0.02)
        return lease

    def wait_for_lease(self, name: str, halt: Halt) -> Lease:
        """However long that takes. Raises Halted."""
        while not (lease := self.take_lease(name, _SECONDS_BETWEEN_HALT_CHECKS)):
            halt.check()
        return lease

    @contextmanager
    def setting_up(self) -> Iterator[None]:
        if not (lease := self.take_lease("schema", patience=60)):
            raise StorageError(f"Another process has been setting up {self.location} for over a minute.")
        try:
            with self.exclusive():
                yield
        finally:
            lease.release()

    def _ensure_schema(self) -> None:
        if not self._has_table("journal_format"):
            with self.setting_up():
                if not self._has_table("journal_format"):
                    self._create_schema()
        [(version,)] = self.execute("SELECT version FROM journal_format")
        if version > FORMAT:
            raise StorageError(
                f"{self.location} has storage format {version}, and this goalgraph reads up to {FORMAT}. Upgrade it."
            )
        if version < FORMAT:
            self._upgrade_schema()

    def _upgrade_schema(self) -> None:
        """The earlier tables are as they were, and each record is upgraded as it is read."""
        with self.setting_up(), self.transaction():
            if not self._has_table("journal_groups"):
                self._create_tables(_GROUPS_SCHEMA)
            self.execute("UPDATE journal_format SET version = ?", FORMAT)

    def _create_tables(self, schema: str) -> None:
        for statement in schema.format(serial=self.serial).split(";"):
            self.execute(statement)

    def _create_schema(self) -> None:
        with self.transaction():
            self._create_tables(_SCHEMA)
            self._create_tables(_GROUPS_SCHEMA)
            self.execute("CREATE TABLE journal_format (version INTEGER NOT NULL)")
            self.execute("INSERT INTO journal_format VALUES (?)", FORMAT)


def folder_of(home: Path, key: str) -> Path:
    """Holds a thread's snapshots, jobs and long outputs."""
    return home / "threads" / key


def to_json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))
