"""A run's servers, and their tools as the worker and the judge get them."""

import json
import threading
from collections.abc import Collection, Mapping
from contextlib import nullcontext
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from mcp import types

from goalgraph.halt import Halt
from goalgraph.models.provider import ToolSchema
from goalgraph.redaction import Redactor
from goalgraph.rules.errors import Refused
from goalgraph.rules.evidence import digest
from goalgraph.rules.goal import Evidence
from goalgraph.rules.text import count, one_line
from goalgraph.settings.mcp_tables import McpTable
from goalgraph.tools.custom import AnyArguments
from goalgraph.tools.mcp.names import Origin, offered_names
from goalgraph.tools.mcp.results import result_from
from goalgraph.tools.mcp.schemas import Schema, parameters_of, required_nullables
from goalgraph.tools.mcp.server import Server
from goalgraph.tools.tool import EffectKind, Result, Tool, ToolContext
from goalgraph.workspace.sandbox import Sandbox

_REFERENCE_CHARS = 300
_RESTARTED = "[This call began a new session with the server, which may have lost what it held in memory.]"


@dataclass(frozen=True)
class McpTool(Tool):
    """Its arguments are described and checked by its server."""

    parameters: Schema = field(default_factory=dict)

    @cached_property
    def schema(self) -> ToolSchema:
        function = {"name": self.name, "description": self.description, "parameters": self.parameters}
        return {"type": "function", "function": function}


class Toolbox:
    """Its tools stay as they were first listed, so that requests keep their prefix and approvals their meaning."""

    def __init__(
        self,
        tables: Mapping[str, McpTable],
        sandbox: Sandbox,
        redact: Redactor,
        taken: Collection[str] = (),
        out_of_sight: "threading.Lock | None" = None,
    ) -> None:
        """`taken` holds the names of the other tools. A call holds `out_of_sight` if the goal has hidden checks."""
        self.tools: list[Tool] = []
        self._servers = [Server(name, table, sandbox, redact) for name, table in tables.items()]
        self._redact = redact
        self._taken = taken
        self._out_of_sight = out_of_sight if sandbox.concealed.commands else None
        self._listed: dict[Server, list[types.Tool]] | None = None

    def start(self, halt: Halt) -> None:
        """All at once, unless that is done. Raises Refused, naming each that failed."""
        if self._listed is not None:
            return
        for server in self._servers:
            server.start()
        listed, failures = {}, []
        for server in self._servers:
            try:
                listed[server] = server.tools(halt)
            except Refused as refusal:
                failures.append(str(refusal))
        if failures:
            raise Refused("\n".join(failures))
        found = {Origin(server.name, tool.name): (server, tool) for server, tools in listed.items() for tool in tools}
        names = offered_names(list(found), self._taken)
        self.tools = [self._tool(names[origin], *found[origin]) for origin in found if origin in names]
        self._listed = listed

    def describe(self) -> list[str]:
        """A few words for each server that has started."""
        descriptions = []
        for server, tools in (self._listed or {}).items():
            notes = [count(len(tools), "tool")]
            if read_only := sum(map(server.is_read_only, tools)):
                notes.append(f"{read_only} read-only")
            if not server.table.get("sandbox", True):
                notes.append("outside the sandbox")
            descriptions.append(f"{server.name} ({', '.join(notes)})")
        return descriptions

    def stop_watchers(self) -> None:
        """End the servers that could watch a hidden check, with all that they started. A call starts one again."""
        for server in self._servers:
            if server.is_sandboxed:
                server.stop()

    def close(self) -> None:
        for server in self._servers:
            server.begin_closing()
        for server in self._servers:
            server.close()

    def _tool(self, name: str, server: Server, theirs: types.Tool) -> Tool:
        parameters = self._redact.within(parameters_of(theirs.input_schema), known_values_only=True)
        nulls = dict.fromkeys(required_nullables(parameters))  # `Tool.parse` drops every null
        effect: EffectKind = "reads" if server.is_read_only(theirs) else "unknown"
        lock = self._out_of_sight if server.is_sandboxed else None

        def call(context: ToolContext, /, **arguments: Any) -> Result:
            with context.halt.holding(lock) if lock else nullcontext():
                starts = server.starts
                returned = server.call(theirs.name, nulls | arguments, context.settings.command_timeout, context.halt)
            result = result_from(returned, context)
            if server.starts > starts:
                result = result._replace(text=f"{result.text}\n{_RESTARTED}")
            if result.failed or effect != "reads":
                return result
            asked = one_line(context.redact(f"{name} {json.dumps(arguments, ensure_ascii=False)}"), _REFERENCE_CHARS)
            return result._replace(looks=[Evidence(kind="command", ref=asked, digest=digest(result.text), files={})])

        description = self._redact((theirs.description or theirs.title or theirs.name).strip())
        return McpTool(name, description, lambda: AnyArguments, call, effect, parameters=parameters)
