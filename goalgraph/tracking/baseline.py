"""The workspace as it was before a goal, against which tampering is found."""

import json
from pathlib import Path
from typing import NamedTuple

from goalgraph.rules.errors import StorageError
from goalgraph.rules.tamper import Change
from goalgraph.tracking.following import Following
from goalgraph.tracking.ignoring import FixedRules
from goalgraph.tracking.scan import Found, Manifest, changes_between
from goalgraph.workspace.files import write_atomically
from goalgraph.workspace.folders import split


class Baseline(NamedTuple):
    """A scan, with what it knew of the files that it did not follow."""

    scanned_at: int
    manifest: Manifest
    by_name_only: dict[str, list[str]]
    private: list[str]
    ignore_rules: FixedRules

    @classmethod
    def load(cls, file: Path) -> "Baseline":
        try:
            scanned_at, stored, *rest = json.loads(file.read_bytes())
        except (OSError, ValueError):
            raise StorageError(
                f"The record of the workspace before this goal is missing from {file.parent}, so tampering "
                "could go unseen. Restore that folder, or set the goal again."
            ) from None
        manifest = {path: Found(tuple(stamp), digest) for path, (stamp, digest) in stored.items()}
        by_name_only, private = rest[:2] or ({}, [])  # earlier formats stored less
        return cls(scanned_at, manifest, by_name_only, private, FixedRules(*rest[2]) if rest[2:] else FixedRules())

    def save(self, file: Path) -> None:
        write_atomically(file, json.dumps(self).encode(), 0o600)

    def was_read(self, path: str) -> bool:
        return path in self.manifest and not self.manifest[path].digest.startswith("~")

    def has(self, path: str) -> bool:
        folder, name = split(path)
        return path in self.manifest or name in self.by_name_only.get(folder, ())

    def changes(self, manifest: Manifest, following: Following) -> list[Change]:
        """A file that has been followed only since later is unchanged if its change time is older than the goal."""
        changes, names = [], {}
        for change in changes_between(self.manifest, manifest):
            folder, name = split(change.path)
            if folder not in names:
                names[folder] = set(self.by_name_only.get(folder, ()))
            if name not in names[folder]:
                changes.append(change)
            elif manifest[change.path].stamp[3] >= self.scanned_at:
                changes.append(change._replace(kind="changed"))
        return sorted(
            [*changes, *(Change(path, "deleted", "") for path in following.watched_and_gone(self.by_name_only))]
        )
