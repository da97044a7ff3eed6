"""`grep`, `glob`, and the judge's search of recorded calls."""

import os
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

import regex

from goalgraph.halt import Halt
from goalgraph.models.messages import RECORD_PREFIX
from goalgraph.rules.errors import Refused
from goalgraph.rules.evidence import NO_MATCHES, digest
from goalgraph.rules.goal import Evidence
from goalgraph.rules.tamper import matcher
from goalgraph.rules.text import clip, one_line, some
from goalgraph.store.database import to_json
from goalgraph.tools.reading import (
    MAX_TEXT_BYTES,
    as_text,
    encoding_note,
    file_evidence,
    with_unix_line_ends,
    without_secrets,
)
from goalgraph.tools.tool import MAX_RESULT_CHARS, Result, ToolContext, tool
from goalgraph.workspace.files import inside
from goalgraph.workspace.folders import walk

_MAX_MATCHES = 100
_LONGEST_SECRET = 5_000
_MAX_PATHS = 300
_MAX_CALLS = 10
_MATCH_SECONDS = 5
_EVERY_LINE = regex.compile("^", regex.MULTILINE)
_LOOKS_PAST_ITS_LINE = regex.compile(r"\(\?[^:i]|\[\^|\\[AZzDW]")


@tool()
def grep(context: ToolContext, pattern: str, path: str = ".") -> Result:
    """Search files for a regular expression."""
    expression = _compiled(pattern)
    found: list[str] = []
    looks, skipped, guessed = [], [], []
    for name, location in sorted(_files(context, path, links=False)):
        context.halt.check()
        if (data := _searchable(location)) is None:
            skipped.append(name)
        elif data and (text := as_text(data)):
            content = with_unix_line_ends(text.content)
            if "PRIVATE KEY" in content:  # only its heading tells what the lines of a key are
                content = without_secrets(context, content)
            hits = _matching_lines(expression, content, context.halt)
            room = _MAX_MATCHES + 1 - len(found)
            if lines := [f"{name}:{n}:{_shown(context, line)}" for n, line in islice(hits, room)]:
                found += lines
                looks.append(file_evidence(context.root, location, data))
                if encoding_note(text, data):
                    guessed.append(f"{name} as {text.encoding.lower()}")
        if len(found) > _MAX_MATCHES:
            found[-1] = "[More matches follow. Narrow the pattern or the path.]"
            break
    shown = clip("\n".join(found), MAX_RESULT_CHARS) or NO_MATCHES
    if guessed:
        shown += f"\n[Not plain UTF-8: read {some(guessed)}.]"
    if skipped:
        shown += f"\n[Not searched, since over 50 MB or unreadable: {some(skipped)}. Use a command.]"
    files = {name: sha256 for look in looks for name, sha256 in look["files"].items()}
    return Result(shown, looks=[Evidence(kind="search", ref=pattern, digest=digest(shown), files=files), *looks])


@tool()
def glob(context: ToolContext, pattern: str, path: str = ".") -> Result:
    """Find files by name, such as *.py or src/**/test_*."""
    matches, folder = matcher([pattern.removeprefix(f"{context.root}/")]), _prefix(context, inside(context.root, path))
    names = sorted(name for name, _ in _files(context, path, links=True) if matches(name.removeprefix(folder)))
    more = [f"[{len(names) - _MAX_PATHS:,} more. Narrow the pattern.]"] if len(names) > _MAX_PATHS else []
    shown = "\n".join([*names[:_MAX_PATHS], *more]) or NO_MATCHES
    return Result(shown, looks=[Evidence(kind="listing", ref=pattern, digest=digest(shown), files={})])


@tool()
def search_calls(context: ToolContext, pattern: str) -> Result:
    """Search the worker's recorded tool calls and their results, newest first, for a regular expression."""
    expression, results, found = _compiled(pattern), {}, {}
    for entry in context.transcript.newest_first():
        context.halt.check()
        if entry["kind"] == "result":
            results[entry["id"]] = entry["text"]
        for call in entry.get("calls", []):
            made, result = f"{call['tool']} {to_json(call['arguments'])}", results.pop(call["id"], "(no result)")
            if _search(expression, f"{made}\n{result}"):
                found[call["id"]] = f"{RECORD_PREFIX}{call['id']} {one_line(made, 400)}\n{clip(result, 1200)}"
        if len(found) >= _MAX_CALLS:
            break
    shown = clip("\n\n".join(found.values()), MAX_RESULT_CHARS) or NO_MATCHES
    cited = {pattern: shown, **found}
    return Result(
        shown, looks=[Evidence(kind="call", ref=ref, digest=digest(it), files={}) for ref, it in cited.items()]
    )


def _shown(context: ToolContext, line: str) -> str:
    """Secrets go before the line is cut, since half of one could not be told."""
    return context.redact(line[:_LONGEST_SECRET])[:300]


def _files(context: ToolContext, path: str, *, links: bool) -> Iterator[tuple[str, str]]:
    """Each file's name in the workspace, and where it is."""
    start = inside(context.root, path)
    if not start.exists():
        raise Refused(f"There is no file or folder {path}.")
    if start.is_file():
        yield os.path.relpath(start, context.root), str(start)
    for name, entry in walk(str(start), _prefix(context, start)):
        context.halt.check()
        if links or entry.is_file(follow_symlinks=False):
            yield name, entry.path


def _prefix(context: ToolContext, folder: Path) -> str:
    return "" if str(folder) == context.root else f"{folder.relative_to(context.root)}/"


def _compiled(pattern: str) -> regex.Pattern[str]:
    try:
        return regex.compile(pattern, regex.MULTILINE)
    except regex.error as problem:
        raise Refused(f"Not a valid regular expression: {problem}. Escape special characters with \\.") from None


def _searchable(location: str) -> bytes | None:
    with suppress(OSError), open(location, "rb", buffering=0) as file:
        if os.fstat(file.fileno()).st_size <= MAX_TEXT_BYTES:
            return file.read()
    return None


def _matching_lines(expression: regex.Pattern[str], text: str, halt: Halt) -> Iterator[tuple[int, str]]:
    """Where that is sound, the whole text is searched for candidates, which is far quicker than each line."""
    candidates = _EVERY_LINE if _LOOKS_PAST_ITS_LINE.search(expression.pattern) else expression
    text, position, number = text.removesuffix("\n"), 0, 0
    while position <= len(text) and (match := _search(candidates, text, position)):
        halt.check()
        start = text.rfind("\n", 0, match.start()) + 1
        number += text.count("\n", position, start) + 1
        position = text.find("\n", start) + 1 or len(text) + 1
        if _search(expression, line := text[start : position - 1]):
            yield number, line


def _search(expression: regex.Pattern[str], text: str, position: int = 0) -> regex.Match[str] | None:
    try:
        return expression.search(text, position, timeout=_MATCH_SECONDS, concurrent=True)
    except TimeoutError:
        raise Refused("The pattern takes too long to match. Simplify it.") from None
