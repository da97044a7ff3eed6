"""Turning a copy of the workspace back to what the workspace was before the goal."""

import os
import stat
from pathlib import Path

from goalgraph.halt import Halt
from goalgraph.rules.goal import Goal
from goalgraph.tracking.history import History
from goalgraph.tracking.scan import stamp_of
from goalgraph.workspace.copying import Copy


def rewind(copy: Copy, history: History, goal: Goal, halt: Halt) -> None:
    """The worker may be at work, so this goes by stamps taken after the copy. What no snapshot holds stays as it is."""
    baseline = history.baseline(goal)
    for path in [path for path in copy.files if not baseline.has(path)]:
        _remove_empty_folders(Path(copy.cleared(path)), copy)
    moved = [
        path
        for path, found in baseline.manifest.items()
        if not path.startswith(".git/") and stamp_of(f"{copy.original}/{path}") != found.stamp
    ]
    for path, content in zip(moved, history.earlier_contents(goal, moved, halt), strict=True):
        if content is None:
            continue
        place, mode = copy.cleared(path), baseline.manifest[path].mode
        if stat.S_ISLNK(mode):
            os.symlink(content, place)
        else:
            Path(place).write_bytes(content)
            os.chmod(place, stat.S_IMODE(mode))


def _remove_empty_folders(place: Path, copy: Copy) -> None:
    for folder in place.parents:
        if str(folder) == copy.root or any(folder.iterdir()):
            return
        folder.rmdir()
