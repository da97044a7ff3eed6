"""OpenAI's Chat Completions, spoken directly.

LangChain's client drops the reasoning that other servers want back, and costs more time a request than all the rest of
a step.
"""

import json
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import httpx2
from langchain_core.messages import AIMessage, BaseMessage

from goalgraph.models.chat_format import CALL_EXTRAS, SERVER_FIELDS, Draft, encode
from goalgraph.models.endpoints import Endpoint, is_openai
from goalgraph.models.faults import Fault, http_fault
from goalgraph.models.http import client_for, timeout_of, url_under
from goalgraph.models.provider import Reply, Request
from goalgraph.settings import Settings
from goalgraph.store.database import to_json
from goalgraph.store.ledger import Receipt

_MAX_REPLY_BYTES = 200_000_000
_EVENTS = "text/event-stream"
_NEVER_SENT = (httpx2.ConnectError, httpx2.ConnectTimeout, httpx2.PoolTimeout, httpx2.ProxyError)
_UNWANTED = re.compile(r"unsupported|not supported|not permitted|not allowed|unknown|unexpected|unrecognized|extra")
_UNSIGNED = {"extra_content": {"google": {"thought_signature": "skip_thought_signature_validator"}}}
"""What Gemini takes in place of a signature, on a call that another model made."""


class ChatCompletions:
    """A model on a server that speaks Chat Completions."""

    caps_replies = True
    takes_pictures = True

    def __init__(self, endpoint: Endpoint, settings: Settings) -> None:
        self.name = endpoint.model
        self.host = endpoint.url
        self.window: int | None = None
        self.max_reply = endpoint.max_reply
        self.has_list_price = endpoint.has_list_price
        self._client = client_for(endpoint.url)
        self._url = url_under(endpoint.url, "chat/completions")
        self._timeout = timeout_of(settings.request_timeout)
        self._options = _options(endpoint, settings)
        self._headers = _headers(endpoint)
        # Ollama ignores the newer name in silence; others refuse the older one aloud, and are then given the newer.
        self._cap_name = "max_completion_tokens" if is_openai(endpoint.url) else "max_tokens"
        self._unwanted_fields: set[str] = set()
        self._required_fields: set[str] = set()

    def send(self, request: Request) -> Reply:
        options = dict(self._options)
        if cap := request.max_reply or self.max_reply:
            options[self._cap_name] = cap
        draft, host = Draft(request), self._url.host
        try:
            with self._client.stream(
                "POST", self._url, content=self._body(request, options), headers=self._headers, timeout=self._timeout
            ) as response:
                if not response.is_success:
                    raise self._error_reply(response, options)
                for chunk in _chunks(response):
                    draft.add(chunk)
        except (httpx2.LocalProtocolError, httpx2.UnsupportedProtocol, UnicodeEncodeError):
            raise Fault("fatal", "the API key, a header or the URL has a character that HTTP does not allow") from None
        except httpx2.HTTPError as error:
            if not request.is_whole:
                receipt = Receipt() if isinstance(error, _NEVER_SENT) else None
                raise Fault("passing", f"{host}: {error or type(error).__name__}", receipt=receipt) from error
        except (ValueError, TypeError, AttributeError, LookupError) as error:
            cause = f"the reply from {host} is not a chat completion ({error}); is the base URL right?"
            raise Fault("fatal", cause, receipt=None) from error
        if draft.fingerprint == "fp_ollama" and not self.window:
            self.window = self._ollama_window()
        return draft.reply()

    def _body(self, request: Request, options: dict[str, Any]) -> bytes:
        """Joined from the parts that were encoded to measure the request."""
        messages = request.encoded_messages
        if self._unwanted_fields or self._required_fields:
            messages = [encode(self._as_this_server_wants(message)) for message in request.messages]
        tools = b',"tools":' + request.encoded_tools if request.tools else b""
        return b'%b%b,"messages":[%b]}' % (to_json(options)[:-1].encode(), tools, b",".join(messages))

    def _as_this_server_wants(self, message: BaseMessage) -> BaseMessage:
        if not isinstance(message, AIMessage):
            return message
        fields = {name: it for name, it in message.additional_kwargs.items() if name not in self._unwanted_fields}
        if "reasoning_content" in self._required_fields:
            fields.setdefault("reasoning_content", "")
        if "thought_signature" in self._required_fields:
            fields.setdefault(CALL_EXTRAS, {call["id"]: _UNSIGNED for call in message.tool_calls[:1]})
        return message.model_copy(update={"additional_kwargs": fields})

    def _error_reply(self, response: httpx2.Response, options: dict[str, Any]) -> Fault:
        response.read()
        fault = http_fault(response.status_code, response.headers, response.text)
        is_about_form = fault.kind == "fatal" and response.status_code in (400, 422)
        if is_about_form and self._adapt(response.text.lower(), options):
            return Fault("adapted", fault.cause)
        return fault

    def _adapt(self, complaint: str, options: dict[str, Any]) -> bool:
        """Change what the server complains of, if that is ours to change. Each change is made once."""
        if "max_tokens" in options and "max_completion_tokens" in complaint:
            self._cap_name = "max_completion_tokens"
            return True
        for name in ("stream_options", "cache_control"):
            if name in options and name in complaint:
                self._options.pop(name, None)
                return True
        if _UNWANTED.search(complaint):
            named = {name for name in SERVER_FIELDS if "messages" in complaint and re.search(rf"\b{name}\b", complaint)}
            known = self._unwanted_fields
        else:
            named = {name for name in ("reasoning_content", "thought_signature") if name in complaint}
            known = self._required_fields
        is_news = not named <= known
        known |= named
        return is_news

    def _ollama_window(self) -> int | None:
        """Ollama drops what overflows and answers 200, so it has to be asked what window it loaded."""
        with suppress(httpx2.HTTPError, ValueError, LookupError, TypeError):
            for model in self._client.get(self._url.join("/api/ps"), headers=self._headers).json()["models"]:
                if model["name"] in (self.name, f"{self.name}:latest"):
                    return int(model["context_length"])
        return None


