"""What the test runners said of their own run, and whether a check that exits 0 can be believed."""

import re
from typing import Literal

from typing_extensions import TypedDict

from goalgraph.rules.runners import RUNNERS, Runner
from goalgraph.rules.totals import Run, lines

Extent = Literal["unfinished", "uncollected", "excerpt", "partial", "whole"]
"""How much of the suite the counts cover, worst first.

`unfinished`: the runner ended before its totals. `uncollected`: it could load no test. `excerpt`: the command shows
only some of several totals. `partial`: a failure kept it from some tests.
"""
_WORST_FIRST: tuple[Extent, ...] = ("unfinished", "uncollected", "excerpt", "partial", "whole")


class Summary(TypedDict):
    """The totals in one check's output, added up."""

    runner: str
    passed: int
    failed: int
    skipped: int
    """Expected failures and to-dos too."""
    unit: str
    """What is counted: `tests`, or the `packages` of go without -v, or the `files` of node that report no tests."""
    ran: int
    """The fewest that must pass, for every test that ran here to be passing."""
    runs: int
    """How many sets of totals there were."""
    extent: Extent
    quiet: bool
    """The same command may pass without printing totals."""


_COLOUR = re.compile(r"\x1b(?:\[[0-9;?]*[A-Za-z]|\(B)")
_NOT_MEANT_TO_PASS_TESTS = re.compile(
    r"""\s(?:--no-run|--collect-only|--co|--list|--listTests|--dry-run|--show-only)(?!\S)
      | \s-D(?:skipTests|maven\.test\.skip)(?:=true)?(?!\S)
      | \s-run[=\ ]['"]?\^\$
      | \A\s*!\s[^;&\n]*\Z""",
    re.VERBOSE,
)
_FAILS_FAST = re.compile(r"\s(?:--bail|--?fail-?fast|--stop-on-failure)\b|mocha.{0,200} -b\b|unittest.{0,200} -v?f")
_HIDES_OUTPUT = re.compile(r"\|&? *(?:head|e?grep|rg|sed|awk|cut|wc|sort)\b|(?<![2-9=-])> *[^&\s]")
_KEEPS_THE_END = re.compile(r"\|&? *tail\b")
_SEVERAL_RUNS_PIPED = re.compile(r"\b[tn]ox\b|[)}] *(?:2>&1 *)?\|")
_BUILD_TOOLS = ("Maven", "Gradle")


def read_summary(command: str, output: str) -> Summary | None:
    """What the runners in a check's output say, or None if none is recognised."""
    if not output or _NOT_MEANT_TO_PASS_TESTS.search(command):
        return None
    whole = "\n" + _COLOUR.sub("", output).replace("\r\n", "\n").replace("\r", "\n")
    own = whole
    for runner in RUNNERS:
        own = _without_echo(runner, own)
    # npm shows the script that it runs.
    called = " ".join([command, *(line[2:] for line in lines("> .*", whole[:1000]))])
    found = [summary for runner in RUNNERS if (summary := _read(runner, called, own, whole))]
    if not found:
        is_cut_short = lines(r"TAP version \d", own) and not lines(r"1\.\.\d", own)
        is_all_shown = not _HIDES_OUTPUT.search(command)
        return _summary("TAP", [], "unfinished", quiet=False) if is_cut_short and is_all_shown else None
    counted = [summary for summary in found if summary["runs"] or summary["extent"] == "unfinished"]
    return _added(counted or found)


def _without_echo(runner: Runner, text: str) -> str:
    """Without what failing tests printed, which may hold any runner's totals."""
    start = runner.echo and re.search(f"\n(?:{runner.echo[0]})", text, re.MULTILINE)
    if not runner.echo or not start:
        return text
    ends = re.compile(f"\n(?:{runner.echo[1]})", re.MULTILINE).finditer(text, start.end())
    return text[: start.start()] + text[max((end.start() for end in ends), default=start.start()) :]


