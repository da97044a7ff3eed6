"""The names under which models are offered the servers' tools."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from hashlib import sha256
from typing import NamedTuple

_LONGEST = 64
_DIGEST_CHARS = 6


class Origin(NamedTuple):
    """A tool as its server knows it."""

    server: str
    tool: str


def offered_names(origins: Sequence[Origin], taken: Collection[str]) -> dict[Origin, str]:
    """Each gets the plainest form of its name that is its alone, so no name depends on the order of the servers."""
    names: dict[Origin, str] = {}
    for form in (_plain, _with_server, _with_digest):
        wanted = {origin: form(origin) for origin in origins if origin not in names}
        claims = Counter([*taken, *names.values(), *wanted.values()])
        names |= {origin: name for origin, name in wanted.items() if claims[name] == 1 and len(name) <= _LONGEST}
    return names


def _plain(origin: Origin) -> str:
    return _valid(origin.tool)


def _with_server(origin: Origin) -> str:
    return _valid(f"{origin.server}_{origin.tool}")


def _with_digest(origin: Origin) -> str:
    digest = sha256(ascii(tuple(origin)).encode()).hexdigest()[:_DIGEST_CHARS]
    return f"{_with_server(origin)[: _LONGEST - _DIGEST_CHARS - 1]}_{digest}"


def _valid(name: str) -> str:
    """OpenAI and Anthropic take only these characters, and Gemini wants a letter or an underscore first."""
    name = re.sub(r"[^A-Za-z0-9_-]", "_", name)
    return name if re.match(r"[A-Za-z_]", name) else f"_{name}"
