"""One node's working copy of the state, and the few ways to change it."""

import time
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, RemoveMessage, ToolMessage

from goalgraph.halt import Halt
from goalgraph.models.messages import ORIGIN, Call, Origin, calls_of, pending_calls
from goalgraph.prompts import render
from goalgraph.rules.describe import show_question
from goalgraph.rules.goal import Goal, Limit, is_open, open_items
from goalgraph.rules.position import Activity, Judging, Parked, Position, activity_of, question_of, resting, working
from goalgraph.rules.questions import Question, with_an_id, with_choice
from goalgraph.rules.text import clip
from goalgraph.rules.thread import new_thread
from goalgraph.rules.turn import Turn, interjected, new_turn
from goalgraph.rules.upgrade import upgrade
from goalgraph.runtime.run import Run
from goalgraph.store.ledger import total_usage
from goalgraph.store.transcript import CallEntry, Entry, Kind, new_id
from goalgraph.tools.tool import Result

_CLOSING_CHARS = 10_000


class Step:
    """A node reads and changes this, and what it changed becomes the node's update."""

    def __init__(self, run: Run, state: Mapping[str, Any]) -> None:
        self.run = run
        self.state = state
        self.goal_before, thread = upgrade(state)
        self.goal = self.goal_before
        if not thread and run.options.journal_key:
            thread = new_thread(run.options.journal_key)
        self.thread = thread if thread and run.is_attached else run.attach(thread)
        self.messages: list[BaseMessage] = list(state.get("messages", []))
        self.settings = run.settings
        self.interruption = ""
        """Why the step did not lead where it usually does. The routers read it."""
        self.restated: Sequence[str] = ()
        """Fields of the goal that the update shows even if they have not changed."""
        self._message_writes: list[BaseMessage] = []

    @property
    def open_goal(self) -> Goal | None:
        return self.goal if is_open(self.goal) else None

    @property
    def halt(self) -> Halt:
        return self.run.watch.halt

    @property
    def position(self) -> Position:
        return self.thread["position"]

    @position.setter
    def position(self, position: Position) -> None:
        self.thread["position"] = position

    @property
    def activity(self) -> Activity:
        """The position, apart from any question. Setting it leaves the question parked."""
        return activity_of(self.position)

    @activity.setter
    def activity(self, activity: Activity) -> None:
        position = self.position
        self.position = position | {"then": activity} if position["at"] == "parked" else activity

    @property
    def question(self) -> Question | None:
        question = question_of(self.position)
        return question and with_an_id(question)

    @property
    def turn(self) -> Turn:
        """The turn that is under way, or has just ended."""
        activity: Any = self.activity
        turn: Turn = activity["turn"]
        return turn

    @turn.setter
    def turn(self, turn: Turn) -> None:
        activity: Any = self.activity
        self.activity = activity | {"turn": turn}

    def park(self, question: Question, value: Any = None) -> None:
        """`value` is what the user's own code passed to `interrupt`."""
        question = question | {"id": new_id()}
        parked = Parked(at="parked", question=question, asked_at=time.time(), then=self.activity)
        if question["kind"] == "tool":
            parked["value"] = value
        self.position = parked
        self.reply(show_question(question), "question")

    def end_turn(self, reply: str, last_chance: Limit | None = None) -> None:
        if goal := self.open_goal:
            closing_words = clip(reply.strip(), _CLOSING_CHARS)
            self.goal = with_choice(goal, reply) | {"turns_used": goal["turns_used"] + 1, "last_reply": closing_words}
            self.position = Judging(at="judging", turn=self.turn, last_chance=last_chance)
        else:
            self.position = resting()

    def ask_unanswered_again(self) -> None:
        """A `verify` that was cut short gives back the question that it had set aside."""
        position = self.position
        if position["at"] == "verifying" and position["unanswered"]:
            self.position = Parked(at="parked", question=position["unanswered"], asked_at=0, then=resting())

    def forget_last_chance(self) -> None:
        activity = self.activity
        if activity["at"] == "judging":
            self.activity = activity | {"last_chance": None}

    def metered(self, goal: Goal) -> Goal:
        meter, clock = self.run.account(goal)
        return goal | {"usage": total_usage(meter.by_role(), clock.seconds)}

    def announce(self, goal: Goal) -> None:
        self.run.emit("goal_update", goal=self.metered(goal))

    def put(self, message: BaseMessage) -> None:
        """Add it to live state, or replace the one with its id."""
        ids = [other.id for other in self.messages]
        place = ids.index(message.id) if message.id in ids else len(ids)
        self.messages[place : place + 1] = [message]
        self._message_writes.append(message)

    def drop(self, messages: Iterable[BaseMessage]) -> None:
        """From live state. The transcript keeps them."""
        ids = dict.fromkeys(message.id for message in messages if message.id)
        self.messages = [message for message in self.messages if message.id not in ids]
        self._message_writes += [RemoveMessage(message_id) for message_id in ids]

    def add(self, message: BaseMessage, kind: Kind, origin: Origin | None = None) -> None:
        """To live state and the transcript."""
        marks = message.additional_kwargs | ({ORIGIN: origin} if origin else {})
        message_id = message.id or new_id()
        self.put(message.model_copy(update={"id": message_id, "additional_kwargs": marks}))
        entry = Entry(id=message_id, kind=kind, text=str(message.text))
        if calls := calls_of(message):
            entry["calls"] = [CallEntry(id=it.record_id, tool=it.name, arguments=it.arguments) for it in calls]
        self.run.record(entry)

    def reply(self, text: str, kind: Kind = "notice", message_id: str | None = None) -> None:
        """To the user, who may see nothing but the messages. No model reads it."""
        self.add(AIMessage(self.run.redact(text), id=message_id), kind, "control")

    def result_entry(self, call: Call, result: Result) -> Entry:
        entry = Entry(id=call.record_id, kind="result", text=result.text, failed=result.failed)
        if result.pictures:
            entry["pictures"] = self.run.journal.pictures.keep(result.pictures)
        return entry

    def add_result(self, call: Call, result: Result) -> None:
        self.run.record(self.result_entry(call, result))
        content: Any = result.text
        if result.pictures:
            content = [{"type": "text", "text": result.text}, *result.pictures]
        status = "error" if result.failed else "success"
        self.put(ToolMessage(content, tool_call_id=call.id, id=call.record_id, status=status, artifact=result.artifact))

    def close_pending_calls(self, why: str) -> None:
        """Calls that were decided before a stop or a new instruction do not run after it."""
        for call in pending_calls(self.messages):
            self.add_result(call, self.recorded_result(call) or Result(f"Not run: {why}.", failed=True))
        if self.activity["at"] in ("working", "calling", "sleeping"):
            self.activity = working(self.turn)

    def recorded_result(self, call: Call) -> Result | None:
        """A result reaches the journal before it reaches a checkpoint."""
        recorded = self.run.journal.transcript.get(call.record_id)
        return Result(recorded["text"], recorded.get("failed", False)) if recorded else None

    def add_continuation(self, goal: Goal, *, user_speaks: bool = False) -> None:
        text = render(
            "continuation", goal=goal, open_items=open_items(goal), user_speaks=user_speaks, question=self.question
        )
        self.add(HumanMessage(text), "continuation", "runtime")

    def take_message(self, message: BaseMessage) -> None:
        """The user's own words. They start a turn, or make the running one theirs."""
        goal, activity = self.open_goal, self.activity
        if goal and goal["last_reason"] and activity["at"] == "resting":
            self.add_continuation(goal, user_speaks=True)
        self.add(message, "user", "user")
        if activity["at"] == "sleeping":
            self.activity = activity | {"turn": interjected(activity["turn"]), "until": 0}
        elif activity["at"] in ("working", "calling"):
            self.turn = interjected(self.turn)
        elif activity["at"] != "reviewing":
            self.activity = working(new_turn("user"))

    def update(self) -> dict[str, Any]:
        """Only what changed, since every write is stored."""
        goal = _changes(self.state.get("goal"), self.goal)
        if self.goal and (goal or self.restated):
            record: Mapping[str, Any] = self.goal
            goal = {name: record[name] for name in ("id", "status", *self.restated)} | goal
        thread = _changes(self.state.get("thread"), self.thread)
        if "format" in thread:
            thread = dict(self.thread)  # it replaces the stored record
        update = {"messages": self._message_writes, "goal": goal, "thread": thread, "interruption": self.interruption}
        # An interruption lasts for one step, so the next must overwrite it before its router looks.
        stale = ["interruption"] if self.state.get("interruption") else []
        return {name: value for name, value in update.items() if value or name in stale}


def _changes(before: Mapping[str, Any] | None, after: Mapping[str, Any] | None) -> dict[str, Any]:
    before = before or {}
    return {name: value for name, value in (after or {}).items() if name not in before or before[name] != value}
