"""Running one check: in the workspace, or a hidden one in a scratch copy."""

import secrets
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from goalgraph.halt import Halt, Halted
from goalgraph.rules.checks import OUTPUT_CHARS, CheckResult
from goalgraph.rules.errors import Refused
from goalgraph.rules.goal import Goal
from goalgraph.rules.pipes import with_strict_pipes
from goalgraph.rules.summaries import read_summary
from goalgraph.rules.text import end_of, one_line
from goalgraph.runtime.effects import recorded_effect
from goalgraph.runtime.run import Run
from goalgraph.runtime.step import Step
from goalgraph.store.transcript import Entry, new_id
from goalgraph.tracking.unscanned import drop_new_bytecode
from goalgraph.workspace.denials import explain_denials
from goalgraph.workspace.output import Output
from goalgraph.workspace.shell import Shell

_KILLED = 137


class Check(NamedTuple):
    """A command, and what it may be called where a model could see that."""

    name: str
    command: str
    is_hidden: bool = False


def checks_of(run: Run, goal: Goal) -> dict[int, Check]:
    """By their item's place in the checklist."""
    hidden = [place for place, item in enumerate(goal["checklist"]) if item["hidden"]]
    commands = run.history.files_of(goal).concealed().commands if hidden else []
    checks = {place: Check(it["check"], it["check"]) for place, it in enumerate(goal["checklist"]) if it["check"]}
    for number, (place, command) in enumerate(zip(hidden, commands, strict=True), 1):
        checks[place] = Check(f"hidden check {number}", command, is_hidden=True)
    return checks


@contextmanager
def checks_at_work(step: Step, goal: Goal, *, is_first_run: bool = False) -> Iterator[None]:
    """What changes in the workspace meanwhile is the checks' doing."""
    scanner = step.run.history.scanner
    with recorded_effect(step, "other"):
        before, started = scanner.last, time.time_ns()
        drop_new_bytecode(scanner.root, scanner.following.listings, step.run.history.baseline(goal).scanned_at)
        yield
    scanner.confirm_place()
    outputs = step.run.review(goal).outputs
    outputs.note(before, scanner.last, is_first_run=is_first_run)
    if is_first_run:
        outputs.note_generated(step.halt)
    else:
        outputs.note_regenerated(started)


def run_check(run: Run, goal: Goal, check: Check, seconds: float, halt: Halt) -> CheckResult:
    run.emit("check", command=check.name)
    result = _result_of(run, goal, check, seconds, halt)
    text = f"{one_line(run.redact(check.name), 300)}: {_ending(result)}"
    run.journal.transcript.append(Entry(id=new_id(), kind="check_result", text=text, failed=result.code != 0))
    return result


def _ending(result: CheckResult) -> str:
    if result.code == 0:
        return "passed"
    how = "timed out" if result.code is None else f"exited {result.code}"
    return f"{how}\n{end_of(result.output, OUTPUT_CHARS)}".strip()


def _result_of(run: Run, goal: Goal, check: Check, seconds: float, halt: Halt) -> CheckResult:
    if not check.is_hidden:
        return _run_in(run.roles.shell, run, check.command, seconds, halt)
    with run.roles.unwatched(halt), run.roles.scratch(for_hidden_check=True) as scratch:
        scratch.prepare(halt)
        result = _run_in(scratch.shell, run, scratch.inward(check.command), seconds, halt)
    files = run.history.files_of(goal)
    output = scratch.outward(result.output)[-OUTPUT_CHARS:]
    files.write("hidden-output", (files.read("hidden-output") or {}) | {check.command: output})
    return result._replace(output="")


def _run_in(shell: Shell, run: Run, command: str, seconds: float, halt: Halt) -> CheckResult:
    spill = run.roles.scratch_folder / f"output-{secrets.token_hex(4)}"
    output = Output(spill)
    try:
        code, killed = shell.run(with_strict_pipes(command), seconds, halt, output)
        if killed == "halt":
            raise Halted
        tests = None if killed else read_summary(command, output.kept())
    except Refused as refusal:
        return CheckResult(126, str(refusal))
    finally:
        spill.unlink(missing_ok=True)
    text = output.text(run.redact)
    denials = explain_denials(shell.sandbox, command, code, text)
    return CheckResult(_KILLED if killed == "helper" else code, run.redact(text + denials), tests)
