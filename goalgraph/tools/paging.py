"""Cutting what is read into pages: a text by its lines, a document by its own pages or cells."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from goalgraph.models.content import Block
from goalgraph.rules.errors import Refused
from goalgraph.rules.text import clip, count

MOST_PICTURES = 4
"""In one result."""
_NUMBER_BYTES = 6
"""What a line costs besides its text: its number, a tab and its end."""


class Request(NamedTuple):
    """The part that was asked for. All counts start at 1, and a `limit` of 0 is none."""

    offset: int
    limit: int
    most_bytes: int
    column: int = 1

    def among(self, total: int, unit: str) -> range:
        first = max(self.offset, 1)
        if first > total:
            raise Refused(f"It has only {count(total, unit)}.")
        return range(first, min(total + 1, first + (self.limit or total)))


class Piece(NamedTuple):
    """The characters that are shown of a line that is longer than a page."""

    columns: range
    length: int


class Page(NamedTuple):
    """Whole lines of a text, or a piece of one."""

    body: str
    lines: range
    total: int
    piece: Piece | None = None

    def text(self, *, numbered: bool = False) -> str:
        if not self.total:
            return "(empty)"
        body = self.body
        if numbered:
            body = "\n".join(f"{number}\t{line}" for number, line in enumerate(body.split("\n"), self.lines.start))
        return body + (self._note_on(self.piece) if self.piece else closing_note("Lines", self.lines, self.total))

    def _note_on(self, piece: Piece) -> str:
        line, columns = self.lines.start, piece.columns
        if columns.stop <= piece.length:
            onward = f" Go on with offset={line}, column={columns.stop}."
        else:
            onward = f" Go on with offset={line + 1}." if line < self.total else ""
        return f"\n[Line {line} of {self.total}, characters {columns[0]}-{columns[-1]} of {piece.length}.{onward}]"


class Part(NamedTuple):
    """A page of a PDF, a cell of a notebook, or several of them."""

    text: str
    pictures: Sequence[Block] = ()
    has_words: bool = True
    """Whether its text tells any of its content."""


def closing_note(units: str, shown: range, total: int) -> str:
    """Nothing, if all was shown."""
    if len(shown) == total:
        return ""
    onward = f" Go on with offset={shown.stop}." if shown.stop <= total else ""
    return f"\n[{units} {shown[0]}-{shown[-1]} of {total}.{onward}]"


def page_of(text: str, request: Request) -> Page:
    """`text` has Unix line ends."""
    if not text:
        return Page("", range(1, 2), 0)
    text = text.removesuffix("\n")
    total = text.count("\n") + 1
    wanted = request.among(total, "line")[: request.most_bytes]
    lines = text.split("\n", wanted[-1])[wanted.start - 1 : wanted[-1]]
    size = fitting = 0
    for line in lines:
        size += _size_of(line) + _NUMBER_BYTES
        if size > request.most_bytes:
            break
        fitting += 1
    if not fitting or request.column > 1:
        return _piece_of(lines[0], wanted[:1], total, request)
    return Page("\n".join(lines[:fitting]), wanted[:fitting], total)


def parts_of(part_at: Callable[[int], Part], total: int, unit: str, request: Request) -> Part:
    """As many as fit. Only those, and the one after them, are made."""
    wanted = request.among(total, unit)
    parts: list[Part] = []
    pictures: list[Block] = []
    size = 0
    for number in wanted:
        part = part_at(number)
        size += _size_of(part.text)
        if parts and (size > request.most_bytes or len(pictures) + len(part.pictures) > MOST_PICTURES):
            break
        parts.append(part)
        pictures += part.pictures
    text = "\n\n".join(clip(part.text, request.most_bytes) for part in parts)
    note = closing_note(f"{unit.title()}s", wanted[: len(parts)], total)
    return Part(text + note, pictures, any(part.has_words for part in parts))


def _piece_of(line: str, lines: range, total: int, request: Request) -> Page:
    start = max(request.column, 1)
    if start > len(line):
        raise Refused(f"Line {lines.start} has only {count(len(line), 'character')}.")
    data = line[start - 1 : start - 1 + request.most_bytes].encode(errors="replace")
    body = data[: request.most_bytes].decode(errors="ignore")  # the cut may fall inside a character
    return Page(body, lines, total, Piece(range(start, start + len(body)), len(line)))


def _size_of(text: str) -> int:
    return len(text) if text.isascii() else len(text.encode(errors="replace"))
