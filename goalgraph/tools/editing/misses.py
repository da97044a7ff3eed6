"""Why `old` is not in a file: the nearest text, and how it differs. That text is only ever shown, never replaced."""

import re
from bisect import bisect_left
from collections.abc import Callable, Sequence
from difflib import SequenceMatcher
from itertools import groupby
from typing import NamedTuple

from goalgraph.redaction import Redactor
from goalgraph.rules.markers import SECRET, UNREADABLE
from goalgraph.rules.text import count
from goalgraph.tools.editing.listings import LINE_NUMBER, numbered, without_secrets
from goalgraph.tools.editing.nearest import LOOKALIKES, find_nearest, folded, plain
from goalgraph.tools.reading import with_unix_line_ends

_MOST_LINES = 12
_LONGEST_QUOTE = 60
_COMPARED_CHARS = 200
_TELLING_CHARS = 12
_WORD = re.compile(r"\w+|\s+|.")
_BLANKS = " \t"


class _Slip(NamedTuple):
    """One way to copy a line wrong, and the function that hides it."""

    name: str
    hide: Callable[[str], str]


_SLIPS = [
    _Slip("typographic or invisible characters", plain),
    _Slip("case", str.lower),
    _Slip("spacing", lambda text: text.replace(" ", "").replace("\t", "")),
]


