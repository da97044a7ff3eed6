"""The files of a workspace that hold secrets, such as `.env`, followed as they change."""

import hashlib
import os
import re
import stat
import time
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path

from goalgraph.redaction import Redactor
from goalgraph.redaction.known import Secret, secrets_in_file
from goalgraph.rules.errors import GoalError
from goalgraph.settings import Settings
from goalgraph.workspace.files import decode
from goalgraph.workspace.folders import SKIPPED_FOLDERS, entries_of, top_of
from goalgraph.workspace.git import find_git_dirs, run_git

_SECRET_FILE = re.compile(
    r"\.env(rc)?([.-].*)?|.*\.env|\.dev\.vars|\.(npm|pypi|net|yarn)rc(\.yml)?|\.git-credentials|.*\.tfvars|"
    r".*(secrets?|credentials)(\.(toml|ya?ml|json|ini))?|auth\.json|.*\.(pem|key)|id_(rsa|dsa|ecdsa|ed25519)"
)
_ONLY_AN_EXAMPLE = re.compile(r"\.(example|sample|template|dist)\b")
_MAX_FILE_BYTES = 200_000
_MAX_ENTRIES = 100_000
_WATCHED_FOLDERS = 50
"""The shallowest ones are looked at before every use. All are searched again every `_SEARCH_SECONDS`."""
_SEARCH_SECONDS = 60


def redactor_for(settings: Settings, root: str | None, keys: Sequence[str] = ()) -> Redactor:
    """A worktree's worker can read the folder that it was made from, so the secrets there count too."""
    files = SecretFiles(root, settings.allow_read) if root else None
    if root and os.path.isdir(origin := _origin_link(settings, root)):
        files = SecretFiles(os.readlink(origin), settings.allow_read, worktree=root)
    return Redactor([*keys, *settings.secrets()], files)


def note_origin(settings: Settings, worktree: str, origin: str | None) -> None:
    """Where no command can change it. With None it is forgotten."""
    link = _origin_link(settings, worktree)
    link.unlink(missing_ok=True)
    if origin:
        link.parent.mkdir(mode=0o700, exist_ok=True)
        link.symlink_to(origin)


def _origin_link(settings: Settings, worktree: str) -> Path:
    return Path(settings.home, "origins", hashlib.sha256(os.fsencode(worktree)).hexdigest()[:16])


def patch_without_secrets(patch: str, redact: Redactor) -> str:
    """A patch also shows what a file held before, such as a password that was changed between two runs."""
    for part in re.split(r"(?m)^(?=--- .*\n\+\+\+ )", patch):
        names = [line[4:].rstrip('\t"').rpartition("/")[2] for line in part.split("\n", 2)[:2]]
        if any(map(holds_secrets, names)):
            redact.learn(secrets_in_file(re.sub(r"(?m)^[-+ ]", "", part[: 2 * _MAX_FILE_BYTES])))
    return redact(patch)


class SecretFiles:
    """Those in the workspace and above it in its repository, git's config, and what `allow_read` opens."""

    def __init__(self, root: str, allow_read: Sequence[str], worktree: str | None = None) -> None:
        self._root = root
        self._worktree = worktree
        self._allow_read = allow_read
        self._files: dict[str, object] = {}
        self._folders: dict[str, object] = {}
        self._git_dirs: list[str] | None = None
        self._search_at = 0.0
        self._started = time.time()

    def paths(self) -> list[str]:
        self._keep_up()
        return list(self._files)

    def new_secrets(self) -> Iterator[Secret]:
        self._keep_up()
        for path, stamp in self._files.items():
            if (now := _stamp(path)) != stamp:
                self._files[path] = now
                yield from secrets_in_file(_text_of(path))

    def _keep_up(self) -> None:
        if time.monotonic() > self._search_at:
            self._search()
        for folder, stamp in list(self._folders.items()):
            if (now := _stamp(folder)) != stamp:
                self._folders[folder] = now
                self._walk(folder, _WATCHED_FOLDERS)

    def is_public(self, value: str) -> bool:
        """The worker can write the repository's config, and fsmonitor is the one program that this could start."""
        if not self._git_dirs or "\n" in value:
            return False
        git = ["-c", "safe.directory=*", "-c", "core.fsmonitor=false"]
        search = ["grep", "--cached", "--no-textconv", "-lzF", "-f", "-"]
        with suppress(GoalError):
            found = run_git(*git, *search, cwd=self._root, feed=[os.fsencode(value)], accept=(0, 1, 128))
            return any(map(self._is_old_and_ordinary, os.fsdecode(found).split("\0")[:-1]))
        return False

    def _is_old_and_ordinary(self, name: str) -> bool:
        """A copy that a command made and staged during the run makes no secret public."""
        with suppress(OSError):
            return not holds_secrets(Path(name).name) and os.stat(Path(self._root, name)).st_ctime <= self._started
        return False

    def _search(self) -> None:
        if self._git_dirs is None:
            self._git_dirs = find_git_dirs(self._root) if os.path.isdir(self._root) else []
        self._folders = {}
        for start in filter(None, (self._worktree, self._root)):
            self._walk(start, _MAX_ENTRIES)
        paths = [os.path.join(folder, "config") for folder in self._git_dirs]
        for folder in _above_in_its_repository(Path(self._root)):
            paths += [entry.path for entry in entries_of(str(folder)) if holds_secrets(entry.name)]
        for opened in self._allow_read:
            paths += [opened, *map(str, islice(Path(opened).rglob("*"), 100))]
        for path in paths:
            self._files.setdefault(path, None)
        self._search_at = time.monotonic() + _SEARCH_SECONDS

    def _walk(self, start: str, most_folders: int) -> None:
        """Shallowest first, so that a huge tree hides none of the usual places."""
        pending, seen = deque([start]), 0
        while pending and seen < _MAX_ENTRIES and most_folders:
            most_folders -= 1
            folder = pending.popleft()
            if len(self._folders) < _WATCHED_FOLDERS or folder == self._root:
                self._folders.setdefault(folder, _stamp(folder))
            entries = entries_of(folder)
            seen += len(entries)
            if any(entry.name == "pyvenv.cfg" for entry in entries):
                continue
            for entry in entries:
                if entry.name == ".git":
                    self._files.setdefault(os.path.join(entry.path, "config"), None)
                elif not entry.is_dir(follow_symlinks=False):
                    if holds_secrets(entry.name):
                        self._files.setdefault(entry.path, None)
                elif entry.name not in SKIPPED_FOLDERS and entry.path not in self._folders:
                    pending.append(entry.path)


def holds_secrets(name: str) -> bool:
    return bool(_SECRET_FILE.fullmatch(name)) and not _ONLY_AN_EXAMPLE.search(name)


def _above_in_its_repository(root: Path) -> list[Path]:
    return [folder for folder in root.parents if folder.is_relative_to(top_of(str(root)))]


def _stamp(path: str) -> object:
    try:
        found = os.stat(path)
    except OSError:
        return None
    return found.st_ino, found.st_size, found.st_ctime_ns


def _text_of(path: str) -> str:
    with suppress(OSError):
        found = os.stat(path)
        if stat.S_ISREG(found.st_mode) and found.st_size <= _MAX_FILE_BYTES:
            return decode(Path(path).read_bytes()).content
    return ""
