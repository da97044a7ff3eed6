"""The workspace's files as they were before a goal and as they are, for the search for suspects."""

import os
import stat
from collections.abc import Collection, Sequence
from contextlib import suppress

from goalgraph.halt import Halt
from goalgraph.rules.errors import Refused
from goalgraph.rules.goal import Goal
from goalgraph.tracking.history import MAX_DIFFED_BYTES, History
from goalgraph.workspace.files import inside


class Versions:
    """Git is asked only for a file that has changed."""

    def __init__(self, history: History, goal: Goal) -> None:
        self._history = history
        self._goal = goal
        self._start = history.baseline(goal).manifest

    @property
    def paths(self) -> Collection[str]:
        return self._start.keys()

    def before(self, paths: Sequence[str]) -> list[bytes | None]:
        last = self._history.scanner.last
        moved = [path for path in paths if last.get(path) != self._start.get(path)]
        earlier = dict(zip(moved, self._history.earlier_contents(self._goal, moved, Halt()), strict=True))
        return [earlier[path] if path in earlier else self.now(path) for path in paths]

    def now(self, path: str) -> bytes | None:
        found, root = self._history.scanner.last.get(path), self._history.scanner.root
        if not found:
            return None
        with suppress(OSError, Refused):
            # A link must not show the judge what lies outside, such as a hidden test.
            location = inside(root, path) if stat.S_ISLNK(found.mode) else f"{root}/{path}"
            if os.path.isfile(location) and os.path.getsize(location) <= MAX_DIFFED_BYTES:
                with open(location, "rb", buffering=0) as file:
                    return file.read()
        return None
