"""A goal's changes as the judge gets them. What one judgment has worked out serves the next."""

from collections.abc import Sequence

from goalgraph.halt import Halt
from goalgraph.rules.evidence import digest
from goalgraph.rules.goal import Goal, has_check, is_decided_by_check
from goalgraph.rules.tamper import A_CHECKS_SCRIPT, Change, runs_as_a_script
from goalgraph.suspects import Suspects
from goalgraph.tracking.file_diffs import file_diffs
from goalgraph.tracking.history import History
from goalgraph.tracking.outputs import Outputs
from goalgraph.tracking.scan import Manifest
from goalgraph.tracking.unscanned import edited_packages, edits_to_packages
from goalgraph.tracking.versions import Versions


def fingerprint_of(changes: Sequence[Change]) -> str:
    return digest(str([change.version for change in changes]))[:12]


UNCHANGED = fingerprint_of([])
"""The state of the work before there is any."""


class Review:
    """One goal's changes against one baseline, with its checks' outputs, its suspects and its diffs."""

    def __init__(self, history: History, goal: Goal) -> None:
        self.baseline = history.baseline(goal)
        self.outputs = Outputs(history, goal)
        self._history = history
        self._is_a_hidden_script = runs_as_a_script(history.files_of(goal).concealed().commands)
        self._suspects: Suspects | None = None
        self._diffs: dict[str, tuple[str, str]] = {}
        """Each path's last diff, with the digest that it is for."""

    def changes(self, goal: Goal, manifest: Manifest, halt: Halt) -> list[Change]:
        """Each with what is suspect about it, beyond its name."""
        changes = self.outputs.sifted(self._history.changes(goal, manifest))
        checked = [item for item in goal["checklist"] if has_check(item) and not item["waived"]]
        if not checked:
            return changes
        changes = self._with_suspicions(goal, changes)
        all_pass = all(item["done"] for item in checked if is_decided_by_check(item))
        if all_pass or goal["metric"]:  # it is slow, and matters only where work could be accepted
            scanner = self._history.scanner
            edits = edits_to_packages(scanner.root, scanner.following.listings, self.baseline.scanned_at, halt)
            changes += edited_packages(edits, self.outputs.digests)
        return changes

    def state_of_the_work(self, goal: Goal) -> str:
        """A fingerprint of the last scan, without the files that checks write."""
        changes = self._history.changes(goal, self._history.scanner.last)
        return fingerprint_of([it for it in changes if it.path not in self.outputs.digests])

    def of_the_work(self, changes: Sequence[Change]) -> list[Change]:
        """Those that a pull request would hold."""
        private = self._history.scanner.following.private
        return [it for it in changes if not (it.is_built or it.path in private or it.path.startswith(".git/"))]

    def diffs(self, goal: Goal, changes: Sequence[Change], halt: Halt) -> dict[str, str]:
        due = {it.path: it.digest for it in changes if self._diffs.get(it.path, ("?",))[0] != it.digest}
        if due:
            made = file_diffs(self._history, goal, list(due), halt)
            self._diffs |= {path: (due[path], diff) for path, diff in made.items()}
        return {it.path: self._diffs[it.path][1] for it in changes}

    def _with_suspicions(self, goal: Goal, changes: Sequence[Change]) -> list[Change]:
        if not changes:
            return []
        self._suspects = self._suspects or Suspects(Versions(self._history, goal))
        found = self._suspects.review([it for it in changes if not (it.is_built or it.path.startswith(".git/"))])

        def described(change: Change) -> Change:
            findings = found.get(change.path, [])
            reasons = [A_CHECKS_SCRIPT] * self._is_a_hidden_script(change) + [finding.why for finding in findings]
            lines = [f"line {it.line}: {it.text}" for it in findings if it.line]
            return change._replace(suspicion="; ".join(dict.fromkeys(reasons)), lines=list(dict.fromkeys(lines)))

        return list(map(described, changes))
