"""Single files: finding them inside the workspace, reading them as text, replacing them whole."""

import hashlib
import os
import stat
import threading
from pathlib import Path
from typing import NamedTuple

from goalgraph.rules.errors import Refused

_guessing = threading.Lock()
"""Each thread that makes the first guess would load chardet's 20 MB of models anew."""


class Text(NamedTuple):
    """A file's content, and the encoding that it was read in."""

    content: str
    encoding: str


def decode(data: bytes, encoding: str = "", errors: str = "replace") -> Text:
    """In the given encoding, or else the one that chardet takes it for. UTF-8 stands in for ASCII, and for no guess."""
    import chardet  # slow to import, and many runs read no file

    with _guessing:
        era = chardet.EncodingEra.MODERN_WEB
        guess = encoding or chardet.detect(data, encoding_era=era, max_bytes=len(data) + 1)["encoding"]
    encoding = "utf-8" if guess in ("ascii", None) else str(guess)
    return Text(data.decode(encoding, errors), encoding)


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


def write_atomically(path: Path, data: bytes, mode: int | None = None, *, under: Path | str = "/") -> None:
    """The file keeps its owner and, unless `mode` is given, its mode. Only folders below `under` are made."""
    for folder in reversed(path.parents):
        if Path(under) in folder.parents and not folder.is_dir():
            folder.mkdir(exist_ok=True)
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
