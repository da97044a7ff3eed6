"""What the runtime establishes for itself at a judgment: the checks' results, and tampering."""

import os
from collections.abc import Callable

from goalgraph.halt import Halt
from goalgraph.judging.check_runner import Check, checks_at_work, checks_of, run_check
from goalgraph.judging.harness import with_harness_marked
from goalgraph.rules.checks import CONFIRMATIONS, CheckResult, after_check, not_run
from goalgraph.rules.goal import Goal, Item
from goalgraph.rules.proof import FileDigest
from goalgraph.rules.tamper import Change, review_changes
from goalgraph.runtime.step import Step
from goalgraph.tracking.history import fingerprint
from goalgraph.tracking.scan import Manifest
from goalgraph.tracking.versions import Versions
from goalgraph.workspace.files import file_digest

_MANY_CHANGES = 1_000
_A_JOB_COULD_WATCH = "A hidden check is not run while a background job is running."


def unapproved_check(step: Step, goal: Goal) -> str | None:
    """Under `permissions=ask`, a check that the refiner proposed needs approval once."""
    if step.settings.permissions != "ask":
        return None
    waiting = [item for item in goal["checklist"] if not (item["check_approved"] or item["waived"])]
    return next((item["check"] for item in waiting if item["check"]), None)


def run_checks(step: Step, goal: Goal, only: Callable[[Item], bool] = lambda _: True) -> Goal:
    """Items that share a command share its runs."""
    run, items = step.run, list(goal["checklist"])
    due = {n: check for n, check in checks_of(run, goal).items() if not (items[n]["waived"] or items[n]["dispute"])}
    due = {place: check for place, check in due.items() if only(items[place])}
    for place in [place for place, check in due.items() if check.is_hidden and run.jobs.running()]:
        items[place] = not_run(items[place], _A_JOB_COULD_WATCH)
        del due[place]
    results: dict[Check, CheckResult] = {}
    if due:
        with checks_at_work(step, goal):
            files = run.review(goal).state_of_the_work(goal)
            in_doubt = {check for place, check in due.items() if items[place]["failed_on"] == files}
            for check in dict.fromkeys(due.values()):
                results[check] = _result_of(step, goal, check, CONFIRMATIONS if check in in_doubt else 0)
        files = run.review(goal).state_of_the_work(goal)
        for place, check in due.items():
            items[place] = after_check(items[place], results[check], files)
    return goal | {"checklist": items}


def _result_of(step: Step, goal: Goal, check: Check, confirmations: int) -> CheckResult:
    """A pass counts only if this many more runs pass too."""
    for earlier_passes in range(1 + confirmations):
        result = run_check(step.run, goal, check, step.settings.check_timeout, step.halt)
        if result.code != 0:
            return result._replace(is_flaky=earlier_passes > 0)
    return result


def review_workspace(step: Step, goal: Goal) -> tuple[Goal, list[Change]]:
    """What checks leave behind is noted here, so that it does not pass for the next turn's work."""
    manifest = step.run.history.record(goal, step.halt).manifest
    step.thread["fingerprint"] = fingerprint(manifest)
    changes = changes_of(step, goal, manifest, step.halt)
    if len(changes) > _MANY_CHANGES:
        return step.halt.run(lambda: review_changes(goal, changes)), changes
    return review_changes(goal, changes), changes


def changes_of(step: Step, goal: Goal, manifest: Manifest, halt: Halt) -> list[Change]:
    changes = step.run.review(goal).changes(goal, manifest, halt)
    return with_harness_marked(goal, changes, Versions(step.run.history, goal)) if goal["metric"] else changes


def digest_now(step: Step) -> FileDigest:
    return lambda path: step.halt.run(lambda: file_digest(os.path.join(step.run.journal.workspace, path)))
