"""What a model costs and how much it holds, from the `price` setting or genai-prices' offline table."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Protocol

import genai_prices
from genai_prices.data_snapshot import get_snapshot

from goalgraph.rules.limits import Rates
from goalgraph.store.ledger import Receipt

_MILLION = 1_000_000


class Price(Protocol):
    def cost(self, receipt: Receipt) -> float: ...
    def rates(self, prompt: int) -> Rates: ...


class StatedPrice:
    """Gives cached input no discount, since none was stated."""

    def __init__(self, per_million: Sequence[float]) -> None:
        self._rates = Rates(per_million[0] / _MILLION, per_million[1] / _MILLION)

    def cost(self, receipt: Receipt) -> float:
        return receipt.input_tokens * self._rates.input + receipt.output_tokens * self._rates.output

    def rates(self, prompt: int) -> Rates:
        return self._rates


class ListPrice:
    def __init__(self, name: str) -> None:
        self._provider, self._model = get_snapshot().find_provider_model(name, None, None, None)
        self.window = self._model.context_window

    def cost(self, receipt: Receipt) -> float:
        usage = genai_prices.Usage(
            input_tokens=receipt.input_tokens,
            cache_read_tokens=receipt.cached_tokens,
            cache_write_tokens=receipt.cache_write_tokens,
            output_tokens=receipt.output_tokens,
        )
        return float(self._model.calc_price(usage, self._provider).total_price)

    def rates(self, prompt: int) -> Rates:
        """At this prompt's tier, and as if all of it were written to the cache where that costs more."""
        plain = self.cost(Receipt(prompt))
        dearest = max(plain, self.cost(Receipt(prompt, cache_write_tokens=prompt)))
        return Rates(dearest / prompt, (self.cost(Receipt(prompt, output_tokens=1000)) - plain) / 1000)


def listed(name: str) -> ListPrice | None:
    """Routers put the maker first, as in `openai/gpt-4o`. A tag, as in `deepseek-r1:8b`, marks another model."""
    if ":" in name and not name.startswith("ft:"):
        return None
    with suppress(LookupError):
        return ListPrice(name.rpartition("/")[2])
    return None
