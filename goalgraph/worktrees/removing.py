"""Removing a thread's worktree, and its branch where that holds nothing which the user lacks."""

import os
from contextlib import suppress
from pathlib import Path

from goalgraph.rules.errors import StorageError
from goalgraph.rules.text import some, storable
from goalgraph.rules.worktree import Worktree, unapplied
from goalgraph.settings import Settings
from goalgraph.store.journal import Journal
from goalgraph.workspace.git import find_git_dirs
from goalgraph.workspace.scratch import remove
from goalgraph.workspace.secret_files import note_origin
from goalgraph.worktrees.access import folders_of_branches, let_go
from goalgraph.worktrees.carrying import carry
from goalgraph.worktrees.committing import commit_files
from goalgraph.worktrees.git import Git, alone_in, branch_in, checked_out_branches, unlock_branch
from goalgraph.worktrees.left_out import left_out_of
from goalgraph.worktrees.locating import catch_up


def remove_worktree(journal: Journal, settings: Settings) -> str:
    """Returns what to tell the user, which is blank for a thread without one. The caller holds the lease."""
    catch_up(journal, settings)
    worktree = journal.details.get("worktree")
    if not worktree:
        return ""
    root, branch = worktree["root"], worktree["branch"]
    if others := _sharing(journal, root):
        return f"The worktree {root} stays, since thread {others[0].thread_id} works in it too."
    if not os.path.isdir(worktree["common_dir"]):
        if not os.path.isdir(root):
            return f"The repository {worktree['checkout']} is gone from there, so its branch {branch} was left alone."
        return f"The worktree {root} was kept, since the repository {worktree['checkout']} was moved or deleted."
    try:
        commit_files(journal, "goalgraph: what was left in the worktree")
        saved = _save_left_out(journal)
    except StorageError as failure:
        return f"The worktree {root} was kept, since its files could not be committed. {failure}"
    if _dismantle(worktree, settings):
        return f"Removed its worktree and the branch {branch}.{saved}"
    if Git.of_the_user(worktree).resolve(f"refs/heads/{branch}"):
        return f"Removed its worktree. The branch {branch} was kept, since it is in use or has not been applied.{saved}"
    return f"Removed its worktree.{saved}"


def discard_worktree(journal: Journal, settings: Settings) -> None:
    """One in which no work has begun, however little of it was made."""
    worktree = journal.details.get("worktree")
    if worktree and not _sharing(journal, worktree["root"]):
        if os.path.isdir(worktree["common_dir"]):
            _dismantle(worktree, settings)
        del journal.details["worktree"]
        journal.details["git_dirs"] = find_git_dirs(journal.origin)
        journal.save()


def _sharing(journal: Journal, root: str) -> list[Journal]:
    """A fork works in its original's worktree."""
    others = Journal.select(journal.database, "key != ?", journal.key)
    return [it for it in others if "worktree" in it.details and it.details["worktree"]["root"] == root]


def _save_left_out(journal: Journal) -> str:
    """Returns a sentence to add, or nothing."""
    worktree = journal.details["worktree"]
    paths, folder = left_out_of(journal).work, f"{worktree['root']}-saved"
    for path in paths:
        carry(path, worktree["root"], folder)
    names = storable(some(paths))
    return f" No commit holds the goal's changes to {names}, so they are in {folder}." if paths else ""


def _dismantle(worktree: Worktree, settings: Settings) -> bool:
    """Returns whether the branch was deleted too."""
    was_moved = worktree["is_made"] and not os.path.isdir(worktree["root"]) and _is_in_use(worktree["git_dir"])
    # First, so that a half-removed worktree is never taken for one whose worker has deleted files.
    doomed = Path(f"{worktree['root']}.removed")
    with suppress(FileNotFoundError):
        os.rename(worktree["root"], doomed)
    remove(doomed)
    note_origin(settings, worktree["folder"], None)
    with alone_in(worktree["common_dir"]):
        if not was_moved:
            remove(Path(worktree["git_dir"]))
        with suppress(OSError):
            os.rmdir(os.path.dirname(worktree["git_dir"]))
        is_deleted = _delete_branch(worktree)
        if not checked_out_branches(worktree["common_dir"]):
            let_go(folders_of_branches(worktree))
        return is_deleted


def _is_in_use(git_dir: str) -> bool:
    """By a folder that the user has put elsewhere with `git worktree move`."""
    pointer = Path(git_dir, "gitdir")
    return pointer.is_file() and os.path.exists(pointer.read_bytes().strip())


def _delete_branch(worktree: Worktree) -> bool:
    """Only if it is where we left it, nobody has it checked out, and all of its work has been applied."""
    git, common_dir, branch = Git.of_the_user(worktree), worktree["common_dir"], worktree["branch"]
    ref, work = f"refs/heads/{branch}", unapplied(worktree, worktree["tip"])
    if branch in (*checked_out_branches(common_dir).values(), branch_in(Path(common_dir, "HEAD"))):
        return False
    unlock_branch(worktree)
    if git.resolve(ref) != work.commit or work.base != work.commit:
        return False
    git.run("update-ref", "--no-deref", "-d", ref, work.commit)
    return True
