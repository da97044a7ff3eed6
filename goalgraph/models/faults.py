"""What a provider's error means: wait, shrink, or stop."""

import json
import math
import re
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from email.utils import parsedate_to_datetime
from typing import Literal

from goalgraph.rules.errors import GoalError
from goalgraph.rules.text import one_line
from goalgraph.rules.units import parse_seconds

Kind = Literal["passing", "overflow", "reply_too_long", "adapted", "fatal"]
"""`adapted`: the provider has changed how it asks, and the request should be sent again at once."""

_QUOTA = re.compile(r"insufficient_quota|credit balance|billing_(hard_limit|not_active)|insufficient.(balance|credits)")
_OVERFLOW = re.compile(
    r"context.(length|size|window|limit)|maximum context|(prompt|input) (is )?too long|too many (input )?tokens|"
    r"request.too.large|input token count|reduce the length|maximum model length|maximum prompt length"
)
_NEVER_FITS = re.compile(r"request.too.large")
"""Other rate limits also speak of too many tokens, and pass."""
_REPLY_TOO_LONG = re.compile(r"max_\w*tokens.{0,60}(too large|at most|less than|maximum|range)")
_WINDOW = re.compile(r"(?:n_ctx\W+|context (?:length|size|window) (?:is|of)? ?\(?|tokens > )(\d{3,})")


@dataclass
class Fault(Exception):
    kind: Kind
    cause: str
    wait: float | None = None
    """Seconds until the limit resets, where the provider says."""
    window: int | None = None
    maybe_billed: bool = False


class ProviderError(GoalError):
    """A provider failed for good, or for longer than `retry_for`."""


def http_fault(status: int, headers: Mapping[str, str], body: str) -> Fault:
    cause, text = f"HTTP {status}: {one_line(message_in(body), 500)}", body.lower()
    if status == 402 or _QUOTA.search(text):
        return Fault("fatal", cause)
    window = int(found[1]) if (found := _WINDOW.search(text)) else None
    if status == 413 or (status not in (401, 403, 404) and (_NEVER_FITS if status == 429 else _OVERFLOW).search(text)):
        return Fault("overflow", cause, window=window)
    if status in (408, 409, 429) or status >= 500:
        return Fault("passing", cause, wait=_stated_wait(headers, text))
    return Fault("reply_too_long" if _REPLY_TOO_LONG.search(text) else "fatal", cause)


def message_in(body: str) -> str:
    with suppress(ValueError):
        found = json.loads(body)
        while isinstance(found, dict | list) and found:
            found = found[0] if isinstance(found, list) else next(filter(None, map(found.get, _MESSAGE_KEYS)), None)
        if isinstance(found, str):
            return found
    return body or "no explanation given"


_MESSAGE_KEYS = ("error", "message", "detail")


def _stated_wait(headers: Mapping[str, str], body: str) -> float | None:
    if milliseconds := headers.get("retry-after-ms"):
        stated = [f"{milliseconds}ms"]
    elif retry_after := headers.get("retry-after"):
        stated = [retry_after]
    else:
        stated = re.findall(
            r"(?:try again in |retry in |resets_(?:at|in_seconds)\W+)((?:[\d.]*\d(?:ms|[smh])?)+)", body
        )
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
