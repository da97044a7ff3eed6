"""Any LangChain chat model as a provider."""

import json
from typing import Any

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage
from langgraph.constants import TAG_NOSTREAM

from goalgraph.models.faults import Fault, http_fault
from goalgraph.models.messages import CUT_OFF
from goalgraph.models.provider import Reply, Request
from goalgraph.store.ledger import Receipt

_CAP_FIELDS = ("max_tokens", "max_output_tokens", "max_completion_tokens", "num_predict", "max_new_tokens")
_CUT_OFF_REASONS = {"length", "max_tokens", "incomplete", "model_context_window_exceeded"}


class LangChainModel:
    def __init__(self, model: BaseChatModel) -> None:
        fields = type(model).model_fields
        names = (getattr(model, name, None) for name in ("model_name", "model", "model_id"))
        self.name = next((name for name in names if isinstance(name, str)), type(model).__name__)
        self.window: int | None = getattr(model, "num_ctx", None) or (model.profile or {}).get("max_input_tokens")
        self._cap_field = next((name for name in _CAP_FIELDS if name in fields), None)
        self.caps_replies = self._cap_field is not None
        self.has_list_price = getattr(model, "service_tier", None) in (None, "default", "standard_only")

        # Streaming repairs half a tool call into a whole one, and the ledger must see every attempt.
        wanted = {"disable_streaming": True, "streaming": False, "max_retries": 0}
        changes: dict[str, Any] = {name: value for name, value in wanted.items() if name in fields}
        if client := getattr(model, "root_client", None):
            client = client.with_options(max_retries=0)
            changes |= {"root_client": client, "client": client.chat.completions}
        self._model = model.model_copy(update=changes)
        self._options = {"cache_control": {"type": "ephemeral"}} if model._llm_type == "anthropic-chat" else {}

    def send(self, request: Request) -> Reply:
        model = self._model
        if request.max_reply and self._cap_field:
            own = getattr(model, self._cap_field) or 0
            model = model.model_copy(
                update={self._cap_field: min(request.max_reply, own) if own > 0 else request.max_reply}
            )
        try:
            runnable = model.bind_tools(request.tools) if request.tools else model
            message = runnable.invoke(list(request.messages), {"tags": [TAG_NOSTREAM]}, **self._options)
        except Exception as error:
            raise _fault(error) from error
        request.on_text(message.text)
        metadata = message.response_metadata
        reasons = {str(metadata.get(key)).lower() for key in ("finish_reason", "stop_reason", "done_reason", "status")}
        if reasons & _CUT_OFF_REASONS:
            message.response_metadata = metadata | CUT_OFF
        return Reply(message, _receipt(message))


def _fault(error: Exception) -> Fault:
    """The providers' SDKs share no error class, but they do share these names."""
    if isinstance(status := getattr(error, "status_code", None), int) and status >= 400:
        body = getattr(error, "body", None)
        headers = getattr(getattr(error, "response", None), "headers", {})
        return http_fault(status, headers, json.dumps(body, default=str) if body else str(error))
    kinds = " ".join(kind.__name__ for it in (error, error.__cause__) for kind in type(it).__mro__)
    cause = f"{type(error).__name__}: {error}"
    if "ContextOverflow" in kinds:
        return Fault("overflow", cause)
    if "ConnectError" in kinds or type(error) is ConnectionError:
        return Fault("passing", cause)
    is_passing = any(word in kinds for word in ("Connection", "Timeout", "TransportError"))
    return Fault("passing" if is_passing else "fatal", cause, maybe_billed=True)


def _receipt(message: AIMessage) -> Receipt | None:
    usage = message.usage_metadata
    if not usage or not usage["input_tokens"]:
        return None
    details: dict[str, Any] = dict(usage.get("input_token_details", {}))
    writes = ("cache_creation", "ephemeral_5m_input_tokens", "ephemeral_1h_input_tokens")
    return Receipt(
        input_tokens=usage["input_tokens"],
        cached_tokens=details.get("cache_read") or 0,
        output_tokens=usage["output_tokens"],
        reasoning_tokens=usage.get("output_token_details", {}).get("reasoning") or 0,
        cache_write_tokens=details.get(writes[0]) or sum(details.get(name) or 0 for name in writes[1:]),
    )
