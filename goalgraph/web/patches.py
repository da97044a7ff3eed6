"""Git's patch as a list of files."""

import codecs
import re
from typing import Literal, TypedDict

from goalgraph.rules.goal import Goal
from goalgraph.rules.tamper import waiver

Change = Literal["added", "deleted", "renamed", "changed"]

_CHANGES: dict[str, Change] = {"new file mode": "added", "deleted file mode": "deleted", "rename from": "renamed"}
_WORTH_SHOWING = ("rename from", "old mode", "new mode", "Binary files")


class Mark(TypedDict):
    """Why a file needs a closer look."""

    kind: Literal["protected", "flagged", "accepted", "waived"]
    why: str


class FilePatch(TypedDict):
    path: str
    change: Change
    added: int
    removed: int
    notes: list[str]
    hunks: str
    marks: list[Mark]


def split_patch(patch: str, goal: Goal) -> tuple[list[str], list[FilePatch]]:
    """The comments before the first file, and the files, the marked ones first."""
    comments, *parts = re.split(r"(?m)^diff --git ", patch)
    files = sorted((_file(part, goal) for part in parts), key=lambda file: not file["marks"])
    return [line.removeprefix("# ") for line in comments.splitlines()], files


def _file(part: str, goal: Goal) -> FilePatch:
    head, start, rest = part.partition("\n@@")
    names, *facts = head.split("\n")
    path, hunks = _path(names, facts), f"{start}{rest}".strip("\n")
    return FilePatch(
        path=path,
        change=next((change for words, change in _CHANGES.items() if f"\n{words} " in head), "changed"),
        added=hunks.count("\n+"),
        removed=hunks.count("\n-"),
        notes=[fact for fact in facts if fact.startswith(_WORTH_SHOWING)],
        hunks=hunks,
        marks=_marks(path, goal),
    )


def _path(names: str, facts: list[str]) -> str:
    """Unless the file was renamed, `names` is `a/PATH b/PATH`, whatever spaces the path has."""
    for fact in facts:
        if fact.startswith("rename to "):
            return _unquoted(fact.removeprefix("rename to "))
    return _unquoted(names[len(names) // 2 + 1 :]).removeprefix("b/")


def _unquoted(name: str) -> str:
    """Git writes an unusual name as a C string."""
    if not (name.startswith('"') and name.endswith('"')):
        return name
    return codecs.decode(name[1:-1].encode(), "unicode_escape").encode("latin-1").decode(errors="replace")


def _marks(path: str, goal: Goal) -> list[Mark]:
    marks = []
    if path in goal["tampered"]:
        marks.append(Mark(kind="protected", why="This file is protected, and was changed."))
    for flag in goal["flagged"]:
        if flag["path"] == path:
            marks.append(Mark(kind="flagged", why=f"Flagged: {flag['why']}."))
            if flag["accepted"]:
                marks.append(Mark(kind="accepted", why=f"The judge accepted it: {flag['accepted']}"))
    if goal["waived_paths"] and waiver(goal, goal["waived_paths"])(path):
        marks.append(Mark(kind="waived", why="You waived its protection."))
    return marks
