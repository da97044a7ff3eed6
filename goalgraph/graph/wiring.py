"""The nodes and the edges between them."""

import asyncio
import contextvars
from collections.abc import Callable
from typing import Any

from langchain_core.runnables import RunnableConfig
from langgraph._internal._runnable import RunnableCallable
from langgraph.graph import END, START, StateGraph
from langgraph.runtime import Runtime

from goalgraph.graph.state import Input, Output, State
from goalgraph.nodes.act import act
from goalgraph.nodes.ask import ask
from goalgraph.nodes.frame import run_node
from goalgraph.nodes.intake import intake
from goalgraph.nodes.judge import judge
from goalgraph.nodes.refine import refine
from goalgraph.nodes.route import next_node
from goalgraph.nodes.step import Step
from goalgraph.nodes.wait import wait
from goalgraph.nodes.worker import worker
from goalgraph.runtime.run import Run

RUN = "__goalgraph_run"

LOOP: dict[Callable[[Step], None], list[str]] = {
    intake: ["worker"],
    worker: ["act", "refine", "judge"],
    act: ["worker", "wait", "ask"],
    wait: ["worker"],
    refine: ["judge"],
    judge: ["worker", "ask", END],
    ask: ["worker", "act"],
}
_DETOURS: dict[Callable[[Step], None], list[str]] = {
    intake: ["act", "wait", "refine", "judge", "ask", END],
    worker: ["ask", "worker", END],
    act: ["act", "refine", "judge", END],
    wait: ["act", "wait", "refine", "judge", END],
    refine: ["ask", "worker", "refine", END],
    judge: ["judge", "refine"],
    ask: ["refine", "judge", "ask", END],
}
"""Where a resumed run, a command, a review, a stop or a repeated step can lead."""


def wire(context_schema: type) -> StateGraph[State, Any, Input, Output]:
    graph = StateGraph(State, context_schema, input_schema=Input, output_schema=Output)
    graph.add_edge(START, "intake")
    route = RunnableCallable(_route, _route_async, name="route", trace=False)
    for node, targets in LOOP.items():
        graph.add_node(node.__name__, _runnable(node))
        graph.add_conditional_edges(node.__name__, route, [*targets, *_DETOURS[node]])
    return graph


def _route(state: State, config: RunnableConfig) -> str:
    upcoming = next_node(state.get("goal") or None, state["thread"], state["messages"])
    run: Run | None = config["configurable"].get(RUN)
    return END if run and upcoming in run.barred else upcoming


async def _route_async(state: State, config: RunnableConfig) -> str:
    return _route(state, config)


def _runnable(node: Callable[[Step], None]) -> RunnableCallable:
    def call(state: State, config: RunnableConfig, runtime: Runtime) -> dict[str, Any]:
        run: Run = config["configurable"][RUN]
        run.write_event = runtime.stream_writer
        return run_node(node, run, state)

    async def call_async(state: State, config: RunnableConfig, runtime: Runtime) -> dict[str, Any]:
        """On the run's own thread: the default executor has too few for many goals at once."""
        executor, context = config["configurable"][RUN].executor, contextvars.copy_context()
        return await asyncio.get_running_loop().run_in_executor(executor, context.run, call, state, config, runtime)

    return RunnableCallable(call, call_async, name=node.__name__, trace=False)
