"""Settling a try: it is measured and checked, and then kept or undone."""

import posixpath
import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

from goalgraph.halt import Halt
from goalgraph.judging.checks import review_workspace, run_checks
from goalgraph.judging.kept_state import as_kept, by_products, outputs_of, take_stock, with_news
from goalgraph.judging.measuring import measure
from goalgraph.prompts import render
from goalgraph.rules.goal import Goal, Try, is_live, stopped
from goalgraph.rules.metric import Measurement, beats, is_gain, metric_of, show_try
from goalgraph.rules.position import resting
from goalgraph.rules.tamper import review_changes
from goalgraph.rules.text import some, storable
from goalgraph.rules.tries import Fate, failed_checks, fate_by_value, new_try, value_of, with_try
from goalgraph.runtime.run import Examination
from goalgraph.runtime.step import Step
from goalgraph.store.transcript import Entry
from goalgraph.tracking.tries import Undone, Unsettled, undo, unsettled


class Trial(NamedTuple):
    """A try that has been measured and, unless its value rules it out, checked."""

    turn: int
    measured: Measurement
    goal: Goal
    """As it describes the try's files. The step's own goal describes the kept ones until the try is kept."""


def turn_of_open_try(step: Step, goal: Goal, halt: Halt) -> int | None:
    """None unless the worker has changed files since the last try was settled."""
    changes, is_by_product = unsettled(step.run.history, goal, halt), by_products(step, goal)
    return changes.turn if changes and not all(map(is_by_product, changes.edits)) else None


def end_jobs(step: Step, goal: Goal) -> Goal:
    """They would change files under a measurement, and take its processor time."""
    jobs = step.run.jobs.running(goal["id"])
    if not jobs:
        return goal
    step.run.jobs.kill(goal["id"])
    news = f"Job {some([job.id for job in jobs])} was killed, since no job may run while the number is measured."
    step.run.tell(news)
    return with_news(goal, news)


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
    attempt = new_try(goal, trial.turn, value_of(metric_of(goal), trial.measured), fate)
    if fate.kept:
        step.goal = _recorded(step, as_kept(step, trial.goal), attempt, trial.measured.line)
        return
    outputs = [trial.goal["checklist"][number - 1]["output"] for number in failed_checks(goal, trial.goal)]
    _decide_to_undo(step, goal, attempt, trial.measured.line, [trial.measured.output, *outputs[:3]])
    finish_undo(step)


def leave_at_best(step: Step) -> None:
    """A goal that a budget or a stall has stopped loses the try that it was in the middle of."""
    goal = step.goal
    assert goal
    if not metric_of(goal)["snapshot"]:
        return
    step.goal = goal = end_jobs(step, goal)
    if not _due_undo(step, goal) and (turn := turn_of_open_try(step, goal, Halt())) is not None:
        fate = Fate(False, f"the goal was stopped ({goal['stop_cause']}) before this try was settled")
        _decide_to_undo(step, goal, new_try(goal, turn, None, fate), "", [])
    finish_undo(step)


def finish_undo(step: Step) -> None:
    """Carry out the undo that was decided, if one was: just now, or before a crash."""
    goal, history = step.goal, step.run.history
    assert goal
    if not (due := _due_undo(step, goal)):
        return
    attempt, line, outputs, paths = due
    undone = Undone([], paths, [])
    if changes := unsettled(history, goal, Halt()):
        is_the_workers = _is_the_workers(step, goal, changes)
        undone = undo(history, goal, changes, is_the_workers=is_the_workers, outputs=outputs_of(step, goal))
    is_by_product = by_products(step, goal)
    stuck, unsure = ([storable(it) for it in left if not is_by_product(it)] for left in (undone.stuck, undone.unsure))
    restored = [storable(it) for it in paths if it not in (*undone.stuck, *undone.unsure)]

    goal = review_changes(goal, step.run.review(goal).changes(goal, history.record(goal, Halt()).manifest, Halt()))
    goal |= {"metric": metric_of(goal) | {"snapshot": history.snapshots.latest(Halt()).commit}}
    if attempt["turn"] > goal["turns_used"] and step.activity["at"] in ("working", "calling", "sleeping"):
        step.close_pending_calls("the try was undone")
        step.position = resting()
    step.goal = _recorded(step, goal, attempt, line, outputs, restored, [*stuck, *unsure])
    if stuck or (unsure and _is_the_worse_for_it(step)):
        _stop_for_leftovers(step, [*stuck, *unsure])


