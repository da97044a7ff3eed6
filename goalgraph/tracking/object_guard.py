"""A worktree's worker must write git's objects in order to commit, and so can delete them. This puts them back."""

import os
import shutil
import time
from pathlib import Path

from goalgraph.halt import Halt
from goalgraph.rules.errors import StorageError
from goalgraph.tracking.objects import keep_objects
from goalgraph.workspace.files import draft_of
from goalgraph.workspace.folders import entries_of, is_settled
from goalgraph.workspace.git import run_git


class ObjectGuard:
    """An object's name is its content, so one that comes back changes nothing else."""

    def __init__(self, common_dir: str, kept: Path) -> None:
        self._common_dir = common_dir
        self._objects = Path(common_dir, "objects")
        self._kept = kept
        self._stamps: dict[str, int] = {}
        self._unneeded: set[str] = set()
        """The files that `git gc` has dropped."""

    def mend(self, halt: Halt) -> bool:
        """Keep what is new, and put back what is missed. Returns whether that has mended the repository."""
        if not (self._objects.is_dir() and self._kept.is_dir()):
            return False
        now = time.time_ns()
        stamps = {it.name: _changed_at(it) for it in entries_of(str(self._objects)) if it.name != "info"}
        folders = {it.name for it in entries_of(str(self._kept)) if it.name != "info"} | stamps.keys()
        changed = [it for it in folders if it not in stamps or stamps[it] != self._stamps.get(it)]
        missing = {path for folder in changed for path in self._missing_from(folder)}
        was_broken = bool(missing - self._unneeded) and not self._is_whole(halt)
        if was_broken:
            for path in sorted(missing, reverse=True):  # a pack before its index
                self._put_back(path)
        else:
            self._unneeded |= missing
        for folder in changed:
            if not (self._objects / folder).is_symlink() and not folder.startswith(("tmp", "incoming")):
                keep_objects(str(self._objects / folder), self._kept / folder, halt)
        self._stamps = {folder: stamp for folder, stamp in stamps.items() if is_settled(stamp, now)}
        return was_broken and self._is_whole(halt)

    def _missing_from(self, folder: str) -> list[str]:
        present = {it.name for it in entries_of(str(self._objects / folder))}
        kept = [it.name for it in entries_of(str(self._kept / folder)) if it.is_file()]
        return [f"{folder}/{name}" for name in kept if name not in present]

    def _is_whole(self, halt: Halt) -> bool:
        try:
            run_git(f"--git-dir={self._common_dir}", "fsck", "--connectivity-only", "--no-dangling", cwd="/", halt=halt)
        except StorageError:
            halt.check()
            return False
        return True

    def _put_back(self, path: str) -> None:
        """Never through a link."""
        target = self._objects / path
        if target.parent.is_symlink() or target.parent.is_file():
            target.parent.unlink()
        target.parent.mkdir(exist_ok=True)
        (draft := draft_of(target)).unlink(missing_ok=True)
        try:
            os.link(self._kept / path, draft)
        except OSError:
            shutil.copyfile(self._kept / path, draft)
        draft.replace(target)


def _changed_at(entry: os.DirEntry[str]) -> int:
    try:
        return entry.stat(follow_symlinks=False).st_ctime_ns
    except OSError:
        return 1
