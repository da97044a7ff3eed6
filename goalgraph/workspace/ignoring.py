"""Which files git would ignore, and snapshots therefore skip."""

import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from goalgraph.workspace.git import run_git
from goalgraph.workspace.scan import Manifest


class IgnoreRules:
    """Git is asked only about paths that are new, until an ignore file changes."""

    def __init__(self, root: Path, git_dirs: Sequence[str], own_git_dir: Path) -> None:
        self._root = root
        self._git_dirs = git_dirs
        self._own_git_dir = own_git_dir
        self._verdicts: dict[str, bool] = {}
        self._ignore_files: dict[str, str] = {}

    def verdicts(self, manifest: Manifest) -> Mapping[str, bool]:
        ignore_files = {path: found.digest for path, found in manifest.items() if path.endswith(".gitignore")}
        if ignore_files != self._ignore_files:
            self._verdicts, self._ignore_files = {}, ignore_files
        if new := manifest.keys() - self._verdicts.keys():
            of_git = {path for path in new if ".git" in path.lower().split("/")}
            ignored = of_git | self._ignored_among(new - of_git)
            self._verdicts |= {path: path in ignored for path in new}
        return self._verdicts

    def _ignored_among(self, paths: set[str]) -> set[str]:
        """By the rules of the repository around the workspace, unless those ignore the whole of it."""
        root = self._root
        top = next((folder for folder in (root, *root.parents) if (folder / ".git").exists()), root)
        ignored = self._matching(top if top == root or not self._matching(top, [f"../{root.name}"]) else root, paths)
        return ignored - self._tracked(top) if ignored and self._git_dirs else ignored

    def _matching(self, work_tree: Path, paths: Iterable[str]) -> set[str]:
        excludes = ["-c", f"core.excludesFile={self._git_dirs[-1]}/info/exclude"] if self._git_dirs else []
        git = [f"--git-dir={self._own_git_dir}", f"--work-tree={work_tree}", *excludes]
        feed = (os.fsencode(f"./{path}\0") for path in paths)
        listed = run_git(*git, "check-ignore", "--no-index", "--stdin", "-z", cwd=self._root, feed=feed, accept=(0, 1))
        return {os.fsdecode(path).removeprefix("./") for path in listed.split(b"\0")[:-1]}

    def _tracked(self, top: Path) -> set[str]:
        """The worker can write that repository's config, and fsmonitor is the one program that this could start."""
        git = [f"--git-dir={self._git_dirs[0]}", f"--work-tree={top}", "-c", "core.fsmonitor=false"]
        return set(map(os.fsdecode, run_git(*git, "ls-files", "-z", cwd=self._root, accept=(0, 128)).split(b"\0")))
