"""`read`, and the judge's `diff`."""

import hashlib
import os
import re
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from pydantic import NonNegativeInt

from goalgraph.models.messages import RECORD_PREFIX
from goalgraph.rules.errors import Refused
from goalgraph.rules.evidence import digest
from goalgraph.rules.goal import Evidence
from goalgraph.rules.markers import UNREADABLE
from goalgraph.tools.seen import SeenFiles
from goalgraph.tools.tool import MAX_RESULT_CHARS, Result, ToolContext, tool
from goalgraph.workspace.files import Text, decode, file_digest, inside

MAX_TEXT_BYTES = 50_000_000
_LONGEST_LINE = 4_000
_LINE = re.compile(rf".{{0,{_LONGEST_LINE - 1}}}\n|.{{{_LONGEST_LINE}}}")
_LONG_LINE = re.compile(rf"^.{{{_LONGEST_LINE},}}", re.MULTILINE)
_MAX_CLEANED_CHARS = 2_000_000


def load(file: Path, path: str) -> bytes:
    if file.is_dir():
        raise Refused(f"{path} is a folder. Use `list` to see what it holds.")
    if not file.is_file():
        raise Refused(f"There is no file {path}. Use `list` or `glob` to see what exists.")
    if file.stat().st_size > MAX_TEXT_BYTES:
        raise Refused(f"{path} is over 50 MB. Use a command such as head, tail or sed on it.")
    return file.read_bytes()


def as_text(data: bytes, encoding: str = "", errors: str = "replace") -> Text | None:
    """None for a binary file. Only its start is decoded to tell."""
    try:
        if b"\0" in data[:8192] and "\0" in decode(data[:8192], encoding).content:
            return None
        return decode(data, encoding, errors)
    except LookupError:
        raise Refused(f"There is no encoding {encoding!r}. Give one such as utf-8, cp1252 or shift_jis.") from None


def encoding_note(text: Text, data: bytes) -> str:
    """A line for the result about a file that is not plain UTF-8, and nothing for one that is."""
    if text.content.encode(errors="replace") == data:
        return ""
    damage = f" {UNREADABLE} stands for a byte that is not valid there." if UNREADABLE in text.content else ""
    return f"\n[Not plain UTF-8: read as {text.encoding.lower()}.{damage} If that is wrong, read it with `encoding`.]"


def with_unix_line_ends(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n")


def without_secrets(context: ToolContext, content: str) -> str:
    """Before a part of it is picked, which may hold half a secret. Of a huge file, only that part is cleaned."""
    return context.redact(content) if len(content) <= _MAX_CLEANED_CHARS else content


def file_evidence(root: str, file: Path | str, data: bytes) -> Evidence:
    path, sha256 = os.path.relpath(file, root), hashlib.sha256(data).hexdigest()
    return Evidence(kind="file", ref=path, digest=sha256, files={path: sha256})


@tool()
def read(
    context: ToolContext, path: str, offset: NonNegativeInt = 1, limit: NonNegativeInt = 2000, encoding: str = ""
) -> Result:
    """Read a text file, from line `offset`."""
    if path.startswith(RECORD_PREFIX):
        recorded = _recorded(context, path.removeprefix(RECORD_PREFIX))
        look = Evidence(kind="call", ref=path.removeprefix(RECORD_PREFIX), digest=digest(recorded), files={})
        return Result(_page(context.redact(recorded), offset, limit).text, looks=[look])
    file = inside(context.root, path)
    data = load(file, path)
    look = file_evidence(context.root, file, data)
    looks = [look, look | {"ref": os.path.relpath(os.path.join(context.root, path), context.root)}]
    text = as_text(data, encoding)
    if text:
        page = _page(without_secrets(context, text.content), offset, limit)
    else:
        page = _Page(f"A binary file of {len(data):,} bytes.", 1, 1, 1)
    if context.role == "worker":
        SeenFiles(context).note_read(file, data, encoding, range(page.first, page.last + 1), page.total)
    return Result(page.text + (encoding_note(text, data) if text else ""), looks=looks if text else ())


@tool()
def diff(context: ToolContext, path: str = ".", offset: NonNegativeInt = 1) -> Result:
    """Show what the goal changed in a file or folder, from line `offset` of the diff."""
    assert context.diff_of
    name = os.path.relpath(os.path.join(context.root, path), context.root)
    patch = context.diff_of(name)
    if not patch:
        raise Refused(f"The goal has changed nothing in {path}.")
    sha256 = file_digest(os.path.join(context.root, name))
    look = Evidence(kind="diff", ref=name, digest=digest(patch), files={name: sha256} if sha256 else {})
    return Result(_page(patch, offset, 0).text, looks=[look] if "\n@@" in patch else ())


def _recorded(context: ToolContext, record_id: str) -> str:
    if record_id.startswith("job-"):
        return context.jobs.get(record_id.removeprefix("job-")).log.read_text(errors="replace")
    if context.output_file(record_id).is_file():
        return context.output_file(record_id).read_text(errors="replace")
    if (entry := context.transcript.get(record_id)) and entry["kind"] == "result":
        return entry["text"]
    raise Refused(f"No result is recorded as {RECORD_PREFIX}{record_id}.")


class _Page(NamedTuple):
    text: str
    first: int
    last: int
    total: int


def _page(text: str, offset: int, limit: int) -> _Page:
    """A very long line counts as several, so that every part of a file can be reached."""
    if not text:
        return _Page("(empty)", 1, 1, 1)
    text = with_unix_line_ends(text).removesuffix("\n") + "\n"
    total = text.count("\n") + sum(len(line[0]) // _LONGEST_LINE for line in _LONG_LINE.finditer(text))
    if (start := max(offset, 1) - 1) >= total:
        raise Refused(f"It has only {total} lines.")
    lines, size = [], 0
    for line in islice(_LINE.finditer(text), start, min(total, start + (limit or total))):
        if (size := size + len(line[0])) > MAX_RESULT_CHARS:
            break
        lines.append(line[0])
    end = start + len(lines)
    more = f"\n[Lines {start + 1}-{end} of {total}. Go on with offset={end + 1}.]" if end < total else ""
    return _Page("".join(lines).removesuffix("\n") + more, start + 1, end, total)
