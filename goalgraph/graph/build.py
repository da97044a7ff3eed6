"""Building the graph."""

from collections.abc import Callable, Sequence
from typing import Any

from langchain_core.runnables import Runnable
from langgraph.checkpoint.base import BaseCheckpointSaver

from goalgraph.graph.compiled import GoalGraph
from goalgraph.graph.form import Form
from goalgraph.graph.wiring import wire
from goalgraph.runtime.blueprint import Blueprint
from goalgraph.store.checkpointer import checkpointer_on
from goalgraph.store.opening import open_database


def build_graph(
    *,
    tools: Sequence[Callable[..., Any]] = (),
    worker: Runnable[Any, Any] | None = None,
    checkpointer: BaseCheckpointSaver[Any] | bool | None = None,
    **settings: Any,
) -> GoalGraph:
    """The goal loop as a compiled LangGraph graph.

    Any setting is a keyword, and a model may be a LangChain chat model. `tools` are added to the worker's own;
    `worker` replaces it with your agent. Without a `checkpointer`, threads are stored in goalgraph's database.
    """
    return compile_graph(Blueprint.of(settings, tools, worker), checkpointer)


def compile_graph(blueprint: Blueprint, checkpointer: BaseCheckpointSaver[Any] | bool | None = None) -> GoalGraph:
    if checkpointer is None and not blueprint.served:
        checkpointer = checkpointer_on(open_database(blueprint.settings()))
    return GoalGraph.around(wire(Form).compile(checkpointer, name="goalgraph"), blueprint)