def _options(endpoint: Endpoint, settings: Settings) -> dict[str, Any]:
    options: dict[str, Any] = {"model": endpoint.model}
    if settings.stream:
        options |= {"stream": True, "stream_options": {"include_usage": True}}
    if endpoint.effort:
        options["reasoning_effort"] = endpoint.effort
    if is_openai(endpoint.url):
        options["store"] = False
    if endpoint.model.removeprefix("~").startswith("anthropic/"):
        options["cache_control"] = {"type": "ephemeral"}  # a router does not cache Claude's prompts unasked
    return options | dict(endpoint.body)


def _headers(endpoint: Endpoint) -> httpx2.Headers:
    headers = httpx2.Headers({"Content-Type": "application/json"}, encoding="utf-8")
    if endpoint.key:
        headers["Authorization"] = f"Bearer {endpoint.key}"
    if endpoint.key == os.environ.get("OPENAI_API_KEY", "").strip():
        for name, variable in (("OpenAI-Organization", "OPENAI_ORG_ID"), ("OpenAI-Project", "OPENAI_PROJECT_ID")):
            if value := os.environ.get(variable):
                headers[name] = value
    headers.update(endpoint.headers)
    return headers


def _chunks(response: httpx2.Response) -> Iterator[dict[str, Any]]:
    if _EVENTS not in response.headers.get("content-type", ""):
        if not response.read().lstrip().startswith((b"data:", b":")):
            yield json.loads(response.content) | {"done": True}
            return
        response.headers["content-type"] = _EVENTS
    for event in httpx2.EventSource(response, max_event_size=_MAX_REPLY_BYTES):
        if response.num_bytes_downloaded > _MAX_REPLY_BYTES:
            raise Fault("fatal", "the reply does not end", receipt=None)
        if event.data.startswith("[DONE]"):
            yield {"done": True}
        elif event.data.strip():
            chunk = json.loads(event.data)
            yield {"error": chunk.get("error", chunk)} if event.event == "error" else chunk
