"""Reading the last number of a command's output, with its unit."""

import math
import re
from typing import NamedTuple

from goalgraph.rules.text import one_line

_LINE_CHARS = 2_000


class Reading(NamedTuple):
    """A number as it was printed. It may be nan or infinite."""

    number: float
    unit: str
    """Blank unless it is one that is known here."""
    line: str


class _Unit(NamedTuple):
    kind: str
    size: float


def _units(kind: str, sizes: dict[str, float]) -> dict[str, _Unit]:
    return {name: _Unit(kind, size) for names, size in sizes.items() for name in names.split()}


_UNITS = {
    **_units("time", {"ps": 1e-12, "ns nsec nanoseconds": 1e-9, "us usec \u00b5s \u03bcs microseconds": 1e-6}),
    **_units("time", {"ms msec milliseconds": 1e-3, "s sec secs second seconds": 1, "min minute minutes": 60}),
    **_units("time", {"h hour hours": 3600}),
    **_units("size", {"B byte bytes": 1, "kB kb": 1e3, "MB mb": 1e6, "GB gb": 1e9, "KB": 1e3}),
    **_units("size", {"KiB": 2**10, "MiB": 2**20, "GiB": 2**30}),
    # As `du -h` means them. If they are decimal instead, the order of two values is still right.
    **_units("count", {"k": 1e3, "K": 2**10, "M": 2**20, "G": 2**30}),
    **_units("share", {"%": 1}),
    "": _Unit("count", 1),
}

_NOT_NUMBERS = re.compile(
    r"""
      \d{4}[-/]\d\d[-/]\d\d (?:T[\d:.]+ (?:Z|[-+][\d:]+)?)?   # a date
    | \b\d\d?:\d\d:\d\d (?:[.,]\d+)?                          # a time of day
    | \b\d+(?:\.\d+){2,} \w*                                  # a version or an address
    | \b[^\W\d]\w* (?:[-.]\w+)+                               # a name such as utf-8 or v1.2
    """,
    re.VERBOSE,
)
_NUMBER = re.compile(
    r"""
      (?<!\w) (?P<minutes>\d+) (?: m[ ]?(?=[\d.]+s\b) | :(?=\d\d\.\d) ) (?P<seconds>\d+(?:\.\d+)?)  # 1m2.5s, 1:02.5
    | (?<![\w.]) (?P<undefined> (?i:nan|inf|infinity) ) \b
    | (?<!\w) (?<!\w\.)
      (?P<number> -? (?: (?:\d{1,3}(?:[,_]\d{3})+(?!\d) | \d+) (?:\.\d+)? | (?<!\.)\.\d+ ) (?:[eE][-+]?\d+)? )
      (?! \.\d | [^\W\d]*[\d_] )                                                                    # not 3fa9 or 0x1f
    """,
    re.VERBOSE,
)
_WORD_AFTER = re.compile(r" ?(%|[^\W\d]+)(?:/([^\W\d]+))?")


def last_number(output: str) -> Reading | None:
    """Digits in a date, a time of day, a version or a name such as `p95` are no number."""
    for whole_line in reversed(output.splitlines()):
        line = whole_line[-_LINE_CHARS:].replace("\N{MINUS SIGN}", "-")
        text = _NOT_NUMBERS.sub(lambda found: "#" * len(found[0]), line)
        if numbers := list(_NUMBER.finditer(text)):
            found = numbers[-1]
            shown = one_line(line[max(0, found.end() - 80) : found.end() + 30], 120)
            if found["minutes"]:
                return Reading(60 * float(found["minutes"]) + float(found["seconds"]), "s", shown)
            if found["undefined"]:
                return Reading(math.nan, "", shown)
            return Reading(float(re.sub("[,_]", "", found["number"])), _unit_at(text[found.end() :]), shown)
    return None


def _unit_at(text: str) -> str:
    """Other words are left out, since `2 errors` becomes `1 error`. A rate always counts: `it/s` is not `s/it`."""
    found = _WORD_AFTER.match(text)
    return found[0].strip() if found and (found[2] or found[1] in _UNITS) else ""


def in_unit(reading: Reading, unit: str) -> float | None:
    """None if the two units cannot be compared."""
    if reading.unit == unit:
        return reading.number
    (name, _, per), (wanted_name, _, wanted_per) = reading.unit.partition("/"), unit.partition("/")
    given, wanted = _UNITS.get(name), _UNITS.get(wanted_name)
    if not (given and wanted and given.kind == wanted.kind and per == wanted_per):
        return None
    return float(f"{reading.number * given.size / wanted.size:.12g}")
