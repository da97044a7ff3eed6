"""The judge's and the refiner's tools, made to work in a scratch copy."""

import os
from collections.abc import Callable
from contextlib import nullcontext
from copy import copy
from dataclasses import replace
from typing import Any

from goalgraph.rules.goal import Goal
from goalgraph.rules.text import some, storable
from goalgraph.runtime.run import Run
from goalgraph.tools.catalog import Toolset
from goalgraph.tools.tool import Result, Tool, ToolContext
from goalgraph.tracking.rewinding import rewind
from goalgraph.workspace.files import file_digest
from goalgraph.workspace.scratch import Scratch

Function = Callable[..., Result | str]


def with_function(tool: Tool, function: Function) -> Tool:
    assert tool.schema  # a copy keeps it, and making it anew would cost every judgment a millisecond
    changed = copy(tool)
    object.__setattr__(changed, "function", function)
    return changed


def judges_bash(bash: Tool, run: Run, goal: Goal, scratch: Scratch) -> Tool:
    """It may add what it likes to the copy. A command that alters the work itself shows nothing about the work."""

    def in_the_copy(context: ToolContext, command: str, timeout: float) -> Result:
        scratch.prepare(context.halt)
        result = _called(bash.function, scratch, context, {"command": command, "timeout": timeout})
        altered = _put_back(run, goal, scratch)
        if not altered:
            return result
        note = f"[This changed {storable(some(altered))} in the copy, so it is no evidence. The change was undone.]"
        return result._replace(text=f"{result.text}\n{note}", looks=())

    return with_function(bash, in_the_copy)


def refiners_tools(tools: Toolset, run: Run, goal: Goal, scratch: Scratch) -> Toolset:
    """They see the workspace as it was before the goal."""

    def at_the_start(tool: Tool) -> Tool:
        def function(context: ToolContext, **arguments: Any) -> Result:
            scratch.prepare(context.halt, lambda made: rewind(made, run.history, goal, context.halt))
            with context.halt.holding(run.roles.out_of_sight) if tool.name == "bash" else nullcontext():
                return _called(tool.function, scratch, replace(context, root=scratch.copy.root), arguments)

        return with_function(tool, function)

    return {name: at_the_start(tool) if tool.effect == "reads" else tool for name, tool in tools.items()}


def _called(function: Function, scratch: Scratch, context: ToolContext, arguments: dict[str, Any]) -> Result:
    moved = {name: scratch.inward(it) if name in ("command", "path") else it for name, it in arguments.items()}
    result = function(context, **moved)
    result = Result(result) if isinstance(result, str) else result
    looks = [look | {"ref": scratch.outward(look["ref"])} for look in result.looks]
    return result._replace(text=scratch.outward(result.text), looks=looks)


def _put_back(run: Run, goal: Goal, scratch: Scratch) -> list[str]:
    """The work's files that a command has changed in the copy. What is ignored, or what checks write, may change."""
    made, private, outputs = scratch.copy, run.history.scanner.following.private, run.review(goal).outputs.digests
    altered = []
    for path in run.history.scanner.last:
        if path not in private and path not in outputs and made.was_touched(path):
            if _version(f"{made.root}/{path}") != _version(f"{made.original}/{path}"):
                altered.append(path)
            made.take(path)
    return altered


def _version(location: str) -> tuple[str | None, bool]:
    return file_digest(location), os.access(location, os.X_OK)
