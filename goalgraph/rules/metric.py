"""A number to improve: comparing its values, and the checklist's item for it."""

from collections.abc import Sequence
from statistics import median
from typing import NamedTuple

from goalgraph.rules.evidence import digest
from goalgraph.rules.goal import Evidence, Goal, Item, new_item
from goalgraph.rules.metric_record import Direction, Metric, Stream, Try
from goalgraph.rules.noise import bar_of, beats, is_better, noise_of, spread_of


class Measurement(NamedTuple):
    """What one or more runs of the measuring command gave on the same files."""

    values: Sequence[float]
    unit: str = ""
    stream: Stream = "stdout"
    line: str = ""
    """The line that the last value was read from."""
    problem: str = ""
    """Why a run gave no value. Then the others do not count."""
    output: str = ""
    """The end of that run's output."""

    @property
    def value(self) -> float | None:
        return None if self.problem else median(self.values)

    @property
    def runs(self) -> list[float]:
        """Those that count."""
        return [] if self.problem else list(self.values)


def with_new_metric(goal: Goal, command: str, direction: Direction, target: float | None) -> Goal:
    metric = Metric(
        command=command,
        direction=direction,
        target=target,
        baseline=None,
        spread=0.0,
        best=None,
        runs=[],
        tries=[],
        unit="",
        stream=None,
        outputs=[],
        snapshot="",
        state="",
        news="",
        verdict="",
        briefed=0,
    )
    if target is None:
        aim = f"a {'lower' if direction == 'minimize' else 'higher'} number than before the work"
    else:
        aim = f"{show_number(target)} or {'less' if direction == 'minimize' else 'more'}"
    item = new_item(f"`{command}` prints {aim}", "user") | {"measured": True}
    return goal | {"metric": metric, "checklist": [*goal["checklist"], item]}


def metric_of(goal: Goal) -> Metric:
    """For code that runs only for a goal that has one."""
    assert goal["metric"]
    return goal["metric"]


def is_enough(metric: Metric, value: float | None) -> bool:
    """Whether it reaches the target or, without one, beats the baseline."""
    if metric["target"] is None:
        return _beats_the_baseline(metric, value)
    return not is_better(metric, metric["target"], value)


def is_gain(metric: Metric, value: float | None) -> bool:
    return is_better(metric, value, bar_of(metric)) or _is_the_last_step(metric, value)


def _is_the_last_step(metric: Metric, value: float | None) -> bool:
    """That to a target may be smaller than the noise, or 100% could not be reached from 99%. The whole way may not."""
    if metric["target"] is None or is_enough(metric, metric["best"]) or not is_enough(metric, value):
        return False
    return _beats_the_baseline(metric, value) and not any(is_better(metric, run, value) for run in metric["runs"])


def is_a_step_back(metric: Metric, value: float | None) -> bool:
    """Whether it is worse by more than the noise, or is not enough where the best was."""
    return beats(metric, metric["best"], value) or (is_enough(metric, metric["best"]) and not is_enough(metric, value))


def _beats_the_baseline(metric: Metric, value: float | None) -> bool:
    return is_better(metric, value, metric["baseline"], metric["spread"])


def still_holds(metric: Metric, value: float | None) -> bool:
    """Whether a later value bears out the proof: noise neither makes nor breaks one."""
    return is_enough(metric, value) or not beats(metric, metric["best"], value)


def with_first_measurement(goal: Goal, measured: Measurement) -> Goal:
    metric = metric_of(goal) | {"baseline": measured.value, "spread": spread_of(measured.values)}
    metric |= {"unit": measured.unit, "stream": measured.stream}
    return with_best(goal | {"metric": metric}, measured.values)


def with_best(goal: Goal, runs: Sequence[float]) -> Goal:
    """The goal whose kept files gave these runs, with its item decided accordingly."""
    metric = metric_of(goal) | {"best": median(runs) if runs else None, "runs": list(runs)}
    checklist = [_decided(item, metric) if item["measured"] else item for item in goal["checklist"]]
    return goal | {"metric": metric, "checklist": checklist}


def _decided(item: Item, metric: Metric) -> Item:
    best = show_value(metric, metric["best"])
    if not is_enough(metric, metric["best"]):
        reason = "The files as they are give no value." if metric["best"] is None else f"The best so far is {best}."
        return item | {"done": False, "evidence": [], "reason": reason}
    evidence = Evidence(kind="measurement", ref=metric["command"], digest=digest(best), files={})
    return item | {"done": True, "evidence": [evidence], "reason": f"It measures {best}."}


def is_open_ended(goal: Goal) -> bool:
    """Without a target, a goal whose every item holds still goes on for as long as it finds gains."""
    metric = goal["metric"]
    is_required = any(item["measured"] and not item["waived"] for item in goal["checklist"])
    return metric is not None and metric["target"] is None and is_required


def try_of_last_turn(goal: Goal) -> Try | None:
    tries = goal["metric"]["tries"] if goal["metric"] else []
    return tries[-1] if tries and tries[-1]["turn"] == goal["turns_used"] else None


def fully_briefed(goal: Goal) -> Goal:
    """For when messages that told the worker of its tries are dropped."""
    metric = goal["metric"]
    return goal | {"metric": metric | {"briefed": len(metric["tries"])}} if metric else goal


def show_number(number: float) -> str:
    return f"{number:.0f}" if 1e6 <= abs(number) < 1e15 else f"{number:.6g}"


def show_value(metric: Metric, value: float | None) -> str:
    if value is None:
        return "no value"
    return f"{show_number(value)}{'' if metric['unit'] == '%' else ' '}{metric['unit']}".strip()


def show_noise(metric: Metric) -> str:
    return show_value(metric, float(f"{noise_of(metric):.3g}"))


def show_metric(goal: Goal) -> str:
    """One short phrase, from the baseline to the best. Blank for a goal without a number."""
    metric = goal["metric"]
    if not metric:
        return ""
    baseline, best = metric["baseline"], metric["best"]
    if baseline is None:
        return "not measured yet"
    if best == baseline:
        return f"{show_value(metric, baseline)} (no gain)"
    phrase = f"{show_number(baseline)} → {show_value(metric, best)}"
    if best is None or not baseline:
        return phrase
    percent = 100 * (best - baseline) / abs(baseline)
    sign = "+" if percent > 0 else "\N{MINUS SIGN}"
    return f"{phrase} ({sign}{_show_percent(abs(percent))}%)"


def _show_percent(percent: float) -> str:
    """Never rounded to none or all."""
    if 99 < percent < 100:
        return f"{min(percent, 99.9):.1f}"
    return f"{percent:.2g}" if percent < 10 else f"{percent:.0f}"


def show_try(metric: Metric, attempt: Try) -> str:
    fate = "kept" if attempt["kept"] else "undone"
    return f"Turn {attempt['turn']}: {show_value(metric, attempt['value'])}, {fate}: {attempt['reason']}."
