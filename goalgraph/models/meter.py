"""Holding a goal to its token and cost limits: an upper bound is reserved before each request."""

import math
import threading
from dataclasses import dataclass
from typing import NamedTuple

from goalgraph.halt import POLL_SECONDS, Halt
from goalgraph.rules.goal import Limit, Limits
from goalgraph.rules.limits import NO_LIMITS, Amount, Budget, Rates, judgment_share, reply_room
from goalgraph.rules.usage import Spend, no_spend
from goalgraph.store.ledger import Ledger, Receipt, add_spend

SHORTEST_REPLY = 128
_USEFUL_REPLY = 2048
"""A request waits for another's receipt sooner than have its reply cut below this many tokens."""


@dataclass
class OverBudget(Exception):
    """The next request does not fit in what is left of this limit."""

    limit: Limit
    group: str | None = None
    """Whose limit it is, if not the goal's own."""


class Claim(NamedTuple):
    """What a request asks of the budget."""

    role: str
    model: str
    prompt: int
    """No fewer tokens than the provider will count."""
    reply: int
    rates: Rates | None
    share: float
    """The part of each limit that may be used up once this request is paid."""


class Reservation(NamedTuple):
    """What a request was granted."""

    number: int
    claim: Claim
    reply: int
    held: Amount


class Meter:
    """One goal's spend, with the requests that are under way."""

    def __init__(self, ledger: Ledger) -> None:
        ledger.give_up_all()
        self.ledger = ledger
        self.shares = ledger.shares()
        self.limits: Limits = NO_LIMITS
        self.revision = 0
        self._in_flight: dict[int, Reservation] = {}
        self._changed = threading.Condition()
        self._charged_rates: dict[str, Rates] = {}
        """For each model whose host has charged more than its price, the most that it charged."""
        self._read_ledger()

    @property
    def is_limited(self) -> bool:
        limits = [self.limits, *(share.limits for share in self.shares.known)]
        return any(it["max_tokens"] or it["max_cost"] for it in limits)

    def by_role(self) -> dict[str, Spend]:
        """A request that an earlier run gave up may get its receipt at any time, and only the ledger hears of that."""
        with self._changed:
            unknown = sum(spend["unknown_requests"] for spend in self._by_role.values())
            if unknown and unknown != self.ledger.unknown_requests():
                self._read_ledger()
            return self._by_role

    def room_for(self, claim: Claim) -> float:
        """The longest reply that the budget would pay for, if no other request were under way."""
        with self._changed:
            return min(self._room(budget, budget.committed, claim)[0] for budget in self._budgets())

    def reserve(self, claim: Claim, halt: Halt) -> Reservation:
        with self._changed:
            while True:
                halt.check()
                with self.shares.locked():
                    if reply := self._granted_reply(claim):
                        return self._enter(claim, reply)
                self.shares.give_up_abandoned()
                self._changed.wait(POLL_SECONDS)

    def _granted_reply(self, claim: Claim) -> int | None:
        """The longest that every budget pays for. None if the request should wait for another's receipt."""
        alone = room = math.inf
        for budget in self._budgets():
            left, limit = self._room(budget, budget.committed, claim)
            if left < SHORTEST_REPLY:
                raise OverBudget(limit, budget.group)
            alone = min(alone, left)
            room = min(room, self._room(budget, budget.committed.plus(budget.in_flight), claim)[0])
        return math.floor(min(room, claim.reply)) if room >= min(alone, claim.reply, _USEFUL_REPLY) else None

    def _enter(self, claim: Claim, reply: int) -> Reservation:
        rates = self._rates(claim)
        held = Amount(claim.prompt + reply, claim.prompt * rates.input + reply * rates.output)
        claim = claim._replace(rates=claim.rates and rates)
        number = self.ledger.enter(self.revision, claim.role, claim.model, claim.rates, held)
        self._in_flight[number] = Reservation(number, claim, reply, held)
        return self._in_flight[number]

    def _budgets(self) -> list[Budget]:
        in_flight = Amount()
        for other in self._in_flight.values():
            in_flight = in_flight.plus(other.held)
        return [Budget(self.limits, self._committed, in_flight), *self.shares.budgets()]

    def _room(self, budget: Budget, spent: Amount, claim: Claim) -> tuple[float, Limit]:
        """Of a group's budget, only what judgments need is held back: its last goal deserves a spec too."""
        share = 1 - judgment_share(budget.limits) if budget.group and claim.share < 1 else claim.share
        return reply_room(budget.limits, spent, claim.prompt, self._rates(claim), share)

    def settle(self, reservation: Reservation, receipt: Receipt, cost: float | None) -> None:
        """Also takes a late receipt, for a request that was given up."""
        amount = Amount(receipt.input_tokens + receipt.output_tokens, cost or 0.0)
        rates = reservation.claim.rates
        with self._changed:
            self.ledger.settle(reservation.number, receipt, cost)
            is_late = not self._release(reservation, amount, receipt.as_spend(cost))
            expected = receipt.input_tokens * rates.input + receipt.output_tokens * rates.output if rates else math.inf
            if is_late or amount.dollars > 1.001 * expected:
                self._read_ledger()

    def give_up(self, reservation: Reservation) -> None:
        """A request without a receipt keeps its reservation."""
        with self._changed:
            if self._release(reservation, reservation.held, no_spend() | {"requests": 1, "unknown_requests": 1}):
                self.ledger.give_up(reservation.number)

    def give_up_all(self) -> None:
        with self._changed:
            for reservation in list(self._in_flight.values()):
                self.give_up(reservation)

    def _rates(self, claim: Claim) -> Rates:
        return (claim.rates or Rates()).at_least(self._charged_rates.get(claim.model, Rates()))

    def _read_ledger(self) -> None:
        self._by_role = self.ledger.by_role(running=True)
        self._committed = self.ledger.committed()
        for reservation in self._in_flight.values():
            self._committed = self._committed.plus(reservation.held, -1)
        for model, rates in self.ledger.underestimates():
            self._charged_rates[model] = rates.at_least(self._charged_rates.get(model, Rates()))

    def _release(self, reservation: Reservation, amount: Amount, spend: Spend) -> bool:
        if not self._in_flight.pop(reservation.number, None):
            return False
        role = reservation.claim.role
        self._committed = self._committed.plus(amount)
        self._by_role = self._by_role | {role: add_spend(self._by_role.get(role, no_spend()), spend)}
        self._changed.notify_all()
        return True
