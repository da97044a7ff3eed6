"""Each thread has a private temp folder, with a part for each kind of role."""

import os
import stat
from contextlib import suppress
from hashlib import sha256
from pathlib import Path

from goalgraph.rules.errors import Refused

_LONGEST_NAME = 58
"""A socket's path has room for 103 bytes on every system, and Chromium adds 45 to TMPDIR."""


def private_folder(parent: Path, role: str) -> str:
    folder = _own_folder(parent) / role
    folder.mkdir(exist_ok=True)
    return str(folder)


def short_name(folder: str) -> str:
    """A folder whose path is too long for the sockets that tools make in it gets a link under /tmp."""
    if len(os.fsencode(folder)) <= _LONGEST_NAME:
        return folder
    with suppress(OSError, Refused):
        links = _own_folder(Path(f"/tmp/goalgraph-links-{os.getuid()}"))
        link = links / sha256(os.fsencode(folder)).hexdigest()[:16]
        with suppress(FileExistsError):
            link.symlink_to(folder)
            _remove_dead_links(links, link.name[0])
        if os.readlink(link) == folder:
            return str(link)
    return folder


def _remove_dead_links(links: Path, initial: str) -> None:
    """Each new link clears only those that share its initial, since a busy machine may have thousands."""
    for name in os.listdir(links):
        if name.startswith(initial) and not (links / name).exists():
            (links / name).unlink(missing_ok=True)


def _own_folder(folder: Path) -> Path:
    folder.mkdir(mode=0o700, exist_ok=True)
    found = folder.lstat()
    if found.st_uid != os.getuid() or not stat.S_ISDIR(found.st_mode):
        raise Refused(f"The temp folder {folder} belongs to someone else. Set TMPDIR.")
    return folder
