"""`read`, and loading a file as text."""

import hashlib
import os
from pathlib import Path

from pydantic import NonNegativeInt

from goalgraph.models.messages import RECORD_PREFIX
from goalgraph.rules.errors import Refused
from goalgraph.rules.evidence import digest
from goalgraph.rules.goal import Evidence
from goalgraph.rules.markers import UNREADABLE
from goalgraph.tools.formats import is_pdf, is_picture
from goalgraph.tools.paging import Page, Part, Request, page_of
from goalgraph.tools.reach import is_temporary, readable
from goalgraph.tools.seen import SeenFiles
from goalgraph.tools.tool import Result, ToolContext, tool
from goalgraph.workspace.files import Text, decode

MAX_TEXT_BYTES = 50_000_000
_PAGE_BYTES = 60_000
_MAX_CLEANED_CHARS = 2_000_000
_ONLY_IN_THE_COPY = "[This file is not in the workspace. A command of yours made it in the scratch copy.]\n"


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
    context: ToolContext,
    path: str,
    offset: NonNegativeInt = 1,
    limit: NonNegativeInt = 2000,
    column: NonNegativeInt = 1,
    encoding: str = "",
) -> Result:
    """Read a text file, picture, PDF or notebook, from line, page or cell `offset`. The number and tab before each
    line are not in the file."""
    # A byte for each token of the window is about a third of it.
    request = Request(offset, limit, min(_PAGE_BYTES, context.window or _PAGE_BYTES), column)
    if path.startswith(RECORD_PREFIX):
        return _read_record(context, path.removeprefix(RECORD_PREFIX), request)
    file = readable(context, path)
    made = _made_in_the_copy(context, file)
    result = _read_file(context, made or file, path, request, encoding)
    return result._replace(text=_ONLY_IN_THE_COPY + result.text) if made else result


def _made_in_the_copy(context: ToolContext, file: Path) -> Path | None:
    """The judge reads the workspace itself, but its commands leave their screenshots and reports in its copy."""
    if file.exists() or not file.is_relative_to(context.root):
        return None
    twin = Path(context.shell.sandbox.root, file.relative_to(context.root))
    return readable(context, str(twin)) if twin.is_file() else None


def _read_file(context: ToolContext, file: Path, path: str, request: Request, encoding: str) -> Result:
    data = load(file, path)
    looks = _looks_at(context, file, path, data)
    # What is shown of a document is not its bytes, so it does not let `write` replace them.
    if not encoding and (shown := _as_document(context, file, data, request)):
        is_evidence = shown.has_words or shown.pictures
        return Result(shown.text, False, looks if is_evidence else (), shown.pictures, text_is_evidence=shown.has_words)
    text = as_text(data, encoding)
    page = _clean_page(context, text.content if text else "", request)
    if context.role == "worker":
        _note_seen(SeenFiles(context), file, data, encoding, page)
    if not text:
        return Result(f"A binary file of {len(data):,} bytes.")
    return Result(page.text(numbered=True) + encoding_note(text, data), looks=looks, is_redacted=True)


def _as_document(context: ToolContext, file: Path, data: bytes, request: Request) -> Part | None:
    """Each reader is slow to import."""
    if is_picture(data):
        from goalgraph.tools.pictures import picture_in

        picture = picture_in(data, frame=max(request.offset, 1))
        return Part(picture.description, [picture.block], has_words=False)
    if is_pdf(data):
        from goalgraph.tools.pdfs import read_pdf

        return read_pdf(context, data, request)
    if file.suffix.lower() == ".ipynb":
        from goalgraph.tools.notebooks import read_notebook

        return read_notebook(context, data, request)
    return None


def _clean_page(context: ToolContext, content: str, request: Request) -> Page:
    """A known secret is looked for with the file's own line ends. Each line of one gets a marker, so numbers hold."""
    content = with_unix_line_ends(context.redact.known_values(content))
    page = page_of(without_secrets(context, content), request)
    return page._replace(body=context.redact(page.body))


def _note_seen(seen: SeenFiles, file: Path, data: bytes, encoding: str, page: Page) -> None:
    """A line that comes in pieces is followed like a file of its own, and is seen once all of them are."""
    lines = page.lines
    if page.piece:
        line = file / str(lines.start)
        seen.note_read(line, data, encoding, page.piece.columns, page.piece.length)
        lines = range(0) if seen.first_unseen_line(line, data) else lines
    seen.note_read(file, data, encoding, lines, page.total)


def _looks_at(context: ToolContext, file: Path, path: str, data: bytes) -> list[Evidence]:
    """Under the file's real name, and the one that it was asked for by."""
    look = file_evidence(context.root, file, data)
    if is_temporary(context, file):
        # Like a command's output, it holds for this judgment alone, and its going is no change to the work.
        return [look | {"kind": "command", "ref": f"read {path}", "files": {}}]
    if not file.is_relative_to(context.root):
        look |= {"ref": str(file), "files": {str(file): look["digest"]}}
        return [look, look | {"ref": path}]
    return [look, look | {"ref": os.path.relpath(os.path.join(context.root, path), context.root)}]


def _read_record(context: ToolContext, record_id: str, request: Request) -> Result:
    recorded = recorded_text(context, record_id)
    look = Evidence(kind="call", ref=record_id, digest=digest(recorded), files={})
    return Result(page_of(with_unix_line_ends(context.redact(recorded)), request).text(), looks=[look])


def recorded_text(context: ToolContext, record_id: str) -> str:
    if record_id.startswith("job-"):
        return context.jobs.get(record_id.removeprefix("job-")).log.read_text(errors="replace")
    if context.output_file(record_id).is_file():
        return context.output_file(record_id).read_text(errors="replace")
    if (entry := context.transcript.get(record_id)) and entry["kind"] == "result":
        return entry["text"]
    raise Refused(f"No result is recorded as {RECORD_PREFIX}{record_id}.")
