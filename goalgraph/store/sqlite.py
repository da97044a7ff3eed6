"""The default database: one file in `home`, with file locks for leases."""

import fcntl
import os
import sqlite3
import weakref
from collections.abc import Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

from goalgraph.store.database import Database


class FileLease:
    def __init__(self, path: Path) -> None:
        self._file = os.open(path, os.O_RDWR | os.O_CREAT, 0o600)

    def take(self, mode: int = fcntl.LOCK_EX) -> bool:
        try:
            fcntl.flock(self._file, mode | fcntl.LOCK_NB)
        except BlockingIOError:
            return False
        return True

    def confirm(self) -> None:
        """A file lock cannot be lost."""

    def fileno(self) -> int:
        return self._file

    def release(self) -> None:
        os.close(self._file)


def is_locked(path: Path) -> bool:
    probe = FileLease(path)
    try:
        return not probe.take(fcntl.LOCK_SH)
    finally:
        probe.release()


def _close(connection: sqlite3.Connection, lock: AbstractContextManager[object]) -> None:
    """The last connection to close folds the write-ahead log into the file."""
    with lock:
        connection.close()


class SqliteDatabase(Database):
    serial = "INTEGER PRIMARY KEY"
    failures = (sqlite3.Error, OSError)

    def __init__(self, home: Path) -> None:
        super().__init__(home)
        self.path = home / "goalgraph.db"
        self.location = str(self.path)
        self._leases = home / "leases"
        self._durable = False
        with self.exclusive():
            self._leases.mkdir(mode=0o700, exist_ok=True)
            if not self.path.exists():
                self.path.touch(mode=0o600)
            self.connection = sqlite3.connect(self.path, timeout=60, isolation_level=None, check_same_thread=False)
            self.connection.execute("PRAGMA synchronous=NORMAL")
            self.connection.execute("PRAGMA wal_autocheckpoint=500")
            self._ensure_schema()
        weakref.finalize(self, _close, self.connection, self._lock)  # at exit too

    def _create_schema(self) -> None:
        self.execute("PRAGMA page_size=8192")  # a typical result would leave half of a 4 kB page empty
        self.execute("PRAGMA journal_mode=WAL")
        super()._create_schema()

    def _execute(self, sql: str, parameters: Sequence[Any]) -> list[Any]:
        if self._durable and not self._in_transaction:
            self._set_durable(False)
        return self.connection.execute(sql, parameters).fetchall()

    def _begin(self, durable: bool) -> None:
        self._set_durable(durable)
        self.connection.execute("BEGIN IMMEDIATE")

    def _set_durable(self, durable: bool) -> None:
        if durable != self._durable:
            self.connection.execute(f"PRAGMA synchronous={'FULL' if durable else 'NORMAL'}")
            self._durable = durable

    def _roll_back(self) -> None:
        self.connection.rollback()

    def _has_table(self, name: str) -> bool:
        return bool(self.execute("SELECT 1 FROM sqlite_master WHERE name = ?", name))

    def lease(self, name: str) -> FileLease:
        return FileLease(self._leases / name)

    def is_leased(self, name: str) -> bool:
        with self.exclusive():
            return is_locked(self._leases / name)
