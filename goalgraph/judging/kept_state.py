"""What a try is compared with: the number and the checks of the files as they are kept."""

import time
from collections.abc import Callable

from goalgraph.judging.baseline import wait_for_baseline
from goalgraph.judging.checks import review_workspace, run_checks
from goalgraph.judging.measuring import measure
from goalgraph.prompts import render
from goalgraph.rules.checks import CheckResult, after_check
from goalgraph.rules.errors import Refused
from goalgraph.rules.goal import Goal, Item, is_decided_by_check
from goalgraph.rules.metric import (
    Measurement,
    is_a_step_back,
    is_enough,
    metric_of,
    show_number,
    show_value,
    with_best,
    with_first_measurement,
)
from goalgraph.rules.text import count, one_line, storable
from goalgraph.rules.tries import has_doubtful_measure, is_confirmed
from goalgraph.runtime.step import Step
from goalgraph.tracking.review import UNCHANGED, fingerprint_of
from goalgraph.workspace.folders import build_folder_of

NEEDS_SNAPSHOTS = (
    "A number to improve needs snapshots, to undo a try, and they are off: the workspace holds over 50,000 files or "
    "1 GB that git does not ignore."
)
_FILE_CLOCK_LAG_NS = 10_000_000


def measure_baseline(step: Step, goal: Goal) -> Goal:
    """Raises Refused if tries could not be measured, or not be undone."""
    history = step.run.history
    if not history.record(goal, step.halt).contents:
        raise Refused(NEEDS_SNAPSHOTS)
    starts = [time.time_ns()]

    def note_the_time(_: float) -> bool:
        starts.append(time.time_ns())
        return True

    measured = measure(step, goal, note_the_time)
    if measured.problem:
        raise Refused(_why_it_cannot_start(metric_of(goal)["command"], measured))
    outputs = _rewritten_since(step, goal, starts[-2] - _FILE_CLOCK_LAG_NS)
    history.begin_anew(goal, step.halt)
    goal = with_first_measurement(goal | {"metric": metric_of(goal) | {"outputs": outputs}}, measured)
    goal = as_kept(step, goal)
    step.run.tell(_describe_baseline(goal, measured))
    return goal


def take_stock(step: Step) -> None:
    """While no try is under way: learn what is not known of the files, as after the user's edit or a rollback."""
    wait_for_baseline(step)
    goal = step.goal
    assert goal
    if has_moved(step, goal):
        goal, _ = review_workspace(step, run_checks(step, goal))
        goal = _measured_anew(step, goal)
    elif any(map(_is_unknown, goal["checklist"])):
        if not metric_of(goal)["tries"] and metric_of(goal)["state"] == UNCHANGED:
            goal = goal | {"checklist": [_as_at_its_baseline(item) for item in goal["checklist"]]}
        goal = run_checks(step, goal, only=_is_unknown)
    else:
        return
    done = sum(item["done"] for item in goal["checklist"])
    step.goal = as_kept(step, goal | {"best_done_count": max(done, goal["best_done_count"])})


def with_best_confirmed(step: Step, goal: Goal) -> Goal:
    """An undone try may have left a worse build behind. A noisy number is spared, since load could break its proof."""
    metric = metric_of(goal)
    if metric["spread"] or not metric["tries"] or metric["tries"][-1]["kept"]:
        return goal
    measured = measure(step, goal)
    return _starting_from(step, goal, measured) if is_a_step_back(metric, measured.value) else goal


def needs_stock_taken(step: Step, goal: Goal) -> bool:
    return any(map(_is_unknown, goal["checklist"])) or has_moved(step, goal)


def has_moved(step: Step, goal: Goal) -> bool:
    """Whether the files differ from those that `best` was measured on."""
    return _state(step, goal) != metric_of(goal)["state"]


