"""A command's output in bounded memory and bounded disk."""

from pathlib import Path
from typing import BinaryIO

from goalgraph.redaction import Redactor

SHOWN_BYTES = 16_000
KEPT_BYTES = 10_000_000
_MARGIN = 4_000
"""Half of a secret cannot be told, so secrets are replaced this far past a cut before it is made."""


class Output:
    """Holds the head and the tail. Output that is longer than those goes to `spill`, if there is one."""

    def __init__(self, spill: Path | None = None) -> None:
        self.size = 0
        self.left_behind: list[str] = []
        """The command lines of the processes that outlasted the command, and were killed."""
        self._head = self._tail = b""
        self._spill = spill
        self._file: BinaryIO | None = None

    @property
    def is_cut(self) -> bool:
        return self.size > SHOWN_BYTES

    def write(self, data: bytes) -> None:
        if self._spill and self.size + len(data) > SHOWN_BYTES and self.size < KEPT_BYTES:
            if not self._file:
                self._spill.parent.mkdir(exist_ok=True)
                self._file = self._spill.open("wb")
                self._file.write(self._head)
            self._file.write(data[: KEPT_BYTES - self.size])
        self._head += data[: SHOWN_BYTES - len(self._head)]
        self._tail = (self._tail + data[-SHOWN_BYTES:])[-(SHOWN_BYTES // 2 + _MARGIN) :]
        self.size += len(data)

    def close(self) -> None:
        if self._file:
            self._file.close()

    def kept(self) -> str:
        """All that was kept of it, with its secrets. After `close`."""
        if not (self._spill and self._file):
            return self._head.decode(errors="replace")
        end = b"\n" + self._tail if self.size > KEPT_BYTES else b""
        return (self._spill.read_bytes() + end).decode(errors="replace")

    def text(self, redact: Redactor) -> str:
        if not self.is_cut:
            return redact.in_bytes(self._head).decode(errors="replace")
        head = redact.in_bytes(self._head[: SHOWN_BYTES // 2 + _MARGIN])[:-_MARGIN]
        gap = f"\n[… {self.size - SHOWN_BYTES:,} bytes left out …]\n".encode()
        tail = redact.in_bytes(self._tail)[_MARGIN:]
        return (head + gap + tail).decode(errors="replace")


def end_of_log(log: Path, size: int, redact: Redactor) -> str:
    """Its last `size` bytes."""
    start = max(0, log.stat().st_size - size - _MARGIN)
    with log.open("rb") as file:
        file.seek(start)
        end = redact.in_bytes(file.read(size + _MARGIN))
    if start:
        end = end[_MARGIN:]
    return end[-size:].decode(errors="replace")
