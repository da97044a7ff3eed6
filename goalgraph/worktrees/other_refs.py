"""The user's refs that a worktree's commands could move. A move is reported with the way back, and never undone."""

import json
import os
import shlex
from pathlib import Path

from goalgraph.halt import Halt
from goalgraph.rules.worktree import WAY_BACK, Worktree
from goalgraph.worktrees.git import Git, checked_out_branches, files_of_branch

Commits = dict[str, str]
"""By the ref's full name."""


class OtherRefs:
    """In the sandbox these are only the branches that deleted threads have left; outside it, all of them."""

    def __init__(self, worktree: Worktree, thread_folder: Path, *, is_confined: bool) -> None:
        self._worktree = worktree
        self._noted = thread_folder / "other-refs.json"
        self._ours = f"refs/heads/{worktree['branch'].partition('/')[0]}/"
        self._watched = [self._ours] if is_confined else ["refs/heads/", "refs/tags/", "refs/notes/", "refs/stash"]
        self._is_confined = is_confined
        self._known: tuple[object, Commits] | None = None

    def note(self, halt: Halt) -> None:
        """Before a command. What a crash or a running job has left noted stays, so that no move goes unseen."""
        if not self._noted.exists():
            self._write(self._read(halt))

    def _write(self, commits: Commits) -> None:
        self._noted.write_text(json.dumps(commits))

    def _read(self, halt: Halt) -> Commits:
        if self._is_confined and not files_of_branch(self._worktree):
            return {}  # a reftable, which the sandbox keeps whole
        stamp = self._stamp()
        if not (self._is_confined and self._known and self._known[0] == stamp):
            git = Git.of_the_user(self._worktree, halt)
            listed = git.run("for-each-ref", "--format=%(refname) %(objectname)", *self._watched, accept=(0, 128))
            self._known = stamp, dict(line.split(" ") for line in listed.split("\n") if line)
        return self._known[1]

    def moves(self, halt: Halt, *, goes_on: bool) -> list[str]:
        """One sentence for each ref that has moved. Nobody can tell whether the user did that meanwhile."""
        try:
            before: Commits = json.loads(self._noted.read_bytes())
        except (FileNotFoundError, ValueError):
            self._noted.unlink(missing_ok=True)
            return []
        after = self._read(halt)
        if goes_on:
            self._write(after)
        else:
            self._noted.unlink()
        moved = [ref for ref in sorted(before.keys() | after.keys()) if before.get(ref) != after.get(ref)]
        if not moved:
            return []
        in_use = [*checked_out_branches(self._worktree["common_dir"]).values(), self._worktree["branch"]]
        # Other threads make, move and delete their own branches all the time.
        kept = (before.keys() & after.keys()) - {f"refs/heads/{branch}" for branch in in_use}
        moved = [ref for ref in moved if ref in kept or not ref.startswith(self._ours)]
        return [self._way_back(ref, before.get(ref), after.get(ref)) for ref in moved]

    def _way_back(self, ref: str, old: str | None, new: str | None) -> str:
        """Each command names the present value, so it fails if the ref has moved again."""
        if old and new:
            what, words = f"moved from {old[:10]} to {new[:10]}", ["update-ref", ref, old, new]
        elif old:
            what, words = f"was deleted at {old[:10]}", ["update-ref", "--create-reflog", ref, old, ""]
        else:
            what, words = "was made", ["update-ref", "-d", ref, str(new)]
        command = shlex.join(["git", "-C", self._worktree["checkout"], *words])
        name = ref.split("/", 2)[-1]
        return f"Warning: {name} {what} {WAY_BACK} {command}"

    def _stamp(self) -> object:
        """Git replaces a ref by renaming a new file, so a move changes its inode."""
        common_dir = self._worktree["common_dir"]
        try:
            with os.scandir(f"{common_dir}/{self._ours}") as entries:
                return {(it.name, it.inode(), it.stat(follow_symlinks=False).st_ctime_ns) for it in entries}
        except OSError:
            return object()
