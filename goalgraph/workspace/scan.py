"""What the workspace holds, whatever its ignore files say, and how that differs from before."""

import hashlib
import os
import stat
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import NamedTuple

from goalgraph.halt import Halt
from goalgraph.rules.tamper import Change

MAX_FILE_BYTES = 10_000_000
MAX_FILES = 50_000
MAX_TOTAL_BYTES = 1_000_000_000

SKIPPED_FOLDERS = frozenset(
    ".git node_modules __pycache__ .pytest_cache .mypy_cache .ruff_cache .hypothesis .tox .nox .gradle".split()
)
_RACY_NS = 2_000_000_000
"""A file changed this shortly before a scan can change again within the same tick of a coarse file system's clock."""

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


def walk(folder: str, prefix: str = "") -> Iterator[tuple[str, os.DirEntry[str]]]:
    """Everything but folders, by relative path. Links are not followed; caches and dependency folders are left out."""
    pending = [(folder, prefix)]
    while pending:
        folder, prefix = pending.pop()
        try:
            entries = list(os.scandir(folder))
        except OSError:
            continue
        for entry in entries:
            if not entry.is_dir(follow_symlinks=False):
                yield prefix + entry.name, entry
            elif not _is_cache(entry):
                pending.append((entry.path, f"{prefix}{entry.name}/"))


def _is_cache(folder: os.DirEntry[str]) -> bool:
    if folder.name in SKIPPED_FOLDERS or os.access(f"{folder.path}/pyvenv.cfg", os.F_OK):
        return True
    return folder.name == "target" and os.access(f"{folder.path}/CACHEDIR.TAG", os.F_OK)


def content_of(location: str) -> bytes:
    """As git sees it: a link holds its target."""
    if os.path.islink(location):
        return os.fsencode(os.readlink(location))
    with open(location, "rb") as file:
        return file.read()


def blob_id(data: bytes) -> str:
    return hashlib.sha1(b"blob %d\0%b" % (len(data), data)).hexdigest()


class Scanner:
    """Reads only the files whose stamp has changed since its last scan."""

    def __init__(self, root: str, git_dirs: Sequence[str]) -> None:
        self.root = root
        self._git_dirs = git_dirs
        self.last: Manifest = {}
        self._scanned_at = 0

    def remember(self, manifest: Manifest, scanned_at: int) -> None:
        self.last, self._scanned_at = manifest, scanned_at

    def locate(self, path: str) -> str:
        """The repository's hooks and config count as `.git/…`, also from a worktree or a subfolder."""
        if self._git_dirs and path.startswith(".git/"):
            own_or_common = self._git_dirs[0 if path.endswith(".worktree") else -1]
            return os.path.join(own_or_common, path.removeprefix(".git/"))
        return os.path.join(self.root, path)

    def scan(self, matters: Callable[[str], bool], halt: Halt) -> Manifest:
        """In a workspace too large to read whole, only the files that `matters` names are read."""
        started, stamps = time.time_ns(), self._stamps(halt)
        small = [size for _, size, _, _ in stamps.values() if size <= MAX_FILE_BYTES]
        read_all = len(small) <= MAX_FILES and sum(small) <= MAX_TOTAL_BYTES
        settled, manifest = self._scanned_at - _RACY_NS, {}
        for path, stamp in stamps.items():
            found = self.last.get(path)
            if not found or found.stamp != stamp or (stamp[3] > settled and found.digest[0] != "~"):
                halt.check()
                worth_reading = (read_all and stamp[1] <= MAX_FILE_BYTES) or matters(path)
                found = Found(stamp, (worth_reading and self.read_digest(path, stamp)) or "~{}:{}:{}:{}".format(*stamp))
            manifest[path] = found
        self.remember(manifest, started)
        return manifest

    def read_digest(self, path: str, stamp: Stamp) -> str | None:
        try:
            if stat.S_ISLNK(stamp[0]):
                return blob_id(content_of(self.locate(path)))
            with open(self.locate(path), "rb", buffering=0) as file:
                digest = hashlib.sha1(b"blob %d\0" % stamp[1])
                while data := file.read(min(stamp[1] + 1, 1 << 20)):
                    digest.update(data)
                return digest.hexdigest()
        except OSError:
            return None

    def _stamps(self, halt: Halt) -> dict[str, Stamp]:
        stamps = {}
        for number, (path, status) in enumerate(self._statuses()):
            if not number % 1000:
                halt.check()
            try:
                found = status(follow_symlinks=False)
            except OSError:
                continue
            if stat.S_ISREG(found.st_mode) or stat.S_ISLNK(found.st_mode):
                stamps[path] = (found.st_mode, found.st_size, found.st_ino, found.st_ctime_ns)
        return stamps

    def _statuses(self) -> Iterator[tuple[str, Callable[..., os.stat_result]]]:
        for path, entry in walk(self.root):
            yield path, entry.stat
        for path, entry in walk(self.locate(".git/hooks"), ".git/hooks/"):
            if self._git_dirs or not path.endswith(".sample"):  # `git init` alone is not suspect
                yield path, entry.stat
        if self._git_dirs:
            for path in (".git/config", ".git/config.worktree"):
                yield path, partial(os.stat, self.locate(path))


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
