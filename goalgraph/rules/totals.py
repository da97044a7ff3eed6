"""How each test runner words its totals.

Every pattern is matched from the start of a line, in text that begins with a line break.
"""

import re
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple


class Run(NamedTuple):
    """One set of totals."""

    passed: int = 0
    failed: int = 0
    skipped: int = 0
    surplus: int = 0
    """How many of these may be no test of their own: a subtest, a hook, a file that did not load."""
    unit: str = "tests"
    """Or `packages`, `files`, or `marks`: tests counted from the lines of progress."""


def lines(pattern: str, text: str) -> list[str]:
    """What matches at the start of a line. The literal line break is searched for much faster than `^`."""
    return [found[0] for found in re.finditer(f"\n(?:{pattern})", text, re.MULTILINE)] if pattern else []


def _before(totals: str) -> Counter[str]:
    """The numbers in "1 failed, 2 passed", by their word."""
    return Counter({word: int(number) for number, word in re.findall(r"\b(\d{1,9}) ([a-z]+)", totals)})


def _after(totals: str) -> Counter[str]:
    """The numbers in "failures=1", "Errors: 2" or "# pass 3", by their word."""
    return Counter({word.lower(): int(number) for word, number in re.findall(r"\b(\w+)[:= ] *(\d{1,9})\b", totals)})


PYTEST_TOTALS = r"(?:=+ )?(?:\d+ [a-z][a-z ]*(?:, \d+ [a-z][a-z ]*)*|no tests ran) in \d+\.\d+(?:s| seconds)\b"
_PYTEST_WORDS = {"passed", "failed", "skipped", "deselected", "xfailed", "xpassed", "error", "errors"}


def pytest(own: str, whole: str) -> Iterator[Run]:
    counts = [n for n in map(_before, lines(PYTEST_TOTALS, own)) if not n or n.keys() & _PYTEST_WORDS]
    # With -qq there is only a mark for each test.
    progress = "" if counts else "".join(lines(r"[-.,sxXuyFER]+ +\[ *\d+%\]$", own))
    if "[100%]" in progress or "F" in progress:
        marks = Counter(progress)
        words = {"passed": ".", "failed": "F", "error": "E", "skipped": "s", "xfailed": "x", "xpassed": "X"}
        yield _pytest_run(Counter({word: marks[mark] for word, mark in words.items()}), whole, "marks")
    # Only the last run's failures are itemised, so that the output is searched once.
    for index, n in enumerate(counts, 1):
        yield _pytest_run(n, whole if index == len(counts) else "", "tests")


def _pytest_run(n: Counter[str], details: str, unit: str) -> Run:
    errors = n["error"] + n["errors"]
    # An error in collection is no test, and one in teardown follows a test that was counted, on each rerun too.
    surplus = max(0, errors - len(lines("_+ ERROR at setup of ", details))) + (n["rerun"] if errors else 0)
    if n["failed"] and (n["subtests"] or lines("SUBFAIL", details)):
        surplus += max(0, n["failed"] - len(lines("FAILED ", details)))
    return Run(n["passed"] + n["xpassed"], n["failed"] + errors, n["skipped"] + n["xfailed"], surplus, unit)


def unittest(own: str, whole: str) -> Iterator[Run]:
    # Each failing subtest is a failure in the totals, but is headed with its test's name.
    headings = set(lines(r"(?:FAIL|ERROR): \w+ \([\w.]+\)", whole))
    named = len({line.partition(" ")[2] for line in headings if not re.search(": (setUp|tearDown)", line)})
    unloaded = sum("loader._FailedTest" in line for line in headings)
    for totals in lines(r"(?:[.sx]+\n-{70}\n)?Ran \d+ tests? in [\d.]+s\n\n(?:OK|FAILED|NO TESTS RAN).*", own):
        n = _after(totals.replace("expected failures", "expected"))
        skipped, failed = n["skipped"] + n["expected"], n["failures"] + n["errors"] + n["successes"]
        # A class or a subtest that is skipped is not among those that "ran"; the dots, if shown, are exact.
        ran = n["ran"] - skipped if skipped <= n["ran"] else n["ran"]
        ran = max(ran, totals.partition("Ran")[0].count("."))
        failing = min(ran, failed, named + n["successes"] if headings else failed)
        shown = failing or min(failed, 1)
        yield Run(ran - failing, shown, skipped, shown - failing + min(unloaded, failing))


def files_then_tests(pattern: str, own: str, _: str) -> Iterator[Run]:
    for totals in lines(pattern, own):
        files, n = map(_before, totals.split("\n")[1:])
        failed = n["failed"] or files["failed"]
        yield Run(n["passed"], failed, n["skipped"] + n["todo"] + n["expected"], failed - n["failed"])


_FILE = r"(?=/|.*test).*\.[cm]?[jt]s(?: \([\d.]+ms\))?$"
_INFO = "\N{INFORMATION SOURCE}"


