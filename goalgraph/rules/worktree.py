"""What a thread remembers of its git worktree, and what its branch is called."""

import re
from collections.abc import Collection, Sequence
from itertools import count
from typing import NamedTuple

from typing_extensions import TypedDict

from goalgraph.rules.errors import Refused
from goalgraph.rules.goal import Goal
from goalgraph.rules.text import some, storable

WAY_BACK = "while a command ran. If that was not you, the way back is:"
"""Part of each notice of a moved ref, by which those are found again."""

_MAX_NAME_BYTES = 80


class Conflict(Refused):
    """A thread's work cannot be merged with the files that it should join."""

    def __init__(self, what: str, files: Sequence[str]) -> None:
        self.files = [storable(file) for file in files]
        super().__init__(f"{what} in {some(self.files, 50)}. Nothing was changed.")


class Proof(TypedDict):
    """The state in which a goal was achieved."""

    goal_id: str
    commit: str


class Application(TypedDict):
    """One `apply`: the commit that it brought, and the trees of the user's files before and after."""

    commit: str
    before: str
    after: str


class Writing(TypedDict):
    """A change to the user's files that has begun, and may have been cut short."""

    before: str
    after: str
    applied: list[Application]
    """What will have been applied once it is done."""


class Worktree(TypedDict):
    """A checkout of the thread's own, beside the user's. Paths of files are relative to `root`."""

    root: str
    folder: str
    """The thread's workspace: the root, or the subfolder of it that matches the one the user named."""
    branch: str
    git_dir: str
    """The worktree's own. The worker can write it, so nothing in it is trusted."""
    common_dir: str
    checkout: str
    """The top folder of the user's files."""
    checkout_git_dir: str

    is_made: bool
    made_at: float
    """A copied file keeps its time, so one that is newer than this has been changed since."""
    setup: str | None
    """The command that has prepared it."""
    is_in_setup: bool
    withheld: list[str]
    """The files and folders that were copied in, and belong in no commit."""
    starts_from: list[str]
    """The keys of the threads whose work it began with."""

    start: str
    """The commit after which the thread's own work begins."""
    tip: str
    """Where goalgraph last left the branch."""
    proof: Proof | None
    applied: list[Application]
    writing: Writing | None


class Work(NamedTuple):
    """The changes from one commit to another."""

    base: str
    commit: str


def proof_of(worktree: Worktree, goal: Goal | None) -> Proof | None:
    """A proof is stored just before its goal is achieved, and counts only once that has happened."""
    proof = worktree["proof"]
    is_proven = goal and proof and goal["status"] == "achieved" and goal["id"] == proof["goal_id"]
    return proof if is_proven else None


def last_proven(worktree: Worktree, goals: Sequence[Goal]) -> Goal | None:
    """The goal whose proof stands, though unproven ones may have followed it.

    After a later commit was applied by force there is none, since merging the proof would take that back out.
    """
    goal = next((it for it in goals if proof_of(worktree, it)), None)
    if not goal or goal is goals[-1]:
        return goal
    proof, applied = worktree["proof"], worktree["applied"]
    return goal if not applied or (proof and applied[-1]["commit"] == proof["commit"]) else None


def unapplied(worktree: Worktree, commit: str) -> Work:
    """The thread's work up to this commit that the user's files have not been given yet."""
    applied = worktree["applied"]
    return Work(applied[-1]["commit"] if applied else worktree["start"], commit)


def plain_name(text: str) -> str:
    """One that is valid as a part of a ref and as a file's name, and needs no quotes in a shell."""
    name = re.sub(r"[^\w.-]+", "-", text).encode()[:_MAX_NAME_BYTES].decode(errors="ignore")
    name = re.sub(r"\.{2,}", ".", name).strip(".-")
    return re.sub(r"\.lock$", "-lock", name) or "thread"


def free_branch(thread_id: str, key: str, branches: Collection[str]) -> str:
    """Refs are files: case may not count, and a branch cannot be the folder of another."""
    taken = {branch.casefold() for branch in branches}
    folders = ("goalgraph" if number == 1 else f"goalgraph-{number}" for number in count(1))
    folder = next(it for it in folders if it not in taken)
    taken = {"/".join(branch.split("/")[:2]) for branch in taken}
    usual = f"{folder}/{plain_name(thread_id)}"
    names = (f"{usual}-{key[:4]}{number or ''}" for number in count())
    return usual if usual.casefold() not in taken else next(it for it in names if it.casefold() not in taken)
