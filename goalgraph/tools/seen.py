"""How the worker has seen each file, and how much of it, so that `write` never buries what it has not."""

import hashlib
import json
import os
from pathlib import Path
from typing import NamedTuple

from goalgraph.tools.tool import ToolContext


class _Record(NamedTuple):
    digest: str = ""
    first_unseen_line: int = 1
    read_in_reply: str = ""
    encoding: str = ""


class Seen(NamedTuple):
    """What the worker knows of a file's present content."""

    is_known: bool = False
    """Whether it has read or written any of this content."""
    has_changed: bool = False
    """Whether it has seen this file, with other content."""
    first_unseen_line: int = 1
    """0 if it has seen all of it."""
    read_in_reply: str = ""
    encoding: str = ""
    """The one that it named when it read this content, or that the content was written in."""


class SeenFiles:
    """One small record a file, in the thread's folder, since an approval ends the run between a read and its write."""

    def __init__(self, context: ToolContext) -> None:
        self._folder = context.folder / "seen"
        self._reply = context.record_id.rpartition(".")[0]

    def of(self, file: Path, data: bytes) -> Seen:
        record = self._read(file)
        if not record.digest or record.digest != _digest(data):
            return Seen(has_changed=bool(record.digest))
        return Seen(True, False, record.first_unseen_line, record.read_in_reply, record.encoding)

    def first_unseen_line(self, file: Path, data: bytes) -> int:
        return self.of(file, data).first_unseen_line

    def is_from_this_reply(self, seen: Seen) -> bool:
        """Then the model chose this call before it had the result of its read."""
        return seen.read_in_reply == self._reply

    def note_read(self, file: Path, data: bytes, encoding: str, lines: range, total: int) -> None:
        """Pages count from the top of the file, as long as they leave no gap."""
        record, digest = self._read(file), _digest(data)
        record = (record if record.digest == digest else _Record(digest))._replace(encoding=encoding)
        if record.first_unseen_line in lines:
            unseen = 0 if lines.stop > total else lines.stop
            record = record._replace(first_unseen_line=unseen, read_in_reply=self._reply)
        self._write(file, record)

    def note_written(self, file: Path, data: bytes, encoding: str) -> None:
        self._write(file, _Record(_digest(data), first_unseen_line=0, encoding=encoding))

    def note_edited(self, file: Path, before: Seen, data: bytes, encoding: str) -> None:
        """An edit is no read. The lines have moved, so a file that was seen in part must be read from its top again."""
        if before.is_known:
            self._write(file, _Record(_digest(data), min(before.first_unseen_line, 1), before.read_in_reply, encoding))

    def _read(self, file: Path) -> _Record:
        try:
            return _Record(*json.loads(self._file_of(file).read_text()))
        except (FileNotFoundError, ValueError):  # a crash may have cut it short
            return _Record()

    def _write(self, file: Path, record: _Record) -> None:
        self._folder.mkdir(exist_ok=True)
        self._file_of(file).write_text(json.dumps(record))

    def _file_of(self, file: Path) -> Path:
        return self._folder / _digest(os.fsencode(file))[:24]


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()
