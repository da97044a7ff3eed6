"""What a goal is using up during a run: its meter, and the clock of its active time."""

import threading
import time
from typing import NamedTuple

from goalgraph.models.meter import Meter, OverBudget
from goalgraph.rules.goal import Goal
from goalgraph.store.ledger import Ledger

HEARTBEAT_SECONDS = 1.0


class Clock:
    """Each heartbeat books the next one in advance, so what a crash leaves unknown counts against the limit.

    The run's watcher looks at it ten times a second. A longer gap means that the process was suspended, and counts as
    one heartbeat.
    """

    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._seconds = self._booked = ledger.active_seconds()
        self._last_look: float | None = None
        self._lock = threading.RLock()

    @property
    def seconds(self) -> float:
        with self._lock:
            if self._last_look is not None:
                now = time.monotonic()
                self._seconds += min(now - self._last_look, HEARTBEAT_SECONDS)
                self._last_look = now
            return self._seconds

    def start(self) -> None:
        with self._lock:
            self._last_look = self._last_look or time.monotonic()
            self.beat()

    def beat(self) -> None:
        with self._lock:
            if self._last_look is not None and self.seconds > self._booked - HEARTBEAT_SECONDS / 5:
                self._booked = self.seconds + HEARTBEAT_SECONDS
                self._ledger.set_active_seconds(self._booked)

    def stop(self) -> None:
        with self._lock:
            if self._last_look is not None:
                self._booked = self.seconds
                self._last_look = None
                self._ledger.set_active_seconds(self._seconds)


class Account(NamedTuple):
    """One goal's meter and clock."""

    meter: Meter
    clock: Clock

    def out_of_time(self, goal: Goal) -> OverBudget | None:
        seconds = self.clock.seconds
        if 0 < (goal["max_time"] or 0) <= seconds:
            return OverBudget("max_time")
        group = self.meter.shares.out_of_time(seconds)
        return OverBudget("max_time", group) if group else None

    def take_turn(self, goal: Goal) -> None:
        """The one that is under way or next. Raises OverBudget if the goal's group has none left."""
        if group := self.meter.shares.take_turn(goal["turns_used"] + 1):
            raise OverBudget("max_turns", group)
