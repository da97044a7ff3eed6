"""The graph's state. Every checkpoint copies every plain channel, so the three that last are stored as deltas."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Annotated, Any, Literal

from langchain_core.messages import AnyMessage, BaseMessage, RemoveMessage, convert_to_messages
from langgraph.channels import EphemeralValue
from langgraph.channels.delta import DeltaChannel
from langgraph.graph.message import REMOVE_ALL_MESSAGES
from typing_extensions import TypedDict

from goalgraph.rules.goal import Goal
from goalgraph.rules.position import Standing, standing
from goalgraph.rules.thread import Thread
from goalgraph.rules.upgrade import upgrade

_WRITES_BETWEEN_SNAPSHOTS = 1_000


def merge_messages(messages: Sequence[BaseMessage], writes: Sequence[Any]) -> list[BaseMessage]:
    """Add, replace or remove by id. A stored write is replayed on every load, so a bad one must not raise."""
    merged: dict[object, BaseMessage] = {message.id or object(): message for message in messages}
    for given in (it for write in writes for it in (write if isinstance(write, list) else [write])):
        with suppress(ValueError, NotImplementedError, KeyError, TypeError):
            message = given if isinstance(given, BaseMessage) else convert_to_messages([given])[0]
            if not isinstance(message, RemoveMessage):
                merged[message.id or object()] = message
            elif message.id == REMOVE_ALL_MESSAGES:
                merged.clear()
            else:
                merged.pop(message.id, None)
    return list(merged.values())


def merge_fields(record: Mapping[str, Any], writes: Sequence[Any]) -> dict[str, Any]:
    """A write holds the fields that changed. One that states a format is a whole record."""
    merged: dict[str, Any] = {}
    for fields in (record, *writes):
        if isinstance(fields, Mapping):
            merged = dict(fields) if "format" in fields else merged | dict(fields)
    return merged


def _record() -> DeltaChannel[Any]:
    return DeltaChannel(merge_fields, dict, snapshot_frequency=_WRITES_BETWEEN_SNAPSHOTS)


class Conversation(TypedDict, total=False):
    """The messages, less those that a summary has replaced."""

    messages: Annotated[list[AnyMessage], DeltaChannel(merge_messages, snapshot_frequency=_WRITES_BETWEEN_SNAPSHOTS)]


class GoalInput(TypedDict, total=False):
    """A goal with what belongs to it. These last one step, so the next goal inherits nothing."""

    objective: Annotated[str, EphemeralValue]
    checks: Annotated[list[str], EphemeralValue]
    hidden_checks: Annotated[list[str], EphemeralValue]
    hide: Annotated[list[str], EphemeralValue]
    criteria: Annotated[list[str], EphemeralValue]
    protect: Annotated[list[str], EphemeralValue]
    minimize: Annotated[str, EphemeralValue]
    maximize: Annotated[str, EphemeralValue]
    target: Annotated[float | str, EphemeralValue]
    max_turns: Annotated[int | str, EphemeralValue]
    max_tokens: Annotated[int | str, EphemeralValue]
    max_cost: Annotated[float | str, EphemeralValue]
    max_time: Annotated[float | str, EphemeralValue]


class Input(Conversation, GoalInput, total=False):
    """A goal, or messages."""


class Output(Conversation, total=False):
    """What a run returns."""

    goal: Annotated[Goal, _record()]


class State(Input, Output, total=False):
    """All that the nodes share."""

    thread: Annotated[Thread, _record()]
    interruption: Annotated[str, EphemeralValue]
    """Why the last step did not lead where it usually does: a command, a stop, a fault."""


def where(state: State) -> Standing | Literal["interrupted"]:
    """What the routers go by."""
    goal, thread = upgrade(state)
    if state.get("interruption") or not thread:
        return "interrupted"
    return standing(goal, thread["position"])
