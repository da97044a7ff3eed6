"""`verify` on an achieved goal, which changes nothing."""

from collections.abc import Sequence

from goalgraph.judging.checks import digest_now, run_checks
from goalgraph.judging.measuring import measure
from goalgraph.rules import proof
from goalgraph.rules.describe import why_open
from goalgraph.rules.goal import Goal
from goalgraph.rules.metric import show_value, still_holds
from goalgraph.rules.tamper import Change, review_changes
from goalgraph.rules.text import one_line, some
from goalgraph.runtime.step import Step
from goalgraph.tracking.diffs import changed_files


def audit(step: Step, goal: Goal) -> None:
    work = changed_files(step.run.history, goal, step.halt)
    changed = _changed_since(step, goal, work)
    broken = [f"{path} has changed since." for path in changed]
    checked = run_checks(step, goal)
    broken += _lost_gain(step, goal)
    _note_rewritten(step, goal, work, changed)
    for number, item in enumerate(checked["checklist"], 1):
        stale = proof.stale_files(item, digest_now(step))
        if not item["waived"] and (stale or not item["done"]):
            why = f"{some(stale)} has changed." if stale else why_open(item)
            broken.append(f"{number}. {one_line(item['text']).rstrip('.')}: {why}")
    broken += [f"{it['path']}: {it['why']}." for it in review_changes(checked, [])["flagged"] if not it["accepted"]]
    if broken:
        step.reply("\n".join(["The goal was achieved, but this no longer holds:", *broken]), "broken")
    else:
        waived = [number for number, item in enumerate(goal["checklist"], 1) if item["waived"]]
        scope = f", apart from what you waived ({some(waived)})" if waived else ""
        step.reply(
            f"The proof still holds{scope}: every check passes, and every changed or cited file is as it was judged."
        )


def _lost_gain(step: Step, goal: Goal) -> list[str]:
    metric = goal["metric"]
    if not (metric and any(item["measured"] and not item["waived"] for item in goal["checklist"])):
        return []
    measured = measure(step, goal)
    if measured.problem:
        return [f"The number cannot be measured: its command {measured.problem}."]
    text = f"The number is {show_value(metric, measured.value)} now, and was {show_value(metric, metric['best'])}."
    if not still_holds(metric, measured.value):
        return [text]
    step.run.tell(text)
    return []


def _changed_since(step: Step, goal: Goal, work: Sequence[Change]) -> list[str]:
    """The files of the goal's diff that are no longer as it left them. Before the checks, which may write."""
    history = step.run.history
    now = {change.version for change in history.changes(goal, history.scan(goal, step.halt))}
    outputs = step.run.review(goal).outputs.digests
    return [it.path for it in work if it.version not in now and it.path not in outputs]


def _note_rewritten(step: Step, goal: Goal, work: Sequence[Change], changed_before: Sequence[str]) -> None:
    """What these checks have written anew, such as a coverage report, must not fail the next `verify`."""
    history = step.run.history
    now = {it.path: it for it in history.changes(goal, history.scanner.last) if it.path not in changed_before}
    rewritten = [now.get(it.path, it).version for it in work]
    if rewritten != [it.version for it in work]:
        history.files_of(goal).write("changes", rewritten)
