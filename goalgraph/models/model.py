"""A role's model. Every request of every role goes through `Model.ask`."""

import json
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage

from goalgraph.halt import Halt, Halted
from goalgraph.models.faults import Fault, ProviderError
from goalgraph.models.messages import repaired
from goalgraph.models.meter import SHORTEST_REPLY, Claim, Meter, Reservation
from goalgraph.models.prices import Price, StatedPrice, listed
from goalgraph.models.provider import Provider, Reply, Request, ToolSchema
from goalgraph.models.retries import Retries
from goalgraph.models.window import estimate, estimate_text, fit
from goalgraph.redaction import Redactor
from goalgraph.rules.units import show_seconds
from goalgraph.settings import Settings
from goalgraph.store.database import to_json
from goalgraph.store.ledger import Receipt
from goalgraph.store.transcript import new_id

_ASSUMED_WINDOW = 128_000
_LONGEST_REPLY = 16_384
"""The cap under a budget: the most that nearly every hosted model accepts."""
_USUAL_REPLY = 2_048
_TEMPLATE_TOKENS = 600
"""What a server may add to a prompt of its own accord; Anthropic's preamble for tools is the longest known."""


@dataclass(frozen=True)
class Caller:
    """Who pays for a request, what stops it, and who hears of it."""

    meter: Meter
    halt: Halt
    back_off: Callable[[float, str], None]
    on_text: Callable[[str], None] = lambda _: None
    share: float = 1


class Model:
    def __init__(self, role: str, provider: Provider, settings: Settings, redact: Redactor) -> None:
        self.role = role
        self.provider = provider
        self._settings = settings
        self._redact = redact
        listing = listed(provider.name)
        list_price = listing if provider.has_list_price else None
        self._price: Price | None = StatedPrice(settings.price) if settings.price else list_price
        self._window = settings.context_window or provider.window or (listing and listing.window) or _ASSUMED_WINDOW
        self._longest_reply = _LONGEST_REPLY
        self._counted: tuple[Counter[bytes], int] = (Counter(), _TEMPLATE_TOKENS)

    @property
    def window(self) -> int:
        return min(self._window, self.provider.window or self._window)

    def room(self, tools: Sequence[ToolSchema]) -> int:
        """Tokens for messages, with the tools and a reply allowed for."""
        return self.window - min(self.window // 5, 8192) - estimate_text(to_json(tools))

    def unenforceable(self) -> dict[str, str]:
        name = self.provider.name
        if not self.provider.caps_replies:
            return dict.fromkeys(("max_tokens", "max_cost"), f"{name} has no way to limit a reply's length.")
        unpriced = f"the price of {name} is unknown. Set `price` to IN,OUT dollars per million tokens."
        return {} if self._price else {"max_cost": unpriced}

    def ask(
        self, messages: Sequence[BaseMessage], tools: Sequence[ToolSchema], caller: Caller, max_reply: int | None = None
    ) -> AIMessage:
        """Raises Halted, OverBudget or ProviderError."""
        history, retries = repaired(messages), Retries(self._settings.retry_for)
        while True:
            fitted = fit(history, self.room(tools))
            if fitted is None:
                raise ProviderError(
                    f"The {self.role}'s request cannot fit the window of {self.provider.name} "
                    f"({self.window:,} tokens). Shorten the goal, or use a model with a larger window."
                )
            size = estimate(fitted) + estimate_text(to_json(tools))
            request = Request(fitted, tools, caller.on_text, caller.halt)
            try:
                reply = self._attempt(request, size, caller, max_reply)
                if size <= self.window:  # else the server has just told its window, and dropped part of the request
                    return self.tidied(reply)
            except Fault as fault:
                cause = self._redact(f"The {self.role}'s model {self.provider.name} failed: {fault.cause}")
                if fault.kind != "passing":
                    self._adapt_or_raise(fault, size, request.max_reply, cause)
                    continue
                if (pause := retries.next_pause(fault.wait)) is None:
                    raise ProviderError(cause) from fault
                caller.back_off(pause, f"{cause}. Trying again in {show_seconds(pause)}.")

    def _adapt_or_raise(self, fault: Fault, size: int, capped_at: int | None, cause: str) -> None:
        if fault.kind == "overflow":
            self._shrink(fault.window, size, capped_at or 0)
        elif fault.kind == "reply_too_long" and self._longest_reply > 2 * SHORTEST_REPLY:
            self._longest_reply //= 2
        elif fault.kind != "adapted":
            raise ProviderError(cause) from fault

    def _shrink(self, stated_window: int | None, size: int, capped_at: int) -> None:
        if stated_window and stated_window < self._window:
            self._window = stated_window
        elif capped_at > _USUAL_REPLY and size + capped_at > self._window * 0.9:
            self._longest_reply = capped_at // 2  # some servers count the reply's cap against the window
        else:
            self._window = min(self._window, size) * 9 // 10

    def _attempt(self, request: Request, size: int, caller: Caller, max_reply: int | None) -> AIMessage:
        meter, parts = caller.meter, Counter([request.encoded_tools, *request.encoded_messages])
        prompt = self._upper_bound(parts)
        longest = min(max_reply or self._longest_reply, self._longest_reply, max(SHORTEST_REPLY, self.window - size))
        rates = self._price.rates(prompt) if self._price else None
        reservation = meter.reserve(
            Claim(self.role, self.provider.name, prompt, longest, rates, caller.share), caller.halt
        )
        request.max_reply = reservation.reply if max_reply or meter.is_limited else None
        try:
            message, receipt = caller.halt.run(lambda: self._send(request, meter, reservation))
        except Halted:
            meter.give_up(reservation)
            raise
        if receipt:
            self._counted = (parts, receipt.input_tokens + receipt.reasoning_tokens)
        return message

    def _upper_bound(self, parts: Counter[bytes]) -> int:
        """A token is at least a byte, and what the provider has counted before costs no more than it did then."""
        counted, tokens = self._counted
        by_bytes = sum(len(part) * times for part, times in parts.items()) + _TEMPLATE_TOKENS
        return min(by_bytes, tokens + sum(len(part) * times for part, times in (parts - counted).items()))

    def _send(self, request: Request, meter: Meter, reservation: Reservation) -> Reply:
        """Runs on a thread of its own, which settles the request even after its caller has walked away."""
        receipt: Receipt | None = None
        try:
            reply = self.provider.send(request)
            receipt = reply.receipt
            return reply
        except Fault as fault:
            receipt = None if fault.maybe_billed else Receipt()
            raise
        finally:
            if receipt is None:
                meter.give_up(reservation)
            else:
                meter.settle(reservation, receipt, self._price.cost(receipt) if self._price else None)

    def tidied(self, message: AIMessage) -> AIMessage:
        """With a short id, call ids that differ, and nothing that storage must not or cannot hold."""
        message_id, taken = new_id(), set()

        def clean(value: Any) -> Any:
            return json.loads(self._redact(to_json(value)))

        changes = {name: clean(getattr(message, name)) for name in ("content", "tool_calls", "invalid_tool_calls")}
        for number, call in enumerate([*changes["tool_calls"], *changes["invalid_tool_calls"]]):
            if not call["id"] or call["id"] in taken:
                call["id"] = f"call_{message_id}_{number}"
            taken.add(call["id"])
        return message.model_copy(update={"id": message_id, **changes})
