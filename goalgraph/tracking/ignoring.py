"""Which files git would ignore, by the repository's rules and the user's global ones."""

import os
import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from goalgraph.halt import Halt
from goalgraph.rules.tamper import matcher
from goalgraph.workspace.folders import Listings, split, top_of
from goalgraph.workspace.git import make_bare_repository, run_git, tracked_files

Names = Mapping[str, Collection[str]]
"""Files' names, by their folder."""


class FixedRules(NamedTuple):
    """The rules of one moment, which no later change to an ignore file moves."""

    prefix: str = ""
    """The workspace's path below the folder that the rules are written for."""
    rules: Sequence[str] = ()

    def ignore(self, path: str) -> bool:
        return matcher(self.rules)(self.prefix + path)


class IgnoreRules:
    """The rules as they stood at the last `refresh`. Where there are none, git is not asked."""

    def __init__(self, root: str, git_dirs: Sequence[str]) -> None:
        self._root = Path(root)
        self._git_dirs = git_dirs
        self._outer = [self._root, *self._root.parents]
        self._top = Path(top_of(root))
        self._global_files: list[str] | None = None
        self._sources: dict[str, str | None] = {}
        """Each file of rules. For one that git would not find by itself, the folder that it governs."""
        self._stamps: dict[str, tuple[int, int, int]] = {}

    def refresh(self, listings: Listings, halt: Halt, *, same_files: bool) -> bool:
        """Returns whether the rules have changed."""
        if not same_files:
            self._sources = self._find_sources(listings, halt)
        stamps = {}
        for source in self._sources:
            if os.access(source, os.R_OK):
                with suppress(OSError):
                    status = os.stat(source)
                    stamps[source] = (status.st_ino, status.st_size, status.st_ctime_ns)
        before, self._stamps = self._stamps, stamps
        return stamps != before

    def ignored_among(self, names: Names, halt: Halt) -> dict[str, set[str]]:
        """Git is asked about folders first, which settles most of a large ignored tree."""
        excludes = self._excludes()
        if not names or not (excludes or any(self._sources[source] is None for source in self._stamps)):
            return {}

        def matching(work_tree: Path, paths: Iterable[str]) -> list[str]:
            return check_ignore(paths, excludes, work_tree, self._root, halt)

        top = self._top
        if top != self._root and matching(top, [f"../{self._root.name}"]):
            top = self._root  # rules that ignore the whole workspace say nothing about it
        crowded = [folder[:-1] for folder in names if folder] if sum(map(len, names.values())) > 500 else []
        ignored = {f"{folder}/": set(names[f"{folder}/"]) for folder in matching(top, crowded)}
        others = [folder + name for folder in names.keys() - ignored.keys() for name in names[folder]]
        for folder, name in map(split, matching(top, others)):
            ignored.setdefault(folder, set()).add(name)
        if ignored:
            for folder, name in map(split, self._tracked(halt)):
                if folder in ignored:
                    ignored[folder].discard(name)
        return ignored

    def fixed(self) -> FixedRules:
        prefix = "" if self._root == self._top else f"{self._root.relative_to(self._top)}/"
        outer, inner = self._excludes(), list[str]()
        for source in sorted((it for it in self._stamps if self._sources[it] is None), key=len):
            folder = Path(source).parent
            governed = "" if folder == self._top else f"/{folder.relative_to(self._top)}/"
            (inner if folder.is_relative_to(self._root) else outer).extend(rules_in(source, governed))
        if prefix and matcher(outer)(prefix):
            outer = []  # rules that ignore the whole workspace say nothing about it
        return FixedRules(prefix, [*outer, *inner])

    def _find_sources(self, listings: Listings, halt: Halt) -> dict[str, str | None]:
        if self._global_files is None and any(listing.files for listing in listings.values()):
            self._global_files = global_ignore_files(self._top, self._git_dirs, halt)
        sources: dict[str, str | None] = dict.fromkeys(self._global_files or (), "")
        if self._git_dirs:
            sources[f"{self._git_dirs[-1]}/info/exclude"] = ""
        for outer in self._outer[1 : self._outer.index(self._top) + 1]:
            sources[f"{outer}/.gitignore"] = None
        for folder, listing in listings.items():
            if ".gitignore" in listing.files:
                sources[f"{self._root}/{folder}.gitignore"] = None
            if ".git" in listing.skipped:
                governed = (self._root / folder).relative_to(self._top)
                sources[f"{self._root}/{folder}.git/info/exclude"] = f"/{governed}/" if governed.parts else ""
        return sources

    def _excludes(self) -> list[str]:
        """The rules that git would not find by itself, as the top folder would spell them."""
        rules = []
        for source in self._stamps:
            governed = self._sources[source]
            if governed is not None:
                rules += rules_in(source, governed)
        return rules

    def _tracked(self, halt: Halt) -> list[str]:
        return tracked_files(self._git_dirs[0], self._top, self._root, halt) if self._git_dirs else []


def global_ignore_files(top: Path, git_dirs: Sequence[str], halt: Halt) -> list[str]:
    repository = [f"--git-dir={git_dirs[0]}"] if git_dirs else []
    command = [*repository, "config", "-z", "--path", "--get-all", "core.excludesFile"]
    named = run_git(*command, cwd=top, accept=(0, 1, 128), halt=halt, users_config=True)
    default = os.path.join(os.environ.get("XDG_CONFIG_HOME") or os.path.expanduser("~/.config"), "git/ignore")
    return [os.path.join(top, path) for path in os.fsdecode(named).split("\0")[:-1] or [default]]


def check_ignore(paths: Iterable[str], rules: Iterable[str], work_tree: Path, cwd: Path, halt: Halt) -> list[str]:
    """Those of the paths below `cwd` that these rules or the tree's `.gitignore` files match. No config is read."""
    feed = os.fsencode("".join(f"./{path}\0" for path in paths))
    if not feed:
        return []
    with TemporaryDirectory() as git_dir:
        make_bare_repository(Path(git_dir), "refs/heads/none")
        excludes = Path(git_dir, "excludes")
        excludes.write_bytes(os.fsencode("\n".join(rules)))
        git = [f"--git-dir={git_dir}", f"--work-tree={work_tree}", "-c", f"core.excludesFile={excludes}"]
        command = [*git, "check-ignore", "--no-index", "--stdin", "-z"]
        listed = run_git(*command, cwd=cwd, feed=[feed], accept=(0, 1), halt=halt)
    return [path[2:] for path in os.fsdecode(listed).split("\0")[:-1]]


def rules_in(source: str, folder: str) -> list[str]:
    """A file's rules for this folder, as the top folder would spell them."""
    if not (os.path.isfile(source) and os.access(source, os.R_OK)):
        return []
    lines = os.fsdecode(Path(source).read_bytes()).removeprefix("\ufeff").splitlines()
    return [_within(folder, line) for line in lines if line.strip() and not line.startswith("#")]


def _within(folder: str, rule: str) -> str:
    if not folder:
        return rule
    negation = "!" if rule.startswith("!") else ""
    rule = rule.removeprefix("!")
    anywhere = "" if "/" in rule.rstrip("/") else "**/"
    spelled_out = re.sub(r"[][*?\\]", r"\\\g<0>", folder)
    return f"{negation}{spelled_out}{anywhere}{rule.lstrip('/')}"
