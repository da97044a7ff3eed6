"""The stop rules, and the counters that they read."""

from typing import NamedTuple

from goalgraph.rules.goal import Goal, stopped
from goalgraph.rules.limits import capped, used_up
from goalgraph.rules.text import count
from goalgraph.rules.thread import Turn

JUDGE_FAILURES = 3
BLOCKER_REPORTS = 3


class Patience(NamedTuple):
    """How many continuations each rule allows; 0 switches it off."""

    idle_turns: int
    stall_turns: int
    churn_turns: int


def apply_stop_rules(goal: Goal, patience: Patience, *, proven: bool, asking: bool, blocked: bool) -> Goal:
    """The goal after a judgment. The first rule that holds decides; if none does, it stays active."""
    if proven:
        return stopped(goal, "achieved", "The goal is met, with proof.")
    if asking:
        return goal | {"status": "waiting_user"}
    if blocked and goal["blocker"]:
        return stopped(goal, "blocked", f"The worker is blocked: {goal['blocker']['reason']}")
    if goal["judge_parse_failures"] >= JUDGE_FAILURES:
        reason = f"The judge gave no usable verdict {JUDGE_FAILURES} times running; try another judge_model."
        return stopped(goal, "error", reason, "judge_failed")
    if 0 < patience.idle_turns <= goal["idle_rounds"]:
        return stopped(goal, "error", "The worker stopped calling tools, with the goal unmet.", "idle")
    if 0 < patience.stall_turns <= goal["stall_rounds"]:
        reason = f"{count(goal['stall_rounds'], 'turn')} in a row made no progress and changed no file."
        return stopped(goal, "error", reason, "stalled")
    if 0 < patience.churn_turns <= goal["churn_rounds"]:
        return stopped(goal, "error", f"{count(goal['churn_rounds'], 'turn')} in a row made no progress.", "stalled")
    if limit := used_up(goal):
        return capped(goal, limit)
    return goal


def count_turn(goal: Goal, turn: Turn, *, progressed: bool, changed: bool) -> Goal:
    """Only continuations count against the worker."""
    step = int(turn["kind"] == "continuation")
    return goal | {
        "idle_rounds": 0 if turn["acted"] else goal["idle_rounds"] + step,
        "stall_rounds": 0 if progressed or changed else goal["stall_rounds"] + step,
        "churn_rounds": 0 if progressed else goal["churn_rounds"] + step,
    }


def revived(goal: Goal) -> Goal:
    return goal | {
        "status": "active",
        "stop_cause": None,
        "stop_reason": None,
        "capped_at": None,
        "blocker": None,
        "judge_parse_failures": 0,
        "idle_rounds": 0,
        "stall_rounds": 0,
        "churn_rounds": 0,
    }


def report_blocker(goal: Goal, reason: str) -> tuple[Goal, int]:
    """The goal with this report noted, and in how many consecutive turns the same blocker was now reported."""
    turn, last, reports = goal["turns_used"], goal["blocker"], 1
    if last and last["reason"].casefold().split() == reason.casefold().split() and turn - last["turn"] <= 1:
        reports = last["reports"] + turn - last["turn"]
    return goal | {"blocker": {"reason": reason, "turn": turn, "reports": reports}}, reports
