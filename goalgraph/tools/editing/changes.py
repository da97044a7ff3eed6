"""The lines that an edit changed, for its result."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from goalgraph.redaction import Redactor
from goalgraph.tools.editing.listings import GAP, numbered, without_secrets
from goalgraph.tools.reading import with_unix_line_ends

_CONTEXT_LINES = 1
_LINES_AT_EACH_END = 5
"""The model wrote the middle of a long change itself. What it cannot know is how the ends fit."""
_MOST_LINES = 30
_MOST_CHARS = 2_000


class Span(NamedTuple):
    """A part of a text, by its characters."""

    start: int
    stop: int


class _Hunk(NamedTuple):
    lines: range
    column: int
    """Where its first change starts."""


def show_changes(content: str, changes: Sequence[Span], redact: Redactor) -> str:
    """`changes` are in order. What does not fit is named by its first line."""
    lines = with_unix_line_ends(content).removesuffix("\n").split("\n")
    shown: list[str] = []
    for hunk in _hunks(content, changes, len(lines)):
        if len(shown) >= _MOST_LINES or sum(map(len, shown)) >= _MOST_CHARS:
            shown.append(f"{GAP} and more, from line {hunk.lines.start + _CONTEXT_LINES + 1} on.")
            break
        if shown:
            shown.append(GAP)
        shown += _show(hunk, lines, redact)
    return "\n".join(shown) if content else "It is empty now."


def _show(hunk: _Hunk, lines: Sequence[str], redact: Redactor) -> Iterator[str]:
    parts = [hunk.lines]
    if len(hunk.lines) > 2 * _LINES_AT_EACH_END + 2:
        parts = [hunk.lines[:_LINES_AT_EACH_END], hunk.lines[-_LINES_AT_EACH_END:]]
    for part in parts:
        if part is not parts[0]:
            yield GAP
        for index, line in enumerate(without_secrets(lines, part, redact), part.start):
            yield numbered(index, line, hunk.column)


def _hunks(content: str, changes: Sequence[Span], total: int) -> Iterator[_Hunk]:
    """Changes whose context touches are one hunk."""
    hunk, line, position = None, 0, 0
    for start, stop in changes:
        line += with_unix_line_ends(content[position:start]).count("\n")
        position = start
        changed = with_unix_line_ends(content[start:stop])
        first, last = max(0, line - _CONTEXT_LINES), line + changed.removesuffix("\n").count("\n")
        end = min(total, last + 1 + _CONTEXT_LINES)
        if hunk and first <= hunk.lines.stop:
            hunk = hunk._replace(lines=range(hunk.lines.start, max(end, hunk.lines.stop)))
            continue
        if hunk:
            yield hunk
        line_start = max(content.rfind("\n", 0, start), content.rfind("\r", 0, start)) + 1
        hunk = _Hunk(range(first, end), start - line_start)
    if hunk:
        yield hunk
