"""Budgets: reading them, showing them, and how much of a request fits in one."""

import math
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, cast

from goalgraph.rules.errors import Refused
from goalgraph.rules.goal import Goal, Limit, Limits, stopped
from goalgraph.rules.units import parse_count, parse_dollars, parse_seconds, show_dollars, show_seconds

LIMITS: dict[Limit, Callable[[object], float]] = {
    "max_turns": parse_count,
    "max_tokens": parse_count,
    "max_cost": parse_dollars,
    "max_time": parse_seconds,
}
NO_LIMITS = Limits(max_turns=None, max_tokens=None, max_cost=None, max_time=None)

_JUDGMENT_SHARE = 0.08
"""The part of a budget that the worker leaves for a last judgment; small enough that most of it buys work."""
_SMALLEST_JUDGMENT_TOKENS = 9_000
_LARGEST_JUDGMENT_SHARE = 0.15


class Amount(NamedTuple):
    tokens: int = 0
    dollars: float = 0.0

    def plus(self, other: "Amount", sign: int = 1) -> "Amount":
        return Amount(self.tokens + sign * other.tokens, self.dollars + sign * other.dollars)


class Budget(NamedTuple):
    """Limits, and what counts against them."""

    limits: Limits
    committed: Amount
    """Receipts, and the reservations of requests that will get none."""
    in_flight: Amount
    group: str | None = None
    """Whose they are, if not the goal's own."""


class Rates(NamedTuple):
    """The most that one token can cost, in dollars."""

    input: float = 0.0
    output: float = 0.0

    def at_least(self, other: "Rates") -> "Rates":
        return Rates(max(self.input, other.input), max(self.output, other.output))


def with_limits(limits: Limits, changes: Mapping[str, Any]) -> Limits:
    """Only the four limits, with `changes` read and applied; 0 removes one."""
    result = {name: limits[name] for name in LIMITS}
    for key, value in changes.items():
        name = cast(Limit, key.replace("-", "_"))
        if name not in LIMITS:
            raise Refused(f"Unknown limit {key!r}. The limits are {', '.join(LIMITS)}.")
        try:
            result[name] = LIMITS[name](0 if value is None else value) or None
        except ValueError as expected:
            raise Refused(f"{name} must be {expected}; got {value!r}.") from None
    return cast(Limits, result)


def limits_among(settings: Mapping[str, Any]) -> dict[str, Any]:
    return {name: settings[name] for name in LIMITS if name in settings}


def all_but_limits(settings: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in settings.items() if name not in LIMITS}


def show_limit(name: Limit, value: float) -> str:
    amount = show_dollars(value) if name == "max_cost" else show_seconds(value) if name == "max_time" else f"{value:,}"
    return f"{name}={amount}"


def show_limits(limits: Limits) -> str:
    return " ".join(show_limit(name, value) for name in LIMITS if (value := limits[name])) or "none"


def used_up(goal: Goal) -> Limit | None:
    if goal["max_turns"] and goal["turns_used"] >= goal["max_turns"]:
        return "max_turns"
    if goal["max_time"] and goal["usage"]["active_seconds"] >= goal["max_time"]:
        return "max_time"
    for name in LIMITS:
        if goal["stop_cause"] == name and 0 < (goal[name] or 0) <= (goal["capped_at"] or 0):
            return name
    return None


def capped(goal: Goal, limit: Limit) -> Goal:
    """By a limit of its own, or by one of the group that `capped_by` names."""
    if goal["capped_by"]:
        reason, value = f"The budget {limit} that all of {goal['capped_by']} share is used up.", None
    else:
        reason, value = f"The budget {show_limit(limit, goal[limit] or 0)} is used up.", goal[limit]
    if limit in ("max_tokens", "max_cost"):
        reason += " The most that the next request could take does not fit in what is left."
    return stopped(goal, "capped", reason, limit) | {"capped_at": value}


def reply_room(limits: Limits, spent: Amount, prompt: int, rates: Rates, share: float = 1) -> tuple[float, Limit]:
    """The longest reply that `share` of the budget still pays for after this prompt, and the limit that sets it."""
    by_tokens = by_cost = math.inf
    if limits["max_tokens"]:
        by_tokens = limits["max_tokens"] * share - spent.tokens - prompt
    if limits["max_cost"]:
        left = limits["max_cost"] * share - spent.dollars - prompt * rates.input
        by_cost = left / rates.output if rates.output else math.copysign(math.inf, left)
    return (by_tokens, "max_tokens") if by_tokens <= by_cost else (by_cost, "max_cost")


def judgment_share(limits: Limits) -> float:
    """More of a budget so small that the usual share would not admit the judge's request."""
    needed = _SMALLEST_JUDGMENT_TOKENS / (limits["max_tokens"] or math.inf)
    return min(max(_JUDGMENT_SHARE, needed), _LARGEST_JUDGMENT_SHARE)
