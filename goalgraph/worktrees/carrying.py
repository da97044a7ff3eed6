"""Copying into a new worktree what no commit brings: secret files, submodules, and the files that `copy` names."""

import os
import shutil
from collections.abc import Collection, Iterable, Iterator, Sequence
from glob import glob

from goalgraph.rules.errors import Refused
from goalgraph.workspace.credentials import is_within
from goalgraph.workspace.folders import entries_of, walk


def files_to_copy(patterns: Sequence[str], folder: str, top: str, *, must_match: bool) -> list[str]:
    """By their paths from the top of the checkout. A pattern is read from the folder that the user named."""
    paths = []
    for pattern in patterns:
        spelled = os.path.expanduser(pattern)
        is_literal = os.path.lexists(os.path.join(folder, spelled))
        found = [spelled] if is_literal else glob(spelled, root_dir=folder, recursive=True, include_hidden=True)
        if must_match and not found:
            raise Refused(f"copy names {pattern}, which matches nothing in {folder}.")
        for location in (os.path.normpath(os.path.join(folder, name)) for name in found):
            if location == top or not is_within(location, [top]):
                raise Refused(f"copy names {pattern}, which is not inside the repository {top}.")
            paths.append(os.path.relpath(location, top))
    return [path for path in dict.fromkeys(paths) if ".git" not in path.split("/")]


def untracked_parts(paths: Iterable[str], top: str, tracked: Collection[str]) -> Iterator[str]:
    """A folder stays whole unless git tracks something in it."""
    for path in paths:
        if path in tracked:
            continue
        if os.path.isdir(f"{top}/{path}") and any(it.startswith(f"{path}/") for it in tracked):
            yield from untracked_parts((f"{path}/{it.name}" for it in entries_of(f"{top}/{path}")), top, tracked)
        else:
            yield path


def carry_submodule(path: str, top: str, root: str) -> None:
    """Its files, without its repository."""
    for inner, entry in walk(f"{top}/{path}", f"{path}/"):
        if entry.name != ".git":
            carry(inner, top, root)


def carry(path: str, top: str, root: str) -> None:
    """Copy a file, a link or a folder from the checkout to the worktree. Nothing is written through a link."""
    source, target = f"{top}/{path}", f"{root}/{path}"
    folder = os.path.dirname(target)
    if os.path.realpath(folder) != folder:
        return
    if os.path.isdir(source) and not os.path.islink(source):
        os.makedirs(target, exist_ok=True)
        for entry in entries_of(source):
            if entry.name != ".git":
                carry(f"{path}/{entry.name}", top, root)
    elif os.path.islink(source) or os.path.isfile(source):
        os.makedirs(folder, exist_ok=True)
        if os.path.lexists(target):
            os.unlink(target)
        if os.path.islink(source):
            os.symlink(_relinked(source, top, root), target)
        else:
            shutil.copy2(source, target)


def _relinked(link: str, top: str, root: str) -> str:
    """A link into the checkout leads into the worktree, and any other leads where it did."""
    text = os.readlink(link)
    target = os.path.normpath(os.path.join(os.path.dirname(link), text))
    if not is_within(target, [top]):
        return target
    return root + target.removeprefix(top) if os.path.isabs(text) else text
