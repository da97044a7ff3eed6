"""Giving new text the line ends of the text that it replaces."""

import re
from difflib import SequenceMatcher

from goalgraph.tools.reading import with_unix_line_ends

LINE_END = re.compile(r"\r\n|\r|\n")
_NAMES = {"\r\n": "CRLF", "\r": "CR", "\n": "LF"}


def line_ends_in(text: str) -> list[str]:
    """Each kind that occurs."""
    if "\r" not in text:
        return ["\n"] if "\n" in text else []
    pairs = text.count("\r\n")
    counts = {"\r\n": pairs, "\r": text.count("\r") - pairs, "\n": text.count("\n") - pairs}
    return [end for end, number in counts.items() if number]


def name_of_line_ends(text: str) -> str:
    return " and ".join(_NAMES[end] for end in line_ends_in(text))


def with_line_ends_of(old: str, new: str) -> str:
    """Where they are mixed, a line that stays keeps its own, and any other takes that of the line in its place."""
    kinds = line_ends_in(old)
    if len(kinds) < 2:
        return with_unix_line_ends(new).replace("\n", kinds[0]) if kinds else new
    ends = LINE_END.findall(old)
    *lines, last = LINE_END.split(new)
    ended = []
    for _, old_start, old_stop, start, stop in SequenceMatcher(None, LINE_END.split(old), lines).get_opcodes():
        furthest = min(max(old_start, old_stop - 1), len(ends) - 1)
        ended += [line + ends[min(place, furthest)] for place, line in enumerate(lines[start:stop], old_start)]
    return "".join(ended) + last
