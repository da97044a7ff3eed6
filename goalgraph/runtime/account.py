"""What a goal is using up during a run: its meter, and the clock of its active time."""

import threading
import time
from typing import NamedTuple

from goalgraph.models.meter import Meter
from goalgraph.store.ledger import Ledger

HEARTBEAT_SECONDS = 1.0


class Clock:
    """Each heartbeat books the next one in advance, so what a crash leaves unknown counts against the limit."""

    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._seconds = self._booked = ledger.active_seconds()
        self._since: float | None = None
        self._lock = threading.RLock()

    @property
    def seconds(self) -> float:
        with self._lock:
            return self._seconds + (0 if self._since is None else time.monotonic() - self._since)

    def start(self) -> None:
        with self._lock:
            self._since = self._since or time.monotonic()
            self.beat()

    def beat(self) -> None:
        with self._lock:
            if self._since is not None and self.seconds > self._booked - HEARTBEAT_SECONDS / 5:
                self._booked = self.seconds + HEARTBEAT_SECONDS
                self._ledger.set_active_seconds(self._booked)

    def stop(self) -> None:
        with self._lock:
            if self._since is not None:
                self._seconds = self._booked = self.seconds
                self._since = None
                self._ledger.set_active_seconds(self._seconds)


class Account(NamedTuple):
    meter: Meter
    clock: Clock
