"""Hidden checks and hidden paths: what can be kept from the models' commands, and what would give it away."""

import os
import re
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

from goalgraph.rules.errors import Refused
from goalgraph.workspace.credentials import is_within
from goalgraph.workspace.folders import top_of

_AS_AN_OPTION = re.compile(r"""--hidden-check[ =]+(?!["']?@)""")
_TELLING_LENGTH = 12
"""A shorter command, such as `make`, stands in many command lines by chance."""


class Concealed(NamedTuple):
    """What no model may see of a goal."""

    commands: Sequence[str] = ()
    paths: Sequence[str] = ()

    def __bool__(self) -> bool:
        return bool(self.commands or self.paths)

    def is_told_by(self, text: str) -> bool:
        """Whether a command line, or a variable that repeats one, holds a hidden check."""
        if not self.commands:
            return False
        return bool(_AS_AN_OPTION.search(text)) or any(it in text for it in self.commands if len(it) >= _TELLING_LENGTH)

    def telling_processes(self) -> list[str]:
        """The folders in /proc of those among this process and its parents whose arguments hold a hidden check."""
        if not self.commands:
            return []
        import psutil  # slow to import

        folders = []
        for process in (psutil.Process(), *psutil.Process().parents()):
            with suppress(psutil.Error):
                if self.is_told_by(" ".join(process.cmdline())):
                    folders += [f"/proc/{number}" for number in {process.pid, *(it.id for it in process.threads())}]
        return folders


def refuse_unhideable(paths: Sequence[str], root: str, git_dirs: Sequence[str], reachable: Sequence[str]) -> None:
    """`reachable` is what the worker's commands may write, or may read by the user's leave."""
    top = top_of(root)
    project = [root, top, *git_dirs, *(os.path.dirname(it) for it in git_dirs if it.endswith("/.git"))]
    for path in paths:
        if not os.path.exists(path):
            raise Refused(f"hide names {path}, which does not exist.")
        if is_within(path, project):
            raise Refused(
                f"{path} cannot be hidden: it lies in the workspace or its repository, where snapshots and git hold "
                f"copies of it. Move it to a folder outside, such as {top}-hidden, and out of git's history too."
            )
        for folder in [*project, *reachable]:
            if is_within(path, [folder]) or is_within(folder, [path]):
                raise Refused(
                    f"{path} cannot be hidden: it overlaps {folder}, which the worker may use. "
                    f"Move what is to be hidden to a folder of its own, such as {top}-hidden."
                )
