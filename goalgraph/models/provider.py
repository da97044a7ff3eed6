"""What every provider is given, and what it gives back."""

import json
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Protocol

from langchain_core.messages import AIMessage, BaseMessage, ToolMessage

from goalgraph.store.database import to_json
from goalgraph.store.ledger import Receipt

ToolSchema = dict[str, Any]

REASONING = "reasoning_content"
CALL_EXTRAS = "call_extras"


@dataclass
class Request:
    messages: Sequence[BaseMessage]
    tools: Sequence[ToolSchema]
    on_text: Callable[[str], None]
    abandoned: threading.Event
    max_reply: int | None = None

    @cached_property
    def encoded_messages(self) -> list[bytes]:
        """In the form of Chat Completions, which is also the measure of a request's size for every provider."""
        return [to_json(_on_the_wire(message)).encode(errors="replace") for message in self.messages]

    @cached_property
    def encoded_tools(self) -> bytes:
        return to_json(self.tools).encode()


class Reply(NamedTuple):
    message: AIMessage
    receipt: Receipt | None


class Provider(Protocol):
    name: str
    window: int | None
    """The context window in tokens, if the server has told it."""
    caps_replies: bool
    has_list_price: bool

    def send(self, request: Request) -> Reply:
        """One attempt. Raises Fault."""


def _on_the_wire(message: BaseMessage) -> dict[str, Any]:
    if isinstance(message, ToolMessage):
        return {"role": "tool", "tool_call_id": message.tool_call_id, "content": message.text}
    if not isinstance(message, AIMessage):
        return {"role": "system" if message.type == "system" else "user", "content": message.content}
    wire: dict[str, Any] = {"role": "assistant", "content": message.text}
    # Some servers refuse a history that lacks the reasoning or the signatures that they sent.
    if reasoning := message.additional_kwargs.get(REASONING):
        wire[REASONING] = reasoning
    if message.tool_calls:
        wire["tool_calls"] = [
            {
                "id": call["id"],
                "type": "function",
                "function": {"name": call["name"], "arguments": json.dumps(call["args"], ensure_ascii=False)},
                **message.additional_kwargs.get(CALL_EXTRAS, {}).get(call["id"], {}),
            }
            for call in message.tool_calls
        ]
    return wire
