"""One event loop for the user's async code, since the HTTP clients that it caches belong to the loop they met first."""

import asyncio
from collections.abc import Coroutine
from functools import cache
from typing import Any, TypeVar

from goalgraph.halt import in_background

T = TypeVar("T")


@cache
def _loop() -> asyncio.AbstractEventLoop:
    loop = asyncio.new_event_loop()
    in_background(loop.run_forever)
    return loop


def complete(work: Coroutine[Any, Any, T]) -> T:
    return asyncio.run_coroutine_threadsafe(work, _loop()).result()
