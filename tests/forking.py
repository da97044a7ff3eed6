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
    "goalgraph.graph.build",
    "goalgraph.models.anthropic_messages",
    "goalgraph.models.openai_responses",
]
READ_AT_STARTUP = ("PYTHON", "LC_", "TZ", "LANG")
"""A fork would miss a change to a variable that starts so. The last covers LangChain's own as well as the locale."""


def startup_variables():
    return {name: value for name, value in os.environ.items() if name.startswith(READ_AT_STARTUP)}


class Forks:
    """Each run is a process of its own, with the caller's environment and folder, and no input."""

    def __init__(self):
        self._variables = startup_variables()
        self._reaping = threading.Lock()  # starting a process polls the others, and an exit code can be read only once
        self._context = multiprocessing.get_context("forkserver")
        self._context.set_forkserver_preload(PRELOADED)
        forkserver.ensure_running()

    def can_stand_in(self, options):
        """Whether a fork would behave as `subprocess.Popen` with these options."""
        return options.keys() <= {"cwd"} and startup_variables() == self._variables

    def run(self, arguments, timeout, cwd="."):
        with tempfile.TemporaryDirectory() as folder:
            outputs = [Path(folder, "stdout"), Path(folder, "stderr")]
            given = (list(map(str, arguments)), dict(os.environ), os.path.abspath(cwd), outputs)
            process = self._context.Process(target=run_command, args=given)
            with self._reaping:
                process.start()
            if not connection.wait([process.sentinel], timeout):
                process.kill()
                raise subprocess.TimeoutExpired(arguments, timeout)
            with self._reaping:
                process.join()
            return subprocess.CompletedProcess(arguments, process.exitcode, *(path.read_text() for path in outputs))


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
