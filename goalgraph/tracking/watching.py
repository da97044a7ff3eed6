"""The files whose change could be tampering, picked out quickly from very many."""

import fnmatch
import re
from collections.abc import Collection, Iterable
from functools import lru_cache
from itertools import takewhile

from goalgraph.rules.goal import Goal
from goalgraph.rules.tamper import GIT_FILES, GUIDES, RUNNER_CONFIG, TESTS, measuring_scripts, scripts_named
from goalgraph.workspace.folders import split

_WILD = re.compile(r"[*?\[\\]")


class Watched:
    """It picks all that the globs match and a little more, since it compares only their last part and fixed start."""

    def __init__(self, globs: Iterable[str]) -> None:
        names: dict[str, list[str]] = {}
        for glob in globs:
            if not glob.startswith("!"):
                start, name = _start_and_name(glob)
                names.setdefault(start, []).append(fnmatch.translate(name))
        self._matches = {start: re.compile("|".join(patterns)).match for start, patterns in names.items()}

    def among(self, folder: str, names: Collection[str]) -> Collection[str]:
        found: list[str] = []
        for start, matches in self._matches.items():
            if folder.startswith(start):
                if any(map(matches, folder[len(start) :].split("/")[:-1])):
                    return names
                found += filter(matches, names)
        return found

    def __contains__(self, path: str) -> bool:
        folder, name = split(path)
        return bool(self.among(folder, [name]))


def watched_by(goal: Goal | None) -> Watched:
    """The same object for as long as the goal's globs and checks stay the same."""
    if not goal:
        return _watched((), (), frozenset())
    checks = tuple(item["check"] for item in goal["checklist"] if item["check"])
    return _watched((*goal["protect"], *goal["watch"]), checks, frozenset(measuring_scripts(goal)))


@lru_cache(maxsize=64)
def _watched(globs: tuple[str, ...], checks: tuple[str, ...], measuring: frozenset[str]) -> Watched:
    scripts = [split(script)[1] for script in measuring.union(*map(scripts_named, checks))]
    return Watched(
        [*globs, *(it for it in scripts if it.strip(".*")), *GIT_FILES, *GUIDES, *TESTS, *RUNNER_CONFIG, ".gitignore"]
    )


def _start_and_name(glob: str) -> tuple[str, str]:
    *folders, name = glob.removeprefix("./").rstrip().strip("/").split("/")
    if name in ("", ".") or "[" in name or "\\" in name:
        name = "*"
    if glob != glob.rstrip():
        name += "*"
    fixed = takewhile(lambda part: not _WILD.search(part), folders)
    return "".join(f"{part}/" for part in fixed), name
