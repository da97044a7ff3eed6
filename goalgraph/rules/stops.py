"""The stop rules, as one table, and the counters that they read."""

from collections.abc import Callable
from typing import NamedTuple

from goalgraph.rules.goal import Goal, Status, StopCause, stopped
from goalgraph.rules.limits import capped, used_up
from goalgraph.rules.metric import try_of_last_turn
from goalgraph.rules.text import count
from goalgraph.rules.turn import Turn

JUDGE_FAILURES = 3
BLOCKER_REPORTS = 3


class Patience(NamedTuple):
    """How many continuations, or model calls, each rule allows; 0 switches it off."""

    idle_turns: int
    stall_turns: int
    churn_turns: int
    churn_steps: int = 0


class Situation(NamedTuple):
    """What the stop rules look at after a judgment."""

    goal: Goal
    patience: Patience
    proven: bool
    asking: bool
    blocked: bool


class StopRule(NamedTuple):
    """One row of the table. `when` and `go_on_with` are for the manual."""

    when: str
    status: Status
    cause: StopCause | None
    go_on_with: str
    holds: Callable[[Situation], object]
    reason: Callable[[Goal], str | None]


STOP_RULES = (
    StopRule(
        "proven met",
        "achieved",
        None,
        "`report`",
        holds=lambda now: now.proven,
        reason=lambda goal: "The goal is met, with proof.",
    ),
    StopRule(
        "a question",
        "waiting_user",
        None,
        "`answer`",
        holds=lambda now: now.asking,
        reason=lambda goal: None,
    ),
    StopRule(
        "the worker reported a blocker three turns running",
        "blocked",
        None,
        "`answer`",
        holds=lambda now: now.blocked and now.goal["blocker"],
        reason=lambda goal: goal["blocker"] and f"The worker is blocked: {goal['blocker']['reason']}",
    ),
    StopRule(
        "three judgments in a row gave no usable verdict",
        "error",
        "judge_failed",
        "`resume --judge-model …`",
        holds=lambda now: now.goal["judge_parse_failures"] >= JUDGE_FAILURES,
        reason=lambda goal: (
            f"The judge gave no usable verdict {JUDGE_FAILURES} times running; try another judge_model."
        ),
    ),
    StopRule(
        "`idle_turns` continuations without a tool call",
        "error",
        "idle",
        "`answer`, `resume`",
        holds=lambda now: 0 < now.patience.idle_turns <= now.goal["idle_rounds"],
        reason=lambda goal: "The worker stopped calling tools, with the goal unmet.",
    ),
    StopRule(
        "`stall_turns` continuations without progress or a changed file",
        "error",
        "stalled",
        "`answer`, `resume`",
        holds=lambda now: 0 < now.patience.stall_turns <= now.goal["stall_rounds"],
        reason=lambda goal: f"{count(goal['stall_rounds'], 'turn')} in a row made no progress and changed no file.",
    ),
    StopRule(
        "`churn_turns` continuations without progress",
        "error",
        "stalled",
        "`answer`, `resume`",
        holds=lambda now: 0 < now.patience.churn_turns <= now.goal["churn_rounds"],
        reason=lambda goal: f"{count(goal['churn_rounds'], 'turn')} in a row made no progress.",
    ),
    StopRule(
        "`churn_steps` of the worker's model calls without progress",
        "error",
        "stalled",
        "`answer`, `resume`",
        holds=lambda now: 0 < now.patience.churn_steps <= now.goal["churn_calls"],
        reason=lambda goal: f"{count(goal['churn_calls'], 'step')} in a row made no progress (churn_steps).",
    ),
    StopRule(
        "a budget is used up; `stop_cause` names it",
        "capped",
        None,
        "`budget`, then `resume`",
        holds=lambda now: used_up(now.goal),
        reason=lambda goal: None,
    ),
)


def apply_stop_rules(goal: Goal, patience: Patience, *, proven: bool, asking: bool, blocked: bool) -> Goal:
    """The goal after a judgment. The first rule that holds decides; if none does, it stays active."""
    situation = Situation(goal, patience, proven, asking, blocked)
    for rule in STOP_RULES:
        if not rule.holds(situation):
            continue
        if rule.status == "capped" and (limit := used_up(goal)):
            return capped(goal, limit)
        return stopped(goal, rule.status, rule.reason(goal), rule.cause)
    return goal


def count_turn(goal: Goal, turn: Turn | None, *, progressed: bool, changed: bool) -> Goal:
    """Only continuations count against the worker. A judgment outside a turn can only reset the counters.

    A measured try is neither idle nor a stall, however many steps it took: only `churn_turns` bounds tries.
    """
    if turn and (attempt := try_of_last_turn(goal)):
        churn = 0 if progressed or attempt["new_best"] else goal["churn_rounds"] + 1
        return goal | {"idle_rounds": 0, "stall_rounds": 0, "churn_rounds": churn, "churn_calls": 0}
    step = int(turn is not None and turn["kind"] == "continuation")
    return goal | {
        "idle_rounds": 0 if turn and turn["acted"] else goal["idle_rounds"] + step,
        "stall_rounds": 0 if progressed or changed else goal["stall_rounds"] + step,
        "churn_rounds": 0 if progressed else goal["churn_rounds"] + step,
        "churn_calls": 0 if progressed else goal["churn_calls"] + (turn["steps"] if turn else 0),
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
        "churn_calls": 0,
        "measured_rounds": 0,
    }


def report_blocker(goal: Goal, reason: str) -> tuple[Goal, int]:
    """The goal with this report noted, and how many consecutive turns have now reported a blocker."""
    turn, last, reports = goal["turns_used"], goal["blocker"], 1
    if last and turn - last["turn"] <= 1:
        reports = last["reports"] + turn - last["turn"]
    return goal | {"blocker": {"reason": reason, "turn": turn, "reports": reports}}, reports
