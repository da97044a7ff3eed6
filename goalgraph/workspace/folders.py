"""The names in the workspace's folders. A folder is listed again only when it has changed."""

import os
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from goalgraph.halt import Halt

CACHES = frozenset("__pycache__ .pytest_cache .mypy_cache .ruff_cache .hypothesis".split())
SKIPPED_FOLDERS = CACHES | {".git", "node_modules", ".tox", ".nox", ".gradle"}
_BUILD_FOLDERS = frozenset(
    """
    build _build dist target out obj .next .nuxt .svelte-kit .turbo .parcel-cache .cache htmlcov .eggs
    vendor bower_components site-packages Pods .terraform
    """.split()
)
_SECOND_NS = 1_000_000_000
_TICK_NS = 30_000_000


class Listing(NamedTuple):
    """One folder's entries, by name."""

    stamp: tuple[int, int] | None
    """Inode and change time; None if the folder had changed too recently for them to be trusted."""
    files: frozenset[str]
    folders: list[str]
    skipped: list[str]
    """The folders that are not looked into. An empty name stands for this folder itself."""


Listings = dict[str, Listing]
"""By the folder's path, which ends in a slash. The root's is empty."""


def is_settled(changed_at: int, seen_at: int) -> bool:
    """What changed just before it was seen can change again within the same tick of the file system's clock."""
    return seen_at - changed_at > (_TICK_NS if changed_at % _SECOND_NS else 2 * _SECOND_NS)


def list_folders(root: str, known: Listings, halt: Halt) -> Listings:
    listings, pending, now = {}, [""], time.time_ns()
    while pending:
        folder = pending.pop()
        listing = known.get(folder)
        try:
            status = os.stat(f"{root}/{folder}")
            stamp = (status.st_ino, status.st_ctime_ns)
            if not listing or listing.stamp != stamp:
                halt.check()
                listing = _list(root, folder, stamp if is_settled(stamp[1], now) else None)
        except OSError:
            continue
        listings[folder] = listing
        pending += listing.folders
    return listings


def _list(root: str, folder: str, stamp: tuple[int, int] | None) -> Listing:
    files, folders, skipped = [], [], []
    for entry in os.scandir(f"{root}/{folder}"):
        if not entry.is_dir(follow_symlinks=False):
            files.append(entry.name)
        elif entry.name in SKIPPED_FOLDERS:
            skipped.append(entry.name)
        else:
            folders.append(f"{folder}{entry.name}/")
    if folder and ("pyvenv.cfg" in files or (f"/{folder}".endswith("/target/") and "CACHEDIR.TAG" in files)):
        return Listing(stamp, frozenset(), [], [""])
    return Listing(stamp, frozenset(files), folders, skipped)


def may_have_held(listings: Listings, path: str) -> bool:
    """Whether the file was there, or lies in a virtual environment that was there and was not looked into."""
    folder, name = split(path)
    if folder in listings and name in listings[folder].files:
        return True
    while folder and folder not in listings:
        folder = split(folder[:-1])[0]
    return folder in listings and "" in listings[folder].skipped


def build_folder_of(path: str) -> str | None:
    """The outermost folder on this path whose name says that a build or an installer fills it."""
    parts = path.split("/")[:-1]
    for depth, part in enumerate(parts, 1):
        if part in _BUILD_FOLDERS or part.endswith(".egg-info"):
            return "/".join(parts[:depth]) + "/"
    return None


def split(path: str) -> tuple[str, str]:
    """A path's folder, as `Listings` spells it, and its name."""
    folder, slash, name = path.rpartition("/")
    return folder + slash, name


def top_of(root: str) -> str:
    """The top folder of the repository that the workspace lies in, or else the workspace."""
    return next((str(it) for it in (Path(root), *Path(root).parents) if os.path.exists(it / ".git")), root)


def entries_of(folder: str) -> list[os.DirEntry[str]]:
    """None of one that is gone, or cannot be listed."""
    try:
        return list(os.scandir(folder))
    except OSError:
        return []


def walk(folder: str, prefix: str = "") -> Iterator[tuple[str, os.DirEntry[str]]]:
    """Everything but folders, by relative path. Links are not followed; caches and dependency folders are left out."""
    pending = [(folder, prefix)]
    while pending:
        folder, prefix = pending.pop()
        for entry in entries_of(folder):
            if not entry.is_dir(follow_symlinks=False):
                yield prefix + entry.name, entry
            elif not _is_cache(entry):
                pending.append((entry.path, f"{prefix}{entry.name}/"))


def _is_cache(folder: os.DirEntry[str]) -> bool:
    if folder.name in SKIPPED_FOLDERS or os.access(f"{folder.path}/pyvenv.cfg", os.F_OK):
        return True
    return folder.name == "target" and os.access(f"{folder.path}/CACHEDIR.TAG", os.F_OK)
