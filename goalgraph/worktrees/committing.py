"""Committing a worktree's files to its branch. The worker can write its git directory, so that is never used."""

import json
import os
import shutil
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Literal

from goalgraph.halt import Halt
from goalgraph.rules.text import storable
from goalgraph.rules.worktree import Worktree
from goalgraph.store.database import folder_of
from goalgraph.store.journal import Journal
from goalgraph.workspace.files import draft_of, file_digest, write_atomically
from goalgraph.worktrees.git import Git, branch_in
from goalgraph.worktrees.staging import is_among, is_secret, stage, with_own_index


class Products:
    """The files that `setup` or the checks have made. Each stays out of commits while it is as they left it."""

    def __init__(self, journal: Journal, maker: Literal["setup", "checks"]) -> None:
        self._root = journal.details["worktree"]["root"]
        self._file = own_index(journal).with_name(f"made-by-{maker}.json")
        self.digests: dict[str, str | None] = json.loads(self._file.read_bytes()) if self._file.exists() else {}

    def add(self, paths: Iterable[str]) -> None:
        if made := {path: self._digest(path) for path in paths}:
            self.digests |= made
            write_atomically(self._file, json.dumps(self.digests).encode(), 0o600)

    def __contains__(self, path: str) -> bool:
        return path in self.digests and self.digests[path] == self._digest(path)

    def _digest(self, path: str) -> str | None:
        location = f"{self._root}/{path}"
        return os.readlink(location) if os.path.islink(location) else file_digest(location)


def own_index(journal: Journal) -> Path:
    return folder_of(journal.database.home, journal.key) / "worktree-index"


def is_usable(worktree: Worktree) -> bool:
    """Whether it was made, and the user has removed neither it nor the repository."""
    return worktree["is_made"] and os.path.isdir(worktree["root"]) and os.path.isdir(worktree["common_dir"])


def never_committed(worktree: Worktree, paths: Iterable[str]) -> list[str]:
    withheld = set(worktree["withheld"])
    return [path for path in paths if is_secret(path) or is_among(storable(path), withheld)]


def still_left_out(worktree: Worktree) -> list[str]:
    """The files that the proven goal has changed outside its commits, where the user's differ."""
    paths = worktree["proof"]["left_out"] if worktree["proof"] else []
    digests = {path: file_digest(f"{worktree['root']}/{path}") for path in paths}
    return [path for path, it in digests.items() if it and it != file_digest(f"{worktree['checkout']}/{path}")]


def uncommitted(journal: Journal, halt: Halt) -> list[str]:
    """The files that the next commit would change."""
    worktree = journal.details["worktree"]
    git = Git(worktree["common_dir"], worktree["root"], halt)
    with with_own_index(git, own_index(journal)) as indexed:
        tree = _tree_of_the_files(journal, indexed, ())
    return [change.path for change in git.changes(worktree["tip"], tree)]


def commit_files(journal: Journal, message: str, halt: Halt | None = None) -> str:
    """Returns the branch's tip, which then equals the files. The caller holds the thread's lease."""
    worktree = journal.details["worktree"]
    if not is_usable(worktree) or worktree["is_in_setup"]:
        return worktree["tip"]
    git, ref = Git(worktree["common_dir"], worktree["root"], halt or Halt()), f"refs/heads/{worktree['branch']}"
    found = git.resolve(f"{ref}^{{commit}}")
    parents, committed = _parents(git, worktree, found)
    with with_own_index(git, own_index(journal)) as indexed:
        assert indexed.index
        if not indexed.index.exists():
            indexed.run("read-tree", worktree["tip"])
        tree = _tree_of_the_files(journal, indexed, committed)
        is_new = len(parents) > 1 or tree != git.tree_of(parents[0])
        tip = git.commit(tree, parents, message) if is_new else parents[0]
        if tip != found:
            _move_branch(git, worktree, tip)
        _put_index(indexed.index, own_index(journal))
        if not tip == found == worktree["tip"]:
            _update_workers_index(worktree, indexed.index)
    if tip != worktree["tip"]:
        worktree["tip"] = tip
        journal.save()
    return tip


def _tree_of_the_files(journal: Journal, git: Git, committed: Iterable[str]) -> str:
    worktree = journal.details["worktree"]
    withheld, products = set(worktree["withheld"]), [Products(journal, "setup"), Products(journal, "checks")]

    def is_withheld(path: str) -> bool:
        return is_among(storable(path), withheld) or any(path in made for made in products)

    return stage(git, worktree["start"], is_withheld, also=committed, user=Git.of_the_user(worktree, git.halt)).tree


def _parents(git: Git, worktree: Worktree, found: str | None) -> tuple[list[str], list[str]]:
    """The next commit's parents, and the files that others have committed since our last, perhaps ignored ones.

    Their commits stay, unless they hold one of the user's secret files, as after `git add -A`.
    """
    tip = worktree["tip"]
    if not found or found == tip:
        return [tip], []
    log = ["log", "-z", "--format=", "--name-only", "--no-renames", "--no-show-signature", "--diff-filter=AM"]
    committed = [path for path in git.names(*log, f"{tip}..{found}", "--") if path]
    withheld = set(worktree["withheld"])
    if any(is_secret(path) and is_among(storable(path), withheld) for path in committed):
        return [tip], committed
    if git.is_ancestor(worktree["start"], found):
        return [found], committed
    return [tip] if git.is_ancestor(found, tip) else [tip, found], committed


def _move_branch(git: Git, worktree: Worktree, tip: str) -> None:
    """A lock is what a crash has left. Git would follow a link in the place of the ref, or of its log."""
    ref = f"refs/heads/{worktree['branch']}"
    Path(worktree["common_dir"], f"{ref}.lock").unlink(missing_ok=True)
    log = Path(worktree["common_dir"], "logs", ref)
    if log.is_symlink() or not log.is_file():
        log.unlink(missing_ok=True)
    git.run("update-ref", "--no-deref", "-m", "goalgraph", ref, tip)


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
