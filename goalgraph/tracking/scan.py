"""What the workspace holds, and how that differs from before."""

import hashlib
import os
import stat
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

from goalgraph.halt import Halt
from goalgraph.rules.errors import Refused
from goalgraph.rules.tamper import Change
from goalgraph.tracking.following import Following
from goalgraph.tracking.watching import Watched
from goalgraph.workspace.credentials import is_within
from goalgraph.workspace.folders import is_settled, walk
from goalgraph.workspace.place import WorkspaceGone, identity_of

MAX_FILE_BYTES = 10_000_000
MAX_FILES = 50_000
MAX_TOTAL_BYTES = 1_000_000_000
MAX_IGNORED_BYTES = 1_000_000
_MAX_LARGE_IGNORED_TOTAL = 100_000_000

Stamp = tuple[int, int, int, int]


class Found(NamedTuple):
    stamp: Stamp
    """Mode, size, inode and change time. The last cannot be set back."""
    digest: str
    """Git's id for the content; for a file that is not read, its stamp behind a `~`."""

    @property
    def mode(self) -> int:
        return self.stamp[0]

    @property
    def size(self) -> int:
        return self.stamp[1]


Manifest = Mapping[str, Found]


def content_of(location: str) -> bytes:
    """As git sees it: a link holds its target."""
    if os.path.islink(location):
        return os.fsencode(os.readlink(location))
    with open(location, "rb") as file:
        return file.read()


def stamp_of(location: str) -> Stamp:
    try:
        status = os.lstat(location)
    except OSError:
        return 0, 0, 0, 0
    return status.st_mode, status.st_size, status.st_ino, status.st_ctime_ns


def stand_in_digest(stamp: Stamp) -> str:
    return "~{}:{}:{}:{}".format(*stamp)


def blob_id(data: bytes) -> str:
    return hashlib.sha1(b"blob %d\0%b" % (len(data), data)).hexdigest()


