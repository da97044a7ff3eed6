"""Running `goalgraph` in a fork of a process that has done the imports, which take most of a short run's time."""

import atexit
import multiprocessing
import os
import subprocess
import sys
import tempfile
import threading
from multiprocessing import connection, forkserver
from pathlib import Path

from goalgraph.cli import main

PRELOADED = [
    __name__,
    "genai_prices.data",
    "goalgraph.graph.build",
    "goalgraph.models.anthropic_messages",
    "goalgraph.models.openai_responses",
]
READ_AT_STARTUP = ("PYTHON", "LC_", "TZ", "LANG")
"""A fork would miss a change to a variable that starts so. The last covers LangChain's own as well as the locale."""


def startup_variables():
    return {name: value for name, value in os.environ.items() if name.startswith(READ_AT_STARTUP)}


class Forks:
    """The preloaded process. What its forks print is kept in `folder`."""

    def __init__(self, folder):
        self._folder = folder
        self._variables = startup_variables()
        forkserver.set_forkserver_preload(PRELOADED)
        forkserver.ensure_running()

    def can_stand_in(self, options):
        """Whether a fork would behave as `subprocess.Popen` does with these options."""
        return options.keys() <= {"cwd"} and startup_variables() == self._variables

    def start(self, arguments, cwd="."):
        return Fork(list(map(str, arguments)), os.path.abspath(cwd), Path(tempfile.mkdtemp(dir=self._folder)))


class Fork:
    """A command with the caller's environment and no input, in the shape of `subprocess.Popen`."""

    _reaping = threading.Lock()  # starting a process polls the others, and an exit code can be read only once

    def __init__(self, arguments, cwd, folder):
        self.args = arguments
        self._outputs = [folder / "stdout", folder / "stderr"]
        given = (arguments, dict(os.environ), cwd, self._outputs)
        self._process = multiprocessing.get_context("forkserver").Process(target=run_command, args=given)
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


def run_command(arguments, environment, cwd, outputs):
    for descriptor, path in enumerate(outputs, 1):
        with path.open("wb") as file:
            os.dup2(file.fileno(), descriptor)
    os.environ.clear()
    os.environ.update(environment)
    os.chdir(cwd)
    sys.argv = ["goalgraph", *arguments]
    try:
        main()
    finally:
        atexit._run_exitfuncs()  # which multiprocessing leaves out on Python 3.11
