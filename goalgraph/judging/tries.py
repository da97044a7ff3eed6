"""Settling a try: it is measured and checked, and then kept or undone."""

from typing import NamedTuple

from goalgraph.judging.checks import review_workspace, run_checks
from goalgraph.judging.kept_state import as_kept, has_moved
from goalgraph.judging.measuring import measure
from goalgraph.judging.open_try import recorded
from goalgraph.judging.undoing import decide_to_undo, finish_undo
from goalgraph.rules.goal import Goal, is_live, stopped
from goalgraph.rules.metric import Measurement, is_gain, metric_of, show_value
from goalgraph.rules.noise import is_better, noise_of, with_later_runs
from goalgraph.rules.tries import Fate, failed_checks, fate_by_value, is_confirmed, new_try
from goalgraph.runtime.run import Examination
from goalgraph.runtime.step import Step

_BEYOND_DOUBT = 3
"""A gain of so many times the noise is not put down to the machine's load."""


class Trial(NamedTuple):
    """A try that has been measured and, unless its value rules it out, checked."""

    turn: int
    measured: Measurement
    goal: Goal
    """As it describes the try's files. The step's own goal describes the kept ones until the try is kept."""


def try_out(step: Step, goal: Goal, turn: int, *, is_for_the_judge: bool) -> Trial:
    metric = metric_of(goal)
    measured = measure(step, goal, goes_on=lambda value: is_gain(metric, value))
    if is_for_the_judge or not fate_by_value(metric, measured):
        goal = run_checks(step, goal)
    return Trial(turn, measured, review_workspace(step, goal)[0])


def hand_to_the_judge(step: Step, goal: Goal, trial: Trial | None) -> None:
    """Beside the goal's record, which must not show the checks of a try that may yet be undone."""
    goal, changes = review_workspace(step, goal)
    step.run.history.files_of(goal).write("trial", trial and [trial.turn, trial.measured, goal["checklist"]])
    step.run.examination = Examination(changes, had_jobs=False)
    if not trial:
        step.goal = goal


def trial_for_the_judge(step: Step, goal: Goal) -> Trial | None:
    """What `check` has just handed on, if it left the try open."""
    handed = step.run.history.files_of(goal).read("trial") if goal["metric"] else None
    if not handed:
        return None
    turn, measured, checklist = handed
    late_items = goal["checklist"][len(checklist) :]
    tried, _ = review_workspace(step, goal | {"checklist": [*checklist, *late_items]})
    return Trial(turn, Measurement(*measured), tried)


def settle_try(step: Step, trial: Trial, fate: Fate) -> None:
    goal = step.goal
    assert goal
    attempt = new_try(goal, trial.turn, trial.measured, fate)
    if fate.kept:
        step.goal = recorded(step, as_kept(step, trial.goal), attempt, trial.measured.line)
        return
    outputs = [trial.goal["checklist"][number - 1]["output"] for number in failed_checks(goal, trial.goal)]
    decide_to_undo(step, goal, attempt, trial.measured.line, [trial.measured.output, *outputs[:3]])
    finish_undo(step)
    _measure_the_restored(step, trial.measured)


def _measure_the_restored(step: Step, undone: Measurement) -> None:
    """The next try must get no credit for a machine that is less busy now, or for what an undo does not reach."""
    goal = step.goal
    assert goal
    metric = metric_of(goal)
    had_gained = is_confirmed(metric, undone)
    if not (metric["spread"] or had_gained) or not is_live(goal) or has_moved(step, goal):
        return

    def is_left_over(value: float) -> bool:
        return had_gained and is_better(metric, value, metric["best"], _BEYOND_DOUBT * noise_of(metric))

    measured = measure(step, goal, goes_on=is_left_over)
    if measured.runs and all(map(is_left_over, measured.runs)):
        reason = (
            f"The try is undone, yet the command gives {show_value(metric, measured.value)} and not "
            f"{show_value(metric, metric['best'])}. It may read what no undo reaches: a build, a cache, a git commit "
            "or an installed package. Put that back, then resume."
        )
        step.goal = stopped(goal, "paused", reason)
    else:
        step.goal = goal | {"metric": with_later_runs(metric, measured.runs)}
