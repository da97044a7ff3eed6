"""`check`: runs the checks and scans for tampering. Under `on_claim`, a turn may end here without a verdict."""

from goalgraph.control.decisions import facts_of, put_into_effect
from goalgraph.control.tries import check_try
from goalgraph.judging.baseline import wait_for_baseline
from goalgraph.judging.checks import review_workspace, run_checks, unapproved_check
from goalgraph.rules import questions
from goalgraph.rules.decision import decide, needs_a_verdict, needs_checks
from goalgraph.runtime.run import Examination
from goalgraph.runtime.step import Step


def check(step: Step) -> None:
    if step.position["at"] == "judging" or (step.goal and step.run.baseline.of(step.goal)):
        wait_for_baseline(step)  # a `verify` before any work needs none
    goal, ended = step.goal, step.position
    assert goal and (ended["at"] == "judging" or ended["at"] == "verifying")
    if goal["refinement"] == "pending":
        step.interruption = "the spec is due"
        return
    if command := unapproved_check(step, goal):
        step.park(questions.about_check(command))
        return

    if goal["metric"]:
        check_try(step, ended)
        return

    had_jobs = bool(step.run.jobs.running(goal["id"]))
    is_candidate = needs_checks(goal, ended, step.thread["judged_plan"])
    if is_candidate:
        step.goal = goal = run_checks(step, goal)
    if not (is_candidate and needs_a_verdict(goal, ended)):
        decision = decide(step.metered(goal), ended, None, facts_of(step, goal))
        # No goal stops as idle or stalled without the judge having seen it.
        if decision and decision.goal["stop_cause"] not in ("idle", "stalled"):
            put_into_effect(step, decision)
            return
        if not is_candidate:
            step.goal = goal = run_checks(step, goal)
    step.goal, changes = review_workspace(step, goal)
    step.run.examination = Examination(changes, had_jobs)
