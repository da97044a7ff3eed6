"""The user's own LangChain tools. They run unsandboxed, through LangGraph's `ToolNode`."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from langchain_core.messages import ToolMessage, convert_to_messages
from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer
from langgraph.config import get_config
from langgraph.errors import GraphBubbleUp
from langgraph.types import Command
from pydantic import BaseModel, ConfigDict

from goalgraph.langgraph_internals import with_answers
from goalgraph.models.content import attachments_of, is_picture
from goalgraph.rules.errors import Refused
from goalgraph.rules.text import some
from goalgraph.tools.tool import EffectKind, Result, Tool, ToolContext, error

if TYPE_CHECKING:
    from langchain_core.tools import BaseTool


class AnyArguments(BaseModel):
    """The tool checks its own."""

    model_config = ConfigDict(extra="allow")


def custom_tool(given: "BaseTool | Callable[..., Any]") -> Tool:
    from langchain_core.utils.function_calling import convert_to_openai_tool  # both are slow to import
    from langgraph.prebuilt import ToolNode

    try:
        node = ToolNode([given], handle_tool_errors=False)
        [theirs] = node.tools_by_name.values()
        schema = convert_to_openai_tool(theirs)
    except (ValueError, TypeError) as problem:
        raise Refused(f"Cannot use {given!r} as a tool: {problem}") from None

    def call(context: ToolContext, /, **arguments: Any) -> Result:
        calls = [{"type": "tool_call", "id": context.call_id, "name": theirs.name, "args": arguments}]
        config = with_answers(get_config(), context.answers)
        try:
            if _runs_async(theirs, has_callers_loop=context.event_loop.callers is not None):
                output = context.event_loop.complete(node.ainvoke(calls, config), context.halt)
            else:
                output = context.halt.run(lambda: node.invoke(calls, config))
        except GraphBubbleUp as signal:
            if signal.args and isinstance(signal.args[0], Command):
                return _result_of_command(signal.args[0], context)
            raise
        except Exception as failure:
            return error(f"{type(failure).__name__}: {failure}")
        first = output[0] if isinstance(output, list) else output
        if isinstance(first, Command):
            return _result_of_command(first, context)
        return result_of(first["messages"][0], context)

    return Tool(theirs.name, theirs.description, lambda: AnyArguments, call, _effect_of(theirs), own_schema=schema)


def _effect_of(tool: "BaseTool") -> EffectKind:
    """`readOnlyHint` is where LangChain's MCP adapters put a server's own word."""
    metadata = tool.metadata or {}
    return "reads" if metadata.get("read_only", metadata.get("readOnlyHint")) is True else "unknown"


def result_of(message: ToolMessage, context: ToolContext) -> Result:
    """Its text, pictures, artifact and status. What cannot be kept is named in the text."""
    attachments = attachments_of(message)
    lost = [f"a block of type {block['type']}" for block in attachments if not is_picture(block)]
    artifact = context.redact.within(message.artifact)
    if not _can_be_stored(artifact):
        lost.append(f"its artifact, a {type(artifact).__name__}, which a checkpoint cannot hold")
        artifact = None
    pictures = [context.redact.within(block) for block in attachments if is_picture(block)]
    lines = [context.head_and_tail(message.text)]
    if pictures:
        lines.append(f"[It returned {'a picture' if len(pictures) == 1 else f'{len(pictures)} pictures'}.]")
    if lost:
        lines.append(f"[Left out of this result: {some(lost)}.]")
    text = "\n".join(filter(None, lines)) or "(no output)"
    return Result(text, failed=message.status == "error", pictures=pictures, artifact=artifact)


def _result_of_command(command: Command[Any], context: ToolContext) -> Result:
    """Only its message for this call is taken: a tool must not steer the loop, or change the goal."""
    update = dict(command.update) if isinstance(command.update, dict) else {"messages": command.update or []}
    messages = convert_to_messages(update.pop("messages", []))
    own = [it for it in messages if isinstance(it, ToolMessage) and it.tool_call_id == context.call_id]
    result = result_of(own[-1], context) if own else Result("")
    refused = [f"update of {key!r}" for key in update]
    refused += [name for name in ("goto", "graph", "resume") if getattr(command, name)]
    if len(messages) > len(own):
        refused.append("messages other than its own result")
    if not refused:
        return result
    complaint = f"The tool ran, but goalgraph refuses its Command's {some(refused)}."
    return result._replace(text=f"{result.text}\nError: {complaint}".strip(), failed=True)


def _runs_async(tool: "BaseTool", *, has_callers_loop: bool) -> bool:
    """One that has both forms runs in the form that the graph was called in."""
    from langchain_core.tools import BaseTool

    if hasattr(tool, "coroutine"):
        return bool(tool.coroutine) and (has_callers_loop or not getattr(tool, "func", None))
    return has_callers_loop and type(tool)._arun is not BaseTool._arun


def _can_be_stored(value: object) -> bool:
    try:
        JsonPlusSerializer().dumps_typed(value)
    except (TypeError, ValueError):
        return False
    return True
