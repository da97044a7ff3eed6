"""The sandbox of a worktree's worker, who may commit to its branch and can move none of the user's refs."""

import os
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from goalgraph.rules.errors import Refused
from goalgraph.rules.worktree import Worktree
from goalgraph.settings import Settings
from goalgraph.workspace.place import WorkspaceGone
from goalgraph.workspace.sandbox import Sandbox, workers_sandbox
from goalgraph.workspace.toolchains import Caches
from goalgraph.worktrees.environment import redirecting_variables
from goalgraph.worktrees.git import files_of_branch, unlock_branch

_KEEP = ".keep"
"""A rule holds on to a folder, and `git gc` removes one that is empty. Git takes no notice of a folder inside."""


def refuse_if_gone(worktree: Worktree, origin: str) -> None:
    if not os.path.isdir(worktree["common_dir"]):
        raise Refused(str(WorkspaceGone(origin)))
    if not (os.path.isdir(worktree["folder"]) and os.path.isdir(worktree["git_dir"])):
        raise Refused(
            f"The worktree {worktree['root']} was moved or removed. Its turns are on the branch {worktree['branch']}, "
            "and `goalgraph apply` can still bring them to your files."
        )


def worktree_sandbox(settings: Settings, worktree: Worktree, key: str) -> tuple[Sandbox, Caches]:
    shared = [f"{worktree['common_dir']}/{name}" for name in ("objects", "lfs")]
    for folder in folders_of_branches(worktree):
        (folder / _KEEP).mkdir(parents=True, exist_ok=True)
        shared.append(str(folder))
    sandbox, caches = workers_sandbox(settings, worktree["folder"], [worktree["git_dir"], *shared], key)
    return replace(sandbox, worktree=worktree), caches


def led_to_the_worktree(sandbox: Sandbox, worktree: Worktree) -> Sandbox:
    """Where its environment points at the user's folder."""
    present = {name: value for name, value in (os.environ | dict(sandbox.variables)).items() if value}
    variables = redirecting_variables(worktree, present, Path(sandbox.temp).with_name("programs"))
    return replace(sandbox, variables={**sandbox.variables, **variables})


def drop_stale_locks(worktree: Worktree) -> None:
    """At the start of a run: those of a git command that was killed with the last one."""
    with suppress(OSError):
        unlock_branch(worktree)
    for name in ("index.lock", "HEAD.lock"):
        with suppress(OSError):
            os.unlink(f"{worktree['git_dir']}/{name}")


def end_finished_picks(worktree: Worktree) -> None:
    """Git deletes these only under the lock of all refs, which the sandbox denies. Without a message, none is due."""
    if not os.path.lexists(f"{worktree['git_dir']}/MERGE_MSG"):
        for name in ("CHERRY_PICK_HEAD", "REVERT_HEAD"):
            with suppress(OSError):
                os.unlink(f"{worktree['git_dir']}/{name}")


def folders_of_branches(worktree: Worktree) -> list[Path]:
    """Where git keeps goalgraph's branches, and their logs. It replaces a ref by renaming, so a file is not enough."""
    return [file.parent for file in files_of_branch(worktree)]


def let_go(folders: list[Path]) -> None:
    """Once no worktree is left."""
    for folder in folders:
        with suppress(OSError):
            (folder / _KEEP).rmdir()
            folder.rmdir()
