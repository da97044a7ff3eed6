"""The files that are worth reading for a search. `git grep` rules out the rest, at native speed."""

import os
import stat
from collections.abc import Iterator, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

from goalgraph.halt import Halt
from goalgraph.rules.errors import StorageError
from goalgraph.workspace.git import make_bare_repository, run_git

_FIRST_BATCH = 500
"""A common word fills a result from the first few files."""
_LARGEST_BATCH = 8_000
_BATCH_SECONDS = 5
_LARGE_BYTES = 100_000
_EMPTY_FILE = "100644 e69de29bb2d1d6434b8b29ae775ad8c2e48c5391"


def candidates(root: str, names: Sequence[str], patterns: Sequence[str], max_bytes: int, halt: Halt) -> Iterator[str]:
    """Of these sorted names, the regular files that match one of the PCRE patterns, and those left unsearched."""
    start, size = 0, _FIRST_BATCH
    while start < len(names):
        yield from _among(root, names[start : start + size], patterns, max_bytes, halt)
        start, size = start + size, min(size * 4, _LARGEST_BATCH)


def _among(root: str, names: Sequence[str], patterns: Sequence[str], max_bytes: int, halt: Halt) -> list[str]:
    searchable: list[str] = []
    others: list[str] = []
    for name in names:
        location = name if name.startswith("/") else f"{root}/{name}"
        try:
            status = os.lstat(location)
            if stat.S_ISREG(status.st_mode):
                is_for_git = status.st_size < _LARGE_BYTES or (status.st_size <= max_bytes and _is_plain(location))
                (searchable if is_for_git else others).append(name)
        except OSError:
            others.append(name)
    if patterns and searchable:
        try:
            searchable = _matching(root, searchable, patterns, halt)
        except StorageError:
            halt.check()  # a git without PCRE, an unreadable file or a slow pattern: no file is ruled out
    return sorted([*searchable, *others])


def _is_plain(location: str) -> bool:
    """Git reads the whole of a file, even when its start shows that it is binary."""
    with open(location, "rb", buffering=0) as file:
        return b"\0" not in file.read(1024)


def _matching(root: str, names: Sequence[str], patterns: Sequence[str], halt: Halt) -> list[str]:
    """The names go into the index of an empty repository, so git reads just them, and no config of the workspace."""
    folder = os.path.join(os.path.commonpath([os.path.dirname(names[0]), os.path.dirname(names[-1])]), "")
    work_tree = os.path.join(root, folder)
    index = os.fsencode("".join([f"{_EMPTY_FILE}\t{name[len(folder) :]}\0" for name in names]))
    with TemporaryDirectory() as git_dir:
        make_bare_repository(Path(git_dir), "refs/heads/none")
        git = [f"--git-dir={git_dir}", f"--work-tree={work_tree}"]
        run_git(*git, "update-index", "-z", "--index-info", cwd=work_tree, feed=[index], halt=halt, strict=True)
        command = [*git, "grep", "--text", "--name-only", "-z", "--perl-regexp", "-f", "-"]
        feed = ["\n".join(patterns).encode()]
        found = run_git(
            *command, cwd=work_tree, feed=feed, accept=(0, 1), halt=halt, strict=True, seconds=_BATCH_SECONDS
        )
    return [folder + name for name in os.fsdecode(found).split("\0")[:-1]]
