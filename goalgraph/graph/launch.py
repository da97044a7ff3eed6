"""Starting a run: whose thread it is, whether it is free, and the config that the graph then needs."""

import hashlib
import os
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

from langchain_core.messages import AIMessage, HumanMessage
from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import BaseCheckpointSaver
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, StateGraph
from langgraph.pregel import Pregel
from langgraph.types import Command

from goalgraph.graph.form import settings_from
from goalgraph.graph.inputs import checked_command, checked_input
from goalgraph.graph.state import Output
from goalgraph.langgraph_internals import checkpointer_for, ensure_config, interrupts_of, is_resumed_by_parent
from goalgraph.rules import approvals, commands
from goalgraph.rules.commands import Order
from goalgraph.rules.errors import Refused, ThreadBusy
from goalgraph.rules.goal import is_open
from goalgraph.runtime.attach import refuse_other_workspace
from goalgraph.runtime.control import RunControl
from goalgraph.runtime.options import GraphOptions
from goalgraph.runtime.run import Run, ThreadRef
from goalgraph.store.checkpointer import ThreadedSaver, checkpointer_on
from goalgraph.store.journal import Journal
from goalgraph.store.opening import open_database
from goalgraph.store.transcript import new_id
from goalgraph.stored_thread import StoredThread
from goalgraph.workspace.environment import Uptake

CONTROL = "__goalgraph_control"
"""The key under which goalgraph's own surfaces pass a `RunControl` in a run's config."""

_NO_RECURSION_LIMIT = 10**9
"""The stop rules bound the loop. A caller's forwarded config could otherwise end it after 25 steps."""

AnyGraph = Pregel[Any, Any, Any, Any]


class Launch(NamedTuple):
    """What to stream. There is no run if the input was passed to another that holds the thread."""

    graph: AnyGraph
    input: Any
    config: RunnableConfig
    keywords: dict[str, Any]
    run: Run | None


def launch(graph: AnyGraph, options: GraphOptions, given: Any, callers_config: Any, keywords: dict[str, Any]) -> Launch:
    config = ensure_config(graph.config, callers_config)
    configurable, checkpointer = config["configurable"], checkpointer_for(graph, config)
    if checkpointer and configurable.get("thread_id") in (None, ""):
        raise Refused('The graph needs a thread: pass {"configurable": {"thread_id": …}} as its config.')
    namespace = re.sub(r":[^|]*", "", configurable.get("checkpoint_ns") or "")
    if not namespace:
        options = replace(options, given={**options.given, **settings_from(keywords.get("context"))})

    thread = _thread_ref(str(configurable.get("thread_id") or new_id()), namespace, checkpointer, options)
    database = open_database(options.settings())
    namesakes = Journal.select(database, "thread_id = ?", thread.thread_id)
    journal = next((it for it in namesakes if it.details["lease"] == thread.lease_name), None)
    if journal and thread.own_checkpointer and journal.details["own_checkpointer"]:
        refuse_other_workspace(journal, options.given)
        if is_open(journal.published()[0]):
            options = replace(options, journal_key=journal.key)

    redact = options.redactor(workspace=journal.workspace if journal else options.settings().workspace or os.getcwd())
    if isinstance(given, Command):
        given = checked_command(given, redact)
    given, question_id = (given, None) if namespace else _without_question_id(given, journal)
    if checkpointer and not namespace:
        given = _with_somewhere_to_go(given, checkpointer, options, config)
    if given is not None and not isinstance(given, Command):
        given = checked_input(given, redact, nested=bool(namespace))

    control = configurable.pop(CONTROL, None) or RunControl()
    lease = database.take_lease(thread.lease_name)
    if not lease:
        if journal:
            journal.refuse_unless_waiting(question_id)
        return Launch(_forwarded(given, journal, thread, options), {}, {}, keywords | {"durability": None}, None)
    is_replay = bool(configurable.get("checkpoint_id"))
    try:
        if control.thread_must_exist and not Journal.select(database, "thread_id = ?", thread.thread_id):
            raise Refused(f"Thread {thread.thread_id} was deleted.")
        if journal and not is_replay:
            journal.refuse_unless_waiting(question_id)
    except BaseException:
        lease.release()
        raise
    run = Run(options, database, thread, lease, control)
    run.is_replay, run.question_id = is_replay, question_id
    if control.brings_environment and not options.served:
        run.environment_uptake = _environment_uptake(given)
    run.wants_work = not isinstance(given, dict) or "objective" in given or is_resumed_by_parent(config)
    breakpoints = [graph.interrupt_before_nodes, graph.interrupt_after_nodes]
    run.has_breakpoints = any([*breakpoints, keywords.get("interrupt_before"), keywords.get("interrupt_after")])
    if checkpointer:
        # A tool call must be in a checkpoint before it runs, whatever the caller or the server would choose.
        keywords = keywords | {"durability": "sync"}
    return Launch(graph, given, config | {"recursion_limit": _NO_RECURSION_LIMIT}, keywords, run)


