"""Text for people and models to read: shortened, counted, made harmless."""

import re
from collections.abc import Sequence

_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    """With what could steer a terminal, or reorder a line, spelled out."""
    return _CONTROLS.sub(lambda found: ascii(found[0])[1:-1], text.replace("\r\n", "\n"))


def storable(text: str) -> str:
    """Without the lone surrogates, as from a file name that is not UTF-8, that no database or request can hold."""
    return text if text.isascii() else text.encode(errors="replace").decode()


def clip(text: str, limit: int) -> str:
    """At most `limit` characters: the head and the tail, and how much lay between them."""
    if len(text) <= limit:
        return text
    half = max(0, limit - 40) // 2
    return f"{text[:half]}\n[… {len(text) - 2 * half} characters left out …]\n{text[len(text) - half :]}"


def end_of(text: str, limit: int) -> str:
    """At most `limit` characters, from the start of a line if one starts among them."""
    end = text[-limit:]
    whole_lines = end.partition("\n")[2]
    return whole_lines if len(text) > limit and whole_lines.strip() else end


def one_line(text: str, limit: int = 100) -> str:
    line = " ".join(text.split())
    return line if len(line) <= limit else line[: limit - 1] + "…"


def some(names: Sequence[object], limit: int = 10) -> str:
    shown = ", ".join(map(str, names[:limit]))
    return shown if len(names) <= limit else f"{shown} and {len(names) - limit} more"


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
