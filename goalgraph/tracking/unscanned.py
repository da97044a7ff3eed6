"""The folders that no scan looks into, and the two ways in which they could make a check pass."""

import os
from collections.abc import Iterator
from contextlib import suppress
from glob import escape, glob

from goalgraph.halt import Halt
from goalgraph.rules.evidence import digest
from goalgraph.rules.tamper import Change
from goalgraph.rules.text import storable
from goalgraph.workspace.folders import Listings, entries_of

_NODE_RECORDS = (".package-lock.json", ".modules.yaml", ".yarn-integrity", ".yarn-state.yml")
_CACHES = ("__pycache__", ".cache", ".vite", ".vite-temp", ".tmp")
_CODE = ("", ".py", ".pth", ".js", ".cjs", ".mjs", ".ts", ".json", ".node", ".so", ".sh")
_INSTALLER_FINISHES_NS = 5_000_000_000
_LISTED_FILES = 20


def drop_new_bytecode(root: str, listings: Listings, since: int) -> None:
    """Python trusts a cached module that bears its source's stamp, whatever it holds."""
    for folder in [folder for folder, listing in listings.items() if "__pycache__" in listing.skipped]:
        for entry in entries_of(f"{root}/{folder}__pycache__"):
            with suppress(OSError):
                if entry.name.endswith(".pyc") and entry.stat(follow_symlinks=False).st_ctime_ns >= since:
                    os.unlink(entry)


def edited_packages(root: str, listings: Listings, since: int, halt: Halt) -> list[Change]:
    """One change for each folder of installed packages that holds code newer than its installer's record."""
    changes = []
    for folder, installed_at in _installations(root, listings):
        limit = since if installed_at < since else installed_at + _INSTALLER_FINISHES_NS
        edited = sorted(_written_after(limit, f"{root}/{folder}", halt))
        if edited:
            names = [storable(os.path.relpath(path, root)) for path, _ in edited[:_LISTED_FILES]]
            why = "installed packages, with these files written by no installer"
            changes.append(Change(storable(folder), "changed", digest(str(edited)), why, names, is_built=True))
    return changes


def _installations(root: str, listings: Listings) -> Iterator[tuple[str, int]]:
    """Each with the time of its last install. A `node_modules` further down goes by the record of one above it."""
    for folder, listing in listings.items():
        if "node_modules" in listing.skipped:
            above = [folder[: end + 1] for end, character in enumerate(folder) if character == "/"]
            records = [f"{root}/{it}node_modules/{name}" for it in ("", *above) for name in _NODE_RECORDS]
            place = f"{folder}node_modules/"
        elif "" in listing.skipped:
            records = glob(f"{escape(f'{root}/{folder}')}lib/*/site-packages/*.dist-info/RECORD")
            place = folder
        else:
            continue
        times = [os.lstat(record).st_ctime_ns for record in records if os.path.lexists(record)]
        if times:
            yield place, max(times)


def _written_after(limit: int, start: str, halt: Halt) -> Iterator[tuple[str, int]]:
    folders = [start]
    while folders:
        halt.check()
        for entry in entries_of(folders.pop()):
            if entry.is_dir(follow_symlinks=False):
                folders += [entry.path] * (entry.name not in _CACHES)
                continue
            with suppress(OSError):
                written_at = _written_at(entry.stat(follow_symlinks=False))
                if written_at > limit and os.path.splitext(entry.name)[1] in _CODE:
                    yield entry.path, written_at


def _written_at(status: os.stat_result) -> int:
    """uv and pnpm link files from a store, and each new link moves a file's change time."""
    return status.st_mtime_ns if status.st_nlink > 1 else status.st_ctime_ns
