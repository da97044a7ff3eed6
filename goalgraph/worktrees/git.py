"""Git's plumbing on the user's repository: with their filters and ignore rules, and without hooks or signing."""

import fcntl
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from typing import NamedTuple, Self

from goalgraph.halt import Halt
from goalgraph.rules.errors import Refused
from goalgraph.rules.text import storable
from goalgraph.rules.worktree import Conflict, Work, Worktree
from goalgraph.workspace.git import run_git

ABSENT, PLAIN, EXECUTABLE, SUBMODULE = "000000", "100644", "100755", "160000"

_OLDEST_GIT = (2, 38)
"""The first with `merge-tree --write-tree`."""
_SEE_THE_REFTABLE = "ref: refs/heads/.invalid"
_CONFIG = (
    f"core.hooksPath={os.devnull}",
    "core.fsmonitor=false",
    "core.untrackedCache=false",
    "core.splitIndex=false",
    "core.ignoreStat=false",
    "core.safecrlf=false",
    "core.fsync=committed",
    "core.fsyncMethod=batch",
    "index.sparse=false",
    "submodule.recurse=false",
    "i18n.commitEncoding=UTF-8",
)
_VARIABLES = {
    "GIT_LITERAL_PATHSPECS": "1",
    **{f"GIT_{who}_NAME": "goalgraph" for who in ("AUTHOR", "COMMITTER")},
    **{f"GIT_{who}_EMAIL": "goalgraph@localhost" for who in ("AUTHOR", "COMMITTER")},
}


class Version(NamedTuple):
    """A file as a tree holds it."""

    mode: str
    blob: str


class Change(NamedTuple):
    """A file that differs between two trees."""

    path: str
    old: Version
    new: Version


@dataclass(frozen=True)
class Git:
    """One git directory with one working tree. Both are always named, so that no `.git` file can redirect it."""

    git_dir: str
    work_tree: str
    halt: Halt = field(default_factory=Halt)
    index: Path | None = None
    config: Sequence[str] = ()

    @classmethod
    def of_the_user(cls, worktree: Worktree, halt: Halt | None = None) -> Self:
        """If the user's folder was itself a worktree and is gone, the repository still serves."""
        if os.path.isdir(worktree["checkout"]) and os.path.isdir(worktree["checkout_git_dir"]):
            return cls(worktree["checkout_git_dir"], worktree["checkout"], halt or Halt())
        return cls(worktree["common_dir"], worktree["common_dir"], halt or Halt())

    def run(self, *arguments: str, feed: Iterable[bytes] = (), accept: tuple[int, ...] = (0,)) -> str:
        options = [word for setting in (*_CONFIG, *self.config) for word in ("-c", setting)]
        options += [f"--git-dir={self.git_dir}", f"--work-tree={self.work_tree}"]
        output = run_git(
            *options,
            *arguments,
            cwd=self.work_tree,
            feed=feed,
            accept=accept,
            halt=self.halt,
            users_config=True,
            variables=_VARIABLES | ({"GIT_INDEX_FILE": str(self.index)} if self.index else {}),
            private=False,
        )
        return os.fsdecode(output).removesuffix("\n")

    def names(self, *arguments: str, feed: Iterable[str] = (), accept: tuple[int, ...] = (0,)) -> list[str]:
        """For a command with `-z`, which ends each field of its input and output with a NUL."""
        return self.run(*arguments, feed=(os.fsencode(f"{it}\0") for it in feed), accept=accept).split("\0")[:-1]

    def without_filters(self) -> Self:
        settings = self.names("config", "-z", "--name-only", "--get-regexp", r"^filter\.", accept=(0, 1))
        filters = {setting.rpartition(".")[0] for setting in settings}
        off = [f"{it}.{key}" for it in sorted(filters) for key in ("clean=", "process=", "required=false")]
        return replace(self, config=off)

    def resolve(self, name: str) -> str | None:
        return self.run("rev-parse", "--quiet", "--verify", name, accept=(0, 1, 128)) or None

    def tree_of(self, commit: str) -> str:
        return self.run("rev-parse", "--verify", f"{commit}^{{tree}}")

    def is_ancestor(self, earlier: str, later: str) -> bool:
        return earlier == later or self.run("merge-base", earlier, later, accept=(0, 1)) == earlier

    def commit(self, tree: str, parents: Sequence[str], message: str) -> str:
        """No ref is moved."""
        options = [word for parent in parents for word in ("-p", parent)]
        text = storable(message).replace("\0", "")
        return self.run("commit-tree", "--no-gpg-sign", *options, tree, feed=[f"{text}\n".encode()])

    def changes(self, before: str, after: str | None = None) -> list[Change]:
        """From one tree to another, or to the index."""
        command = ["diff-tree", "-r", before, after] if after else ["diff-index", "--cached", before]
        fields = self.names(command[0], "-z", "--raw", "--no-renames", "--ignore-submodules=none", *command[1:], "--")
        changes = []
        for summary, path in zip(fields[::2], fields[1::2], strict=True):
            old_mode, new_mode, old_blob, new_blob, _ = summary.removeprefix(":").split()
            changes.append(Change(path, Version(old_mode, old_blob), Version(new_mode, new_blob)))
        return changes

    def merge(self, tree: str, work: Work, what_conflicts: str) -> str:
        """The tree with the work in it. Before git 2.40 a merge's base must be an ancestor, so one is made up."""
        base_tree, their_tree = self.tree_of(work.base), self.tree_of(work.commit)
        if base_tree in (tree, their_tree):
            return their_tree if base_tree == tree else tree
        base = self.commit(base_tree, [], "Base")
        sides = [self.commit(it, [base], "Side") for it in (tree, their_tree)]
        fields = self.names("merge-tree", "--write-tree", "-z", "--name-only", "--messages", *sides, accept=(0, 1))
        merged, files = fields[0], fields[1 : fields.index("")]
        if files or any(it.startswith("CONFLICT") for it in fields[len(files) + 1 :]):
            # Of a file that a folder is in the way of, git names the place to which it would move it.
            named = [re.sub(f"~({'|'.join(sides)})$", "", file) for file in files]
            raise Conflict(what_conflicts, list(dict.fromkeys(named)) or ["a folder that was renamed"])
        return merged


