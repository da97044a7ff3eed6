"""What `edit`, `add`, `budget` and `waive` do to the goal record. Each raises Refused if its argument is wrong."""

import re

from goalgraph.rules.errors import Refused
from goalgraph.rules.goal import Goal, Item, check_item, checked_text, new_item, stopped
from goalgraph.rules.limits import with_limits
from goalgraph.rules.markers import SECRET, SECRET_IN_A_CHECK
from goalgraph.rules.metric import fully_briefed
from goalgraph.rules.stops import revived

_MAX_ITEMS = 200


def edited(goal: Goal, text: str) -> Goal:
    kept = [_unticked(item) for item in goal["checklist"] if item["source"] == "user"]
    goal = revived(goal) | {
        "revision": goal["revision"] + 1,
        "text": checked_text(text),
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
    return stopped(fully_briefed(goal), "paused", "Paused after an edit.")


def _unticked(item: Item) -> Item:
    """What is known of its check stays."""
    if item["measured"]:
        return item | {"waived": False}
    fresh = new_item(item["text"], "user", item["check"])
    return fresh | {"hidden": item["hidden"], "before": item["before"], "failed_on": item["failed_on"]}


def with_item_added(goal: Goal, text: str) -> Goal:
    """At the end, so that the other items keep their numbers."""
    if len(goal["checklist"]) >= _MAX_ITEMS:
        raise Refused(f"A checklist has {_MAX_ITEMS} items at most.")
    check = re.fullmatch(r"--check(?:[\s=]\s*(.*))?", text, re.DOTALL)
    if not check:
        item = new_item(checked_text(re.sub(r"^--\s+", "", text)), "user")
    elif not check[1] or "\0" in check[1]:
        raise Refused("Give the command after --check, such as: add --check pytest -q")
    elif SECRET in check[1]:
        raise Refused(SECRET_IN_A_CHECK)
    else:
        item = check_item(checked_text(unquoted(check[1])))
    return goal | {"checklist": [*goal["checklist"], item]}


def with_budget(goal: Goal, text: str) -> Goal:
    pairs = text.split()
    if not pairs or not all("=" in pair for pair in pairs):
        raise Refused("Give each limit as KEY=VALUE, such as: budget max_turns=10 max_cost=2")
    return {**goal, **with_limits(goal, dict(pair.split("=", 1) for pair in pairs))}


def waived(goal: Goal, target: str) -> Goal:
    if not target.isdecimal():
        return _with_path_waived(goal, target)
    items, number = list(goal["checklist"]), int(target)
    if not 1 <= number <= len(items):
        raise Refused(f"There is no item {number}: the checklist has {len(items)}.")
    items[number - 1] = items[number - 1] | {"waived": True}
    return goal | {"checklist": items}


def unquoted(text: str) -> str:
    """Without quotes that stand around the whole of it."""
    quoted = re.fullmatch(r"""(["'])((?:(?!\1).)*)\1""", text, re.DOTALL)
    return quoted[2] if quoted else text


def _with_path_waived(goal: Goal, target: str) -> Goal:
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
