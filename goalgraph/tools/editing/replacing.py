"""Exact replacements in a text, one after another. Only the kind of a line end may differ."""

import re
from bisect import bisect_right
from collections.abc import Sequence
from functools import lru_cache
from itertools import accumulate, islice, pairwise

from goalgraph.redaction import Redactor
from goalgraph.rules.errors import Refused
from goalgraph.rules.markers import UNREADABLE, refuse_new_markers
from goalgraph.rules.text import some
from goalgraph.tools.editing.changes import Span
from goalgraph.tools.editing.line_ends import LINE_END, line_ends_in, with_line_ends_of
from goalgraph.tools.editing.listings import refuse_copied_listing
from goalgraph.tools.editing.misses import explain_miss
from goalgraph.tools.editing.text_file import STRAY_BYTE
from goalgraph.tools.reading import with_unix_line_ends

_ANY_LINE_END = r"(?:\r\n|\r(?!\n)|(?<!\r)\n)"
_MOST_MATCHES = 200_000


class Draft:
    """A file's content while it is being edited, and the parts of it that have changed."""

    def __init__(self, path: str, content: str, redact: Redactor) -> None:
        self.content = self._original = content
        self.changes: list[Span] = []
        self.replacements = 0
        self._path, self._redact = path, redact
        self._line_ends = line_ends_in(content) or ["\n"]

    def replace(self, old: str, new: str, *, everywhere: bool) -> None:
        """Raises Refused with how to fix the edit."""
        matches = self._matches(old, new, everywhere=everywhere)
        refuse_new_markers(new, old)
        refuse_copied_listing(new, self._path, self.content)
        if UNREADABLE in new and STRAY_BYTE.search(self.content):
            raise Refused(f"{UNREADABLE} only stands for a byte that could not be shown. Edit the text around it.")
        texts = [self._fitted(new, match) for match in matches]
        growths = (len(text) - (stop - start) for text, (start, stop) in zip(texts, matches, strict=True))
        shifts = [0, *accumulate(growths)]
        changes = [Span(_moved(start, matches, shifts), _moved(stop, matches, shifts)) for start, stop in self.changes]
        pieces, position = [], 0
        for (start, stop), text, shift in zip(matches, texts, shifts, strict=False):
            pieces += [self.content[position:start], text]
            position = stop
            if changed := _changed_part(self.content[start:stop], text):
                changes.append(Span(start + shift + changed.start, start + shift + changed.stop))
        self.content = "".join(pieces) + self.content[position:]
        self.changes = sorted(changes)
        self.replacements += len(matches)

    def _matches(self, old: str, new: str, *, everywhere: bool) -> list[Span]:
        if not old:
            raise Refused("`old` is empty. Give the text to replace, or use `write`.")
        matches = self._find(old)
        if not matches:
            refuse_new_markers(old)
            if with_unix_line_ends(old) in with_unix_line_ends(self._original):
                raise Refused("An earlier edit of this call has changed the text of `old`. Make the two one edit.")
            explanation = explain_miss(self.content, old, new, self._redact)
            raise Refused(f"`old` occurs 0 times in {self._place()}. {explanation}")
        if len(matches) > _MOST_MATCHES:
            raise Refused(f"`old` occurs over {_MOST_MATCHES:,} times in {self._path}. Use a command such as sed.")
        if len(matches) > 1 and not everywhere:
            raise Refused(
                f"`old` occurs {len(matches)} times in {self._place()}, at {self._lines_of(matches)}. "
                "Add text around it to make it unique, or set `replace_all`."
            )
        return matches

    def _find(self, old: str) -> list[Span]:
        """A literal is found in linear time, so the pattern for any line end is kept for a mixed file that has it."""
        is_mixed = len(self._line_ends) > 1
        if is_mixed and with_unix_line_ends(old) not in with_unix_line_ends(self.content):
            return []
        line_end = _ANY_LINE_END if is_mixed else self._line_ends[0]
        found = re.finditer(line_end.join(map(re.escape, LINE_END.split(old))), self.content)
        return [Span(*match.span()) for match in islice(found, _MOST_MATCHES + 1)]

    def _place(self) -> str:
        return f"{self._path} as the earlier edits leave it" if self.changes else self._path

    def _lines_of(self, matches: Sequence[Span]) -> str:
        starts = [0, *(match.start for match in matches)]
        steps = (with_unix_line_ends(self.content[start:stop]).count("\n") for start, stop in pairwise(starts))
        numbers = [index + 1 for index in dict.fromkeys(accumulate(steps))]
        return f"line{'s' * (len(numbers) > 1)} {some(numbers)}"

    def _fitted(self, new: str, match: Span) -> str:
        """With the line ends of the lines that it goes into."""
        if len(self._line_ends) == 1 or not LINE_END.search(new):
            return with_unix_line_ends(new).replace("\n", self._line_ends[0])
        old = self.content[match.start : match.stop]
        following = LINE_END.search(self.content, match.stop)
        if following and not old.endswith(("\r", "\n")):
            old += following[0]
        return with_line_ends_of(old if line_ends_in(old) else self._line_ends[0], new)


def _moved(position: int, matches: Sequence[Span], shifts: Sequence[int]) -> int:
    """Where a position is after the replacements. One inside a match goes to its start."""
    passed = bisect_right(matches, position, key=lambda match: match.stop)
    if passed < len(matches):
        position = min(position, matches[passed].start)
    return position + shifts[passed]


@lru_cache(maxsize=4)
def _changed_part(old: str, new: str) -> Span | None:
    """Of `new`, without the text at both ends that was given only to find the place."""
    if old == new:
        return None
    start = _common_length(old, new)
    return Span(start, len(new) - _common_length(old[start:][::-1], new[start:][::-1]))


def _common_length(one: str, other: str) -> int:
    differing = (index for index, pair in enumerate(zip(one, other, strict=False)) if pair[0] != pair[1])
    return next(differing, min(len(one), len(other)))
