"""`grep`."""

import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Annotated

import regex
from pydantic import AliasChoices, Field

from goalgraph.models.messages import RECORD_PREFIX
from goalgraph.rules.evidence import NO_MATCHES, digest
from goalgraph.rules.goal import Evidence
from goalgraph.rules.text import clip, some
from goalgraph.tools.patterns import compiled, matching_lines
from goalgraph.tools.reading import (
    MAX_TEXT_BYTES,
    as_text,
    encoding_note,
    file_evidence,
    recorded_text,
    with_unix_line_ends,
)
from goalgraph.tools.scope import files_below
from goalgraph.tools.tool import MAX_RESULT_CHARS, Result, ToolContext, tool
from goalgraph.workspace.candidates import candidates
from goalgraph.workspace.prefilter import prefilter

_MAX_MATCHES = 100
_MAX_NAMES = 300
_MAX_CONTEXT_LINES = 100
_LONGEST_SHOWN = 300
_LONGEST_SECRET = 5_000
_START_BYTES = 8192
_MORE = "[More matches follow. Narrow the pattern or the path.]"

# Models know it as `context`, which is taken among a tool's parameters.
_ContextLines = Annotated[int, Field(ge=0, validation_alias=AliasChoices("context", "context_lines"))]


@tool()
def grep(
    context: ToolContext,
    pattern: str,
    path: str = ".",
    glob: str = "",
    context_lines: _ContextLines = 0,
    ignore_case: bool = False,
    names_only: bool = False,
    include_ignored: bool = False,
) -> Result:
    """Search files for a regular expression."""
    search = _Search(context, compiled(pattern, ignore_case), min(context_lines, _MAX_CONTEXT_LINES), names_only)
    if path.startswith(RECORD_PREFIX):
        search.look_in_record(path)
        return Result(search.shown, looks=[Evidence(kind="call", ref=pattern, digest=digest(search.shown), files={})])
    scope = files_below(context, path, glob, include_ignored)
    for name in candidates(context.root, scope.names, prefilter(pattern, ignore_case), MAX_TEXT_BYTES, context.halt):
        context.halt.check()
        search.look_in(name)
        if search.is_full:
            break
    shown = search.shown
    files = {name: sha256 for look in search.looks for name, sha256 in look["files"].items()}
    look = Evidence(kind="search", ref=pattern, digest=digest(shown), files=files)
    # A file that was only named has not been seen, so it cannot be cited by itself.
    return Result(shown + search.notes + scope.note, looks=[look] if names_only else [look, *search.looks])


@dataclass
class _Search:
    """What one call has found so far."""

    context: ToolContext
    expression: regex.Pattern[str]
    context_lines: int
    names_only: bool
    found: list[str] = field(default_factory=list)
    """For each match, the lines that it adds to the result."""
    looks: list[Evidence] = field(default_factory=list)
    skipped: list[str] = field(default_factory=list)
    guessed: list[str] = field(default_factory=list)
    is_full: bool = False

    @property
    def shown(self) -> str:
        return clip("\n".join(self.found), MAX_RESULT_CHARS) or NO_MATCHES

    @property
    def notes(self) -> str:
        notes = f"\n[Not plain UTF-8: read {some(self.guessed)}.]" if self.guessed else ""
        if self.skipped:
            notes += f"\n[Not searched, since over 50 MB or unreadable: {some(self.skipped)}. Use a command.]"
        return notes

    def look_in_record(self, path: str) -> None:
        text = self.context.redact(recorded_text(self.context, path.removeprefix(RECORD_PREFIX)))
        self._take(self._matches_in(path, text))

    def look_in(self, name: str) -> None:
        location = os.path.join(self.context.root, name)
        data = _searchable(location)
        if data is None:
            self.skipped.append(name)
        text = as_text(data) if data else None
        if not (data and text):
            return
        content = text.content
        if "PRIVATE KEY" in content:  # only its heading tells what the lines of a key are
            content = self.context.redact(content)
        if self._take(self._matches_in(name, content)):
            self.looks.append(file_evidence(self.context.root, location, data))
            if encoding_note(text, data):
                self.guessed.append(f"{name} as {text.encoding.lower()}")

    def _take(self, matches: Iterable[str]) -> bool:
        """Returns whether any found room."""
        before = len(self.found)
        limit = _MAX_NAMES if self.names_only else _MAX_MATCHES
        for match in matches:
            size = sum(len(it) + 1 for it in (*self.found, match, _MORE))
            if self.found and (len(self.found) == limit or size > MAX_RESULT_CHARS):
                self.is_full = True
                self.found.append(_MORE)
                return len(self.found) > before + 1
            self.found.append(match)
        return len(self.found) > before

    def _matches_in(self, name: str, content: str) -> Iterator[str]:
        """As grep prints them: `name:2:match`, `name-3-context`, and `--` between groups that do not touch."""
        numbers = matching_lines(self.expression, with_unix_line_ends(content), self.context.halt)
        number = next(numbers, None)
        if number is None:
            return
        if self.names_only:
            yield name
            return
        # A secret of several lines cannot be told in one of them. Each gets a marker, so numbers hold.
        cleaned = with_unix_line_ends(self.context.redact.known_values(content))
        lines, last_shown = cleaned.removesuffix("\n").split("\n"), 0
        while number:
            following = next(numbers, None)
            first = max(number - self.context_lines, last_shown + 1)
            last = min(number + self.context_lines, following - 1 if following else len(lines))
            stands_apart = self.context_lines and self.found and (not last_shown or first > last_shown + 1)
            shown = [self._line(name, it, lines[it - 1], ":" if it == number else "-") for it in range(first, last + 1)]
            yield "\n".join(["--", *shown] if stands_apart else shown)
            number, last_shown = following, last

    def _line(self, name: str, number: int, line: str, mark: str) -> str:
        """Secrets go before the line is cut, since half of one could not be told."""
        return f"{name}{mark}{number}{mark}{self.context.redact(line[:_LONGEST_SECRET])[:_LONGEST_SHOWN]}"


def _searchable(location: str) -> bytes | None:
    """Nothing of a binary file, and None of one that is too large or cannot be read."""
    with suppress(OSError), open(location, "rb", buffering=0) as file:
        if os.fstat(file.fileno()).st_size <= MAX_TEXT_BYTES:
            start = file.read(_START_BYTES)
            return b"" if b"\0" in start and not as_text(start) else start + file.read()
    return None
