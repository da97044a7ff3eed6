"""OpenAI's Chat Completions, spoken directly.

LangChain's client repairs cut-off tool arguments into a valid call, drops `reasoning_content`, and costs more time a
request than all the rest of a step.
"""

import json
import math
import os
import time
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from typing import Any

import httpx2
from langchain_core.messages import AIMessage, InvalidToolCall, ToolCall

from goalgraph.models.faults import Fault, http_fault, message_in
from goalgraph.models.provider import CALL_EXTRAS, REASONING, Reply, Request
from goalgraph.settings import Settings
from goalgraph.store.database import to_json
from goalgraph.store.ledger import Receipt

OPENAI_URL = "https://api.openai.com/v1"

_RECEIPT_GRACE = 1.0
"""An abandoned stream is read this many seconds longer, in case its receipt is about to come."""
_MAX_REPLY_BYTES = 200_000_000
_EVENTS = "text/event-stream"
_NEVER_SENT = (httpx2.ConnectError, httpx2.ConnectTimeout, httpx2.PoolTimeout, httpx2.ProxyError)


@cache
def _client(secure: bool) -> httpx2.Client:
    """Loading the certificates takes a while, and a plain-HTTP server needs none."""
    return httpx2.Client(verify=secure, limits=httpx2.Limits(max_connections=None))


def tier_options(settings: Settings) -> dict[str, str]:
    """An OpenAI project can default to a dearer tier, and the list prices are the standard one's."""
    is_openai = httpx2.URL(settings.base_url or OPENAI_URL).host.endswith("api.openai.com")
    return {"service_tier": "default"} if is_openai and not settings.price else {}


class ChatCompletions:
    caps_replies = has_list_price = True

    def __init__(self, name: str, settings: Settings) -> None:
        self.name = name
        self.window: int | None = None
        self._url = httpx2.URL(settings.base_url or OPENAI_URL)
        self._client = _client(self._url.scheme == "https")
        self._timeout = httpx2.Timeout(
            settings.request_timeout or None, connect=min(settings.request_timeout or 10, 10)
        )
        self._options: dict[str, Any] = {"model": name, **tier_options(settings)}
        if settings.stream:
            self._options |= {"stream": True, "stream_options": {"include_usage": True}}
        # Ollama ignores the newer name in silence; OpenAI refuses the older one aloud, and is then given the newer.
        self._cap_name = "max_tokens" if settings.base_url else "max_completion_tokens"
        key = os.environ.get("OPENAI_API_KEY", "").strip()
        headers = {
            "Authorization": key and f"Bearer {key}",
            "OpenAI-Organization": os.environ.get("OPENAI_ORG_ID"),
            "OpenAI-Project": os.environ.get("OPENAI_PROJECT_ID"),
        }
        self._headers = {"Content-Type": "application/json"} | {name: it for name, it in headers.items() if it}

    def send(self, request: Request) -> Reply:
        options = self._options | ({self._cap_name: request.max_reply} if request.max_reply else {})
        tools = b',"tools":' + request.encoded_tools if request.tools else b""
        body = b'%b%b,"messages":[%b]}' % (to_json(options)[:-1].encode(), tools, b",".join(request.encoded_messages))
        url = self._url.copy_with(path=f"{self._url.path.rstrip('/')}/chat/completions")
        draft = _Draft(request)
        try:
            with self._client.stream(
                "POST", url, content=body, headers=self._headers, timeout=self._timeout
            ) as response:
                if not response.is_success:
                    raise self._refusal(response, options)
                for chunk in _chunks(response, request, self._timeout.read or 0):
                    draft.add(chunk)
        except (httpx2.LocalProtocolError, httpx2.UnsupportedProtocol, UnicodeEncodeError):
            raise Fault("fatal", "the API key or the URL has a character that HTTP does not allow") from None
        except httpx2.HTTPError as error:
            cause = f"{self._url.host}: {error or type(error).__name__}"
            raise Fault("passing", cause, maybe_billed=not isinstance(error, _NEVER_SENT)) from error
        except (ValueError, TypeError, AttributeError, LookupError) as error:
            cause = f"the reply from {self._url.host} is not a chat completion ({error}); is the base URL right?"
            raise Fault("fatal", cause, maybe_billed=True) from error
        if draft.fingerprint == "fp_ollama" and not self.window:
            self.window = self._ollama_window()
        return draft.reply()

    def _refusal(self, response: httpx2.Response, options: dict[str, Any]) -> Fault:
        response.read()
        fault = http_fault(response.status_code, response.headers, response.text)
        if fault.kind == "fatal" and response.status_code in (400, 422):
            if "max_tokens" in options and "max_completion_tokens" in response.text:
                self._cap_name = "max_completion_tokens"
                return Fault("adapted", fault.cause)
            if "stream_options" in options and "stream_options" in response.text:
                self._options.pop("stream_options", None)
                return Fault("adapted", fault.cause)
        return fault

    def _ollama_window(self) -> int | None:
        """Ollama drops what overflows and answers 200, so it has to be asked what window it loaded."""
        with suppress(httpx2.HTTPError, ValueError, LookupError, TypeError):
            for model in self._client.get(self._url.join("/api/ps"), headers=self._headers).json()["models"]:
                if model["name"] in (self.name, f"{self.name}:latest"):
                    return int(model["context_length"])
        return None


