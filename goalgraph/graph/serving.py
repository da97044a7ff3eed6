"""For a `langgraph.json`. A server refuses a graph that brings a checkpointer, so the two are given apart."""

import asyncio
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import asynccontextmanager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from langchain_core.runnables import Runnable
from langgraph.checkpoint.base import BaseCheckpointSaver

from goalgraph.graph.build import compile_graph
from goalgraph.graph.compiled import GoalGraph
from goalgraph.rules.errors import Refused
from goalgraph.runtime.options import GraphOptions
from goalgraph.settings import resolve
from goalgraph.store.checkpointer import checkpointer_on
from goalgraph.store.opening import open_database

if TYPE_CHECKING:
    from langchain_core.tools import BaseTool


def build_served_graph(
    *, tools: "Sequence[BaseTool | Callable[..., Any]]" = (), worker: Runnable[Any, Any] | None = None, **settings: Any
) -> GoalGraph:
    """As `build_graph`, for a LangGraph server, which supplies the checkpointer and the store."""
    return compile_graph(served_options(settings, tools, worker, attended=True))


def served_options(
    settings: Mapping[str, Any], tools: Sequence[Any], worker: Runnable[Any, Any] | None, *, attended: bool
) -> GraphOptions:
    if misplaced := [name for name in ("home", "database") if name in settings]:
        raise Refused(
            f"Set GOALGRAPH_{misplaced[0].upper()} in the server's environment: its checkpointer needs it too."
        )
    # Not the server's own folder: `langgraph dev` restarts when a Python file under it changes.
    workspace = Path(f"{resolve({})[0].home}-workspace")
    workspace.mkdir(mode=0o700, parents=True, exist_ok=True)
    options = GraphOptions.of(settings, tools, worker, defaults={"attended": attended, "workspace": str(workspace)})
    return replace(options, served=True)


@asynccontextmanager
async def checkpointer() -> AsyncIterator[BaseCheckpointSaver[Any]]:
    """goalgraph's own, so that the command line and the page see the server's threads, and a crash loses none."""
    yield await asyncio.to_thread(lambda: checkpointer_on(open_database(resolve({})[0])))
