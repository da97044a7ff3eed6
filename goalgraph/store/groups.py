"""A group's rows in the journal, and where its members stand."""

import hashlib
import json
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, cast

from goalgraph.rules import groups
from goalgraph.rules.errors import Refused
from goalgraph.rules.goal import Goal, Limits, is_open, stopped
from goalgraph.rules.groups import Group, GroupView, Member, new_group
from goalgraph.rules.text import storable
from goalgraph.rules.upgrade import upgrade_goal
from goalgraph.rules.usage import Spend, no_spend
from goalgraph.store.database import Database, to_json
from goalgraph.store.journal import Journal, View
from goalgraph.store.ledger import Ledger, add_spend, total_usage


class StoredGroup:
    """One group, by its name."""

    def __init__(self, database: Database, name: str) -> None:
        self.database = database
        self.name = name
        self.lease_name = "group-" + hashlib.sha256(name.encode(errors="replace")).hexdigest()[:24]

    @classmethod
    def named(cls, database: Database, name: str) -> "StoredGroup | None":
        found = database.execute("SELECT 1 FROM journal_groups WHERE name = ?", storable(name))
        return cls(database, name) if found else None

    @classmethod
    def all(cls, database: Database) -> list["StoredGroup"]:
        """The most recently used first."""
        rows = database.execute("SELECT name FROM journal_groups ORDER BY updated_at DESC")
        return [cls(database, name) for (name,) in rows]

    @classmethod
    def around(cls, journal: Journal) -> list["StoredGroup"]:
        """The groups that a thread belongs to, the outermost first, whose name the inner one's begins with."""
        sql = "SELECT group_name FROM journal_members WHERE key = ? ORDER BY LENGTH(group_name)"
        return [cls(journal.database, name) for (name,) in journal.database.execute(sql, journal.key)]

    @staticmethod
    def outermost_by_key(database: Database) -> dict[str, str]:
        return dict(database.execute("SELECT key, group_name FROM journal_members ORDER BY LENGTH(group_name) DESC"))

    @staticmethod
    def stamps(database: Database) -> dict[str, object]:
        """For each group, a value that changes whenever it or one of its threads does."""
        rows = database.execute(
            """SELECT name, its.updated_at, MAX(thread.updated_at), COUNT(thread.key) FROM journal_groups its
               LEFT JOIN journal_members member ON group_name = name
               LEFT JOIN journal_threads thread ON thread.key = member.key GROUP BY name, its.updated_at"""
        )
        return {name: stamp for name, *stamp in rows}

    def create(self, group: Group, limits: Limits | None = None) -> None:
        """`limits` count as its own."""
        group = group | {"own_limits": dict(limits or {})}
        sql = "INSERT INTO journal_groups VALUES (?, ?, ?, NULL, ?)"
        self.database.execute(sql, self.name, to_json(group), to_json(groups.limits_of(group)), time.time())

    def read(self) -> Group:
        return cast(Group, {**new_group("", "batch", "", 0), **self._column("record")})

    @contextmanager
    def changing(self) -> Iterator[Group]:
        """The record, to be changed in place. Nobody else changes it meanwhile."""
        with self.database.transaction(durable=True):
            self.database.execute("UPDATE journal_groups SET updated_at = ? WHERE name = ?", time.time(), self.name)
            yield (group := self.read())
            self._set_column("record", group)
            self._set_column("limits", groups.limits_of(group))  # each request reads them

    @property
    def limits(self) -> Limits:
        return cast(Limits, self._column("limits"))

    @property
    def spec(self) -> Any:
        """What the refiner wrote for all of the attempts. None before that."""
        return self._column("spec")

    @spec.setter
    def spec(self, spec: object) -> None:
        self._set_column("spec", spec)

    def _column(self, name: str) -> Any:
        rows = self.database.execute(f"SELECT {name} FROM journal_groups WHERE name = ?", self.name)
        if not rows:
            raise Refused(f"{self.name} was deleted.")
        return json.loads(rows[0][0] or "null")

    def _set_column(self, name: str, value: object) -> None:
        self.database.execute(f"UPDATE journal_groups SET {name} = ? WHERE name = ?", to_json(value), self.name)

    def enrol(self, key: str) -> None:
        """From now on the goal with this id spends from the group's budget."""
        self.database.execute("INSERT INTO journal_members VALUES (?, ?, 0) ON CONFLICT DO NOTHING", self.name, key)

    def give_back_turn(self, key: str) -> None:
        """Of a member whose worker never began."""
        self.database.execute("UPDATE journal_members SET turns = 0 WHERE key = ?", key)

    def is_running(self) -> bool:
        return self.database.is_leased(self.lease_name)

    def journal_of(self, member: Member) -> Journal | None:
        return next(iter(Journal.select(self.database, "key = ?", member["key"])), None)

    def attempts_of(self, member: Member) -> "StoredGroup | None":
        return StoredGroup.named(self.database, member["thread_id"]) if member["attempts"] else None

    def journals(self) -> list[Journal]:
        """Of all its threads, those of replaced members and of its goals' attempts too."""
        return Journal.select(self.database, "key IN (SELECT key FROM journal_members WHERE group_name = ?)", self.name)

    def moved_refs(self) -> list[str]:
        """Threads that run at once may all have seen the same move."""
        return list(dict.fromkeys(warning for journal in self.journals() for warning in journal.moved_refs()))

    def proven_thread(self, member: Member) -> Journal | None:
        """The member's own, or its winner's."""
        attempts = self.attempts_of(member)
        return attempts.winner() if attempts else self.journal_of(member)

    def winner(self) -> Journal | None:
        group = self.read()
        return self.journal_of(groups.member_named(group, group["winner"])) if group["winner"] else None

    def look_at(self, member: Member) -> View:
        """Without a goal if the member has not begun."""
        if attempts := self.attempts_of(member):
            view = attempts.view()
            goal = groups.as_one_goal(view)
            question = next(iter(view.questions.values()), None)
            return View(goal, question if goal["status"] == "waiting_user" else None, goal["running"])
        journal = self.journal_of(member)
        if journal and (current := journal.view()).goal and current.goal["id"] == member["key"]:
            return current
        return View(self._past_goal(member), None, running=False)

    def _past_goal(self, member: Member) -> Goal | None:
        """Its thread has gone on to another goal, or was deleted."""
        rows = self.database.execute("SELECT record FROM journal_goals WHERE key = ? AND id = key", member["key"])
        if not rows:
            return None
        goal = upgrade_goal(json.loads(rows[0][0]))
        return stopped(goal, "cleared", "Its thread was deleted.") | {"running": False} if is_open(goal) else goal

    def view(self) -> GroupView:
        running, group = self.is_running(), self.read()
        views = {member["name"]: self.look_at(member) for member in group["members"]}
        records = groups.records_of(group, {name: view.goal for name, view in views.items() if view.goal})
        questions = {
            name: view.question
            for name, view in views.items()
            if view.question and records[name]["status"] == "waiting_user"
        }
        turns = dict(self.database.execute("SELECT key, turns FROM journal_members WHERE group_name = ?", self.name))
        is_busy = running or any(view.running for view in views.values())
        usage = total_usage(*self._spend(list(turns), running=is_busy))
        return GroupView(group, self.limits, records, questions, usage, sum(turns.values()), running)

    def _spend(self, keys: Sequence[str], *, running: bool) -> tuple[dict[str, Spend], float]:
        by_role: dict[str, Spend] = {}
        seconds = 0.0
        for key in keys:
            usage = Ledger(self.database, key, key).usage(running=running)
            seconds += usage["active_seconds"]
            for role, spend in usage["by_role"].items():
                by_role[role] = add_spend(by_role.get(role, no_spend()), spend)
        return by_role, seconds

    def delete(self) -> None:
        """With what its deleted threads left behind for its budget."""
        with self.database.transaction():
            sql = "DELETE FROM journal_members WHERE group_name = ? RETURNING key"
            for (key,) in self.database.execute(sql, self.name):
                if not Journal.select(self.database, "key = ?", key):
                    Journal.delete_rows(self.database, key)
            self.database.execute("DELETE FROM journal_groups WHERE name = ?", self.name)
