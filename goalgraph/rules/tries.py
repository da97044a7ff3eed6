"""Whether a try is kept or undone."""

import re
from typing import NamedTuple

from goalgraph.rules.goal import Flag, Goal, Item, is_decided_by_check, open_items
from goalgraph.rules.metric import Measurement, is_a_step_back, is_gain, metric_of, show_value, with_best
from goalgraph.rules.metric_record import Metric, Try
from goalgraph.rules.noise import bar_of, beats
from goalgraph.rules.proof import is_the_judges
from goalgraph.rules.tamper import THE_MEASURING_SCRIPT
from goalgraph.rules.text import one_line, some

_NOTE_CHARS = 120
_LABEL = re.compile(r"^[\s#>*]*(tried\**:[\s*]*)?", re.IGNORECASE)


class Fate(NamedTuple):
    """What becomes of a try, and why."""

    kept: bool
    reason: str
    is_new_best: bool = False


def fate_by_value(metric: Metric, measured: Measurement) -> Fate | None:
    """The fate of a try that no check or verdict could save."""
    if measured.problem:
        return Fate(False, f"the command {measured.problem}")
    if beats(metric, metric["best"], value_of(metric, measured)):
        return Fate(False, f"worse than the best, {show_value(metric, metric['best'])}")
    return None


def fate_of(kept: Goal, tried: Goal, measured: Measurement) -> Fate:
    """`kept` describes the files before the try, and `tried` those after it."""
    metric = metric_of(kept)
    if fate := _plain_rejection(kept, tried, measured):
        return fate
    if suspect := _new_flags(kept, tried):
        return Fate(False, f"the judge has not accepted the change to {some([it['path'] for it in suspect], 3)}")
    if is_confirmed(metric, measured):
        return Fate(True, "a new best", is_new_best=True)
    if ticked := _ticked(kept, tried):
        return Fate(True, f"no worse, and item {some(ticked, 5)} is now done")
    if restored := sorted(_obstacles(kept) - _obstacles(tried)):
        return Fate(True, f"no worse, and it restores {some(restored, 3)}")
    return Fate(False, _why_it_is_no_gain(metric, measured))


def _why_it_is_no_gain(metric: Metric, measured: Measurement) -> str:
    first, side = measured.values[0], "under" if metric["direction"] == "minimize" else "over"
    bar = f"{side} {show_value(metric, bar_of(metric))}"
    if is_gain(metric, first):
        return f"its first run gave {show_value(metric, first)}, but a gain must be {bar} in every run"
    if metric["spread"]:
        return f"within the noise, since a gain must be {bar}"
    return "no better than the best"


def hangs_on_a_verdict(kept: Goal, tried: Goal, measured: Measurement) -> bool:
    """Whether the judge could save the try, by accepting a flagged change or by ticking an item."""
    if fate_of(kept, tried, measured).kept or _plain_rejection(kept, tried, measured):
        return False
    if any(is_the_judges(item) for _, item in open_items(tried)):
        return True
    return fate_of(kept, tried | {"flagged": []}, measured).kept


def value_of(metric: Metric, measured: Measurement) -> float | None:
    """A gain that did not hold goes by the run that refuted it."""
    return measured.value if measured.problem or is_confirmed(metric, measured) else measured.values[-1]


def new_try(goal: Goal, turn: int, measured: Measurement | None, fate: Fate) -> Try:
    """Its note is the first line of the worker's closing words, if the turn got that far."""
    lines = goal["last_reply"].splitlines() if turn <= goal["turns_used"] else []
    note = one_line(next(filter(None, (_LABEL.sub("", line).rstrip("* ") for line in lines)), ""), _NOTE_CHARS)
    value, runs = (value_of(metric_of(goal), measured), measured.runs) if measured else (None, [])
    return Try(
        turn=turn, value=value, runs=runs, kept=fate.kept, note=note, reason=fate.reason, new_best=fate.is_new_best
    )


def with_try(goal: Goal, attempt: Try) -> Goal:
    """A turn that was cut short is over once its try is. One that is kept for an item can cost the number's tick."""
    metric = metric_of(goal)
    sets_the_value = attempt["new_best"] or (attempt["kept"] and is_a_step_back(metric, attempt["value"]))
    runs = attempt["runs"] if attempt["new_best"] else attempt["runs"][-1:]
    goal = goal | {
        "metric": metric | {"tries": [*metric["tries"], attempt]},
        "turns_used": max(goal["turns_used"], attempt["turn"]),
    }
    return with_best(goal, runs) if sets_the_value else goal


def failed_checks(kept: Goal, tried: Goal) -> list[int]:
    """The numbers of the items whose check passed before the try, and does not now."""
    failing = [number for number, item in open_items(tried) if is_decided_by_check(item)]
    return [number for number in failing if _has_passed(kept["checklist"][number - 1])]


def _has_passed(item: Item) -> bool:
    """An `edit` in the middle of a try unticks the user's checks, and keeps only whether they had failed."""
    is_unticked = item["source"] == "user" and item["before"] and not (item["after"] or item["reason"])
    return item["done"] or bool(is_unticked and not item["failed_on"])


def has_doubtful_measure(goal: Goal) -> bool:
    return any(map(_doubts_the_value, goal["flagged"]))


def _plain_rejection(kept: Goal, tried: Goal, measured: Measurement) -> Fate | None:
    if tampered := [path for path in tried["tampered"] if path not in kept["tampered"]]:
        return Fate(False, f"it changed the protected {some(tampered, 3)}")
    if failed := failed_checks(kept, tried):
        return Fate(False, f"the check of item {some(failed, 5)} passed before and now fails")
    return fate_by_value(metric_of(kept), measured)


def is_confirmed(metric: Metric, measured: Measurement) -> bool:
    """Whether every run is a gain."""
    return not measured.problem and all(is_gain(metric, value) for value in measured.values)


def _ticked(kept: Goal, tried: Goal) -> list[int]:
    return [number for number, _ in open_items(kept) if tried["checklist"][number - 1]["done"]]


def _new_flags(kept: Goal, tried: Goal) -> list[Flag]:
    """Whoever changed the measuring script, no value of it counts until the judge has accepted that."""
    known = {(flag["path"], flag["digest"]) for flag in kept["flagged"] if not _doubts_the_value(flag)}
    return [flag for flag in tried["flagged"] if not flag["accepted"] and (flag["path"], flag["digest"]) not in known]


def _doubts_the_value(flag: Flag) -> bool:
    return THE_MEASURING_SCRIPT in flag["why"] and not flag["accepted"]


def _obstacles(goal: Goal) -> set[str]:
    """The paths that keep it from being achieved."""
    return {*goal["tampered"], *(flag["path"] for flag in goal["flagged"] if not flag["accepted"])}
