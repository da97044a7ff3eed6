"""Running one command in the sandbox, through a helper process that is confined once."""

import json
import os
import select
import signal
import socket
import subprocess
import threading
import time
from contextlib import suppress
from typing import Literal, NamedTuple

from goalgraph.halt import POLL_SECONDS, Halt
from goalgraph.rules.errors import Refused
from goalgraph.workspace.output import Output
from goalgraph.workspace.sandbox import Sandbox
from goalgraph.workspace.terminal import Terminal

MAX_COMMAND_BYTES = 120_000
"""Linux allows one argument 128 kB."""


class Exit(NamedTuple):
    code: int | None
    killed: Literal["timeout", "halt", "helper"] | None = None


def refuse_unrunnable(command: str) -> None:
    if "\0" in command:
        raise Refused("A command cannot contain a NUL character.")
    if len(command.encode(errors="replace")) > MAX_COMMAND_BYTES:
        raise Refused("A command may be 120 kB at most. Write it to a script and run that.")


class _Helper:
    def __init__(self, sandbox: Sandbox) -> None:
        ours, theirs = socket.socketpair()
        with ours, theirs:
            streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE}
            self.process = sandbox.start_helper("serve", theirs.fileno(), **streams)
            self.socket = ours.dup()
        assert self.process.stderr
        self._complaints = self.process.stderr
        self._replies = self.socket.makefile("rb", buffering=0)
        self._sandbox = sandbox
        self.is_ready = False

    def wait_until_ready(self) -> None:
        if not self.is_ready and not self.reply():
            complaints = self.last_words().decode(errors="replace")
            raise self._sandbox.failed_start(self.process.wait(), complaints)
        self.is_ready = True

    def send(self, command: str, source: int, output: int) -> None:
        """A helper that has died is noticed by its missing reply."""
        request = json.dumps([command, self._sandbox.hidden()]).encode() + b"\n"
        with suppress(ConnectionError):
            sent = socket.send_fds(self.socket, [request[:4096]], [source, output])
            self.socket.sendall(request[sent:])

    def last_words(self) -> bytes:
        """Returns what the helper printed, once it has ended."""
        return self._complaints.read()

    def reply(self) -> bytes:
        """Empty if the helper is dead."""
        with suppress(ConnectionError):
            return self._replies.readline()
        return b""

    def close(self) -> None:
        self._replies.close()
        self.socket.close()
        if not self.is_ready:
            self.process.kill()
        self.process.wait()
        self._complaints.close()


class Shell:
    def __init__(self, sandbox: Sandbox) -> None:
        self.sandbox = sandbox
        self._helper: _Helper | None = None
        self._in_use = threading.RLock()

    def start(self) -> _Helper:
        """Returns at once; the helper gets ready meanwhile."""
        if self._helper and self._helper.process.poll() is not None and self._helper.is_ready:
            self.close()
        self._helper = self._helper or _Helper(self.sandbox)
        return self._helper

    def run(self, command: str, seconds: float, halt: Halt, output: Output, input_path: str = os.devnull) -> Exit:
        refuse_unrunnable(command)
        with self._in_use:
            halt.check()
            helper = self.start()
            reader, writer = os.pipe()
            try:
                with open(writer, "wb"), open(input_path, "rb") as source:
                    helper.wait_until_ready()
                    helper.send(command, source.fileno(), writer)
                return self._follow(helper, reader, time.monotonic() + (seconds or float("inf")), halt, output)
            except BaseException:
                self.close()
                raise
            finally:
                os.close(reader)
                output.close()

    def _follow(self, helper: _Helper, reader: int, deadline: float, halt: Halt, output: Output) -> Exit:
        pid, control = helper.reply(), helper.socket.fileno()
        killed: Literal["timeout", "halt"] | None = None
        terminal, poll = Terminal(), select.poll()
        poll.register(reader, select.POLLIN)
        poll.register(control, select.POLLIN)
        while control not in (ready := dict(poll.poll(POLL_SECONDS * 1000))):
            if reader in ready:
                data = os.read(reader, 1 << 20)
                output.write(terminal.feed(data))
                if not data:
                    poll.unregister(reader)
            if not killed and (halt.is_set() or time.monotonic() > deadline):
                killed = "halt" if halt.is_set() else "timeout"
                with suppress(ConnectionError):
                    helper.socket.sendall(b"\n")
        os.set_blocking(reader, False)
        with suppress(BlockingIOError):
            output.write(terminal.feed(os.read(reader, 1 << 20)))
        output.write(terminal.finish())
        if reply := helper.reply():
            code, output.left_behind = json.loads(reply)
            return Exit(code, killed if code is None else None)
        with suppress(OSError, ValueError):
            os.killpg(int(pid), signal.SIGKILL)
        complaints = helper.last_words()
        if complaints:
            output.write(b"\n[The process that starts commands failed:]\n" + complaints)
        self.close()
        return Exit(None, "helper")

    def close(self) -> None:
        with self._in_use:
            if self._helper:
                self._helper.close()
                self._helper = None
