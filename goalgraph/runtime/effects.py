"""The snapshots around anything that may change the workspace, and the account of what it destroyed."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from goalgraph.halt import Halt, Halted
from goalgraph.rules.text import storable
from goalgraph.runtime.snapshots import Grace
from goalgraph.runtime.step import Step
from goalgraph.runtime.worktree import look_after_git, note_products
from goalgraph.tracking.authors import Author, Claim, Label
from goalgraph.tracking.history import Moment
from goalgraph.tracking.losses import lost_files
from goalgraph.tracking.repositories import Refs
from goalgraph.workspace.place import WorkspaceGone


@contextmanager
def recorded_effect(step: Step, author: Author, file: str | None = None) -> Iterator[list[str]]:
    """What changes inside is this author's; with `file`, only that does. Afterwards the list names what was lost."""
    history, goal = step.run.history, step.open_goal
    path = _relative(step.run.journal.workspace, file) if file else None
    if worktree := step.run.journal.details.get("worktree"):
        history.repositories.narrow([worktree["git_dir"], worktree["common_dir"]], worktree["branch"])
    losses = losses_beside_jobs(step)
    history.scanner.following.want([path] if path else [])
    before = history.record(goal, step.halt)
    losses += history.repositories.mend(step.halt)  # what a crash has left
    refs = history.repositories.keep(before.listings, step.halt)
    other_refs = step.run.roles.other_refs if worktree and not file else None
    if other_refs:
        other_refs.note(step.halt)
    claim = history.claim.get()
    if author == "worker":
        claim = Claim(Label.of(goal, author), path)
        # After a crash nobody knows when the command ended, and the user's own changes began.
        history.claim.set(claim if path else Claim(Label.of(goal, "unsure")))
    try:
        yield losses
    finally:
        with suppress(Halted, WorkspaceGone):
            losses += _settle(step, claim, before, refs, Grace(step.halt), is_a_check=author == "other")


def losses_beside_jobs(step: Step) -> list[str]:
    """What was lost since the last effect, if a background job has been running."""
    since = step.run.history.unwatched_since
    if since:
        with suppress(Halted, WorkspaceGone):
            return _settle(step, None, *since, step.halt)
    return []


def _settle(
    step: Step, claim: Claim | None, before: Moment, refs: dict[str, Refs], halt: Halt, *, is_a_check: bool = False
) -> list[str]:
    history, goal = step.run.history, step.open_goal
    after = history.record(goal, halt, claim)
    if is_a_check:
        note_products(step, before, after)
    mended = history.repositories.mend(halt)
    refs_after = history.repositories.keep(after.listings, halt)
    lost_refs = [storable(note) for note in history.repositories.losses(refs, refs_after, halt)]
    if goal and lost_refs:
        history.repositories.remember(goal["id"], lost_refs)
    losses = [step.run.redact(note) for note in (*lost_files(history, before, after, halt), *lost_refs, *mended)]
    history.unwatched_since = (after, refs_after) if after.has_jobs else None
    for loss in losses:
        step.run.tell(loss)
    look_after_git(step, halt, has_jobs=after.has_jobs)
    return losses


def _relative(root: str, file: str) -> str:
    with suppress(ValueError):
        return os.path.relpath(os.path.realpath(os.path.join(root, file)), root)
    return file
