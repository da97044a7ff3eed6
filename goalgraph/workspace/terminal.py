"""Output as a terminal would leave it: without escape sequences, and with each redrawn line in its last state.

The helper process uses this too, so it needs the standard library alone.
"""

import codecs
import os
import re
from itertools import takewhile

_REACH = 32_000
"""This many characters above the cursor can still be redrawn. Those before them are final."""
_WIDTH = 500
"""The cursor goes no further right than this, or than its line's end."""
_KEEPING_BYTES = "surrogateescape"

_CONTROL_CHARACTERS = "\x1b\r\b\a\x0e\x0f"
_COLOUR = re.compile(r"\x1b\[[0-9;:]*m")
_CONTROL = re.compile(
    r"""
      \x1b\[ (?P<parameters>[0-?]{0,64}) [ -/]{0,4} (?P<action>[@-~])  # CSI: moves the cursor, or erases
    | \x1b[]PX^_] [^\a\x1b\n]{0,4096} (?:\a|\x1b\\)                    # OSC and its like: a link's target, a title
    | \x1b [ -/]{0,4} [0-~]                                            # any other escape sequence
    | \r(?!\0)                                                         # with a NUL, it is part of a line end in UTF-16
    | \x1b | \x08 | \a | \x0e | \x0f
    """,
    re.VERBOSE,
)
_UNFINISHED = re.compile(r"\x1b(?:\[[0-?]{0,64}[ -/]{0,4}|[]PX^_][^\a\x1b\n]{0,4096}\x1b?|[ -/]{0,4})\Z")
_LONGEST_SEQUENCE = 4_100
_SHORT_FORMS = {"\b": "D", "\r": "G", "\x1b7": "s", "\x1b8": "u", "\x1bM": "A"}
"""Each does what the CSI sequence with that letter does."""


