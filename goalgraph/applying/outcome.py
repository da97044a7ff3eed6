"""What `apply` or `undo` did, or why it did nothing."""

import shlex
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from goalgraph.rules.text import count, one_line, some, storable
from goalgraph.rules.worktree import Conflict
from goalgraph.worktrees.git import ABSENT, Change

_LISTED_FILES = 30


@dataclass(frozen=True)
class FailedCheck:
    """A goal's check that does not pass on the merged files."""

    thread_id: str
    command: str
    code: int | None
    """None if it timed out."""
    output: str


class Rechecked(NamedTuple):
    """One thread's checks, run on the merged files."""

    thread_id: str
    runs: int
    failed: list[FailedCheck]
    has_number: bool


@dataclass
class Applied:
    """The files are named from the top of the checkout. Unless `is_done`, they are those that would have changed."""

    threads: list[str]
    folder: str
    is_undo: bool = False
    dry_run: bool = False
    is_done: bool = False
    passed_over: list[str] = field(default_factory=list)
    """The threads that had been applied already; for an undo, those that had not."""
    added: list[str] = field(default_factory=list)
    changed: list[str] = field(default_factory=list)
    deleted: list[str] = field(default_factory=list)
    conflict: str | None = None
    conflicts: list[str] = field(default_factory=list)
    """The files that the conflict is in."""
    checks_run: int = 0
    failed: list[FailedCheck] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    @property
    def succeeded(self) -> bool:
        return self.is_done or not (self.conflict or self.failed)

    def list_files(self, changes: Iterable[Change]) -> None:
        for path, old, new in changes:
            files = self.added if old.mode == ABSENT else self.deleted if new.mode == ABSENT else self.changed
            files.append(storable(path))

    def note_conflict(self, conflict: Conflict) -> None:
        self.conflict, self.conflicts = str(conflict), conflict.files

    def add_checks(self, rechecked: Rechecked) -> None:
        self.checks_run += rechecked.runs
        self.failed += rechecked.failed
        if not rechecked.runs:
            self.notes.append(
                f"These are not the files that thread {rechecked.thread_id} was proven on, and it has no check."
            )
        if rechecked.has_number:
            self.notes.append(f"The number of thread {rechecked.thread_id} was not measured on the merged files.")

    def in_words(self) -> str:
        lines = []
        if self.passed_over:
            state = "Not applied, so there is nothing to undo" if self.is_undo else "Applied already"
            lines.append(f"{state}: {_threads(self.passed_over)}.")
            if not (self.threads or self.is_undo or self.notes):
                lines.append("If you have removed those changes and want them again, run it with --undo first.")
        if self.conflict:
            return "\n".join([*lines, self.conflict])
        for check in self.failed:
            ending = "timed out" if check.code is None else f"exited {check.code}"
            lines.append(f"On the merged files, `{one_line(check.command)}` of thread {check.thread_id} {ending}.")
            lines += [f"  {line}" for line in check.output.splitlines()]
        if self.checks_run and not self.failed:
            lines.append(f"The merged files differ from the proven ones, and pass {count(self.checks_run, 'check')}.")
        if not self.succeeded:
            return "\n".join([*lines, *self.notes, "Nothing was changed. To apply it anyway, add --force."])
        if self.threads:
            lines += self._what_changed()
        return "\n".join([*lines, *self.notes])

    def _what_changed(self) -> list[str]:
        kinds = {"added": self.added, "changed": self.changed, "deleted": self.deleted}
        files = [f"  {kind}: {some(paths, _LISTED_FILES)}" for kind, paths in kinds.items() if paths]
        if self.is_undo:
            heading = f"{'Would take' if self.dry_run else 'Took'} {_threads(self.threads)} back out of {self.folder}"
        else:
            heading = f"{'Would apply' if self.dry_run else 'Applied'} {_threads(self.threads)} to {self.folder}"
        if not files:
            return [f"{heading}. No file needs to change."]
        if self.is_done and not self.is_undo:
            undoing = [f"goalgraph apply {shlex.quote(thread)} --undo" for thread in reversed(self.threads)]
            files.append(f"To take {'it' if len(undoing) == 1 else 'the last one'} back: {undoing[0]}")
        return [f"{heading}:", *files]


def _threads(names: Sequence[str]) -> str:
    return f"thread{'s' * (len(names) > 1)} {some(names)}"
