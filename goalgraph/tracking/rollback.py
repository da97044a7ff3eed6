"""Undoing what one goal changed, without ever losing a file."""

import os
import stat
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from goalgraph.halt import Halt
from goalgraph.rules.errors import Refused
from goalgraph.rules.goal import Goal
from goalgraph.rules.text import count, some
from goalgraph.tracking.authors import BEFORE_ROLLBACK, Claim, Label
from goalgraph.tracking.contents import LINK, Contents, Version, only_changing
from goalgraph.tracking.history import SNAPSHOTS_OFF, History
from goalgraph.tracking.scan import blob_id, content_of
from goalgraph.tracking.undoing import Plan, Targets, edits_to_undo, plan_for
from goalgraph.workspace.files import write_atomically


class Restored(NamedTuple):
    """What a rollback did, or in a dry run would do."""

    written: list[str]
    removed: list[str]
    left: list[str]
    """What no snapshot holds, and what has such a file in its way."""
    changed_since: list[str]
    unsure: list[str]
    lost_refs: list[str]
    undo: str
    """Empty after a dry run."""

    def in_words(self, command: str) -> str:
        """`command` is how a rollback is asked for where this is shown."""
        verbs = ("Restored", "Removed") if self.undo else ("Would restore", "Would remove")
        lines = []
        for verb, paths in zip(verbs, (self.written, self.removed), strict=True):
            names = some(paths, 10 if self.undo else len(paths))
            lines.append(f"{verb} {count(len(paths), 'file')}{f': {names}' if paths else ''}.")
        reasons = {
            "someone else has changed them too (--force overrides that)": self.changed_since,
            "either you or a job or interrupted command changed them (--force overrides that)": self.unsure,
            "no snapshot holds them": self.left,
        }
        lines += [f"Not rolled back, since {why}: {some(paths, 50)}." for why, paths in reasons.items() if paths]
        last = f"To take this back: {command} {self.undo}" if self.undo else "Nothing was changed."
        return "\n".join([*lines, *self.lost_refs, last])


def roll_back(history: History, goal: Goal, turn: str, *, force: bool = False, dry_run: bool = False) -> Restored:
    """`turn` is a turn's number, `undo-N` to take back rollback N and those after it, or `undo` for the last."""
    halt, snapshots = Halt(), history.snapshots
    edits_to_undo(history, goal, turn, halt)  # a refusal comes before anything is recorded
    # What a crash or a job left unrecorded has to be in the history before the plan is made.
    present = history.record(None, halt).contents
    if not present:
        raise Refused(SNAPSHOTS_OFF)
    plan = plan_for(edits_to_undo(history, goal, turn, halt), present, force=force)
    targets, left = possible_part(history, plan, present, halt)
    undo = ""
    if not dry_run:
        snapshots.take(BEFORE_ROLLBACK, present, halt, always=True)
        undo = f"undo-{sum(it.label == BEFORE_ROLLBACK for it in snapshots.log(halt))}"
        saved_meanwhile = restore(history, goal, Label.of(goal, "rollback"), targets, present)
        plan.changed_since.extend(saved_meanwhile)
        targets = {path: version for path, version in targets.items() if path not in saved_meanwhile}
    written = [path for path, version in targets.items() if version]
    removed = [path for path, version in targets.items() if not version]
    lost_refs = history.repositories.remembered(goal["id"])
    return Restored(written, removed, left, plan.changed_since, plan.unsure, lost_refs, undo)


def restore(history: History, goal: Goal, label: Label, targets: Targets, present: Contents) -> list[str]:
    """Change the files, and record that under this label. Returns those left because they were saved meanwhile."""
    halt = Halt()
    history.claim.set(Claim(label))
    saved_meanwhile = _apply(history, Path(history.scanner.root), targets, present, halt)
    changed = [path for path in targets if path not in saved_meanwhile]
    history.scanner.following.want(changed)
    contents = only_changing(changed, present, history.contents_now(goal, halt))
    history.snapshots.take(str(label), contents, halt, always=True)
    history.claim.set(None)
    return saved_meanwhile


def possible_part(history: History, plan: Plan, present: Contents, halt: Halt) -> tuple[Targets, list[str]]:
    """The part of the plan that destroys nothing unheld and needs nothing unheld, and the paths of the rest."""
    root = Path(history.scanner.root)
    stored = history.snapshots.holds([version[1] for version in plan.targets.values() if version], halt)
    removed = {path for path, version in plan.targets.items() if not version and path in present.files}
    targets: Targets = {}
    for path, version in plan.targets.items():
        is_free = path in present.files or _is_free(root, path, removed)
        if path in removed or (version and version[1] in stored and is_free):
            targets[path] = version
    return targets, [path for path in plan.targets if path not in targets]


def _is_free(root: Path, path: str, removed: Collection[str]) -> bool:
    """Whether a file can go here once those are removed, with nothing overwritten and no link followed."""
    for outer in reversed(Path(path).parents[:-1]):
        if os.path.islink(root / outer) or os.path.isfile(root / outer):
            return str(outer) in removed
    if os.path.islink(root / path) or not os.path.isdir(root / path):
        return not os.path.lexists(root / path)
    inner = (it for it in (root / path).rglob("*") if it.is_symlink() or not it.is_dir())
    return all(str(it.relative_to(root)) in removed for it in inner)


def _apply(history: History, root: Path, targets: Targets, present: Contents, halt: Halt) -> list[str]:
    """Returns the files that were left because they were saved again since the snapshot."""
    versions = {path: version for path, version in targets.items() if version}
    blobs = dict(zip(versions, history.snapshots.blobs([blob for _, blob in versions.values()], halt), strict=True))
    saved_meanwhile = []
    for path in sorted(targets, key=lambda path: path in versions):
        history.scanner.confirm_place()
        if not _is_still(root / path, present.files.get(path)):
            saved_meanwhile.append(path)
        elif path in versions:
            _put(root, root / path, blobs[path] or b"", versions[path][0])
        else:
            (root / path).unlink(missing_ok=True)
            with suppress(OSError):
                for folder in Path(path).parents[:-1]:
                    (root / folder).rmdir()
    return saved_meanwhile


def _is_still(path: Path, version: Version | None) -> bool:
    if not version:
        return not (path.is_file() or path.is_symlink())
    with suppress(OSError):
        return blob_id(content_of(str(path))) == version[1]
    return False


def _put(root: Path, path: Path, data: bytes, mode: int) -> None:
    if path.is_dir() and not path.is_symlink():
        for folder, _, _ in os.walk(path, topdown=False):
            os.rmdir(folder)
    if mode != LINK:
        return write_atomically(path, data, stat.S_IMODE(mode), under=root)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.unlink(missing_ok=True)
    return path.symlink_to(os.fsdecode(data))
