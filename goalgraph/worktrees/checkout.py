"""The user's files as they are, read without a change to their index."""

import os
from collections.abc import Collection
from pathlib import Path
from typing import NamedTuple

from goalgraph.worktrees.git import SUBMODULE, Git
from goalgraph.worktrees.staging import is_among, is_secret, stage, with_own_index


class Checkout(NamedTuple):
    """The user's files at one moment."""

    head: str | None
    """None before the repository's first commit."""
    tree: str
    left_out: list[str]
    """The uncommitted files that belong in no commit."""
    submodules: list[str]
    tracked: set[str]


def read_checkout(user: Git, withheld: Collection[str] = (), wanted: Collection[str] = ()) -> Checkout:
    """Secret files stay out of the tree, as do untracked ones among `withheld` and changes that git is to overlook.

    A `wanted` file goes in though it is secret or ignored, if git has its content already, as after an `apply`.
    """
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
            is_a_secret_file = is_secret(path) and os.path.isfile(f"{git.work_tree}/{path}")
            return is_a_secret_file or path in overlooked or (path not in tracked and is_among(path, withheld))

        tree, left_out = stage(git, head or git.run("mktree"), is_withheld)
        held = set(git.names("ls-files", "-z")).difference(left_out) if wanted else set()
        if stored := {path for path in set(wanted) - held - overlooked if _is_stored(git, path)}:
            git.names("update-index", "-z", "--add", "--replace", "--stdin", feed=stored)
            tree, left_out = git.run("write-tree"), [path for path in left_out if path not in stored]
    return Checkout(head, tree, left_out, submodules, tracked)


def _is_stored(git: Git, path: str) -> bool:
    location = f"{git.work_tree}/{path}"
    if os.path.realpath(location) != location or not (os.path.isfile(location) and os.access(location, os.R_OK)):
        return False
    return bool(git.resolve(f"{git.run('hash-object', '--', path)}^{{blob}}"))
