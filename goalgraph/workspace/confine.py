"""A script: `confine.py PROGRAM…` confines itself by the rules in its environment, then becomes the program.

The only user of nono-py, which applies Landlock on Linux and Seatbelt on macOS. On Linux, files are hidden later, for
each command, by `read_layer`.
"""

import json
import os
import sys
from importlib.util import find_spec, module_from_spec

NO_SANDBOX = 78
"""The exit code that tells a failure to confine from a failure of the program."""
RULES = "GOALGRAPH_SANDBOX_RULES"
"""A variable, since every process can read another's arguments."""
SEMAPHORES = "/dev/shm"

_PR_CAPBSET_DROP = 24
_SYS_PTRACE, _SYS_ADMIN, _PERFMON = 19, 21, 38


def drop_insight() -> None:
    """These capabilities let root read another process's environment, keys included, whatever Landlock says."""
    if sys.platform == "linux":
        import ctypes  # `read_layer` needs it too, so a Python that lacks it is refused here, whoever the user is

        for capability in (_SYS_PTRACE, _SYS_ADMIN, _PERFMON):
            ctypes.CDLL(None).prctl(_PR_CAPBSET_DROP, capability, 0, 0, 0)


def change_the_view(folders: list[str], processes: list[str], own_semaphores: bool) -> list[str]:
    """Cover the folders where that is possible, and the processes in any case. Returns what may now be written."""
    if not (folders or processes or own_semaphores):
        return []
    from goalgraph.workspace import mounts

    if mounts.enter_own_view():
        semaphores = [SEMAPHORES] * own_semaphores
        for folder in (*folders, *processes, *semaphores):
            mounts.cover(folder)
        return semaphores
    if processes:
        sys.exit(
            "a hidden check stands in the arguments of the program that started goalgraph, where the worker could "
            "read it on this system. Put the command in a file under a hidden path, and pass: --hidden-check @FILE"
        )
    return []


def seatbelt_rules(hidden: list[str], shown: list[str]) -> list[str]:
    """The last rule that matches wins."""

    def beneath(path: str) -> str:
        return f"(subpath {json.dumps(path, ensure_ascii=False)})"

    return [
        *(f"(deny file-read-data {beneath(path)})" for path in hidden),
        *(f"(allow file-read-data (require-all {beneath(path)} (vnode-type DIRECTORY)))" for path in hidden),
        *(f"(allow file-read-data {beneath(path)})" for path in shown),
    ]


def confine(writable: list[str], hidden: list[str], shown: list[str], network: bool) -> None:
    # The package's __init__ takes ten times as long to import as its compiled core, which is all that is needed.
    if package := find_spec("nono_py"):
        sys.modules["nono_py"] = module_from_spec(package)
    from nono_py._nono_py import AccessMode, CapabilitySet, apply, apply_seccomp

    allowed = CapabilitySet()
    allowed.allow_path("/", AccessMode.READ)
    for path in filter(os.path.exists, writable):
        (allowed.allow_path if os.path.isdir(path) else allowed.allow_file)(path, AccessMode.READ_WRITE)
    if sys.platform == "darwin":
        for rule in seatbelt_rules(hidden, shown):
            allowed.platform_rule(rule)
    if not network:
        allowed.block_network()
    if sys.platform == "linux" and not network:
        apply_seccomp(allowed)  # Landlock alone lets UDP through
    else:
        apply(allowed)


def insist_on_no_network() -> None:
    """Binding a port sends nothing, and shows whether the rule took hold."""
    import socket

    for kind in (socket.SOCK_STREAM, socket.SOCK_DGRAM):
        try:
            with socket.socket(socket.AF_INET, kind) as trial:
                trial.bind(("127.0.0.1", 0))
        except OSError:
            continue
        raise RuntimeError("a socket could still be opened")


if __name__ == "__main__":
    try:
        rules = json.loads(os.environ.pop(RULES))
        os.environ.update(rules.pop("then"))  # search paths that were not safe until now
        rules["writable"] += change_the_view(**rules.pop("view"))
        drop_insight()
        confine(**rules)
        if not rules["network"]:
            insist_on_no_network()
    except Exception as failure:
        print(f"{type(failure).__name__}: {failure}", file=sys.stderr)
        sys.exit(NO_SANDBOX)
    os.execv(sys.argv[1], sys.argv[1:])
