"""One model. Every request of every role goes through `Model.ask`."""

import re
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from dataclasses import dataclass
from typing import NamedTuple

from langchain_core.messages import AIMessage, BaseMessage

from goalgraph.halt import Halt, Halted, in_background
from goalgraph.models.bound import InputBound, parts_of
from goalgraph.models.faults import Fault
from goalgraph.models.history import alternating, repaired
from goalgraph.models.messages import CUT_OFF, is_cut_off, tidied
from goalgraph.models.meter import SHORTEST_REPLY, Claim, Meter, Reservation
from goalgraph.models.prices import Price, StatedPrice, list_price, listed_window
from goalgraph.models.provider import Provider, Reply, Request, ToolSchema
from goalgraph.models.reasoning import Prompt, Reasoning
from goalgraph.models.sight import Sight, identities_in
from goalgraph.models.tracing import ModelRun
from goalgraph.models.window import estimate, estimate_text, fit
from goalgraph.redaction import Redactor
from goalgraph.rules.units import show_seconds
from goalgraph.store.database import to_json
from goalgraph.store.ledger import Receipt
from goalgraph.store.transcript import new_id

_ASSUMED_WINDOW = 128_000
_ASSUMED_MAX_REPLY = 131_072
_FIRST_CAP = 32_768
"""Under a budget. Reserving a model's own maximum would tie up too much of it."""
_MORE_ROOM = 4
"""A reply that was cut off is asked for again with this many times the room."""
_USUAL_REPLY = 2_048
_LINGER_SECONDS = 0.5
"""How long a whole reply's stream may stay open. One that the server ends leaves its connection for the next."""
_PIECES_A_TOKEN = 8
"""Some servers stream a letter at a time."""
_MOST_PIECES = 500_000
_BLAMES_THE_CAP = re.compile(r"max_?\w*tokens|[1-9]\d* (in the (completion|output)|output tokens)", re.IGNORECASE)


@dataclass(frozen=True)
class Caller:
    """Who pays for a request, what stops it, and who hears of it."""

    meter: Meter
    halt: Halt
    back_off: Callable[[float, str], None]
    on_text: Callable[[str], None] = lambda _: None
    on_abandoned: Callable[[], None] = lambda: None
    """Hears that whatever text has been streamed so far will not be the reply."""
    share: float = 1
    on_pictures: Callable[[set[int]], None] = lambda _: None
    """Hears which pictures were in the request that was answered."""


class Terms(NamedTuple):
    """What the user has said about a model. Zero or empty leaves a value to be looked up."""

    price: Sequence[float]
    window: int
    timeout: float


