"""Gathering the facts that `decide` needs, and putting its decision into effect."""

import time

from goalgraph.control.goals import put_away
from goalgraph.judging.checks import digest_now
from goalgraph.rules import describe
from goalgraph.rules.decision import NOT_JUDGED, Decision, Facts, finished_plan
from goalgraph.rules.goal import Goal
from goalgraph.rules.position import resting
from goalgraph.rules.stops import Patience
from goalgraph.rules.text import one_line
from goalgraph.runtime.step import Step
from goalgraph.runtime.worktree import commit_verdict


def patience_of(step: Step) -> Patience:
    settings = step.settings
    return Patience(settings.idle_turns, settings.stall_turns, settings.churn_turns, settings.churn_steps)


def facts_of(step: Step, goal: Goal) -> Facts:
    run = step.run
    return Facts(
        digest_now=digest_now(step),
        running_jobs=[f"{job.id} (`{one_line(job.command, 60)}`)" for job in run.jobs.running(goal["id"])],
        unknown_effects=list(run.unknown.values()) if step.settings.on_unknown == "ask" else [],
        changed=step.thread["changed"],
        has_own_worker=run.roles.has_own_worker,
        orders=[item.order for item in run.journal.inbox()],
        now=time.time(),
        patience=patience_of(step),
        question_interval=step.settings.question_interval,
    )


def put_into_effect(step: Step, decision: Decision) -> None:
    """A success is dropped if a stop or a message got in first. That is applied, and the work is judged again."""
    goal, question = decision
    is_achieved = goal["status"] == "achieved"
    commit_verdict(step, goal)
    if is_achieved and not _publish_success(step, goal):
        return
    step.goal = goal
    step.position = resting()
    step.thread["judged_plan"] = finished_plan(goal)
    step.restated = ("last_reason",)
    reason = goal["last_reason"] or ""
    if reason.startswith(NOT_JUDGED):
        step.run.tell(reason)
    else:
        step.run.tell(f"{'Met' if is_achieved else 'Not met'}. {reason}".strip(), "verdict")
    if question:
        step.park(question)
    if is_achieved:
        step.reply(describe.outcome(goal, None, shell=False), "stop", f"achieved-{goal['id']}")
        put_away(step)


def _publish_success(step: Step, goal: Goal) -> bool:
    if step.halt.is_set() or step.run.control.cancelled.is_set():
        return False
    return step.run.journal.conclude(goal | {"running": False, "phase": "waiting"}, step.thread["taken"])
