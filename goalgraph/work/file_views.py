"""Which calls of a conversation make up the worker's view of the files that it is using."""

import os
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from langchain_core.messages import ToolMessage

from goalgraph.models.content import pictures_of
from goalgraph.models.messages import RECORD_PREFIX, Call

MOST_CHARS = 240_000
"""Above the 25 files or so of one ordinary task, and far below a large window."""
_MOST_CALLS = 160
_SHARE_LEFT = 0.6
"""What stays once a limit is passed, so that the next masking is far off."""
_MOVED_ON_CHARS = 20_000
"""Once a turn has opened this much of other files, it has moved on from those of the turns before.

They stay even then if they are no more than this, or if the message that began the turn names them."""
_IDLE_MASKINGS = 12
_PICTURE_CHARS = 20_000
_PART = re.compile(r"\n\[(Lines|Pages|Cells|Line \d+ of \d+, characters) (\d+)-(\d+) of \d+\.")
"""The note that closes a part of a file."""
_PRINTS = re.compile(r"(?:^|[;&(\n]) *(?:cat|nl|head|tail|sed -n) ([^|;&<>\n]*)")


class Use(NamedTuple):
    """A call whose result the worker still sees whole."""

    call: Call
    result: ToolMessage
    is_in_this_turn: bool

    @property
    def chars(self) -> int:
        return len(self.result.text) + len(str(self.call.arguments)) + _PICTURE_CHARS * len(pictures_of(self.result))


@dataclass
class _View:
    """One file's calls, newest first: back to its last whole read or write, without parts that were read again."""

    name: str
    uses: list[Use] = field(default_factory=list)
    chars: int = 0
    is_whole: bool = False
    parts: list[tuple[str, int, int]] = field(default_factory=list)

    def take_earlier(self, use: Use) -> None:
        if self.is_whole:
            return
        found = _PART.search(use.result.text) if use.call.name == "read" else None
        if found:
            unit, first, last = found[1], int(found[2]), int(found[3])
            if any(unit == later and start <= first and last <= end for later, start, end in self.parts):
                return
            self.parts.append((unit, first, last))
        self.is_whole = use.call.name != "edit" and not found
        self.uses.append(use)
        self.chars += use.chars

    def take_print(self, use: Use) -> None:
        if not self.is_whole and not any(it.call.arguments == use.call.arguments for it in self.uses):
            self.uses.append(use)
            self.chars += use.chars


def views_in_use(
    uses: Sequence[Use], opening: str, root: str, most_chars: int, ages: Mapping[str, int]
) -> tuple[set[str], bool]:
    """The ids of the calls to keep, and whether a limit was passed. `ages` counts the maskings that each outlasted."""
    views = [view for view in _views(uses, root) if ages.get(view.uses[0].call.record_id, 0) < _IDLE_MASKINGS]
    current = [view for view in views if view.uses[0].is_in_this_turn]
    opened = sum(view.chars for view in current if view.uses[-1].is_in_this_turn)
    earlier = views[len(current) :]
    if min(opened, sum(view.chars for view in earlier)) > _MOVED_ON_CHARS:
        views = [*current, *(view for view in earlier if view.name in opening)]
    is_over = sum(view.chars for view in views) > most_chars or sum(len(view.uses) for view in views) > _MOST_CALLS
    if is_over:
        views = _first_within(views, most_chars * _SHARE_LEFT, _MOST_CALLS * _SHARE_LEFT)
    return {use.call.record_id for view in views for use in view.uses}, is_over


def file_of(call: Call, root: str) -> str | None:
    """The file that a call reads or changes, if it is that kind of call."""
    path = call.arguments.get("path") if call.name in ("read", "write", "edit") else None
    if not isinstance(path, str) or path.startswith(RECORD_PREFIX):
        return None
    return os.path.normpath(os.path.join(root, path))


def _views(uses: Sequence[Use], root: str) -> list[_View]:
    """The most recently used first."""
    views: dict[str, _View] = {}
    files = [file_of(use.call, root) for use in uses]
    for use, file in zip(reversed(uses), reversed(files), strict=True):
        if file and use.result.status != "error":
            views.setdefault(file, _View(os.path.basename(file))).take_earlier(use)
        elif printed := next((it for it in _printed_by(use.call, root) if it in files), None):
            views.setdefault(printed, _View(os.path.basename(printed))).take_print(use)
    return list(views.values())


def _printed_by(call: Call, root: str) -> list[str]:
    """Models often read with `cat` or `sed -n`. That counts as a view of a file that the file tools use too."""
    if call.name != "bash":
        return []
    words = " ".join(_PRINTS.findall(str(call.arguments.get("command")))).split()
    return [os.path.normpath(os.path.join(root, word.strip("'\""))) for word in words]


def _first_within(views: Iterable[_View], chars: float, calls: float) -> list[_View]:
    fitting = []
    for view in views:
        if view.chars <= chars and len(view.uses) <= calls:
            fitting.append(view)
            chars, calls = chars - view.chars, calls - len(view.uses)
    return fitting
