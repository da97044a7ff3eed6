"""A thread as other processes see it: who runs it, a copy of its goals, and the inbox for their commands."""

import json
import time
from collections.abc import Sequence
from typing import Any, NamedTuple, NotRequired, TypedDict

from goalgraph.rules import commands
from goalgraph.rules.commands import Order, with_orders
from goalgraph.rules.errors import Refused
from goalgraph.rules.goal import Goal, Limits, is_live, is_open, stopped
from goalgraph.rules.groups import clear_for
from goalgraph.rules.questions import Question, refuse_unless_waiting, with_an_id
from goalgraph.rules.text import storable
from goalgraph.rules.upgrade import upgrade_goal
from goalgraph.rules.worktree import WAY_BACK, Worktree
from goalgraph.store.allowed import AllowedRules
from goalgraph.store.database import Database, folder_of, to_json
from goalgraph.store.failure_note import FailureNote
from goalgraph.store.ledger import Ledger
from goalgraph.store.live import LiveFile
from goalgraph.store.pictures import Pictures
from goalgraph.store.race import Win, claim_win
from goalgraph.store.transcript import Transcript, new_id

_TABLES = ("threads", "goals", "inbox", "entries", "intents", "clocks", "ledger")
_KEPT_FOR_A_GROUP = {"goals": "id = key", "clocks": "goal_id = key", "ledger": "goal_id = key"}
_THREADS_WITH_GOALS = "journal_threads thread LEFT JOIN journal_goals goal ON goal.key = thread.key AND id = goal_id"
_COPIED_TO_A_FORK = {
    "goals": "id, record",
    "entries": "id, kind, body",
    "intents": "id, effect, target",
    "clocks": "goal_id, seconds",
    "ledger": """goal_id, revision, role, model, input_rate, output_rate, state, held_tokens, held_dollars,
                 input_tokens, cached_tokens, output_tokens, reasoning_tokens, cost""",
}


class Details(TypedDict):
    """What a thread remembers of how it was set up."""

    lease: str
    settings: dict[str, Any]
    git_dirs: list[str]
    """Found once, before any command could redirect them."""
    identity: NotRequired[list[int] | None]
    """What the workspace is known by after a rename."""
    worktree: NotRequired[Worktree]
    own_checkpointer: bool
    python_objects: bool
    unenforceable: dict[str, str]
    """The limits that this thread's models or worker cannot be held to, each with the reason."""


class InboxItem(NamedTuple):
    """An order that waits for the thread's runner."""

    id: str
    order: Order
    at: float


class View(NamedTuple):
    """A thread as it is now."""

    goal: Goal | None
    question: Question | None
    running: bool


