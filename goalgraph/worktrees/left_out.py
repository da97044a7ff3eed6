"""What a worktree has that neither its commits nor the user's folder has, so that none of it goes missing unsaid."""

import os
from typing import NamedTuple

from goalgraph.rules.text import storable
from goalgraph.store.journal import Journal
from goalgraph.workspace.files import file_digest
from goalgraph.workspace.folders import build_folder_of
from goalgraph.worktrees.committing import is_usable, uncommitted
from goalgraph.worktrees.products import Products
from goalgraph.worktrees.staging import is_among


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
    files, products, copied = uncommitted(journal), Products(journal), set(worktree["withheld"])
    work: list[str] = []
    made: list[str] = []
    withheld = set(files.withheld)
    for path in sorted({*files.withheld, *files.unseen}):
        location = f"{worktree['root']}/{path}"
        if not os.path.lexists(location):
            continue
        if is_among(storable(path), copied) and os.lstat(location).st_mtime < worktree["made_at"]:
            continue
        if path not in withheld and (folder := build_folder_of(path)):
            made.append(folder)
        elif path in products and path not in withheld:
            continue
        elif _content(location) != _content(f"{worktree['checkout']}/{path}"):
            (made if path in products else work).append(path)
    return LeftOut(work, list(dict.fromkeys(made)))


def _content(location: str) -> str | None:
    return os.readlink(location) if os.path.islink(location) else file_digest(location)
