"""What a model costs and how much it holds, from the `price` setting or genai-prices' offline table."""

import re
from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache
from typing import Protocol

import genai_prices
from genai_prices.data_snapshot import find_provider_by_id, get_snapshot
from genai_prices.types import ModelInfo, Provider

from goalgraph.models.endpoints import OPENAI_URL, is_openai
from goalgraph.rules.limits import Rates
from goalgraph.store.ledger import Receipt

_MILLION = 1_000_000
_MAKERS = ("openai", "anthropic")
"""Their closed models cost their list price through a proxy too."""


class Price(Protocol):
    """What a request costs once its receipt is in, and the most that its tokens can cost beforehand."""

    def cost(self, receipt: Receipt) -> float: ...
    def rates(self, prompt: int) -> Rates: ...


class StatedPrice:
    """The `price` setting. It gives cached input no discount, since none was stated."""

    def __init__(self, per_million: Sequence[float]) -> None:
        self._rates = Rates(per_million[0] / _MILLION, per_million[1] / _MILLION)

    def cost(self, receipt: Receipt) -> float:
        return receipt.input_tokens * self._rates.input + receipt.output_tokens * self._rates.output

    def rates(self, prompt: int) -> Rates:
        return self._rates


class ListPrice:
    """A host's published price for a model."""

    def __init__(self, host: Provider, model: ModelInfo) -> None:
        self._host = host
        self._model = model
        self.window = model.context_window

    def cost(self, receipt: Receipt) -> float:
        usage = genai_prices.Usage(
            input_tokens=receipt.input_tokens,
            cache_read_tokens=receipt.cached_tokens,
            cache_write_tokens=receipt.cache_write_tokens,
            output_tokens=receipt.output_tokens,
        )
        return float(self._model.calc_price(usage, self._host).total_price)

    def rates(self, prompt: int) -> Rates:
        """At this prompt's tier, and as if all of it were written to the cache where that costs more."""
        plain = self.cost(Receipt(prompt))
        dearest = max(plain, self.cost(Receipt(prompt, cache_write_tokens=prompt)))
        return Rates(dearest / prompt, (self.cost(Receipt(prompt, output_tokens=1000)) - plain) / 1000)


@lru_cache
def list_price(name: str, host: str) -> ListPrice | None:
    """`host` is a URL, or LangChain's name for a provider."""
    providers = get_snapshot().providers
    if known_host := _find_host(host, providers):
        if model := known_host.find_model(name, all_providers=providers):
            return ListPrice(known_host, model)
        if known_host.id != "openrouter":  # which passes the makers' prices on, and states each cost
            return None
    plain_name = _plain_name(name)
    if not plain_name or "-oss" in plain_name:
        return None
    for maker in providers:
        if maker.id in _MAKERS and (model := maker.find_model(plain_name)):
            return ListPrice(maker, model)
    return None


@lru_cache
def listed_window(name: str, host: str) -> int | None:
    """On this host if the table knows that, else as the model's maker serves it."""
    if (price := list_price(name, host)) and price.window:
        return price.window
    with suppress(LookupError):
        return get_snapshot().find_provider_model(_plain_name(name), None, None, None)[1].context_window
    return None


def _find_host(host: str, providers: list[Provider]) -> Provider | None:
    if "://" not in host:
        return find_provider_by_id(providers, host) if host else None
    url = OPENAI_URL if is_openai(host) else re.sub(r"(?<=//)[^/]*@", "", host)
    return next((provider for provider in providers if re.match(provider.api_pattern, url)), None)


def _plain_name(name: str) -> str:
    """Routers put the maker first, as in `openai/NAME`. A tag, as in `deepseek-r1:8b`, marks another model."""
    if ":" in name and not name.startswith("ft:"):
        return ""
    return name.rpartition("/")[2]
