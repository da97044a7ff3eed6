"""What a call would do, in the form that a person reads before approving it."""

import json
import re
import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from difflib import SequenceMatcher
from typing import Any, Literal, NotRequired

from typing_extensions import TypedDict

_CONTEXT_LINES = 3
_UNSEEN_CATEGORIES = ("Cc", "Cf", "Zl", "Zp")
_LANGUAGES = {"command": "sh", "diff": "diff", "arguments": "json"}


class Preview(TypedDict):
    """A command as it would run, a file's unified diff, or another tool's arguments as JSON."""

    kind: Literal["command", "diff", "arguments"]
    text: str
    path: NotRequired[str]
    note: NotRequired[str]
    """What the text does not show, such as a timeout or a secret. It belongs wherever the text is shown."""


def of_arguments(arguments: Mapping[str, Any]) -> Preview:
    return Preview(kind="arguments", text=json.dumps(arguments, ensure_ascii=False, indent=2, default=str))


def of_command(arguments: Mapping[str, Any]) -> Preview:
    preview = Preview(kind="command", text=str(arguments["command"]))
    others = [f"{name}={json.dumps(value)}" for name, value in arguments.items() if value and name != "command"]
    return noted(preview, f"With {', '.join(others)}.") if others else preview


def noted(preview: Preview, note: str) -> Preview:
    return preview | {"note": f"{preview.get('note', '')} {note}".strip()}


def visible(text: str) -> str:
    """With the characters that hide or reorder text spelled out, as the page does."""
    unseen = (it for it in set(text) - {"\n", "\t"} if unicodedata.category(it) in _UNSEEN_CATEGORIES)
    return text.translate({ord(it): f"\u2039U+{ord(it):04X}\u203a" for it in unseen})


def visible_text(preview: Preview) -> str:
    """A carriage return before a line feed is usual in a file, but in a command it is part of a word."""
    text = preview["text"].replace("\r\n", "\n") if preview["kind"] == "diff" else preview["text"]
    return visible(text.removesuffix("\n"))


def show_preview(preview: Preview) -> str:
    """As Markdown that also reads well as plain text. The text cannot close its fence."""
    fence = "`" * max(3, max(map(len, re.findall("`+", preview["text"])), default=0) + 1)
    lines = [fence + _LANGUAGES[preview["kind"]], visible_text(preview), fence, preview.get("note", "")]
    return "\n".join(lines).rstrip()


def lines_of(text: str) -> list[str]:
    """Only a line feed ends a line, as in git's patches."""
    return re.findall(r"[^\n]*\n|[^\n]+", text)


def hunks(old: Sequence[str], new: Sequence[str], shown_old: Sequence[str], shown_new: Sequence[str]) -> Iterator[str]:
    """The real lines are compared, and their stand-ins shown, so that a change inside a secret is still a change."""
    for group in SequenceMatcher(None, old, new).get_grouped_opcodes(_CONTEXT_LINES):
        yield f"@@ -{_span(group[0][1], group[-1][2])} +{_span(group[0][3], group[-1][4])} @@\n"
        for tag, old_start, old_stop, new_start, new_stop in group:
            yield from _marked(" " if tag == "equal" else "-", shown_old[old_start:old_stop])
            if tag != "equal":
                yield from _marked("+", shown_new[new_start:new_stop])


def _span(start: int, stop: int) -> str:
    return f"{start + 1 if stop > start else start},{stop - start}"


def _marked(sign: str, lines: Sequence[str]) -> Iterator[str]:
    for line in lines:
        yield sign + line if line.endswith("\n") else f"{sign}{line}\n\\ No newline at end of file\n"
