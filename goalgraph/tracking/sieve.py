"""Which of the names that a search meets are ignored."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

from goalgraph.halt import Halt
from goalgraph.tracking.ignoring import FixedRules, check_ignore, global_ignore_files, rules_in
from goalgraph.workspace.folders import top_of
from goalgraph.workspace.git import find_git_dirs, tracked_files

MARKS = frozenset({".git", ".gitignore"})
"""The names that a sieve must be told of."""


class Sieve:
    """It goes by the ignore files as they are, or else by `fixed`. Paths are relative to the workspace."""

    def __init__(self, root: str, fixed: FixedRules | None, halt: Halt) -> None:
        self._root, self._fixed, self._halt = Path(root), fixed, halt
        self._top = Path(top_of(str(self._root)))
        self._unread_repositories = {"": self._top} if self._top != self._root else {}
        self._tracked: set[str] = set()
        self._has_ignore_files = False
        self._rules = list(fixed.rules) if fixed else self._outer_rules()
        if not fixed and self._top != self._root:
            self._has_ignore_files = True
            if self.ignored_folders([f"../{self._root.name}"]):
                self._top = self._root  # rules that ignore the whole workspace say nothing about it

    def notice(self, folder: str, mark: str) -> None:
        """This folder, whose path ends in a slash, holds one of the `MARKS`."""
        if mark == ".gitignore":
            self._has_ignore_files = True
            return
        repository = self._root / folder
        self._unread_repositories[folder] = repository
        if folder and not self._fixed:
            self._rules += rules_in(f"{repository}/.git/info/exclude", f"/{repository.relative_to(self._top)}/")

    def ignored_files(self, paths: Sequence[str]) -> set[str]:
        return self._matching(paths, self._rules)

    def ignored_folders(self, paths: Sequence[str]) -> set[str]:
        """Under fixed rules git cannot see that they are folders, so the rules for folders lose their slash."""
        return self._matching(paths, [rule.rstrip().removesuffix("/") for rule in self._rules])

    def untracked(self, paths: Iterable[str]) -> list[str]:
        """The files that no repository tracks, and the folders in which none tracks anything."""
        while self._unread_repositories:
            folder, top = self._unread_repositories.popitem()
            found = {folder + name for name in tracked_files(top / ".git", top, self._root / folder, self._halt)}
            while found:
                self._tracked |= found
                found = {path.rpartition("/")[0] for path in found} - self._tracked
        return [path for path in paths if path not in self._tracked]

    def _outer_rules(self) -> list[str]:
        git_dirs = find_git_dirs(str(self._root))
        sources = global_ignore_files(self._top, git_dirs, self._halt)
        sources += [os.path.join(common, "info/exclude") for common in git_dirs[-1:]]
        return [rule for source in sources for rule in rules_in(source, "")]

    def _matching(self, paths: Sequence[str], rules: Sequence[str]) -> set[str]:
        if self._fixed and rules and paths:
            prefix = self._fixed.prefix
            with TemporaryDirectory() as empty:  # so that git finds no ignore file of today
                found = check_ignore((prefix + path for path in paths), rules, Path(empty), Path(empty), self._halt)
            return {path.removeprefix(prefix) for path in found}
        if not self._fixed and (rules or self._has_ignore_files):
            return set(check_ignore(paths, rules, self._top, self._root, self._halt))
        return set()
