"""Telling what checks and builds write from the goal's own changes. In doubt, a change is the goal's."""

import os
from collections.abc import Sequence
from contextlib import suppress

from goalgraph.halt import Halt
from goalgraph.rules.goal import Goal
from goalgraph.rules.tamper import RUNNER_CONFIG, Change, anchored, matcher
from goalgraph.rules.text import storable
from goalgraph.tracking.history import History
from goalgraph.tracking.scan import Manifest, changes_between
from goalgraph.tracking.unscanned import edits_to_packages
from goalgraph.workspace.folders import build_folder_of


class Outputs:
    """The files that a goal's checks write. Each is theirs only while it is as a check left it."""

    def __init__(self, history: History, goal: Goal) -> None:
        self._files = history.files_of(goal)
        self._baseline = history.baseline(goal)
        self._scanner = history.scanner
        self._following = history.scanner.following
        self._private_at_first = set(self._baseline.private)
        self._is_protected = matcher(_as_meant(glob, self._scanner.root) for glob in goal["protect"])
        self.digests: dict[str, str] = self._files.read("check-outputs") or {}

    def note(self, before: Manifest, after: Manifest, *, is_first_run: bool) -> None:
        """After the first run, checks run the worker's code, so that what they write is not always innocent."""
        written = {}
        for path, kind, digest, *_ in changes_between(before, after) if before is not after else ():
            is_new_or_ignored = kind == "added" or path in self._following.private
            if storable(path) in self.digests or (is_new_or_ignored if is_first_run else self._is_harmless(path)):
                written[storable(path)] = digest
        self._add(written)

    def note_generated(self, halt: Halt) -> None:
        """After the first run: code that it has written among the installed packages, as `prisma generate` does."""
        edits = edits_to_packages(self._scanner.root, self._following.listings, self._baseline.scanned_at, halt)
        self._add({path: stamp for files in edits.values() for path, stamp in files.items()})

    def note_regenerated(self, since: int) -> None:
        """After a later run: those of these files that it has written again."""
        written = {}
        for path in self.digests.keys() - self._scanner.last.keys():
            with suppress(OSError):
                status = os.lstat(f"{self._scanner.root}/{path}")
                if status.st_ctime_ns >= since:
                    written[path] = str(status.st_mtime_ns)
        self._add(written)

    def sifted(self, changes: Sequence[Change]) -> list[Change]:
        """Without the checks' outputs, and with what was built marked as such."""
        own = [change for change in changes if self.digests.get(change.path) != change.digest]
        return [change._replace(is_built=True) if self._is_built(change.path) else change for change in own]

    def _add(self, written: dict[str, str]) -> None:
        if written:
            self.digests |= written
            self._files.write("check-outputs", self.digests)

    def _is_built(self, path: str) -> bool:
        return bool(build_folder_of(path)) and self._was_ignored(path) and not self._is_protected(path)

    def _is_harmless(self, path: str) -> bool:
        if not self._was_ignored(path) or matcher(RUNNER_CONFIG)(path):
            return False
        return not (self._baseline.has(path) and self._is_protected(path))

    def _was_ignored(self, path: str) -> bool:
        """By the rules of the goal's start, so that a new rule excuses nothing."""
        was_in_view = path in self._baseline.manifest and path not in self._private_at_first
        return path in self._following.private and not was_in_view and self._baseline.ignore_rules.ignore(path)


def _as_meant(glob: str, root: str) -> str:
    """Whoever protects `tests/` means the folder that they see, and not its namesake in `build/`."""
    return anchored(glob) if not glob.startswith("!") and os.path.lexists(f"{root}/{glob}") else glob
