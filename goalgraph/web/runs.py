"""The goals that the server runs, each on a thread of its own, whether or not a tab is open."""

import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, wait
from typing import Any

from goalgraph.halt import in_background
from goalgraph.rules.errors import GoalError, Refused, ThreadBusy
from goalgraph.rules.goal import is_live
from goalgraph.service import Listener, Service

_SWEEP_SECONDS = 1.0
_RETRY_SECONDS = 300
"""How long a thread that could not be resumed is left alone."""


class Runs:
    def __init__(self, service: Service, complain: Callable[[str], None]) -> None:
        self._service = service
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

    def resume_abandoned(self) -> None:
        """Until the server closes. A goal must be seen idle twice, since `say` and `resume` come a moment apart."""
        idle: set[str] = set()
        while not self._closing.wait(_SWEEP_SECONDS if idle else _SWEEP_SECONDS / 2):
            try:
                seen_before, idle = idle, {journal.thread_id for journal in self._service.abandoned()}
            except GoalError as failure:
                self._complain(str(failure))
                self._closing.wait(10)
                continue
            for thread_id in idle & seen_before:
                self._resume(thread_id)

    def _resume(self, thread_id: str) -> None:
        if time.monotonic() < self._not_before.get(thread_id, 0):
            return

        def resume(listener: Listener, cancelled: threading.Event) -> None:
            self._not_before[thread_id] = time.monotonic() + _RETRY_SECONDS
            own = self._service.with_threads_own_settings()
            goal = own.run(thread_id, {"messages": "/goal resume"}, listener, cancelled).goal
            if not goal or not is_live(goal):
                del self._not_before[thread_id]

        try:
            self.start(resume)
        except ThreadBusy:
            del self._not_before[thread_id]
        except Exception as failure:
            self._complain(f"Cannot resume thread {thread_id}: {failure}")

    def begin_closing(self) -> None:
        self._closing.set()

    def close(self) -> None:
        self.begin_closing()
        wait(list(self._running))