def _decide_to_undo(step: Step, goal: Goal, attempt: Try, line: str, outputs: Sequence[str]) -> None:
    """It is on disk before any file goes back, so that no crash makes the restored files pass for the try."""
    changes, is_by_product = unsettled(step.run.history, goal, Halt()), by_products(step, goal)
    paths = sorted(path for path in changes.edits if not is_by_product(path)) if changes else []
    decision = [attempt, line, [output for output in outputs if output.strip()], paths]
    step.run.history.files_of(goal).write("undo", {metric_of(goal)["snapshot"]: decision})


def _due_undo(step: Step, goal: Goal) -> tuple[Try, str, list[str], list[str]] | None:
    """A decision holds for the snapshot that its try started from."""
    decision = (step.run.history.files_of(goal).read("undo") or {}).get(metric_of(goal)["snapshot"])
    return tuple(decision) if decision else None


def note_interrupted_commands(step: Step, goal: Goal) -> None:
    """At a run's start, since the record of an unknown effect goes once the user has resolved it."""
    if commands := [str(effect["arguments"].get("command")) for effect in step.run.unknown.values()]:
        files, start = step.run.history.files_of(goal), metric_of(goal)["snapshot"]
        files.write("interrupted", {start: sorted({*commands, *(files.read("interrupted") or {}).get(start, [])})})


def _is_the_workers(step: Step, goal: Goal, changes: Unsettled) -> Callable[[str], bool]:
    """Nobody saw who changed a file beside a job or a killed command. It was the worker, if that command names it."""
    if goal["worktree"]:
        return lambda path: True
    if step.settings.worker_command or step.run.options.worker:  # its commands are unknown, but it took its turn anew
        return lambda path: any(edit.is_sure for edit in changes.edits[path])
    interrupted = (step.run.history.files_of(goal).read("interrupted") or {}).get(metric_of(goal)["snapshot"], [])
    commands = " ".join([*interrupted, *(job.command for job in step.run.jobs.all() if job.goal_id == goal["id"])])
    names = set(re.findall(r"[\w.+@-]+", commands))
    return lambda path: posixpath.basename(path) in names


def _is_the_worse_for_it(step: Step) -> bool:
    before = step.goal
    assert before
    if not is_live(before):
        return True  # nothing is left to pay for finding out
    take_stock(step)
    assert step.goal
    metric = metric_of(before)
    return beats(metric, metric["best"], metric_of(step.goal)["best"]) or bool(failed_checks(before, step.goal))


def _stop_for_leftovers(step: Step, paths: Sequence[str]) -> None:
    goal = step.goal
    assert goal
    reason = (
        f"The try could not be undone in {some(paths)}, which somebody else may have changed too, or no snapshot "
        "holds. Put that right; the files are measured anew when the goal goes on."
    )
    if is_live(goal):
        step.goal = stopped(goal, "paused", reason)
    else:
        step.goal = goal | {"stop_reason": f"{goal['stop_reason']} {reason}"}


def _recorded(
    step: Step,
    goal: Goal,
    attempt: Try,
    line: str,
    outputs: Sequence[str] = (),
    restored: Sequence[str] = (),
    left: Sequence[str] = (),
) -> Goal:
    """The goal with this try, of which the user is told now and the worker before its next request."""
    goal = with_try(goal, attempt)
    outcome = show_try(metric_of(goal), attempt)
    facts = {"Read from": line and f'"{line}"', "Restored": some(restored), "Not restored": some(left)}
    text = " ".join([outcome, *(f"{name}: {fact}." for name, fact in facts.items() if fact)])
    entry_id = f"try-{goal['id']}-{attempt['turn']}-{attempt['kept']}"
    step.run.record(Entry(id=entry_id, kind="notice", text=step.run.redact(text)))
    return with_news(goal, render("try", outcome=outcome, outputs=outputs, restored=restored, left=left))
