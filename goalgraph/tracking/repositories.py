"""Keeping the history of the workspace's repositories, so that refs which a command destroys can be restored.

Git never changes an object's file, so a hard link keeps it at no cost. Each state of the refs becomes a small bare
repository on top of those objects, from which the user can fetch.
"""

import hashlib
import json
import os
import re
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from shlex import quote
from typing import NamedTuple

from goalgraph.halt import Halt
from goalgraph.rules.text import some
from goalgraph.tracking.object_guard import ObjectGuard
from goalgraph.tracking.objects import keep_objects
from goalgraph.workspace.files import write_atomically
from goalgraph.workspace.folders import Listings, is_settled
from goalgraph.workspace.git import find_git_dirs, make_bare_repository, run_git

_DETACHED = "refs/heads/detached-HEAD"
_STASH_IN_THE_LOG = re.compile(rb"^[0-9a-f]{40,64} ([0-9a-f]{40,64}) ", re.MULTILINE)
"""Strict, since the log may be a link to a file that the worker must not read."""


class Refs(NamedTuple):
    """A repository's refs at one moment."""

    ids: dict[str, str]
    head: str
    kept_in: Path | None
    """None if the objects could be neither linked nor copied."""


class Repositories:
    """The repository around the workspace, and those inside it."""

    def __init__(self, root: str, git_dirs: Sequence[str], store: Path) -> None:
        self._root = root
        self._store = store
        self._listings: Listings = {}
        self._known: dict[str, _Repository] = {}
        self._guard: ObjectGuard | None = None
        if git_dirs:
            self._known[""] = _Repository(root, git_dirs, store)

    def narrow(self, git_dirs: Sequence[str], branch: str) -> None:
        """The workspace is a worktree. Of its repository's refs, which others move too, only this one is its own."""
        if not self._known[""].only:
            self._known[""] = _Repository(self._root, git_dirs, self._store, f"refs/heads/{branch}")
            self._guard = ObjectGuard(git_dirs[-1], self._store / _name_for(git_dirs[-1]) / "objects")

    def mend(self, halt: Halt) -> list[str]:
        """Of a worktree's repository, put back the objects that are missed. Returns what to say."""
        was_broken = self._guard and self._guard.mend(halt)
        return ["Objects that the repository needs were deleted, and have been put back."] if was_broken else []

    def keep(self, listings: Listings, halt: Halt) -> dict[str, Refs]:
        """Each repository's refs, by its folder. No process is started for one whose refs have not changed."""
        if listings != self._listings:
            for folder, listing in listings.items():
                if folder not in self._known and (".git" in listing.skipped or ".git" in listing.files):
                    self._add(folder)
            self._listings = listings
        return {folder: repository.keep(halt) for folder, repository in self._known.items()}

    def losses(self, before: dict[str, Refs], after: dict[str, Refs], halt: Halt) -> list[str]:
        """For each repository that has lost refs or commits, how to get them back."""
        changed = [folder for folder in before if before[folder].ids != after[folder].ids]
        arrived = [after[folder].ids for folder in after.keys() - before.keys()]
        changed = [folder for folder in changed if before[folder].ids not in arrived]  # it was only moved
        return [note for it in changed for note in self._known[it].losses(before[it], after[it], halt)]

    def remember(self, goal_id: str, notes: Sequence[str]) -> None:
        self._store.mkdir(mode=0o700, parents=True, exist_ok=True)
        lines = dict.fromkeys([*self.remembered(goal_id), *notes])
        write_atomically(self._store / f"lost-{goal_id}", json.dumps([self._root, *lines]).encode(), 0o600)

    def remembered(self, goal_id: str) -> list[str]:
        """With the workspace's present path, should it have been renamed since."""
        try:
            root, *notes = json.loads((self._store / f"lost-{goal_id}").read_bytes())
        except FileNotFoundError:
            return []
        quoted = re.compile(rf"(?<= )(?:'{re.escape(root)}(/[^']*)?'|{re.escape(root)}(/\S*)?)(?= )")
        if root == self._root:
            return list(notes)
        return [quoted.sub(lambda old: quote(self._root + (old[1] or old[2] or "")), note) for note in notes]

    def _add(self, folder: str) -> None:
        location = os.path.normpath(f"{self._root}/{folder}")
        git_dirs = find_git_dirs(location)
        if git_dirs and all(git_dirs != it.git_dirs for it in self._known.values()):
            self._known[folder] = _Repository(location, git_dirs, self._store)


