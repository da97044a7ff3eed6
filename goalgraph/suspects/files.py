"""What a review reads, and what it reports."""

from collections.abc import Collection, Sequence
from typing import NamedTuple, Protocol

LONGEST_QUOTE = 200


class Files(Protocol):
    """The workspace as it was at the goal's start, and as it is."""

    @property
    def paths(self) -> Collection[str]:
        """Every file at the goal's start, relative to the workspace."""

    def before(self, paths: Sequence[str]) -> list[bytes | None]:
        """Contents at the goal's start."""

    def now(self, path: str) -> bytes | None:
        """None if the file is gone or too large."""


class Finding(NamedTuple):
    """A reason for the judge to look, at a line of the new file or, with line 0, at the whole of it."""

    why: str
    line: int = 0
    text: str = ""


class Hit(NamedTuple):
    """A finding at a byte offset. `subject` tells it from others of its kind, however the file is laid out."""

    why: str
    subject: str
    offset: int

    def finding(self, content: bytes) -> Finding:
        start = content.rfind(b"\n", 0, self.offset) + 1
        if self.offset - start > LONGEST_QUOTE // 2:
            start = self.offset
        line = content[start : start + LONGEST_QUOTE].partition(b"\n")[0]
        return Finding(self.why, content.count(b"\n", 0, self.offset) + 1, line.decode(errors="replace").strip())
