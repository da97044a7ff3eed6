"""Stopping work that blocks, from another thread."""

from __future__ import annotations

import contextvars
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future, wait
from contextlib import contextmanager
from typing import TypeVar

T = TypeVar("T")

POLL_SECONDS = 0.05


class Halted(BaseException):
    """Raised in work that was told to stop. Not an Exception, so that no tool or provider code swallows it."""


def in_background(work: Callable[[], T]) -> Future[T]:
    """Run on a daemon thread, which a pool does not offer: abandoned work must not keep the process alive."""
    future: Future[T] = Future()

    def run() -> None:
        try:
            future.set_result(work())
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=contextvars.copy_context().run, args=(run,), daemon=True).start()
    return future


class Halt(threading.Event):
    def check(self) -> None:
        if self.is_set():
            raise Halted

    def sleep(self, seconds: float) -> None:
        if self.wait(min(seconds, threading.TIMEOUT_MAX)):
            raise Halted

    def wait_for(self, future: Future[T], seconds: float = float("inf")) -> bool:
        """Whether the future finished in time."""
        deadline = time.monotonic() + seconds
        while not wait([future], POLL_SECONDS).done and time.monotonic() < deadline:
            self.check()
        return future.done()

    @contextmanager
    def holding(self, lock: threading.Lock) -> Iterator[None]:
        while not lock.acquire(timeout=POLL_SECONDS):
            self.check()
        try:
            yield
        finally:
            lock.release()

    def run(self, work: Callable[[], T]) -> T:
        """Run work that cannot be interrupted, and walk away from it on a halt."""
        self.check()
        future = in_background(work)
        self.wait_for(future)
        return future.result()
