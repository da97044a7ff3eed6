"""`list`."""

import os

from goalgraph.rules.errors import Refused
from goalgraph.rules.evidence import digest
from goalgraph.rules.goal import Evidence
from goalgraph.tools.tool import Result, ToolContext, tool
from goalgraph.workspace.files import inside

_MAX_NAMES = 500


@tool("list")
def list_folder(context: ToolContext, path: str = ".") -> Result:
    """List a folder."""
    folder = inside(context.root, path)
    if not folder.exists():
        raise Refused(f"There is no folder {path}. List `.` to see what exists.")
    names = sorted(it.name + "/" * os.path.isdir(it) for it in os.scandir(folder)) if folder.is_dir() else [folder.name]
    more = [f"[{len(names) - _MAX_NAMES:,} more. Use `glob` to narrow it.]"] if len(names) > _MAX_NAMES else []
    text = "\n".join([*names[:_MAX_NAMES], *more]) or "(empty)"
    look = Evidence(kind="listing", ref=os.path.relpath(folder, context.root), digest=digest(text), files={})
    return Result(text, looks=[look])
