"""A model's regular expression: compiled, and matched within a time limit."""

from collections.abc import Iterator

import regex

from goalgraph.halt import Halt
from goalgraph.rules.errors import Refused

_MATCH_SECONDS = 5
_EVERY_LINE = regex.compile("^", regex.MULTILINE)
_LOOKS_PAST_ITS_LINE = regex.compile(r"\(\?[^:i]|\[\^|\\[AZzDW]")


def compiled(pattern: str, ignore_case: bool = False) -> regex.Pattern[str]:
    try:
        return regex.compile(pattern, regex.MULTILINE | (regex.IGNORECASE if ignore_case else 0))
    except regex.error as problem:
        raise Refused(f"Not a valid regular expression: {problem}. Escape special characters with \\.") from None


def search(expression: regex.Pattern[str], text: str, position: int = 0) -> regex.Match[str] | None:
    try:
        return expression.search(text, position, timeout=_MATCH_SECONDS, concurrent=True)
    except TimeoutError:
        raise Refused("The pattern takes too long to match. Simplify it.") from None


def matching_lines(expression: regex.Pattern[str], text: str, halt: Halt) -> Iterator[int]:
    """Their numbers. Where that is sound, the whole text is searched for candidates, which is far quicker."""
    candidates = _EVERY_LINE if _LOOKS_PAST_ITS_LINE.search(expression.pattern) else expression
    text, position, number = text.removesuffix("\n"), 0, 0
    while position <= len(text) and (match := search(candidates, text, position)):
        halt.check()
        start = text.rfind("\n", 0, match.start()) + 1
        number += text.count("\n", position, start) + 1
        position = text.find("\n", start) + 1 or len(text) + 1
        if search(expression, text[start : position - 1]):
            yield number
