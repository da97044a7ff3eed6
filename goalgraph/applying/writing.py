"""Changing the user's files from one tree to another. The journals say so first, so that a crash can be made good."""

import hashlib
import os
import shutil
import stat
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from goalgraph.rules.errors import Refused
from goalgraph.rules.worktree import Application, Conflict, Writing
from goalgraph.store.database import folder_of
from goalgraph.store.journal import Journal
from goalgraph.workspace.files import draft_of
from goalgraph.worktrees.checkout import read_checkout
from goalgraph.worktrees.git import ABSENT, SUBMODULE, Change, Git
from goalgraph.worktrees.staging import with_own_index


class Writer:
    """It keeps each file that it replaces, since a filter or a line ending may not survive the way through git."""

    def __init__(self, user: Git, journals: Sequence[Journal], *, is_undo: bool = False) -> None:
        self._user = user
        self._top = Path(user.work_tree)
        self._journals = journals
        self._stores = [folder_of(it.database.home, it.key) / "replaced" for it in reversed(journals)]
        self._is_undo = is_undo

    def changes(self, before: str, after: str) -> list[Change]:
        """Raises Conflict if they would overwrite a file that is not as `before` has it, such as an ignored one."""
        changes = changed_files(self._user, before, after)
        now = read_checkout(self._user, wanted=[change.path for change in changes])
        edited = {*now.left_out, *(change.path for change in self._user.changes(before, now.tree))}
        deleted = {change.path for change in changes if change.new.mode == ABSENT}
        blocked = [path for path, _, _ in changes if path in edited]
        added = [it for it in changes if it.old.mode == ABSENT]
        blocked += [obstacle for change in added for obstacle in self._in_the_way_of(change, deleted)]
        if blocked:
            raise Conflict("This would overwrite what git does not hold", sorted(set(blocked)))
        return changes

    def write(self, before: str, after: str, applied: Mapping[str, list[Application]]) -> None:
        """`applied` is what each thread will then have applied, by its key. A failure puts the files back."""
        changes = self.changes(before, after)  # anew, since checks may have taken a while
        journals = [journal for journal in self._journals if journal.key in applied]
        for journal in journals:
            journal.details["worktree"]["writing"] = Writing(before=before, after=after, applied=applied[journal.key])
        _save(journals)
        try:
            self._change(changes, after, use_kept=self._is_undo)
        except Exception:
            self._complete(after, before, use_kept=True)
            _settle(journals, is_written=False)
            raise
        _settle(journals, is_written=True)

    def finish(self, *, dry_run: bool) -> list[str]:
        """Complete what a crash has cut short, also for the other threads that it was for. Returns what to say."""
        writing = next(filter(None, (it.details["worktree"]["writing"] for it in self._journals)), None)
        if not writing:
            return []
        if dry_run:
            raise Refused("An earlier `apply` was cut short. Run it again without --dry-run to finish it.")
        held = {journal.key: journal for journal in self._journals}
        everyone = [held.get(it.key, it) for it in Journal.select(self._journals[0].database)]
        self._complete(writing["before"], writing["after"], use_kept=self._is_undo)
        _settle([journal for journal in everyone if _takes_part(journal, writing)], is_written=True)
        return ["An earlier `apply` had been cut short, and is finished now."]

    def _complete(self, before: str, after: str, *, use_kept: bool) -> None:
        """Change those files that are still as they were before. One that has been edited since stays."""
        changes = changed_files(self._user, before, after)
        for change in changes:
            with suppress(OSError):
                draft_of(self._top / change.path).unlink()
        now = read_checkout(self._user, wanted=[change.path for change in changes])
        edited = {*now.left_out, *(change.path for change in self._user.changes(before, now.tree))}
        edited |= {it.path for it in changes if it.old.mode == ABSENT and os.path.isfile(self._top / it.path)}
        self._change([change for change in changes if change.path not in edited], after, use_kept=use_kept)

    def _change(self, changes: Sequence[Change], tree: str, *, use_kept: bool) -> None:
        written = [change for change in changes if change.new.mode != ABSENT]
        with checked_out(self._user, tree, [change.path for change in written]) as files:
            for change in changes:
                self._keep(change)
            for change in changes:
                if change.new.mode == ABSENT:
                    self._delete(self._top / change.path)
            for change in written:
                kept = [store / _name_of(change.path, *change.new) for store in self._stores if use_kept]
                original = next(filter(os.path.isfile, kept), None)
                _put(original or files / change.path, self._top / change.path, keeps_mode=not original)

    def _keep(self, change: Change) -> None:
        file = self._top / change.path
        if file.is_file() and not file.is_symlink():
            _put(file, self._stores[0] / _name_of(change.path, *change.old), keeps_mode=False)

    def _delete(self, file: Path) -> None:
        """With the folders that this leaves empty, apart from the one that the user stands in."""
        file.unlink(missing_ok=True)
        with suppress(OSError):
            for folder in file.parents:
                if folder in (self._top, Path.cwd()):
                    break
                folder.rmdir()

    def _in_the_way_of(self, added: Change, deleted: set[str]) -> Iterator[str]:
        place = self._top / added.path
        for folder in map(str, reversed(Path(added.path).parents[:-1])):
            if folder in deleted:
                return
            if (self._top / folder).is_symlink() or (self._top / folder).is_file():
                yield folder
                return
        if place.is_dir() and not place.is_symlink():
            inside = [it for it in place.rglob("*") if it.is_symlink() or not it.is_dir()]
            yield from {str(file.relative_to(self._top)) for file in inside} - deleted
        elif os.path.lexists(place):
            yield added.path


