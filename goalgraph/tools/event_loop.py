"""Where the user's async code runs: the sessions and clients that it holds belong to the loop that they met first."""

import asyncio
import threading
from collections.abc import Coroutine
from functools import cache
from typing import Any, NamedTuple, TypeVar

from goalgraph.halt import Halt, Halted, in_background

T = TypeVar("T")

_FINDING_THE_LOOP = threading.Lock()
"""Calls that begin at once would otherwise each make a shared loop."""


class EventLoop(NamedTuple):
    """The caller's own loop under `ainvoke` and `astream`. Other callers share one that runs in the background."""

    callers: asyncio.AbstractEventLoop | None = None

    def complete(self, work: Coroutine[Any, Any, T], halt: Halt) -> T:
        """A halt cancels the work."""
        with _FINDING_THE_LOOP:
            loop = self.callers or _shared_loop()
        future = asyncio.run_coroutine_threadsafe(work, loop)
        try:
            halt.wait_for(future)
        except Halted:
            future.cancel()
            raise
        return future.result()


@cache
def _shared_loop() -> asyncio.AbstractEventLoop:
    loop = asyncio.new_event_loop()
    in_background(loop.run_forever)
    return loop
