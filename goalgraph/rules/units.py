"""Amounts as people write them: `2h`, `1h30m`, `500k`, `$5`. A bad one raises ValueError with what is expected."""

import re
from decimal import Decimal

_NUMBER = r"(?:\d{1,15}(?:\.\d*)?|\.\d+)(?:e[-+]?\d{1,2})?"
_SECONDS = {"ms": 0.001, "s": 1, "m": 60, "min": 60, "h": 3600, "d": 86400}
_SPAN = rf"({_NUMBER})(ms|min|s|m|h|d)"
_SCALES = {"": 1, "k": 1_000, "m": 1_000_000}


def _compact(value: object) -> str:
    return re.sub(r"(?<=\d)[,_](?=\d{3}(?!\d))|\s(?=\D)|(?<=\D)\s", "", str(value).strip().lower())


def parse_count(value: object) -> int:
    match = re.fullmatch(rf"({_NUMBER})([km]?)", _compact(value))
    if not match or (number := Decimal(match[1]) * _SCALES[match[2]]) % 1:
        raise ValueError("a whole number, 0 or more, such as 20 or 500k")
    return int(number)


def parse_seconds(value: object) -> float:
    text = _compact(value)
    if re.fullmatch(_NUMBER, text):
        return float(text)
    if not re.fullmatch(f"(?:{_SPAN})+", text):
        raise ValueError("a time, 0 or more, such as 45 (seconds), 90m or 2h")
    return sum(float(number) * _SECONDS[unit] for number, unit in re.findall(_SPAN, text))


def parse_dollars(value: object) -> float:
    match = re.fullmatch(rf"\$?({_NUMBER})", _compact(value))
    if not match:
        raise ValueError("US dollars, 0 or more, such as 5 or '$0.50'")
    return float(match[1])


def show_seconds(seconds: float) -> str:
    if seconds < 60:
        return f"{round(seconds, 1):g}s"
    hours, rest = divmod(round(seconds), 3600)
    parts = [(hours, "h"), (rest // 60, "m"), (0 if hours else rest % 60, "s")]
    return "".join(f"{number}{unit}" for number, unit in parts if number)


def show_dollars(dollars: float) -> str:
    return f"${dollars:,.2f}" if dollars >= 0.1 or not dollars else f"${dollars:.4f}"
