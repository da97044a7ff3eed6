"""Which earlier reasoning goes back to a model.

A reply may carry more than its text and calls: signed thinking, encrypted reasoning, a server's own fields. That goes
back as it came, but only to the model that wrote it. Claude also binds it to all that came before, so it is left out
once any of that has changed.
"""

import hashlib
from collections.abc import Sequence
from typing import NamedTuple

from langchain_core.messages import AIMessage, BaseMessage, ToolMessage

from goalgraph.models.chat_format import encode
from goalgraph.models.endpoints import host_of
from goalgraph.models.provider import Provider, Reply

_AUTHOR = "goalgraph_author"
_CONTEXT = "goalgraph_context"
_TOKENS = "goalgraph_reasoning_tokens"


class Prompt(NamedTuple):
    """The messages of one request, as one model gets them."""

    messages: list[BaseMessage]
    encoded: list[bytes]
    digest: str
    """Of the tools and all messages. Blank for a model that binds nothing to them."""


class Reasoning:
    """The reasoning of one model: marking it on the way in, and choosing it on the way out."""

    def __init__(self, provider: Provider) -> None:
        self._author = _short_digest(f"{provider.name} {host_of(provider.host) or provider.host}")
        self._is_bound_to_context = "claude" in provider.name.lower()
        self._refused: set[str | None] = set()

    def prompt(self, messages: Sequence[BaseMessage], encoded_tools: bytes) -> Prompt:
        sent: list[BaseMessage] = []
        encoded: list[bytes] = []
        context = hashlib.sha256(encoded_tools)
        for message in self._with_usable_call_ids(messages):
            if isinstance(message, AIMessage) and _has_reasoning(message):
                is_kept = self._may_have_back(message, context.hexdigest()[:16])
                message = message if is_kept else _without_reasoning(message)
            sent.append(message)
            encoded.append(encode(message))
            if self._is_bound_to_context:
                # Leaving out an earlier reply's thinking changes the context too, though not its encoded form.
                context.update(encoded[-1] + b"+" * (_CONTEXT in message.response_metadata))
        return Prompt(sent, encoded, context.hexdigest()[:16] if self._is_bound_to_context else "")

    def marked(self, reply: Reply, prompt: Prompt, most_tokens: int) -> AIMessage:
        """The reply's message, with who wrote it and, if it has reasoning, in what context and at what length."""
        message, receipt = reply
        marks: dict[str, object] = {_AUTHOR: self._author}
        if _has_reasoning(message):
            marks[_TOKENS] = (receipt.reasoning_tokens or receipt.output_tokens) if receipt else most_tokens
            if prompt.digest:
                marks[_CONTEXT] = prompt.digest
        return message.model_copy(update={"response_metadata": message.response_metadata | marks})

    def withhold(self, prompt: Prompt) -> bool:
        """Never send this prompt's reasoning again: the server refused it, as after a change of key. False if none."""
        sent = {message.id for message in prompt.messages if isinstance(message, AIMessage) and _has_reasoning(message)}
        self._refused |= sent
        return bool(sent)

    def _may_have_back(self, message: AIMessage, context: str) -> bool:
        marks = message.response_metadata
        if message.id in self._refused:
            return False
        if _AUTHOR not in marks:
            return isinstance(message.content, str)  # plain fields do no harm; blocks of unknown origin may
        return bool(marks[_AUTHOR] == self._author and marks.get(_CONTEXT, context) == context)

    def _with_usable_call_ids(self, messages: Sequence[BaseMessage]) -> list[BaseMessage]:
        """Another model's calls get ids of nine letters and digits, which is the one form that every server takes."""
        result: list[BaseMessage] = []
        new_ids: dict[str | None, str] = {}
        for message in messages:
            if isinstance(message, AIMessage):
                new_ids = {}
                if message.response_metadata.get(_AUTHOR, self._author) != self._author:
                    new_ids = {call["id"]: _short_digest(f"{message.id} {call['id']}") for call in message.tool_calls}
                    calls = [call | {"id": new_ids[call["id"]]} for call in message.tool_calls]
                    message = _without_reasoning(message).model_copy(update={"tool_calls": calls})
            elif isinstance(message, ToolMessage) and message.tool_call_id in new_ids:
                message = message.model_copy(update={"tool_call_id": new_ids[message.tool_call_id]})
            result.append(message)
        return result


def reasoning_tokens(message: BaseMessage) -> int:
    """The most that a message's reasoning adds to a prompt. Its signed or encrypted form may be far shorter."""
    return int(message.response_metadata.get(_TOKENS, 0))


def is_bound_to_its_context(message: BaseMessage) -> bool:
    """Whether a reply would lose its reasoning if anything were put before it."""
    kinds = [*message.additional_kwargs, *(it.get("type", "") for it in message.content if isinstance(it, dict))]
    return _CONTEXT in message.response_metadata and any("thinking" in it or "reasoning" in it for it in kinds)


def _has_reasoning(message: AIMessage) -> bool:
    return bool(message.additional_kwargs) or not isinstance(message.content, str)


def _without_reasoning(message: AIMessage) -> AIMessage:
    return AIMessage(str(message.text), id=message.id, tool_calls=message.tool_calls)


def _short_digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:9]
