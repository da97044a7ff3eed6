"""Any LangChain chat model as a provider."""

import contextvars
import copy
from collections.abc import Iterator, Mapping
from typing import Any

import langsmith
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, AIMessageChunk
from langchain_core.messages.ai import add_ai_message_chunks
from langchain_core.runnables import Runnable

from goalgraph.models.endpoints import is_standard_tier
from goalgraph.models.faults import Fault
from goalgraph.models.langchain_replies import has_content, has_finished, read_reply
from goalgraph.models.provider import Reply, Request
from goalgraph.models.sdk_costs import with_stated_cost
from goalgraph.models.sdk_errors import fault_of
from goalgraph.rules.errors import Refused

_CAP_FIELDS = ("max_tokens", "max_output_tokens", "max_completion_tokens", "num_predict", "max_new_tokens")
_URL_FIELDS = "azure_endpoint anthropic_api_url api_base openai_api_base groq_api_base base_url endpoint".split()


class LangChainModel:
    """A chat model, changed so that it makes one attempt a request and reports its usage."""

    shares_the_client = False
    """Whether it uses goalgraph's HTTP client, which hangs up by itself."""

    def __init__(
        self, model: BaseChatModel, *, stream: bool, effort: str | None = None, bound: Mapping[str, Any] | None = None
    ) -> None:
        """`bound` holds the arguments of `model.bind(…)`."""
        fields, profile = type(model).model_fields, model.profile or {}
        self._arguments = dict(bound or {})
        self._own_tools = self._arguments.pop("tools", [])
        self._cap_field = next((name for name in _CAP_FIELDS if name in fields), None)
        self._stream = stream

        names = [
            self._arguments.get("model"),
            *(getattr(model, it, None) for it in ("model_name", "model", "model_id")),
        ]
        self.name = next((name for name in names if isinstance(name, str)), type(model).__name__)
        self.host = _host_of(model)
        self.window: int | None = getattr(model, "num_ctx", None) or profile.get("max_input_tokens")
        self.caps_replies = self._cap_field is not None
        self.takes_pictures = profile.get("image_inputs") is not False
        self.has_list_price = is_standard_tier(
            self._arguments.get("service_tier", getattr(model, "service_tier", None))
        )

        changes = _without_retries(model) | self._with_effort(model, effort)
        if "stream_usage" in fields:
            changes["stream_usage"] = True
        if "streaming" in fields:
            changes["streaming"] = stream
        bound_caps = [self._arguments.pop(name) for name in _CAP_FIELDS if name in self._arguments]
        if bound_caps and self._cap_field:
            changes[self._cap_field] = bound_caps[0]
        self._model = model.model_copy(update=changes)
        own_cap = getattr(self._model, self._cap_field or "", None) or 0
        self.max_reply: int | None = own_cap if own_cap > 0 else profile.get("max_output_tokens")
        if model._llm_type == "anthropic-chat":
            self._arguments.setdefault("cache_control", {"type": "ephemeral"})

    def _with_effort(self, model: BaseChatModel, effort: str | None) -> dict[str, Any]:
        fields = type(model).model_fields
        if not effort:
            return {}
        if isinstance(reasoning := getattr(model, "reasoning", None), dict):
            return {"reasoning": reasoning | {"effort": effort}}
        if "reasoning_effort" in fields:
            return {"reasoning_effort": effort}
        if model._llm_type == "chat-ollama":
            return {"reasoning": effort != "none" and effort}
        raise Refused(f"effort cannot be passed to {self.name}: {type(model).__name__} has no such option.")

    def send(self, request: Request) -> Reply:
        """In a context of its own: the caller's callbacks hear of the request from goalgraph, and only once."""
        callers_context, on_text = contextvars.copy_context(), request.on_text
        request.on_text = lambda text: callers_context.run(on_text, text)
        return contextvars.Context().run(with_stated_cost, lambda: self._send(request))

    def _send(self, request: Request) -> Reply:
        # One that is no provider's integration may stream badly, so it streams only when LangChain would have it do so.
        is_streamed = self._stream and (self.caps_replies or request.has_token_listener)
        try:
            with request.connection.in_use(), langsmith.tracing_context(enabled=False):
                model = self._prepared(request)
                if is_streamed:
                    return read_reply(self._streamed(model, request))
                message = model.invoke(list(request.messages), **self._arguments)
        except Fault:
            raise
        except Exception as error:
            raise fault_of(error) from error
        reply = read_reply(message)
        request.note_progress(message.text)
        return reply

    def _prepared(self, request: Request) -> Runnable[Any, AIMessage]:
        model = self._model
        if request.max_reply and self._cap_field:
            model = model.model_copy(update={self._cap_field: request.max_reply})
        return model.bind_tools([*self._own_tools, *request.tools]) if request.tools else model

    def _streamed(self, model: Runnable[Any, AIMessage], request: Request) -> AIMessage:
        chunks: list[AIMessageChunk] = []
        for chunk in self._chunks(model, request):
            if has_content(chunk):
                request.note_progress(chunk.text)
            if not isinstance(chunk, AIMessageChunk):
                return chunk  # it does not stream
            chunks.append(chunk)
            if request.connection.is_abandoned and not self.shares_the_client:
                raise Fault("fatal", "the request was abandoned", receipt=None)
        if self.caps_replies and not any(map(has_finished, chunks)):
            raise Fault("passing", "the reply broke off", receipt=None)
        return add_ai_message_chunks(*chunks)

    def _chunks(self, model: Runnable[Any, AIMessage], request: Request) -> Iterator[AIMessage]:
        try:
            for chunk in model.stream(list(request.messages), **self._arguments):
                if self.shares_the_client and has_finished(chunk) and chunk.usage_metadata:
                    request.note_end()
                yield chunk
        except Exception:
            if not request.is_whole:
                raise


def _host_of(model: BaseChatModel) -> str:
    for name in _URL_FIELDS:
        if isinstance(url := getattr(model, name, None), str) and url:
            return url
    return str(model._get_ls_params().get("ls_provider", ""))


def _without_retries(model: BaseChatModel) -> dict[str, Any]:
    """The changes that stop a model's SDK from retrying: the ledger must see every attempt."""
    changes: dict[str, Any] = {"max_retries": 0} if "max_retries" in type(model).model_fields else {}
    client: Any = getattr(model, "client", None)
    if root_client := getattr(model, "root_client", None):  # OpenAI's, and those built on it
        changes["root_client"] = root_client.with_options(max_retries=0)
        changes["client"] = changes["root_client"].chat.completions
    elif model._llm_type.startswith("anthropic"):
        changes["_client"] = model._client.with_options(max_retries=0)  # type: ignore[attr-defined]
    elif hasattr(getattr(client, "_client", None), "with_options"):  # Groq's
        changes["client"] = type(client)(client._client.with_options(max_retries=0))
    elif hasattr(client, "sdk_configuration"):  # OpenRouter's
        changes["client"] = copy.copy(client)
        changes["client"].sdk_configuration = copy.copy(client.sdk_configuration)
        changes["client"].sdk_configuration.retry_config = None
        vars(changes["client"]).pop("chat", None)
    return changes
