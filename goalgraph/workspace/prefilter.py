"""From a pattern for text, patterns for raw bytes that match every file in which it could match, and few others.

They must hold whatever a file's encoding and line ends are. So ASCII is matched as it is written, any other character
is "a high byte, then anything", and anchors and lookarounds, which only narrow a match, are dropped.
"""

import re
from collections.abc import Sequence
from itertools import dropwhile, groupby
from re import _parser  # type: ignore[attr-defined]
from typing import Any

Node = tuple[Any, Any]
"""An operator of Python's parser, and its operand."""

_ANYTHING = r"[^\n]*"
_NOT_ASCII = rf"[\x80-\xff]{_ANYTHING}"
_UTF_16_OR_32 = r"\A(?:\xff\xfe|\0{0,2}\xfe\xff|\0{0,3}(?:[\t-~]\0(?:\0\0)?){2}|(?s:.){0,200}?(?:[\t-~]\0){8})"
"""A byte-order mark, or ASCII padded with zeros: two characters at the start, or eight near it."""
_ISO_2022 = r"\x1b[$(][@-J(]"
"""It spells other scripts in ASCII bytes, after such an escape."""

_READ_OTHERWISE = {
    "a POSIX class": r"\[:|\[\[",
    "a set operation": r"\[.*(--|&&|~~|\|\|).*\]",
    "a fuzzy match": r"\{[\d\s<=+,deis]*[deis][\s<=+,:}]",
    "verbose mode": r"\(\?[a-zA-Z]*x",
}
"""Syntax that `re` parses, but not always as `regex` does."""

_ASCII = frozenset(range(128))
_CATEGORIES = {
    "CATEGORY_DIGIT": r"\d",
    "CATEGORY_NOT_DIGIT": r"\D",
    "CATEGORY_SPACE": r"\s",
    "CATEGORY_NOT_SPACE": r"\S",
    "CATEGORY_WORD": r"\w",
    "CATEGORY_NOT_WORD": r"\W",
}
_REPEATS = ("MAX_REPEAT", "MIN_REPEAT", "POSSESSIVE_REPEAT")
_ONE_CHARACTER = ("LITERAL", "NOT_LITERAL", "ANY", "IN")
_LONGEST_COUNT = 1_000


def prefilter(pattern: str, ignore_case: bool) -> list[str]:
    """In PCRE's syntax. There are none for a pattern that only `regex` understands."""
    if any(re.search(syntax, pattern) for syntax in _READ_OTHERWISE.values()):
        return []
    try:
        rough = _sequence(list(_parser.parse(pattern)), at_start=True)
    except (re.error, OverflowError, RecursionError):
        return []
    if not rough:
        return []
    flags = "(?i)" if ignore_case or re.search(r"\(\?[a-zA-Z]*i", pattern) else ""
    return [flags + rough, _UTF_16_OR_32, *([_ISO_2022] if _NOT_ASCII in rough else [])]


def _sequence(nodes: Sequence[Node], at_start: bool) -> str:
    """What comes before the first literal is dropped, since PCRE finds a literal far sooner than a class."""
    if at_start:
        nodes = list(dropwhile(lambda node: not _has_literal(node), nodes)) or nodes
    pieces = [_piece(node, at_start and not place) for place, node in enumerate(nodes)]
    # Several open-ended pieces in a row would only backtrack.
    return "".join(it if it in (_ANYTHING, _NOT_ASCII) else "".join(run) for it, run in groupby(pieces))


def _piece(node: Node, at_start: bool) -> str:
    operator, operand = node[0].name, node[1]
    if operator in _ONE_CHARACTER:
        return _characters(node, 1, 1)
    if operator in ("AT", "ASSERT", "ASSERT_NOT"):
        return ""
    if operator == "SUBPATTERN":
        return _sequence(operand[-1], at_start)
    if operator == "BRANCH":
        return f"(?:{'|'.join(_sequence(branch, at_start) for branch in operand[1])})"
    if operator in _REPEATS:
        least, most, body = operand
        if len(body) == 1 and body[0][0].name in _ONE_CHARACTER:
            return _characters(body[0], least, most)
        once = _sequence(body, at_start) + (_ANYTHING if most > 1 else "")
        return once if least else f"(?:{once})?"
    return _ANYTHING


def _has_literal(node: Node) -> bool:
    """Whether every match of it holds some ASCII character that the pattern spells out."""
    operator, operand = node[0].name, node[1]
    if operator == "SUBPATTERN":
        return any(map(_has_literal, operand[-1]))
    if operator == "BRANCH":
        return all(any(map(_has_literal, branch)) for branch in operand[1])
    return operator == "LITERAL" and operand in _ASCII


def _characters(node: Node, least: int, most: int) -> str:
    """For a run of characters from one set."""
    if node[0].name == "ANY" and most >= _LONGEST_COUNT:
        return _ANYTHING
    members, has_others = _members(node)
    members -= {ord("\n")}
    if not members:
        return _NOT_ASCII if least else _ANYTHING
    spelled = "".join(f"\\x{code:02x}" for code in sorted(members))
    one = spelled if len(members) == 1 else f"[{spelled}]"
    count = "" if least == most == 1 else f"{{{min(least, _LONGEST_COUNT)},{most if most < _LONGEST_COUNT else ''}}}"
    return f"(?:{one}{count}|{one}*+{_NOT_ASCII})" if has_others else one + count


def _members(node: Node) -> tuple[frozenset[int], bool]:
    """A set's ASCII characters, and whether it may have others."""
    operator, operand = node[0].name, node[1]
    if operator == "LITERAL":
        return _ASCII & {operand}, operand not in _ASCII
    if operator == "RANGE":
        return frozenset(it for it in _ASCII if operand[0] <= it <= operand[1]), operand[1] not in _ASCII
    if operator == "NOT_LITERAL":
        return _ASCII - {operand}, True
    if operator == "CATEGORY":
        return frozenset(it for it in _ASCII if re.match(_CATEGORIES[operand.name], chr(it), re.ASCII)), True
    if operator == "IN":
        is_negated = operand[0][0].name == "NEGATE"
        parts = [_members(part) for part in operand[is_negated:]]
        members = frozenset[int]().union(*(members for members, _ in parts))
        return (_ASCII - members, True) if is_negated else (members, any(others for _, others in parts))
    return _ASCII, True
