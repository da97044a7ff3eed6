"""Running the command that measures a goal's number: in the sandbox, and for one goal at a time."""

import math
import secrets
import shlex
from collections.abc import Callable
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from goalgraph.halt import Halt, Halted
from goalgraph.judging.check_runner import checks_at_work
from goalgraph.redaction import Redactor
from goalgraph.rules.errors import Refused
from goalgraph.rules.goal import Goal, is_live
from goalgraph.rules.metric import Measurement, metric_of
from goalgraph.rules.metric_record import Metric, Stream
from goalgraph.rules.pipes import with_strict_pipes
from goalgraph.rules.readings import in_unit, last_number
from goalgraph.rules.text import end_of
from goalgraph.runtime.step import Step
from goalgraph.settings import Settings
from goalgraph.store.journal import Journal
from goalgraph.store.opening import thread_folder
from goalgraph.thread_sandbox import sandbox_of
from goalgraph.tracking.goal_files import GoalFiles
from goalgraph.workspace.denials import explain_denials
from goalgraph.workspace.output import Output
from goalgraph.workspace.secret_files import redactor_for
from goalgraph.workspace.shell import Shell

_LEASE = "measuring"
_OUTPUT_CHARS = 1_500
_ERRORS_FOLLOW = "[standard error]"
_WITH_ERRORS_LAST = """\
errors=$(mktemp "${{TMPDIR:-/tmp}}/errors.XXXXXX") || exit
bash -c {command} 2>"$errors"
code=$?
printf '\\n%s\\n' '{divider}'; tail -c 6000 "$errors"; rm -f "$errors"
exit $code"""

GoesOn = Callable[[float], bool]
"""Says whether a value is worth measuring again."""


class _Instrument(NamedTuple):
    """All that it takes to measure, with or without a run."""

    shell: Shell
    settings: Settings
    redact: Redactor
    folder: Path
    halt: Halt


def measure(step: Step, goal: Goal, goes_on: GoesOn = lambda _: True) -> Measurement:
    """What the command writes in the workspace is not the work, just as with a check."""
    run, metric = step.run, metric_of(goal)
    instrument = _Instrument(run.roles.shell, step.settings, run.redact, run.roles.scratch_folder, step.halt)
    if not (lease := run.journal.database.take_lease(_LEASE, 0)):
        run.tell("Waiting for another goal's measurement to end.")
        run.account(goal).clock.stop()
        lease = run.journal.database.wait_for_lease(_LEASE, step.halt)
        if is_live(goal):
            run.account(goal).clock.start()
    try:
        run.emit("check", command=metric["command"])
        with checks_at_work(step, goal, is_first_run=metric["baseline"] is None):
            return _measure(instrument, metric, goes_on)
    finally:
        lease.release()


def measure_again(journal: Journal, settings: Settings, halt: Halt | None = None) -> float | None:
    """The value of a resting thread's workspace, in its baseline's unit. None if it has no number, or gives none."""
    goal, halt, folder = journal.view().goal, halt or Halt(), thread_folder(settings, journal.key)
    if not (goal and goal["metric"]):
        return None
    sandbox, _ = sandbox_of(journal, settings)
    redact = redactor_for(settings, journal.workspace)
    with closing(Shell(replace(sandbox, concealed=GoalFiles(folder, goal).concealed()))) as shell:
        lease = journal.database.wait_for_lease(_LEASE, halt)
        try:
            instrument = _Instrument(shell, settings, redact, folder / "scratch", halt)
            return _measure(instrument, goal["metric"], lambda _: True).value
        finally:
            lease.release()


def _measure(instrument: _Instrument, metric: Metric, goes_on: GoesOn) -> Measurement:
    """A command whose baseline did not vary is run once from then on."""
    if metric["baseline"] is None:
        runs = max(1, instrument.settings.measure_repeats)
    else:
        runs = max(2, instrument.settings.measure_repeats) if metric["spread"] else 1
    values: list[float] = []
    for _ in range(runs):
        measured = _measure_once(instrument, metric)
        values += measured.values
        if measured.problem or not goes_on(values[-1]):
            break
        metric = metric | {"unit": measured.unit, "stream": measured.stream}
    return measured._replace(values=values)


def _measure_once(instrument: _Instrument, metric: Metric) -> Measurement:
    """The first run settles the unit and the stream, so that a later warning's digits cannot pass for the value."""
    problem, printed = _run(instrument, metric["command"])
    shown = "\n".join(text.strip()[-4 * _OUTPUT_CHARS :] for text in printed.values()).strip()
    failed = Measurement([], output=end_of(instrument.redact(shown), _OUTPUT_CHARS))
    if problem:
        return failed._replace(problem=problem)
    for stream in [metric["stream"]] if metric["stream"] else printed:
        if reading := last_number(printed[stream]):
            unit = metric["unit"] if metric["stream"] else reading.unit
            value = in_unit(reading, unit)
            if not math.isfinite(reading.number):
                return failed._replace(problem="printed a value that is not finite")
            if value is None:
                units = f"{reading.unit or 'no unit'} where the baseline has {unit or 'none'}"
                return failed._replace(problem=f"printed {units}, so the two cannot be compared")
            return Measurement([value], unit, stream, instrument.redact(reading.line))
    return failed._replace(problem="printed no number")


def _run(instrument: _Instrument, command: str) -> tuple[str, dict[Stream, str]]:
    """What went wrong, if anything, and what each stream held."""
    shell, settings, _, folder, halt = instrument
    spill = folder / f"output-{secrets.token_hex(4)}"
    output = Output(spill)
    script = _WITH_ERRORS_LAST.format(command=shlex.quote(with_strict_pipes(command)), divider=_ERRORS_FOLLOW)
    try:
        code, killed = shell.run(script, settings.check_timeout, halt, output)
        text = output.kept()
    except Refused as refusal:
        return "could not be started", {"stdout": "", "stderr": str(refusal)}
    finally:
        spill.unlink(missing_ok=True)
    if killed == "halt":
        raise Halted
    if killed:
        return "timed out (check_timeout)" if killed == "timeout" else "was killed", {"stdout": text, "stderr": ""}
    out, _, errors = text.rpartition(f"\n{_ERRORS_FOLLOW}\n")
    if code:
        errors += explain_denials(shell.sandbox, command, code, errors)
    return f"exited {code}" if code else "", {"stdout": out, "stderr": errors}
