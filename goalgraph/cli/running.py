"""The commands that run a goal in the foreground."""

import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import click

from goalgraph.cli import groups
from goalgraph.cli.options import all_settings, as_json, import_graph, thread_argument
from goalgraph.cli.printing import Progress, exit_code, print_json, print_outcome, say, warn
from goalgraph.cli.text import STANDARD_INPUT, TextCommand, given_text, name_and_text, text_file, typed_options
from goalgraph.night.groups import Groups
from goalgraph.rules.errors import Refused, ThreadBusy
from goalgraph.rules.goal import Goal, checked_text, is_open
from goalgraph.rules.groups import is_abandoned
from goalgraph.rules.limits import limits_among
from goalgraph.service import Service
from goalgraph.store.groups import StoredGroup
from goalgraph.store.journal import View
from goalgraph.store.transcript import new_id


def foreground(command: Callable[..., int]) -> click.Command:
    detach = click.option("--detach", is_flag=True, help="Run in the background, and return once it has started.")
    quiet = click.option("--quiet", is_flag=True, help="Show no progress.")
    return click.command(cls=TextCommand)(as_json(detach(quiet(all_settings(command)))))


class Foreground:
    def __init__(self, as_json: bool, detach: bool, quiet: bool, **settings: Any) -> None:
        self.service = Service(settings)
        self._as_json, self._detach, self._quiet = as_json, detach, quiet
        self._progress = Progress(quiet=quiet)
        self._limits = limits_among(self.service.given)

    def run_group(self, name: str, given: Mapping[str, Any], arguments: Sequence[str], text: str = "") -> int:
        """A batch, or a goal's attempts. `arguments` and `text` are what a detached run would be given."""
        if self._detach:
            return self._start_detached(name, arguments, text)
        return groups.run_group(self.service, given, as_json=self._as_json, quiet=self._quiet)

    def answer_running_group(self, group: StoredGroup, asking: Sequence[str], text: str) -> int:
        """Whoever runs it takes the answer up once a job is free."""
        Groups(self.service).set_limits(group, self._limits)
        Groups(self.service).leave_answer(group, asking, text)
        say(f"Sent. {group.name} goes on with it once a job is free.", err=True)
        if self._detach:
            return self._print_started(group.name)
        view = groups.follow(group, quiet=self._quiet)
        if is_abandoned(view):  # its run was just ending
            return self.run_group(group.name, {"name": group.name, "retry": False}, [])
        groups.print_outcome(view, self._as_json)
        return groups.exit_code(view)

    def start(self, thread_id: str, given: Mapping[str, Any]) -> int:
        if self._detach:
            return self._start_detached(thread_id, ["--thread", thread_id, STANDARD_INPUT], given["objective"])
        is_new = not self.service.lookup(thread_id)
        try:
            return self._run(thread_id, given)
        except Refused:
            if is_new:
                self.service.discard_refused(thread_id)
            raise

    def answer(self, thread_id: str, text: str, question_id: str | None) -> int:
        if self._detach:
            return self._start_detached(thread_id, ["--", thread_id, STANDARD_INPUT], text)
        return self._send(thread_id, text, question_id)

    def order(self, thread_id: str, verb: str) -> int:
        if self._detach:
            return self._start_detached(thread_id, ["--", thread_id])
        return self._send(thread_id, f"/goal {verb}")

    def _send(self, thread_id: str, message: str, question_id: str | None = None) -> int:
        """A limit given to a goal that exists changes its budget first; if that is refused, nothing runs."""
        limits = " ".join(f"{name}={value}" for name, value in self._limits.items())
        if limits:
            self._run_here(thread_id, {"messages": f"/goal budget {limits}"})
        return self._run(thread_id, {"messages": message, "question_id": question_id})

    def _run(self, thread_id: str, given: Mapping[str, Any]) -> int:
        view = self._run_here(thread_id, given)
        groups.put_rivals_away(self.service, thread_id)
        if self._progress.is_broken:
            if self._as_json:
                print_json(view.goal)
            return 1
        print_outcome(view, self._as_json)
        if journal := self.service.lookup(thread_id):
            warn(journal.moved_refs(), self._as_json)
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

    def _start_detached(self, thread_id: str, arguments: Sequence[str], text: str = "") -> int:
        """Stays until the goal runs, so that a refusal is still reported here."""
        if groups.is_being_run(self.service, thread_id):
            raise ThreadBusy(f"{thread_id} is being run elsewhere. Use `watch` or `pause` on it.")
        command = str(click.get_current_context().command.name)
        options = [word for option in typed_options() if _is_handed_on(option[0]) for word in option]
        with tempfile.TemporaryFile() as text_input, tempfile.TemporaryFile("w+") as complaints:
            text_input.write(text.encode(errors="replace"))
            text_input.seek(0)
            runner = subprocess.Popen(
                [sys.executable, "-P", "-m", "goalgraph", command, "--quiet", *options, *arguments],
                stdin=text_input,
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
        return self._print_started(thread_id)

    def _print_started(self, thread_id: str) -> int:
        group = groups.group_named(self.service, thread_id)
        say(f"Started {'' if group else 'thread '}{thread_id}. Follow it with: goalgraph watch {thread_id}", err=True)
        if not self._as_json:
            say(thread_id)
        else:
            print_json(groups.record_of(group.view()) if group else self.service.find(thread_id).view().goal)
        return 0

    def _is_running(self, thread_id: str) -> bool:
        if group := groups.group_named(self.service, thread_id):
            view = group.view()
            is_batch = view.group["kind"] == "batch"  # it goes on whatever becomes of one goal
            running = [goal for goal in view.records.values() if goal["running"]]
            return view.running and any(is_batch or _is_measured(goal) for goal in running)
        goal = journal.view().goal if (journal := self.service.lookup(thread_id)) else None
        return bool(goal and goal["running"] and _is_measured(goal))


def _is_measured(goal: Goal) -> bool:
    """Until then, a goal with a number to improve may still be refused."""
    return not (goal["metric"] and goal["metric"]["baseline"] is None)


def _is_handed_on(option: str) -> bool:
    """A detached run prints nothing, and gets its text on standard input, since a pipe can be read only once."""
    return option.partition("=")[0] not in ("--detach", "--json", "--file") and not option.startswith("-f")


@foreground
@click.argument("words", nargs=-1, metavar="GOAL")
@text_file
@click.option("--check", "checks", multiple=True, metavar="CMD", help="A command that must exit 0.")
@click.option(
    "--hidden-check", "hidden_checks", multiple=True, metavar="CMD", help="A check that no model sees, or @FILE."
)
@click.option(
    "--hide", multiple=True, metavar="PATH", help="A path outside the project that only hidden checks can read."
)
@click.option("--criterion", "criteria", multiple=True, metavar="TEXT", help="Something that the judge must confirm.")
@click.option("--protect", multiple=True, metavar="GLOB", help="Paths that must not change.")
@click.option("--minimize", metavar="CMD", help="Lower the last number that this command prints.")
@click.option("--maximize", metavar="CMD", help="Raise the last number that this command prints.")
@click.option("--target", metavar="NUMBER", help="The value at which that number is good enough.")
@click.option("--attempts", metavar="N", help="Let this many workers try at once, each in a worktree.")
@click.option("--attempt-model", "attempt_models", multiple=True, metavar="MODEL", help="The next attempt's model.")
@click.option("--thread", metavar="ID", help="The thread to start or go on in. Default: a new one.")
def run(
    words: list[str],
    file: str | None,
    checks: list[str],
    hidden_checks: list[str],
    hide: list[str],
    criteria: list[str],
    protect: list[str],
    minimize: str | None,
    maximize: str | None,
    target: str | None,
    attempts: str | None,
    attempt_models: list[str],
    thread: str | None,
    **flags: Any,
) -> int:
    """Set a goal, and work on it until it is proven met."""
    usage = "Missing argument GOAL. Give it in quotes, or with --file PATH, or pipe it in."
    if len(words) > 1:
        usage = f"Got {len(words)} arguments. Put quotes around a GOAL of several words."
    goal = checked_text(given_text(words, file, usage))
    given: dict[str, Any] = {"objective": goal, "checks": checks, "criteria": criteria, "protect": protect}
    given |= {"minimize": minimize, "maximize": maximize, "target": target}
    if hidden_checks or hide:
        from setproctitle import setproctitle

        setproctitle("goalgraph run")  # every process can read another's arguments
        commands = [given_text([], it[1:], usage) if it.startswith("@") else it for it in hidden_checks]
        given |= {"hidden_checks": commands, "hide": hide}
    runner, thread_id = Foreground(**flags), thread or new_id()[:8]
    if attempts is not None or attempt_models:
        given |= {"name": thread_id, "attempts": attempts, "attempt_models": attempt_models}
        return runner.run_group(thread_id, given, ["--thread", thread_id, STANDARD_INPUT], goal)
    if groups.group_named(runner.service, thread_id):
        raise Refused(f"{thread_id} names a batch or a goal's attempts. Choose another --thread.")
    if (journal := runner.service.lookup(thread_id)) and journal.is_running():
        raise Refused(f"Thread {thread_id} is running. Pause it first, or leave out --thread.")
    return runner.start(thread_id, given)


@foreground
@click.argument("file", metavar="FILE.toml")
@click.option("-j", "--jobs", metavar="N", help="How many goals run at once. Default: 1.")
def batch(file: str, jobs: str | None, **flags: Any) -> int:
    """Work through a file's goals, each in a worktree, or go on where that stood. Limits are for all together."""
    runner = Foreground(**flags)
    name = Groups(runner.service).name_of_batch(file)
    return runner.run_group(name, {"batch": file, "jobs": jobs}, ["--", file])


@foreground
@thread_argument
def resume(thread: str | None, **flags: Any) -> int:
    runner = Foreground(**flags)
    if group := groups.group_named(runner.service, thread):
        return runner.run_group(group.name, {"name": group.name}, ["--", group.name])
    journal = runner.service.find(thread)
    return runner.order(journal.thread_id, "resume")


@foreground
@click.argument("words", nargs=-1, metavar="[THREAD] TEXT")
@text_file
@click.option("--question", "question_id", metavar="ID", help="Refuse unless this question still waits: see `status`.")
def answer(words: list[str], file: str | None, question_id: str | None, **flags: Any) -> int:
    """Answer the goal's question, or advise a stopped goal, and go on."""
    runner = Foreground(**flags)
    thread, text = name_and_text(runner.service, words, file)
    if group := groups.group_named(runner.service, thread):
        if question_id:
            raise Refused("With --question, name the thread that asks it.")
        asking = Groups(runner.service).asking(group)
        if not group.is_running():
            given = {"name": group.name, "answers": dict.fromkeys(asking, text)}
            return runner.run_group(group.name, given, ["--", group.name, STANDARD_INPUT], text)
        return runner.answer_running_group(group, asking, text)
    journal = runner.service.find(thread)
    goal, question, _ = journal.view()
    if not text.strip() or not (question or is_open(goal)):
        raise Refused("The answer is empty." if not text.strip() else f"Thread {journal.thread_id} has no open goal.")
    return runner.answer(journal.thread_id, text, question_id)


@foreground
@thread_argument
def verify(thread: str | None, **flags: Any) -> int:
    runner = Foreground(**flags)
    return runner.order(runner.service.find(thread).thread_id, "verify")


COMMANDS = (run, batch, resume, answer, verify)
