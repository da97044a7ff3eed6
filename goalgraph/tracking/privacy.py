"""Which changed files' content is never shown."""

from collections.abc import Collection
from pathlib import Path

from goalgraph.halt import Halt
from goalgraph.rules.goal import Goal
from goalgraph.tracking.history import History
from goalgraph.workspace.folders import build_folder_of, split


def private_among(history: History, goal: Goal, paths: Collection[str], halt: Halt) -> set[str]:
    """The rules are asked as well, since a file that is gone is in no scan. A copy is as private as its original."""
    following = history.scanner.following
    names: dict[str, list[str]] = {}
    for folder, name in map(split, paths):
        location = Path(history.scanner.root, folder)
        if not folder.startswith(".git/") and location.resolve() == location:  # git refuses a path through a link
            names.setdefault(folder, []).append(name)
    ignored = following.rules.ignored_among(names, halt)
    private = following.private | {folder + name for folder in ignored for name in ignored[folder]}
    before, now = history.baseline(goal).manifest, history.scanner.last
    originals = [path for path in private & before.keys() if before[path].size and not build_folder_of(path)]
    secrets = {before[path].digest for path in originals}
    # An ignored file that is the same as its template holds no secret.
    secrets -= {found.digest for path, found in before.items() if path not in private}
    return {path for path in paths if path in private or (path in now and now[path].digest in secrets)}
