"""The table of test runners: the reader of each one's totals, and what else its output gives away."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

from goalgraph.rules import totals
from goalgraph.rules.totals import Run


class Runner(NamedTuple):
    """One row of the table."""

    name: str
    read: Callable[[str, str], Iterator[Run]]
    """Its totals, given the output without what tests echoed, and the whole of it."""
    command: str
    """A command that calls it. This and `quiet` are searched for in the command, the rest in the output."""
    quiet: str = ""
    """A command with which it may pass without totals."""
    none: str = ""
    """It found no tests, and says so in place of totals."""
    unloaded: str = ""
    """Some tests could not be collected or compiled."""
    stopped: str = ""
    """A failure kept it from reaching every test."""
    start: str = ""
    """Printed once for each set of totals that is to follow."""
    exited: str = ""
    """A test ended the run."""
    if_called_unloaded: str = ""
    """As `unloaded`, but other programs print this too."""
    if_called_start: str = ""
    """It began, but other programs print this too."""
    echo: tuple[str, str] | None = None
    """Where the output of failing tests begins, and the line of its own that follows the last of them."""
    in_parts: bool = False
    """It has totals for each binary, package or module, and none for the whole."""


_REPORTER = r"(?:-reporters?|-R)[= ](?!spec|default|verbose|tap|dot|min|list|progress)"
_TAIL = r"\|&? *tail\b"
"""May cut totals that take many lines."""

RUNNERS = (
    Runner(
        "pytest",
        totals.pytest,
        r"\bpy\.?test\b",
        unloaded=r"ImportError while loading conftest|_+ ERROR collecting |!+ Interrupted: \d+ errors? during coll",
        stopped=r"!+ (?:stopping after|xdist.dsession.Interrupted|Interrupted)|ERROR [^\s:]+(?: - |$)",
        start="=+ test session starts =",
        exited=r"!+ _pytest.outcomes.Exit",
        if_called_start=r"[.sxXFE]+\Z",
        echo=("=+ (?:FAILURES|ERRORS) =|-+ Captured ", f"=+ short test summary info =|{totals.PYTEST_TOTALS}"),
    ),
    Runner(
        "unittest",
        totals.unittest,
        r"\bunittest\b|manage\.py test",
        unloaded=r"ERROR: \S+ \(unittest\.loader\._FailedTest",
        stopped="ERROR: setUp(?:Class|Module) ",
        if_called_unloaded=r'  File ".*unittest.loader\.py"',
        if_called_start=r"[.sxuFE]+\Z|\w+ \([\w.]+\) \.\.\. ",
        echo=("={70}\n(?:FAIL|ERROR): ", r"Ran \d+ tests? in "),
    ),
    Runner(
        "Jest",
        partial(totals.files_then_tests, "Test Suites: .*\nTests: .*"),
        r"\bjest\b",
        quiet=_REPORTER,
        none="No tests found, exiting",
        unloaded="  ● Test suite failed to run",
        stopped=r"Test Suites: .* of \d+ total",
        exited=r" +● +process\.exit called with",
    ),
    Runner(
        "Vitest",
        partial(totals.files_then_tests, " Test Files .*\n +Tests .*"),
        r"\bvitest\b",
        quiet=_REPORTER,
        none="No test files found, exiting",
        unloaded="⎯+ (?:Failed Suites|Startup Error)",
        if_called_start=r" RUN +v\d",
    ),
    Runner(
        "node:test",
        totals.node,
        r"--test\b(?!-)",
        quiet=f"--test-reporter[= ](?!spec|tap)|{_TAIL}",
        if_called_unloaded="Could not find '",
    ),
    Runner(
        "Mocha",
        totals.mocha,
        r"\bmocha\b",
        quiet=_REPORTER,
        unloaded=r" ?Exception during run: |Error: No test files found",
        stopped=totals.MOCHA_HOOK,
        if_called_unloaded=r" +at .*node_modules.mocha.lib.(?:cli|nodejs|mocha\.)",
        if_called_start=" +[✔✓] ",
    ),
    Runner(
        "TAP",
        totals.tap,
        r"\btape?\b",
        quiet=_TAIL,
        stopped=totals.TAP_MISHAP,
        if_called_unloaded=r"Node\.js v\d",
    ),
    Runner("go", totals.go, r"\bgo test\b", unloaded=totals.GO_UNBUILT, stopped="panic: ", in_parts=True),
    Runner(
        "cargo",
        totals.cargo,
        r"\bcargo (?:\+\S+ )?t(?:est)?\b",
        start=r"running \d+ tests?$",
        if_called_unloaded="error: could not compile ",
        echo=("---- .* stdout ----$", r"test result: FAILED\. "),
        in_parts=True,
    ),
    Runner(
        "Maven",
        totals.maven,
        r"\bmvnw?\b.{0,200} (?:test|verify)(?!\S)",
        quiet=r"\bmvnw?\b.{0,200} (?:-q|--quiet)\b",
        none=r"\[INFO\] (?:No tests to run|Tests are skipped)",
        if_called_unloaded=r"\[ERROR\] COMPILATION ERROR",
        in_parts=True,
    ),
    Runner("Gradle", totals.gradle, r"\bgradlew?\b", quiet="^", in_parts=True),
    Runner(
        "ctest",
        totals.ctest,
        r"\bctest\b",
        none="No tests were found!!!",
        if_called_start="Test project ",
        echo=(r" *\d+/\d+ Test +#.*\*\*\*(?:Failed|Exception|Timeout)", totals.CTEST_TOTALS),
    ),
)
