"""From a model's name to the provider that serves it."""

import os
from typing import TYPE_CHECKING, Any

from goalgraph.models.chat_completions import ChatCompletions, tier_options
from goalgraph.models.faults import Fault
from goalgraph.models.provider import Provider, Reply, Request
from goalgraph.rules.errors import Refused
from goalgraph.settings import Settings

if TYPE_CHECKING:
    from langchain_core.language_models import BaseChatModel

HOW_TO_START = (
    "Set OPENAI_API_KEY and a model (--model gpt-5), or OPENAI_BASE_URL and a model for another server, "
    "or use --model ollama:NAME. To try goalgraph with no key, install its `local` extra and use --model local."
)

# A list, since other names have colons too: `qwen3:8b`, `ft:gpt-4o:acme`.
_LANGCHAIN_PROVIDERS = """
anthropic azure_ai azure_openai bedrock bedrock_converse cohere deepseek fireworks google_genai google_vertexai groq
huggingface ibm mistralai nvidia ollama openrouter perplexity together upstage xai
""".split()
_OLLAMA_WINDOW = 32_768
"""The most that is asked for unless `context_window` says more: Ollama allocates the whole window's memory."""


def provider_for(model: "str | BaseChatModel | None", settings: Settings) -> Provider:
    if model is None:
        raise Refused(f"No model is set. {HOW_TO_START}")
    if not isinstance(model, str):
        return _from_langchain(model)
    prefix, _, name = model.partition(":")
    if prefix == "local":
        return _local(name)
    if name and prefix in _LANGCHAIN_PROVIDERS:
        return _from_langchain(_integration(prefix, name, settings))
    if not settings.base_url and not os.environ.get("OPENAI_API_KEY"):
        raise Refused(f"There is no key for the model {model}. {HOW_TO_START}")
    return OpenAI(model.removeprefix("openai:"), settings)


class OpenAI:
    """Chat Completions, until the server says that this model needs the Responses API."""

    caps_replies = has_list_price = True

    def __init__(self, name: str, settings: Settings) -> None:
        self.name = name
        self.window: int | None = None
        self._settings = settings
        self._api: Provider = ChatCompletions(name, settings)

    def send(self, request: Request) -> Reply:
        api = self._api
        try:
            reply = api.send(request)
        except Fault as fault:
            if fault.kind != "fatal" or "v1/responses" not in fault.cause or not isinstance(api, ChatCompletions):
                raise
            self._api = self._responses_api()
            raise Fault("adapted", fault.cause) from None
        self.window = api.window
        return reply

    def _responses_api(self) -> Provider:
        from langchain_openai import ChatOpenAI

        options: dict[str, Any] = {"api_key": os.environ.get("OPENAI_API_KEY") or "none", "use_responses_api": True}
        options |= {"timeout": self._settings.request_timeout or None, **tier_options(self._settings)}
        return _from_langchain(ChatOpenAI(model=self.name, base_url=self._settings.base_url, **options))


def _from_langchain(model: "BaseChatModel") -> Provider:
    from goalgraph.models.langchain_model import LangChainModel  # slow to import

    return LangChainModel(model)


def _integration(provider: str, name: str, settings: Settings) -> "BaseChatModel":
    timeout = settings.request_timeout or None
    if provider == "anthropic" and not os.environ.get("ANTHROPIC_API_KEY"):
        raise Refused(f"There is no key for the model anthropic:{name}. Set ANTHROPIC_API_KEY.")
    try:
        from langchain.chat_models import init_chat_model

        options: dict[str, Any] = {"timeout": timeout}
        if provider == "ollama":
            options = {
                "client_kwargs": {"timeout": timeout},
                "num_ctx": settings.context_window or _ollama_window(name),
            }
        return init_chat_model(name, model_provider=provider, **options)  # type: ignore[no-any-return]
    except ImportError:
        needs = (
            f"goalgraph's `{provider}` extra" if provider in ("anthropic", "ollama") else "langchain and its package"
        )
        raise Refused(f"The provider {provider} needs {needs} to be installed.") from None
    except ValueError as error:
        raise Refused(f"Cannot use the model {provider}:{name}: {' '.join(str(error).split())}") from None


def _ollama_window(name: str) -> int:
    import ollama

    try:
        shown = ollama.Client(timeout=30).show(name)
    except (ollama.ResponseError, ConnectionError) as error:
        raise Refused(
            f"Ollama cannot serve {name}: {error}. Is it running, and did you `ollama pull {name}`?"
        ) from None
    for line in (shown.parameters or "").splitlines():
        if line.split()[:1] == ["num_ctx"]:
            return int(line.split()[1])
    lengths = (value for key, value in (shown.modelinfo or {}).items() if key.endswith(".context_length"))
    return min(int(next(lengths, 4096)), _OLLAMA_WINDOW)


def _local(name: str) -> Provider:
    try:
        from goalgraph.models.local import local_model
    except ImportError:
        raise Refused("The model `local` needs goalgraph's `local` extra to be installed.") from None
    return local_model(name)
