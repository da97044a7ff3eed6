"""`write` and `edit`, and telling afterwards whether one took effect."""

import json
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

from goalgraph.rules.errors import Refused
from goalgraph.rules.markers import SECRET, UNREADABLE, refuse_new_markers
from goalgraph.tools.editing.changes import show_changes
from goalgraph.tools.editing.line_ends import name_of_line_ends, with_line_ends_of
from goalgraph.tools.editing.listings import refuse_copied_listing
from goalgraph.tools.editing.replacing import Draft
from goalgraph.tools.editing.text_file import STRAY_BYTE, TextFile, text_file
from goalgraph.tools.reading import encoding_note, load
from goalgraph.tools.seen import Seen, SeenFiles
from goalgraph.tools.tool import Tool, ToolContext, tool
from goalgraph.workspace.files import Text, draft_of, file_digest, inside, write_atomically

# Told only of a "path", a weak model invents an absolute one.
_FileName = Annotated[str, Field(description="The file's name, such as notes.txt or src/app.py")]


class _Edit(BaseModel):  # a docstring would be sent in every request
    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)

    old: str
    new: str
    replace_all: bool | None = None


# Some models send a list as a string of JSON.
_Edits = Annotated[Sequence[_Edit], BeforeValidator(lambda it: json.loads(it or "[]") if isinstance(it, str) else it)]


@tool(effect="writes a file")
def write(context: ToolContext, path: _FileName, content: str) -> str:
    """Create or replace a file, making its folders."""
    file = inside(context.root, path)
    if file.is_dir() or path.endswith("/"):
        raise Refused(f"{path} is a folder. Give a file's path; to make a folder, run mkdir with `bash`.")
    if file.exists() and not file.is_file():
        raise Refused(f"{path} is not a regular file.")
    if in_the_way := [folder.name for folder in file.parents if folder.exists() and not folder.is_dir()]:
        raise Refused(f"{in_the_way[0]} is a file, so nothing can be written under it.")
    old_data = load(file, path) if file.exists() else b""
    files = SeenFiles(context)
    seen = files.of(file, old_data) if old_data else Seen()
    old = (text_file(old_data, seen.encoding) if old_data else None) or TextFile()
    fitted = with_line_ends_of(old.content, content)
    data = old.encode(fitted, path)
    if old_data not in (b"", data):
        _refuse_unless_seen(files, seen, path)
        if context.redact(old.content).count(SECRET) > old.content.count(SECRET):
            raise Refused(f"{path} holds secrets that you were not shown, and they would be lost. Use `edit`.")
    refuse_new_markers(content, old.content)
    refuse_copied_listing(content, path, old.content)
    if UNREADABLE in content and UNREADABLE not in old.content and STRAY_BYTE.search(old.content):
        raise Refused(f"{UNREADABLE} only stands for a byte that could not be shown. Use `edit` around it.")
    write_atomically(file, data, under=context.root)
    files.note_written(file, data, old.encoding)
    return f"Wrote {path}.{_what_was_kept(old, content, fitted)}"


def _refuse_unless_seen(files: SeenFiles, seen: Seen, path: str) -> None:
    if seen.has_changed:
        raise Refused(f"{path} has changed since you saw it. Read it again, and keep what is new in it.")
    if not seen.is_known:
        raise Refused(f"{path} exists, and you have not read it. Read it first, or use `edit`.")
    if line := seen.first_unseen_line:
        raise Refused(f"You have not seen all of {path}. Read the rest with offset={line}, or use `edit`.")
    if files.is_from_this_reply(seen):
        raise Refused(f"You had not yet seen the read of {path}. Look at it, keep what is new, and write again.")


def _what_was_kept(old: TextFile, given: str, fitted: str) -> str:
    """The worker may have meant to change just that."""
    kept = []
    if fitted != given:
        kept.append(f"{name_of_line_ends(old.content)} line ends")
    if old.has_mark:
        kept.append("byte-order mark")
    if old.encoding != "utf-8":
        kept.append(f"{old.encoding} encoding")
    return f" It keeps its {', '.join(kept)}; only a command changes that." if kept else ""


