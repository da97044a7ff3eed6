"""What a check's runs do to its item, and how they are put into words."""

from typing import NamedTuple

from goalgraph.rules.evidence import digest
from goalgraph.rules.goal import CheckRun, Evidence, Item
from goalgraph.rules.summaries import Summary, doubt, show_summary
from goalgraph.rules.text import end_of, one_line

OUTPUT_CHARS = 2_000
CONFIRMATIONS = 2
"""How often a check must pass again, after it has passed on the files on which it last failed."""
CANNOT_RUN = (126, 127)

_FLAKY = "The check is flaky: it both passed and failed on the same files."


class CheckResult(NamedTuple):
    code: int | None
    """None if it timed out."""
    output: str
    """Blank for a hidden check."""
    tests: Summary | None = None
    is_flaky: bool = False

    @property
    def run(self) -> CheckRun:
        last_line = one_line(self.output.strip().rpartition("\n")[2], 200)
        return CheckRun(code=self.code, tests=self.tests, last_line=last_line)


def with_baseline(item: Item, run: CheckRun, files: str) -> Item:
    """`files` is the workspace's fingerprint. A run that was given up is no failure."""
    passed = run["tests"]["passed"] if run["tests"] else 0
    return item | {"before": run, "most_passed": passed, "failed_on": files if run["code"] else None}


def after_check(item: Item, result: CheckResult, files: str) -> Item:
    if result.code in CANNOT_RUN and item["source"] == "refiner":
        reason = f"Its check `{item['check']}` cannot run, so the judge decides."
        return _failed(item, reason, "") | {"check_runs": False} if item["check_runs"] else item
    item = item | {"check_runs": True, "after": result.run}
    if result.code != 0:
        return _failed(item, _why_it_failed(item, result), end_of(result.output, OUTPUT_CHARS)) | {"failed_on": files}
    evidence = Evidence(kind="check", ref=item["check"] or "a hidden check", digest=digest(result.output), files={})
    return item | {
        "done": True,
        "evidence": [evidence],
        "reason": "",
        "output": end_of(result.output, 300),
        "failed_on": None,
    }


def not_run(item: Item, reason: str) -> Item:
    return _failed(item, reason, "") | {"after": None}


def doubt_about(item: Item) -> str | None:
    """Why a check's pass is suspect, going by the tests that it ran."""
    before, after = item["before"], item["after"]
    if item["waived"] or item["dispute"] or not (item["done"] and after and after["code"] == 0):
        return None
    why = doubt(before and before["tests"], after["tests"])
    return "its test counts are suspect" if why and item["hidden"] else why


def show_run(run: CheckRun) -> str:
    if run["code"] is None:
        return "timed out"
    if not run["tests"]:
        return f"exit {run['code']}"
    agrees = bool(run["code"]) == bool(run["tests"]["failed"])
    return show_summary(run["tests"]) + ("" if agrees else f" (exit {run['code']})")


def baseline_news(item: Item, run: CheckRun) -> str | None:
    """What the user should know at once of a check's run before the work."""
    name = item["text"].removesuffix(" passes") if item["hidden"] else f"The check `{one_line(item['check'] or '')}`"
    if run["code"] is None:
        return f"{name} was given up before the work (baseline_timeout), so its tests cannot be compared afterwards."
    if run["code"] in CANNOT_RUN:
        cause = run["last_line"] or "See `goalgraph report`."
        return f"Warning: {name[0].lower()}{name[1:]} cannot run (exit {run['code']}). {cause}"
    if run["code"] == 0:
        return f"{name} already passes before any work, so it shows only that nothing broke."
    return None


def _failed(item: Item, reason: str, output: str) -> Item:
    return item | {"done": False, "evidence": [], "reason": reason, "output": output}


def _why_it_failed(item: Item, result: CheckResult) -> str:
    if result.is_flaky:
        return _FLAKY
    if item["hidden"]:
        return "The hidden check fails."
    return "The check timed out (check_timeout)." if result.code is None else f"The check exited {result.code}."
