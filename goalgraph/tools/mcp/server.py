"""One configured server, through all its starts: a call that finds it dead starts it again."""

import threading
from collections.abc import Sequence
from fnmatch import fnmatchcase
from typing import Any

from mcp import SessionNotFoundError, types

from goalgraph.halt import Halt
from goalgraph.redaction import Redactor
from goalgraph.rules.errors import Refused
from goalgraph.rules.text import clip, printable, some
from goalgraph.rules.units import show_seconds
from goalgraph.settings.mcp_tables import McpTable, refuse_incomplete
from goalgraph.tools.mcp.connection import Connection, Disconnected, cause_of
from goalgraph.tools.mcp.transports import Http, Stdio
from goalgraph.workspace.sandbox import Sandbox

START_SECONDS = 60.0
_SECONDS_TO_RECOVER = 5.0
_CAUSE_CHARS = 2_000
_IN_DOUBT = "The call may or may not have taken effect."


class Server:
    """Any thread may use it. Every failure is raised as Refused, with the server's name and without secrets."""

    def __init__(self, name: str, table: McpTable, sandbox: Sandbox, redact: Redactor) -> None:
        self.name = name
        self.table = table
        self.starts = 0
        self._sandbox = sandbox
        self._redact = redact
        self._connection: Connection | None = None
        self._is_closed = False
        self._lock = threading.Lock()

    @property
    def is_sandboxed(self) -> bool:
        return "command" in self.table and self.table.get("sandbox", True)

    def start(self) -> Connection:
        """Returns at once; the server gets ready meanwhile."""
        with self._lock:
            if self._is_closed:
                raise Refused(f"The MCP server {self.name} has been ended.")
            if self._connection and self._connection.is_over:
                self.stop()
                self._connection = None
            if not self._connection:
                refuse_incomplete(self.name, self.table)
                transport = Http(self.table) if "url" in self.table else Stdio(self.table, self._sandbox)
                self._connection = Connection(transport, self.table.get("start_timeout", START_SECONDS))
                self.starts += 1
            return self._connection

    def tools(self, halt: Halt) -> list[types.Tool]:
        """Those that its table lets through."""
        listed = self._listed(self._connection or self.start(), halt)
        names = [tool.name for tool in listed]
        for key, globs in (("tools", self.table.get("tools", ())), ("read_only", self.table.get("read_only", ()))):
            for glob in globs:
                if not any(fnmatchcase(name, glob) for name in names):
                    raise self._failure(f"has no tool {glob!r}, which its {key} names. It has: {some(names, 50)}.")
        return [tool for tool in listed if _matches(tool.name, self.table.get("tools", ["*"]))]

    def is_read_only(self, tool: types.Tool) -> bool:
        """Only the user can say so. The server's own hint is no reason to skip an approval."""
        return _matches(tool.name, self.table.get("read_only", ()))

    def call(self, tool: str, arguments: dict[str, Any], seconds: float, halt: Halt) -> types.CallToolResult:
        try:
            return self._call(tool, arguments, seconds, halt)
        except _SessionLost:
            return self._call(tool, arguments, seconds, halt)

    def stop(self) -> None:
        """Until the next call."""
        if self._connection:
            self._connection.close()

    def begin_closing(self) -> None:
        """For good."""
        with self._lock:
            self._is_closed = True
            if self._connection:
                self._connection.begin_closing()

    def close(self) -> None:
        self.begin_closing()
        self.stop()

    def _listed(self, connection: Connection, halt: Halt) -> list[types.Tool]:
        try:
            return connection.tools(halt)
        except Disconnected as cause:
            raise self._failure(f"did not start: {cause}.{connection.transport.clues(self._redact)}") from None

    def _call(self, tool: str, arguments: dict[str, Any], seconds: float, halt: Halt) -> types.CallToolResult:
        connection = self.start()
        self._listed(connection, halt)
        try:
            return connection.call(tool, arguments, seconds, halt)
        except SessionNotFoundError:
            connection.begin_closing()
            raise _SessionLost(f"The MCP server {self.name} keeps forgetting its session.") from None
        except Disconnected as cause:
            connection.begin_closing()
            news = f"was lost: {cause}. {_IN_DOUBT} The next call tries it afresh."
            raise self._failure(news + connection.transport.clues(self._redact)) from None
        except TimeoutError:
            news = f"timed out after {show_seconds(seconds)}, and was told to cancel. {_IN_DOUBT}"
            if not connection.answers_within(min(seconds, _SECONDS_TO_RECOVER), halt):
                connection.begin_closing()
                news += " It no longer answers, so the next call tries it afresh."
            raise self._failure(news) from None
        except Exception as failure:
            status = connection.transport.clues(self._redact) if "url" in self.table else ""
            cause_text = clip(self._redact(cause_of(failure)), _CAUSE_CHARS)
            raise self._failure(f"could not do that: {cause_text}.{status}") from None

    def _failure(self, news: str) -> Refused:
        return Refused(printable(self._redact(f"The MCP server {self.name} {news}")))


class _SessionLost(Refused):
    """An HTTP server was restarted, or let the session expire. It did not run the call, so that can be sent again."""


def _matches(name: str, globs: Sequence[str]) -> bool:
    return any(fnmatchcase(name, glob) for glob in globs)
