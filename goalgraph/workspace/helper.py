"""The small process that starts commands, so that the runtime never forks and a crash leaves no orphan.

It runs as a script inside the sandbox, on the standard library alone. `serve SOCKET` runs the commands that arrive,
one at a time; `job STATUS` runs one, detached, and logs to its standard output.
"""

import contextlib
import ctypes
import json
import os
import select
import shutil
import signal
import socket
import sys
import time

BASH = shutil.which("bash") or "/bin/sh"
_PR_SET_CHILD_SUBREAPER = 36


class Command:
    def __init__(self, text: str, output: int, input_path: str) -> None:
        files = [
            (os.POSIX_SPAWN_OPEN, 0, input_path, os.O_RDONLY, 0),
            (os.POSIX_SPAWN_DUP2, output, 1),
            (os.POSIX_SPAWN_DUP2, output, 2),
        ]
        ignored_by_python = (signal.SIGPIPE, signal.SIGXFSZ)
        self.pid = os.posix_spawn(
            BASH, ["bash", "-c", text], os.environ, file_actions=files, setsid=True, setsigdef=ignored_by_python
        )
        self.code: int | None = None

    def has_ended(self) -> bool:
        pid, status = os.waitpid(self.pid, os.WNOHANG)
        if pid:
            code = os.waitstatus_to_exitcode(status)
            self.code = code if code >= 0 else 128 - code
        return bool(pid)

    def kill_all(self) -> None:
        """On Linux, descendants that left the process group fall to this process, and are found among its children."""
        with contextlib.suppress(OSError):
            os.killpg(self.pid, signal.SIGKILL)
        with contextlib.suppress(ChildProcessError):
            while True:
                if not os.waitpid(-1, os.WNOHANG)[0]:
                    for child in _children():
                        with contextlib.suppress(OSError):
                            os.kill(child, signal.SIGKILL)
                    os.wait()


def _children() -> list[int]:
    children = []
    for name in os.listdir("/proc") if sys.platform == "linux" else ():
        with contextlib.suppress(OSError, ValueError), open(f"/proc/{int(name)}/stat", "rb") as stat:
            if int(stat.read().rpartition(b")")[2].split()[1]) == os.getpid():
                children.append(int(name))
    return children


def _signal_pipe() -> int:
    """Becomes readable, with the signal's number, when a child ends or this process is told to."""
    reader, writer = os.pipe()
    os.set_blocking(writer, False)
    signal.set_wakeup_fd(writer, warn_on_full_buffer=False)
    for number in (signal.SIGCHLD, signal.SIGTERM):
        signal.signal(number, lambda *_: None)
    return reader


def serve(runtime: socket.socket, signals: int) -> None:
    runtime.sendall(b"ready\n")
    while True:
        request, outputs, _, _ = socket.recv_fds(runtime, 1 << 16, 1)
        while request and not request.endswith(b"\n") and (more := runtime.recv(1 << 16)):
            request += more
        if not request.endswith(b"\n"):
            return
        if not outputs:
            continue  # a kill that crossed the command's own end
        os.set_inheritable(outputs[0], False)
        text, input_path = json.loads(request.lstrip())
        command = Command(text, outputs[0], input_path)
        os.close(outputs[0])
        try:
            runtime.sendall(f"{command.pid}\n".encode())
            while (
                not command.has_ended()
                and runtime.fileno() not in select.select([runtime.fileno(), signals], [], [])[0]
            ):
                os.read(signals, 512)
        finally:
            command.kill_all()
        runtime.sendall(f"{json.dumps(command.code)}\n".encode())


def job(status: int, signals: int, text: str, seconds: float, log_bytes: int) -> None:
    reader, writer = os.pipe()
    os.set_blocking(reader, False)
    command, deadline = Command(text, writer, os.devnull), time.monotonic() + (seconds or float("inf"))

    def relay() -> None:
        with contextlib.suppress(BlockingIOError):
            if os.fstat(1).st_size > log_bytes:
                os.ftruncate(1, 0)
                os.write(1, b"[earlier output was dropped]\n")
            os.write(1, os.read(reader, 1 << 20))

    try:
        while not command.has_ended() and time.monotonic() < deadline:
            if signals in select.select([reader, signals], [], [], 0.5)[0] and signal.SIGTERM in os.read(signals, 512):
                break
            relay()
    finally:
        command.kill_all()
    relay()
    os.write(status, f"{json.dumps(command.code)}\n".encode())


def main(mode: str, descriptor: int) -> None:
    os.set_inheritable(descriptor, False)
    if mode == "job" and os.fork():
        return
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    signals = _signal_pipe()
    if mode == "job":
        os.write(descriptor, f"{os.getpid()}\n".encode())
        job(descriptor, signals, *json.load(sys.stdin))
    else:
        with contextlib.suppress(ConnectionError):
            serve(socket.socket(fileno=descriptor), signals)


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]))
