"""The Python API: the two graphs, and the calls that wrap them."""

import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from langchain_core.messages import BaseMessage
from langchain_core.runnables import RunnableConfig

from goalgraph.applying import Applied
from goalgraph.graph.build import build_graph
from goalgraph.graph.serving import build_served_graph
from goalgraph.models.messages import origin_of
from goalgraph.night.apply import apply_named
from goalgraph.night.build import build_night_graph, build_served_night_graph
from goalgraph.rules.errors import GoalError, Refused
from goalgraph.rules.goal import Goal, Item, Status, is_open
from goalgraph.rules.usage import Usage
from goalgraph.service import Service
from goalgraph.store.transcript import new_id

__all__ = [
    "Applied",
    "BatchResult",
    "GoalResult",
    "Judgment",
    "apply",
    "batch",
    "build_graph",
    "build_night_graph",
    "build_served_graph",
    "build_served_night_graph",
    "goal",
    "judge",
]


@dataclass(frozen=True)
class GoalResult:
    """How a call of `goal` ended."""

    status: Status
    reply: str
    """The worker's last reply."""
    thread_id: str
    goal: Goal


@dataclass(frozen=True)
class BatchResult:
    """How a call of `batch` ended."""

    status: Status
    """`achieved` if all goals are, else `waiting_user` if any waits, else `capped` if any is, else `error`."""
    name: str
    goals: dict[str, Goal]
    usage: Usage


@dataclass(frozen=True)
class Judgment:
    """What `judge` found. It is true if the goal is met."""

    met: bool
    reason: str
    checklist: list[Item]
    goal: Goal

    def __bool__(self) -> bool:
        return self.met


def goal(
    text: str,
    *,
    checks: Sequence[str] = (),
    hidden_checks: Sequence[str] = (),
    hide: Sequence[str | Path] = (),
    criteria: Sequence[str] = (),
    protect: Sequence[str] = (),
    minimize: str | None = None,
    maximize: str | None = None,
    target: float | None = None,
    attempts: int | None = None,
    attempt_models: Sequence[str] = (),
    context_mode: Literal["isolated", "shared"] = "isolated",
    thread_id: str | None = None,
    **options: Any,
) -> GoalResult:
    """Work on one goal until it ends, parks or stops. `options` are those of `build_graph`.

    `isolated` starts a new thread. `shared` goes on in `thread_id`, with its conversation, unless a goal is open there.
    With `attempts`, that many workers try at once, and the result is the winner's, with the spend of all.
    """
    if context_mode not in ("isolated", "shared") or (context_mode == "shared" and not thread_id):
        raise Refused('context_mode must be "isolated", or "shared" together with a thread_id.')
    given: dict[str, Any] = {"objective": text, "checks": checks, "criteria": criteria, "protect": protect}
    given |= {"hidden_checks": hidden_checks, "hide": hide}
    given |= {"minimize": minimize, "maximize": maximize, "target": target}
    if attempts is not None or attempt_models:
        if context_mode == "shared":
            raise Refused('Each attempt is a new thread, so context_mode cannot be "shared".')
        return _attempt(given | {"attempts": attempts, "attempt_models": attempt_models, "name": thread_id}, options)
    graph = build_graph(**options)
    config = RunnableConfig(configurable={"thread_id": thread_id or new_id()})
    if thread_id and (earlier := graph.get_state(config).values).get("messages"):
        if context_mode == "isolated":
            raise Refused(f'Thread {thread_id} exists. Pass context_mode="shared" to go on in it.')
        if is_open(earlier.get("goal") or None):
            raise Refused(f"Thread {thread_id} has an open goal. Finish or clear it first.")
    try:
        state = graph.invoke(given, config)
    except Refused:
        if context_mode == "isolated" and "checkpointer" not in options:
            storage = {name: value for name, value in options.items() if name in ("home", "database")}
            Service(storage).discard_refused(config["configurable"]["thread_id"])
        raise
    return GoalResult(
        state["goal"]["status"], _last_reply(state["messages"]), state["goal"]["thread_id"], state["goal"]
    )


def _attempt(given: dict[str, Any], options: dict[str, Any]) -> GoalResult:
    state = build_night_graph(**options).invoke(given)
    return GoalResult(state["goal"]["status"], state["goal"]["last_reply"], state["name"], state["goal"])


def batch(file: str | Path, *, jobs: int | None = None, **options: Any) -> BatchResult:
    """Work through a batch file, or go on with it. `options` are those of `build_graph`; limits are for all goals."""
    state = build_night_graph(**options).invoke({"batch": file, "jobs": jobs})
    return BatchResult(state["status"], state["name"], state["goals"], state["usage"])


def apply(name: str, *, force: bool = False, dry_run: bool = False, undo: bool = False, **settings: Any) -> Applied:
    """Merge a worktree's work into your files: a thread's, the winning attempt's, or a batch's. `undo` takes it back.

    Raises Refused for an unproven goal, unless forced. A conflict or a failed check is in the result.
    """
    return apply_named(Service(settings), name, force=force, dry_run=dry_run, undo=undo)


def judge(text: str, *, checks: Sequence[str] = (), criteria: Sequence[str] = (), **settings: Any) -> Judgment:
    """Judge the workspace as it is, under the rules of any judgment. No worker runs, and nothing is stored.

    Raises GoalError if the judge could not give a verdict.
    """
    with tempfile.TemporaryDirectory() as home:
        own = {"home": home, "review": False, "permissions": "auto", "notify": ()}
        model = {"model": settings["judge_model"]} if settings.get("judge_model") else {}
        graph = build_graph(checkpointer=False, **{"refine": False, **model, **settings, **own})
        messages = ["/goal pause", "/goal verify"]  # a paused goal stays paused, so no worker runs
        given = {"objective": text, "checks": checks, "criteria": criteria, "messages": messages}
        record = graph.invoke(given)["goal"]
    if record["stop_cause"] == "judge_failed" or record["last_reason"] is None:
        raise GoalError(record["stop_reason"])
    return Judgment(record["status"] == "achieved", record["last_reason"], record["checklist"], record)


def _last_reply(messages: Sequence[BaseMessage]) -> str:
    for message in reversed(messages):
        if origin_of(message) == "goal":
            break
        if message.type == "ai" and not origin_of(message) and message.text:
            return str(message.text)
    return ""