def node(own: str, _: str) -> Iterator[Run]:
    blocks = lines(rf"[#{_INFO}] tests \d+\n. suites \d+(?:\n. [a-z]+ \d+$)+", own)
    if not blocks:
        return
    n = sum(map(_after, blocks), Counter[str]())
    failed, skipped = n["fail"] + n["cancelled"], n["skipped"] + n["todo"]
    # A file that reports no test, because it has none, did not load or exited early, is itself counted as one.
    passed_files = min(n["pass"], len(lines(rf"(?:ok \d+ -|✔) {_FILE}", own)))
    failed_files = min(failed, len(set(lines(rf"(?:not ok \d+ -|✖) {_FILE}", own))))
    if 0 < n["tests"] == passed_files + failed_files and (not failed or "ERR_ASSERTION" in own):
        yield Run(passed_files, failed_files, unit="files")
    else:
        yield Run(n["pass"] - passed_files, failed, skipped, failed_files)
    yield from [Run()] * (len(blocks) - 1)


MOCHA_HOOK = r' +(?:\d+\) )?(?:"(?:before|after) (?:all|each)" hook|Uncaught error outside test suite).*:$'


def mocha(own: str, _: str) -> Iterator[Run]:
    hooks = len(lines(MOCHA_HOOK, own))
    for n in map(_before, lines(r"  \d+ passing \(\w+\)(?:\n  \d+ (?:pending|failing)$)*", own)):
        yield Run(n["passing"], n["failing"], n["pending"], min(hooks, n["failing"]))


TAP_MISHAP = r" +(?:operator: (?:fail|error)$|tapCaught: )"


def tap(own: str, _: str) -> Iterator[Run]:
    mishaps = len(lines(TAP_MISHAP, own))
    for n in map(_after, lines(r"# tests \d+\n# pass +\d+(?:\n# [a-z]+ +\d+$)*|# \{ total: \d+.*", own)):
        # tape counts a skipped assertion as passed too.
        passed = n["pass"] if "total" in n else max(0, n["pass"] - n["skip"])
        yield Run(passed, n["fail"], n["skip"] + n["todo"], min(mishaps, n["fail"]))


GO_UNBUILT = r"FAIL\t\S+ \[(?:build|setup) failed\]"


def go(own: str, _: str) -> Iterator[Run]:
    unbuilt = len(lines(GO_UNBUILT, own))
    events = lines(r'\{"Time":"[^"\n]*","Action":"(?:pass|fail|skip)","Package":"[^"\n]*","Test"', own)
    if events:
        n = Counter(event.split('"')[7] for event in events)
        yield Run(n["pass"], n["fail"] + unbuilt, n["skip"], unbuilt)
    elif not (packages := lines(r"(?:ok  |FAIL|\?   )\t\S+[\t ](?:[\d.]+s|\(cached\)|\[|\tcoverage).*", own)):
        return
    elif lines("=== RUN |--- PASS: ", own):
        n = Counter(line.split()[1] for line in lines(" *--- (?:PASS|FAIL|SKIP): ", own))
        yield Run(n["PASS:"], n["FAIL:"] + unbuilt, n["SKIP:"], unbuilt)
    else:
        n = Counter(line.split()[0] for line in packages if "[no test" not in line)
        yield Run(n["ok"], n["FAIL"], 0, unbuilt, "packages")


def cargo(own: str, _: str) -> Iterator[Run]:
    for n in map(_before, lines(r"test result: (?:ok|FAILED)\. .*", own)):
        yield Run(n["passed"] + n["measured"], n["failed"], n["ignored"])


def maven(own: str, _: str) -> Iterator[Run]:
    # A class's own line goes on with the time that it took.
    totals = r"(?:\[\w+\] )?Tests run: \d+, Failures: \d+, Errors: \d+, Skipped: \d+(?:, Flakes: \d+)?$"
    for n in map(_after, lines(totals, own)):
        failed = n["failures"] + n["errors"]
        yield Run(max(0, n["run"] - failed - n["skipped"]), failed, n["skipped"])


_GRADLE_TASK = r"(?:> Task )?(?::[\w.-]+)*:(?:test|[a-z]+Test|test\w+UnitTest)(?![a-z]|[A-Z][a-z])"


def gradle(own: str, _: str) -> Iterator[Run]:
    totals = lines(r"\d+ tests? completed, \d+ failed.*", own)
    for n in map(_before, totals):
        yield Run(max(0, n["tests"] + n["test"] - n["failed"] - n["skipped"]), n["failed"], n["skipped"])
    tasks = lines(f"{_GRADLE_TASK}.*", own)
    if tasks and not totals and all(task.endswith(("NO-SOURCE", "SKIPPED")) for task in tasks):
        yield Run()


CTEST_TOTALS = r"\d+% tests passed(?:, \d+ tests failed)? out of \d+$"


def ctest(own: str, _: str) -> Iterator[Run]:
    for totals, rest in zip(lines(CTEST_TOTALS, own), re.split(f"(?m)\n{CTEST_TOTALS}", own)[1:], strict=True):
        failed, total = _before(totals)["tests"], _after(totals)["of"]
        skipped, disabled = (len(lines(rf"\t *\d+ - .* \({why}\)", rest)) for why in ("Skipped", "Disabled"))
        yield Run(max(0, total - failed - skipped), failed, skipped + disabled)
