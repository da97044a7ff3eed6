"""What a provider's error means: wait, shrink, or stop."""

import json
import math
import re
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import datetime
from email.utils import parsedate_to_datetime
from typing import Literal

from goalgraph.rules.errors import GoalError
from goalgraph.rules.text import one_line
from goalgraph.rules.units import parse_seconds
from goalgraph.store.ledger import Receipt

Kind = Literal["passing", "overflow", "reply_too_long", "stale_reasoning", "adapted", "fatal"]
"""`adapted`: the provider has changed how it asks, and the request should be sent again at once."""

_SPENT = re.compile(
    r"insufficient_quota|credit.balance|billing_(hard_limit|not_active|error)|insufficient.(balance|credits)|"
    r"spend(ing)?.limit|usage_limit_exceeded|used all available credits|credits are depleted"
)
_OVERFLOW = re.compile(
    r"context.(length|size|window|limit)|maximum context|(prompt|input) (is )?too long|too many (input )?tokens|"
    r"request.too.large|input token count|reduce the length|maximum model length|maximum prompt length|"
    r"`inputs` tokens \+"
)
_NEVER_FITS = re.compile(r"request.too.large")
"""Other rate limits also speak of too many tokens, and pass."""
_REPLY_TOO_LONG = re.compile(r"max_?\w*tokens.{0,60}(too large|at most|less than|maximum|range|too big)")
_CAP_ALONE_IS_TOO_LARGE = re.compile(r"fewer max_tokens|max_?\w*tokens\W+must be less")
"""These also speak of credit, or of the window."""
_STALE_REASONING = re.compile(r"invalid_encrypted_content|signature.{0,20}thinking|thinking.{0,40}(block|signature)")
_BAD_GENERATION = re.compile(r"tool_use_failed|output_parse_failed|error parsing tool call")
"""The server could not read the call that its model wrote. The next attempt is sampled anew."""
_PASSING_CODE = re.compile(
    r"server_error|api_error|internal|overload|rate_limit|too_many_requests|timeout|unavailable|capacity|exhausted|"
    r"slow_down|disconnect|upstream"
)
_WINDOW = re.compile(
    r"(?:n_ctx\W+|context (?:length|size|window) (?:is|of)? ?\(?|tokens > |\+ \d+ > |must be <= )(\d{3,})"
)
_WAIT_IN_WORDS = re.compile(
    r"(?:try again in |retry in |retry after |retrydelay\W+|resets_(?:at|in_seconds)\W+)((?:[\d.]*\d(?:ms|[smh])?)+)"
)
_CODE = re.compile(r"""["']?\b(?:status_)?code["']?\s*[:=]\s*["']?([\w.-]+)""")
_TYPE = re.compile(r"""["']type["']\s*:\s*["'](?!error["'])([\w.-]+)""")


@dataclass
class Fault(Exception):
    """A request that gave no usable reply."""

    kind: Kind
    cause: str
    wait: float | None = None
    """Seconds until the limit resets, where the provider says."""
    window: int | None = None
    receipt: Receipt | None = field(default_factory=Receipt)
    """What it cost: nothing unless said otherwise, and None if that is unknown."""
    status: int | None = None


class ProviderError(GoalError):
    """A provider failed for good, or for longer than `retry_for`."""


def http_fault(status: int, headers: Mapping[str, str], body: str) -> Fault:
    return replace(_meaning_of(status, headers, body), status=status)


def _meaning_of(status: int, headers: Mapping[str, str], body: str) -> Fault:
    cause, text = f"HTTP {status}: {one_line(message_in(body), 500)}", body.lower()
    if _BAD_GENERATION.search(text):  # first, since the body repeats what the model wrote
        return Fault("passing", cause)
    if status in (400, 402) and _CAP_ALONE_IS_TOO_LARGE.search(text):
        return Fault("reply_too_long", cause)
    if status == 402 and "retry-after" in headers:  # the credit is held by other requests, not spent
        return Fault("passing", cause, wait=stated_wait(headers, text))
    if status == 402 or _SPENT.search(text):
        return Fault("fatal", cause)
    overflow = _NEVER_FITS if status == 429 else _OVERFLOW
    if status == 413 or (status not in (401, 404) and overflow.search(text)):
        window = _WINDOW.search(text)
        return Fault("overflow", cause, window=int(window[1]) if window else None)
    if status in (408, 409, 429, 498) or status >= 500:
        return Fault("passing", cause, wait=stated_wait(headers, text))
    if _REPLY_TOO_LONG.search(text):
        return Fault("reply_too_long", cause)
    return Fault("stale_reasoning" if _STALE_REASONING.search(text) else "fatal", cause)


def fault_in_reply(body: str, receipt: Receipt | None = None) -> Fault:
    """An error inside a 200, which has a code of its own in place of a status. One with no code may pass."""
    codes = [code.lower() for code in [*_CODE.findall(body), *_TYPE.findall(body)] if code not in ("null", "None")]
    if codes and codes[0].isdecimal() and 400 <= int(codes[0]) < 600:
        status = int(codes[0])
    elif any("rate_limit" in code for code in codes):
        status = 429
    elif not codes or codes[0].isdecimal() or any(map(_PASSING_CODE.search, codes)):
        status = 500
    else:
        status = 400
    return replace(http_fault(status, {}, body), cause=one_line(message_in(body), 500), receipt=receipt)


def refusal(explanation: str, receipt: Receipt | None) -> Fault:
    """The model or a content filter declined. The same request would be declined again."""
    return Fault("fatal", f"it refused the request: {one_line(explanation, 500)}", receipt=receipt)


def message_in(body: str) -> str:
    """An error's words. A router's own say little, so the cause that it passes on is added."""
    try:
        found = json.loads(body)
    except (ValueError, RecursionError):
        return body or "no explanation given"
    upstream = ""
    while isinstance(found, dict | list) and found:
        if isinstance(found, list):
            found = found[0]
            continue
        if isinstance(found.get("metadata"), dict):
            upstream = _upstream_cause(found["metadata"])
        found = next(filter(None, map(found.get, ("error", "message", "detail", "msg"))), None)
    return found + upstream if isinstance(found, str) else body


def _upstream_cause(metadata: Mapping[str, object]) -> str:
    raw = metadata.get("raw") or metadata.get("reasons")
    if not raw:
        return ""
    cause = message_in(raw if isinstance(raw, str) else json.dumps(raw))
    return f" ({metadata.get('provider_name') or 'upstream'}: {cause})"


def stated_wait(headers: Mapping[str, str], body: str) -> float | None:
    """Seconds until a limit resets, if the reply says."""
    if milliseconds := headers.get("retry-after-ms"):
        stated = [f"{milliseconds}ms"]
    elif retry_after := headers.get("retry-after"):
        stated = [retry_after]
    else:
        stated = _WAIT_IN_WORDS.findall(body)
        stated += [
            value
            for name, value in headers.items()
            if "ratelimit" in name and "reset" in name and headers.get(name.replace("reset", "remaining"), "0") == "0"
        ]
    waits = [wait for wait in map(_seconds_until, stated) if wait is not None and math.isfinite(wait)]
    return max(0.0, *waits) if waits else None


def _seconds_until(moment: str) -> float | None:
    with suppress(ValueError):
        seconds = parse_seconds(moment)
        epoch = seconds / 1000 if seconds > 1e12 else seconds
        return epoch - time.time() if epoch > 1e9 else seconds
    for parse in (parsedate_to_datetime, datetime.fromisoformat):
        with suppress(ValueError):
            return parse(moment).timestamp() - time.time()
    return None
