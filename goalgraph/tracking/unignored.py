"""A walk that does not enter what is ignored."""

import os
from collections.abc import Callable

from goalgraph.halt import Halt
from goalgraph.tracking.sieve import MARKS, Sieve
from goalgraph.workspace.folders import SKIPPED_FOLDERS, entries_of


def walk_unignored(
    root: str, start: str, sieve: Sieve | None, wanted: Callable[[str], bool], halt: Halt
) -> tuple[list[str], list[str]]:
    """The wanted files below `start`, in order, and the topmost names that were left out.

    Caches and installed packages count as ignored. Without a sieve nothing does, and only `.git` is passed over.
    It goes one level at a time, so that git is asked once for all the folders of a level.
    """
    files: list[str] = []
    left_out: list[str] = []
    installed: tuple[str, ...] = ()  # some are entered all the same, for the sake of a tracked file
    level = [start]
    while level:
        folders: list[str] = []
        for folder in level:
            halt.check()
            own_files, own_folders = _names_in(root, folder, sieve if folder != start else None)
            files += filter(wanted, own_files)
            folders += own_folders
        ignored: set[str] = set()
        if sieve:
            installed += tuple(f"{folder}/" for folder in folders if _is_installed(os.path.join(root, folder)))
            untracked = sieve.untracked(folders)
            ignored = sieve.ignored_folders(untracked) | {it for it in untracked if f"{it}/".startswith(installed)}
            installed = tuple(folder for folder in installed if folder[:-1] not in ignored)
        left_out += [f"{folder}/" for folder in ignored]
        level = [f"{folder}/" for folder in folders if folder not in ignored]
    if not sieve:
        return sorted(files), []
    untracked = sieve.untracked(files)
    ignored = sieve.ignored_files(untracked) | {file for file in untracked if file.startswith(installed)}
    return sorted(file for file in files if file not in ignored), [*left_out, *ignored]


def _names_in(root: str, folder: str, sieve: Sieve | None) -> tuple[list[str], list[str]]:
    """Its files and its folders. The sieve is told of the marks among them."""
    files: list[str] = []
    folders: list[str] = []
    for entry in entries_of(os.path.join(root, folder)):
        name = entry.name
        if sieve and name in MARKS:
            sieve.notice(folder, name)
        if name != ".git":
            (folders if entry.is_dir(follow_symlinks=False) else files).append(folder + name)
    return files, folders


def _is_installed(folder: str) -> bool:
    name = folder.rpartition("/")[2]
    if name in SKIPPED_FOLDERS or os.access(f"{folder}/pyvenv.cfg", os.F_OK):
        return True
    return name == "target" and os.access(f"{folder}/CACHEDIR.TAG", os.F_OK)
