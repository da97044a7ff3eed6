"""`judge`: runs the checks, asks for a verdict, enforces the checklist, and applies the stop rules."""

import time
from typing import NamedTuple

from goalgraph.nodes.checks import digest_now, review_workspace, run_checks
from goalgraph.nodes.goals import put_away
from goalgraph.nodes.step import Step
from goalgraph.nodes.verdict import ask_judge
from goalgraph.rules import proof, questions
from goalgraph.rules.evidence import digest
from goalgraph.rules.goal import Goal, is_decided_by_check, is_live, open_items, stopped
from goalgraph.rules.limits import capped
from goalgraph.rules.stops import JUDGE_FAILURES, Patience, apply_stop_rules, count_turn
from goalgraph.rules.submissions import Verdict
from goalgraph.rules.text import one_line
from goalgraph.rules.thread import Question
from goalgraph.runtime.inquiry import Unusable
from goalgraph.store.journal import with_orders


class Outcome(NamedTuple):
    goal: Goal
    question: Question | None


def judge(step: Step) -> None:
    goal = before = step.goal
    assert goal and before
    if check := _unapproved_check(step, goal):
        return step.park(questions.about_check(check))

    is_due, jobs = _is_due(step, goal), step.run.jobs.running(goal["id"])
    step.goal = goal = run_checks(step, goal) if is_due else goal
    if not is_due or _is_failing_candidate(step, goal):
        unjudged = _outcome(step, before, goal, None)
        if unjudged.goal["stop_cause"] not in ("idle", "stalled"):
            return _commit(step, unjudged)
        step.goal = goal = goal if is_due else run_checks(step, goal)

    goal, changes = review_workspace(step, goal)
    try:
        verdict, seen = ask_judge(step, goal, changes)
    except Unusable as failure:
        return _count_failure(step, goal, failure)
    goal = proof.after_verdict(goal, verdict, seen)
    if verdict.met:
        if jobs and not step.run.jobs.running(goal["id"]):
            return None  # a job ended meanwhile, so the checks may have seen work that it went on to change
        goal, _ = review_workspace(step, goal)
    return _commit(step, _outcome(step, before, proof.without_stale_ticks(goal, digest_now(step)), verdict))


def _unapproved_check(step: Step, goal: Goal) -> str | None:
    waiting = (it["check"] for it in goal["checklist"] if it["check"] and not (it["check_approved"] or it["waived"]))
    return next(waiting, None) if step.settings.permissions == "ask" else None


def _is_due(step: Step, goal: Goal) -> bool:
    has_new_plan = _finished_plan(goal) not in ("", step.thread["judged_plan"])
    return not _awaits_a_claim(step, goal) or step.turn["claimed"] or has_new_plan


def _awaits_a_claim(step: Step, goal: Goal) -> bool:
    """A turn in which the user spoke is judged without one, since what they said may be "stop"."""
    turn = step.turn
    is_demanded = turn["kind"] == "verify" or turn["interjected"] or turn["last_chance"] or goal["judge_parse_failures"]
    return goal["judge_when"] == "on_claim" and not is_demanded


def _is_failing_candidate(step: Step, goal: Goal) -> bool:
    return _awaits_a_claim(step, goal) and any(is_decided_by_check(item) for _, item in open_items(goal))


def _finished_plan(goal: Goal) -> str:
    todos = goal["todos"]
    return digest(str(todos))[:8] if todos and all(todo["done"] for todo in todos) else ""


def _outcome(step: Step, before: Goal, goal: Goal, verdict: Verdict | None) -> Outcome:
    run, turn = step.run, step.turn
    jobs = [f"{job.id} (`{one_line(job.command, 60)}`)" for job in run.jobs.running(goal["id"])]
    gaps = proof.missing(goal, jobs)
    is_met = bool(verdict and verdict.met and not gaps)
    unknown = list(run.unknown.values()) if step.settings.on_unknown == "ask" else []
    reason = verdict.reason.strip() if verdict else "It was not judged this turn."
    goal = step.metered(goal) | {"last_reason": " ".join([reason, *gaps]).strip()}

    question = questions.about_effects(unknown) if is_met and unknown else None
    if not is_met:
        goal, question = _with_question(step, goal, verdict)

    goal, progressed = proof.measure_progress(before, goal)
    acted = turn["acted"] or (run.crew.has_own_worker and step.thread["changed"])
    goal = count_turn(goal, turn | {"acted": acted}, progressed=progressed, changed=step.thread["changed"])
    return Outcome(_stop_rules(step, goal, proven=is_met and not unknown, asking=question is not None), question)


def _with_question(step: Step, goal: Goal, verdict: Verdict | None) -> Outcome:
    """One that `verify` set aside is asked again, unless the judge has a new one that cannot wait."""
    unanswered = step.turn.get("unanswered")
    if not (verdict and verdict.need_user and verdict.question.strip()) or (unanswered and not verdict.only_user):
        return Outcome(goal, unanswered)
    asked = questions.from_model("judge", verdict.question, [(it.label, it.description) for it in verdict.options])
    interval = step.settings.question_interval
    return Outcome(*questions.pose(goal, asked, only_user=verdict.only_user, now=time.time(), interval=interval))


def _stop_rules(step: Step, goal: Goal, *, proven: bool = False, asking: bool = False) -> Goal:
    patience = Patience(step.settings.idle_turns, step.settings.stall_turns, step.settings.churn_turns)
    letters = step.run.journal.letters()
    goal = with_orders(goal, [letter.order for letter in letters if letter.order.verb == "budget"])
    return apply_stop_rules(goal, patience, proven=proven, asking=asking, blocked=step.turn["blocked"])


def _commit(step: Step, outcome: Outcome) -> None:
    goal, question = outcome
    if not is_live(goal) and any(letter.order.verb == "waive" for letter in step.run.journal.letters()):
        return  # it may have waived what the goal would stop for, so the work is judged again
    if goal["status"] == "achieved":
        if step.halt.is_set() or step.run.steering.cancelled.is_set():
            return
        if not step.run.journal.conclude(goal | {"running": False, "phase": "waiting"}, step.thread["taken"]):
            return  # what has arrived is applied first, and the work is judged again after it
    elif is_live(goal) and (limit := step.turn["last_chance"]) and step.goal and goal[limit] == step.goal[limit]:
        goal = capped(goal, limit)
    elif (is_live(goal) or "unanswered" in step.turn) and step.thread["pause_after_verify"]:
        goal = stopped(goal, "paused", "Verified, and still paused.")
    step.goal = goal
    step.thread |= {"turn": None, "pause_after_verify": False, "judged_plan": _finished_plan(goal)}
    step.run.tell(f"{'Met' if goal['status'] == 'achieved' else 'Not met'}. {goal['last_reason']}".strip(), "verdict")
    if question:
        step.park(question)
    if goal["status"] == "achieved":
        put_away(step)


def _count_failure(step: Step, goal: Goal, failure: Unusable) -> None:
    """The turn stays ended, so only the judge is tried again."""
    step.run.tell(f"The judge gave no usable verdict. {failure}")
    step.goal = goal | {"judge_parse_failures": goal["judge_parse_failures"] + 1}
    if step.goal["judge_parse_failures"] >= JUDGE_FAILURES:
        step.goal = _stop_rules(step, step.goal | {"last_reason": goal["last_reason"] or str(failure)})
