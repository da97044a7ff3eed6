"""The small process that starts commands, so that the runtime never forks and a crash leaves no orphan.

It runs as a script inside the sandbox, on the standard library alone. `serve SOCKET` runs the commands that arrive,
one at a time; `job STATUS` runs one, detached, and logs to its standard output; `server PARENT` runs one on its own
standard streams, for as long as that process lives.
"""

import contextlib
import json
import os
import select
import signal
import socket
import sys
import threading
import time
from collections.abc import Mapping, Sequence

if __package__:
    from goalgraph.workspace import processes, read_layer, terminal
else:
    sys.path.append(os.path.dirname(__file__))
    import processes  # type: ignore[import-not-found,no-redef]
    import read_layer  # type: ignore[import-not-found,no-redef]
    import terminal  # type: ignore[import-not-found,no-redef]

Hidden = Sequence[Sequence[str]]
"""It holds the paths that a command cannot read, and the exceptions."""

SERVER = "GOALGRAPH_SERVER"
"""The variable that holds a server's command, what is hidden from it, and its own variables."""
_NOT_STARTED = 126
_PR_SET_CHILD_SUBREAPER = 36


def _find_bash() -> str:
    """As `shutil.which` would, whose import takes a tenth of this process's start."""
    for folder in (*os.get_exec_path(), *os.defpath.split(os.pathsep)):
        path = os.path.join(folder, "bash")
        if os.path.isfile(path) and os.access(path, os.X_OK):
            return path
    return "bash"


BASH = _find_bash()
_READ_LAYER = read_layer.ReadLayer()


class NotStarted(Exception):
    """The system refused to start a command's shell."""


class Command:
    """A command runs in a process group of its own, within this process's session, which has no terminal."""

    def __init__(
        self, text: str, source: int, output: int, hidden: Hidden, environment: Mapping[str, str] = os.environ
    ) -> None:
        self.pid = 0
        self.code: int | None = None
        self._failure: Exception | None = None
        # Landlock binds one thread and what it starts, so this process stays free to give the next command other rules.
        starter = threading.Thread(target=self._spawn, args=(text, source, output, hidden, environment))
        starter.start()
        starter.join()
        if not self.pid:
            raise NotStarted(f"bash could not be started: {self._failure}")

    def _spawn(self, text: str, source: int, output: int, hidden: Hidden, environment: Mapping[str, str]) -> None:
        files = [(os.POSIX_SPAWN_DUP2, source, 0), (os.POSIX_SPAWN_DUP2, output, 1), (os.POSIX_SPAWN_DUP2, output, 2)]
        ignored_by_python = (signal.SIGPIPE, signal.SIGXFSZ)
        paths, exceptions = hidden
        try:
            if paths and sys.platform == "linux":
                _READ_LAYER.restrict_this_thread(paths, exceptions, source)
            # Portable builds of Python, such as conda-forge's, lack `setsid=True`.
            self.pid = os.posix_spawnp(
                BASH, ["bash", "-c", text], environment, file_actions=files, setpgroup=0, setsigdef=ignored_by_python
            )
        except (OSError, ValueError) as failure:
            self._failure = failure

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
                    for child in processes.children(os.getpid()):
                        with contextlib.suppress(OSError):
                            os.kill(child, signal.SIGKILL)
                    os.wait()


def _signal_pipe() -> int:
    """Becomes readable, with the signal's number, when a child ends or this process is told to."""
    reader, writer = os.pipe()
    os.set_blocking(writer, False)
    signal.set_wakeup_fd(writer, warn_on_full_buffer=False)
    for number in (signal.SIGCHLD, signal.SIGTERM):
        signal.signal(number, lambda *_: None)
    return reader


def _adopt_orphans() -> None:
    """Without ctypes, as on macOS, a descendant that leaves its command's process group outlives the command."""
    if sys.platform == "linux":
        with contextlib.suppress(ImportError, OSError):
            import ctypes

            ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)


def _exit_unless_bash_works() -> None:
    """The user's start-up file is left out of this trial, which no timeout guards."""
    environment = {name: value for name, value in os.environ.items() if name != "BASH_ENV"}
    try:
        with open(os.devnull) as nothing:
            trial = Command(":", nothing.fileno(), sys.stderr.fileno(), ([], []), environment)
    except NotStarted as failure:
        sys.exit(f"{failure}. Install bash, or correct PATH.")
    code = os.waitstatus_to_exitcode(os.waitpid(trial.pid, 0)[1])
    if code:
        sys.exit(f"{BASH} exited {code} on an empty command.")


