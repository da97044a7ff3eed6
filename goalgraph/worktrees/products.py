"""The files that `setup` or the checks have made. Each is no part of the work while it is as they left it."""

import json
import os
from collections.abc import Iterable

from goalgraph.store.database import folder_of
from goalgraph.store.journal import Journal
from goalgraph.workspace.files import file_digest, write_atomically

_MAX_READ_BYTES = 10_000_000


class Products:
    """Those of one thread's worktree, by their paths from its root."""

    def __init__(self, journal: Journal) -> None:
        self._root = journal.details["worktree"]["root"]
        self._file = folder_of(journal.database.home, journal.key) / "products.json"
        self._by_maker: dict[str, dict[str, str | None]] = {"setup": {}, "checks": {}}
        if self._file.exists():
            self._by_maker = json.loads(self._file.read_bytes())

    def add_from_setup(self, paths: Iterable[str]) -> None:
        self._add("setup", paths)

    def add_from_checks(self, added: Iterable[str], changed: Iterable[str]) -> None:
        """A file that was there before the checks made it stays part of the work, whatever they write into it."""
        self._add("checks", [*added, *(path for path in changed if path in self._by_maker["checks"])])

    def __contains__(self, path: str) -> bool:
        return any(path in made and made[path] == self._digest(path) for made in self._by_maker.values())

    def _add(self, maker: str, paths: Iterable[str]) -> None:
        if made := {path: self._digest(path) for path in paths}:
            self._by_maker[maker] |= made
            write_atomically(self._file, json.dumps(self._by_maker).encode(), 0o600)

    def _digest(self, path: str) -> str | None:
        location = f"{self._root}/{path}"
        if os.path.islink(location):
            return os.readlink(location)
        if os.path.isfile(location) and (status := os.stat(location)).st_size > _MAX_READ_BYTES:
            return f"{status.st_size} {status.st_mtime_ns}"
        return file_digest(location)
