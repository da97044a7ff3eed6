"""The first attempt to be proven wins. That is settled as its success is published, whichever process runs it."""

import json
from typing import NamedTuple

from goalgraph.rules.groups import Group, has_metric
from goalgraph.store.database import Database, to_json


class Win(NamedTuple):
    """The winner's name, and the keys of the other attempts' threads."""

    winner: str
    losers: list[str]


def claim_win(database: Database, key: str) -> Win | None:
    """Call it in a transaction. The thread has won unless another has; None if it is in no race."""
    group = _lock_race(database, key)
    if not group:
        return None
    names = {member["key"]: member["name"] for member in group["members"]}
    winner = group["winner"] or names[key]
    sql = "UPDATE journal_groups SET record = ? WHERE name = ?"
    database.execute(sql, to_json(group | {"winner": winner}), group["name"])
    return Win(winner, [other for other, name in names.items() if name != winner])


def _lock_race(database: Database, key: str) -> Group | None:
    sql = "SELECT name, record FROM journal_groups JOIN journal_members ON name = group_name WHERE key = ?"
    for name, record in database.execute(sql, key):
        group: Group = json.loads(record)
        if group["kind"] == "attempts" and not has_metric(group):
            locking = "UPDATE journal_groups SET record = record WHERE name = ? RETURNING record"
            return next((json.loads(latest) for (latest,) in database.execute(locking, name)), None)
    return None