def explain_miss(content: str, old: str, new: str, redact: Redactor) -> str:
    """Lines are compared only once their secrets are gone."""
    content, old, new = map(with_unix_line_ends, (content, old, new))
    notes = []
    if _has_line_numbers(old) and not _has_line_numbers(content[:2_000]):
        notes.append("Leave out the number and tab that `read` puts before each line.")
        old, new = LINE_NUMBER.sub("", old), LINE_NUMBER.sub("", new)
    lines, wanted = content.removesuffix("\n").split("\n"), old.strip("\n").split("\n")
    nearest = find_nearest(content, "\n".join(wanted))
    is_a_slip = nearest and nearest.differs_in_form_only and folded(old) != folded(new)
    if new.strip() and not is_a_slip and _stands_out(new, content):
        first = content.count("\n", 0, content.index(new.strip("\n")))
        notes.append(f"`new` is at line {first + 1} already, so this edit may have been made.")
    if not nearest:
        return " ".join(notes) or "Nothing in it is near. Read the file, and copy the text exactly."
    shown = without_secrets(lines, nearest.lines, redact)
    differing = _first_difference(shown, wanted)
    if differing is not None:
        how = _how_it_differs(shown[differing], wanted[differing], is_first=differing == 0)
        notes.append(f"Line {nearest.lines.start + differing + 1} {how}.")
    elif old not in content:
        notes.append("The line ends or blank lines at the start or end of `old` differ.")
    start = max(0, min((differing or 0) - _MOST_LINES // 2, len(shown) - _MOST_LINES))
    listing = [
        numbered(nearest.lines.start + index, line, _where_they_part(line, wanted[min(index, len(wanted) - 1)])[0])
        for index, line in enumerate(shown[start : start + _MOST_LINES], start)
    ]
    return "\n".join([" ".join([*notes, "The nearest text:"]), *listing])


def _has_line_numbers(text: str) -> bool:
    """A copy may start behind the first line's number."""
    lines = text.strip("\n").split("\n")
    return "\t" in text and all(map(LINE_NUMBER.match, lines[1:] or lines))


def _stands_out(text: str, content: str) -> bool:
    """Whether it is in the content, and hardly by chance."""
    occurrences = content.count(text)
    return (occurrences == 1 and len(text.strip()) > 3) or (occurrences > 1 and len(text.strip()) > 12)


def _first_difference(lines: Sequence[str], wanted: Sequence[str]) -> int | None:
    """The text may start and end inside a line."""
    for index, (line, text) in enumerate(zip(lines, wanted, strict=False)):
        start, end = "\n" * (index > 0), "\n" * (index < len(wanted) - 1)
        if start + text + end not in f"\n{line}\n":
            return index
    return None


def _how_it_differs(line: str, wanted: str, *, is_first: bool) -> str:
    if line.strip() and not wanted.strip():
        return "has text where `old` has a blank line"
    if wanted.strip() and not line.strip():
        return "is blank, and `old` has no blank line there"
    has, wants = _leading_blanks(line), _leading_blanks(wanted)
    starts_alike = folded(line).startswith(folded(wanted))
    if starts_alike and has != wants and (wants or not is_first):
        return f"starts with {_describe(has)} where `old` has {_describe(wants)}"
    has, wants = _leading_blanks(line[::-1])[::-1], _leading_blanks(wanted[::-1])[::-1]
    if has != wants and line.rstrip().endswith(wanted.strip()):
        return f"ends with {_describe(has)} where `old` has {_describe(wants)}"
    if folded(wanted) not in folded(line):
        if SECRET in line:
            return "holds a secret that you are not shown, so edit the text around it"
        if UNREADABLE in line and UNREADABLE in wanted:
            return f"holds a byte that {UNREADABLE} only stands for, so edit the text around it"
    slips = " and ".join(_slips_between(line, wanted))
    words = _differing_words(line.strip(_BLANKS), wanted.strip(_BLANKS))
    return f"differs in {slips}: it {words}" if slips else words


def _leading_blanks(line: str) -> str:
    return line[: len(line) - len(line.lstrip(_BLANKS))]


def _describe(blanks: str) -> str:
    runs = [count(len(list(run)), "tab" if blank == "\t" else "space") for blank, run in groupby(blanks)]
    return " and ".join(runs[:4]) or "no space"


def _slips_between(line: str, wanted: str) -> list[str]:
    """Those that must be hidden for the line to hold the text, if hiding all of them is enough."""

    def holds_despite(slips: Sequence[_Slip]) -> bool:
        has, wants = line, wanted.strip(_BLANKS)
        for slip in slips:
            has, wants = slip.hide(has), slip.hide(wants)
        return wants in has

    if not holds_despite(_SLIPS):
        return []
    return [slip.name for slip in _SLIPS if not holds_despite([other for other in _SLIPS if other is not slip])]


def _differing_words(line: str, wanted: str) -> str:
    if wanted in line:
        return "has other text before or after that of `old`"
    column, agreeing = _where_they_part(line, wanted)
    lead = min(agreeing, _LONGEST_QUOTE) if agreeing else _COMPARED_CHARS
    has = _WORD.findall(line[max(0, column - lead) : column + _COMPARED_CHARS])
    wants = _WORD.findall(wanted[max(0, agreeing - lead) : agreeing + _COMPARED_CHARS])
    steps = [step for step in SequenceMatcher(None, has, wants, autojunk=False).get_opcodes() if step[0] != "equal"]
    # What the line has before or after the text is no difference.
    inner = [step for step in steps if not (step[0] == "delete" and step[3] in (0, len(wants)))]
    if not inner:
        return "differs"
    _, start, stop, wanted_start, wanted_stop = inner[0]
    if wanted_stop == len(wants):
        stop = min(stop, start + wanted_stop - wanted_start)
    elif wanted_start == 0:
        start = max(start, stop - wanted_stop)
    return f"has {_quoted(has[start:stop])} where `old` has {_quoted(wants[wanted_start:wanted_stop])}"


def _quoted(words: Sequence[str]) -> str:
    text = "".join(words)[:_LONGEST_QUOTE]
    odd = next((character for character in text if character in LOOKALIKES), "")
    return (repr(text) if text else "nothing") + (f" (U+{ord(odd):04X})" if odd else "")


def _where_they_part(line: str, wanted: str) -> tuple[int, int]:
    """The column, and how much of the text agrees before it. If too little does, the column of one of its words."""
    agreeing = bisect_left(range(len(wanted)), True, key=lambda last: wanted[: last + 1] not in line)
    if agreeing >= _TELLING_CHARS:
        return line.index(wanted[:agreeing]) + agreeing, agreeing
    words = sorted(wanted[:_COMPARED_CHARS].split(), key=len, reverse=True)
    return next((line.index(word) for word in words if word in line), 0), 0
