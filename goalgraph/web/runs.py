"""The goals that the server runs, each on a thread of its own, whether or not a tab is open."""

import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, wait
from typing import Any

from goalgraph.halt import in_background
from goalgraph.night.groups import Groups
from goalgraph.rules.errors import GoalError, Refused, ThreadBusy
from goalgraph.rules.goal import is_live
from goalgraph.rules.groups import is_abandoned
from goalgraph.service import Listener, Service
from goalgraph.web.listing import Listing

_SWEEP_SECONDS = 1.0
_RETRY_SECONDS = 300
"""How long a thread that could not be resumed is left alone."""

GoOn = Callable[[Service, str, Listener, threading.Event], bool]
"""Runs a thread or a group, and returns whether it has come to rest."""


def _go_on_with_thread(service: Service, name: str, listener: Listener, cancelled: threading.Event) -> bool:
    goal = service.run(name, {"messages": "/goal resume"}, listener, cancelled).goal
    return not (goal and is_live(goal))


def _go_on_with_group(service: Service, name: str, listener: Listener, cancelled: threading.Event) -> bool:
    return not is_abandoned(Groups(service).run({"name": name, "retry": False}, listener, cancelled))


class Runs:
    def __init__(self, service: Service, complain: Callable[[str], None]) -> None:
        self._service = service
        self._groups = Groups(service)
        self.listing = Listing(service.database)
        self._complain = complain
        self._closing = threading.Event()
        self._running: set[Future[object]] = set()
        self._not_before: dict[str, float] = {}

    def start(self, work: Callable[[Listener, threading.Event], object]) -> Future[object]:
        """Returns the run once it is under way, and raises what refused it."""
        begun: Future[BaseException | None] = Future()

        def hear(event: dict[str, Any]) -> None:
            entry = event.get("entry", {})
            is_a_command = entry.get("kind") == "user" and entry["text"].lstrip().startswith("/goal")
            if not begun.done() and not is_a_command:
                begun.set_result(Refused(entry["text"]) if entry.get("kind") == "refusal" else None)

        def finish(run: Future[object]) -> None:
            self._running.discard(run)
            if not begun.done():
                begun.set_result(run.exception())
            elif failure := run.exception():
                self._complain(f"A run failed: {failure}")

        self._running.add(run := in_background(lambda: work(hear, self._closing)))
        run.add_done_callback(finish)
        if refusal := begun.result():
            raise refusal
        return run

    def start_group(self, work: Callable[[Listener, threading.Event], object]) -> Future[object]:
        """What refuses one member does not refuse the group."""

        def with_its_own_events(listener: Listener, cancelled: threading.Event) -> object:
            return work(lambda event: listener(event) if event["type"] == "group_update" else None, cancelled)

        return self.start(with_its_own_events)

    def resume_abandoned(self) -> None:
        """Until the server closes. Work must be seen idle twice, since `say` and `resume` come a moment apart."""
        idle: dict[str, GoOn] = {}
        while not self._closing.wait(_SWEEP_SECONDS if idle else _SWEEP_SECONDS / 2):
            try:
                seen_before, idle = idle, self._abandoned()
            except GoalError as failure:
                self._complain(str(failure))
                self._closing.wait(10)
                continue
            for name in idle.keys() & seen_before.keys():
                self._resume(name, idle[name])

    def _abandoned(self) -> dict[str, GoOn]:
        crashed = self._service.abandoned() if self.listing.has_interrupted_threads() else []
        threads = dict.fromkeys([it.thread_id for it in crashed], _go_on_with_thread)
        return {**threads, **dict.fromkeys([it.name for it in self._groups.abandoned()], _go_on_with_group)}

    def _resume(self, name: str, go_on: GoOn) -> None:
        if time.monotonic() < self._not_before.get(name, 0):
            return

        def resume(listener: Listener, cancelled: threading.Event) -> None:
            self._not_before[name] = time.monotonic() + _RETRY_SECONDS
            if go_on(self._service.with_threads_own_settings(), name, listener, cancelled):
                del self._not_before[name]

        try:
            self.start(resume)
        except ThreadBusy:
            del self._not_before[name]
        except Exception as failure:
            self._complain(f"Cannot resume {name}: {failure}")

    def begin_closing(self) -> None:
        self._closing.set()

    def close(self) -> None:
        self.begin_closing()
        wait(list(self._running))
