"""Copying a workspace cheaply. What is installed or very large is linked, and so can be read but not changed."""

import os
import shutil
from collections import deque
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from goalgraph.halt import Halt
from goalgraph.workspace.folders import SKIPPED_FOLDERS, build_folder_of, entries_of

_MAX_FILE_BYTES = 10_000_000
_MAX_TOTAL_BYTES = 1_000_000_000
_MAX_FILES = 60_000
_MAX_NEIGHBOURS = 500
_CARGO_INTERMEDIATES = ("deps", "build", "incremental", ".fingerprint")


class Copy:
    """It lies at its original's whole path below `base`, among links to its neighbours, so that `../x` still works."""

    def __init__(self, original: str, base: Path) -> None:
        self.original = original
        self.root = f"{base}{original}"
        self.files: dict[str, tuple[int, ...]] = {}
        """Each copied file or link, with its stamp in the copy."""
        self._base = base
        self._bytes = 0

    def make(self, halt: Halt, needed: Collection[str] = ()) -> None:
        """The `needed` paths outside are linked even in a crowded folder."""
        os.makedirs(self.root)
        self._link_neighbours(needed)
        folders, build_folders = deque([""]), deque[str]()
        while folders or build_folders:
            folder = (folders or build_folders).popleft()
            for entry in entries_of(f"{self.original}/{folder}"):
                halt.check()
                path = folder + entry.name
                with suppress(OSError):
                    if not entry.is_dir(follow_symlinks=False):
                        self.take(path)
                    elif self._make_folder(path, entry):
                        (build_folders if build_folder_of(f"{path}/") else folders).append(f"{path}/")

    def take(self, path: str) -> None:
        """Copy one file or link, in place of whatever the copy has there."""
        source, target = f"{self.original}/{path}", self.cleared(path) if path in self.files else f"{self.root}/{path}"
        if path in self.files and os.path.realpath(os.path.dirname(source)) != os.path.dirname(source):
            return  # its folder has become a link, which could lead to what is hidden
        if os.path.islink(source):
            os.symlink(self._relocated(os.readlink(source)), target)
        elif not os.path.isfile(source):
            return
        elif (size := os.path.getsize(source)) > _MAX_FILE_BYTES or self._is_full():
            os.symlink(source, target)
        else:
            shutil.copy2(source, target)
            self._bytes += size
            if path in self.files:
                _outdate_builds_of(Path(target))
        self.files[path] = _stamp(target)

    def cleared(self, path: str) -> str:
        """The path's place in the copy, with nothing there, and with no link on the way that could lead outside."""
        place = Path(self.root, path)
        for folder in reversed(place.parents):
            if self._base in folder.parents and (folder.is_symlink() or not folder.is_dir()):
                folder.unlink(missing_ok=True)
                folder.mkdir()
        if place.is_dir() and not place.is_symlink():
            shutil.rmtree(place)
        place.unlink(missing_ok=True)
        return str(place)

    def was_touched(self, path: str) -> bool:
        return path in self.files and self.files[path] != _stamp(f"{self.root}/{path}")

    def _is_full(self) -> bool:
        return len(self.files) > _MAX_FILES or self._bytes > _MAX_TOTAL_BYTES

    def _make_folder(self, path: str, entry: os.DirEntry[str]) -> bool:
        """Returns whether its entries are still to be copied. Caches are left out."""
        target = f"{self.root}/{path}"
        if entry.name == "node_modules":
            self._link_packages(entry.path, target)
        elif entry.name == ".git" or os.path.exists(f"{entry.path}/pyvenv.cfg") or self._is_full():
            os.symlink(entry.path, target)
        elif not _is_cache(path, entry):
            os.mkdir(target)
            return True
        return False

    def _link_packages(self, source: str, target: str) -> None:
        """Tools keep their caches beside the packages, and a link to one of the project's own must lead to its copy."""
        os.mkdir(target)
        for entry in entries_of(source):
            place = f"{target}/{entry.name}"
            if entry.is_symlink():
                os.symlink(self._relocated(os.readlink(entry)), place)
            elif entry.name.startswith("@") or entry.name == ".bin":
                self._link_packages(entry.path, place)
            elif not entry.name.startswith((".cache", ".vite", ".tmp")):
                os.symlink(entry.path, place)

    def _link_neighbours(self, needed: Collection[str]) -> None:
        for folder in Path(self.original).parents:
            names = {Path(path).relative_to(folder).parts[0] for path in needed if folder in Path(path).parents}
            present = [entry.name for entry in entries_of(str(folder))]
            for name in names.union(present if len(present) <= _MAX_NEIGHBOURS else {".git"}.intersection(present)):
                with suppress(FileExistsError):
                    os.symlink(folder / name, f"{self._base}{folder / name}")

    def _relocated(self, link: str) -> str:
        return f"{self._base}{link}" if f"{link}/".startswith(f"{self.original}/") else link


def _outdate_builds_of(file: Path) -> None:
    """make and cargo build anew only from a newer file. Python goes by whole seconds, so its cache is removed."""
    file.touch()
    shutil.rmtree(file.parent / "__pycache__", ignore_errors=True)


def _is_cache(path: str, folder: os.DirEntry[str]) -> bool:
    """Cargo marks all of `target` as one, but a hidden check may run the programs that were built there."""
    if folder.name in _CARGO_INTERMEDIATES:
        return os.path.exists(f"{folder.path}/../.cargo-lock")
    is_marked = os.path.exists(f"{folder.path}/CACHEDIR.TAG")
    return folder.name in SKIPPED_FOLDERS or (is_marked and "target" not in path.split("/"))


def _stamp(location: str) -> tuple[int, ...]:
    try:
        found = os.lstat(location)
    except OSError:
        return ()
    return found.st_mode, found.st_size, found.st_mtime_ns, found.st_ctime_ns
