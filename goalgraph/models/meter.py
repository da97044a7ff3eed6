"""Holding a goal to its token and cost limits: an upper bound is reserved before each request."""

import math
import threading
from dataclasses import dataclass
from typing import NamedTuple

from goalgraph.halt import POLL_SECONDS, Halt
from goalgraph.rules.goal import Limit, Limits, Spend, no_spend
from goalgraph.rules.limits import NO_LIMITS, Amount, Rates, reply_room
from goalgraph.store.ledger import Ledger, Receipt, add_spend

SHORTEST_REPLY = 128
_USEFUL_REPLY = 2048
"""A request waits for another's receipt sooner than have its reply cut below this many tokens."""


@dataclass
class OverBudget(Exception):
    limit: Limit


class Claim(NamedTuple):
    role: str
    model: str
    prompt: int
    """No fewer tokens than the provider will count."""
    reply: int
    rates: Rates | None
    share: float
    """The part of each limit that may be used up once this request is paid."""


class Reservation(NamedTuple):
    number: int
    role: str
    reply: int
    held: Amount


class Meter:
    def __init__(self, ledger: Ledger) -> None:
        ledger.give_up_all()
        self.ledger = ledger
        self.limits: Limits = NO_LIMITS
        self.revision = 0
        self.by_role: dict[str, Spend] = ledger.by_role(running=False)
        self._committed = ledger.committed()
        self._in_flight: dict[int, Reservation] = {}
        self._changed = threading.Condition()

    @property
    def is_limited(self) -> bool:
        return bool(self.limits["max_tokens"] or self.limits["max_cost"])

    def reserve(self, claim: Claim, halt: Halt) -> Reservation:
        rates = claim.rates or Rates()
        with self._changed:
            while True:
                halt.check()
                alone, limit = reply_room(self.limits, self._committed, claim.prompt, rates, claim.share)
                if alone < SHORTEST_REPLY:
                    raise OverBudget(limit)
                spent = self._committed
                for other in self._in_flight.values():
                    spent = spent.plus(other.held)
                room, _ = reply_room(self.limits, spent, claim.prompt, rates, claim.share)
                if room >= min(alone, claim.reply, _USEFUL_REPLY):
                    break
                self._changed.wait(POLL_SECONDS)
            reply = math.floor(min(room, claim.reply))
            held = Amount(claim.prompt + reply, claim.prompt * rates.input + reply * rates.output)
            number = self.ledger.enter(self.revision, claim.role, claim.model, claim.rates, held)
            self._in_flight[number] = Reservation(number, claim.role, reply, held)
            return self._in_flight[number]

    def settle(self, reservation: Reservation, receipt: Receipt, cost: float | None) -> None:
        """Also takes a late receipt, for a request that was given up."""
        with self._changed:
            self.ledger.settle(reservation.number, receipt, cost)
            spend = receipt.as_spend(cost)
            if not self._release(reservation, Amount(receipt.input_tokens + receipt.output_tokens, cost or 0.0), spend):
                self._committed, self.by_role = self.ledger.committed(), self.ledger.by_role(running=True)
                for other in self._in_flight.values():
                    self._committed = self._committed.plus(other.held, -1)

    def give_up(self, reservation: Reservation) -> None:
        """A request without a receipt keeps its reservation."""
        with self._changed:
            if self._release(reservation, reservation.held, no_spend() | {"requests": 1, "unknown_requests": 1}):
                self.ledger.give_up(reservation.number)

    def give_up_all(self) -> None:
        with self._changed:
            for reservation in list(self._in_flight.values()):
                self.give_up(reservation)

    def _release(self, reservation: Reservation, amount: Amount, spend: Spend) -> bool:
        if not self._in_flight.pop(reservation.number, None):
            return False
        self._committed = self._committed.plus(amount)
        self.by_role = self.by_role | {
            reservation.role: add_spend(self.by_role.get(reservation.role, no_spend()), spend)
        }
        self._changed.notify_all()
        return True
