"""What the wire formats share."""

import json
import uuid

from tests.wires import pictures


class Rejection(Exception):
    """A request that the real service would not take. `fields` go into the error object."""

    def __init__(self, message, status=400, **fields):
        super().__init__(message)
        self.message, self.status, self.fields = message, status, fields


def require(condition, message, status=400, **fields):
    if not condition:
        raise Rejection(message, status, **fields)


def openai_error(rejection):
    error = {"message": rejection.message, "type": "invalid_request_error", "param": None, "code": None}
    return {"error": error | rejection.fields}


def new_id(prefix):
    return f"{prefix}{uuid.uuid4().hex[:24]}"


def size_in_tokens(*parts):
    """A picture counts as one, whatever its bytes."""
    text = json.dumps(parts, ensure_ascii=False)
    shown = pictures.blocks_in(parts) if "image" in text else []
    if shown:
        text = json.dumps(pictures.without_pictures(parts), ensure_ascii=False)
    return len(text.encode()) // 4 + pictures.TOKENS * len(shown)


def check_pictures(history, own_type):
    flaw = pictures.flaw_in(history, own_type)
    require(not flaw, flaw)


def text_of(content):
    if isinstance(content, list):
        return "\n".join(part.get("text") or part.get("refusal") or "" for part in content)
    return content or ""


def object_in(arguments):
    """The JSON object that the text holds, or None."""
    try:
        parsed = json.loads(arguments)
    except (TypeError, ValueError):
        return None
    return parsed if isinstance(parsed, dict) else None


def pieces(text, at=None):
    at = len(text) // 2 if at is None else at
    return [piece for piece in (text[:at], text[at:]) if piece]


def without(mapping, *names):
    return {name: value for name, value in mapping.items() if name not in names}


def merged(base, more):
    nested = {name: merged(base[name], it) for name, it in more.items() if it and isinstance(base.get(name), dict)}
    return base | more | nested