@cache
def refuse_old_git() -> None:
    version = run_git("version", cwd="/").decode().strip()
    if tuple(map(int, re.findall(r"\d+", version)[:2])) < _OLDEST_GIT:
        raise Refused(f"A worktree needs git 2.38 or later, and this is {version}. Upgrade it.")


def checked_out_branches(common_dir: str) -> dict[str, str]:
    """The branch of each linked worktree, by its git directory."""
    branches = {}
    for head in Path(common_dir).glob("worktrees/*/HEAD"):
        if branch := branch_in(head):
            branches[str(head.parent)] = branch
    return branches


def branch_in(head: Path) -> str | None:
    """A worker may have put anything in a HEAD file's place, such as a pipe."""
    try:
        text = os.fsdecode(head.read_bytes()).strip() if head.is_file() else ""
    except OSError:
        return None
    if text == _SEE_THE_REFTABLE:
        command = [f"--git-dir={head.parent}", "symbolic-ref", "-q", "HEAD"]
        text = "ref: " + os.fsdecode(run_git(*command, cwd="/", accept=(0, 1, 128, -9), seconds=5)).strip()
    return text.removeprefix("ref: refs/heads/") if text.startswith("ref: refs/heads/") else None


def files_of_branch(worktree: Worktree) -> list[Path]:
    """Its ref, then its log. A repository that keeps all its refs in a reftable has neither."""
    common_dir, ref = worktree["common_dir"], f"refs/heads/{worktree['branch']}"
    return [] if os.path.isdir(f"{common_dir}/reftable") else [Path(common_dir, ref), Path(common_dir, "logs", ref)]


def unlock_branch(worktree: Worktree) -> None:
    """A lock is what a crash has left. Git would follow a link in the place of the log."""
    for file in files_of_branch(worktree):
        Path(f"{file}.lock").unlink(missing_ok=True)
    for log in files_of_branch(worktree)[1:]:
        if log.is_symlink() or not log.is_file():
            log.unlink(missing_ok=True)


@contextmanager
def alone_in(folder: str) -> Iterator[None]:
    """A lock among threads and processes that leaves no file, and that a crash gives up."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)
