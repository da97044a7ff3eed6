"""Lines with their numbers, as `read` shows them: making such a listing, and telling one that was copied."""

import re
from collections.abc import Sequence
from itertools import pairwise
from pathlib import PurePath

from goalgraph.redaction import Redactor
from goalgraph.rules.errors import Refused
from goalgraph.rules.markers import UNREADABLE
from goalgraph.tools.editing.text_file import STRAY_BYTE
from goalgraph.tools.reading import with_unix_line_ends

LINE_NUMBER = re.compile(r"^ *(\d{1,9})(?:\t|$)", re.MULTILINE)
GAP = "…"
_WIDEST = 200
_SECRET_LINES = 200
"""A secret such as a private key is told by lines this far from those that are shown."""
_TABLES = {".tsv", ".tab", ".csv", ".dat", ".txt", ".out"}


def without_secrets(lines: Sequence[str], wanted: range, redact: Redactor) -> list[str]:
    """The wanted lines, fit to be shown."""
    start = max(0, wanted.start - _SECRET_LINES)
    around = STRAY_BYTE.sub(UNREADABLE, "\n".join(lines[start : wanted.stop + _SECRET_LINES]))
    return redact(around).split("\n")[wanted.start - start : wanted.stop - start]


def numbered(index: int, line: str, column: int = 0) -> str:
    return f"{index + 1}\t{part_around(line, column)}"


def part_around(line: str, column: int) -> str:
    """A long line is cut down to the part around `column`."""
    start = max(0, min(column - _WIDEST // 4, len(line) - _WIDEST))
    return GAP * (start > 0) + line[start : start + _WIDEST] + GAP * (start + _WIDEST < len(line))


def refuse_copied_listing(text: str, path: str, old: str) -> None:
    """A table may count its rows too, so a file that does, or is named as a table, is given the benefit of doubt."""
    if "\t" not in text or not _counts_its_lines(text) or _counts_its_lines(old):
        return
    if PurePath(path).suffix.lower() in _TABLES:
        bare = set(LINE_NUMBER.sub("", with_unix_line_ends(text)).split("\n")) - {""}
        if len(bare.intersection(with_unix_line_ends(old).split("\n"))) * 2 <= len(bare):
            return
    raise Refused(
        "The lines start with a number and a tab, as `read` shows them. Those are not part of a file: leave them out. "
        "If they do belong there, write them with a command."
    )


def _counts_its_lines(text: str) -> bool:
    lines = [line for line in with_unix_line_ends(text).split("\n") if line.strip()]
    numbers = [int(found[1]) for found in map(LINE_NUMBER.match, lines) if found]
    steps = sum(later == earlier + 1 for earlier, later in pairwise(numbers))
    return steps > 0 and (steps + 1) * 3 >= len(lines) * 2
