"""Recording the workspace before a goal and after each turn, once each."""

import time
from contextlib import suppress

from goalgraph.halt import Halt, Halted
from goalgraph.rules.goal import Goal
from goalgraph.rules.tamper import matching_nothing
from goalgraph.rules.text import some
from goalgraph.runtime.guidance import surroundings
from goalgraph.runtime.step import Step
from goalgraph.runtime.worktree import commit_at_rest, commit_turn
from goalgraph.tracking.history import SNAPSHOTS_OFF, fingerprint
from goalgraph.workspace.place import WorkspaceGone

_GRACE_SECONDS = 0.3
_REMEMBERED_STATES = 64


class Grace(Halt):
    """A halt for tidying up, which comes a moment after the given one; with none given, a moment after now."""

    def __init__(self, halt: Halt | None = None) -> None:
        super().__init__()
        self._halt = halt
        self._deadline: float | None = None

    def is_set(self) -> bool:
        if self._deadline is None and (not self._halt or self._halt.is_set()):
            self._deadline = time.monotonic() + _GRACE_SECONDS
        return self._deadline is not None and time.monotonic() > self._deadline


def has_baseline(step: Step, goal: Goal) -> bool:
    return step.thread["snapshot"].startswith(goal["id"])


def snapshot_if_due(step: Step, goal: Goal) -> None:
    if has_baseline(step, goal):
        _snapshot_turn(step, goal, step.halt)
    else:
        _record_baseline(step, goal)


def _record_baseline(step: Step, goal: Goal) -> None:
    run = step.run
    if not run.history.begin(goal, step.halt):
        run.tell(SNAPSHOTS_OFF)
    surroundings(run, goal)
    baseline = run.history.baseline(goal).manifest
    if unmatched := matching_nothing(goal["protect"], baseline):
        run.tell(f"Warning: no file is protected by {some(unmatched)}. Is it spelled right?")
    step.thread |= {
        "snapshot": _moment(goal),
        "fingerprint": fingerprint(baseline),
        "earlier_states": [],
        "changed": False,
    }


def snapshot_at_rest(step: Step, goal: Goal) -> None:
    """A stop does not wait for a long snapshot; the next run takes it."""
    if has_baseline(step, goal):
        with suppress(Halted, WorkspaceGone):
            _snapshot_turn(step, goal, Grace())
        commit_at_rest(step, goal)


def _snapshot_turn(step: Step, goal: Goal, halt: Halt) -> None:
    if step.thread["snapshot"] != _moment(goal):
        now = fingerprint(step.run.history.record(goal, halt).manifest)
        commit_turn(step, goal, halt)
        earlier = list(dict.fromkeys([step.thread["fingerprint"], *step.thread["earlier_states"]]))[:_REMEMBERED_STATES]
        step.thread |= {
            "snapshot": _moment(goal),
            "fingerprint": now,
            "earlier_states": earlier,
            "changed": now not in earlier,
        }


def _moment(goal: Goal) -> str:
    return f"{goal['id']} {goal['turns_used']}"
