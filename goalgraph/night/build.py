"""Building the night graph, for a program or for a `langgraph.json`."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from langchain_core.runnables import Runnable

from goalgraph.graph.serving import served_options
from goalgraph.night.graph import NightGraph, compile_night_graph
from goalgraph.rules.limits import all_but_limits, limits_among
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
    options = served_options(settings, tools, worker, attended=False)
    # The server's limits are the usual ones. As given ones, each run would set a group's budget back to them.
    defaults = {**options.defaults, **limits_among(options.given)}
    return compile_night_graph(replace(options, given=all_but_limits(options.given), defaults=defaults))
