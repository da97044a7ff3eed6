"""The night graph: its wiring, and what starts a run of it.

Each member is a thread of the goal graph, invoked from `start`. As subgraphs under `Send` they would not do: one
member's interrupt would hold up the rest, and so would the end of each superstep.
"""

import asyncio
import contextvars
import os
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from langgraph.graph import END, START, StateGraph
from langgraph.runtime import Runtime

from goalgraph.graph.form import Form, settings_from
from goalgraph.graph.launch import CONTROL, NO_RECURSION_LIMIT
from goalgraph.graph.supervised import Launched, SupervisedGraph
from goalgraph.langgraph_internals import RunnableCallable, ensure_config
from goalgraph.night.choose import choose
from goalgraph.night.plan import plan
from goalgraph.night.run import CURRENT_NIGHT, Night
from goalgraph.night.schedule import finish, start, wait
from goalgraph.night.state import Input, Next, Output, State, Update
from goalgraph.night.tasks import GOAL_KEYS, new_task
from goalgraph.rules.errors import Refused
from goalgraph.runtime.control import RunControl
from goalgraph.runtime.options import GraphOptions
from goalgraph.store.transcript import new_id


class NightGraph(SupervisedGraph[Night]):
    """It needs no checkpointer, and takes a server's."""

    def launch(self, given: Any, callers_config: Any, keywords: dict[str, Any]) -> Launched[Night]:
        config = ensure_config(self.config, callers_config)
        configurable = config["configurable"]
        options = self.graph_options
        options = replace(options, given={**options.given, **settings_from(keywords.get("context"))})
        if given is not None:
            given = _checked(given, str(configurable.get("thread_id") or new_id()[:8]))
            given = _without_secrets(given, options)
        night = Night(options, configurable.pop(CONTROL, None) or RunControl())
        return self, given, config | {"recursion_limit": NO_RECURSION_LIMIT}, keywords, night

    def enter(self, run: Night, loop: asyncio.AbstractEventLoop | None) -> None:
        CURRENT_NIGHT.set(run)


def compile_night_graph(options: GraphOptions) -> NightGraph:
    graph = StateGraph(State, Form, input_schema=Input, output_schema=Output)
    for node in (plan, start, wait, choose, finish):
        graph.add_node(node.__name__, _framed(node))
    graph.add_edge(START, "plan")
    graph.add_edge("plan", "start")
    graph.add_edge("start", "wait")
    graph.add_conditional_edges(
        "wait", after_wait, {"a job is free": "start", "proven attempts to compare": "choose", "at rest": "finish"}
    )
    graph.add_edge("choose", "wait")
    graph.add_edge("finish", END)
    return NightGraph.around(graph.compile(name="night"), options)


def after_wait(state: State) -> Next:
    return state["next"]


def _framed(node: Callable[[Night, State], Update]) -> RunnableCallable:
    def call(state: State, runtime: Runtime[Any]) -> Update:
        night, context = CURRENT_NIGHT.get(), contextvars.copy_context()
        night.write_event = lambda event: context.run(runtime.stream_writer, event)  # members' threads call it too
        if node is not plan and not night.is_holding:
            night.hold(state["name"])  # a server has taken the run up at this node
        return node(night, state)

    async def call_async(state: State, runtime: Runtime[Any]) -> Update:
        loop, context = asyncio.get_running_loop(), contextvars.copy_context()
        return await loop.run_in_executor(CURRENT_NIGHT.get().executor, context.run, call, state, runtime)

    return RunnableCallable(call, call_async, name=node.__name__, trace=False)


def _checked(given: object, usual_name: str) -> dict[str, Any]:
    """Without the blanks that a form sends."""
    if not isinstance(given, Mapping):
        raise Refused('The input must be {"batch": FILE} or {"objective": …, "attempts": N}.')
    if unknown := [key for key in given if key not in Input.__annotations__]:
        raise Refused(f"Unknown input {unknown[0]!r}. The input takes {', '.join(Input.__annotations__)}.")
    filled = {key: value for key, value in given.items() if value not in (None, "", [], (), {})}
    if stray := [key for key in ("attempts", "attempt_models", *GOAL_KEYS) if key in filled]:
        filled.setdefault("objective", "")
    if "batch" in filled:
        if stray or "objective" in filled or "name" in filled:
            raise Refused("A batch has its goals in its file, and its name from that. Give `batch` without them.")
        if not isinstance(filled["batch"], str | Path):
            raise Refused("batch must be a file's path.")
        return filled | {"batch": str(filled["batch"])}
    if "objective" in filled:
        filled.setdefault("name", usual_name)
    if not isinstance(filled.get("name", ""), str) or not filled.get("name", "").isprintable():
        raise Refused(f"A name must be printable text; got {filled['name']!r}.")
    return filled


def _without_secrets(given: dict[str, Any], options: GraphOptions) -> dict[str, Any]:
    """A server's checkpointer stores the input. A secret in a command is refused, as for any goal."""
    redact = options.redactor(workspace=options.settings().workspace or os.getcwd())
    if "objective" in given:
        new_task("", given, redact)
    return given | redact.within({key: given[key] for key in ("objective", "criteria", "answers") if key in given})
