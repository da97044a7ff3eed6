"""`[mcp.NAME]`: an MCP server, which goalgraph starts (`command`) or connects to (`url`)."""

import json
import os
import re
from collections.abc import Callable, Iterator, Mapping
from itertools import pairwise
from pathlib import Path
from typing import Any, cast
from urllib.parse import parse_qsl, urlsplit

from typing_extensions import TypedDict

from goalgraph.redaction.known import secrets_in_setting
from goalgraph.rules.errors import Refused
from goalgraph.rules.markers import SECRET
from goalgraph.rules.units import parse_seconds
from goalgraph.settings.parsers import parse_list, parse_switch, parse_text, parse_url

_NAME = re.compile(r"[A-Za-z][A-Za-z0-9_-]{0,31}")
_VARIABLE = re.compile(r"\$\{(\w+)\}")
_ONLY_A_VARIABLE = re.compile(r"(Bearer |Basic )?\$\{\w+\}")
_LIKE_A_TOKEN = re.compile(r"(?=.*\d)[\w=%-]{20,}")
_BELONGS_TO = {"args": "command", "env": "command", "sandbox": "command", "headers": "url"}


class McpTable(TypedDict, total=False):
    """One table, with its values read and checked."""

    command: str
    args: tuple[str, ...]
    env: dict[str, str]
    sandbox: bool
    url: str
    headers: dict[str, str]
    tools: tuple[str, ...]
    read_only: tuple[str, ...]
    start_timeout: float


FORGOTTEN = McpTable(command=SECRET)
"""What a thread remembers of a table that may hold a secret. Without its `env`, it could be quite another server."""


def parse_mcp_tables(value: object) -> dict[str, McpTable]:
    """A mapping of names to tables, or the same as JSON text."""
    if isinstance(value, str) and value.lstrip().startswith("{"):
        try:
            value = json.loads(value)
        except ValueError:
            raise ValueError("valid JSON") from None
    if not isinstance(value, Mapping) or not all(isinstance(table, Mapping) for table in value.values()):
        raise ValueError("tables, each under a name: [mcp.NAME]")
    return {name: _parse_table(name, table) for name, table in value.items()}


def expanded(values: Mapping[str, str]) -> dict[str, str]:
    """With each `${NAME}` replaced by that variable of this process, or by nothing."""
    return {key: _VARIABLE.sub(lambda found: os.environ.get(found[1], ""), text) for key, text in values.items()}


def refuse_incomplete(name: str, table: McpTable) -> None:
    if table == FORGOTTEN:
        raise Refused(
            f"A thread does not remember mcp.{name}, which may hold a secret. Give the setting mcp again. "
            "A table whose env and headers hold only variables, such as ${TOKEN}, is remembered."
        )
    for variable in _VARIABLE.findall(" ".join(_texts(table))):
        if variable not in os.environ:
            raise Refused(f"mcp.{name} needs the variable {variable}, which is not set.")


def secrets_in(table: McpTable) -> list[str]:
    named = [*expanded(table.get("env", {})).items(), *_credential_candidates(table)]
    named += [(name, value.rpartition(" ")[2]) for name, value in expanded(table.get("headers", {})).items()]
    found = [secret.value for name, value in named for secret in secrets_in_setting(name, value)]
    return found + list(filter(_LIKE_A_TOKEN.fullmatch, urlsplit(table.get("url", "")).path.split("/")))


def memorable(table: McpTable) -> McpTable:
    """Any value in `env` or `headers`, and any query, may be a secret, whatever its name."""
    url = urlsplit(table.get("url", ""))
    has_values = url.query or url.username or not all(map(_ONLY_A_VARIABLE.fullmatch, _texts(table)))
    return FORGOTTEN if has_values or secrets_in(table | {"env": {}, "headers": {}}) else table


def _texts(table: McpTable) -> list[str]:
    return [*table.get("env", {}).values(), *table.get("headers", {}).values()]


def _credential_candidates(table: McpTable) -> Iterator[tuple[str, str]]:
    """The values in the URL and among the arguments, each with the name that it stands under, if any."""
    url = table.get("url", "")
    yield "", url
    yield from parse_qsl(urlsplit(url).query)
    for before, argument in pairwise(["", *table.get("args", ())]):
        follows_an_option = before.startswith("-") and "=" not in before and not argument.startswith("-")
        yield before if follows_an_option else "", argument
        if pair := re.fullmatch(r"([\w-]+)[=:] ?(?:Bearer )?(\S+)", argument):
            yield pair[1], pair[2]


def _parse_table(name: object, given: Mapping[str, Any]) -> McpTable:
    if not isinstance(name, str) or not _NAME.fullmatch(name):
        raise Refused(f"An MCP server's name is a letter, then at most 31 letters, digits, _ or -; got {name!r}")
    table = {}
    for key, value in given.items():
        if key not in _PARSERS:
            raise Refused(f"mcp.{name} takes {', '.join(_PARSERS)}, but has {key!r}")
        try:
            table[key] = _PARSERS[key](value)
        except ValueError as expected:
            raise Refused(f"mcp.{name}.{key} must be {expected}") from None
    if ("command" in table) == ("url" in table):
        raise Refused(f"mcp.{name} needs either command or url")
    for key, owner in _BELONGS_TO.items():
        if key in table and owner not in table:
            raise Refused(f"mcp.{name}.{key} is only for a server with a {owner}")
    return cast(McpTable, table)


def _parse_command(value: object) -> str:
    return os.path.expanduser(parse_text(os.fspath(value) if isinstance(value, Path) else value))


def _parse_arguments(value: object) -> tuple[str, ...]:
    if not isinstance(value, list | tuple) or not all(isinstance(entry, str | Path) for entry in value):
        raise ValueError('a list of texts, such as ["--port", "8000"]')
    return tuple(map(os.fspath, value))


def _parse_variables(value: object) -> dict[str, str]:
    if not _is_table_of_texts(value, names=r"[^=\0]+", texts=r"[^\0]*"):
        raise ValueError('a table of texts, such as { API_TOKEN = "${API_TOKEN}" }')
    return dict(cast(Mapping[str, str], value))


def _parse_headers(value: object) -> dict[str, str]:
    if not _is_table_of_texts(value, names=r"[A-Za-z0-9_.-]+", texts=r"[ -~]*"):
        raise ValueError('a table of ASCII texts, such as { Authorization = "Bearer ${API_TOKEN}" }')
    return dict(cast(Mapping[str, str], value))


def _is_table_of_texts(value: object, *, names: str, texts: str) -> bool:
    return isinstance(value, Mapping) and all(
        isinstance(name, str) and isinstance(text, str) and re.fullmatch(names, name) and re.fullmatch(texts, text)
        for name, text in value.items()
    )


def _parse_endpoint(value: object) -> str:
    """Unlike a base URL, it keeps a final slash."""
    try:
        parse_url(value)
    except ValueError:
        raise ValueError("a URL such as http://127.0.0.1:8000/mcp") from None
    return parse_text(value)


_PARSERS: dict[str, Callable[[object], object]] = {
    "command": _parse_command,
    "args": _parse_arguments,
    "env": _parse_variables,
    "sandbox": parse_switch,
    "url": _parse_endpoint,
    "headers": _parse_headers,
    "tools": parse_list,
    "read_only": parse_list,
    "start_timeout": parse_seconds,
}
