"""Checking what a member is to do, whether that comes from a batch file or from a caller."""

from collections.abc import Mapping
from itertools import cycle, islice
from typing import Any

from goalgraph.graph.inputs import checked_input
from goalgraph.redaction import Redactor
from goalgraph.rules.errors import Refused
from goalgraph.rules.groups import Task
from goalgraph.rules.limits import LIMITS
from goalgraph.settings.parsers import parse_list

GOAL_KEYS = ("checks", "hidden_checks", "hide", "criteria", "protect", "minimize", "maximize", "target")
MOST_AT_ONCE = 32
"""Of attempts, and of a batch's jobs. Each has processes, open files and a connection of its own."""


def new_task(name: str, given: Mapping[str, Any], redact: Redactor) -> Task:
    """A limit that `given` lacks is none, since those of the settings are the whole group's."""
    goal = {key: given[key] for key in ("objective", *GOAL_KEYS, *LIMITS) if key in given}
    checked = checked_input(dict.fromkeys(LIMITS, 0) | goal, redact, nested=False)
    del checked["messages"]
    return Task(name=name, input=checked, settings={}, attempts=_attempts(given), after=[], digest="")


def _attempts(given: Mapping[str, Any]) -> list[str | None]:
    """The models take turns if there are fewer of them than attempts."""
    try:
        models = parse_list(given.get("attempt_models") or ())
    except ValueError:
        raise Refused("attempt_models must be a list of models' names.") from None
    asked = given.get("attempts")
    if asked is None and not models:
        return []
    number = count_of("attempts", len(models) if asked is None else asked, MOST_AT_ONCE)
    if len(models) > number:
        raise Refused(f"There are {len(models)} attempt_models for {number} attempts.")
    return list(islice(cycle(models or [None]), number))


def count_of(name: str, value: object, most: int) -> int:
    if str(value) not in map(str, range(1, most + 1)):
        raise Refused(f"{name} must be a whole number from 1 to {most}; got {value!r}.")
    return int(str(value))
