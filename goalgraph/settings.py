"""Every setting, defined once: a keyword, a flag, a variable, a config key and a field of Studio's form."""

import json
import os
import re
import shlex
import tomllib
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any, Literal, TypeVar
from urllib.parse import urlsplit

import platformdirs

from goalgraph.rules.errors import Refused
from goalgraph.rules.limits import LIMITS
from goalgraph.rules.units import parse_count, parse_dollars, parse_seconds

T = TypeVar("T")

ROLE_MODELS = {"worker": "model", "judge": "judge_model", "refiner": "refine_model", "summary": "summary_model"}
SECRET = frozenset({"database", "notify"})
_NOT_REMEMBERED = SECRET | {"home", "workspace", *LIMITS}


def parse_text(value: object) -> str:
    if not isinstance(value, str) or not value.strip():
        raise ValueError("text")
    return value.strip()


def parse_switch(value: object) -> bool:
    word = str(value).strip().lower()
    if word not in ("on", "true", "yes", "1", "off", "false", "no", "0"):
        raise ValueError("on or off")
    return word in ("on", "true", "yes", "1")


def parse_path(value: object) -> str:
    return os.path.realpath(os.path.expanduser(parse_text(os.fspath(value) if isinstance(value, Path) else value)))


def parse_list(value: object) -> tuple[str, ...]:
    """A list, or one string that holds a JSON list or entries separated by commas."""
    if isinstance(value, str):
        value = json.loads(value) if value.startswith('["') else [it for it in value.split(",") if it.strip()]
    if not isinstance(value, list | tuple):
        raise ValueError("a list")
    return tuple(parse_text(os.fspath(entry) if isinstance(entry, Path) else entry) for entry in value)


def parse_paths(value: object) -> tuple[str, ...]:
    return tuple(map(parse_path, parse_list(value)))


def parse_url(value: object) -> str:
    with suppress(ValueError):
        parts = urlsplit(url := parse_text(value))
        if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0 and url.isprintable():
            return url.rstrip("/")
    raise ValueError("a URL such as http://127.0.0.1:8000/v1")


def parse_price(value: object) -> tuple[float, ...]:
    parts = value if isinstance(value, list | tuple) else str(value).split(",")
    if len(parts) != 2:
        raise ValueError("IN,OUT in dollars per million tokens, such as 1.25,10")
    return tuple(map(parse_dollars, parts))


def one_of(*choices: str) -> Callable[[object], str]:
    def parse(value: object) -> str:
        if value not in choices:
            raise ValueError(" or ".join(choices))
        return str(value)

    return parse


def setting(default: T, parse: Callable[[object], Any], help: str) -> T:
    return field(default=default, metadata={"parse": parse, "help": help})


@dataclass(frozen=True)
class Settings:
    model: str | None = setting(None, parse_text, "The worker's model: NAME, or PROVIDER:NAME.")
    judge_model: str | None = setting(None, parse_text, "The judge's model. Default: model.")
    refine_model: str | None = setting(None, parse_text, "The refiner's model. Default: model.")
    summary_model: str | None = setting(None, parse_text, "The model for summaries. Default: model.")
    base_url: str | None = setting(None, parse_url, "An OpenAI-compatible server. Default: OPENAI_BASE_URL.")
    context_window: int = setting(0, parse_count, "The models' window in tokens. Default: looked up.")
    price: tuple[float, ...] = setting((), parse_price, "IN,OUT dollars per million tokens. Default: looked up.")
    stream: bool = setting(True, parse_switch, "Stream the models' replies.")
    request_timeout: float = setting(600.0, parse_seconds, "How long a provider may stay silent.")
    retry_for: float = setting(900.0, parse_seconds, "How long to retry a failing provider.")

    max_turns: int = setting(0, parse_count, "Budget: turns.")
    max_tokens: int = setting(0, parse_count, "Budget: input plus output tokens, such as 500k.")
    max_cost: float = setting(0.0, parse_dollars, "Budget: US dollars.")
    max_time: float = setting(0.0, parse_seconds, "Budget: active time, such as 2h.")
    idle_turns: int = setting(1, parse_count, "Stop after this many continuations without a tool call.")
    stall_turns: int = setting(3, parse_count, "Stop after this many with no progress and no change.")
    churn_turns: int = setting(10, parse_count, "Stop after this many with no progress.")
    max_turn_steps: int = setting(200, parse_count, "End and judge a turn after this many model calls.")

    refine: bool = setting(True, parse_switch, "Write a spec and a checklist for the goal.")
    refine_timeout: float = setting(600.0, parse_seconds, "How long the first judgment waits for the spec.")
    review: bool = setting(False, parse_switch, "Park on the spec, for approval, before any work.")
    judge_when: Literal["every_turn", "on_claim"] = setting(
        "every_turn", one_of("every_turn", "on_claim"), "When to judge: every_turn or on_claim."
    )
    judge_steps: int = setting(20, parse_count, "Model calls that one judgment or refinement may spend looking.")
    check_timeout: float = setting(1800.0, parse_seconds, "How long one check may run.")
    attended: bool = setting(False, parse_switch, "A person is there for questions. On in chat, the page and Studio.")
    question_interval: float = setting(3600.0, parse_seconds, "The least time between two questions.")
    notify: tuple[str, ...] = setting((), parse_list, "Apprise URLs that are told of each park and stop.")

    workspace: str | None = setting(None, parse_path, "The thread's folder. Default: the current one.")
    sandbox: bool = setting(True, parse_switch, "Confine commands with the operating system.")
    allow_write: tuple[str, ...] = setting((), parse_paths, "More paths that the worker's commands may write to.")
    permissions: Literal["auto", "ask"] = setting("auto", one_of("auto", "ask"), "auto, or ask before each effect.")
    allow: tuple[str, ...] = setting((), parse_list, "What needs no approval: 'git status', 'write:docs/'.")
    on_unknown: Literal["ask", "notify"] = setting("ask", one_of("ask", "notify"), "After a lost call: ask or notify.")
    command_timeout: float = setting(600.0, parse_seconds, "The timeout of a command that names none.")
    max_wait: float = setting(3600.0, parse_seconds, "The longest sleep of one `wait`.")
    web: bool = setting(True, parse_switch, "Offer web search when TAVILY_API_KEY is set.")
    tavily_url: str | None = setting(None, parse_url, "Another address for Tavily's API.")
    worker_command: str | None = setting(None, parse_text, "A command-line agent as the worker; it reads stdin.")

    home: str = setting("", parse_path, "The folder for all state. Default: the platform's data folder.")
    database: str | None = setting(None, parse_text, "A Postgres URL, instead of SQLite.")


