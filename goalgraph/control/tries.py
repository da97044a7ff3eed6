"""What the nodes do for a goal with a number to improve, before a try and after it."""

from itertools import takewhile

from langchain_core.messages import HumanMessage

from goalgraph.control.decisions import facts_of, put_into_effect
from goalgraph.control.goals import refuse_start
from goalgraph.judging.checks import run_checks, unapproved_check
from goalgraph.judging.kept_state import (
    NEEDS_SNAPSHOTS,
    measure_baseline,
    needs_stock_taken,
    take_stock,
    with_best_confirmed,
)
from goalgraph.judging.open_try import end_jobs, turn_of_open_try
from goalgraph.judging.refiner import wait_for_spec
from goalgraph.judging.tries import Trial, hand_to_the_judge, settle_try, try_out
from goalgraph.judging.undoing import finish_undo
from goalgraph.rules import questions
from goalgraph.rules.decision import Judged, asks_the_user, decide, with_verdict
from goalgraph.rules.errors import Refused
from goalgraph.rules.goal import Goal, is_live, stopped
from goalgraph.rules.position import Judging, Verifying
from goalgraph.rules.tries import fate_of, hangs_on_a_verdict
from goalgraph.rules.verdicts_due import (
    calls_for_the_judge,
    may_stop_unjudged,
    try_needs_a_verdict,
)
from goalgraph.runtime.step import Step


def measure_first(step: Step) -> bool:
    """Whether this step went on the baseline, which is checkpointed before any request or effect."""
    goal = step.open_goal
    if not (goal and goal["metric"] and goal["metric"]["baseline"] is None):
        return False
    try:
        step.goal = measure_baseline(step, goal)
        step.interruption = "the baseline was measured"
    except Refused as refusal:
        refuse_start(step, refusal)
    return True


def prepare_try(step: Step) -> bool:
    """Whether this step went on what must be known before the worker changes anything.

    The spec is waited for, since whether its checks pass can only be learned on files that no try has touched.
    """
    if not (step.open_goal and step.open_goal["metric"]):
        return False
    if measure_first(step):
        return True
    before = _goal(step)
    finish_undo(step)
    wait_for_spec(step)
    goal = _goal(step)
    if is_live(goal) and needs_stock_taken(step, goal) and not step.run.jobs.running(goal["id"]):
        _catch_up_with_the_files(step, goal)
    if step.goal != before or step.question:
        step.interruption = "the next try was prepared"
    return bool(step.interruption)


def tell_the_worker(step: Step) -> None:
    """Of the last try, unless a continuation has. A new message leaves all that a provider has cached as it is."""
    goal = step.open_goal
    if not (goal and goal["metric"] and goal["metric"]["news"]):
        return
    news, unanswered = goal["metric"]["news"], takewhile(lambda it: it.type == "human", reversed(step.messages))
    if not any(news in message.text for message in unanswered):
        step.add(HumanMessage(f"[goal] {news}"), "continuation", "runtime")
    step.goal = goal | {"metric": goal["metric"] | {"news": ""}}


def check_try(step: Step, ended: Judging | Verifying) -> None:
    """The `check` node's work. It leaves an examination only if a verdict is due."""
    step.goal = end_jobs(step, _goal(step))
    finish_undo(step)
    goal, is_checked = _goal(step), False
    if is_live(goal) and not step.run.history.record(goal, step.halt).contents:
        step.goal = stopped(goal, "paused", NEEDS_SNAPSHOTS)
    elif is_live(goal) and (turn := turn_of_open_try(step, goal, step.halt)) is not None:
        is_for_the_judge = calls_for_the_judge(goal, ended)
        trial = try_out(step, goal, turn, is_for_the_judge=is_for_the_judge)
        fate = fate_of(goal, trial.goal, trial.measured)
        if not fate.kept and (is_for_the_judge or hangs_on_a_verdict(goal, trial.goal, trial.measured)):
            hand_to_the_judge(step, trial.goal, trial)
            return
        settle_try(step, trial, fate)
        is_checked = fate.kept
    if not is_live(_goal(step)):
        return
    take_stock(step)
    if try_needs_a_verdict(_goal(step), ended, step.thread["judged_plan"]) or not _end_turn(step, ended, None):
        hand_to_the_judge(step, _goal(step) if is_checked else run_checks(step, _goal(step)), None)


def settle_by_verdict(step: Step, ended: Judging | Verifying, trial: Trial, judged: Judged) -> bool:
    """Whether the try was kept. If not, the verdict is on work that does not stay, and this has dealt with it.

    A try that a question or a `verify` has cut short stays in place, and the next turn goes on with it.
    """
    kept = _goal(step) | {"judge_parse_failures": 0}
    facts = facts_of(step, kept)
    fate = fate_of(kept, with_verdict(trial.goal, judged, facts), trial.measured)
    if fate.kept:
        settle_try(step, trial, fate)
        return True
    step.goal, judged = kept, judged._replace(is_on_kept_work=False)
    if ended["at"] == "verifying" or asks_the_user(kept, ended, judged, facts):
        step.run.tell(f"The try stays in place for now. As it is, it would be undone: {fate.reason}.")
    else:
        settle_try(step, trial, fate)
    if is_live(_goal(step)):
        _end_turn(step, ended, judged)
    return False


def as_the_files_are_now(step: Step, goal: Goal) -> Goal:
    """Before a goal is achieved. The user may have changed them while the judge was at work."""
    step.goal = goal
    take_stock(step)
    return with_best_confirmed(step, _goal(step))


def _end_turn(step: Step, ended: Judging | Verifying, judged: Judged | None) -> bool:
    """Without a verdict on the kept files. False if the goal would stop, and must have one first."""
    goal = _goal(step)
    decision = decide(step.metered(goal), ended, judged, facts_of(step, goal))
    if decision and (may_stop_unjudged(decision.goal) or ended["at"] == "verifying"):
        put_into_effect(step, decision)
        return True
    return False


def _catch_up_with_the_files(step: Step, goal: Goal) -> None:
    """A message can start a turn before the last one is measured. A gain of that one is kept, not put at risk."""
    turn, activity = turn_of_open_try(step, goal, step.halt), step.activity
    is_new_turn = activity["at"] == "working" and activity["turn"]["kind"] == "user" and not activity["turn"]["steps"]
    if turn is not None and not (is_new_turn and turn == goal["turns_used"]):
        return
    if command := unapproved_check(step, goal):
        step.park(questions.about_check(command))
    elif turn is None:
        take_stock(step)
    else:
        trial = try_out(step, goal, turn, is_for_the_judge=False)
        if (fate := fate_of(goal, trial.goal, trial.measured)).kept:
            settle_try(step, trial, fate)


def _goal(step: Step) -> Goal:
    assert step.goal
    return step.goal
