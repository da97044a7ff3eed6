"""Reading LangChain messages: who wrote one, its calls, and a history that every server accepts."""

import json
from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

from langchain_core.messages import AIMessage, BaseMessage, ToolMessage

from goalgraph.rules.text import clip

Origin = Literal["user", "goal", "runtime", "control"]
"""`goal` states a goal; `runtime` is never the user's word; `control` is a command or its reply, kept from models."""

ORIGIN = "goalgraph"
CUT_OFF = {"finish_reason": "length"}
RECORD_PREFIX = "call:"
_STUB_CHARS = 200


class Call(NamedTuple):
    record_id: str
    """Names the call and its result in the journal; a provider's own ids may repeat."""
    id: str
    name: str
    arguments: dict[str, Any]
    flaw: str | None
    """Why it must not run."""


def origin_of(message: BaseMessage) -> Origin | None:
    origin: Origin | None = message.additional_kwargs.get(ORIGIN)
    return origin


def is_cut_off(message: BaseMessage) -> bool:
    return message.response_metadata.get("finish_reason") == CUT_OFF["finish_reason"]


def calls_of(message: BaseMessage) -> list[Call]:
    if not isinstance(message, AIMessage):
        return []
    calls: list[tuple[Any, dict[str, Any], str | None]] = [(call, call["args"], None) for call in message.tool_calls]
    calls += [(call, {}, "its arguments are not a valid JSON object") for call in message.invalid_tool_calls]
    cut_off = "your reply was cut off by the length limit; do it in smaller steps" if is_cut_off(message) else None
    return [
        Call(f"{message.id}.{n}", call["id"] or f"{message.id}_{n}", call["name"] or "unnamed", args, cut_off or flaw)
        for n, (call, args, flaw) in enumerate(calls)
    ]


def pending_calls(messages: Sequence[BaseMessage]) -> list[Call]:
    """The calls of the last reply that have no result yet."""
    answered = set()
    for message in reversed(messages):
        if isinstance(message, ToolMessage):
            answered.add(message.tool_call_id)
        elif isinstance(message, AIMessage) and origin_of(message) != "control":
            return [call for call in calls_of(message) if call.id not in answered]
    return []


def exchanges(messages: Sequence[BaseMessage]) -> list[list[BaseMessage]]:
    """Each reply with its results, which must stay together, and each other message alone. Orphans are left out."""
    groups: list[list[BaseMessage]] = []
    reply: list[BaseMessage] = []
    for message in messages:
        if isinstance(message, ToolMessage):
            reply.append(message)
        elif origin_of(message) != "control":
            groups.append([message])
            reply = groups[-1] if isinstance(message, AIMessage) else reply
    return groups


def repaired(messages: Sequence[BaseMessage]) -> list[BaseMessage]:
    """Every call gets exactly one result, right behind it."""
    history: list[BaseMessage] = []
    for first, *rest in exchanges(messages):
        if not isinstance(first, AIMessage):
            history.append(first)
            continue
        calls = {call.id: call for call in calls_of(first)}
        results = {result.tool_call_id: result for result in rest if isinstance(result, ToolMessage)}
        history.append(_harmless(first, list(calls.values())))
        history += [results.get(it) or ToolMessage("The result is unknown.", tool_call_id=it) for it in calls]
    return history


def _harmless(reply: AIMessage, calls: list[Call]) -> AIMessage:
    is_whole = [call.id for call in calls if not call.flaw] == [call["id"] for call in reply.tool_calls]
    if is_whole and not reply.invalid_tool_calls and not is_cut_off(reply) and (calls or reply.text.strip()):
        return reply
    text = f"{reply.text}\n[cut off by the length limit]" if is_cut_off(reply) else reply.text
    return AIMessage(
        text.strip() or ("" if calls else "[empty reply]"),
        id=reply.id,
        tool_calls=[{"id": call.id, "name": call.name, "args": call.arguments} for call in calls],
        additional_kwargs={name: it for name, it in reply.additional_kwargs.items() if name != "tool_calls"},
    )


def masked(message: BaseMessage) -> BaseMessage:
    """A long result as a stub that says how to read it again; a call without its long arguments."""
    if isinstance(message, ToolMessage) and len(message.text) > _STUB_CHARS:
        again = f'; read "{RECORD_PREFIX}{message.id}" to see it' if message.id else ""
        return message.model_copy(update={"content": f"[old result masked{again}]"})
    if isinstance(message, AIMessage) and any(len(str(call["args"])) > 2 * _STUB_CHARS for call in message.tool_calls):
        calls = [call | {"args": _shortened(call["args"])} for call in message.tool_calls]
        return message.model_copy(update={"tool_calls": calls})
    return message


def _shortened(arguments: dict[str, Any]) -> dict[str, Any]:
    return {name: clip(it, 2 * _STUB_CHARS) if isinstance(it, str) else it for name, it in arguments.items()}


def as_text(messages: Sequence[BaseMessage], chars_each: int) -> str:
    """A conversation for another model to read. Every line of content is indented, so none can pose as a speaker."""
    parts = []
    for message in messages:
        speaker = {"ai": "worker", "tool": f"result {RECORD_PREFIX}{message.id}"}.get(message.type, "user")
        calls = [f"calls {it.name} {json.dumps(it.arguments, ensure_ascii=False)}" for it in calls_of(message)]
        body = "\n".join(filter(None, [message.text, *calls]))
        indented = clip("\n ".join(body.splitlines()), chars_each)
        parts.append(f"{'runtime' if origin_of(message) == 'runtime' else speaker}:\n {indented}")
    return "\n".join(parts)