def changed_files(user: Git, before: str, after: str) -> list[Change]:
    """Without submodules."""
    return [it for it in user.changes(before, after) if SUBMODULE not in (it.old.mode, it.new.mode)]


@contextmanager
def checked_out(user: Git, tree: str, paths: Sequence[str]) -> Iterator[Path]:
    """A folder with these files of the tree, as the user's filters and line endings make them."""
    with TemporaryDirectory(prefix="goalgraph-files-") as folder, with_own_index(user) as git:
        if paths:
            git.run("read-tree", tree)
            git.names("checkout-index", "-z", f"--prefix={folder}/", "--stdin", feed=paths)
        yield Path(folder)


def _put(source: Path, target: Path, *, keeps_mode: bool) -> None:
    """Whole or not at all. With `keeps_mode`, a file that is there changes its permissions no more than it must."""
    target.parent.mkdir(parents=True, exist_ok=True)
    draft = draft_of(target)
    draft.unlink(missing_ok=True)
    try:
        shutil.copy(source, draft, follow_symlinks=False)
        if not draft.is_symlink():
            if target.is_file() and not target.is_symlink():
                _take_after(draft, target.stat(), keeps_mode=keeps_mode)
            with draft.open("rb") as file:
                os.fsync(file.fileno())
        if target.is_dir() and not target.is_symlink():
            for folder, _, _ in os.walk(target, topdown=False):
                os.rmdir(folder)
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


def _take_after(draft: Path, old: os.stat_result, *, keeps_mode: bool) -> None:
    if os.geteuid() == 0:
        os.chown(draft, old.st_uid, old.st_gid)
    if keeps_mode and not (old.st_mode ^ draft.stat().st_mode) & stat.S_IXUSR:
        draft.chmod(stat.S_IMODE(old.st_mode))


def _name_of(path: str, mode: str, blob: str) -> str:
    return hashlib.sha256(os.fsencode(f"{mode} {blob} {path}")).hexdigest()[:32]


def _takes_part(journal: Journal, writing: Writing) -> bool:
    own = journal.details["worktree"]["writing"] if "worktree" in journal.details else None
    return bool(own and (own["before"], own["after"]) == (writing["before"], writing["after"]))


def _settle(journals: Sequence[Journal], *, is_written: bool) -> None:
    for worktree in (journal.details["worktree"] for journal in journals):
        if is_written and worktree["writing"]:
            worktree["applied"] = worktree["writing"]["applied"]
        worktree["writing"] = None
    _save(journals)


def _save(journals: Sequence[Journal]) -> None:
    with journals[0].database.transaction(durable=True):
        for journal in journals:
            journal.save()
