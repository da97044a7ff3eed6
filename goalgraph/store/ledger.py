"""Every request, entered before it is sent and settled once; and each goal's active time."""

from typing import NamedTuple

from goalgraph.rules.limits import Amount, Rates
from goalgraph.rules.usage import Spend, Usage, no_spend
from goalgraph.store.database import Database
from goalgraph.store.shares import Shares


class Receipt(NamedTuple):
    """The provider's counts. Input includes what was cached, and output includes reasoning."""

    input_tokens: int = 0
    cached_tokens: int = 0
    output_tokens: int = 0
    reasoning_tokens: int = 0
    cache_write_tokens: int = 0
    stated_cost: float | None = None
    """In dollars, where the provider says what it charged."""

    def as_spend(self, cost: float | None) -> Spend:
        return Spend(
            requests=1,
            input_tokens=self.input_tokens,
            cached_tokens=self.cached_tokens,
            output_tokens=self.output_tokens,
            reasoning_tokens=self.reasoning_tokens,
            cost=cost,
            unknown_requests=0,
        )


def add_spend(one: Spend, other: Spend) -> Spend:
    costs = [spend["cost"] for spend in (one, other) if spend["requests"] > spend["unknown_requests"]]
    return Spend(
        requests=one["requests"] + other["requests"],
        input_tokens=one["input_tokens"] + other["input_tokens"],
        cached_tokens=one["cached_tokens"] + other["cached_tokens"],
        output_tokens=one["output_tokens"] + other["output_tokens"],
        reasoning_tokens=one["reasoning_tokens"] + other["reasoning_tokens"],
        cost=round(sum(filter(None, costs)), 10) if costs and None not in costs else None,
        unknown_requests=one["unknown_requests"] + other["unknown_requests"],
    )


def total_usage(by_role: dict[str, Spend], active_seconds: float) -> Usage:
    total = no_spend()
    for spend in by_role.values():
        total = add_spend(total, spend)
    return {**total, "active_seconds": round(active_seconds, 2), "by_role": dict(by_role)}


class Ledger:
    """One goal's account. A request is `sent`, then `settled` or `unknown`."""

    def __init__(self, database: Database, key: str, goal_id: str) -> None:
        self._database = database
        self._account = (key, goal_id)

    def shares(self) -> Shares:
        return Shares(self._database, *self._account)

    def enter(self, revision: int, role: str, model: str, rates: Rates | None, held: Amount) -> int:
        [(number,)] = self._database.execute(
            """INSERT INTO journal_ledger
               (key, goal_id, revision, role, model, input_rate, output_rate, held_tokens, held_dollars, state)
               VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, 'sent') RETURNING seq""",
            *self._account, revision, role, model, *(rates or (None, None)), *held,
        )  # fmt: skip
        return int(number)

    def settle(self, number: int, receipt: Receipt, cost: float | None) -> None:
        self._database.execute(
            """UPDATE journal_ledger SET state = 'settled', cost = ?,
               input_tokens = ?, cached_tokens = ?, output_tokens = ?, reasoning_tokens = ?
               WHERE seq = ? AND key = ? AND state != 'settled'""",
            cost, *receipt[:4], number, self._account[0],
        )  # fmt: skip

    def give_up(self, number: int) -> None:
        self._database.execute("UPDATE journal_ledger SET state = 'unknown' WHERE seq = ? AND state = 'sent'", number)

    def give_up_all(self) -> None:
        sql = "UPDATE journal_ledger SET state = 'unknown' WHERE key = ? AND goal_id = ? AND state = 'sent'"
        self._database.execute(sql, *self._account)

    def committed(self) -> Amount:
        """What counts against the limits: receipts, and the reservations of requests without one."""
        [(tokens, dollars)] = self._database.execute(
            """SELECT SUM(CASE WHEN state = 'settled' THEN input_tokens + output_tokens ELSE held_tokens END),
                      SUM(CASE WHEN state = 'settled' THEN cost ELSE held_dollars END)
               FROM journal_ledger WHERE key = ? AND goal_id = ?""",
            *self._account,
        )
        return Amount(int(tokens or 0), dollars or 0.0)

    def unknown_requests(self) -> int:
        sql = "SELECT COUNT(*) FROM journal_ledger WHERE key = ? AND goal_id = ? AND state = 'unknown'"
        return int(self._database.execute(sql, *self._account)[0][0])

    def underestimates(self) -> list[tuple[str, Rates]]:
        """For each request whose stated cost passed what its rates allowed, the model and the rates it came to."""
        rows = self._database.execute(
            """SELECT model, input_rate, output_rate, input_tokens, output_tokens, cost
               FROM journal_ledger WHERE key = ? AND goal_id = ?
               AND cost > 1.001 * (input_tokens * input_rate + output_tokens * output_rate)""",
            *self._account,
        )
        charged = []
        for model, rate_in, rate_out, tokens_in, tokens_out, cost in rows:
            if not rate_in * tokens_in + rate_out * tokens_out:
                rate_in = rate_out = 1  # no multiple of a price of nothing would do
            factor = cost / (rate_in * tokens_in + rate_out * tokens_out)
            charged.append((model, Rates(rate_in * factor, rate_out * factor)))
        return charged

    def by_role(self, *, running: bool) -> dict[str, Spend]:
        """While the goal runs, a request that was just sent is not unknown yet."""
        rows = self._database.execute(
            """SELECT role, COUNT(*), SUM(input_tokens), SUM(cached_tokens), SUM(output_tokens), SUM(reasoning_tokens),
                      SUM(CASE WHEN state = 'settled' THEN 0 ELSE 1 END), COUNT(cost), SUM(cost)
               FROM journal_ledger WHERE key = ? AND goal_id = ? AND state != ? GROUP BY role ORDER BY MIN(seq)""",
            *self._account,
            "sent" if running else "",
        )
        return {
            role: Spend(
                requests=requests,
                input_tokens=int(tokens_in),
                cached_tokens=int(cached),
                output_tokens=int(tokens_out),
                reasoning_tokens=int(reasoning),
                cost=round(cost, 10) if 0 < priced == requests - unknown else None,
                unknown_requests=int(unknown),
            )
            for role, requests, tokens_in, cached, tokens_out, reasoning, unknown, priced, cost in rows
        }

    def usage(self, *, running: bool) -> Usage:
        return total_usage(self.by_role(running=running), self.active_seconds())

    def active_seconds(self) -> float:
        rows = self._database.execute(
            "SELECT seconds FROM journal_clocks WHERE key = ? AND goal_id = ?", *self._account
        )
        return float(rows[0][0]) if rows else 0.0

    def set_active_seconds(self, seconds: float) -> None:
        self._database.execute(
            """INSERT INTO journal_clocks VALUES (?, ?, ?)
               ON CONFLICT (key, goal_id) DO UPDATE SET seconds = excluded.seconds""",
            *self._account,
            seconds,
        )
