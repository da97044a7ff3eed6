"""Committing a worktree's files to its branch. The worker can write its git directory, so that is never used."""

import os
import shutil
from collections.abc import Collection
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import NamedTuple

from goalgraph.halt import Halt
from goalgraph.rules.text import storable
from goalgraph.rules.worktree import Worktree
from goalgraph.store.database import folder_of
from goalgraph.store.journal import Journal
from goalgraph.workspace.files import draft_of
from goalgraph.worktrees.git import Git, branch_in, unlock_branch
from goalgraph.worktrees.leaks import Leaks
from goalgraph.worktrees.products import Products
from goalgraph.worktrees.staging import (
    Staged,
    files_of_submodules,
    is_among,
    is_secret,
    stage,
    untracked,
    with_own_index,
)


class Uncommitted(NamedTuple):
    """The files that have changed since a worktree's last commit, apart from installed packages and caches."""

    due: list[str]
    """The next commit takes these."""
    withheld: list[str]
    """No commit takes these, though git does not ignore them."""
    ignored: list[str]


def own_index(journal: Journal) -> Path:
    return folder_of(journal.database.home, journal.key) / "worktree-index"


def is_usable(worktree: Worktree) -> bool:
    """Whether it was made, and the user has removed neither it nor the repository."""
    return worktree["is_made"] and os.path.isdir(worktree["root"]) and os.path.isdir(worktree["common_dir"])


def uncommitted(journal: Journal, halt: Halt | None = None) -> Uncommitted:
    worktree = journal.details["worktree"]
    copied = set(worktree["withheld"])

    def is_changed(path: str) -> bool:
        with suppress(OSError):
            modified_at = os.lstat(f"{worktree['root']}/{path}").st_mtime
            return modified_at >= worktree["made_at"] or not is_among(storable(path), copied)
        return False

    with with_own_index(Git(worktree["common_dir"], worktree["root"], halt or Halt()), own_index(journal)) as git:
        tree, withheld = _stage_files(journal, git, ())
        ignored = set(untracked(git, with_ignored=True)).difference(withheld)
        return Uncommitted(
            due=[change.path for change in git.changes(worktree["tip"], tree)],
            withheld=list(filter(is_changed, [*withheld, *files_of_submodules(git)])),
            ignored=list(filter(is_changed, sorted(ignored))),
        )


def commit_files(journal: Journal, message: str, halt: Halt | None = None) -> str:
    """Returns the branch's tip, which then equals the files. The caller holds the thread's lease."""
    worktree = journal.details["worktree"]
    if not is_usable(worktree) or worktree["is_in_setup"]:
        return worktree["tip"]
    git, ref = Git(worktree["common_dir"], worktree["root"], halt or Halt()), f"refs/heads/{worktree['branch']}"
    found = git.resolve(f"{ref}^{{commit}}")
    committed = _committed_by_others(git, worktree["tip"], found)
    with with_own_index(git, own_index(journal)) as indexed:
        assert indexed.index
        tree, _ = _stage_files(journal, indexed, committed)
        parents = [worktree["tip"]] if _holds_secrets(git, worktree, committed) else _parents(git, worktree, found)
        is_new = len(parents) > 1 or tree != git.tree_of(parents[0])
        tip = git.commit(tree, parents, message) if is_new else parents[0]
        if tip != found:
            unlock_branch(worktree)
            git.run("update-ref", "--no-deref", "-m", "goalgraph", ref, tip)
        _put_index(indexed.index, own_index(journal))
        if not tip == found == worktree["tip"]:
            _update_workers_index(worktree, indexed.index)
    if tip != worktree["tip"]:
        worktree["tip"] = tip
        journal.save()
    return tip


def _stage_files(journal: Journal, git: Git, committed: Collection[str]) -> Staged:
    """Once the worker's version of a product is committed, the commits follow the file whoever writes it."""
    worktree = journal.details["worktree"]
    if git.index and not git.index.exists():
        git.run("read-tree", worktree["tip"])
    copied, products = set(worktree["withheld"]), Products(journal)
    leaks = Leaks(git, worktree["tip"], worktree["checkout"])
    worked_on = {change.path for change in git.changes(worktree["start"], worktree["tip"])}

    @cache
    def is_withheld(path: str) -> bool:
        return is_among(storable(path), copied) or (path not in worked_on and path in products) or path in leaks

    return stage(git, worktree["tip"], is_withheld, also=committed, user=Git.of_the_user(worktree, git.halt))


def _committed_by_others(git: Git, tip: str, found: str | None) -> list[str]:
    """The files, perhaps ignored ones, that the worker or the user has committed since our last commit."""
    if not found or found == tip:
        return []
    log = ["log", "-z", "--format=", "--name-only", "--no-renames", "--no-show-signature", "--diff-filter=AM"]
    return list(dict.fromkeys(filter(None, git.names(*log, f"{tip}..{found}", "--"))))


def _holds_secrets(git: Git, worktree: Worktree, committed: Collection[str]) -> bool:
    """As after `git add -A`. Those commits are then dropped, and their other changes go into ours."""
    copied, leaks = set(worktree["withheld"]), Leaks(git, worktree["tip"], worktree["checkout"])
    return any((is_secret(path) and is_among(storable(path), copied)) or path in leaks for path in committed)


def _parents(git: Git, worktree: Worktree, found: str | None) -> list[str]:
    """Those of the next commit, so that the commits of others stay."""
    tip = worktree["tip"]
    if not found or found == tip:
        return [tip]
    if git.is_ancestor(worktree["start"], found):
        return [found]
    return [tip] if git.is_ancestor(found, tip) else [tip, found]


def _update_workers_index(worktree: Worktree, index: Path) -> None:
    """So that `git status` in the worktree shows what is new since this commit."""
    git_dir = Path(worktree["git_dir"])
    if branch_in(git_dir / "HEAD") == worktree["branch"]:
        with suppress(OSError):
            _put_index(index, git_dir / "index")
            (git_dir / "index.lock").unlink(missing_ok=True)


def _put_index(index: Path, target: Path) -> None:
    """Whole or not at all, with its time, and never through a link."""
    draft, status = draft_of(target), index.stat()
    draft.unlink(missing_ok=True)
    with index.open("rb") as source, draft.open("xb") as copy:
        shutil.copyfileobj(source, copy)
        copy.flush()
        os.utime(copy.fileno(), ns=(status.st_atime_ns, status.st_mtime_ns))
    draft.replace(target)
