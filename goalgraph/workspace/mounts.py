"""A view of the file system that one process and its children have to themselves, where Linux allows that.

Landlock guards what files hold. It cannot hide a folder's names or another process's arguments, and this can.
"""

import ctypes
import os
import sys
from pathlib import Path

_NEW_MOUNTS, _NEW_USERS = 0x20000, 0x10000000
_RECURSIVE, _SLAVE = 1 << 14, 1 << 19


def enter_own_view() -> bool:
    """A child tries first: some systems let a process in and then deny it everything, and there is no way back."""
    if sys.platform != "linux":
        return False
    child = os.fork()
    if not child:
        try:
            _unshare()
        except OSError:
            os._exit(1)
        os._exit(0)
    if os.waitpid(child, 0)[1]:
        return False
    _unshare()
    return True


def cover(folder: str) -> None:
    """With a new, empty one."""
    if os.path.isdir(folder):
        _call("mount", b"tmpfs", os.fsencode(folder), b"tmpfs", 0, None)


def _unshare() -> None:
    user, group = os.geteuid(), os.getegid()
    _call("unshare", _NEW_MOUNTS | (_NEW_USERS if user else 0))
    if user:
        Path("/proc/self/setgroups").write_text("deny")
        Path("/proc/self/uid_map").write_text(f"{user} {user} 1")
        Path("/proc/self/gid_map").write_text(f"{group} {group} 1")
    _call("mount", None, b"/", None, _RECURSIVE | _SLAVE, None)  # so that no cover shows outside


def _call(function: str, *arguments: int | bytes | None) -> None:
    if getattr(ctypes.CDLL(None, use_errno=True), function)(*arguments):
        raise OSError(ctypes.get_errno(), f"{function}: {os.strerror(ctypes.get_errno())}")