FIELDS = {it.name: it for it in fields(Settings)}


def config_file() -> Path:
    return Path(os.environ.get("GOALGRAPH_CONFIG") or platformdirs.user_config_path("goalgraph") / "config.toml")


def parsed(values: Mapping[str, Any], source: str = "") -> dict[str, Any]:
    """The values that are set, each read and checked."""
    result = {}
    for key, value in values.items():
        name = key.replace("-", "_")
        if name not in FIELDS:
            from difflib import get_close_matches

            hint = "".join(f" Did you mean {match}?" for match in get_close_matches(name, FIELDS, 1))
            raise Refused(f"Unknown setting {key!r}{source}.{hint}")
        try:
            if value is not None:
                result[name] = FIELDS[name].metadata["parse"](value)
        except ValueError as expected:
            got = "" if name in SECRET or name.endswith("_url") else f"; got {value!r}"
            raise Refused(f"{name}{source} must be {expected}{got}.") from None
    return result


def ambient() -> dict[str, Any]:
    """What the environment and the config file set."""
    variables = {name: os.environ.get(f"GOALGRAPH_{name.upper()}") or None for name in FIELDS}
    variables["base_url"] = variables["base_url"] or os.environ.get("OPENAI_BASE_URL") or None
    return parsed(_read_config(), f" in {config_file()}") | parsed(variables, " (from the environment)")


def _read_config() -> dict[str, Any]:
    try:
        data = config_file().read_bytes()
        return tomllib.loads(data.decode(json.detect_encoding(data)))
    except FileNotFoundError:
        if os.environ.get("GOALGRAPH_CONFIG"):
            raise Refused(f"GOALGRAPH_CONFIG names {config_file()}, which does not exist.") from None
        return {}
    except UnicodeDecodeError:
        raise Refused(f"Cannot read {shlex.quote(str(config_file()))} as text. Save it as UTF-8.") from None
    except (OSError, ValueError) as error:
        raise Refused(f"Cannot read {shlex.quote(str(config_file()))} as TOML: {error}") from None


def resolve(
    given: Mapping[str, Any], remembered: Mapping[str, Any] | None = None, defaults: Mapping[str, Any] | None = None
) -> tuple[Settings, dict[str, Any]]:
    """The settings in force, and what the thread should remember of them.

    A remembered value keeps the rank of its source: yesterday's flag beats today's variable, and today's variable
    corrects yesterday's.
    """
    remembered = remembered or {}
    layers = {
        "ambient": parsed(remembered.get("ambient", {})) | ambient(),
        "given": parsed(remembered.get("given", {})) | dict(given),
    }
    home = {"home": parse_path(platformdirs.user_data_dir("goalgraph"))}
    settings = Settings(**{**home, **(defaults or {}), **layers["ambient"], **layers["given"]})
    return settings, {rank: _memorable(values) for rank, values in layers.items()}


def _memorable(values: Mapping[str, Any]) -> dict[str, Any]:
    return {
        name: re.sub(r"(?<=//)[^/]*@|\?.*(?i:key|token|sig|secret|pass|code).*", "", value)
        if name.endswith("_url")
        else value  # without credentials
        for name, value in values.items()
        if name not in _NOT_REMEMBERED
    }