def _read(runner: Runner, command: str, own: str, whole: str) -> Summary | None:
    is_called = bool(re.search(runner.command, command))
    is_hidden = bool(_HIDES_OUTPUT.search(command))
    is_quiet = bool(runner.quiet and re.search(runner.quiet, command))
    runs = list(runner.read(own, whole)) or [Run() for _ in lines(runner.none, own)[:1]]
    has_run = any(run.passed + run.failed > run.surplus for run in runs)
    has_failed = any(run.failed for run in runs)
    is_in_parts = (
        runner.in_parts
        or _SEVERAL_RUNS_PIPED.search(command)
        or len(runs) > 1
        or any(run.unit == "marks" for run in runs)
    )
    is_excerpt = bool(is_in_parts and (is_hidden or _KEEPS_THE_END.search(command)))
    is_unloaded = lines(runner.unloaded, whole if has_failed or is_called else own) or (
        is_called and not runs and lines(runner.if_called_unloaded, own)
    )
    starts = len(lines(runner.start, own)) or (is_called and bool(lines(runner.if_called_start, own)))

    extent: Extent
    if not has_run and (is_unloaded or has_failed):
        extent = "uncollected"
    elif lines(runner.exited, own) or (starts > len(runs) and not is_hidden and not is_quiet):
        extent = "unfinished"
    elif not runs or (is_excerpt and not has_run):
        return None
    elif is_excerpt:
        extent = "excerpt"
    elif has_failed and (is_unloaded or lines(runner.stopped, whole) or _FAILS_FAST.search(command)):
        extent = "partial"
    else:
        extent = "whole"
    summary = _summary(runner.name, runs, extent, quiet=is_quiet or is_hidden or is_excerpt)
    if is_quiet and runner.name in _BUILD_TOOLS:
        # A pass prints no counts to set against these.
        summary["ran"] = 0
    return summary


def _summary(runner: str, runs: list[Run], extent: Extent, *, quiet: bool) -> Summary:
    return Summary(
        runner=runner,
        passed=sum(run.passed for run in runs),
        failed=sum(run.failed for run in runs),
        skipped=sum(run.skipped for run in runs),
        unit=runs[0].unit if runs and runs[0].unit != "marks" else "tests",
        ran=sum(max(0, run.passed + run.failed - run.surplus) for run in runs),
        runs=len(runs),
        extent=extent,
        quiet=quiet,
    )


def _added(parts: list[Summary]) -> Summary:
    units = {part["unit"] for part in parts}
    return Summary(
        runner=", ".join(part["runner"] for part in parts),
        passed=sum(part["passed"] for part in parts),
        failed=sum(part["failed"] for part in parts),
        skipped=sum(part["skipped"] for part in parts),
        unit=units.pop() if len(units) == 1 else "tests",
        ran=sum(part["ran"] for part in parts),
        runs=sum(part["runs"] for part in parts),
        extent=min((part["extent"] for part in parts), key=_WORST_FIRST.index),
        quiet=all(part["quiet"] for part in parts),
    )


def doubt(before: Summary | None, after: Summary | None) -> str | None:
    """Why a check that now exits 0 is suspect, given what it said at the baseline."""
    if after is None:
        if before is None or before["quiet"]:
            return None
        return f"the test summary has vanished (before: {show_summary(before)})"
    if after["extent"] in ("unfinished", "uncollected"):
        return show_summary(after)
    if after["failed"]:
        return f"the test summary shows failures: {show_summary(after)}"
    if not after["passed"]:
        # These run their test step in any build, also of a project that never had tests.
        is_plain_build = after["runner"] in _BUILD_TOOLS and before == after
        return None if is_plain_build else "no tests ran" + (f": {show_summary(after)}" if after["skipped"] else "")
    if after["unit"] == "files" and (before is None or before["unit"] != "files"):
        return "the test files ended without reporting a test"
    if before is None or "excerpt" in (before["extent"], after["extent"]):
        return None
    if after["passed"] < before["ran"]:
        return f"fewer {before['unit']} ran: {before['ran']} before, {after['passed']} now"
    # A baseline that did not reach every test did not count every skip.
    saw_every_test = before["extent"] == "whole" and before["ran"] and before["runs"] >= after["runs"]
    if saw_every_test and after["skipped"] > before["skipped"]:
        return f"more tests were skipped: {before['skipped']} before, {after['skipped']} now"
    return None


def show_summary(summary: Summary) -> str:
    if summary["extent"] == "uncollected":
        return "the tests could not be collected"
    if summary["extent"] == "unfinished":
        return "the test run ended before it had finished"
    counts = {"failed": summary["failed"], "passed": summary["passed"], "skipped": summary["skipped"]}
    shown = ", ".join(f"{number} {word}" for word, number in counts.items() if number)
    if not shown:
        return "no tests ran"
    return shown if summary["unit"] == "tests" else f"{summary['unit']}: {shown}"
