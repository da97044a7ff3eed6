"""One run of a group, from taking its lease to giving it back."""

import contextvars
import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import suppress
from dataclasses import replace
from typing import Any

from goalgraph.halt import in_background
from goalgraph.rules.errors import GoalError, ThreadBusy
from goalgraph.runtime.control import Cancellation, Event, RunControl
from goalgraph.runtime.options import GraphOptions
from goalgraph.service import Service
from goalgraph.store.database import Lease
from goalgraph.store.groups import StoredGroup

CURRENT_NIGHT: contextvars.ContextVar["Night"] = contextvars.ContextVar("night")


class Night:
    """All that a group needs while it runs, and that no checkpoint holds."""

    stored: StoredGroup
    """Set by `hold`."""

    def __init__(self, options: GraphOptions, control: RunControl) -> None:
        self.options = options
        self.control = control
        self.service = Service({name: it for name, it in options.given.items() if name in ("home", "database")})
        self.database = self.service.database
        self.executor = ThreadPoolExecutor(max_workers=1)
        self.running: dict[str, Future[None]] = {}
        """By the member's name."""
        self.messages: dict[str, str] = {}
        """For the stopped members that are to go on: an answer, or the command to resume."""
        self.started: set[str] = set()
        """The members that are not started again, unless a person answers them meanwhile."""
        self.notices: list[Future[bool]] = []
        self.has_worked = False
        self.write_event: Callable[[Event], None] = lambda _: None
        self._lease: Lease | None = None
        self._emitting = threading.Lock()

    @property
    def is_holding(self) -> bool:
        return self._lease is not None

    def hold(self, name: str) -> None:
        self.stored = StoredGroup(self.database, name)
        self._lease = self.database.take_lease(self.stored.lease_name)
        if not self._lease:
            raise ThreadBusy(f"{name} is being run elsewhere. Use `watch` or `pause` on it.")

    def confirm(self) -> None:
        assert self._lease
        self._lease.confirm()

    def start(self, name: str, work: Callable[[], None]) -> None:
        """In a context of its own, or LangGraph would take the member's graph for a subgraph of this one."""
        self.started.add(name)
        self.has_worked = True
        self.running[name] = in_background(lambda: contextvars.Context().run(work))

    def control_for(self, listener: Callable[[Event], None]) -> RunControl:
        """A member's, which is cancelled with this run."""
        cancelled, environment = Cancellation(self.control.cancelled), self.stored.read()["environment"]
        return replace(self.control, listener=listener, cancelled=cancelled, environment=environment)

    def emit(self, event: dict[str, Any]) -> None:
        with self._emitting:
            self.control.listener(event)
            self.write_event(event)

    def note_failure(self, failure: Exception) -> None:
        """Else `serve` would take it for a crash, and run into the same failure."""
        if self._lease and self.has_worked:
            with suppress(GoalError), self.stored.changing() as group:
                group["stop"] = group["stop"] or "cancelled"

    def close(self, *, checkpointed: bool) -> None:
        if self.running:
            self.control.cancelled.set()
            wait(self.running.values())
        self.executor.shutdown(wait=False)
        if self._lease:
            self._lease.release()
