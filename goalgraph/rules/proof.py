"""The checklist, enforced: what check results and a verdict do to it, and what `achieved` still lacks."""

from collections.abc import Callable, Sequence

from goalgraph.rules.evidence import Seen, supporting
from goalgraph.rules.goal import Goal, Item, is_decided_by_check, open_items
from goalgraph.rules.submissions import Tick, Verdict
from goalgraph.rules.tamper import anchored, matcher
from goalgraph.rules.text import count, some

MEASURED_ROUNDS = 200

FileDigest = Callable[[str], str | None]


def unsupported_ticks(goal: Goal, verdict: Verdict, seen: Seen) -> list[int]:
    numbers = []
    for number, item in enumerate(goal["checklist"], 1):
        tick = _tick(verdict, number)
        if tick and tick.done and is_the_judges(_disputed(item, tick)) and not supporting(tick, item, seen):
            numbers.append(number)
    return numbers


def after_verdict(goal: Goal, verdict: Verdict, seen: Seen) -> Goal:
    items = [_judged(item, _tick(verdict, number), verdict, seen) for number, item in enumerate(goal["checklist"], 1)]
    return goal | {"checklist": items, "judge_parse_failures": 0}


def with_acceptances(goal: Goal, verdict: Verdict, seen: Seen) -> Goal:
    """A judge can accept only what it was shown, whatever its globs match."""
    flagged = goal["flagged"]
    for acceptance in verdict.accepted_changes:
        names, reason = matcher([anchored(acceptance.path)]), acceptance.reason.strip() or "No reason was given."
        paths = set(filter(names, seen.flags))
        flagged = [flag | {"accepted": reason} if flag["path"] in paths else flag for flag in flagged]
    return goal | {"flagged": flagged}


def _tick(verdict: Verdict, number: int) -> Tick | None:
    """Of two entries that disagree, the doubting one counts."""
    return min((tick for tick in verdict.checklist if tick.item == number), key=lambda tick: tick.done, default=None)


def is_the_judges(item: Item) -> bool:
    return not (is_decided_by_check(item) or item["waived"])


def _disputed(item: Item, tick: Tick | None) -> Item:
    """The judge can set a refiner's check aside, and never a user's."""
    if tick and tick.dispute.strip() and item["source"] == "refiner" and is_decided_by_check(item):
        return item | {"dispute": tick.dispute.strip(), "done": False, "evidence": [], "output": ""}
    return item


def _judged(item: Item, tick: Tick | None, verdict: Verdict, seen: Seen) -> Item:
    if tick and tick.progress is not None and (item["best_progress"] is None or tick.progress > item["best_progress"]):
        item = item | {"best_progress": tick.progress}
    item = _disputed(item, tick)
    if not is_the_judges(item):
        return item
    if tick and tick.done:
        evidence = supporting(tick, item, seen)
        return item | {"done": bool(evidence), "evidence": evidence, "reason": tick.reason}
    if not tick and item["done"] and all(evidence["kind"] == "file" for evidence in item["evidence"]):
        return item
    reason = (tick.reason.strip() or verdict.reason) if tick else "The judge did not confirm it."
    return item | {"done": False, "evidence": [], "reason": reason}


def stale_files(item: Item, current: FileDigest) -> list[str]:
    return [path for evidence in item["evidence"] for path, was in evidence["files"].items() if current(path) != was]


def without_stale_ticks(goal: Goal, current: FileDigest) -> Goal:
    def fresh(item: Item) -> Item:
        if stale := stale_files(item, current):
            return item | {"done": False, "evidence": [], "reason": f"{some(stale)} changed after the judge read it."}
        return item

    return goal | {"checklist": [fresh(item) for item in goal["checklist"]]}


def measure_progress(before: Goal, goal: Goal, *, changed: bool) -> tuple[Goal, bool]:
    """Progress is a new best tick count, or a new best measure on an open item: passing tests, or the judge's number.

    The latter is only its word, and counts in a turn that changed the work. Neither counts for ever without a new tick.
    """
    done = sum(item["done"] for item in goal["checklist"])
    has_new_tick = done > goal["best_done_count"]
    has_more_tests = any(_tests_passed(item) > item["most_passed"] for _, item in open_items(goal))
    has_new_number = any(
        item["best_progress"] != before["checklist"][number - 1]["best_progress"] for number, item in open_items(goal)
    )
    goal = goal | {
        "checklist": [it | {"most_passed": max(it["most_passed"], _tests_passed(it))} for it in goal["checklist"]],
        "last_done_count": done,
        "best_done_count": max(done, goal["best_done_count"]),
    }
    if has_new_tick:
        return goal | {"measured_rounds": 0}, True
    if (has_more_tests or (has_new_number and changed)) and goal["measured_rounds"] < MEASURED_ROUNDS:
        return goal | {"measured_rounds": goal["measured_rounds"] + 1}, True
    return goal, False


def _tests_passed(item: Item) -> int:
    tests = item["after"] and item["after"]["tests"]
    return tests["passed"] if tests and tests["extent"] != "excerpt" else 0


def missing(goal: Goal, running_jobs: Sequence[str]) -> list[str]:
    """What stands between the goal and `achieved`, whatever the judge says."""
    items = [number for number, _ in open_items(goal)]
    flagged = [flag["path"] for flag in goal["flagged"] if flag["accepted"] is None]
    todos = [todo["id"] for todo in goal["todos"] if not todo["done"]]
    gaps = [
        (items, f"Not proven: item{'s' * (len(items) > 1)} {some(items, 30)}."),
        (goal["tampered"], f"Protected paths must be restored: {some(goal['tampered'])}."),
        (flagged, f"Suspect changes that the judge has not accepted: {some(flagged)}."),
        (todos, f"{count(len(todos), 'todo')} still open: {some(todos)}."),
        (running_jobs, f"Still running, to wait for or kill: job {some(running_jobs)}."),
    ]
    return [sentence for found, sentence in gaps if found]
