"""The workspace over a thread's life: each goal's baseline, and a snapshot of every change with its author."""

import hashlib
import os
import threading
import time
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from goalgraph.halt import Halt
from goalgraph.rules.errors import Refused
from goalgraph.rules.goal import Goal
from goalgraph.rules.tamper import Change
from goalgraph.rules.text import storable
from goalgraph.tracking.authors import Claim, Label, StoredClaim
from goalgraph.tracking.baseline import Baseline
from goalgraph.tracking.contents import Contents, TooLarge, only_changing, select
from goalgraph.tracking.goal_files import GoalFiles
from goalgraph.tracking.repositories import Refs, Repositories
from goalgraph.tracking.scan import Found, Manifest, Scanner
from goalgraph.tracking.snapshots import Logged, Snapshots
from goalgraph.tracking.watching import watched_by
from goalgraph.workspace.folders import Listings, may_have_held
from goalgraph.workspace.jobs import Jobs

SNAPSHOTS_OFF = "Snapshots are off: the workspace holds over 50,000 files or 1 GB, so diff and rollback will not work."
MAX_DIFFED_BYTES = 1_000_000

_MAX_KEPT_FILES = 2_000


class Moment(NamedTuple):
    """The workspace as one scan found it."""

    manifest: Manifest
    listings: Listings
    contents: Contents | None
    """None while snapshots are off."""
    has_jobs: bool = False


