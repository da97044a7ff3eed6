"""Every setting, defined once: a keyword, a flag, a variable, a config key and a field of Studio's form."""

import json
import os
import re
import shlex
import tomllib
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any, Literal, TypeVar

import platformdirs

from goalgraph.redaction.names import withheld_variables
from goalgraph.rules.errors import Refused
from goalgraph.rules.limits import LIMITS
from goalgraph.rules.units import parse_count, parse_dollars, parse_seconds
from goalgraph.settings.mcp_tables import McpTable, memorable, parse_mcp_tables, secrets_in
from goalgraph.settings.model_tables import ModelTable, parse_model_tables
from goalgraph.settings.parsers import (
    one_of,
    parse_effort,
    parse_list,
    parse_path,
    parse_paths,
    parse_price,
    parse_switch,
    parse_text,
    parse_url,
)

T = TypeVar("T")

ROLE_MODELS = {"worker": "model", "judge": "judge_model", "refiner": "refine_model", "summary": "summary_model"}
SECRET = frozenset({"database", "notify"})
_NOT_REMEMBERED = SECRET | {"home", "worktrees", "workspace", "headers", *LIMITS}
_SECRET_HEADER = re.compile(r"auth|key|token|secret|cookie", re.IGNORECASE)
_CREDENTIALS_IN_A_URL = re.compile(r"(?<=//)[^/]*@|\?.*(?i:key|token|sig|secret|pass|code).*")


def setting(default: T, parse: Callable[[object], Any], help: str) -> T:
    return field(default=default, metadata={"parse": parse, "help": help})


