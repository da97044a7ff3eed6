"""A message's content: text, and attachments such as pictures, as LangChain's standard blocks."""

from collections.abc import Mapping, Sequence
from typing import Any

from langchain_core.messages import BaseMessage

Block = dict[str, Any]

USUAL_PICTURE_TOKENS = 1_600
MOST_PICTURE_TOKENS = 20_000
"""Providers count a picture by its pixels, not its bytes, and scale a large one down to stay below this."""


def attachments_of(message: BaseMessage) -> list[Block]:
    """Of a message from the user or a tool: all but its text."""
    if isinstance(message.content, str) or message.type == "ai":
        return []
    return [dict(block) for block in message.content_blocks if block["type"] != "text"]


def is_picture(block: Mapping[str, Any]) -> bool:
    return bool(block["type"] == "image")


def identity_of(picture: Block) -> int:
    """The same for equal pictures, within one process."""
    return hash(picture.get("base64") or str(picture))


def pictures_of(message: BaseMessage) -> list[Block]:
    return [block for block in attachments_of(message) if is_picture(block)]


def with_attachments(text: str, attachments: Sequence[Block]) -> str | list[Any]:
    """Plain text where there are none."""
    if not attachments:
        return text
    return [{"type": "text", "text": text}, *attachments] if text else list(attachments)
