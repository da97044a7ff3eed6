"""The two ways to reach a server, and what each can tell of a failure."""

import shlex
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import replace
from typing import Any

import httpx2
from mcp import StdioServerParameters, stdio_client
from mcp.client.streamable_http import streamable_http_client

from goalgraph.redaction import Redactor
from goalgraph.settings.mcp_tables import McpTable, expanded
from goalgraph.workspace.denials import explain_denials
from goalgraph.workspace.sandbox import Sandbox
from goalgraph.workspace.servers import ErrorLog, server_invocation

_CONNECT_SECONDS = 10
_LARGEST_EVENT_BYTES = 64_000_000
"""The SDK's own limit is too small for a screenshot."""


class Stdio:
    """A process of our own, under the worker's sandbox unless its table says otherwise."""

    def __init__(self, table: McpTable, sandbox: Sandbox) -> None:
        if not table.get("sandbox", True):
            sandbox = replace(sandbox, settings=replace(sandbox.settings, sandbox=False, network=True), variables={})
        self._sandbox = sandbox
        self._command = [table["command"], *table.get("args", ())]
        self._invocation = server_invocation(sandbox, self._command, expanded(table.get("env", {})))
        self._errors = ErrorLog()

    @property
    def has_ended(self) -> bool:
        return self._errors.has_ended

    @asynccontextmanager
    async def open(self) -> AsyncIterator[Any]:
        (program, *arguments), environment = self._invocation
        parameters = StdioServerParameters(command=program, args=arguments, env=environment, cwd=self._sandbox.root)
        with self._errors.writer as writer:
            async with stdio_client(parameters, writer) as streams:
                writer.close()
                yield streams

    def clues(self, redact: Redactor) -> str:
        words = self._errors.last_words(redact)
        denials = explain_denials(self._sandbox, shlex.join(self._command), 1, words)
        return f" Its standard error ends:\n{words}{denials}" if words else ""


class Http:
    """A server that runs elsewhere, and speaks Streamable HTTP."""

    has_ended = False
    """Only a request can tell."""

    def __init__(self, table: McpTable) -> None:
        self._url = table["url"]
        self._headers = {name: value.strip() for name, value in expanded(table.get("headers", {})).items()}
        self._refusal = ""

    @asynccontextmanager
    async def open(self) -> AsyncIterator[Any]:
        timeout = httpx2.Timeout(None, connect=_CONNECT_SECONDS)
        async with (
            httpx2.AsyncClient(headers=self._headers, timeout=timeout, event_hooks={"response": [self._note]}) as http,
            streamable_http_client(
                self._url, http_client=http, max_sse_event_size=_LARGEST_EVENT_BYTES, keep_open_on_network_error=True
            ) as streams,
        ):
            yield streams

    def clues(self, redact: Redactor) -> str:
        return self._refusal

    async def _note(self, response: httpx2.Response) -> None:
        """The SDK's errors leave out the status, which is what tells a wrong token from a wrong address."""
        if response.request.method == "POST":
            status = f"{response.status_code} {response.reason_phrase}".strip()
            self._refusal = f" It answered HTTP {status}." if response.is_error else ""
