"""The user's files as they are, read without a change to their index."""

import os
from collections.abc import Collection
from pathlib import Path
from typing import NamedTuple

from goalgraph.worktrees.git import SUBMODULE, Git
from goalgraph.worktrees.staging import is_among, stage, with_own_index


class Checkout(NamedTuple):
    """The user's files at one moment."""

    head: str | None
    """None before the repository's first commit."""
    tree: str
    left_out: list[str]
    """The uncommitted files that belong in no commit."""
    submodules: list[str]
    tracked: set[str]


def read_checkout(user: Git, withheld: Collection[str] = ()) -> Checkout:
    """Untracked files among `withheld` stay out of the tree, as do changes that the user has told git to overlook."""
    head = user.resolve("HEAD^{commit}")
    with with_own_index(user, Path(user.git_dir, "index")) as git:
        tracked, submodules, overlooked = set(), [], set()
        for entry in git.names("ls-files", "-z", "--stage", "-v"):
            summary, _, path = entry.partition("\t")
            tracked.add(path)
            if summary[2:8] == SUBMODULE:
                submodules.append(path)
            elif summary[0] in "hsS" and os.path.lexists(f"{git.work_tree}/{path}"):
                overlooked.add(path)
        for flag in ("--no-assume-unchanged", "--no-skip-worktree") if overlooked else ():
            git.names("update-index", "-z", flag, "--stdin", feed=overlooked)

        def is_withheld(path: str) -> bool:
            return path in overlooked or (path not in tracked and is_among(path, withheld))

        tree, left_out = stage(git, head or git.run("mktree"), is_withheld)
    return Checkout(head, tree, left_out, submodules, tracked)
