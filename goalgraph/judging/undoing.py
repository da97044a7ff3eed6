"""Undoing a try: decided on disk, carried out, and accounted for, so that a crash can come anywhere between."""

import posixpath
import re
from collections.abc import Callable, Sequence

from goalgraph.halt import Halt
from goalgraph.judging.checks import changes_of, unapproved_check
from goalgraph.judging.kept_state import by_products, outputs_of, take_stock
from goalgraph.judging.open_try import end_jobs, recorded, turn_of_open_try
from goalgraph.rules.goal import Goal, is_live, stopped
from goalgraph.rules.metric import metric_of
from goalgraph.rules.metric_record import Try
from goalgraph.rules.noise import beats
from goalgraph.rules.position import resting
from goalgraph.rules.tamper import review_changes
from goalgraph.rules.text import some, storable
from goalgraph.rules.tries import Fate, failed_checks, new_try
from goalgraph.runtime.step import Step
from goalgraph.tracking.tries import Undone, Unsettled, undo, unsettled


def leave_at_best(step: Step) -> None:
    """A goal that a budget or a stall has stopped loses the try that it was in the middle of."""
    goal = step.goal
    assert goal
    if not metric_of(goal)["snapshot"]:
        return
    step.goal = goal = end_jobs(step, goal)
    if not _due_undo(step, goal) and (turn := turn_of_open_try(step, goal, Halt())) is not None:
        fate = Fate(False, f"the goal was stopped ({goal['stop_cause']}) before this try was settled")
        decide_to_undo(step, goal, new_try(goal, turn, None, fate), "", [])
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
    left = [storable(it) for it in (*undone.stuck, *undone.unsure) if not is_by_product(it)]
    # An ignored file, such as a large profile, is seldom worth a night's stop. Measuring again tells.
    is_stuck = any(not is_by_product(it) and it not in history.scanner.following.private for it in undone.stuck)
    restored = [storable(it) for it in paths if it not in (*undone.stuck, *undone.unsure)]

    goal = review_changes(goal, changes_of(step, goal, history.record(goal, Halt()).manifest, Halt()))
    goal |= {"metric": metric_of(goal) | {"snapshot": history.snapshots.latest(Halt()).commit}}
    if attempt["turn"] > goal["turns_used"] and step.activity["at"] in ("working", "calling", "sleeping"):
        step.close_pending_calls("the try was undone")
        step.activity = resting()
    step.goal = recorded(step, goal, attempt, line, outputs, restored, left)
    if is_stuck or (left and _is_the_worse_for_it(step)):
        _stop_for_leftovers(step, left)


def decide_to_undo(step: Step, goal: Goal, attempt: Try, line: str, outputs: Sequence[str]) -> None:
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
    if step.settings.worker_command or step.run.options.worker:  # its commands are unknown, but it takes a turn anew
        return lambda path: any(edit.is_sure for edit in changes.edits[path])
    interrupted = (step.run.history.files_of(goal).read("interrupted") or {}).get(metric_of(goal)["snapshot"], [])
    commands = " ".join([*interrupted, *(job.command for job in step.run.jobs.all() if job.goal_id == goal["id"])])
    names = set(re.findall(r"[\w.+@-]+", commands))
    return lambda path: posixpath.basename(path) in names


def _is_the_worse_for_it(step: Step) -> bool:
    before = step.goal
    assert before
    if not is_live(before) or unapproved_check(step, before):
        return True  # there is no finding out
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
