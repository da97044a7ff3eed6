"""The processes that a command leaves behind. The helper process uses this, so it needs the standard library alone."""

import contextlib
import os
import sys
import time

_GRACE_SECONDS = 0.3
"""For a process that is ending anyway, such as a server that the command has just signalled."""
_FILTER_GRACE_SECONDS = 1.0
"""For a `>(filter)`, which starts on the last of its work only when the command ends."""
_MOST_NAMED = 20
_LONGEST_NAME = 500
_UNNAMED = "a process"


def children(parent: int) -> list[int]:
    """Only Linux tells."""
    found = []
    for name in os.listdir("/proc") if sys.platform == "linux" else ():
        with contextlib.suppress(OSError, ValueError), open(f"/proc/{int(name)}/stat", "rb") as stat:
            if int(stat.read().rpartition(b")")[2].split()[1]) == parent:
                found.append(int(name))
    return found


def left_behind(command: str, group: int) -> list[str]:
    """The command lines of what still runs after a command's shell has ended. They have fallen to this process."""
    deadline = time.monotonic() + (_FILTER_GRACE_SECONDS if ">(" in command else _GRACE_SECONDS)
    while _anything_runs(group):
        if time.monotonic() > deadline:
            return _names(command) if sys.platform == "linux" else [_UNNAMED]
        time.sleep(0.005)
    return []


def _anything_runs(group: int) -> bool:
    with contextlib.suppress(ChildProcessError):
        while os.waitpid(-1, os.WNOHANG)[0]:
            pass
        return True
    if sys.platform != "linux":
        with contextlib.suppress(OSError):
            os.killpg(group, 0)
            return True
    return False


def _names(command: str) -> list[str]:
    orphans = [pid for pid in children(os.getpid()) if not ("<(" in command and _feeds_a_pipe(pid))]
    return [name for pid in orphans[:_MOST_NAMED] if (name := _name(pid, command))]


def _feeds_a_pipe(pid: int) -> bool:
    """As `<(tail -f log)` does, which nobody wants once its reader has gone."""
    with contextlib.suppress(OSError):
        output, errors = (os.readlink(f"/proc/{pid}/fd/{number}") for number in (1, 2))
        return output.startswith("pipe:") and output != errors
    return False


def _name(pid: int, command: str) -> str:
    """It is empty if the process has ended. A subshell goes by what it runs, since its own line is the command."""
    try:
        with open(f"/proc/{pid}/cmdline", "rb") as file:
            arguments = file.read().decode(errors="replace").rstrip("\0").split("\0")
    except OSError:
        return ""
    if arguments == ["bash", "-c", command]:
        return next(filter(None, (_name(child, command) for child in children(pid))), "a subshell")
    name = " ".join(arguments)
    # Half of a secret could not be told any more, so an argument is shown whole or not at all.
    return name if len(name) <= _LONGEST_NAME else f"{arguments[0][:_LONGEST_NAME]} …"
