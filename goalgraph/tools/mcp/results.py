"""What a server returns, as a tool's result."""

import json
import re
from base64 import b64decode
from collections.abc import Iterator
from contextlib import suppress

from langchain_core.messages import ToolMessage
from mcp import types

from goalgraph.models.content import Block
from goalgraph.tools.custom import result_of
from goalgraph.tools.formats import is_picture
from goalgraph.tools.pictures import picture_in
from goalgraph.tools.tool import Result, ToolContext


def result_from(returned: types.CallToolResult, context: ToolContext) -> Result:
    parts = [_part(content) for content in returned.content]
    texts = [part for part in parts if isinstance(part, str) and part]
    pictures = [part for part in parts if not isinstance(part, str)]
    if _structure_says_more(returned):
        structured = json.dumps(returned.structured_content, ensure_ascii=False)
        for block in returned.content:
            if isinstance(block, types.ImageContent) and block.data:
                structured = structured.replace(block.data, "[the picture]")
        texts.append(structured)
    text = "\n".join(texts)
    if returned.is_error and not text.startswith("Error"):
        text = f"Error: {text or 'The call failed.'}"
    status = "error" if returned.is_error else "success"
    content = [{"type": "text", "text": context.redact(text)}, *pictures]
    return result_of(ToolMessage(list(content), tool_call_id=context.call_id, status=status), context)


def _structure_says_more(returned: types.CallToolResult) -> bool:
    """Most servers give the same values twice, as content and as structured content, and once is dear enough."""
    if returned.structured_content is None:
        return False
    shown: list[object] = [content.model_dump(mode="json") for content in returned.content]
    for content in returned.content:
        if isinstance(content, types.TextContent):
            with suppress(ValueError, RecursionError):
                shown.append(json.loads(content.text))
    return not shown or not set(_words_in(returned.structured_content)) <= set(_words_in(shown))


def _words_in(value: object) -> Iterator[str]:
    if isinstance(value, dict | list):
        for entry in value.values() if isinstance(value, dict) else value:
            yield from _words_in(entry)
    elif value is not None:
        yield from re.findall(r"\w+", str(value).lower())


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
    """A picture is scaled as `read` scales it, since providers refuse a request with too large a one."""
    with suppress(ValueError):
        data = b64decode(base64)
        if is_picture(data):
            return picture_in(data).block
    return f"[Left out of this result: {len(base64) * 3 // 4:,} bytes of {mime_type or 'binary data'}.]"