def _chunks(response: httpx2.Response, request: Request, patience: float) -> Iterator[dict[str, Any]]:
    if _EVENTS in response.headers.get("content-type", ""):
        response.stream = _Watched(response.stream, request, patience)
    elif response.read().lstrip().startswith((b"data:", b":")):
        response.headers["content-type"] = _EVENTS
    else:
        yield json.loads(response.content) | {"done": True}
        return
    for event in httpx2.EventSource(response, max_event_size=_MAX_REPLY_BYTES):
        if event.data.strip():
            yield {"done": True} if event.data.startswith("[DONE]") else json.loads(event.data)


class _Watched(httpx2.SyncByteStream):
    """Ends a stream that was abandoned, that has no end, or that sends nothing but keep-alive comments."""

    def __init__(self, stream: Any, request: Request, patience: float) -> None:
        self._stream = stream
        self._abandoned = request.abandoned
        self._patience = patience or math.inf

    def __iter__(self) -> Iterator[bytes]:
        give_up_at, last_news, size = math.inf, time.monotonic(), 0
        for data in self._stream:
            now, size = time.monotonic(), size + len(data)
            last_news = last_news if data.lstrip()[:1] in (b":", b"") and b"data:" not in data else now
            give_up_at = min(give_up_at, now + _RECEIPT_GRACE) if self._abandoned.is_set() else give_up_at
            if now > give_up_at or size > _MAX_REPLY_BYTES:
                raise Fault("fatal", "the reply does not end", maybe_billed=True)
            if now > last_news + self._patience:
                raise Fault("passing", "it sent nothing but keep-alives", maybe_billed=True)
            yield data

    def close(self) -> None:
        self._stream.close()


