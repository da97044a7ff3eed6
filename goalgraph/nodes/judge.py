"""`judge`: asks for a verdict, and puts into effect what `decide` makes of it."""

from goalgraph.control.decisions import facts_of, patience_of, put_into_effect
from goalgraph.control.tries import as_the_files_are_now, settle_by_verdict
from goalgraph.judging.checks import review_workspace
from goalgraph.judging.inspection import Unusable
from goalgraph.judging.tries import trial_for_the_judge
from goalgraph.judging.verdict import Case, ask_judge
from goalgraph.nodes.check import check
from goalgraph.rules.decision import Judged, after_judge_failure, contradiction_of, decide
from goalgraph.runtime.step import Step


def judge(step: Step) -> None:
    if not step.run.examination:
        check(step)  # the run was taken up at this node, and a check's result never outlasts its run
    examination, step.run.examination = step.run.examination, None
    if not examination:
        return
    goal, ended, changes = step.goal, step.position, examination.changes
    assert goal and (ended["at"] == "judging" or ended["at"] == "verifying")

    case = Case(goal, changes, contradiction_of(ended))
    if trial := trial_for_the_judge(step, goal):
        case = case._replace(goal=trial.goal, open_try=trial.measured)
    try:
        goal, verdict, seen = ask_judge(step, case)
    except Unusable as failure:
        step.run.tell(f"The judge gave no usable verdict. {failure}")
        step.goal = after_judge_failure(goal, str(failure), patience_of(step))
        return
    if trial:
        if not settle_by_verdict(step, ended, trial._replace(goal=goal), Judged(verdict, seen, changes)):
            return
        assert step.goal
        goal = step.goal
    if verdict.met:
        if examination.had_jobs and not step.run.jobs.running(goal["id"]):
            return  # a job ended meanwhile, so the checks may have seen work that it went on to change
        goal = as_the_files_are_now(step, goal) if goal["metric"] else goal
        _, changes = review_workspace(step, goal)
    if decision := decide(step.metered(goal), ended, Judged(verdict, seen, changes), facts_of(step, goal)):
        if decision.goal["status"] == "achieved":
            work = step.run.review(goal).of_the_work(changes)
            step.run.history.files_of(goal).write("changes", [change.version for change in work])
        put_into_effect(step, decision)
