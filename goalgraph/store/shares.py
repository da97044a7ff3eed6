"""The budgets that a goal shares with the other members of its groups, across processes."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from goalgraph.rules.goal import Limits
from goalgraph.rules.limits import Amount, Budget
from goalgraph.store.database import Database

_OF_THE_GROUP = "JOIN journal_members member ON member.key = its.key AND its.goal_id = its.key WHERE group_name = ?"
"""A member's goal has its thread's key as its id. What the thread does later is not the group's."""


class Share(NamedTuple):
    """One group's limits."""

    group: str
    limits: Limits


class Shares:
    """One goal's groups: none, its attempts, its batch, or both. For most goals no method asks the database."""

    def __init__(self, database: Database, key: str, goal_id: str) -> None:
        self._database = database
        self._key = key
        self._turns = 0
        self.known: list[Share] = self._read() if goal_id == key else []
        """As they were last read."""

    def now(self) -> list[Share]:
        if self.known:
            self.known = self._read()
        return self.known

    def _read(self) -> list[Share]:
        sql = "SELECT name, limits FROM journal_groups JOIN journal_members ON name = group_name WHERE key = ?"
        rows = self._database.execute(f"{sql} ORDER BY name", self._key)
        return [Share(name, json.loads(limits)) for name, limits in rows]

    @contextmanager
    def locked(self) -> Iterator[None]:
        """No other member can reserve anything meanwhile."""
        if not self.known:
            yield
            return
        with self._database.transaction():
            for share in self.known:
                self._database.execute("UPDATE journal_groups SET limits = limits WHERE name = ?", share.group)
            yield

    def budgets(self) -> list[Budget]:
        """Those with a limit on tokens or cost."""
        return [self._budget(it) for it in self.now() if it.limits["max_tokens"] or it.limits["max_cost"]]

    def _budget(self, share: Share) -> Budget:
        rows = self._database.execute(
            f"""SELECT state, SUM(CASE WHEN state = 'settled' THEN input_tokens + output_tokens ELSE held_tokens END),
                       SUM(CASE WHEN state = 'settled' THEN cost ELSE held_dollars END)
                FROM journal_ledger its {_OF_THE_GROUP} GROUP BY state""",
            share.group,
        )
        amounts = {state: Amount(int(tokens), dollars or 0.0) for state, tokens, dollars in rows}
        committed = amounts.get("settled", Amount()).plus(amounts.get("unknown", Amount()))
        return Budget(share.limits, committed, amounts.get("sent", Amount()), share.group)

    def give_up_abandoned(self) -> None:
        """A crashed member's requests will get no receipt, so nobody should wait for one."""
        for share in self.known:
            rows = self._database.execute(
                f"""SELECT seq, details FROM journal_ledger its
                    LEFT JOIN journal_threads thread ON thread.key = its.key {_OF_THE_GROUP} AND state = 'sent'""",
                share.group,
            )
            for number, details in rows:
                if not (details and self._database.is_leased(json.loads(details)["lease"])):
                    sql = "UPDATE journal_ledger SET state = 'unknown' WHERE seq = ? AND state = 'sent'"
                    self._database.execute(sql, number)

    def take_turn(self, number: int) -> str | None:
        """Reserve the goal's turn of this number. Returns the group that has none left, if there is one."""
        if not self.known or number <= self._turns:
            return None
        with self.locked():
            for share in self.now():
                sql = "SELECT key, turns FROM journal_members WHERE group_name = ?"
                turns = dict(self._database.execute(sql, share.group))
                is_new = turns[self._key] < number
                if is_new and 0 < (share.limits["max_turns"] or 0) < sum((turns | {self._key: number}).values()):
                    return share.group
            sql = "UPDATE journal_members SET turns = ? WHERE key = ? AND turns < ?"
            self._database.execute(sql, number, self._key, number)
        self._turns = number
        return None

    def out_of_time(self, own_seconds: float) -> str | None:
        """The group whose members' active time, added up, has reached its limit."""
        for share in self.now():
            if limit := share.limits["max_time"]:
                sql = f"SELECT SUM(seconds) FROM journal_clocks its {_OF_THE_GROUP} AND its.key != ?"
                [(others,)] = self._database.execute(sql, share.group, self._key)
                if (others or 0) + own_seconds >= limit:
                    return share.group
        return None