class Terminal:
    """It takes output in pieces, and gives back what can no longer change.

    It differs from a screen in two ways. Clearing the screen loses nothing. Text at the start of a line replaces the
    whole line, since the end of a longer one would be noise, or the half of a secret that cannot be told any more.
    """

    def __init__(self) -> None:
        self._decoder = codecs.getincrementaldecoder("utf-8")(_KEEPING_BYTES)
        self._unfinished = ""
        self._above: list[str] = []
        """Each entry is one line or several, which are split only if the cursor goes there."""
        self._line = ""
        self._below: list[str] = []
        """The nearest is last."""
        self._column = self._saved_column = 0

    def feed(self, data: bytes) -> bytes:
        text, self._unfinished = _split_off_unfinished(self._unfinished + self._decoder.decode(data))
        self._interpret(text)
        return self._release().encode(errors=_KEEPING_BYTES)

    def held(self) -> bytes:
        """What follows all that `feed` gave back, as it stands now."""
        return "\n".join([*self._above, self._line, *reversed(self._below)]).encode(errors=_KEEPING_BYTES)

    def finish(self) -> bytes:
        """The rest, once the output has ended."""
        self._interpret(self._unfinished + self._decoder.decode(b"", final=True))
        self._unfinished = ""
        while self._below and not self._below[0].strip():
            del self._below[0]
        return self.held()

    def _interpret(self, text: str) -> None:
        position = 0
        if _has_controls(text):
            text = _COLOUR.sub("", text).replace("\r\n", "\n")
        for control in _CONTROL.finditer(text) if _has_controls(text) else ():
            self._print(text[position : control.start()])
            position = control.end()
            number = (control["parameters"] or "").partition(";")[0]
            self._act(control["action"] or _SHORT_FORMS.get(control[0], ""), int(number) if number.isdigit() else 0)
        self._print(text[position:])

    def _print(self, text: str) -> None:
        first, *others = text.split("\n", len(self._below) + 1)
        self._overwrite(first)
        for other in others:
            self._above.append(self._line)
            self._line, self._column = self._below.pop() if self._below else "", 0
            whole_lines, line_end, last = other.rpartition("\n")
            if line_end:
                self._above.append(whole_lines)
            self._overwrite(last)

    def _overwrite(self, text: str) -> None:
        if text:
            start, self._column = self._column, self._column + len(text)
            self._line = self._line[:start].ljust(start) + text + self._line[self._column :] if start else text

    def _act(self, action: str, number: int) -> None:
        steps = number or 1
        match action:
            case "G":
                self._go_to_column(steps - 1)
            case "C":
                self._go_to_column(self._column + steps)
            case "D":
                self._go_to_column(self._column - steps)
            case "A" | "F":
                self._go_up(steps)
            case "B" | "E":
                self._go_down(steps)
            case "K" if number == 1:
                self._line = " " * self._column + self._line[self._column :]
            case "K":
                self._line = "" if number else self._line[: self._column]
            case "J" if not number:
                self._line, self._below = self._line[: self._column], []
            case "H" | "f":  # a place on the screen is unknown here, so what is put there gets a line of its own
                self._go_down(len(self._below))
                self._print("\n" if self._line else "")
            case "s":
                self._saved_column = self._column
            case "u":
                self._go_to_column(self._saved_column)
        if action in ("E", "F", "H", "f"):
            self._column = 0

    def _go_to_column(self, column: int) -> None:
        self._column = max(0, min(column, max(_WIDTH, len(self._line))))

    def _go_up(self, steps: int) -> None:
        while steps and self._above:
            self._above += self._above.pop().split("\n")
            self._below.append(self._line)
            self._line = self._above.pop()
            steps -= 1

    def _go_down(self, steps: int) -> None:
        for _ in range(min(steps, len(self._below))):
            self._above.append(self._line)
            self._line = self._below.pop()

    def _release(self) -> str:
        above = "\n".join(self._above)
        if (excess := self._column - _REACH) > 0:
            final = "\n".join([above, self._line[:excess]]) if self._above else self._line[:excess]
            self._above, self._line, self._column = [], self._line[excess:], _REACH
            return final
        cut = above.rfind("\n", 0, max(0, len(above) - _REACH)) + 1
        self._above = [above[cut:]] if self._above else []
        return above[:cut]


class LiveLog:
    """A file, open for appending, that always holds the output so far. It starts afresh once it is past `limit`."""

    def __init__(self, descriptor: int, limit: int) -> None:
        self._descriptor, self._limit = descriptor, limit
        self._terminal = Terminal()
        self._held = b""

    def write(self, data: bytes) -> None:
        if os.fstat(self._descriptor).st_size > self._limit:
            os.ftruncate(self._descriptor, 0)
            os.write(self._descriptor, b"[earlier output was dropped]\n" + self._held)
        final = self._terminal.feed(data)
        written, self._held = self._held, self._terminal.held()
        wanted = final + self._held
        kept = len(written) if wanted.startswith(written) else _size_of_common_lines(written, wanted)
        if kept < len(written):
            os.ftruncate(self._descriptor, max(0, os.fstat(self._descriptor).st_size - len(written) + kept))
        os.write(self._descriptor, wanted[kept:])


def _has_controls(text: str) -> bool:
    return any(character in text for character in _CONTROL_CHARACTERS)


def _split_off_unfinished(text: str) -> tuple[str, str]:
    """A sequence that is cut short by the end of a piece waits for the next."""
    if "\x1b" in text and (found := _UNFINISHED.search(text, max(0, len(text) - _LONGEST_SEQUENCE))):
        return text[: found.start()], found[0]
    return (text[:-1], "\r") if text.endswith("\r") else (text, "")


def _size_of_common_lines(one: bytes, other: bytes) -> int:
    pairs = zip(one.split(b"\n")[:-1], other.split(b"\n")[:-1], strict=False)
    return sum(len(line) + 1 for line, _ in takewhile(lambda pair: pair[0] == pair[1], pairs))
