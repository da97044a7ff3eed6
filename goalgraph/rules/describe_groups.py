"""A batch, or a goal's attempts, in words: the same on every surface."""

import os
import re
import shlex
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from goalgraph.rules import describe
from goalgraph.rules.goal import Goal, tally
from goalgraph.rules.groups import GroupView, Member, as_one_goal, is_waiting, proven, status_of
from goalgraph.rules.limits import show_limits
from goalgraph.rules.metric import show_metric, show_number
from goalgraph.rules.report import inline, moved_refs_section
from goalgraph.rules.text import count, one_line
from goalgraph.rules.units import show_dollars, show_seconds


def as_json(view: GroupView) -> dict[str, Any]:
    record = {"name": view.group["name"], "status": status_of(view), "goals": view.records, "usage": view.usage}
    return record | {"goal": as_one_goal(view)} if view.group["kind"] == "attempts" else record


def standing(view: GroupView) -> str:
    status = status_of(view)
    if status != "active":
        return status
    is_running = view.running or any(goal["running"] for goal in view.records.values())
    return f"active ({'working' if is_running else view.group['stop'] or 'not running'})"


def title(view: GroupView) -> str:
    members = view.group["members"]
    if view.group["kind"] == "batch":
        return f"Batch of {count(len(members), 'goal')}: {os.path.basename(view.group['file'] or '')}"
    return f"{count(len(members), 'attempt')}: {one_line(members[0]['input']['objective'][:500], 48)}"


def headline(view: GroupView) -> str:
    group, total = view.group, len(view.records)
    if group["kind"] == "batch":
        others = Counter(_in_a_word(goal) for goal in view.records.values() if goal["status"] != "achieved")
        rest = "".join(f", {number} {word}" for word, number in others.items())
        return f"Batch {group['name']}: {len(proven(view.records))} of {count(total, 'goal')} achieved{rest}."
    if winner := group["winner"]:
        return f"Goal achieved: attempt {winner} of {total} won."
    return f"Goal {standing(view)}: none of {count(total, 'attempt')} has won."


def _in_a_word(goal: Goal) -> str:
    """A goal that has stalled, or whose setup failed, is still `active`."""
    return "stopped" if goal["status"] == "active" and goal["stop_cause"] else goal["status"].removesuffix("_user")


def table(view: GroupView) -> list[list[str]]:
    """A row of headings, and one for each member. A column that would be empty is left out."""
    first = "Goal" if view.group["kind"] == "batch" else "Attempt"
    headings = [first, "Model", "Status", "Items", "Value", "Turns", "Spend", "Thread", "Note"]
    rows = [_row(view, member) for member in view.group["members"]]
    filled = [place for place in range(len(headings)) if any(row[place] for row in rows)]
    return [[row[place] for place in filled] for row in (headings, *rows)]


def _row(view: GroupView, member: Member) -> list[str]:
    name = member["name"]
    goal = view.records[name]
    done, waived, total = tally(goal)
    has_begun = bool(goal["usage"]["requests"] or goal["turns_used"] or goal["branch"])
    value, again = show_metric(goal), view.group["values"].get(name)
    return [
        name,
        member["settings"].get("model", ""),
        "won" if name == view.group["winner"] else describe.standing(goal),
        f"{done + waived}/{total}" if has_begun else "",
        value if again is None else f"{value}, alone {show_number(again)}",
        str(goal["turns_used"]) if has_begun else "",
        _spend(goal) if has_begun else "",
        member["thread_id"] if has_begun else "",
        one_line(_note(goal), 160),
    ]


def _spend(goal: Goal) -> str:
    usage = goal["usage"]
    tokens = f"{usage['input_tokens'] + usage['output_tokens']:,} tokens"
    known = tokens if usage["cost"] is None else show_dollars(usage["cost"])
    return f"{known} + {usage['unknown_requests']} unknown" if usage["unknown_requests"] else known


def _note(goal: Goal) -> str:
    if goal["status"] == "waiting_user":
        return goal["last_question"] or ""
    return "" if goal["status"] == "achieved" else goal["stop_reason"] or goal["last_reason"] or ""


def show_usage(view: GroupView) -> str:
    spent = f"{count(view.turns, 'turn')}, {show_seconds(view.usage['active_seconds'])} active"
    return f"{spent}, {describe.show_spend(view.usage)}. Limits for all: {show_limits(view.limits)}."


def next_steps(view: GroupView) -> list[str]:
    """The questions that wait, and the commands that go on from here."""
    group, status = view.group, status_of(view)
    name, lines = shlex.quote(group["name"]), []
    for member, goal in view.records.items():
        if is_waiting(goal):
            asked = describe.show_question(view.questions[member]) if member in view.questions else goal["stop_reason"]
            lines += [f"{goal['thread_id']} waits: {asked}", describe.next_step(goal, shell=True) or ""]
    if standing(view) == "active (working)":
        return [*lines, f"Follow it with: goalgraph watch {name}"]
    if status not in ("achieved", "cleared"):
        capped = [goal for goal in view.records.values() if goal["status"] == "capped" and goal["capped_by"]]
        lines.append(
            describe.next_step(capped[0], shell=True) or "" if capped else f"Go on with: goalgraph resume {name}"
        )
    lines.append(f"See the report: goalgraph report {name}")
    if status == "achieved" or (group["kind"] == "batch" and proven(view.records)):
        lines.append(f"Bring the proven work into your files: goalgraph apply {name}")
    return lines


def outcome(view: GroupView) -> str:
    return "\n".join([headline(view), f"Used: {show_usage(view)}", *next_steps(view)])


def report(view: GroupView, proofs: Mapping[str, str], moved_refs: Sequence[str]) -> str:
    """As Markdown. `proofs` holds the members' own reports."""
    headings, *rows = ([inline(cell) for cell in row] for row in table(view))
    lines = [f"## {inline(headline(view))}", ""]
    lines += [f"| {' | '.join(row)} |" for row in (headings, ["---"] * len(headings), *rows)]
    lines += ["", f"Used: {inline(show_usage(view))}", *moved_refs_section(moved_refs)]
    for name, proof in proofs.items():
        title = name if view.group["kind"] == "batch" else f"Attempt {name}"
        lines += ["", f"### {inline(title)}", "", re.sub(r"(?m)^(#{2,4}) ", r"##\1 ", proof).rstrip()]
    return "\n".join(lines) + "\n"
