"""Reading LangChain messages: who wrote one, and its calls."""

import json
from collections.abc import Container, Sequence
from contextlib import suppress
from typing import Any, Literal, NamedTuple

from langchain_core.messages import AIMessage, BaseMessage, InvalidToolCall, ToolCall, ToolMessage

from goalgraph.models.content import pictures_of
from goalgraph.models.memo import once_per_message
from goalgraph.redaction import Redactor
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


def split_at_goal(messages: Sequence[BaseMessage]) -> tuple[Sequence[BaseMessage], Sequence[BaseMessage]]:
    """The conversation before the message that states the latest goal, and from that message on."""
    opening = max((place for place, message in enumerate(messages) if origin_of(message) == "goal"), default=0)
    return messages[:opening], messages[opening:]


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


def parse_call(call_id: str, name: str, arguments: str) -> ToolCall | InvalidToolCall:
    """A call from the raw text of its arguments. Half an object is never completed."""
    with suppress(ValueError, RecursionError):
        # A checkpoint holds neither NaN nor integers beyond 64 bits.
        parsed = json.loads(
            arguments.strip() or "{}",
            strict=False,
            parse_constant=str,
            parse_int=lambda it: int(it) if len(it) < 19 else it,
        )
        if isinstance(parsed, dict):
            return ToolCall(type="tool_call", id=call_id, name=name, args=parsed)
    return InvalidToolCall(type="invalid_tool_call", id=call_id, name=name, args=arguments, error=None)


def tidied(message: AIMessage, message_id: str, redact: Redactor) -> AIMessage:
    """A reply with this id, with call ids that differ, and with nothing that storage must not or cannot hold."""
    fields = ("content", "tool_calls", "invalid_tool_calls", "additional_kwargs")
    changes = {name: redact.within(getattr(message, name), known_values_only=True) for name in fields}
    taken = set()
    for number, call in enumerate([*changes["tool_calls"], *changes["invalid_tool_calls"]]):
        if not call["id"] or call["id"] in taken:
            call["id"] = f"call_{message_id}_{number}"
            # Its blocks would still hold the old id.
            changes["content"] = redact.within(str(message.text), known_values_only=True)
        taken.add(call["id"])
    return message.model_copy(update={"id": message_id, **changes})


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


@once_per_message
def masked(message: BaseMessage) -> BaseMessage:
    """A long result as a stub that says how to read it again; a call without its long arguments."""
    if isinstance(message, ToolMessage) and (len(message.text) > _STUB_CHARS or pictures_of(message)):
        again = f'; read "{RECORD_PREFIX}{message.id}" to see it' if message.id and not pictures_of(message) else ""
        return message.model_copy(update={"content": f"[old result masked{again}]"})
    if isinstance(message, AIMessage):
        return with_masked_calls(message, range(len(message.tool_calls)))
    return message


def with_masked_calls(reply: AIMessage, places: Container[int]) -> AIMessage:
    """Without the long arguments of the calls at these places."""
    calls = [
        call | {"args": _shortened(call["args"])} if place in places else call
        for place, call in enumerate(reply.tool_calls)
    ]
    if calls == reply.tool_calls:
        return reply
    # Its blocks hold the arguments too, and signed reasoning is not taken back beside a changed call.
    return reply.model_copy(update={"content": str(reply.text), "tool_calls": calls})


def _shortened(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: _shortened(it) for name, it in value.items()}
    if isinstance(value, list):
        return [_shortened(it) for it in value]
    return clip(value, 2 * _STUB_CHARS) if isinstance(value, str) else value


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
