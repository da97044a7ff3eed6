"""How a surface follows, steers and cancels one run."""

import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from goalgraph.store.journal import InboxItem

Event = dict[str, Any]


class Cancellation:
    """Of one run. The caller's event may be shared by many, so it is read and never set."""

    def __init__(self, callers: "threading.Event | Cancellation | None" = None) -> None:
        self._callers = callers
        self._is_set = False
        self._since = time.time()

    def set(self) -> None:
        self._is_set = True

    def is_set(self) -> bool:
        return self._is_set or bool(self._callers and self._callers.is_set())

    def hear(self, item: InboxItem) -> None:
        """An order to cancel that is older than this run was meant for another."""
        if item.order.verb == "cancel" and item.at >= self._since:
            self.set()


@dataclass
class RunControl:
    """Goalgraph's own surfaces pass one in a run's config."""

    listener: Callable[[Event], None] = lambda _: None
    cancelled: Cancellation = field(default_factory=Cancellation)
    thread_must_exist: bool = False
    """So that a command which races `delete` does not make the thread anew."""
    brings_environment: bool = True
    """Whether a new goal or a `resume` is meant to take this process's PATH and virtual environment."""
    environment: dict[str, str] | None = None
    """One that stands in for this process's: that of the group whose member is run."""