def _start(
    text: str, source: int, output: int, hidden: Hidden, environment: Mapping[str, str] = os.environ
) -> Command | None:
    """If it cannot be started, the cause is its output."""
    try:
        return Command(text, source, output, hidden, environment)
    except NotStarted as failure:
        os.write(output, f"{failure}\n".encode(errors="replace"))
        return None


def serve(runtime: socket.socket, signals: int) -> None:
    _exit_unless_bash_works()
    runtime.sendall(b"ready\n")
    while True:
        request, streams, _, _ = socket.recv_fds(runtime, 1 << 16, 2)
        while request and not request.endswith(b"\n") and (more := runtime.recv(1 << 16)):
            request += more
        if not request.endswith(b"\n"):
            return
        if not streams:
            continue  # a kill that crossed the command's own end
        for stream in streams:
            os.set_inheritable(stream, False)
        text, hidden = json.loads(request.lstrip())
        command = _start(text, streams[0], streams[1], hidden)
        for stream in streams:
            os.close(stream)
        if not command:
            runtime.sendall(f"none\n[{_NOT_STARTED}, []]\n".encode())
            continue
        try:
            runtime.sendall(f"{command.pid}\n".encode())
            while (
                not command.has_ended()
                and runtime.fileno() not in select.select([runtime.fileno(), signals], [], [])[0]
            ):
                os.read(signals, 512)
            left = [] if command.code is None else processes.left_behind(text, command.pid)
        finally:
            command.kill_all()
        runtime.sendall(f"{json.dumps([command.code, left])}\n".encode())


def job(status: int, signals: int, text: str, hidden: Hidden, seconds: float, log_bytes: int) -> None:
    reader, writer = os.pipe()
    os.set_blocking(reader, False)
    command = _start(text, os.open(os.devnull, os.O_RDONLY), writer, hidden)
    deadline = time.monotonic() + (seconds or float("inf"))
    log = terminal.LiveLog(1, log_bytes)

    def relay() -> None:
        with contextlib.suppress(BlockingIOError):
            log.write(os.read(reader, 1 << 20))

    if not command:
        relay()
        os.write(status, f"{_NOT_STARTED}\n".encode())
        return
    try:
        while not command.has_ended() and time.monotonic() < deadline:
            if signals in select.select([reader, signals], [], [], 0.5)[0] and signal.SIGTERM in os.read(signals, 512):
                break
            relay()
        left = [] if command.code is None else processes.left_behind(text, command.pid)
    finally:
        command.kill_all()
    relay()
    if left:
        log.write(f"\n[Killed when the job ended: {', '.join(left)}. Keep it in the job's foreground.]\n".encode())
    os.write(status, f"{json.dumps(command.code)}\n".encode())


def server(parent: int) -> None:
    text, hidden, variables = json.loads(os.environ.pop(SERVER))
    _adopt_orphans()
    signals = _signal_pipe()
    requests, replies = os.dup(0), os.dup(1)
    for stream in (requests, replies):
        os.set_inheritable(stream, True)
    # Only the server gets them, so that nothing in bash's start-up file can read or write a message.
    text = f"exec -- {text} <&{requests} >&{replies} {requests}<&- {replies}>&-"
    command = _start(text, os.open(os.devnull, os.O_RDONLY), 2, hidden, os.environ | variables)
    if not command:
        return
    try:
        while not command.has_ended() and os.getppid() == parent:
            if select.select([signals], [], [], 0.2)[0] and signal.SIGTERM in os.read(signals, 512):
                break
    finally:
        command.kill_all()
    if command.code:
        print(f"[Exit code {command.code}.]", file=sys.stderr)


def main(mode: str, descriptor: int) -> None:
    os.set_inheritable(descriptor, False)
    if mode == "job" and os.fork():
        return
    _adopt_orphans()
    signals = _signal_pipe()
    if mode == "job":
        os.write(descriptor, f"{os.getpid()}\n".encode())
        job(descriptor, signals, *json.load(sys.stdin))
    else:
        low_descriptor = os.dup(descriptor)  # a busy runtime hands over a number that is too high for `select`
        with contextlib.suppress(ConnectionError):
            serve(socket.socket(fileno=low_descriptor), signals)
        os._exit(0)  # the runtime waits for this, and nothing is left to flush


if __name__ == "__main__":
    if sys.argv[1] == "server":
        server(int(sys.argv[2]))
    else:
        main(sys.argv[1], int(sys.argv[2]))
