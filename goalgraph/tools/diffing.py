"""The judge's `diff`."""

import os

from pydantic import NonNegativeInt

from goalgraph.rules.errors import Refused
from goalgraph.rules.evidence import digest
from goalgraph.rules.goal import Evidence
from goalgraph.tools.paging import Request, page_of
from goalgraph.tools.reading import with_unix_line_ends
from goalgraph.tools.tool import MAX_RESULT_CHARS, Result, ToolContext, tool
from goalgraph.workspace.files import file_digest


@tool()
def diff(context: ToolContext, path: str = ".", offset: NonNegativeInt = 1, column: NonNegativeInt = 1) -> Result:
    """Show what the goal changed in a file or folder, from line `offset` of the diff."""
    assert context.diff_of
    name = os.path.relpath(os.path.join(context.root, path), context.root)
    patch = context.diff_of(name)
    if not patch:
        raise Refused(f"The goal has changed nothing in {path}.")
    sha256 = file_digest(os.path.join(context.root, name))
    look = Evidence(kind="diff", ref=name, digest=digest(patch), files={name: sha256} if sha256 else {})
    page = page_of(with_unix_line_ends(patch), Request(offset, 0, MAX_RESULT_CHARS, column))
    return Result(page.text(), looks=[look] if "\n@@" in patch else ())
