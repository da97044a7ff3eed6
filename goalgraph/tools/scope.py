"""The files that `grep`, `glob` and `list` look at, and what they leave out."""

import os
import re
from collections.abc import Callable
from itertools import takewhile
from pathlib import Path
from typing import NamedTuple

from goalgraph.rules.errors import Refused
from goalgraph.rules.tamper import matcher
from goalgraph.rules.text import some
from goalgraph.tools.reach import searchable
from goalgraph.tools.tool import ToolContext
from goalgraph.tracking.sieve import MARKS, Sieve
from goalgraph.tracking.unignored import walk_unignored
from goalgraph.workspace.folders import CACHES, entries_of

_MAX_NAMED = 8
_CHOICE = re.compile(r"\{([^{}]*,[^{}]*)\}")


class Scope(NamedTuple):
    """Names as a model is shown them, in order. A folder's ends in a slash."""

    names: list[str]
    left_out: list[str]

    @property
    def note(self) -> str:
        """A line for the result, if more than caches was left out. What is nearest the top comes first."""
        if all(Path(it).name in CACHES for it in self.left_out):
            return ""
        ranked = sorted(self.left_out, key=lambda it: (Path(it).name in CACHES, it[:-1].count("/"), it[-1] != "/", it))
        return f"\n[Left out as ignored: {some(ranked, _MAX_NAMED)}. Set include_ignored, or give one as the path.]"


def files_below(context: ToolContext, path: str, glob: str, include_ignored: bool) -> Scope:
    """Everything but folders. Links are not followed."""
    start = searchable(context, path)
    if not start.exists():
        raise Refused(f"There is no file or folder {path}.")
    glob = glob.removeprefix(f"{start}/").removeprefix(f"{context.root}/").removeprefix("./")
    if not start.is_dir():
        return Scope([prefix_of(context, start.parent) + start.name] if _matcher(glob, "")(start.name) else [], [])
    wanted = _matcher(glob, prefix_of(context, start))
    folder = prefix_of(context, _named_by(glob, start))
    sieve = None if include_ignored else _sieve(context, folder)
    return Scope(*walk_unignored(context.root, folder, sieve, wanted, context.halt))


def entries_in(context: ToolContext, folder: Path, include_ignored: bool) -> Scope:
    """One folder's own names."""
    prefix, entries = prefix_of(context, folder), list(os.scandir(folder))
    sieve = None if include_ignored else _sieve(context, prefix)
    ignored = set(sieve.untracked(_ignored_entries(sieve, prefix, entries))) if sieve else set()
    scope = Scope([], [])
    for entry in entries:
        names = scope.left_out if prefix + entry.name in ignored else scope.names
        names.append(entry.name + "/" * os.path.isdir(entry))
    return Scope(sorted(scope.names), [prefix + name for name in scope.left_out])


def prefix_of(context: ToolContext, folder: Path) -> str:
    """What the names of a folder's entries start with."""
    return os.path.join(folder, "").removeprefix(os.path.join(context.root, ""))


def _sieve(context: ToolContext, folder: str) -> Sieve | None:
    """None where no rule applies: outside the workspace, and in an ignored folder that was asked for by name."""
    if os.path.isabs(folder):
        return None
    sieve = Sieve(context.root, context.ignore_rules, context.halt)
    for outer in (*reversed(Path(folder).parents), Path(folder)):
        for mark in MARKS:
            if os.path.exists(Path(context.root, outer, mark)):
                sieve.notice(prefix_of(context, context.root / outer), mark)
    if not folder:
        return sieve
    entries = entries_of(os.path.join(context.root, folder))
    return None if len(_ignored_entries(sieve, folder, entries)) == len(entries) else sieve


def _ignored_entries(sieve: Sieve, folder: str, entries: list[os.DirEntry[str]]) -> set[str]:
    folders = [folder + it.name for it in entries if it.is_dir(follow_symlinks=False)]
    files = [folder + it.name for it in entries if not it.is_dir(follow_symlinks=False)]
    return sieve.ignored_folders(folders) | sieve.ignored_files(files)


def _matcher(glob: str, folder: str) -> Callable[[str], bool]:
    """For the names below a folder. A glob may also spell the folder out, and a leading `!` turns it round."""
    if not glob:
        return lambda name: True
    is_negated = glob.startswith("!")
    globs = _expanded(glob.removeprefix("!"))
    matches = matcher([*globs, *(f"/{it.removeprefix(folder)}" for it in globs if folder and it.startswith(folder))])
    return lambda name: matches(name.removeprefix(folder)) != is_negated


def _expanded(glob: str) -> list[str]:
    """`*.{js,ts}` stands for two globs."""
    choice = _CHOICE.search(glob)
    if not choice:
        return [glob]
    before, after = glob[: choice.start()], glob[choice.end() :]
    return [it for option in choice[1].split(",") for it in _expanded(before + option + after)]


def _named_by(glob: str, start: Path) -> Path:
    """The folder that a glob such as `build/*.js` spells out, which counts as asked for by name."""
    parts = takewhile(lambda part: not re.search(r"[*?[{!\\]|^\.\.$", part), glob.strip("/").split("/")[:-1])
    folder = start.joinpath(*parts)
    return folder if os.path.isdir(folder) and os.path.realpath(folder) == str(folder) else start
