"""The checks' first run, beside the worker's first requests and before its first effect."""

from concurrent.futures import Future

from goalgraph.halt import Halt
from goalgraph.judging.check_runner import checks_at_work, checks_of, run_check
from goalgraph.rules.checks import baseline_news, with_baseline
from goalgraph.rules.goal import CheckRun, Goal
from goalgraph.runtime.step import Step
from goalgraph.tracking.review import UNCHANGED

FirstRuns = dict[str, CheckRun]
"""By the check's name."""


def start_baseline(step: Step, goal: Goal) -> Future[FirstRuns] | None:
    """Unless it is under way, done or skipped."""
    if goal["baseline"] != "pending" or not step.settings.baseline_timeout:
        return None
    return step.run.baseline.start(goal, lambda halt: _first_runs(step, goal, halt))


def wait_for_baseline(step: Step) -> None:
    goal = step.open_goal
    if not goal or goal["baseline"] != "pending":
        return
    running = start_baseline(step, goal)
    if not running:
        files = step.run.history.files_of(goal)
        files.write("first-runs", files.read("first-runs") or {})  # a crash must not bring it back after an effect
        step.goal = goal | {"baseline": "skipped"}
        return
    step.halt.wait_for(running)
    step.run.baseline.abandon()  # so that one which was cut short starts anew
    runs, items = running.result(), list(goal["checklist"])
    for place, check in checks_of(step.run, goal).items():
        if check.name in runs:
            items[place] = with_baseline(items[place], runs[check.name], UNCHANGED)
    step.goal = goal | {"baseline": "done", "checklist": items}


def _first_runs(step: Step, goal: Goal, halt: Halt) -> FirstRuns:
    """They are stored before any effect. To take them again after one would make the worker's change the start."""
    run, settings = step.run, step.settings
    files = run.history.files_of(goal)
    runs: FirstRuns | None = files.read("first-runs")
    if runs is not None:
        return runs
    if run.jobs.running():
        run.tell("The checks get no baseline: what a running job changes would pass for the state before the work.")
        files.write("first-runs", {})
        return {}
    runs, seconds = {}, min(filter(None, (settings.baseline_timeout, settings.check_timeout)))
    with checks_at_work(step, goal, is_first_run=True):
        for place, check in checks_of(run, goal).items():
            item = goal["checklist"][place]
            if item["source"] == "user" and not item["waived"] and check.name not in runs:
                runs[check.name] = run_check(run, goal, check, seconds, halt).run
                if news := baseline_news(item, runs[check.name]):
                    run.tell(news)
    run.history.begin_anew(goal, halt)
    files.write("first-runs", runs)
    return runs
