"""From paths in the user's checkout to the same paths in a worktree."""

import os
import re
import shlex
from pathlib import Path

from goalgraph.rules.worktree import Worktree
from goalgraph.workspace.credentials import is_within

SITE = str(Path(__file__).parent / "site")
"""On PYTHONPATH, this folder leads Python's imports to a worktree or a scratch copy."""

_QUOTED = re.compile(r"""\\.|'[^']*'|"(?:\\.|[^"\\])*"|(['"])""", re.DOTALL)
"""What is escaped or in closed quotes, or else a quote that stays open."""
_REST_OF_A_PATH = r"""(?P<rest>/[^\s'"`;:,|&<>()]*)?"""


def counterpart(worktree: Worktree, path: str) -> str:
    if not is_within(path, [worktree["checkout"]]) or is_within(path, [worktree["common_dir"]]):
        return path
    return worktree["root"] + path.removeprefix(worktree["checkout"])


def relocated_path(worktree: Worktree, path: str) -> str:
    """What only the user's folder has, such as an environment or ignored data, stays where it is."""
    moved = counterpart(worktree, path)
    return path if os.path.lexists(path) and not os.path.lexists(moved) else moved


def relocated_command(worktree: Worktree, command: str) -> str:
    top, home = worktree["checkout"], os.path.expanduser("~")
    spellings = [top, top.replace(" ", "\\ ")]
    if is_within(top, [home]):
        spellings += [name + it.removeprefix(home) for it in spellings for name in ("~", "$HOME", "${HOME}")]

    def moved(found: re.Match[str]) -> str:
        rest = found["rest"] or ""
        if relocated_path(worktree, top + rest) == top + rest:
            return found[0]
        is_in_quotes = any(_QUOTED.findall(command[: found.start()]))
        return (worktree["root"] if is_in_quotes else shlex.quote(worktree["root"])) + rest

    return re.sub(rf"(?<![\w/.])(?:{'|'.join(map(re.escape, spellings))})(?![\w.-]){_REST_OF_A_PATH}", moved, command)
