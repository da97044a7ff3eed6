"""The workspace over a goal's life: its baseline, a snapshot a turn, and the diffs between them."""

import difflib
import hashlib
import json
import os
import stat
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

from goalgraph.halt import Halt
from goalgraph.rules.errors import Refused, StorageError
from goalgraph.rules.goal import Goal, is_open
from goalgraph.rules.tamper import GIT_FILES, RUNNER_CONFIG, TESTS, Change, matcher
from goalgraph.rules.text import one_line, some, storable
from goalgraph.workspace.files import decode, write_atomically
from goalgraph.workspace.scan import Found, Manifest, Scanner, changes_between, content_of
from goalgraph.workspace.snapshots import Snapshot, Snapshots, TooLarge

SNAPSHOTS_OFF = "Snapshots are off: the workspace holds over 50,000 files or 1 GB, so diff and rollback will not work."

_MAX_DIFFED_BYTES = 1_000_000
_MAX_KEPT_FILES = 2_000


class History:
    def __init__(self, root: str, git_dirs: Sequence[str], thread_folder: Path) -> None:
        self.scanner = Scanner(root, git_dirs)
        self.snapshots = Snapshots(thread_folder, self.scanner, git_dirs)
        self._folder = thread_folder
        self._baseline: tuple[str, Manifest] = ("", {})

    def begin(self, goal: Goal, halt: Halt) -> bool:
        """Record the workspace before the goal, unless that is done. Returns whether snapshots are on."""
        if self._baseline_file(goal).exists():
            return True
        started, manifest = time.time_ns(), self.scan(goal, halt, first=True)
        held: Manifest | dict[str, tuple[int, str]] = {}
        with suppress(TooLarge):
            held = self.snapshots.take(f"{goal['id']} 0", manifest, halt).files or manifest
        watched = _watched(goal)
        small = (path for path, found in manifest.items() if path not in held and found.size <= _MAX_DIFFED_BYTES)
        self.snapshots.keep([path for path in small if watched(path)][:_MAX_KEPT_FILES])
        write_atomically(self._baseline_file(goal), json.dumps([started, manifest]).encode())
        self._baseline = (goal["id"], manifest)
        return bool(held or not manifest)

    def scan(self, goal: Goal, halt: Halt, *, first: bool = False) -> Manifest:
        watched, baseline = _watched(goal), {} if first else self.baseline(goal)
        return self.scanner.scan(lambda path: watched(path) or _was_read(baseline.get(path)), halt)

    def snapshot(self, goal: Goal, name: object, halt: Halt) -> Manifest:
        manifest = self.scan(goal, halt)
        with suppress(TooLarge):
            self.snapshots.take(f"{goal['id']} {name}", manifest, halt, if_changed=True)
        return manifest

    def baseline(self, goal: Goal) -> Manifest:
        if self._baseline[0] != goal["id"]:
            try:
                scanned_at, stored = json.loads(self._baseline_file(goal).read_bytes())
            except (OSError, ValueError):
                raise StorageError(
                    f"The record of the workspace before this goal is missing from {self._folder}, so tampering "
                    "could go unseen. Restore that folder, or set the goal again."
                ) from None
            self._baseline = (goal["id"], {path: Found(tuple(stamp), it) for path, (stamp, it) in stored.items()})
            self.scanner.remember(self._baseline[1], scanned_at)
        return self._baseline[1]

    def changes(self, goal: Goal, manifest: Manifest) -> list[Change]:
        """Since the goal began, with each name as text that can be stored and shown."""
        changes = changes_between(self.baseline(goal), manifest)
        return [it._replace(path=storable(it.path)) for it in changes]

    def file_diffs(self, goal: Goal, paths: Sequence[str]) -> list[str]:
        """For the judge. Unlike `diff`, this also covers files that no snapshot holds."""
        baseline, diffs = self.baseline(goal), []
        old_ids = [baseline[path].digest if path in baseline and _was_read(baseline[path]) else "0" for path in paths]
        for path, old in zip(paths, self.snapshots.blobs(old_ids), strict=True):
            was = "(its earlier content was not kept)" if old is None and path in baseline else path
            diffs.append(_file_diff(old or b"", was, self.scanner.locate(path), path))
        return diffs

    def diff(self, goal: Goal, *, binary: bool) -> bytes:
        """An open goal's changes up to this moment; an ended one's up to its end."""
        commits, manifest = self.commits(goal), self.scan(goal, Halt())
        try:
            end = self.snapshots.peek(manifest) if is_open(goal) else self.snapshots.load(commits[0][0])
        except TooLarge:
            raise Refused(SNAPSHOTS_OFF) from None
        start = self.snapshots.load(commits[-1][0])
        unheld = [one_line(path, 200) for path in self.unheld_changes(goal, manifest, start, end)]
        comment = f"# Not shown, since no snapshot holds them: {some(unheld, 50)}\n" if unheld else ""
        return os.fsencode(comment) + self.snapshots.diff(start.commit, end.commit, binary=binary)

    def unheld_changes(self, goal: Goal, manifest: Manifest, *snapshots: Snapshot) -> list[str]:
        """Files that have changed since the goal began, and that one of these snapshots left out. New ones last."""
        left_out = {path for snapshot in snapshots for path in snapshot.left_out if not path.startswith(".git/")}
        changes = sorted(changes_between(self.baseline(goal), manifest), key=lambda change: change.kind == "added")
        return [change.path for change in changes if change.path in left_out]

    def commits(self, goal: Goal) -> list[tuple[str, str]]:
        """The goal's snapshots, newest first, each named by its turn or `end`. A turn that changed nothing has none."""
        labelled = [(commit, label.split()) for commit, label in self.snapshots.labels()]
        commits = [(commit, name) for commit, (owner, name) in labelled if owner == goal["id"]]
        if not commits or commits[-1][1] != "0":
            raise Refused(SNAPSHOTS_OFF if self._baseline_file(goal).exists() else "The goal has not begun work yet.")
        return commits

    def undo_mode_changes(self, goal: Goal, halt: Halt) -> list[str]:
        """Of files that are otherwise as the last scan found them. Landlock cannot stop a `chmod`."""
        before, undone = self.scanner.last, []
        for path, found in self.scan(goal, halt).items():
            old = before.get(path)
            if old and old.mode != found.mode and old.digest == found.digest and stat.S_ISREG(found.mode & old.mode):
                os.chmod(self.scanner.locate(path), stat.S_IMODE(old.mode))
                undone.append(path)
        return undone

    def has_begun(self, goal: Goal) -> bool:
        return self._baseline_file(goal).exists()

    def _baseline_file(self, goal: Goal) -> Path:
        return self._folder / f"baseline-{goal['id']}.json"


def _file_diff(old: bytes, old_name: str, location: str, name: str) -> str:
    size = os.lstat(location).st_size if os.path.lexists(location) else 0
    if max(size, len(old)) > _MAX_DIFFED_BYTES:
        return f"{name} is or was over 1 MB, which is too large to diff. Look at it with your tools."
    new = b""
    with suppress(OSError):
        new = content_of(location)
    before, after = (decode(data).content.splitlines() for data in (old, new))
    return "\n".join(difflib.unified_diff(before, after, old_name, name, lineterm="")) or f"{name}: no text"


def fingerprint(manifest: Manifest) -> str:
    listing = "".join(sorted(path + found.digest for path, found in manifest.items()))
    return hashlib.sha1(listing.encode(errors="replace")).hexdigest()[:12]


def _watched(goal: Goal) -> Callable[[str], bool]:
    return matcher([*goal["protect"], *GIT_FILES, *TESTS, *RUNNER_CONFIG])


def _was_read(found: Found | None) -> bool:
    return found is not None and not found.digest.startswith("~")