@dataclass(frozen=True)
class Settings:
    model: str | None = setting(None, parse_text, "The worker's model. Default: chosen by the key that is set.")
    judge_model: str | None = setting(None, parse_text, "The judge's model. Default: model.")
    refine_model: str | None = setting(None, parse_text, "The refiner's model. Default: model.")
    summary_model: str | None = setting(None, parse_text, "The model for summaries. Default: model.")
    fallback_model: str | None = setting(None, parse_text, "The model that takes over while a provider stays down.")
    effort: str | None = setting(None, parse_effort, "How hard the models reason: none, minimal, low … xhigh, max.")
    models: Mapping[str, ModelTable] | None = setting(None, parse_model_tables, "Named models: [models.NAME] tables.")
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
    churn_steps: int = setting(600, parse_count, "Stop after this many of the worker's model calls with no progress.")
    max_turn_steps: int = setting(200, parse_count, "End and judge a turn after this many model calls.")

    instructions: str | None = setting(None, parse_text, "Standing instructions for the worker, whatever the goal.")
    refine: bool = setting(True, parse_switch, "Write a spec and a checklist for the goal.")
    refine_timeout: float = setting(600.0, parse_seconds, "How long the first judgment waits for the spec.")
    review: bool = setting(False, parse_switch, "Park on the spec, for approval, before any work.")
    judge_when: Literal["every_turn", "on_claim"] = setting(
        "every_turn", one_of("every_turn", "on_claim"), "When to judge: every_turn or on_claim."
    )
    judge_steps: int = setting(20, parse_count, "Model calls that one judgment or refinement may spend looking.")
    check_timeout: float = setting(1800.0, parse_seconds, "How long one check may run.")
    baseline_timeout: float = setting(
        60.0, parse_seconds, "How long a check may run before the work; 0 skips that run."
    )
    measure_repeats: int = setting(3, parse_count, "How often a number to improve is measured, to tell it from noise.")
    attended: bool = setting(False, parse_switch, "A person is there for questions. On in chat, the page and Studio.")
    question_interval: float = setting(3600.0, parse_seconds, "The least time between two questions.")
    notify: tuple[str, ...] = setting((), parse_list, "Apprise URLs that are told of each park and stop.")

    workspace: str | None = setting(None, parse_path, "The thread's folder. Default: the current one.")
    worktree: bool = setting(False, parse_switch, "Work in a git worktree, on the branch goalgraph/THREAD.")
    setup: str | None = setting(None, parse_text, "A command that prepares a new worktree, such as 'uv sync'.")
    copy: tuple[str, ...] = setting((), parse_list, "Ignored files to copy into a new worktree: paths or globs.")
    sandbox: bool = setting(True, parse_switch, "Confine commands with the operating system.")
    allow_write: tuple[str, ...] = setting((), parse_paths, "More paths that the worker's commands may write to.")
    allow_read: tuple[str, ...] = setting((), parse_paths, "Credential stores that commands may read after all.")
    pass_env: tuple[str, ...] = setting((), parse_list, "Secret variables that commands get after all: names or globs.")
    network: bool = setting(True, parse_switch, "Let commands use the network, loopback included.")
    permissions: Literal["auto", "ask"] = setting("auto", one_of("auto", "ask"), "auto, or ask before each effect.")
    allow: tuple[str, ...] = setting((), parse_list, "What needs no approval: 'git status', 'write:docs/'.")
    on_unknown: Literal["ask", "notify"] = setting("ask", one_of("ask", "notify"), "After a lost call: ask or notify.")
    command_timeout: float = setting(600.0, parse_seconds, "The timeout of a command that names none.")
    max_wait: float = setting(3600.0, parse_seconds, "The longest sleep of one `wait`.")
    web: bool = setting(True, parse_switch, "Offer web search when TAVILY_API_KEY is set.")
    tavily_url: str | None = setting(None, parse_url, "Another address for Tavily's API.")
    mcp: Mapping[str, McpTable] | None = setting(None, parse_mcp_tables, "MCP servers: [mcp.NAME] tables.")
    worker_command: str | None = setting(None, parse_text, "A command-line agent as the worker; it reads stdin.")

    home: str = setting("", parse_path, "The folder for all state. Default: the platform's data folder.")
    worktrees: str = setting("", parse_path, "The folder for worktrees. Default: beside home.")
    database: str | None = setting(None, parse_text, "A Postgres URL, instead of SQLite.")

    def key_variables(self) -> list[str]:
        """The variables that hold the keys of the named models."""
        return [table["api_key_env"] for table in (self.models or {}).values() if "api_key_env" in table]

    def withheld_variables(self) -> list[str]:
        """Those of this process's variables that commands do not get."""
        return withheld_variables(self.key_variables(), self.pass_env)

    def secrets(self) -> list[str]:
        """The named models' keys, the credentials in their headers, and those of the MCP servers."""
        found = [os.environ.get(name, "") for name in self.key_variables()]
        found += [secret for server in (self.mcp or {}).values() for secret in secrets_in(server)]
        for table in (self.models or {}).values():
            for name, value in table.get("headers", {}).items():
                if _SECRET_HEADER.search(name):
                    found.append(value.rpartition(" ")[2])
        return found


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
        except Refused as refusal:
            raise Refused(f"{str(refusal).rstrip('.')}{source}.") from None
        except ValueError as expected:
            got = "" if name in {*SECRET, "models", "mcp"} or name.endswith("_url") else f"; got {value!r}"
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
    values = {**home, **(defaults or {}), **layers["ambient"], **layers["given"]}
    settings = Settings(**{"worktrees": f"{values['home']}-worktrees", **values})
    layers["ambient"].pop("mcp", None)  # a server that is taken out of the config file must not start again
    return settings, {rank: _memorable(values) for rank, values in layers.items()}


def redact_instructions(remembered: Mapping[str, Any], redact: Callable[[str], str]) -> None:
    """In what `resolve` gives to be remembered. They are free text, so only a redactor can tell their secrets."""
    for values in remembered.values():
        if "instructions" in values:
            values["instructions"] = redact(values["instructions"])


def _memorable(values: Mapping[str, Any]) -> dict[str, Any]:
    """The values that a thread may store: none that is a secret, or holds one."""
    kept: dict[str, Any] = {}
    for name, value in values.items():
        if name.endswith("_url"):
            kept[name] = _CREDENTIALS_IN_A_URL.sub("", value)
        elif name == "models":
            kept[name] = {table_name: _memorable(table) for table_name, table in value.items()}
        elif name == "mcp":
            kept[name] = {server: memorable(table) for server, table in value.items()}
        elif name not in _NOT_REMEMBERED:
            kept[name] = value
    return kept
