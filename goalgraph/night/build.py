"""Building the night graph, for a program or for a `langgraph.json`."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from langchain_core.runnables import Runnable

from goalgraph.graph.serving import served_options
from goalgraph.night.graph import NightGraph, compile_night_graph
from goalgraph.runtime.options import GraphOptions

if TYPE_CHECKING:
    from langchain_core.tools import BaseTool


def build_night_graph(
    *, tools: "Sequence[BaseTool | Callable[..., Any]]" = (), worker: Runnable[Any, Any] | None = None, **settings: Any
) -> NightGraph:
    """The graph that runs a batch, or several attempts at a goal. Each goal gets these tools, worker and settings.

    Limits among the settings are for all the goals together.
    """
    return compile_night_graph(GraphOptions.of(settings, tools, worker))


def build_served_night_graph(
    *, tools: "Sequence[BaseTool | Callable[..., Any]]" = (), worker: Runnable[Any, Any] | None = None, **settings: Any
) -> NightGraph:
    """As `build_night_graph`, for a LangGraph server."""
    return compile_night_graph(served_options(settings, tools, worker, attended=False))
