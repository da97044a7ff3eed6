"""Making a request fit a model's context window."""

import math
import string
from collections.abc import Sequence

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage

from goalgraph.models.content import USUAL_PICTURE_TOKENS, pictures_of
from goalgraph.models.memo import once_per_message
from goalgraph.models.messages import as_text, exchanges, masked
from goalgraph.prompts import render
from goalgraph.rules.text import clip

_WORDS = (string.ascii_letters + " ").encode()
_SHORTEST_CLIP = 300


def estimate_text(text: str) -> int:
    """Tokens, erring high: to a small tokenizer, a digit, a sign or a byte of another script is nearly one each."""
    data = text.encode(errors="replace")
    other = len(data.translate(None, _WORDS))
    return math.ceil((len(data) - other) / 4 + other * 0.8)


def estimate(messages: Sequence[BaseMessage]) -> int:
    return sum(map(_estimate_message, messages))


@once_per_message
def _estimate_message(message: BaseMessage) -> int:
    calls = "".join(map(str, message.tool_calls)) if isinstance(message, AIMessage) else ""
    return 8 + USUAL_PICTURE_TOKENS * len(pictures_of(message)) + estimate_text(message.text + calls)


def fit(messages: Sequence[BaseMessage], room: int) -> list[BaseMessage] | None:
    """The most that fits, or None. The first message stays whole; what the user said goes last."""
    if estimate(messages) <= room:
        return list(messages)
    groups = exchanges(messages[1:])
    sizes = [estimate(group) for group in groups]
    room -= estimate(messages[:1])

    def replace(index: int, group: list[BaseMessage]) -> None:
        if sum(sizes) > room:
            groups[index], sizes[index] = group, estimate(group)

    replies = [index for index, group in enumerate(groups) if isinstance(group[0], AIMessage)]
    for index in replies[:-1]:
        replace(index, [masked(message) for message in groups[index]])
    for index in replies[:-1]:
        replace(index, [])
    for index in replies[-1:]:
        replace(index, [masked(groups[index][0]), *groups[index][1:]])
    words = [index for index in range(len(groups)) if index not in replies]
    spared = words if sum(sizes[index] for index in words) <= room // 2 else []
    limit = max((len(message.text) for group in groups for message in group), default=0)
    while sum(sizes) > room and (limit := limit * 3 // 4) >= _SHORTEST_CLIP:
        for index, group in enumerate(groups):
            if index not in spared:
                replace(index, [_clipped(message, limit) for message in group])
    if sum(sizes) > room and replies and estimate(last_step := groups[replies[-1]]) > room // 2:
        replace(replies[-1], [HumanMessage(render("oversized", step=as_text(last_step, _SHORTEST_CLIP)))])
    for index in range(1, len(groups) - 1):
        replace(index, [])
    return [messages[0], *(message for group in groups for message in group)] if sum(sizes) <= room else None


def _clipped(message: BaseMessage, limit: int) -> BaseMessage:
    return message.model_copy(update={"content": clip(message.text, limit)}) if len(message.text) > limit else message
