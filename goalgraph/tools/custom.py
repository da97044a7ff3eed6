"""The user's own LangChain tools. They run unsandboxed, and count as having effects."""

from collections.abc import Callable, Mapping
from typing import Any

from langchain_core.runnables import Runnable
from langchain_core.tools import BaseTool
from langchain_core.tools import tool as langchain_tool
from langchain_core.utils.function_calling import convert_to_openai_tool
from langgraph.errors import GraphBubbleUp
from pydantic import BaseModel, ConfigDict

from goalgraph.rules.errors import Refused
from goalgraph.tools.event_loop import complete
from goalgraph.tools.tool import Desk, Result, Tool, error


class _AnyArguments(BaseModel):
    """The tool checks its own."""

    model_config = ConfigDict(extra="allow")


def custom_tool(given: BaseTool | Callable[..., Any]) -> Tool:
    try:
        theirs = given if isinstance(given, BaseTool) else langchain_tool(given)
    except (ValueError, TypeError) as problem:
        raise Refused(f"Cannot use {given!r} as a tool: {problem}") from None

    def call(desk: Desk, /, **arguments: Any) -> Result:
        try:
            answer = desk.halt.run(lambda: _invoke(theirs, arguments, desk.record_id))
        except GraphBubbleUp:
            raise
        except Exception as failure:
            return error(f"{type(failure).__name__}: {failure}")
        return Result(desk.head_and_tail(answer))

    schema = convert_to_openai_tool(theirs)
    return Tool(theirs.name, theirs.description, lambda: _AnyArguments, call, has_effects=True, own_schema=schema)


def _invoke(tool: Runnable[Any, Any], arguments: Mapping[str, Any], call_id: str) -> str:
    call = {"type": "tool_call", "id": call_id, "name": tool.name, "args": dict(arguments)}
    is_async_only = getattr(tool, "coroutine", None) and not getattr(tool, "func", None)
    answer = complete(tool.ainvoke(call)) if is_async_only else tool.invoke(call)
    return str(getattr(answer, "text", answer))
