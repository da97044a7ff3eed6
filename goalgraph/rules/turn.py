"""A turn: the worker calling tools until it answers without one."""

from itertools import zip_longest
from typing import Literal, NotRequired

from typing_extensions import TypedDict

LAST_ROUND = 5
"""A cycle of calls that gives the same results this many times running ends the turn."""
WARNED_ROUND = 3
_LONGEST_CYCLE = 8


class Turn(TypedDict):
    """What has happened in a turn so far."""

    kind: Literal["user", "continuation"]
    steps: int
    acted: bool
    """Whether the worker called a tool."""
    recent_results: list[str]
    """Digests of the last calls with their results, newest first."""
    echoes: list[int]
    """At place N, how many results in a row have equalled the one that came N + 1 calls before."""
    interjected: bool
    """Whether the user spoke while it ran."""
    reported: Literal["complete", "blocked", "impossible"] | None
    """What the worker last said of the goal through `update_goal`, if that was accepted."""
    contradiction: NotRequired[str]
    """Why it calls the goal impossible."""


def new_turn(kind: Literal["user", "continuation"]) -> Turn:
    return Turn(kind=kind, steps=0, acted=False, recent_results=[], echoes=[], interjected=False, reported=None)


def after_result(turn: Turn, call_and_result: str) -> Turn:
    earlier = zip_longest(turn["recent_results"], turn["echoes"], fillvalue=0)
    echoes = [int(echo) + 1 if result == call_and_result else 0 for result, echo in earlier]
    recent = [call_and_result, *turn["recent_results"]][:_LONGEST_CYCLE]
    return turn | {"acted": True, "recent_results": recent, "echoes": echoes}


def rounds(turn: Turn) -> int:
    """How many times running the last call, or the last few, have given the same results."""
    return max((1 + echo // length for length, echo in enumerate(turn["echoes"], 1)), default=1)


def contradiction_in(turn: Turn) -> str | None:
    return turn.get("contradiction") if turn["reported"] == "impossible" else None


def interjected(turn: Turn) -> Turn:
    """The user's words make a turn theirs, with all its steps before it again."""
    return turn | {"kind": "user", "steps": 0, "echoes": [], "interjected": True}