@tool(effect="writes a file")
def edit(
    context: ToolContext,
    path: str,
    old: str | None = None,
    new: str | None = None,
    replace_all: bool = False,
    edits: _Edits = (),
) -> str:
    """Replace the one occurrence of `old` in a file with `new`. Or give several `edits`."""
    edits = _edits_given(old, new, edits)
    file = inside(context.root, path)
    data = load(file, path)
    files = SeenFiles(context)
    seen = files.of(file, data)
    text = _editable(data, seen, path)
    draft = _drafted(context, path, text, edits, replace_all)
    if draft.content == text.content:
        return f"{path} is unchanged: the new text is the same as the old. Only a command changes line ends."
    edited = text.encode(draft.content, path)
    write_atomically(file, edited, under=context.root)
    files.note_edited(file, seen, edited, text.encoding)
    places = f" in {draft.replacements} places" if draft.replacements > 1 else ""
    changes = show_changes(draft.content, draft.changes, context.redact)
    guess = "" if text.has_mark else encoding_note(Text(text.content, text.encoding), data)
    return f"Edited {path}{places}:\n{changes}{guess}"


def _editable(data: bytes, seen: Seen, path: str) -> TextFile:
    text = text_file(data, seen.encoding)
    if not text or not text.gives_back(data):
        raise Refused(f"{path} is not text that can be edited without changing other bytes. Use a command.")
    return text


def _drafted(context: ToolContext, path: str, text: TextFile, edits: Sequence[_Edit], replace_all: bool) -> Draft:
    draft = Draft(path, text.content, context.redact)
    for number, it in enumerate(edits, 1):
        try:
            draft.replace(it.old, it.new, everywhere=replace_all if it.replace_all is None else it.replace_all)
            text.encode(it.new, path)
        except Refused as refusal:
            which = f"Edit {number} of {len(edits)} failed, so none was made. " if len(edits) > 1 else ""
            raise Refused(f"{which}{refusal}") from None
    return draft


def _edits_given(old: str | None, new: str | None, edits: Sequence[_Edit]) -> Sequence[_Edit]:
    """Some models fill in every argument, so empty ones beside the others mean nothing."""
    if edits and (old or new):
        raise Refused("Give `old` and `new`, or `edits`, but not both.")
    if edits:
        return edits
    if old is None or new is None:
        raise Refused(f"`{'old' if old is None else 'new'}` is missing. Call it as edit(path, old, new).")
    return [_Edit(old=old, new=new)]


def foresee(context: ToolContext, writer: Tool, arguments: Mapping[str, Any]) -> tuple[str | None, str]:
    """A file's text before this `write` or `edit`, if it exists, and after it. Raises Refused if that is not known."""
    given = dict(writer.parse(arguments))
    path, file = given["path"], inside(context.root, given["path"])
    if writer is write and not file.exists():
        return None, given["content"]
    data = load(file, path)
    seen = SeenFiles(context).of(file, data)
    if writer is edit:
        text, edits = _editable(data, seen, path), _edits_given(given["old"], given["new"], given["edits"])
        return text.content, _drafted(context, path, text, edits, given["replace_all"]).content
    old = text_file(data, seen.encoding) if data else TextFile()
    if not old:
        raise Refused(f"{path} is a binary file, and all of it would be replaced.")
    return old.content, with_line_ends_of(old.content, given["content"])


def target_digest(root: str, arguments: Mapping[str, Any]) -> str:
    with suppress(ValueError):
        return file_digest(inside(root, str(arguments["path"]))) or "absent"
    return "absent"


def settle_by_looking(root: str, arguments: Mapping[str, Any], digest_before: str) -> str:
    """The result of a write or an edit that a crash cut off. Both are atomic, so the file tells."""
    with suppress(ValueError, OSError):
        draft_of(inside(root, str(arguments["path"]))).unlink()
    if target_digest(root, arguments) == digest_before:
        return f"The process was stopped, and {arguments['path']} is as it was before this call."
    return f"The process was stopped, but this call took effect: {arguments['path']} has changed."
