"""Finding the lines of a file that are most like a text which is not in it."""

import unicodedata
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher
from itertools import accumulate, islice
from typing import NamedTuple

LOOKALIKES = {
    **dict.fromkeys("\u2018\u2019\u201a", "'"),
    **dict.fromkeys("\u201c\u201d\u201e", '"'),
    **dict.fromkeys("\u2010\u2011\u2013\u2014\u2212", "-"),
    **dict.fromkeys("\u00a0\u2009\u202f\u3000", " "),
    **dict.fromkeys("\u00ad\u200b\u200c\u200d\u2060\ufeff\f", ""),
    "\u2026": "...",
}
"""Typographic and invisible characters, and what is typed in their place."""

_MOST_PIECES = 32
_RAREST_PIECES = 8
_PLACES_OF_A_PIECE = 25
_LEAST_SHARE = 0.4
"""Of the pieces, for lines to count as alike."""
_SLACK_LINES = 5
_MOST_ALIGNED_LINES = 300


class Nearest(NamedTuple):
    """Lines of a file, counted from 0."""

    lines: range
    differs_in_form_only: bool


class _Piece(NamedTuple):
    text: str
    line: int


def plain(text: str) -> str:
    if text.isascii():
        return text.replace("\f", "")
    for character, typed in LOOKALIKES.items():
        text = text.replace(character, typed)
    return unicodedata.normalize("NFC", text)


def folded(text: str) -> str:
    """Without what is easily copied wrong: spaces, case and typography. The lines stay."""
    return plain(text).lower().replace(" ", "").replace("\t", "")


def find_nearest(content: str, wanted: str) -> Nearest | None:
    """The file is only ever searched for short pieces of the text, so the time is linear in its size."""
    haystack, wanted_lines = _Haystack(content), folded(wanted).split("\n")
    whole = "".join(wanted_lines)
    if not whole:
        return None
    if (start := haystack.text.find(whole)) >= 0:
        return Nearest(range(haystack.line_at(start), haystack.line_at(start + len(whole) - 1) + 1), True)
    pieces = _pieces(wanted_lines)
    counts = {piece: haystack.text.count(piece.text) for piece in pieces}
    rarest = sorted(filter(counts.__getitem__, pieces), key=counts.__getitem__)[:_RAREST_PIECES]
    firsts = (line - piece.line for piece in rarest for line in islice(haystack.lines_with(piece), _PLACES_OF_A_PIECE))

    def share(first: int) -> float:
        text = "".join(haystack.lines[max(0, first) : first + len(wanted_lines)])
        return sum(piece.text in text for piece in pieces) / len(pieces)

    best = max(dict.fromkeys(firsts), key=share, default=None)
    if best is None or share(best) < _LEAST_SHARE:
        return None
    return Nearest(_aligned(haystack.lines, wanted_lines, best), False)


class _Haystack:
    """A file, folded and run together into one line."""

    def __init__(self, content: str) -> None:
        self.lines = folded(content).split("\n")
        self.text = "".join(self.lines)
        self._ends = list(accumulate(map(len, self.lines)))

    def line_at(self, position: int) -> int:
        return bisect_right(self._ends, position)

    def lines_with(self, piece: _Piece) -> Iterator[int]:
        position = self.text.find(piece.text)
        while position >= 0:
            line = self.line_at(position)
            yield line
            position = self.text.find(piece.text, self._ends[line])


def _pieces(lines: Sequence[str]) -> list[_Piece]:
    """Spread evenly over the text. A short text gets short ones, or a single slip would spoil them all."""
    size = min(max(sum(map(len, lines)) // 6, 3), 12, max(map(len, lines)))
    starts = [(index, start) for index, line in enumerate(lines) for start in range(len(line) - size + 1)]
    stride = len(starts) // _MOST_PIECES + 1
    return [_Piece(lines[index][start : start + size], index) for index, start in starts[::stride]]


def _aligned(lines: Sequence[str], wanted: Sequence[str], first: int) -> range:
    """The ends move if the file has lines that the text lacks, or the other way round."""
    stop, offset = first + len(wanted), max(0, first - _SLACK_LINES)
    if 1 < len(wanted) <= _MOST_ALIGNED_LINES:
        matcher = SequenceMatcher(None, wanted, lines[offset : stop + _SLACK_LINES], autojunk=False)
        blocks = [it for it in matcher.get_matching_blocks() if any(wanted[it.a : it.a + it.size])]
        in_place = sum(one == other for one, other in zip(wanted, lines[max(0, first) : stop], strict=False))
        if sum(block.size for block in blocks) > in_place:
            first, stop = offset + blocks[0].b - blocks[0].a, offset + blocks[-1].b - blocks[-1].a + len(wanted)
    first = max(0, first)
    return range(first, min(max(stop, first + 1), len(lines)))
