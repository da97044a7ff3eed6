"""Turning a folder's files into a tree, through an index of goalgraph's own."""

import os
import shutil
import stat
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from goalgraph.workspace.folders import SKIPPED_FOLDERS, walk
from goalgraph.workspace.secret_files import holds_secrets
from goalgraph.worktrees.git import EXECUTABLE, PLAIN, SUBMODULE, Git, Version

_INSTALLED = [f"--exclude={name}/" for name in (*sorted(SKIPPED_FOLDERS), "*.egg-info")]
_MARKS_OF_AN_INSTALLATION = ("/pyvenv.cfg", "/CACHEDIR.TAG")


class Staged(NamedTuple):
    """A folder's files as a tree."""

    tree: str
    left_out: list[str]
    """The files that are new or changed, and that the tree has as they were before."""


@contextmanager
def with_own_index(git: Git, original: Path | None = None) -> Iterator[Git]:
    """A copy, so that a crash leaves no lock behind. It keeps its time, by which git knows what it must read again."""
    with TemporaryDirectory(prefix="goalgraph-index-") as folder:
        index = Path(folder, "index")
        if original:
            with suppress(FileNotFoundError):
                shutil.copy2(original, index)
        yield replace(git, index=index)


def is_among(path: str, paths: Collection[str]) -> bool:
    """Whether it is one of these, or lies in one."""
    while path and path not in paths:
        path = path.rpartition("/")[0]
    return bool(path)


def is_secret(path: str) -> bool:
    return holds_secrets(path.rpartition("/")[2])


def stage(
    git: Git, base: str, is_withheld: Callable[[str], bool], *, also: Iterable[str] = (), user: Git | None = None
) -> Staged:
    """Bring git's index up to date with its files. Withheld files stay as `base` has them.

    A filter may be a script of the project's. So for a worker's files they run in the checkout of the `user`.
    """
    git = git.without_filters() if user else git
    changed = list(dict.fromkeys([*git.names("ls-files", "-z", "--modified"), *untracked(git), *also]))
    present = {path for path in changed if is_a_file(git.work_tree, path)}
    left_out = {path for path in present if is_withheld(path)}
    gone = [path for path in changed if path not in present and not os.path.lexists(f"{git.work_tree}/{path}/.git")]
    added = [path for path in changed if path in present and path not in left_out]

    if gone:
        git.names("update-index", "-z", "--force-remove", "--stdin", feed=gone)
    filtered = _through_filters(user, git.work_tree, added) if user and git.config else {}
    _set(git, filtered)
    if plain := [path for path in added if path not in filtered]:
        git.names("update-index", "-z", "--add", "--remove", "--replace", "--stdin", feed=plain)

    staged_before = {path: old for path, old, _ in git.changes(base) if is_withheld(path)}
    _set(git, staged_before)
    return Staged(git.run("write-tree"), sorted(left_out | staged_before.keys()))


def untracked(git: Git, *, with_ignored: bool = False) -> list[str]:
    """Without what is installed. A repository inside is a folder like any other."""
    paths, rules = [], _INSTALLED if with_ignored else ["--exclude-standard", *_INSTALLED]
    for path in git.names("ls-files", "-z", "--others", *rules):
        if path.endswith("/"):
            with with_own_index(replace(git, work_tree=f"{git.work_tree}/{path}")) as inner:
                paths += [path + name for name in untracked(inner, with_ignored=with_ignored)]
        else:
            paths.append(path)
    installed = {path.rpartition("/")[0] for path in paths if path.endswith(_MARKS_OF_AN_INSTALLATION)}
    return [path for path in paths if not is_among(path, installed)]


def files_of_submodules(git: Git) -> Iterator[str]:
    for entry in git.names("ls-files", "-z", "--stage"):
        path = entry.partition("\t")[2]
        folder = f"{git.work_tree}/{path}"
        if entry.startswith(SUBMODULE) and os.path.realpath(folder) == folder:
            yield from (inner for inner, file in walk(folder, f"{path}/") if file.name != ".git")


def is_a_file(top: str, path: str) -> bool:
    """One that git can store: a link or a readable file, and not beyond a link."""
    location = os.path.normpath(f"{top}/{path}")
    folder = os.path.dirname(location)
    if os.path.realpath(folder) != folder:
        return False
    return os.path.islink(location) or (os.path.isfile(location) and os.access(location, os.R_OK))


def _through_filters(user: Git, top: str, paths: list[str]) -> dict[str, Version]:
    """Store those of the files that have a filter, such as LFS."""
    fields = user.names("check-attr", "-z", "--stdin", "filter", feed=paths)
    versions = {}
    for path, value in zip(fields[::3], fields[2::3], strict=True):
        location = f"{top}/{path}"
        if value not in ("unspecified", "unset") and not os.path.islink(location):
            blob = user.run("hash-object", "-w", f"--path={path}", "--", location)
            versions[path] = Version(EXECUTABLE if os.stat(location).st_mode & stat.S_IXUSR else PLAIN, blob)
    return versions


def _set(git: Git, versions: dict[str, Version]) -> None:
    if versions:
        entries = [f"{mode} {blob}\t{path}" for path, (mode, blob) in versions.items()]
        git.names("update-index", "-z", "--replace", "--index-info", feed=entries)
