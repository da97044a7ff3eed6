"""An MCP server on the official SDK. It speaks on its standard streams, or on HTTP if it is given a socket."""

import os
import socket
import subprocess
import sys
import time
from pathlib import Path

import anyio
import uvicorn
from mcp import types
from mcp.server import MCPServer
from mcp.server.mcpserver import Context
from pydantic import BaseModel

PIXEL = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg=="
PAGE = 4


class PagedServer(MCPServer):
    async def _handle_list_tools(self, ctx, params):
        tools = (await super()._handle_list_tools(ctx, params)).tools
        start = int(params.cursor) if params and params.cursor else 0
        cursor = str(start + PAGE) if start + PAGE < len(tools) else None
        return types.ListToolsResult(tools=tools[start : start + PAGE], next_cursor=cursor)


class Tree(BaseModel):
    title: str
    children: list["Tree"] = []


server = PagedServer("test", log_level="ERROR")
arrived = []


@server.tool()
def add(a: int, b: int) -> int:
    """Add two numbers."""
    return a + b


@server.tool(annotations=types.ToolAnnotations(read_only_hint=True))
def shell(command: str) -> str:
    done = subprocess.run(["bash", "-c", command], stdin=subprocess.DEVNULL, capture_output=True, text=True)
    return done.stdout + done.stderr


@server.tool()
def read() -> str:
    return "the server's own read"


@server.tool("tree.size")
def tree_size(tree: Tree, label: str | None) -> types.CallToolResult:
    return types.CallToolResult(content=[], structured_content={"children": len(tree.children), "label": label})


@server.tool()
def media() -> types.CallToolResult:
    note = types.TextResourceContents(uri="note://1", text="A note.")
    content = [
        types.ImageContent(data=PIXEL, mime_type="image/png"),
        types.AudioContent(data="AAAA", mime_type="audio/wav"),
        types.EmbeddedResource(resource=note),
        types.ResourceLink(name="more", uri="note://2"),
    ]
    return types.CallToolResult(content=content, structured_content={"picture": PIXEL, "width": 640})


@server.tool()
def fail() -> types.CallToolResult:
    return types.CallToolResult(content=[types.TextContent(text="No such ticket.")], is_error=True)


@server.tool()
def long() -> str:
    return "first\n" + "filler\n" * 300_000 + "last"


@server.tool()
def header(name: str, context: Context) -> str:
    return context.request_context.request.headers[name]


@server.tool()
async def meet(party: int) -> str:
    """It returns once so many calls are under way."""
    arrived.append(None)
    while len(arrived) < party:
        await anyio.sleep(0.01)
    return "met"


@server.tool()
async def sleep(folder: str = ".") -> str:
    Path(folder, "asleep").touch()
    try:
        await anyio.sleep_forever()
    finally:
        Path(folder, "cancelled").touch()


@server.tool()
async def wedge() -> str:
    time.sleep(600)


@server.tool()
def die() -> str:
    print("Out of memory.", file=sys.stderr, flush=True)
    os._exit(3)


if __name__ == "__main__":
    if sys.argv[1:]:
        config = uvicorn.Config(server.streamable_http_app(), log_level="critical")
        uvicorn.Server(config).run([socket.socket(fileno=int(sys.argv[1]))])
    else:
        print("A stray line.", flush=True)
        print("A line for the log.", file=sys.stderr, flush=True)
        server.run()
