"""Running `goalgraph` in a fork of a process that has done the imports, which take most of a short run's time."""

import atexit
import gc
import multiprocessing
import os
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from multiprocessing import connection, forkserver, reduction
from operator import methodcaller
from pathlib import Path

from goalgraph.cli import main

READ_AT_STARTUP = ("PYTHON", "LC_", "TZ", "LANG")
"""A fork would miss a change to a variable that starts so. The last covers LangChain's own as well as the locale."""


def startup_variables():
    return {name: value for name, value in os.environ.items() if name.startswith(READ_AT_STARTUP)}


class Forks:
    """The preloaded process. What its forks print is kept in `folder`."""

    def __init__(self, folder):
        self._folder = folder
        self._variables = startup_variables()
        forkserver.set_forkserver_preload(["tests.preloading"])
        forkserver.ensure_running()

    def can_stand_in(self, options):
        """Whether a fork would behave as `subprocess.Popen` does with these options."""
        if options.get("stdin") in (subprocess.PIPE, subprocess.DEVNULL):
            return False
        return options.keys() <= {"cwd", "stdin"} and startup_variables() == self._variables

    def start(self, arguments, **options):
        return self._fork(main, ["goalgraph", *arguments], **options)

    def python(self, script, *arguments):
        """As `python -c`."""
        return self._fork(partial(run_script, script), ["-c", *arguments])

    def _fork(self, program, arguments, cwd=".", stdin=None):
        folder = Path(tempfile.mkdtemp(dir=self._folder))
        source = None if stdin is None else Descriptor(stdin if isinstance(stdin, int) else stdin.fileno())
        return Fork(Launch(program, list(map(str, arguments)), os.path.abspath(cwd), source, folder))


@dataclass
class Descriptor:
    """An open file, which is handed to the fork when this is pickled."""

    number: int

    def __reduce__(self):
        return methodcaller("detach"), (reduction.DupFd(self.number),)


@dataclass
class Launch:
    """All that a fork is told. `stdin` arrives there as a number."""

    program: Callable
    arguments: list
    cwd: str
    stdin: Descriptor | int | None
    folder: Path
    environment: dict = field(default_factory=os.environ.copy)

    @property
    def outputs(self):
        return [self.folder / "stdout", self.folder / "stderr"]

    def run(self):
        """In the fork."""
        for descriptor, path in enumerate(self.outputs, 1):
            with path.open("wb") as file:
                os.dup2(file.fileno(), descriptor)
        if self.stdin is not None:
            os.dup2(self.stdin, 0)
            os.close(self.stdin)
            sys.stdin = os.fdopen(0)
        os.environ.clear()
        os.environ.update(self.environment)
        os.chdir(self.cwd)
        sys.argv = self.arguments
        try:
            self.program()
        finally:
            atexit._run_exitfuncs()  # which multiprocessing leaves out on Python 3.11


def run_script(script):
    gc.enable()
    exec(script, {"__name__": "__main__"})


class Fork:
    """A command with the caller's environment, in the shape of `subprocess.Popen`."""

    _reaping = threading.Lock()  # starting a process polls the others, and an exit code can be read only once

    def __init__(self, launch):
        self.args = launch.arguments
        self._outputs = launch.outputs
        self._process = multiprocessing.get_context("forkserver").Process(target=launch.run)
        with self._reaping:
            self._process.start()

    @property
    def returncode(self):
        return self.poll()

    def poll(self):
        with self._reaping:
            return self._process.exitcode

    def wait(self, timeout=None):
        if not connection.wait([self._process.sentinel], timeout):
            raise subprocess.TimeoutExpired(self.args, timeout)
        return self.poll()

    def communicate(self, timeout=None):
        self.wait(timeout)
        return [path.read_text() if path.exists() else "" for path in self._outputs]

    def kill(self):
        if self.poll() is None:
            self._process.kill()