class Journal:
    """One thread's rows in the journal."""

    def __init__(self, database: Database, key: str, thread_id: str, origin: str, details: Details) -> None:
        self.database = database
        self.key = key
        self.thread_id = thread_id
        self.origin = origin
        """The folder that the user named."""
        self.details = details
        self.transcript = Transcript(database, key)
        self._folder = folder_of(database.home, key)
        self.failure_note = FailureNote(self._folder)

    @property
    def allowed(self) -> AllowedRules:
        return AllowedRules(self._folder)

    @property
    def live(self) -> LiveFile:
        return LiveFile(self._folder)

    @property
    def pictures(self) -> Pictures:
        return Pictures(self._folder)

    @property
    def workspace(self) -> str:
        """The folder in which the thread works."""
        worktree = self.details.get("worktree")
        return worktree["folder"] if worktree else self.origin

    @classmethod
    def select(cls, database: Database, where: str = "TRUE", *parameters: str) -> list["Journal"]:
        """The most recently used first."""
        sql = f"SELECT key, thread_id, workspace, details FROM journal_threads WHERE {where} ORDER BY updated_at DESC"
        rows = database.execute(sql, *map(storable, parameters))
        return [cls(database, key, name, folder, json.loads(details)) for key, name, folder, details in rows]

    @classmethod
    def renamed_to(cls, database: Database, folder: str, identity: list[int] | None) -> list["Journal"]:
        """The threads whose workspace is now this folder, under a name that they do not know yet."""
        journals = cls.select(database, "workspace != ?", folder)
        return [journal for journal in journals if identity and journal.details.get("identity") == identity]

    @classmethod
    def overview(cls, database: Database) -> list[tuple["Journal", View]]:
        """Every thread, in three queries; only those that may have moved on since they published need more."""
        records = database.execute(f"SELECT thread.key, record, question FROM {_THREADS_WITH_GOALS}")
        published = {key: (_goal_in(goal), _question_in(it)) for key, goal, it in records}
        with_news = {key for (key,) in database.execute("SELECT DISTINCT key FROM journal_inbox")}

        def view_of(journal: Journal) -> View:
            goal, question = published.get(journal.key, (None, None))
            is_at_rest = goal and not is_live(goal) and journal.key not in with_news
            return View(goal, question, running=False) if is_at_rest else journal.view()

        return [(journal, view_of(journal)) for journal in cls.select(database)]

    @staticmethod
    def stamps(database: Database) -> dict[str, float]:
        """When each thread last changed, by its key, the latest first."""
        return dict(database.execute("SELECT key, updated_at FROM journal_threads ORDER BY updated_at DESC"))

    def reloaded(self) -> "Journal":
        """With the details that are stored now."""
        for journal in self.select(self.database, "key = ?", self.key):
            return journal
        raise Refused(f"Thread {self.thread_id} was deleted.")

    def save(self) -> None:
        self.database.execute(
            """INSERT INTO journal_threads (key, thread_id, workspace, details, updated_at) VALUES (?, ?, ?, ?, ?)
               ON CONFLICT (key) DO UPDATE
               SET workspace = excluded.workspace, details = excluded.details, updated_at = excluded.updated_at""",
            self.key, self.thread_id, self.origin, to_json(self.details), time.time(),
        )  # fmt: skip

    def copy_from(self, original: "Journal") -> None:
        with self.database.transaction():
            for table, columns in _COPIED_TO_A_FORK.items():
                order = "ORDER BY seq" if table in ("entries", "ledger") else ""
                select = f"SELECT ?, {columns} FROM journal_{table} WHERE key = ? {order}"
                self.database.execute(f"INSERT INTO journal_{table} (key, {columns}) {select}", self.key, original.key)

    def delete(self) -> None:
        self.delete_rows(self.database, self.key)

    @staticmethod
    def delete_rows(database: Database, key: str) -> None:
        """A group keeps its member's goal and spend until it is deleted too, or its budget could be spent twice."""
        with database.transaction():
            is_member = bool(database.execute("SELECT 1 FROM journal_members WHERE key = ?", key))
            for table in _TABLES:
                kept = _KEPT_FOR_A_GROUP.get(table) if is_member else None
                database.execute(f"DELETE FROM journal_{table} WHERE key = ? AND NOT ({kept or 'FALSE'})", key)

    def ledger(self, goal_id: str) -> Ledger:
        return Ledger(self.database, self.key, goal_id)

    def is_running(self) -> bool:
        return self.database.is_leased(self.details["lease"])

    def publish(self, goal: Goal | None, question: Question | None, taken: Sequence[str] = ()) -> None:
        with self.database.transaction():
            self.database.execute(
                "UPDATE journal_threads SET goal_id = ?, question = ?, updated_at = ? WHERE key = ?",
                goal and goal["id"], to_json(question), time.time(), self.key,
            )  # fmt: skip
            if goal:
                self.keep(goal)
            self.discard(taken)

    def discard(self, taken: Sequence[str]) -> None:
        for row_id in taken:
            self.database.execute("DELETE FROM journal_inbox WHERE id = ? AND key = ?", row_id, self.key)
            self.transcript.settle(row_id)

    def keep(self, goal: Goal) -> None:
        sql = "INSERT INTO journal_goals VALUES (?, ?, ?) ON CONFLICT (key, id) DO UPDATE SET record = excluded.record"
        self.database.execute(sql, self.key, goal["id"], to_json(goal))

    def conclude(self, goal: Goal, taken: Sequence[str]) -> bool:
        """Publish a success, unless a command, a message or another attempt got in first."""
        with self.database.transaction():
            self._lock_row()
            if any(item.id not in taken for item in self.inbox()):
                return False
            if goal["id"] == self.key and (win := claim_win(self.database, self.key)):
                self._clear_losers(win)
                if self.key in win.losers:
                    return False
            self.publish(goal, None)
            return True

    def _clear_losers(self, win: Win) -> None:
        for key in win.losers:
            for loser in self.select(self.database, "key = ?", key):
                if loser.is_on_its_groups_goal() and is_open(loser.view().goal):
                    loser._add_to_inbox(clear_for(win.winner))

    def is_on_its_groups_goal(self) -> bool:
        """Whether that is open here. A member's goal has its thread's key as its id."""
        goal = self.published()[0]
        return goal is not None and goal["id"] == self.key and is_open(goal)

    def post(self, order: Order, question_id: str | None = None) -> str:
        """Leave an order for the thread's runner, present or future. Raises Refused if it could not be applied."""
        with self.database.transaction(durable=True):
            self._lock_row()
            self.refuse_unless_waiting(question_id)
            if order.verb == "pause" and self.is_running() and not is_open(self.view().goal):
                order = Order("cancel")
            if order.verb in commands.CONTROLS:
                goal = commands.apply(order, self.view().goal)
                if order.verb == "budget":
                    self.refuse_unenforceable(goal)
            return self._add_to_inbox(order)

    def _add_to_inbox(self, order: Order) -> str:
        sql, item_id = "INSERT INTO journal_inbox VALUES (?, ?, ?, ?)", new_id()
        self.database.execute(sql, item_id, self.key, to_json(order), time.time())
        return item_id

    def refuse_unless_waiting(self, question_id: str | None) -> None:
        """None asks for no such care. A message in the inbox may have answered the question already."""
        if question_id is None:
            return
        goal, question = self.published()
        orders = [item.order for item in self.inbox()]
        is_overtaken = any(order.verb in ("say", "set", "edit", "clear") for order in orders)
        refuse_unless_waiting(question_id, goal and with_orders(goal, orders), None if is_overtaken else question)

    def refuse_unenforceable(self, limits: Limits) -> None:
        for name, reason in self.details["unenforceable"].items():
            if limits.get(name):
                raise Refused(f"{name} cannot be enforced: {reason}")

    def _lock_row(self) -> None:
        sql = "UPDATE journal_threads SET updated_at = ? WHERE key = ? RETURNING key"
        if not self.database.execute(sql, time.time(), self.key):
            raise Refused(f"Thread {self.thread_id} was deleted.")

    def inbox(self) -> list[InboxItem]:
        rows = self.database.execute("SELECT id, command, at FROM journal_inbox WHERE key = ? ORDER BY at", self.key)
        return [InboxItem(item_id, Order(*json.loads(command)), at) for item_id, command, at in rows]

    def published(self) -> tuple[Goal | None, Question | None]:
        rows = self.database.execute(
            f"SELECT record, question FROM {_THREADS_WITH_GOALS} WHERE thread.key = ?", self.key
        )
        record, question = rows[0] if rows else (None, None)
        return _goal_in(record), _question_in(question)

    def view(self) -> View:
        """The thread as it is now: the last published record, corrected by the lease, the ledger and the inbox."""
        running, inbox = self.is_running(), self.inbox()
        goal, question = self.published()
        if goal:
            goal["usage"] = self.ledger(goal["id"]).usage(running=running)
            if not running:
                goal["unknown_effects"] = [it.effect for it in self.transcript.intents() if not it.target]
                if is_live(goal) and (failure := self.failure_note.read()):
                    goal = stopped(goal, "active", failure, "storage")
            goal = with_orders(goal | {"running": False}, [item.order for item in inbox])
            goal["running"] = running and is_live(goal)
            if is_open(goal) and not goal["running"]:
                goal["phase"] = "waiting"
        return View(goal, question, running)

    def moved_refs(self) -> list[str]:
        """The warnings about the user's refs, the latest first, which is the order in which to move them back."""
        notices = self.transcript.notices() if "worktree" in self.details else []
        return [entry["text"] for entry in reversed(notices) if WAY_BACK in entry["text"]]

    def goals(self) -> list[Goal]:
        """Every goal that the thread has had, oldest first."""
        rows = self.database.execute("SELECT record FROM journal_goals WHERE key = ?", self.key)
        goals = {goal["id"]: goal for (record,) in rows if (goal := _goal_in(record))}
        for goal in goals.values():
            goal["usage"] = self.ledger(goal["id"]).usage(running=False)
        if current := self.view().goal:
            goals[current["id"]] = current
        return sorted(goals.values(), key=lambda goal: goal["created_at"])


def _question_in(record: str | None) -> Question | None:
    question = json.loads(record or "null")
    return with_an_id(question) if question else None


def _goal_in(record: str | None) -> Goal | None:
    return upgrade_goal(json.loads(record)) if record else None
