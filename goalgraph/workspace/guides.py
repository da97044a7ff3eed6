"""The files in which a project, or the user, tells agents how to work."""

import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from goalgraph.rules.tamper import GUIDES
from goalgraph.settings import config_file
from goalgraph.workspace.files import decode
from goalgraph.workspace.folders import top_of

_MAX_BYTES = 200_000


def users_guide() -> str:
    """The `AGENTS.md` beside the config file."""
    return as_guide(_content(config_file().with_name(GUIDES[0])))


def guides_down_to(root: str, content_of: Callable[[str], bytes | None]) -> dict[str, str]:
    """From the repository's top folder to the workspace, by their path from the workspace."""
    top = top_of(root)
    folders = [it for it in reversed([Path(root), *Path(root).parents]) if it.is_relative_to(top)]
    found = (guide_in(os.path.relpath(folder, root), content_of) for folder in folders)
    return dict(filter(None, found))


def guide_in(folder: str, content_of: Callable[[str], bytes | None]) -> tuple[str, str] | None:
    """A folder's first guide that holds any text, with its path."""
    for name in GUIDES:
        path = os.path.normpath(f"{folder}/{name}")
        if text := as_guide(content_of(path)):
            return path, text
    return None


def inside_the_project(root: str, path: str) -> bytes | None:
    """A link that leads elsewhere is not followed: a repository must not have the user's own files sent to a model."""
    file = Path(os.path.realpath(f"{root}/{path}"))
    return _content(file) if file.is_relative_to(top_of(root)) and ".git" not in file.parts else None


def as_guide(data: bytes | None) -> str:
    return "\n".join(decode(data[:_MAX_BYTES]).content.splitlines()).strip() if data else ""


def _content(file: Path) -> bytes | None:
    with suppress(OSError):
        if file.is_file():
            with file.open("rb") as source:
                return source.read(_MAX_BYTES)
    return None