class Model:
    """Fits a request to its model, reserves its cost, sends it, and settles it."""

    def __init__(self, role: str, provider: Provider, terms: Terms, redact: Redactor) -> None:
        self.role = role
        self.provider = provider
        self._timeout = terms.timeout
        self._redact = redact
        self._price: Price | None = StatedPrice(terms.price) if terms.price else None
        if provider.has_list_price and not terms.price:
            self._price = list_price(provider.name, provider.host)
        self._window = terms.window or provider.window or listed_window(provider.name, provider.host) or _ASSUMED_WINDOW
        self._reasoning = Reasoning(provider)
        self._sight = Sight(takes_pictures=provider.takes_pictures)
        self._input_bound = InputBound()
        self._max_reply = provider.max_reply or _ASSUMED_MAX_REPLY
        self._is_always_capped = False
        """Set once the server has refused the cap that it got, or assumed, when none was given."""
        self._needed_room = 0

    @property
    def window(self) -> int:
        return min(self._window, self.provider.window or self._window)

    def room(self, tools: Sequence[ToolSchema]) -> int:
        """Tokens for messages, with the tools and a reply allowed for."""
        return self.window - min(self.window // 5, 8192) - estimate_text(to_json(tools))

    def unenforceable(self) -> dict[str, str]:
        """The limits that this model cannot be held to, each with the reason."""
        name = self.provider.name
        if not self.provider.caps_replies:
            return dict.fromkeys(("max_tokens", "max_cost"), f"{name} has no way to limit a reply's length.")
        unpriced = f"the price of {name} on its host is unknown. Set `price` to IN,OUT dollars per million tokens."
        return {} if self._price else {"max_cost": unpriced}

    def ask(self, messages: Sequence[BaseMessage], tools: Sequence[ToolSchema], caller: Caller) -> AIMessage:
        """Raises Halted, OverBudget, or a Fault that changing the request does not mend."""
        history, tools_text = repaired(messages), to_json(tools)
        cut_off_at = 0
        while True:
            caller.on_abandoned()
            fitted = fit(self._sight.shown(history), self.room(tools))
            if fitted is None:
                advice = "Shorten the goal, or use a model with a larger window"
                raise Fault("fatal", f"the request cannot fit the window of {self.window:,} tokens. {advice}.")
            size = estimate(fitted) + estimate_text(tools_text)
            prompt = self._reasoning.prompt(alternating(fitted), tools_text.encode())
            claim = self._claim(prompt, tools_text.encode(), size, caller)
            reservation = caller.meter.reserve(claim, caller.halt)
            try:
                reply = self._attempt(prompt, tools, tools_text.encode(), reservation, caller)
            except Fault as fault:
                if not (self._sight.adapt(fault, fitted) or self._adapt(fault, prompt, size, reservation.reply)):
                    raise
                continue
            if news := self._sight.note_answer(fitted):
                caller.back_off(0, f"The {self.role}'s model {self.provider.name} {news}.")
            if size > self.window:
                continue  # the server has just told its window, and dropped part of the request
            if not (
                is_cut_off(reply) and reservation.reply > cut_off_at and self._make_room(reservation, size, caller)
            ):
                caller.on_pictures(identities_in(fitted))
                return reply
            cut_off_at = reservation.reply

    def _claim(self, prompt: Prompt, encoded_tools: bytes, size: int, caller: Caller) -> Claim:
        tokens = self._input_bound.of(parts_of(prompt, encoded_tools))
        rates = self._price.rates(tokens) if self._price else None
        claim = Claim(self.role, self.provider.name, tokens, self._longest_reply(size), rates, caller.share)
        tenth_of_the_rest = caller.meter.room_for(claim._replace(prompt=0)) / 10
        usual_cap = int(min(_FIRST_CAP, max(tenth_of_the_rest, 8 * SHORTEST_REPLY)))
        if caller.meter.is_limited:
            return claim._replace(reply=min(claim.reply, max(usual_cap, self._needed_room)))
        return claim

    def _longest_reply(self, size: int) -> int:
        return min(self._max_reply, max(SHORTEST_REPLY, self.window - size))

    def _make_room(self, cut_off: Reservation, size: int, caller: Caller) -> bool:
        """After a reply that our own cap cut off. False if neither the model nor the budget has clearly more room."""
        affordable = caller.meter.room_for(cut_off.claim)
        if not caller.meter.is_limited or min(affordable, self._longest_reply(size)) < 1.25 * cut_off.reply:
            return False
        self._needed_room = _MORE_ROOM * cut_off.reply
        return True

    def _adapt(self, fault: Fault, prompt: Prompt, size: int, reserved: int) -> bool:
        """Change the next request so that it avoids this fault. False if that cannot be done."""
        if fault.kind == "overflow":
            if fault.window and fault.window < self._window:
                self._window = fault.window
            elif _BLAMES_THE_CAP.search(fault.cause) and reserved > _USUAL_REPLY:
                self._lower_cap(reserved)  # some servers count the reply's cap against the window
            else:
                self._window = min(self._window, size) * 9 // 10
            return True
        if fault.kind == "reply_too_long" and reserved > 2 * SHORTEST_REPLY:
            self._lower_cap(reserved)
            return True
        if fault.kind == "stale_reasoning":
            return self._reasoning.withhold(prompt)
        return fault.kind == "adapted"

    def _lower_cap(self, refused: int) -> None:
        self._max_reply, self._is_always_capped = refused // 2, True

    def _attempt(
        self,
        prompt: Prompt,
        tools: Sequence[ToolSchema],
        encoded_tools: bytes,
        reservation: Reservation,
        caller: Caller,
    ) -> AIMessage:
        message_id = new_id()
        trace = ModelRun(self.role, self.provider, message_id, prompt.messages, tools)

        has_failed = False

        def on_text(text: str) -> None:
            if not has_failed:  # an abandoned request may still deliver some
                caller.on_text(text)
                trace.add_text(text)

        cap = reservation.reply if caller.meter.is_limited or self._is_always_capped else None
        request = Request(prompt.messages, tools, prompt.encoded, encoded_tools, cap, on_text, trace.has_token_listener)
        sending = in_background(lambda: self._send(request, caller.meter, reservation))
        try:
            reply = self._wait_for(sending, request, caller.halt)
        except (Halted, Fault, KeyboardInterrupt) as failure:
            has_failed = True
            if not sending.done():
                request.connection.abandon()
                caller.meter.give_up(reservation)
            if isinstance(failure, Fault):
                failure.cause = self._redact(failure.cause)
            trace.fail(failure)
            caller.on_abandoned()
            raise
        message = tidied(self._reasoning.marked(reply, prompt, reservation.reply), message_id, self._redact)
        if reply.receipt and reply.receipt.output_tokens == (cap or self.provider.max_reply):
            message.response_metadata |= CUT_OFF  # whatever the server says: Ollama's Responses API says `completed`
        if reply.receipt:
            self._input_bound.note(parts_of(prompt, encoded_tools), reply.receipt, message)
        trace.end(message, reply.receipt)
        return message

    def _wait_for(self, sending: Future[Reply], request: Request, halt: Halt) -> Reply:
        """A socket's timeout is not enough: any byte resets it, and a stalled server may go on sending keep-alives."""
        cap = request.max_reply or self.provider.max_reply or _MOST_PIECES
        most_pieces = min(_MOST_PIECES, _PIECES_A_TOKEN * cap)
        while not halt.wait_for(sending, 0):
            halt.check()
            silence = time.monotonic() - request.last_progress
            if request.pieces > most_pieces:
                raise Fault("fatal", "the reply does not end: the server does not keep to a length limit")
            if request.is_whole and silence > _LINGER_SECONDS:
                request.connection.abandon()
            elif 0 < self._timeout < silence:
                cause = f"it sent nothing, or only keep-alives, for {show_seconds(self._timeout)} (request_timeout)"
                raise Fault("passing", cause)
        return sending.result()

    def _send(self, request: Request, meter: Meter, reservation: Reservation) -> Reply:
        """Runs on a thread of its own, which settles the request even after its caller has walked away."""
        receipt: Receipt | None = None
        try:
            with request.connection.in_use():
                reply = self.provider.send(request)
            receipt = reply.receipt
            return reply
        except Fault as fault:
            receipt = fault.receipt
            raise
        finally:
            if receipt is None:
                meter.give_up(reservation)
            else:
                meter.settle(reservation, receipt, self._cost(receipt))

    def _cost(self, receipt: Receipt) -> float | None:
        if receipt.stated_cost is not None:
            return receipt.stated_cost
        if not receipt.input_tokens:
            return 0.0
        return self._price.cost(receipt) if self._price else None
