"""`list` and `glob`."""

import os

from goalgraph.rules.errors import Refused
from goalgraph.rules.evidence import NO_MATCHES, digest
from goalgraph.rules.goal import Evidence
from goalgraph.tools.reach import readable
from goalgraph.tools.scope import Scope, entries_in, files_below
from goalgraph.tools.tool import Result, ToolContext, tool

_MAX_NAMES = 500
_MAX_PATHS = 300


@tool("list")
def list_folder(context: ToolContext, path: str = ".", include_ignored: bool = False) -> Result:
    """List a folder."""
    folder = readable(context, path)
    if not folder.exists():
        raise Refused(f"There is no folder {path}. List `.` to see what exists.")
    scope = entries_in(context, folder, include_ignored) if folder.is_dir() else Scope([folder.name], [])
    text = _first(scope.names, _MAX_NAMES, "Use `glob` to narrow it.") or "(empty)"
    look = Evidence(kind="listing", ref=os.path.relpath(folder, context.root), digest=digest(text), files={})
    return Result(text + scope.note, looks=[look])


@tool()
def glob(context: ToolContext, pattern: str, path: str = ".", include_ignored: bool = False) -> Result:
    """Find files by name, such as *.py or src/**/test_*."""
    scope = files_below(context, path, pattern, include_ignored)
    text = _first(scope.names, _MAX_PATHS, "Narrow the pattern.") or NO_MATCHES
    return Result(text + scope.note, looks=[Evidence(kind="listing", ref=pattern, digest=digest(text), files={})])


def _first(names: list[str], limit: int, advice: str) -> str:
    more = [f"[{len(names) - limit:,} more. {advice}]"] if len(names) > limit else []
    return "\n".join([*names[:limit], *more])
