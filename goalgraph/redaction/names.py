"""Which names mark a secret, and so which variables a command does not get."""

import os
import re
from collections.abc import Collection
from fnmatch import fnmatchcase

_PROVIDERS = (
    "OPENAI|ANTHROPIC|TAVILY|GOOGLE|GEMINI|MISTRAL|GROQ|COHERE|CO|DEEPSEEK|XAI|TOGETHER|FIREWORKS|OPENROUTER|OLLAMA|"
    "PPLX|PERPLEXITY|NVIDIA|CEREBRAS|UPSTAGE|WATSONX|BASETEN|HUGGINGFACEHUB|LANGSMITH|LANGCHAIN|AZURE_OPENAI|AZURE_AI"
)
_OURS = re.compile(
    rf"({_PROVIDERS})_(API_KEY|API_TOKEN|ADMIN_KEY|AUTH_TOKEN|AD_TOKEN|CUSTOM_HEADERS)|AWS_BEARER_TOKEN_BEDROCK|"
    r"GOALGRAPH_(DATABASE|NOTIFY|MODELS|MCP|REPLACED_KEY_\d+)"
)
_SECRET_WORD = re.compile(
    r"\w*(TOKEN|SECRETS?|PASSWORDS?|PASSWD|PASSPHRASE|CREDENTIALS?)|"
    r"(API|APP|ACCESS|PRIVATE|SECRET|ACCOUNT|AUTH|MASTER)KEY|(SSH|DB|PG|SMTP|KEY|STORE)PASS|"
    r"KEYS?|CREDS|PASS|PW|PAT|JWT|DSN|SALT|AUTH|AUTHORIZATION|COOKIE|WEBHOOK|CONNECTIONSTRING"
)
_ABOUT_A_SECRET = re.compile(
    r"FILE|PATH|DIR|SOCK|HELPER|PROVIDER|BACKEND|TYPE|NAME|MODE|METHOD|HOST|DOMAIN|USER|USERNAME|ENV|ENABLED|REQUIRED|"
    r"LENGTH|LIMIT|COUNT|TTL|TIMEOUT|EXPIRY|SECONDS|MINUTES|PREFIX|ALGORITHM|"
    r"AGE|LIFETIME|EXPIRES?|EXPIRATION|DURATION|HOURS|DAYS|SIZE|ROUNDS|SECURE|SAMESITE|STRATEGY|SCOPES?|AUDIENCE"
)
"""A name that ends in one of these says where or how a secret is kept, as `SSH_AUTH_SOCK` does."""
_NOT_SECRET = re.compile(
    r"GIT_CONFIG_KEY_\d+|GPG_KEYS?|.*PUBLI(C|SHABLE)_?KEY.*|"
    r".*(PRIMARY|FOREIGN|SORT|CACHE|INTEGRITY|TRUSTED|AUTHORIZED)_?KEYS?"
)


def is_our_key(name: str) -> bool:
    """Whether this variable holds a key or an address that goalgraph itself uses."""
    return bool(_OURS.fullmatch(name))


def marks_a_secret(name: str) -> bool:
    """For the name of a variable, or of a setting in a file such as `.env`."""
    words = _words(name)
    if not words or _NOT_SECRET.fullmatch(name.upper()) or _ABOUT_A_SECRET.fullmatch(words[-1]):
        return False
    is_a_password = words[-1] == "PWD" and len(words) > 1
    return is_a_password or is_our_key(name) or any(map(_SECRET_WORD.fullmatch, words))


def ends_in_a_secret_word(name: str) -> bool:
    """`DB_PASSWORD` does, and `PASSWORD_RETRIES` does not."""
    return marks_a_secret(name) and marks_a_secret("X_" + _words(name)[-1])


def withheld_variables(model_keys: Collection[str], pass_env: Collection[str]) -> list[str]:
    """A glob in `pass_env` passes the project's secrets. Our own keys pass only when they are spelled out."""
    withheld = []
    for name in sorted(os.environ):
        if name in model_keys or is_our_key(name):
            is_passed = name in pass_env
        else:
            is_passed = not marks_a_secret(name) or any(fnmatchcase(name, glob) for glob in pass_env)
        if not is_passed:
            withheld.append(name)
    return withheld


def _words(name: str) -> list[str]:
    return [word.upper() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+", name)]
