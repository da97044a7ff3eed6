"""Building the graph."""

from collections.abc import Callable, Sequence
from functools import cache
from typing import TYPE_CHECKING, Any

from langchain_core.runnables import Runnable
from langgraph.checkpoint.base import BaseCheckpointSaver
from langgraph.graph import StateGraph
from langgraph.store.base import BaseStore

from goalgraph.graph.compiled import GoalGraph
from goalgraph.graph.form import Form
from goalgraph.graph.state import Input, Output, State
from goalgraph.graph.wiring import wire
from goalgraph.runtime.options import GraphOptions
from goalgraph.store.checkpointer import checkpointer_on
from goalgraph.store.opening import open_database

if TYPE_CHECKING:
    from langchain_core.tools import BaseTool


def build_graph(
    *,
    tools: "Sequence[BaseTool | Callable[..., Any]]" = (),
    worker: Runnable[Any, Any] | None = None,
    checkpointer: BaseCheckpointSaver[Any] | bool | None = None,
    store: BaseStore | None = None,
    **settings: Any,
) -> GoalGraph:
    """The goal loop as a compiled LangGraph graph.

    Any setting is a keyword, and a model may be a LangChain chat model. `tools` are added to the worker's own;
    `worker` replaces it with your agent. Both can reach `store`. Without a `checkpointer`, threads are stored in
    goalgraph's database.
    """
    return compile_graph(GraphOptions.of(settings, tools, worker), checkpointer, store)


def compile_graph(
    options: GraphOptions, checkpointer: BaseCheckpointSaver[Any] | bool | None = None, store: BaseStore | None = None
) -> GoalGraph:
    if checkpointer is None and not options.served:
        checkpointer = checkpointer_on(open_database(options.settings()))
    return GoalGraph.around(_wiring().compile(checkpointer, store=store, name="goalgraph"), options)


@cache
def _wiring() -> StateGraph[State, Any, Input, Output]:
    """It is the same for every graph, and a server builds one for each request."""
    return wire(Form)