class _Draft:
    """A reply, put together from its chunks. One that was not streamed is a single chunk."""

    def __init__(self, request: Request) -> None:
        self.fingerprint = None
        self._on_text = request.on_text
        self._text: list[str] = []
        self._reasoning: list[str] = []
        self._calls: list[dict[str, Any]] = []
        self._call_at: dict[object, dict[str, Any]] = {}
        self._usage: dict[str, Any] = {}
        self._finish_reason: str | None = None
        self._has_choice = self._is_done = False

    def add(self, chunk: dict[str, Any]) -> None:
        if chunk.get("error"):
            code = chunk["error"].get("code") if isinstance(chunk["error"], dict) else None
            fault = http_fault(code if isinstance(code, int) and code >= 400 else 500, {}, json.dumps(chunk))
            raise Fault(fault.kind, message_in(json.dumps(chunk)), fault.wait, fault.window, maybe_billed=True)
        self._usage = chunk.get("usage") or self._usage  # running totals, not addends
        self._is_done |= "done" in chunk
        self.fingerprint = chunk.get("system_fingerprint") or self.fingerprint
        for choice in (chunk.get("choices") or [])[:1]:
            self._has_choice = True
            self._finish_reason = choice.get("finish_reason") or self._finish_reason
            delta = choice.get("delta") or choice.get("message") or {}
            if text := delta.get("content") or delta.get("refusal"):
                self._text.append(text if isinstance(text, str) else "".join(part.get("text", "") for part in text))
                self._on_text(self._text[-1])
            self._reasoning.append(delta.get(REASONING) or "")
            for part in delta.get("tool_calls") or []:
                self._add_to_call(part, whole="message" in choice and "delta" not in choice)

    def _add_to_call(self, part: dict[str, Any], *, whole: bool) -> None:
        """Some servers number every call 0, or none at all; a new name with a new id then starts a new call."""
        function, call = part.get("function") or {}, self._call_at.get(part.get("index"))
        if (
            whole
            or not call
            or (function.get("name") and call["name"] and part.get("id") not in (None, "", call["id"]))
        ):
            call = self._call_at[part.get("index")] = {"id": "", "name": "", "arguments": [], "extras": {}}
            self._calls.append(call)
        call["id"], call["name"] = call["id"] or part.get("id") or "", call["name"] or function.get("name") or ""
        arguments = function.get("arguments") or ""
        call["arguments"].append(arguments if isinstance(arguments, str) else json.dumps(arguments))
        call["extras"] |= {"extra_content": part["extra_content"]} if "extra_content" in part else {}

    def reply(self) -> Reply:
        if not self._has_choice or not (self._finish_reason or self._is_done) or self._finish_reason == "error":
            raise Fault("passing", "the reply broke off", maybe_billed=True)
        calls = [parse_call(str(it["id"]), str(it["name"]), "".join(it["arguments"])) for it in self._calls]
        extras = {
            REASONING: "".join(self._reasoning),
            CALL_EXTRAS: {call["id"]: call["extras"] for call in self._calls if call["extras"]},
        }
        message = AIMessage(
            "".join(self._text),
            tool_calls=[call for call in calls if call["type"] == "tool_call"],
            invalid_tool_calls=[call for call in calls if call["type"] != "tool_call"],
            additional_kwargs={name: it for name, it in extras.items() if it},
            response_metadata={"finish_reason": self._finish_reason},
        )
        return Reply(message, _receipt(self._usage))


def parse_call(call_id: str, name: str, arguments: str) -> ToolCall | InvalidToolCall:
    with suppress(ValueError, RecursionError):
        # A checkpoint holds neither NaN nor integers beyond 64 bits.
        parsed = json.loads(
            arguments.strip() or "{}",
            strict=False,
            parse_constant=str,
            parse_int=lambda it: int(it) if len(it) < 19 else it,
        )
        if isinstance(parsed, dict):
            return ToolCall(type="tool_call", id=call_id, name=name, args=parsed)
    return InvalidToolCall(type="invalid_tool_call", id=call_id, name=name, args=arguments, error=None)


def _receipt(usage: dict[str, Any]) -> Receipt | None:
    """No request has zero input, so zeros mean that the server does not count."""
    tokens_in, tokens_out, total = map(usage.get, ("prompt_tokens", "completion_tokens", "total_tokens"))
    if not (isinstance(tokens_in, int) and isinstance(tokens_out, int) and tokens_in > 0 and tokens_out >= 0):
        return None
    details = usage.get("prompt_tokens_details") or {}
    cached = min(tokens_in, details.get("cached_tokens") or 0)
    return Receipt(
        input_tokens=tokens_in,
        cached_tokens=cached,
        cache_write_tokens=min(tokens_in - cached, details.get("cache_write_tokens") or 0),
        output_tokens=max(tokens_out, (total or 0) - tokens_in),  # some count reasoning in the total alone
        reasoning_tokens=(usage.get("completion_tokens_details") or {}).get("reasoning_tokens") or 0,
    )
