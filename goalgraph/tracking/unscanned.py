"""The folders that no scan looks into, and the two ways in which they could make a check pass."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from glob import escape, glob

from goalgraph.halt import Halt
from goalgraph.rules.evidence import digest
from goalgraph.rules.tamper import Change
from goalgraph.rules.text import storable
from goalgraph.workspace.folders import Listings, entries_of

_NODE_RECORDS = (".package-lock.json", ".modules.yaml", ".yarn-integrity", ".yarn-state.yml")
_CACHES = ("__pycache__", ".cache", ".vite", ".vite-temp", ".tmp")
_CODE = (".py", ".pth", ".js", ".cjs", ".mjs", ".ts", ".json", ".node", ".so", ".sh")
_INSTALLER_FINISHES_NS = 5_000_000_000
_LISTED_FILES = 20

Edits = dict[str, dict[str, str]]
"""For each folder of installed packages, the edited files with their modification times."""


def drop_new_bytecode(root: str, listings: Listings, since: int) -> None:
    """Python trusts a cached module that bears its source's stamp, whatever it holds."""
    for folder in [folder for folder, listing in listings.items() if "__pycache__" in listing.skipped]:
        for entry in entries_of(f"{root}/{folder}__pycache__"):
            with suppress(OSError):
                if entry.name.endswith(".pyc") and entry.stat(follow_symlinks=False).st_ctime_ns >= since:
                    os.unlink(entry)


def edited_packages(edits: Edits, excused: Mapping[str, str]) -> list[Change]:
    """One change for each folder with an edit, apart from the files that are as `excused` has them."""
    changes = []
    for folder, files in edits.items():
        edited = sorted((path, stamp) for path, stamp in files.items() if excused.get(path) != stamp)
        if edited:
            names = [path for path, _ in edited[:_LISTED_FILES]]
            why = "installed packages, with these files written by no installer"
            changes.append(Change(storable(folder), "changed", digest(str(edited)), why, names, is_built=True))
    return changes


def edits_to_packages(root: str, listings: Listings, since: int, halt: Halt) -> Edits:
    """The code that is newer than its installer's record."""
    edits = {}
    for folder, installed_at in _installations(root, listings):
        limit = since if installed_at < since else installed_at + _INSTALLER_FINISHES_NS
        touched = dict(_touched_after(limit, root, folder, halt))
        edits[folder] = {storable(path): str(touched[path].st_mtime_ns) for path in _written_among(touched, limit)}
    return edits


def _installations(root: str, listings: Listings) -> Iterator[tuple[str, int]]:
    """Each with the time of its last install. A `node_modules` further down goes by the record of one above it."""
    for folder, listing in listings.items():
        if "node_modules" in listing.skipped:
            above = [folder[: end + 1] for end, character in enumerate(folder) if character == "/"]
            records = [f"{root}/{it}node_modules/{name}" for it in ("", *above) for name in _NODE_RECORDS]
            place = f"{folder}node_modules/"
        elif "" in listing.skipped:
            records = glob(f"{escape(f'{root}/{folder}')}lib/*/site-packages/*.dist-info/RECORD")
            records.append(f"{root}/{folder}pyvenv.cfg")
            place = folder
        else:
            continue
        times = [os.lstat(record).st_ctime_ns for record in records if os.path.lexists(record)]
        if times:
            yield place, max(times)


def _touched_after(limit: int, root: str, start: str, halt: Halt) -> list[tuple[str, os.stat_result]]:
    """This visits every installed file, and asking by a folder's descriptor spares the kernel each whole path."""
    touched, folders = [], [start]
    while folders:
        halt.check()
        folder = folders.pop()
        with suppress(OSError), _opened(f"{root}/{folder}") as descriptor, os.scandir(descriptor) as entries:
            for entry in entries:
                if entry.is_dir(follow_symlinks=False):
                    if entry.name not in _CACHES:
                        folders.append(f"{folder}{entry.name}/")
                elif _is_code(entry.name):
                    status = entry.stat(follow_symlinks=False)
                    if status.st_ctime_ns > limit:
                        touched.append((folder + entry.name, status))
    return touched


def _written_among(touched: Mapping[str, os.stat_result], limit: int) -> list[str]:
    """A modification time can be set back, so the change time counts too.

    Not for a file that uv or pnpm links from a store, nor for many at once, as when that store is emptied.
    """
    written = [path for path, status in touched.items() if status.st_mtime_ns > limit]
    set_back = [path for path, status in touched.items() if status.st_mtime_ns <= limit and status.st_nlink == 1]
    return written + set_back if len(set_back) <= _LISTED_FILES else written


def _is_code(name: str) -> bool:
    return name.endswith(_CODE) or "." not in name


@contextmanager
def _opened(folder: str) -> Iterator[int]:
    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
    try:
        yield descriptor
    finally:
        os.close(descriptor)
