"""Telling a gain from noise."""

import math
from collections.abc import Sequence
from statistics import median

from goalgraph.rules.metric_record import Metric

_REMEMBERED_RUNS = 6
_NEAR_THE_BASELINE = 0.5
"""Down to this share of the baseline, its spread counts in full."""


def spread_of(runs: Sequence[float]) -> float:
    return _rounded(max(runs) - min(runs))


def noise_of(metric: Metric) -> float:
    """The usual spread of all repeated measurements, and at least the baseline's. It shrinks with the value."""
    best, baseline, spread = metric["best"], metric["baseline"], metric["spread"]
    if best is None or baseline is None:
        return spread
    repeated = [attempt["runs"] for attempt in metric["tries"] if len(attempt["runs"]) > 1]
    spreads = [spread * _share(best, baseline), *(spread_of(runs) * _share(best, median(runs)) for runs in repeated)]
    return _rounded(max(median(spreads), spread * _share(best, baseline * _NEAR_THE_BASELINE)))


def bar_of(metric: Metric) -> float | None:
    """What each run of a try must beat. The kept files' best run shows what they give on a machine at rest."""
    noise = noise_of(metric)
    if metric["best"] is None or not noise:
        return metric["best"]
    if metric["direction"] == "minimize":
        return _rounded(min(metric["best"] - noise, min(metric["runs"]) - noise / 2))
    return _rounded(max(metric["best"] + noise, max(metric["runs"]) + noise / 2))


def is_better(metric: Metric, value: float | None, other: float | None, by: float = 0) -> bool:
    """By more than `by`. Every value is better than none."""
    if value is None or other is None:
        return value is not None
    gain = other - value if metric["direction"] == "minimize" else value - other
    return gain > by and not math.isclose(gain, by)


def beats(metric: Metric, value: float | None, other: float | None) -> bool:
    """Whether it is better by more than the noise."""
    return is_better(metric, value, other, noise_of(metric))


def with_later_runs(metric: Metric, runs: Sequence[float]) -> Metric:
    """Of the kept files. Old ones are forgotten, so that one lucky run does not bar every gain for ever."""
    return metric | {"runs": [*metric["runs"], *runs][-_REMEMBERED_RUNS:]}


def _share(value: float, of: float) -> float:
    """Never over 1: the noise of a score need not grow with it, and if it does, later runs show that."""
    return min(1, abs(value / of)) if of else 1


def _rounded(number: float) -> float:
    """So that 0.3 - 0.2 is 0.1."""
    return float(f"{number:.12g}")
