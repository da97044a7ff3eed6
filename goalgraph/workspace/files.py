"""Single files: finding them inside the workspace, reading them as text, replacing them whole."""

import hashlib
import logging
import os
import stat
from pathlib import Path
from typing import NamedTuple

from goalgraph.rules.errors import Refused

# A few accented letters pass for any of these; without them, such a file is read as Windows-1252.
_UNLIKELY_ENCODINGS = [
    *(f"{family}{number}" for family in ("iso-8859-", "iso8859-") for number in range(1, 17)),
    *(f"{family}{number}" for family in ("cp", "ibm") for number in (437, 720, 737, 775, *range(850, 876), 1006, 1125)),
    *(f"{family}{number}" for family in ("cp", "windows-") for number in (1250, 1254, 1257, 1258)),
    *"macroman maclatin2 maciceland macturkish macgreek maccyrillic hp-roman8 koi8-t kz1048 ptcp154".split(),
]

logging.getLogger("bs4.dammit").setLevel(logging.ERROR)  # it warns of every binary file


class Text(NamedTuple):
    content: str
    encoding: str


def decode(data: bytes) -> Text:
    from bs4.dammit import UnicodeDammit  # slow to import, and many runs read no file

    decoded = UnicodeDammit(data, user_encodings=["utf-8"], exclude_encodings=_UNLIKELY_ENCODINGS)
    return Text(decoded.unicode_markup or "", decoded.original_encoding or "utf-8")


def inside(root: str, path: str) -> Path:
    """The path with its links resolved, if that lies in the workspace."""
    resolved = Path(os.path.realpath(os.path.join(root, path)))
    if not resolved.is_relative_to(root):
        raise Refused(f"That is outside the workspace. Call again with a relative path, like {resolved.name or '.'}")
    return resolved


def file_digest(path: Path | str) -> str | None:
    """None unless it is a regular file that can be read."""
    try:
        if not os.path.isfile(path):
            return None
        with open(path, "rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError:
        return None


def draft_of(path: Path) -> Path:
    """Always the same, so that what a crash left behind can be found."""
    return path.with_name(f".{hashlib.sha256(os.fsencode(path.name)).hexdigest()[:12]}.tmp")


def write_atomically(path: Path, data: bytes, mode: int | None = None) -> None:
    """The file keeps its owner and, unless `mode` is given, its mode."""
    path.parent.mkdir(parents=True, exist_ok=True)
    (draft := draft_of(path)).unlink(missing_ok=True)
    old = path.stat() if path.is_file() else None
    mode = stat.S_IMODE(old.st_mode) if mode is None and old else mode
    try:
        with open(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o666 if mode is None else 0o600), "wb") as file:
            file.write(data)
            file.flush()
            if old and os.geteuid() == 0:
                os.fchown(file.fileno(), old.st_uid, old.st_gid)
            if mode is not None:
                os.fchmod(file.fileno(), mode)
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
