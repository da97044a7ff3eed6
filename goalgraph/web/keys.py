"""A key that is typed into the page.

It is put into this process's variable for the model's provider, and nowhere else. So it is sent, withheld from
commands and redacted exactly as one that was set before the server started, and it ends with the server. The key that
it replaces stays withheld and redacted.
"""

import os
import re
import threading
from fnmatch import fnmatchcase
from itertools import count

from goalgraph.models.defaults import default_model
from goalgraph.models.endpoints import endpoint_for
from goalgraph.rules.errors import Refused
from goalgraph.service import Service
from goalgraph.settings import Settings
from goalgraph.web.reading import FieldRefused

_INTEGRATIONS = {
    "google_genai": "GOOGLE_API_KEY",
    "mistralai": "MISTRAL_API_KEY",
    "perplexity": "PPLX_API_KEY",
    **{
        name: f"{name.upper()}_API_KEY"
        for name in "azure_openai cohere deepseek fireworks groq nvidia ollama together upstage xai".split()
    },
}
_ABOUT_THE_KEY = re.compile(r"(?<!its )\bkey\b|_API_KEY|api_key_env|\b40[13]\b", re.IGNORECASE)
"""Every refusal ends with advice to check the model's name and "its key", which says nothing of the cause."""
_REPLACED = "GOALGRAPH_REPLACED_KEY_{}"
_trying = threading.Lock()


def try_model(service: Service, model: str | None, key: str) -> None:
    """Raises FieldRefused if the model does not answer. The key is kept only if it does."""
    try:
        if key.strip():
            _try_with_key(service, model, key.strip())
        else:
            service.try_model(model)
    except FieldRefused:
        raise
    except Refused as refusal:
        cause = str(refusal).replace(key.strip(), "…") if len(key.strip()) > 8 else str(refusal)
        raise FieldRefused("key" if _ABOUT_THE_KEY.search(cause) else "model", cause) from None


def _try_with_key(service: Service, model: str | None, key: str) -> None:
    if not re.fullmatch(r"[!-~]+", key):
        raise FieldRefused("key", "A key has no spaces, and only ASCII characters. Copy it again.")
    variable = variable_for(model or _default_model(service.settings), service.settings)
    if variable in service.settings.pass_env:
        raise FieldRefused("key", f"pass_env gives {variable} to commands, so a key for it is not taken here.")
    with _trying:
        before = os.environ.get(variable)
        if before and before != key:
            _keep_secret(before, service.settings)
        os.environ[variable] = key
        try:
            service.try_model(model)
        except BaseException:
            if before is None:
                del os.environ[variable]
            else:
                os.environ[variable] = before
            raise


def _keep_secret(replaced: str, settings: Settings) -> None:
    """It may still open doors and lie in a file, and only the values of variables are known to be redacted."""
    names = (_REPLACED.format(number) for number in count(1))
    variable = next(name for name in names if os.environ.get(name) in (None, replaced))
    if any(fnmatchcase(variable, glob) for glob in settings.pass_env):
        raise FieldRefused("key", "pass_env would give the server's present key to commands. Restart with the new key.")
    os.environ[variable] = replaced


def _default_model(settings: Settings) -> str:
    """A server of the user's may list its models only to the right key, and all of them take the same one."""
    if settings.model or settings.base_url:
        return settings.model or "any"
    try:
        return default_model(settings).model
    except Refused:
        raise FieldRefused("model", "Name the model that this key is for.") from None


def variable_for(model: str, settings: Settings) -> str:
    """The one that this model's key is read from."""
    table = (settings.models or {}).get(model, {})
    if "api_key_env" in table:
        return table["api_key_env"]
    try:
        endpoint = endpoint_for(model, settings)
    except Refused as refusal:
        if missing := re.search(r"Set (\w+_API_KEY)\.", str(refusal)):
            return missing[1]
        raise
    if endpoint.is_elsewhere or (endpoint.integration and endpoint.integration not in _INTEGRATIONS):
        raise FieldRefused("key", f"{model} takes no key from here. Name a variable for it in api_key_env.")
    if endpoint.integration:
        return _INTEGRATIONS[endpoint.integration]
    if table.get("model", model).startswith("openrouter:"):
        return "OPENROUTER_API_KEY"
    if ".azure." in endpoint.host and endpoint.api == "responses":
        return "AZURE_OPENAI_API_KEY"
    is_anthropic = endpoint.api == "messages" and endpoint.url != settings.base_url
    is_anthropic = is_anthropic or table.get("model", model).startswith("anthropic:")
    return "ANTHROPIC_API_KEY" if is_anthropic else "OPENAI_API_KEY"