class History:
    """The checks' first run uses it beside the step, so scans and snapshots take turns."""

    def __init__(self, root: str, git_dirs: Sequence[str], thread_folder: Path) -> None:
        self.scanner = Scanner(root, git_dirs)
        self.snapshots = Snapshots(thread_folder, self.scanner)
        self.repositories = Repositories(root, git_dirs, self.snapshots.git_dir / "repositories")
        self.claim = StoredClaim(thread_folder)
        self.own_files: dict[str, Found] = {}
        """As the worker made them in this run, so that their loss is not taken for the user's."""
        self.unwatched_since: tuple[Moment, dict[str, Refs]] | None = None
        """The workspace and its refs when a running job was last looked after."""
        self._folder = thread_folder
        self._jobs = Jobs(thread_folder)
        self._jobs_folder = str(thread_folder / "jobs")
        self._baselines: dict[str, Baseline] = {}
        self._recorded: tuple[Moment, int] | None = None
        self._has_scanned = False
        self._in_use = threading.RLock()

    def begin(self, goal: Goal, halt: Halt) -> bool:
        """Record the workspace before the goal, unless that is done. Returns whether snapshots are on."""
        return self.has_begun(goal) or self._take_baseline(goal, halt)

    def begin_anew(self, goal: Goal, halt: Halt) -> None:
        """What has changed up to the last scan was there before the goal, after all."""
        with self._in_use:
            if self.changes(goal, self.scanner.last):
                self._take_baseline(goal, halt)

    def _take_baseline(self, goal: Goal, halt: Halt) -> bool:
        if self.claim.get():
            self.record(None, halt)
        started, following, watched = time.time_ns(), self.scanner.following, watched_by(goal)
        self._follow_what_is_held(halt)
        manifest = self.scanner.scan(watched, halt)
        following.private = set(following.ignored)
        self._recorded = None
        contents = self._select(manifest)
        if contents:
            contents = self.snapshots.take(str(Label(goal["id"], 0, "start")), contents, halt, always=True).contents
        unheld = contents.left_out if contents else manifest
        small = [path for path in unheld if manifest[path].size <= MAX_DIFFED_BYTES and path in watched]
        self.snapshots.keep(small[:_MAX_KEPT_FILES], halt)
        baseline = Baseline(
            started, manifest, following.by_name_only(), sorted(following.private), following.rules.fixed()
        )
        baseline.save(self._baseline_file(goal))
        self._baselines = {goal["id"]: baseline}
        self._recorded = (Moment(manifest, following.listings, contents), following.version)
        return bool(contents)

    def scan(self, goal: Goal | None, halt: Halt) -> Manifest:
        with self._in_use:
            self._follow_what_is_held(halt)
            if not goal or not (goal["id"] in self._baselines or self.has_begun(goal)):
                return self.scanner.scan(watched_by(goal), halt)
            return self.scanner.scan(watched_by(goal), halt, self.baseline(goal).was_read)

    def record(self, goal: Goal | None, halt: Halt, claim: Claim | None = None) -> Moment:
        """Snapshot what has changed. It is somebody else's, apart from what this claim or the stored one covers."""
        with self._in_use:
            return self._record(goal, halt, claim)

    def _record(self, goal: Goal | None, halt: Halt, claim: Claim | None) -> Moment:
        has_jobs = os.access(self._jobs_folder, os.F_OK) and bool(self._jobs.running())
        claim = claim or self.claim.get()
        following, manifest = self.scanner.following, self.scan(goal, halt)
        if self._recorded and self._recorded[0].manifest is manifest and self._recorded[1] == following.version:
            contents = self._recorded[0].contents
        else:
            contents = self._take(Label.of(goal, "other"), claim, manifest, halt)
        moment = Moment(manifest, following.listings, contents, has_jobs)
        self._recorded = (moment, following.version)
        # While snapshots are off, the changes of both pile up for the next one.
        unsure = claim if claim and not goal and claim.label.author == "unsure" else Claim(Label.of(goal, "unsure"))
        self.claim.set(unsure if has_jobs or not contents else None)
        return moment

    def baseline(self, goal: Goal) -> Baseline:
        if goal["id"] not in self._baselines:
            baseline = Baseline.load(self._baseline_file(goal))
            self._baselines = {goal["id"]: baseline}
            self.scanner.remember(baseline.manifest, baseline.scanned_at)
            self.scanner.following.private.update(baseline.private)
        return self._baselines[goal["id"]]

    def changes(self, goal: Goal, manifest: Manifest) -> list[Change]:
        """Since the goal began, with each name as text that can be stored and shown."""
        changes = self.baseline(goal).changes(manifest, self.scanner.following)
        return [it._replace(path=storable(it.path)) for it in changes]

    def earlier_contents(self, goal: Goal, paths: Sequence[str], halt: Halt) -> list[bytes | None]:
        """As they were before the goal; None for a file that was not there, or was not kept."""
        baseline = self.baseline(goal)
        blobs = [baseline.manifest[path].digest if baseline.was_read(path) else None for path in paths]
        held = list(filter(None, blobs))
        contents = dict(zip(held, self.snapshots.blobs(held, halt), strict=True)) if held else {}
        return [contents.get(blob or "") for blob in blobs]

    def start_of(self, goal: Goal, log: Sequence[Logged]) -> int:
        """The place in the log of the snapshot before the goal."""
        starts = [place for place, it in enumerate(log) if Label.parse(it.label) == (goal["id"], 0, "start")]
        if not starts:
            raise Refused(SNAPSHOTS_OFF if self.has_begun(goal) else "The goal has not begun work yet.")
        return starts[-1]

    def contents_now(self, goal: Goal, halt: Halt) -> Contents:
        """Nothing is recorded, so this needs no lease."""
        contents = self._select(self.scan(goal, halt))
        if not contents:
            raise Refused(SNAPSHOTS_OFF)
        return contents

    def files_of(self, goal: Goal) -> GoalFiles:
        return GoalFiles(self._folder, goal)

    def has_begun(self, goal: Goal) -> bool:
        return self._baseline_file(goal).exists()

    def _take(self, others: Label, claim: Claim | None, manifest: Manifest, halt: Halt) -> Contents | None:
        contents = self._select(manifest)
        if not contents:
            return None
        take, latest = self.snapshots.take, self.snapshots.latest
        if claim and self._recorded:
            # A file that only now comes into view, as when an ignore rule is dropped, is not the claimant's.
            last = self._recorded[0]
            unseen = [path for path in manifest.keys() - last.manifest.keys() if may_have_held(last.listings, path)]
            if unseen:
                take(str(others), only_changing(unseen, latest(halt).contents, contents), halt)
        if claim and claim.path:
            take(str(claim.label), only_changing([claim.path], latest(halt).contents, contents), halt)
            claim = None
        return take(str(claim.label if claim else others), contents, halt).contents

    def _select(self, manifest: Manifest) -> Contents | None:
        try:
            return select(manifest, self.scanner.following)
        except TooLarge:
            return None

    def _follow_what_is_held(self, halt: Halt) -> None:
        """Else a file that an earlier run followed, and this one does not, would pass for deleted."""
        if not self._has_scanned:
            held = self.snapshots.latest(halt).contents
            self.scanner.following.want([*held.files, *held.left_out])
            self.scanner.following.private |= held.private
            self._has_scanned = True

    def _baseline_file(self, goal: Goal) -> Path:
        return self._folder / f"baseline-{goal['id']}.json"


def fingerprint(manifest: Manifest) -> str:
    listing = "".join(sorted(path + found.digest for path, found in manifest.items()))
    return hashlib.sha1(listing.encode(errors="replace")).hexdigest()[:12]
