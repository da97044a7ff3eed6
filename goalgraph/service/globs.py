"""Trying `protect` on a folder before any goal is set there."""

from collections.abc import Sequence

from goalgraph.graph.inputs import checked_input
from goalgraph.halt import Halt
from goalgraph.redaction import Redactor
from goalgraph.rules.tamper import GIT_FILES, matching_nothing
from goalgraph.runtime.options import checked_workspace
from goalgraph.settings import Settings, parsed
from goalgraph.tracking.scan import Scanner
from goalgraph.tracking.watching import Watched
from goalgraph.workspace.git import find_git_dirs
from goalgraph.workspace.protecting import protecting_globs


def unmatched_globs(settings: Settings, folder: str, globs: Sequence[str]) -> list[str]:
    """As they were typed. They take the way that a goal's globs take, up to its first scan."""
    root = checked_workspace(settings, parsed({"workspace": folder.strip() or settings.workspace or "."})["workspace"])
    if not globs:
        return []
    checked = checked_input({"objective": "-", "protect": list(globs)}, Redactor(), nested=False)["protect"]
    anchored = protecting_globs(root, checked)
    files = Scanner(root, find_git_dirs(root)).scan(Watched([*anchored, *GIT_FILES]), Halt())
    return [typed for typed, glob in zip(globs, anchored, strict=False) if matching_nothing([glob], files)]
