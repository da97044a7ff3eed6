"""The worker's changes since the last try was settled, and undoing them without anybody else's."""

import tempfile
from collections.abc import Callable, Collection, Sequence
from pathlib import Path
from typing import NamedTuple

from goalgraph.halt import Halt
from goalgraph.rules.errors import StorageError
from goalgraph.rules.goal import Goal
from goalgraph.rules.metric import metric_of
from goalgraph.tracking.authors import Label
from goalgraph.tracking.contents import LINK, Contents, Version
from goalgraph.tracking.history import History
from goalgraph.tracking.rollback import possible_part, restore
from goalgraph.tracking.undoing import Edit, Plan, plan_for
from goalgraph.tracking.unscanned import drop_new_bytecode
from goalgraph.workspace.folders import build_folder_of


class Unsettled(NamedTuple):
    """Changes that have been neither kept nor undone."""

    edits: dict[str, list[Edit]]
    turn: int
    """The last turn that made one."""
    present: Contents


class Undone(NamedTuple):
    """What an undo did with each file."""

    restored: list[str]
    stuck: list[str]
    """They still hold the try's change."""
    unsure: list[str]
    """Changed while a job or an interrupted command ran, so perhaps by the user, and left for that reason."""


def unsettled(history: History, goal: Goal, halt: Halt) -> Unsettled | None:
    """None while snapshots are off."""
    present = history.record(goal, halt).contents
    if not present:
        return None
    edits: dict[str, list[Edit]] = {}
    turn = goal["turns_used"]
    for snapshot in history.snapshots.log(halt, f"^{metric_of(goal)['snapshot']}"):
        label = Label.parse(snapshot.label)
        for path, (before, after) in history.snapshots.differences(snapshot, snapshot, halt).items():
            if label.author == "rollback":
                edits.pop(path, None)
            elif label.author in ("worker", "unsure"):
                edits.setdefault(path, []).append(Edit(before, after, is_sure=label.author == "worker"))
                turn = max(turn, label.turn if label.author == "worker" else 0)
    changed = {path: made for path, made in edits.items() if present.version_of(path) != made[0].before}
    return Unsettled(changed, turn, present)


def undo(
    history: History, goal: Goal, changes: Unsettled, *, is_the_workers: Callable[[str], bool], outputs: Collection[str]
) -> Undone:
    """Nothing halts it, and after a crash it can be done again.

    `is_the_workers` decides for a file whose author is unsure. The runtime's own commands write `outputs`.
    """
    halt, present = Halt(), changes.present
    edits = dict(changes.edits)
    for path, made in changes.edits.items():
        if path in outputs:
            edits[path] = [Edit(made[0].before, present.version_of(path), is_sure=True)]
        elif is_the_workers(path):
            edits[path] = [edit._replace(is_sure=True) for edit in made]
    plan = plan_for(edits, present, force=False)
    unsure = [path for path, made in edits.items() if not all(edit.is_sure for edit in made)]
    shared = [*plan.changed_since, *plan.unsure]
    conflicts = [path for path in shared if not _plan_a_merge(history, plan, path, edits[path], present)]
    targets, unheld = possible_part(history, plan, present, halt)
    for path in [path for path in unheld if not plan.targets[path] and not build_folder_of(path)]:
        Path(history.scanner.locate(path)).unlink(missing_ok=True)  # too large for a snapshot, but the try made it
        targets[path] = None
        unheld.remove(path)
    saved_meanwhile = restore(history, goal, Label(goal["id"], changes.turn, "rollback"), targets, present)
    drop_new_bytecode(history.scanner.root, history.scanner.following.listings, history.baseline(goal).scanned_at)
    stuck = sorted({*conflicts, *unheld, *saved_meanwhile})
    return Undone([path for path in targets if path not in stuck], stuck, [it for it in unsure if it not in stuck])


def _plan_a_merge(history: History, plan: Plan, path: str, edits: Sequence[Edit], present: Contents) -> bool:
    """Take the worker's lines out of a file that somebody else has changed too. False if their changes overlap."""
    version = present.version_of(path)
    for edit in [edit for edit in reversed(edits) if edit.is_sure]:
        if version == edit.after:
            version = edit.before
            continue
        if not (version and edit.after and edit.before):
            return False
        version = _merged(history, version, edit.after, edit.before)
        if not version:
            return False
    if version != present.version_of(path):
        plan.targets[path] = version
    return True


def _merged(history: History, ours: Version, base: Version, theirs: Version) -> Version | None:
    halt, snapshots, versions = Halt(), history.snapshots, (ours, base, theirs)
    contents = snapshots.blobs([blob for _, blob in versions], halt)
    if None in contents or any(mode == LINK for mode, _ in versions):
        return None
    with tempfile.TemporaryDirectory(dir=snapshots.git_dir) as folder:
        files = [Path(folder, name) for name in ("ours", "base", "theirs")]
        for file, content in zip(files, contents, strict=True):
            file.write_bytes(content or b"")
        try:
            merged = snapshots.git("merge-file", "--stdout", *map(str, files), halt=halt)
        except StorageError:
            return None
    blob = snapshots.git("hash-object", "-w", "--stdin", feed=[merged], halt=halt).decode().strip()
    return (theirs[0] if ours[0] == base[0] else ours[0]), blob
