"""One connection to a server. It has a thread and an event loop of its own, and any thread may call through it."""

import asyncio
import logging
import threading
from collections.abc import Awaitable, Callable
from concurrent.futures import CancelledError, Future, wait
from typing import Any, TypeVar

import anyio
from mcp import Client, ConnectionClosedError, types

from goalgraph.halt import Halt, in_background
from goalgraph.rules.units import show_seconds
from goalgraph.tools.mcp.transports import Http, Stdio

T = TypeVar("T")

_SECONDS_TO_CLOSE = 10
_MOST_PAGES = 100
_CLOSED = "the connection was closed"

# Without a handler, Python would print what the SDK logs, such as a traceback for a stray line from a server.
for _logger in ("mcp", "client"):
    logging.getLogger(_logger).addHandler(logging.NullHandler())


class Disconnected(Exception):
    """The connection could not be made, or is lost."""


class Connection:
    """It begins to connect at once."""

    def __init__(self, transport: Stdio | Http, start_timeout: float) -> None:
        self.transport = transport
        self._start_timeout = start_timeout
        self._client: Client | None = None
        self._tools: Future[list[types.Tool]] = Future()
        self._loop = asyncio.new_event_loop()
        self._scope: anyio.CancelScope | None = None
        self._is_closing = False
        self._lock = threading.Lock()
        """Nothing is handed to the loop once it is closing, since that might never run."""
        self._life = in_background(self._run)

    @property
    def is_over(self) -> bool:
        return self._is_closing or self.transport.has_ended

    def tools(self, halt: Halt) -> list[types.Tool]:
        """Those that it listed when it started. Raises Disconnected if it never did."""
        halt.wait_for(self._tools)
        return self._tools.result()

    def call(self, name: str, arguments: dict[str, Any], seconds: float, halt: Halt) -> types.CallToolResult:
        """Raises Disconnected, TimeoutError, or what the SDK raises. A timeout or a halt cancels the call."""
        return self._request(lambda client: client.call_tool(name, arguments), seconds, halt)

    def answers_within(self, seconds: float, halt: Halt) -> bool:
        try:
            self._request(lambda client: client.list_tools(), seconds, halt)
        except Exception:
            return False
        return True

    def begin_closing(self) -> None:
        with self._lock:
            if self._scope and not self._is_closing:
                self._loop.call_soon_threadsafe(self._scope.cancel)
            self._is_closing = True

    def close(self) -> None:
        self.begin_closing()
        wait([self._life], _SECONDS_TO_CLOSE)

    def _request(self, send: Callable[[Client], Awaitable[T]], seconds: float, halt: Halt) -> T:
        async def request() -> T:
            assert self._client
            return await send(self._client)

        self.tools(halt)
        with self._lock:
            if self._is_closing:
                raise Disconnected(_CLOSED)
            reply = asyncio.run_coroutine_threadsafe(request(), self._loop)
        try:
            if not halt.wait_for(_settled(reply), seconds or float("inf")):
                raise TimeoutError
            return reply.result()
        except (ConnectionClosedError, CancelledError) as failure:
            raise Disconnected(cause_of(failure)) from None
        finally:
            reply.cancel()

    def _run(self) -> None:
        cause = "it was ended"
        try:
            with asyncio.Runner(loop_factory=lambda: self._loop) as runner:
                runner.run(self._live())
        except TimeoutError:
            cause = f"it was not ready within {show_seconds(self._start_timeout)}, its start_timeout"
        except Exception as failure:
            cause = cause_of(failure)
        finally:
            if not self._tools.done():
                self._tools.set_exception(Disconnected(cause))

    async def _live(self) -> None:
        """The SDK must be entered and left by one task, and shields its clean-up only from anyio's cancellation."""
        try:
            with anyio.move_on_after(self._start_timeout or None) as self._scope:
                if self._is_closing:
                    self._scope.cancel()
                async with Client(self.transport.open(), cache=None, validate_tool_results=False) as self._client:
                    tools = await _all_tools(self._client)
                    self._scope.deadline = float("inf")
                    self._tools.set_result(tools)
                    await anyio.sleep_forever()
            if not self._is_closing:
                raise TimeoutError
        finally:
            self.begin_closing()


def cause_of(failure: BaseException) -> str:
    while isinstance(failure, BaseExceptionGroup):
        failure = failure.exceptions[0]
    if isinstance(failure, ConnectionClosedError | CancelledError):
        return cause_of(failure.__cause__) if failure.__cause__ else _CLOSED
    return str(failure).rstrip(".") or type(failure).__name__


async def _all_tools(client: Client) -> list[types.Tool]:
    if client.server_capabilities.tools is None:
        return []
    tools: dict[str, types.Tool] = {}
    cursor = None
    for _ in range(_MOST_PAGES):
        page = await client.list_tools(cursor=cursor)
        tools |= {tool.name: tool for tool in page.tools}
        cursor = page.next_cursor
        if not cursor:
            return list(tools.values())
    raise Disconnected(f"its list of tools has more than {_MOST_PAGES} pages")


def _settled(future: Future[Any]) -> Future[None]:
    """`wait` overlooks a future that its loop has cancelled."""
    settled: Future[None] = Future()
    future.add_done_callback(lambda _: settled.set_result(None))
    return settled
