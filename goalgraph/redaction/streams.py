"""Text that is still arriving, whose end may be the first half of a secret."""

import re

from goalgraph.redaction import Redactor

_SHORTEST_TELLING = 4
_LONGEST_WORD = 2_000
_WORD_BACKWARDS = re.compile(r"[!-~]*")
_PROSE = re.compile(r"[*_`(\"']*[A-Za-z]?[a-z']{0,15}[*`)\"'.,:;!?]*|\d{1,4}\W*")


def redacted_so_far(text: str, redact: Redactor) -> str:
    """Without its secrets, and without an end that more text could turn into one."""
    text = redact(text)
    held = max((_overlap(text, value) for value in redact.long_values), default=0)
    word = _WORD_BACKWARDS.match(text[-_LONGEST_WORD:][::-1])
    if word and not _PROSE.fullmatch(word[0][::-1]):
        held = max(held, len(word[0]))
    return text[: len(text) - held]


def _overlap(text: str, secret: str) -> int:
    """How many of the text's last characters are the secret's first."""
    start = text.find(secret[:_SHORTEST_TELLING], max(0, len(text) - len(secret)))
    while start >= 0 and not secret.startswith(text[start:]):
        start = text.find(secret[:_SHORTEST_TELLING], start + 1)
    return len(text) - start if start >= 0 else 0