def _without_question_id(given: Any, journal: Journal | None) -> tuple[Any, str | None]:
    """The input, and the id of the question that it is meant for, if it names one."""
    if isinstance(given, Command):
        answer, question_id = approvals.addressed(given.resume, journal.published()[1] if journal else None)
        return Command(resume=answer), question_id
    if isinstance(given, Mapping) and "question_id" in given:
        rest = {name: value for name, value in given.items() if name != "question_id"}
        if given["question_id"] is not None and rest.get("objective"):
            raise Refused("question_id goes with an answer in `messages`, not with `objective`.")
        return rest, approvals.checked_id(given["question_id"])
    return given, None


def _environment_uptake(given: Any) -> Uptake:
    """A new goal takes this process's environment, and a `resume` corrects the thread's with it."""
    if not isinstance(given, dict):
        return "keep"
    if "objective" in given:
        return "replace"
    return "correct" if any(it.text.strip() == "/goal resume" for it in given["messages"]) else "keep"


def _thread_ref(thread_id: str, namespace: str, checkpointer: object, options: GraphOptions) -> ThreadRef:
    if not thread_id.isprintable():
        raise Refused(f"A thread's id must be printable text; got {thread_id!r}.")
    scope = id(checkpointer.storage) if isinstance(checkpointer, InMemorySaver) else ""
    lease_name = hashlib.sha256(f"{thread_id}\0{namespace}\0{scope}".encode(errors="replace")).hexdigest()[:24]
    is_ours = options.served or isinstance(checkpointer, ThreadedSaver)
    return ThreadRef(thread_id, lease_name, own_checkpointer=is_ours and not namespace)


def _with_somewhere_to_go(
    given: Any, checkpointer: BaseCheckpointSaver[Any], options: GraphOptions, config: RunnableConfig
) -> Any:
    """LangGraph drops an answer that no interrupt waits for, as after a pause. One in words is a message."""
    is_answer = isinstance(given, Command) and given.resume is not None
    if is_answer and options.served and type(checkpointer).get_tuple is BaseCheckpointSaver.get_tuple:
        checkpointer = checkpointer_on(open_database(options.settings()))  # the server's wrapper is async only
    if given is None or is_answer:
        with suppress(NotImplementedError):  # the caller's checkpointer may be async only
            saved = checkpointer.get_tuple(config)
            if given is None and not saved:
                raise Refused('This thread is new, so it needs {"objective": …} or {"messages": …}.')
            if is_answer and not (saved and interrupts_of(saved)):
                if not isinstance(given.resume, str):
                    raise Refused("No question waits for this answer. If the goal is stopped, send: /goal resume")
                return {"messages": [HumanMessage(given.resume)]}
    return given


def _forwarded(given: Any, journal: Journal | None, thread: ThreadRef, options: GraphOptions) -> AnyGraph:
    """Pass a `/goal` command to the run that holds the thread, and answer in the shape of this graph's output."""
    busy = ThreadBusy(f"Thread {thread.thread_id} is being run elsewhere. Use `say`, `pause` or `watch` on it.")
    if not (journal and isinstance(given, dict) and "objective" not in given and len(given["messages"]) == 1):
        raise busy
    order = commands.parse(given["messages"][0].text, journal.view().goal)
    if commands.starts_work(order) or order.verb == "rollback":
        raise busy
    if not commands.is_answered_at_once(order):
        journal.post(order)
        order = Order("status")
    goal, question, _ = journal.view()
    redact = options.redactor(workspace=journal.workspace)
    text = StoredThread(journal, options.settings()).answer(order, goal, question, redact)
    reply: dict[str, Any] = {"messages": [AIMessage(text)], "goal": goal or {}}
    graph = StateGraph(Output).add_node("intake", lambda state: reply).add_edge(START, "intake")
    return graph.compile(checkpointer=False)