class Scanner:
    """Reads only the files whose stamp has changed since its last scan."""

    def __init__(self, root: str, git_dirs: Sequence[str]) -> None:
        self.root = root
        self.following = Following(root, git_dirs)
        self.last: Manifest = {}
        self._git_dirs = git_dirs
        self._identity = identity_of(root)
        self._unsettled: set[str] = set()

    def remember(self, manifest: Manifest, scanned_at: int) -> None:
        self.last = manifest
        self._unsettled = {path for path, found in manifest.items() if not is_settled(found.stamp[3], scanned_at)}
        self.following.want(manifest)

    def confirm_place(self) -> None:
        """Raises WorkspaceGone, also if another folder now has the workspace's path."""
        if not self._identity or identity_of(self.root) != self._identity:
            raise WorkspaceGone(self.root)

    def locate(self, path: str) -> str:
        """The repository's hooks and config count as `.git/…`, also from a worktree or a subfolder."""
        if self._git_dirs and path.startswith(".git/"):
            own_or_common = self._git_dirs[0 if path.endswith(".worktree") else -1]
            return os.path.join(own_or_common, path.removeprefix(".git/"))
        return os.path.join(self.root, path)

    def is_within_reach(self, location: str) -> bool:
        """False if a link among its folders leads outside, where this process may read what the worker may not."""
        return is_within(os.path.realpath(os.path.dirname(location)), [self.root, *self._git_dirs])

    def scan(self, watched: Watched, halt: Halt, was_read: Callable[[str], bool] = lambda _: False) -> Manifest:
        """The last manifest itself if nothing has changed. In too large a workspace only watched files are read."""
        self.confirm_place()
        started = time.time_ns()
        try:
            self.following.update(watched, halt)
        except Refused:
            self.confirm_place()
            raise
        locations = self.following.locations | self._git_files()
        stamps, gone = self._new_stamps(locations, halt)
        gone |= self.last.keys() - locations.keys()
        self.confirm_place()
        if not stamps and not gone:
            return self.last
        manifest = dict(self.last)
        for path in gone:
            del manifest[path]
        manifest |= {path: Found(stamp, stand_in_digest(stamp)) for path, stamp in stamps.items()}
        plain_limit, ignored_limit = self._read_limits(manifest)
        for path, stamp in stamps.items():
            limit = ignored_limit if path in self.following.ignored else plain_limit
            if stamp[1] <= limit or path in watched or was_read(path):
                manifest[path] = Found(stamp, self._read_digest(path, stamp, halt) or manifest[path].digest)
        self._unsettled = {path for path, stamp in stamps.items() if not is_settled(stamp[3], started)}
        if gone or any(self.last.get(path) != manifest[path] for path in stamps):
            self.last = manifest
        return self.last

    def _new_stamps(self, locations: Mapping[str, str], halt: Halt) -> tuple[dict[str, Stamp], set[str]]:
        """Of the files that may have changed; and which of the last scan's are no files any more."""
        stamps, gone, last = {}, set(), self.last
        for number, (path, location) in enumerate(locations.items()):
            if not number % 1000:
                halt.check()
            stamp, found = stamp_of(location), last.get(path)
            if found and found[0] == stamp and path not in self._unsettled:
                continue
            if stat.S_ISREG(stamp[0]) or stat.S_ISLNK(stamp[0]):
                stamps[path] = stamp
            elif found:
                gone.add(path)
        return stamps, gone

    def _read_limits(self, manifest: Manifest) -> tuple[int, int]:
        """The size up to which a file is read, and an ignored file."""
        sizes = [stamp[1] for stamp, _ in manifest.values() if stamp[1] <= MAX_FILE_BYTES]
        ignored = [manifest[path].size for path in self.following.ignored if path in manifest]
        ignored = [size for size in ignored if size <= MAX_FILE_BYTES]
        fits = len(sizes) - len(ignored) <= MAX_FILES and sum(sizes) - sum(ignored) <= MAX_TOTAL_BYTES
        ignored_fit = sum(ignored) <= _MAX_LARGE_IGNORED_TOTAL
        return MAX_FILE_BYTES if fits else -1, MAX_FILE_BYTES if ignored_fit else MAX_IGNORED_BYTES

    def _read_digest(self, path: str, stamp: Stamp, halt: Halt) -> str | None:
        halt.check()
        with suppress(OSError):
            if stat.S_ISLNK(stamp[0]):
                return blob_id(content_of(self.locate(path)))
            with open(self.locate(path), "rb", buffering=0) as file:
                digest = hashlib.sha1(b"blob %d\0" % stamp[1])
                while data := file.read(min(stamp[1] + 1, 1 << 20)):
                    halt.check()
                    digest.update(data)
                return digest.hexdigest()
        return None

    def _git_files(self) -> dict[str, str]:
        folder = self.locate(".git/hooks")
        if not self.is_within_reach(folder):
            return {}
        if self.is_within_reach(f"{folder}/"):
            hooks = {path: entry.path for path, entry in walk(folder, ".git/hooks/")}
        else:
            hooks = {".git/hooks": folder}  # the link itself
        if not self._git_dirs:  # `git init` alone is not suspect
            return {path: location for path, location in hooks.items() if not path.endswith(".sample")}
        configs = {path: self.locate(path) for path in (".git/config", ".git/config.worktree")}
        return hooks | {path: location for path, location in configs.items() if self.is_within_reach(location)}


def changes_between(before: Manifest, after: Manifest) -> list[Change]:
    changes = [Change(path, "deleted", "") for path in before.keys() - after.keys()]
    for path, found in after.items():
        if (old := before.get(path)) is None:
            changes.append(Change(path, "added", found.digest))
        elif old is not found and not _is_same(old, found):
            changes.append(Change(path, "changed", found.digest))
    return sorted(changes)


def _is_same(old: Found, new: Found) -> bool:
    if "~" in (old.digest[0], new.digest[0]):
        return old.stamp == new.stamp
    return old.digest == new.digest and not (old.mode ^ new.mode) & (stat.S_IFLNK | stat.S_IXUSR)
