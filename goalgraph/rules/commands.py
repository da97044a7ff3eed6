"""`/goal …`: the one parser, and what each command does to the goal record."""

import re
from typing import Literal, NamedTuple

from goalgraph.rules.errors import Refused
from goalgraph.rules.goal import Goal, checked_text, is_live, is_open, new_item, stopped
from goalgraph.rules.limits import show_limit, used_up, with_limits
from goalgraph.rules.stops import revived

Verb = Literal["say", "set", "status", "pause", "resume", "verify", "clear", "edit", "budget", "waive"]
BARE_VERBS: tuple[Verb, ...] = ("status", "pause", "resume", "verify", "clear")
STARTS_WORK: tuple[Verb, ...] = ("say", "set", "resume", "verify")
CONTROLS: tuple[Verb, ...] = ("pause", "resume", "verify", "edit", "budget", "waive", "clear")


class Order(NamedTuple):
    """One thing that the user said: a command, or with `say` a plain message."""

    verb: Verb
    text: str = ""


def parse(message: str, goal: Goal | None) -> Order:
    command = re.fullmatch(r"\s*/goal(?:\s+(.*))?", message, re.DOTALL)
    if not command:
        return Order("say", message)
    text = (command[1] or "").strip() or "status"
    word, rest = [*text.split(maxsplit=1), ""][:2]
    word = word.lower()
    if word == "--":
        return Order("set", rest)
    for verb in BARE_VERBS:
        if word == verb and not rest:
            return Order(verb)
    if word == "budget" and (rest.startswith(("max_", "max-")) or all("=" in pair for pair in rest.split())):
        return Order("budget", rest)
    if word == "waive" and (target := re.fullmatch(r"(?:item +)?(\S*|\".*\"|'.*')", rest)):
        return Order("waive", target[1].strip("\"'"))
    if word == "edit" and is_open(goal):
        return Order("edit", rest)
    # Scripts without spaces write whole sentences as one word.
    if not rest and is_open(goal) and (word.isascii() or len(word) <= 4):
        raise Refused(f"Unknown command {text!r}. To replace the open goal with it, send: /goal -- {text}")
    return Order("set", text)


def obstacle(verb: Verb, goal: Goal | None) -> str | None:
    """Why this command is not possible now."""
    if verb not in CONTROLS:
        return None
    if goal is None:
        return "this thread has no goal"
    if not is_open(goal):
        return None if (verb, goal["status"]) == ("verify", "achieved") else f"the goal is {goal['status']}"
    if verb in ("resume", "verify") and goal["running"]:
        return "the goal is running"
    if verb == "verify" and goal["awaiting_review"]:
        return "the spec has not been approved yet"
    if verb == "resume" and goal["status"] == "capped" and (limit := used_up(goal)):
        return f"{show_limit(limit, goal[limit] or 0)} is used up; raise it with `budget {limit}=…`"
    return None


def apply(order: Order, goal: Goal | None) -> Goal:
    """The goal after this order. Raises Refused if it is not possible."""
    if reason := obstacle(order.verb, goal):
        raise Refused(f"Cannot {order.verb}: {reason}.")
    assert goal
    match order.verb:
        case "pause":
            return stopped(goal, "paused", "Paused by the user.")
        case "clear":
            return stopped(goal, "cleared", "Cleared by the user.")
        case "resume" | "verify" if is_open(goal) and not is_live(goal):
            return revived(goal)
        case "say" if goal["status"] in ("error", "blocked", "waiting_user", "active"):
            return revived(goal)
        case "edit":
            return stopped(_edited(goal, checked_text(order.text)), "paused", "Paused after an edit.")
        case "budget":
            if not (pairs := order.text.split()) or not all("=" in pair for pair in pairs):
                raise Refused("Give each limit as KEY=VALUE, such as: budget max_turns=10 max_cost=2")
            return {**goal, **with_limits(goal, dict(pair.split("=", 1) for pair in pairs))}
        case "waive":
            return _waived(goal, order.text)
    return goal


def _edited(goal: Goal, text: str) -> Goal:
    kept = [new_item(item["text"], "user", item["check"]) for item in goal["checklist"] if item["source"] == "user"]
    return revived(goal) | {
        "revision": goal["revision"] + 1,
        "text": text,
        "spec": None,
        "refinement": "pending",
        "corrections": [],
        "checklist": kept,
        "todos": [],
        "decisions": [decision for decision in goal["decisions"] if decision["choice"] is not None],
        "watch": [],
        "waived_paths": [],
        "flagged": [],
        "last_reason": None,
        "last_done_count": 0,
        "best_done_count": 0,
    }


def _waived(goal: Goal, target: str) -> Goal:
    items = list(goal["checklist"])
    if target.isdecimal():
        if not 1 <= (number := int(target)) <= len(items):
            raise Refused(f"There is no item {number}: the checklist has {len(items)}.")
        items[number - 1] = items[number - 1] | {"waived": True}
        return goal | {"checklist": items}
    from goalgraph.rules.tamper import matcher, waiver  # pathspec is too slow to import for `status`

    path = target.removeprefix("./")
    names = waiver(goal, [path])
    guarded = [*goal["protect"], *goal["watch"]]
    suspects = [*goal["tampered"], *(flag["path"] for flag in goal["flagged"])]
    is_suspect = any(map(names, suspects))
    if not is_suspect and (meant := [other for other in suspects if other.endswith(f"/{path}")]):
        raise Refused(f"Give the whole path, such as {meant[0]}.")
    is_guarded = path in guarded or (not path.startswith(("/", "~", "..")) and matcher(guarded)(path))
    if not path or not (is_guarded or is_suspect):
        raise Refused(f"Give an item's number, or a protected path relative to the workspace; {target!r} is neither.")
    return goal | {
        "waived_paths": [*goal["waived_paths"], path],
        "tampered": [other for other in goal["tampered"] if not names(other)],
        "flagged": [flag for flag in goal["flagged"] if not names(flag["path"])],
    }
