"""The tries as a plot in plain text, which reads the same in a terminal and in a Markdown code block."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from goalgraph.rules.metric import show_number
from goalgraph.rules.metric_record import Metric

_ROWS = 10
_COLUMNS = 60
_WIDEST_COLUMN = 4
_KEY = "o baseline   * kept   x undone   ! no value   . best so far"


class _Point(NamedTuple):
    turn: int
    value: float | None
    mark: str
    best: float


def plot(metric: Metric) -> str:
    """One column a try, or a few tries where there are many. Blank before the first."""
    if metric["baseline"] is None or not metric["tries"]:
        return ""
    points = _points(metric, metric["baseline"])
    low, high = _range(points)
    share = math.ceil(len(points) / _COLUMNS)
    width = min(_WIDEST_COLUMN, _COLUMNS // math.ceil(len(points) / share))

    def row_of(value: float) -> int:
        return round((_ROWS - 1) * (high - min(max(value, low), high)) / (high - low)) if high > low else 0

    rows = [[" "] * (width * math.ceil(len(points) / share)) for _ in range(row_of(low) + 1)]
    axis = ["-"] * len(rows[0])
    for column in range(len(axis)):
        rows[row_of(points[min(column // width * share, len(points) - 1)].best)][column] = "."
    for place, point in sorted(enumerate(points), key=lambda it: it[1].mark != "x"):
        line = axis if point.value is None else rows[row_of(point.value)]
        line[place // share * width] = point.mark

    values = [point.value for point in points if point.value is not None]
    labels = {len(rows) - 1: "<=" * (min(values) < low) + show_number(low)}
    labels[0] = ">=" * (max(values) > high) + show_number(high)
    margin = max(map(len, [*labels.values(), "turn"]))
    lines = [f"{labels.get(number, ''):>{margin}} | {''.join(row)}".rstrip() for number, row in enumerate(rows)]
    turns = f"{'turn':>{margin}}   0{points[-1].turn:>{len(axis) - width}}"
    return "\n".join([*lines, f"{'':>{margin}} +-{''.join(axis)}", turns, "", _KEY])


def _points(metric: Metric, baseline: float) -> list[_Point]:
    points = [_Point(0, baseline, "o", baseline)]
    for attempt in metric["tries"]:
        value = attempt["value"]
        best = value if attempt["new_best"] and value is not None else points[-1].best
        points.append(_Point(attempt["turn"], value, "!" if value is None else "*" if attempt["kept"] else "x", best))
    return points


def _range(points: Sequence[_Point]) -> tuple[float, float]:
    """One wild try must not flatten the gains, so it is drawn at the edge."""
    values, bests = [it.value for it in points if it.value is not None], [it.best for it in points]
    reach = (max(bests) - min(bests)) or math.inf
    return max(min(values), min(bests) - reach), min(max(values), max(bests) + reach)
