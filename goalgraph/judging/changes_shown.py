"""How much of the goal's diff one judgment is shown, and the way to the rest."""

from collections.abc import Sequence
from typing import NamedTuple

from goalgraph.rules.citations import PROSE
from goalgraph.rules.evidence import digest
from goalgraph.rules.goal import Evidence, Flag, Goal
from goalgraph.rules.tamper import TESTS, Change, matcher
from goalgraph.rules.text import clip
from goalgraph.runtime.step import Step
from goalgraph.workspace.files import file_digest
from goalgraph.workspace.secret_files import patch_without_secrets

_LISTED_FILES = 100
_PAGED_FILES = 1_000
_FLAGS_AT_ONCE = 200
_CHARS_AROUND_A_FLAG = 100


class ShownFlag(NamedTuple):
    flag: Flag
    lines: Sequence[str]
    diff: str


class ChangesShown:
    """Flagged changes come whole, as many as fit. Of the others, source goes first, then tests, then prose."""

    def __init__(self, step: Step, goal: Goal, changes: Sequence[Change], *, flag_chars: int, diff_chars: int) -> None:
        self._step, self._goal = step, goal
        self._changes = [change for change in changes if not change.is_built]
        waiting = [flag for flag in goal["flagged"] if flag["accepted"] is None]
        self.flags = self._fitting_flags(waiting[:_FLAGS_AT_ONCE], {it.path: it for it in changes}, flag_chars)
        self.later_flags = len(waiting) - len(self.flags)

        flagged = {flag["path"] for flag in waiting}
        work = step.run.review(goal).of_the_work(self._changes)
        diffs = self._diffs([change for change in work if change.path not in flagged][:_LISTED_FILES])
        fitting = _fitting_diffs(diffs, diff_chars)
        self.diff = "\n".join(diff for path, diff in diffs.items() if path in fitting)
        self.evidence = self._evidence([path for path in fitting if "\n@@" in diffs[path]])
        listed = list({it.path: it for it in [*work, *self._changes]}.values())
        self.files = [_summary(change, diffs.get(change.path), change.path in fitting) for change in listed]

    def diff_of(self, path: str) -> str:
        below = [it for it in self._changes if path in (".", it.path) or it.path.startswith(f"{path}/")]
        more = f"\n[{len(below) - _PAGED_FILES:,} more files. Name a folder.]" if len(below) > _PAGED_FILES else ""
        return "\n".join(self._diffs(below[:_PAGED_FILES]).values()) + more

    def _evidence(self, paths: Sequence[str]) -> Evidence | None:
        digests = {path: file_digest(f"{self._step.run.journal.workspace}/{path}") for path in sorted(paths)}
        files = {path: sha256 for path, sha256 in digests.items() if sha256}
        return Evidence(kind="diff", ref="the goal's files", digest=digest(self.diff), files=files) if paths else None

    def _fitting_flags(self, flags: Sequence[Flag], changes: dict[str, Change], chars: int) -> list[ShownFlag]:
        diffs = self._diffs([changes[it["path"]] for it in flags if it["path"] in changes and it["path"][-1] != "/"])
        shown, room = list[ShownFlag](), chars
        for flag in flags:
            change = changes.get(flag["path"])
            entry = ShownFlag(flag, change.lines if change else (), clip(diffs.get(flag["path"], ""), chars))
            room -= len(entry.diff) + sum(map(len, entry.lines)) + _CHARS_AROUND_A_FLAG
            if shown and room < 0:
                break
            shown.append(entry)
        return shown

    def _diffs(self, changes: Sequence[Change]) -> dict[str, str]:
        diffs = self._step.run.review(self._goal).diffs(self._goal, changes, self._step.halt)
        return {path: patch_without_secrets(diff, self._step.run.redact) for path, diff in diffs.items()}


def _fitting_diffs(diffs: dict[str, str], chars: int) -> set[str]:
    fitting = set()
    for path in sorted(diffs, key=lambda path: (path.lower().endswith(PROSE), matcher(TESTS)(path), len(diffs[path]))):
        if len(diffs[path]) <= chars:
            chars -= len(diffs[path])
            fitting.add(path)
    return fitting


def _summary(change: Change, diff: str | None, is_shown: bool) -> str:
    if diff is None or is_shown:
        return f"{change.path} ({change.kind})"
    added, removed = diff.count("\n+") - 1, diff.count("\n-")
    return f"{change.path} ({change.kind}, +{max(0, added)} -{removed} lines; no room here, use `diff`)"
