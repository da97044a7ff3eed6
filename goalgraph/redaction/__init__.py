"""Replacing secrets in text, before it reaches a request, an event, a log or the database."""

import json
import os
import re
import threading
from collections.abc import Iterable
from pathlib import Path
from typing import Any, Protocol, TypeVar, cast
from urllib.parse import quote

from goalgraph.redaction.known import Secret, secrets_in_setting
from goalgraph.redaction.names import is_our_key
from goalgraph.redaction.shapes import credentials_in_urls, has_token_shape, marked, without_shaped_secrets
from goalgraph.rules.markers import SECRET
from goalgraph.rules.text import storable

T = TypeVar("T")

_SHORTEST_UNIQUE = 12
"""A shorter value, such as `postgres`, is also an ordinary word, so it is replaced only behind its own name."""


class SecretSource(Protocol):
    """A workspace, as far as secrets go."""

    def new_secrets(self) -> Iterable[Secret]:
        """Those that it has not given before."""

    def is_public(self, value: str) -> bool:
        """Whether this value also stands in a tracked file."""


class Redactor:
    """Knows this process's secret variables, the models' `keys`, and the secrets of a workspace."""

    def __init__(self, keys: Iterable[str] = (), source: SecretSource | None = None) -> None:
        self._source = source
        self._lock = threading.Lock()
        self._named: set[Secret] = set()
        self._is_public: dict[str, bool | None] = {}
        """Each long value, longest first. None until it has been met, since finding out takes a search."""
        for name, value in os.environ.items():
            self._learn(secrets_in_setting(name, value))
        ours = [*keys, *(value for name, value in os.environ.items() if is_our_key(name))]
        self._learn(Secret("", key.strip()) for key in ours)
        self._is_public |= {key.strip(): False for key in ours if key.strip() in self._is_public}

    def __call__(self, text: str) -> str:
        return storable(self._without_secrets(text))

    @property
    def long_values(self) -> list[str]:
        """The known secrets that are looked for wherever they stand."""
        with self._lock:
            return list(self._is_public)

    def known_values(self, text: str) -> str:
        """Only the secrets that are known by value. For a model's own words, where a made-up token is no secret."""
        with self._lock:
            if self._source:
                self._learn(self._source.new_secrets())
            for value, is_public in self._is_public.items():
                if not is_public and value in text and not self._find_out_if_public(value):
                    text = text.replace(value, marked(value))
        return text

    def learn(self, secrets: Iterable[Secret]) -> None:
        with self._lock:
            self._learn(secrets)

    def finds_secret_in(self, command: str) -> bool:
        """A short password in a URL is let through, since `postgres://test:test@localhost` is common in commands."""
        has_long_credential = any(len(it) >= _SHORTEST_UNIQUE for it in credentials_in_urls(command))
        return has_long_credential or has_token_shape(command) or self.known_values(command) != command

    def within(self, value: T, *, known_values_only: bool = False) -> T:
        """Text, or lists and dicts with text anywhere inside them. Anything else is left as it is."""
        cleaned: Any = value
        if isinstance(value, str):
            cleaned = storable(self.known_values(value)) if known_values_only else self(value)
        elif isinstance(value, list):
            cleaned = [self.within(entry, known_values_only=known_values_only) for entry in value]
        elif isinstance(value, dict):
            cleaned = {name: self.within(it, known_values_only=known_values_only) for name, it in value.items()}
        return cast(T, cleaned)

    def scrub(self, file: Path) -> None:
        data = file.read_bytes()
        cleaned = self.in_bytes(data)
        if cleaned != data:
            file.write_bytes(cleaned)

    def scrub_growing(self, file: Path) -> None:
        """It keeps its length, at the cost of its first bytes if need be, since another process still writes to it."""
        data = file.read_bytes()
        cleaned = self.in_bytes(data)
        if cleaned != data:
            with file.open("r+b") as log:
                log.write(cleaned[-len(data) :].rjust(len(data)))

    def in_bytes(self, data: bytes) -> bytes:
        return self._without_secrets(data.decode(errors="surrogateescape")).encode(errors="surrogateescape")

    def _without_secrets(self, text: str) -> str:
        text = self.known_values(text)
        for name, value in self._named:
            if value in text and name in text:
                own_line = rf"""(?<!\w)({re.escape(name)}["']?[ \t]*[=:][ \t]*["']?){re.escape(value)}(?!\w)"""
                text = re.sub(own_line, rf"\1{SECRET}", text)
        return without_shaped_secrets(text)

    def _learn(self, secrets: Iterable[Secret]) -> None:
        found = set(secrets)
        self._named = self._named | {secret for secret in found if secret.name}
        spellings = {form for _, value in found if len(value) >= _SHORTEST_UNIQUE for form in _spellings(value)}
        if spellings - self._is_public.keys():
            values = sorted(spellings | self._is_public.keys(), key=len, reverse=True)
            self._is_public = {value: self._is_public.get(value) for value in values}

    def _find_out_if_public(self, value: str) -> bool:
        if self._is_public[value] is None:
            self._is_public[value] = bool(self._source and self._source.is_public(value))
        return bool(self._is_public[value])


def _spellings(value: str) -> list[str]:
    """As it is, in a URL, in JSON, and as a command prints a file in UTF-16."""
    return [value, quote(value, safe="", errors="replace"), json.dumps(value)[1:-1], "\0".join(value)]
