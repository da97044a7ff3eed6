"""Starting a run: whose thread it is, whether it is free, and the config that the graph then needs."""

import hashlib
import re
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

from langchain_core.messages import AIMessage, HumanMessage
from langchain_core.runnables import RunnableConfig
from langgraph._internal._config import ensure_config
from langgraph.checkpoint.base import BaseCheckpointSaver
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, StateGraph
from langgraph.pregel import Pregel
from langgraph.types import Command

from goalgraph.graph.form import settings_from
from goalgraph.graph.inputs import checked_input
from goalgraph.graph.state import Output
from goalgraph.graph.wiring import RUN
from goalgraph.rules import commands, describe
from goalgraph.rules.errors import Refused, ThreadBusy
from goalgraph.runtime.attach import refuse_other_workspace
from goalgraph.runtime.blueprint import Blueprint
from goalgraph.runtime.run import Run, Seat, Steering
from goalgraph.store.checkpointer import ThreadedSaver, checkpointer_on
from goalgraph.store.journal import Journal
from goalgraph.store.opening import open_database
from goalgraph.store.transcript import new_id

STEERING = "__goalgraph_steering"

_NO_RECURSION_LIMIT = 10**9
"""The stop rules bound the loop. A caller's forwarded config could otherwise end it after 25 steps."""

AnyGraph = Pregel[Any, Any, Any, Any]


class Launch(NamedTuple):
    graph: AnyGraph
    input: Any
    config: RunnableConfig
    options: dict[str, Any]
    run: Run | None


def launch(
    graph: AnyGraph, blueprint: Blueprint, given: Any, config: RunnableConfig | None, options: dict[str, Any]
) -> Launch:
    config = ensure_config(graph.config, config)
    configurable, checkpointer = config["configurable"], graph._resolve_checkpointer(config)
    if checkpointer and configurable.get("thread_id") in (None, ""):
        raise Refused('The graph needs a thread: pass {"configurable": {"thread_id": …}} as its config.')
    namespace = re.sub(r":[^|]*", "", configurable.get("checkpoint_ns") or "")
    if not namespace:
        blueprint = replace(blueprint, given={**blueprint.given, **settings_from(options.get("context"))})
    if checkpointer and not namespace:
        given = _with_somewhere_to_go(given, checkpointer, blueprint, config)
    if isinstance(given, Command) and isinstance(given.resume, str):
        given = replace(given, resume=blueprint.redactor()(given.resume))
    elif given is not None and not isinstance(given, Command):
        given = checked_input(given, blueprint.redactor(), nested=bool(namespace))

    thread_id = str(configurable.get("thread_id") or new_id())
    if not thread_id.isprintable():
        raise Refused(f"A thread's id must be printable text; got {thread_id!r}.")
    scope = id(checkpointer.storage) if isinstance(checkpointer, InMemorySaver) else ""
    lease_name = hashlib.sha256(f"{thread_id}\0{namespace}\0{scope}".encode(errors="replace")).hexdigest()[:24]
    seat = Seat(thread_id, lease_name, (blueprint.served or isinstance(checkpointer, ThreadedSaver)) and not namespace)
    database = open_database(blueprint.settings())
    journals = [it for it in Journal.select(database, "thread_id = ?", thread_id) if it.details["lease"] == lease_name]
    if journals and seat.own_checkpointer and journals[0].details["own_checkpointer"]:
        refuse_other_workspace(journals[0], blueprint.given)

    options = options | {"context": None}
    if not (lease := database.take_lease(lease_name)):
        return Launch(_forwarded(given, journals, thread_id), {}, {}, options | {"durability": None}, None)
    steering = configurable.pop(STEERING, None) or Steering()
    run = configurable[RUN] = Run(blueprint, database, seat, lease, steering)
    run.is_replay = bool(configurable.get("checkpoint_id"))
    # A tool call must be in a checkpoint before it runs, whatever the caller or the server would choose.
    options |= {"durability": "sync"} if checkpointer else {}
    return Launch(graph, given, config | {"recursion_limit": _NO_RECURSION_LIMIT}, options, run)


def _with_somewhere_to_go(
    given: Any, checkpointer: BaseCheckpointSaver[Any], blueprint: Blueprint, config: RunnableConfig
) -> Any:
    """LangGraph drops an answer that no interrupt waits for, as after a pause. Such an answer is a message."""
    is_answer = isinstance(given, Command) and isinstance(given.resume, str)
    if is_answer and blueprint.served and type(checkpointer).get_tuple is BaseCheckpointSaver.get_tuple:
        checkpointer = checkpointer_on(open_database(blueprint.settings()))  # the server's wrapper is async only
    if given is None or is_answer:
        with suppress(NotImplementedError):  # the caller's checkpointer may be async only
            saved = checkpointer.get_tuple(config)
            if given is None and not saved:
                raise Refused('This thread is new, so it needs {"objective": …} or {"messages": …}.')
            if given and "__interrupt__" not in (channel for _, channel, _ in (saved and saved.pending_writes) or ()):
                return {"messages": [HumanMessage(str(given.resume))]}
    return given


def _forwarded(given: Any, journals: list[Journal], thread_id: str) -> AnyGraph:
    """Pass a `/goal` command to the run that holds the thread, and answer in the shape of this graph's output."""
    busy = ThreadBusy(f"Thread {thread_id} is being run elsewhere. Use `say`, `pause` or `watch` on it.")
    if not (journals and isinstance(given, dict) and "objective" not in given and len(given["messages"]) == 1):
        raise busy
    order = commands.parse(given["messages"][0].text, journals[0].view().goal)
    if order.verb in commands.STARTS_WORK:
        raise busy
    if order.verb != "status":
        journals[0].post(order)
    goal, question, _ = journals[0].view()
    reply: dict[str, Any] = {"messages": [AIMessage(describe.status(goal, question, shell=False))], "goal": goal or {}}
    graph = StateGraph(Output).add_node("intake", lambda state: reply).add_edge(START, "intake")
    return graph.compile(checkpointer=False)
