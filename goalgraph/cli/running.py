"""The commands that run a goal in the foreground."""

import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Mapping
from typing import Any

import click

from goalgraph.cli.options import all_settings, as_json, import_graph, thread_and_value, thread_argument
from goalgraph.cli.printing import Progress, exit_code, print_json, print_outcome, say
from goalgraph.rules.errors import Refused
from goalgraph.rules.goal import checked_text, is_open
from goalgraph.rules.limits import LIMITS
from goalgraph.service import Service
from goalgraph.store.journal import View
from goalgraph.store.transcript import new_id


def foreground(command: Callable[..., int]) -> click.Command:
    detach = click.option("--detach", is_flag=True, help="Run in the background, and return once it has started.")
    quiet = click.option("--quiet", is_flag=True, help="Show no progress.")
    return click.command()(as_json(detach(quiet(all_settings(command)))))


class Foreground:
    def __init__(self, as_json: bool, detach: bool, quiet: bool, **settings: Any) -> None:
        self.service = Service(settings)
        self._as_json, self._detach, self._progress = as_json, detach, Progress(quiet=quiet)

    def send(self, thread_id: str, message: str) -> int:
        """A limit given to a goal that exists changes its budget first; if that is refused, nothing runs."""
        limits = " ".join(f"{name}={value}" for name, value in self.service.given.items() if name in LIMITS)
        if limits and not self._detach:
            self._run_here(thread_id, {"messages": f"/goal budget {limits}"})
        return self.run(thread_id, {"messages": message})

    def run(self, thread_id: str, given: Mapping[str, Any], *more_arguments: str) -> int:
        if self._detach:
            return self._start_detached(thread_id, more_arguments)
        view = self._run_here(thread_id, given)
        if self._progress.is_broken:
            if self._as_json:
                print_json(view.goal)
            return 1
        print_outcome(view, self._as_json)
        return exit_code(view)

    def _run_here(self, thread_id: str, given: Mapping[str, Any]) -> View:
        import_graph()
        try:
            view = self.service.run(thread_id, given, self._progress)
        except KeyboardInterrupt:
            if journal := self.service.lookup(thread_id):
                print_outcome(journal.view(), self._as_json)
            raise
        if self._progress.refusal:
            raise Refused(self._progress.refusal)
        return view

    def _start_detached(self, thread_id: str, more_arguments: tuple[str, ...]) -> int:
        """Stays until the goal runs, so that a refusal is still reported here."""
        command, *arguments = (word for word in sys.argv[1:] if word not in ("--detach", "--json"))
        with tempfile.TemporaryFile("w+") as complaints:
            runner = subprocess.Popen(
                [sys.executable, "-P", "-m", "goalgraph", command, "--quiet", *more_arguments, *arguments],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=complaints,
                start_new_session=True,
            )
            while runner.poll() is None and not self._is_running(thread_id):
                time.sleep(0.05)
            complaints.seek(0)
            if runner.returncode and (complaint := complaints.read().strip()):
                say(complaint, err=True)
                return runner.returncode
        say(f"Started thread {thread_id}. Follow it with: goalgraph watch {thread_id}", err=True)
        print_json(self.service.find(thread_id).view().goal) if self._as_json else say(thread_id)
        return 0

    def _is_running(self, thread_id: str) -> bool:
        goal = journal.view().goal if (journal := self.service.lookup(thread_id)) else None
        return bool(goal and goal["running"])


@foreground
@click.argument("goal")
@click.option("--check", "checks", multiple=True, metavar="CMD", help="A command that must exit 0.")
@click.option("--criterion", "criteria", multiple=True, metavar="TEXT", help="Something that the judge must confirm.")
@click.option("--protect", multiple=True, metavar="GLOB", help="Paths that must not change.")
@click.option("--thread", metavar="ID", help="The thread to start or go on in. Default: a new one.")
def run(goal: str, checks: list[str], criteria: list[str], protect: list[str], thread: str | None, **flags: Any) -> int:
    """Set a goal, and work on it until it is proven met."""
    given = {"objective": checked_text(goal), "checks": checks, "criteria": criteria, "protect": protect}
    runner, thread_id = Foreground(**flags), thread or new_id()[:8]
    if (journal := runner.service.lookup(thread_id)) and journal.is_running():
        raise Refused(f"Thread {thread_id} is running. Pause it first, or leave out --thread.")
    return runner.run(thread_id, given, "--thread", thread_id)


@foreground
@thread_argument
def resume(thread: str | None, **flags: Any) -> int:
    """Go on with a stopped, paused or crashed goal."""
    runner = Foreground(**flags)
    journal = runner.service.find(thread)
    return runner.send(journal.thread_id, "/goal resume")


@foreground
@click.argument("words", nargs=-1, metavar="[THREAD] TEXT")
def answer(words: list[str], **flags: Any) -> int:
    """Answer the goal's question, or advise a stopped goal, and go on."""
    runner = Foreground(**flags)
    journal, text = thread_and_value(runner.service, words, "TEXT")
    goal, question, _ = journal.view()
    if not text.strip() or not (question or is_open(goal)):
        raise Refused("The answer is empty." if not text.strip() else f"Thread {journal.thread_id} has no open goal.")
    return runner.send(journal.thread_id, text)


@foreground
@thread_argument
def verify(thread: str | None, **flags: Any) -> int:
    """Judge the work now. On an achieved goal, check that its proof still holds."""
    runner = Foreground(**flags)
    return runner.send(runner.service.find(thread).thread_id, "/goal verify")


COMMANDS = (run, resume, answer, verify)