def as_kept(step: Step, goal: Goal) -> Goal:
    """The files as they are now are what the next try starts from."""
    state = _state(step, goal)
    snapshot = step.run.history.snapshots.latest(step.halt).commit
    return goal | {"metric": metric_of(goal) | {"state": state, "snapshot": snapshot}}


def with_news(goal: Goal, news: str) -> Goal:
    metric = metric_of(goal)
    return goal | {"metric": metric | {"news": f"{metric['news']}\n{news}".strip()}}


def by_products(step: Step, goal: Goal) -> Callable[[str], bool]:
    """Says whether a file is one that measuring, checking or building writes, and so is no part of a try."""
    outputs, ignored = outputs_of(step, goal), step.run.history.scanner.following.private
    return lambda path: storable(path) in outputs or (path in ignored and bool(build_folder_of(path)))


def outputs_of(step: Step, goal: Goal) -> set[str]:
    return {*metric_of(goal)["outputs"], *step.run.review(goal).outputs.digests}


def _state(step: Step, goal: Goal) -> str:
    history, is_by_product = step.run.history, by_products(step, goal)
    changes = history.changes(goal, history.record(goal, step.halt).manifest)
    return fingerprint_of([change for change in changes if not is_by_product(change.path)])


def _rewritten_since(step: Step, goal: Goal, since: int) -> list[str]:
    """The project's files that the last run wrote too. One that a formatter changed once is still the work."""
    manifest, known = step.run.history.scanner.last, step.run.review(goal).outputs.digests
    changed = [change.path for change in step.run.history.changes(goal, manifest) if change.path not in known]
    return [path for path in changed if path in manifest and manifest[path].stamp[3] >= since]


def _is_unknown(item: Item) -> bool:
    """Whether it has a check that has not been run yet."""
    return is_decided_by_check(item) and not (item["measured"] or item["waived"] or item["after"] or item["reason"])


def _as_at_its_baseline(item: Item) -> Item:
    """So that a check is not run twice on the same files."""
    run = item["before"]
    if not (_is_unknown(item) and run and run["code"] is not None):
        return item
    return after_check(item, CheckResult(run["code"], run["last_line"], run["tests"]), UNCHANGED)


def _measured_anew(step: Step, goal: Goal) -> Goal:
    metric, measured = metric_of(goal), measure(step, goal)
    has_gained = is_confirmed(metric, measured) and not has_doubtful_measure(goal)
    return _starting_from(step, goal, measured) if has_gained or is_a_step_back(metric, measured.value) else goal


def _starting_from(step: Step, goal: Goal, measured: Measurement) -> Goal:
    metric = metric_of(goal)
    now, before = show_value(metric, measured.value), show_value(metric, metric["best"])
    step.run.tell(
        f"The files have changed outside a try, and now give {now} (before: {before}). Tries start from that."
    )
    return with_news(with_best(goal, measured.runs), render("measured_anew", value=now, measured=measured))


def _why_it_cannot_start(command: str, measured: Measurement) -> str:
    text = f"The number cannot be measured: `{one_line(command)}` {measured.problem}."
    if measured.problem == "exited 1" and ("|" in command or "grep" in command):
        text += " Every stage of a pipe must succeed; where one may fail, write it as (COMMAND || true)."
    lines = measured.output.splitlines()[-10:]
    return "\n".join([f"{text} Its output ends:", *lines]) if lines else f"{text} It printed nothing."


def _describe_baseline(goal: Goal, measured: Measurement) -> str:
    metric, runs = metric_of(goal), count(len(measured.values), "run")
    text = f'Baseline: {show_value(metric, metric["baseline"])}, read from "{measured.line}".'
    if metric["spread"]:
        values = ", ".join(map(show_number, measured.values))
        text += f" {runs} gave {values}, so a gain must be over {show_value(metric, metric['spread'])}."
    elif len(measured.values) > 1:
        text += f" {runs} agreed."
    if is_enough(metric, metric["baseline"]):
        text += " It meets the target before any work."
    return text
