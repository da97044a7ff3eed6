"""What a server returns, as a tool's result."""

import json

from langchain_core.messages import ToolMessage
from mcp import types

from goalgraph.models.content import Block
from goalgraph.tools.custom import result_of
from goalgraph.tools.tool import Result, ToolContext

_PICTURE_TYPES = ("image/png", "image/jpeg", "image/gif", "image/webp")
_LARGEST_PICTURE_CHARS = 5_000_000
"""Providers refuse a request with a larger picture, or with one of another type."""


def result_from(returned: types.CallToolResult, context: ToolContext) -> Result:
    """Structured content is shown where there is no text, since a server's text usually repeats it."""
    parts = [_part(content) for content in returned.content]
    texts = [part for part in parts if isinstance(part, str) and part]
    pictures = [part for part in parts if not isinstance(part, str)]
    has_text = any(isinstance(content, types.TextContent) for content in returned.content)
    if returned.structured_content is not None and not has_text:
        texts.insert(0, json.dumps(returned.structured_content, ensure_ascii=False))
    text = "\n".join(texts)
    if returned.is_error and not text.startswith("Error"):
        text = f"Error: {text or 'The call failed.'}"
    status = "error" if returned.is_error else "success"
    content = [{"type": "text", "text": context.redact(text)}, *pictures]
    return result_of(ToolMessage(list(content), tool_call_id=context.call_id, status=status), context)


def _part(content: types.ContentBlock) -> str | Block:
    match content:
        case types.TextContent():
            return content.text
        case types.ImageContent() | types.AudioContent():
            return _binary(content.data, content.mime_type)
        case types.EmbeddedResource(resource=types.TextResourceContents() as resource):
            return f"[{resource.uri}]\n{resource.text}"
        case types.EmbeddedResource(resource=types.BlobResourceContents() as resource):
            return _binary(resource.blob, resource.mime_type)
        case types.ResourceLink():
            return f"[A link to {content.name}: {content.uri}] {content.description or ''}".strip()
    return f"[Left out of this result: a block of type {content.type}.]"


def _binary(base64: str, mime_type: str | None) -> str | Block:
    if mime_type in _PICTURE_TYPES and 0 < len(base64) <= _LARGEST_PICTURE_CHARS:
        return {"type": "image", "base64": base64, "mime_type": mime_type}
    return f"[Left out of this result: {len(base64) * 3 // 4:,} bytes of {mime_type or 'binary data'}.]"
