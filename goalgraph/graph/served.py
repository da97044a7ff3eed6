"""What `langgraph.json` names. A server refuses a graph that brings a checkpointer, so the two are given apart."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any

from langgraph.checkpoint.base import BaseCheckpointSaver

from goalgraph.graph.build import compile_graph
from goalgraph.runtime.blueprint import Blueprint
from goalgraph.settings import resolve
from goalgraph.store.checkpointer import checkpointer_on
from goalgraph.store.opening import open_database

_settings, _ = resolve({})

# Not the server's own folder: `langgraph dev` restarts when a Python file under it changes.
_default_workspace = Path(f"{_settings.home}-workspace")
_default_workspace.mkdir(mode=0o700, parents=True, exist_ok=True)

graph = compile_graph(Blueprint({}, defaults={"attended": True, "workspace": str(_default_workspace)}, served=True))


@asynccontextmanager
async def checkpointer() -> AsyncIterator[BaseCheckpointSaver[Any]]:
    """goalgraph's own, so that the command line and the page see Studio's threads, and a crash loses none."""
    yield await asyncio.to_thread(lambda: checkpointer_on(open_database(_settings)))
