"""How a goal stands, in plain words. The command line has the record's own names, which scripts match."""

import re

from goalgraph.rules import describe
from goalgraph.rules.goal import Goal

_PLAIN = {
    "waiting_user": "waiting for you",
    "active (working)": "working",
    "active (waiting)": "working",
    "active (verifying)": "verifying",
    "active (not running)": "interrupted",
    "capped": "out of budget",
    "error": "failed",
}
_CAUSES = {
    "max_turns": "out of turns",
    "max_tokens": "out of tokens",
    "max_cost": "at its cost limit",
    "max_time": "out of time",
    "judge_failed": "stopped, since the judge failed",
    "idle": "stopped, since the worker does nothing",
    "stalled": "stopped without progress",
    "provider": "stopped, since the model failed",
    "cancelled": "interrupted",
    "breakpoint": "stopped at a breakpoint",
    "storage": "stopped, since storage failed",
    "workspace": "stopped, since its folder is gone",
    "setup": "stopped, since the setup failed",
}
_STANDING_IN_A_SENTENCE = re.compile(r"(?<=^Goal )\w+( \([\w ]+\))?(?=\.)")


def plain(standing: str) -> str:
    """For a status, with or without its cause in brackets."""
    cause = standing.partition(" (")[2].removesuffix(")")
    return _PLAIN.get(standing) or _CAUSES.get(cause, standing)


def standing_of(goal: Goal) -> str:
    return plain(describe.standing(goal))


def reworded(outcome: str) -> str:
    """For the runtime's words that begin as "Goal active (provider)." does."""
    return _STANDING_IN_A_SENTENCE.sub(lambda found: plain(found[0]), outcome)
