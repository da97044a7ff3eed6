"""Sending the user's lines in the background, so that the prompt stays live."""

import threading
from collections.abc import Callable
from concurrent.futures import Future, wait
from functools import partial
from typing import Any

from goalgraph.cli.printing import say
from goalgraph.halt import in_background
from goalgraph.rules.errors import GoalError
from goalgraph.service import Listener

Send = Callable[[Listener, threading.Event], object]
"""Sends one line, given who listens to its run and what cancels it."""


class Sender:
    """Lines that were typed in one burst arrive in their order: each waits until the one before it has begun."""

    def __init__(self) -> None:
        self._sends: list[Future[None]] = []
        self._last_begun = threading.Event()
        self._last_begun.set()
        self._cancelled = threading.Event()

    def is_busy(self) -> bool:
        return not all(send.done() for send in self._sends)

    def start(self, send: Send, listener: Listener) -> None:
        if self._cancelled.is_set():
            self._cancelled = threading.Event()
        earlier, self._last_begun = self._last_begun, threading.Event()
        work = partial(_send_in_turn, send, listener, self._cancelled, earlier, self._last_begun)
        self._sends = [*(it for it in self._sends if not it.done()), in_background(work)]

    def stop(self) -> None:
        self._cancelled.set()
        wait(self._sends)


def _send_in_turn(
    send: Send, listener: Listener, cancelled: threading.Event, earlier: threading.Event, begun: threading.Event
) -> None:
    def hear(event: dict[str, Any]) -> None:
        begun.set()
        listener(event)

    earlier.wait()
    try:
        send(hear, cancelled)
    except (GoalError, OSError) as failure:
        say(str(failure), fg="red")
    except Exception as failure:  # nobody else would learn of it
        say(f"The run failed. {type(failure).__name__}: {failure}", fg="red")
    finally:
        begun.set()
