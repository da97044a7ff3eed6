"""What a worktree has that neither its commits nor the user's folder has, so that none of it goes missing unsaid."""

import os
from typing import NamedTuple

from goalgraph.store.journal import Journal
from goalgraph.workspace.files import file_digest
from goalgraph.workspace.folders import build_folder_of
from goalgraph.worktrees.committing import is_usable, uncommitted
from goalgraph.worktrees.products import Products


class LeftOut(NamedTuple):
    """Paths from the worktree's root."""

    work: list[str]
    """The goal's changes to ignored, secret and copied files, and to submodules."""
    made: list[str]
    """The files that `setup` or a check has made and git does not ignore, and the ignored folders of builds."""


def left_out_of(journal: Journal) -> LeftOut:
    worktree = journal.details["worktree"]
    if not is_usable(worktree):
        return LeftOut([], [])
    files, products = uncommitted(journal), Products(journal)

    def user_lacks(path: str) -> bool:
        return _content(f"{worktree['root']}/{path}") != _content(f"{worktree['checkout']}/{path}")

    sources = [*files.withheld, *(path for path in files.ignored if not build_folder_of(path))]
    builds = set(filter(None, map(build_folder_of, files.ignored)))
    return LeftOut(
        work=sorted(path for path in sources if path not in products and user_lacks(path)),
        made=sorted([*builds, *(path for path in files.withheld if path in products and user_lacks(path))]),
    )


def _content(location: str) -> str | None:
    return os.readlink(location) if os.path.islink(location) else file_digest(location)
