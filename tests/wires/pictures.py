"""The pictures in a request, in any of the formats."""

import base64
import binascii
import re

STARTS = {"image/png": b"\x89PNG", "image/jpeg": b"\xff\xd8\xff", "image/gif": b"GIF8", "image/webp": b"RIFF"}
TOKENS = 1_500
MOST_BYTES = 5 * 1024 * 1024


def is_picture(value):
    return isinstance(value, dict) and value.get("type") in ("image_url", "input_image", "image")


def blocks_in(value):
    if is_picture(value):
        return [value]
    inner = value.values() if isinstance(value, dict) else value if isinstance(value, list | tuple) else ()
    return [block for it in inner for block in blocks_in(it)]


def without_pictures(value):
    if is_picture(value):
        return None
    if isinstance(value, dict):
        return {name: without_pictures(it) for name, it in value.items()}
    return [without_pictures(it) for it in value] if isinstance(value, list | tuple) else value


def inline(block):
    """Its media type and its base64, or None for one that is given by its address."""
    if block["type"] == "image":
        source = block["source"]
        return (source["media_type"], source["data"]) if source["type"] == "base64" else None
    url = block["image_url"]["url"] if block["type"] == "image_url" else block["image_url"]
    found = re.fullmatch(r"data:([\w/+-]+);base64,(.*)", url)
    return found and found.groups()


def pictures_in(request):
    """The bytes of each."""
    return [base64.b64decode(found[1]) for found in map(inline, blocks_in(request.messages)) if found]


def flaw_in(history, own_type):
    """Why a provider would refuse these messages' pictures, or None."""
    for block in blocks_in(history):
        if block["type"] != own_type:
            return f"Invalid value: '{block['type']}'. A picture has the type '{own_type}'."
        if not (found := inline(block)):
            continue
        kind, encoded = found
        try:
            data = base64.b64decode(encoded, validate=True)
        except binascii.Error:
            return "invalid base64 data"
        if kind not in STARTS or any(data.startswith(start) for other, start in STARTS.items() if other != kind):
            return f"The media type {kind} is not supported, or does not match the data."
        if len(encoded) > MOST_BYTES:
            return "image exceeds 5 MB maximum"
    return None