class _Repository:
    """One repository, and what is kept of it."""

    def __init__(self, folder: str, git_dirs: Sequence[str], store: Path, only: str | None = None) -> None:
        self.git_dirs = list(git_dirs)
        self.only = only
        self._own, self._common = git_dirs[0], git_dirs[-1]
        self._folder = os.path.dirname(self._own) if self._own.endswith("/.git") else folder
        self._store = store / _name_for(self._common)
        self._stamps: dict[str, int | None] = {}
        self._refs = Refs({}, "", None)

    def keep(self, halt: Halt) -> Refs:
        if self._stamps and all(_changed_at(path) == stamp for path, stamp in self._stamps.items()):
            return self._refs
        now, stamps = time.time_ns(), {path: _changed_at(path) for path in self._places_of_refs()}
        ids, head = self._read_refs(halt)
        if (ids, head) != self._refs[:2]:
            self._refs = Refs(ids, head, self._store_refs(ids, head, halt) if ids else None)
        self._stamps = stamps if all(is_settled(stamp or 1, now) for stamp in stamps.values()) else {}
        return self._refs

    def losses(self, before: Refs, after: Refs, halt: Halt) -> list[str]:
        own = {ref: it for ref, it in before.ids.items() if not ref.startswith("refs/remotes/")}
        moved = {ref: it for ref, it in own.items() if after.ids.get(ref) != it}
        orphans = self._orphans(moved, after, halt) if moved and after.ids else set()
        named = [ref for ref in moved if ref not in after.ids and ref != _DETACHED and "refs/stashes/" not in ref]
        lost = [ref for ref, it in moved.items() if it in orphans or ref in named or not after.ids]
        if not lost:
            return []
        names = some([f"{ref.split('/', 2)[-1]} ({moved[ref][:10]})" for ref in lost])
        what = f"The repository in {self._folder} lost {names}."
        if not before.kept_in:
            return [f"{what} It is over 1 GB and on another disk than goalgraph's state, so no copy was kept."]
        git = f"git -C {quote(self._folder)}"
        fetch = f"{git} fetch --update-shallow {quote(str(before.kept_in))}"
        if self._still_names(lost[0], moved[lost[0]], halt):
            command = f"cp -Rn {quote(f'{before.kept_in}/objects/.')} {quote(f'{self._common}/objects')}"
        elif after.head:
            targets = [f"{ref}:{_restored_name(ref, moved[ref], after)}" for ref in lost]
            everything = f"refs/*:refs/restored/{before.kept_in.name}/*"
            command = f"{fetch} {' '.join(map(quote, targets if len(lost) <= 10 else [everything]))}"
        else:
            command = (
                f"git init {quote(self._folder)} && {fetch} --update-head-ok 'refs/*:refs/*'"
                f" && {git} symbolic-ref HEAD {quote(before.head)} && {git} reset -q"
            )
            what += f" Its config is in {before.kept_in / 'config.kept'}."
        return [f"{what} The user can restore that with: {command}"]

    def _still_names(self, ref: str, commit: str, halt: Halt) -> bool:
        """Then it is the objects that are gone, and git cannot fetch into such a repository."""
        if os.path.isdir(f"{self._common}/refs") and not os.path.isdir(f"{self._common}/objects"):
            return True
        command = ["-c", "safe.directory=*", f"--git-dir={self._own}", "rev-parse", "-q", "--verify", ref]
        return run_git(*command, cwd="/", accept=(0, 1, 128), halt=halt).decode().strip() == commit

    def _orphans(self, moved: dict[str, str], after: Refs, halt: Halt) -> set[str]:
        """The commits that no ref leads to any more."""
        feed = [f"{it}\n".encode() for it in [*moved.values(), *(f"^{it}" for it in after.ids.values())]]
        command = [f"--git-dir={after.kept_in or self._own}", "rev-list", "--ignore-missing", "--stdin"]
        return set(run_git(*command, cwd="/", feed=feed, accept=(0, 128), halt=halt).decode().split())

    def _places_of_refs(self) -> list[str]:
        """Git replaces a ref by renaming, which changes its folder."""
        if self.only:
            return [f"{self._common}/{name}" for name in (self.only, "packed-refs", "reftable", "objects")]
        folders = [folder for folder, _, _ in os.walk(f"{self._common}/refs")]
        files = [f"{self._common}/{name}" for name in ("refs", "packed-refs", "reftable", "logs/refs/stash")]
        objects = [f"{self._common}/objects", f"{self._common}/objects/pack"]  # a ref is lost with its commit
        return [f"{self._own}/HEAD", *files, *folders, *objects]

    def _read_refs(self, halt: Halt) -> tuple[dict[str, str], str]:
        """With the branch that is checked out, which is empty if the repository is gone."""
        if self.only:
            command = [f"--git-dir={self._common}", "rev-parse", "-q", "--verify", f"{self.only}^{{commit}}"]
            commit = run_git(*command, cwd="/", accept=(0, 1, 128), halt=halt).decode().strip()
            return {self.only: commit} if commit else {}, self.only
        git = ["-c", "safe.directory=*", f"--git-dir={self._own}"]
        listed = os.fsdecode(run_git(*git, "show-ref", "--head", cwd="/", accept=(0, 1, 128), halt=halt))
        ids = {ref: it for it, _, ref in (line.partition(" ") for line in listed.split("\n")[:-1])}
        head = os.fsdecode(run_git(*git, "symbolic-ref", "-q", "HEAD", cwd="/", accept=(0, 1, 128), halt=halt)).strip()
        checked_out = ids.pop("HEAD", None)
        if checked_out and not head:
            head, ids[_DETACHED] = _DETACHED, checked_out
        if ids.pop("refs/stash", None):
            with suppress(OSError):
                log = Path(self._common, "logs/refs/stash").read_bytes()
                stashes = [it.decode() for it in _STASH_IN_THE_LOG.findall(log)]
                ids |= {f"refs/stashes/stash-{it[:10]}": it for it in stashes}
        return ids, head

    def _store_refs(self, ids: dict[str, str], head: str, halt: Halt) -> Path | None:
        packed = "".join(f"{it} {ref}\n" for ref, it in sorted(ids.items()))
        state = self._store / _name_for(packed + head)
        if (state / "HEAD").exists():
            return state
        for folder in (self._store.parent.parent, self._store.parent, self._store, state):
            folder.mkdir(mode=0o700, exist_ok=True)
        if not keep_objects(f"{self._common}/objects", self._store / "objects", halt):
            return None
        (state / "objects").unlink(missing_ok=True)
        (state / "objects").symlink_to("../objects")
        files = {"packed-refs": os.fsencode(packed)}
        for name, kept_as in (("shallow", "shallow"), ("config", "config.kept")):
            with suppress(OSError):
                files[kept_as] = Path(self._common, name).read_bytes()
        if len(next(iter(ids.values()))) == 64:
            files["config"] = b"[core]\nrepositoryformatversion = 1\n[extensions]\nobjectformat = sha256\n"
        for name, data in files.items():
            write_atomically(state / name, data, 0o600)
        make_bare_repository(state, head)
        return state


def _restored_name(ref: str, commit: str, after: Refs) -> str:
    """Its own name where that is free."""
    if ref.startswith(("refs/heads/", "refs/tags/")) and ref not in after.ids and ref != after.head:
        return ref
    return f"refs/heads/restored/{ref.split('/', 2)[-1]}-{commit[:7]}"


def _changed_at(path: str) -> int | None:
    try:
        return os.stat(path).st_ctime_ns
    except OSError:
        return None


def _name_for(text: str) -> str:
    return hashlib.sha1(os.fsencode(text)).hexdigest()[:12]
