"""What a test runner said of its own run, and whether a check that exits 0 can be believed."""

import re

from typing_extensions import TypedDict


class Summary(TypedDict):
    runner: str
    passed: int
    failed: int
    skipped: int


def read_summary(command: str, output: str) -> Summary | None:
    lines = re.findall(r"(?m)^[= ]*(\d+ \w+(?:, \d+ \w+)*|no tests ran) in [\d.]+s", output)
    if not lines:
        return None
    n = {word: int(number) for number, word in re.findall(r"(\d+) (\w+)", lines[-1])}
    return Summary(runner="pytest", passed=n.get("passed", 0), failed=n.get("failed", 0), skipped=n.get("skipped", 0))


def doubt(before: Summary | None, after: Summary | None) -> str | None:
    if after is None:
        return "the test summary has vanished" if before else None
    if after["failed"]:
        return f"it exits 0, but its summary says: {show_summary(after)}"
    if not after["passed"]:
        return "no tests ran"
    if before and after["passed"] < before["passed"] + before["failed"]:
        return f"fewer tests ran: {before['passed'] + before['failed']} before, {after['passed']} now"
    return None


def show_summary(summary: Summary) -> str:
    counts = {"failed": summary["failed"], "passed": summary["passed"], "skipped": summary["skipped"]}
    return ", ".join(f"{number} {word}" for word, number in counts.items() if number) or "no tests ran"
