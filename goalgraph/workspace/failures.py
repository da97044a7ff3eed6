"""The lines that tell of a failure, from the part of a long output that is left out."""

import re

_STARTS = (
    r"not ok\b|FAIL|ERROR|--- FAIL|E {3}|[\u2716\u2717\u25cf\u00d7] ",  # test runners
    r"\[ERROR\]|error(?:\[\w+\])?:|\S{1,300}[\d)]: (?:fatal )?error\b",  # compilers
    r"\w{0,60}(?:Error|Exception)(?: \[\w+\])?: |thread .{1,200} panicked",  # crashes
)
_FAILURE = re.compile(rf"^[ \t]{{0,16}}(?:{'|'.join(_STARTS)})", re.MULTILINE)
_MOST_LINES = 40
_LINE_CHARS = 200


def failure_lines(text: str, start: int, end: int) -> list[str]:
    """Between these places, each with its number in the whole text."""
    lines, number, counted = list[str](), 1, 0
    for found in _FAILURE.finditer(text, start, end):
        if len(lines) == _MOST_LINES:
            return [*lines, "and more"]
        number, counted = number + text.count("\n", counted, found.start()), found.start()
        line = text[found.start() : found.start() + _LINE_CHARS].partition("\n")[0]
        lines.append(f"{number}:{line}")
    return lines
