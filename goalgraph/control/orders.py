"""Applying what the user says, wherever it comes from: the input, an answer to an interrupt, or the inbox."""

import json
import math
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from langchain_core.messages import BaseMessage, HumanMessage

from goalgraph.control.answers import answer_in_words, answer_own_interrupt, answer_with_decision
from goalgraph.control.goals import begin_goal, describe_start, draft_goal, opening_position, put_away, start_servers
from goalgraph.halt import Halted
from goalgraph.judging.audit import audit
from goalgraph.models.content import attachments_of, with_attachments
from goalgraph.models.messages import origin_of
from goalgraph.prompts import render
from goalgraph.rules import approvals, commands
from goalgraph.rules.commands import Order
from goalgraph.rules.errors import Refused
from goalgraph.rules.goal import Goal, is_live, is_open, stopped
from goalgraph.rules.limits import show_limits
from goalgraph.rules.position import Parked, Verifying
from goalgraph.rules.questions import is_from_a_model, refuse_unless_waiting
from goalgraph.rules.text import one_line
from goalgraph.runtime.step import Step
from goalgraph.stored_thread import StoredThread


def receive(step: Step, message: BaseMessage) -> None:
    """A message of the run's own input. One that is refused gets a reply, and changes nothing."""
    try:
        if not message.text.strip() and not attachments_of(message):
            raise Refused("The message is empty.")
        _refuse_if_for_another_question(step)
        order = commands.parse(message.text, step.goal)
        if commands.starts_work(order):
            step.run.get_ready(step.goal if order.verb != "set" else None)
            if order.verb != "set":  # a new goal's servers wait for what it hides
                start_servers(step)
        elif order.verb == "budget":
            with suppress(Refused):  # this run may bring the price that the thread lacked
                step.run.get_ready(None)
        if order.verb == "say" and not step.question:
            step.close_pending_calls("the user has sent a new message")
        _obey(step, order, message)
        step.run.wants_work |= commands.starts_work(order)
    except Refused as refusal:
        _refuse(step, message, refusal)


def receive_answer(step: Step, answer: Any) -> None:
    """The value of `Command(resume=…)`. Text is a message like any other, and may be a command."""
    question = step.question
    answer, question_id = approvals.addressed(answer, question)
    if question_id is not None:  # from a parent graph; `launch` has taken it from a caller's own answer
        step.run.question_id = question_id
    message = HumanMessage(step.run.redact(_as_text(answer)))
    try:
        _refuse_if_for_another_question(step)
        if question and question["kind"] == "tool" and not isinstance(answer, str):
            answer_own_interrupt(step, answer)
        elif question and approvals.has_decisions(answer):
            answer_with_decision(step, question, approvals.read_decision(question, answer))
        else:
            receive(step, message)
    except Refused as refusal:
        _refuse(step, message, refusal)


def _refuse_if_for_another_question(step: Step) -> None:
    """`launch` has asked the journal, which a crash can leave one step behind the state."""
    if step.run.question_id is not None:
        refuse_unless_waiting(step.run.question_id, step.goal, step.question)


def _as_text(answer: Any) -> str:
    if isinstance(answer, bool):
        return "yes" if answer else "no"
    if isinstance(answer, str):
        return answer
    return json.dumps(answer, ensure_ascii=False, default=str, skipkeys=True)


def read_inbox(step: Step) -> None:
    for item in step.run.journal.inbox():
        if item.id in step.thread["taken"]:
            continue
        step.thread["taken"] = [*step.thread["taken"], item.id]
        if item.order.verb == "cancel":
            step.run.control.cancelled.hear(item)
            continue
        message = HumanMessage(step.run.redact(commands.as_message(item.order)), id=item.id)
        try:
            _obey(step, item.order, message, item.at)
        except Refused as refusal:
            _refuse(step, message, refusal)


def set_goal(step: Step, goal: Goal, message: BaseMessage | None = None) -> None:
    """`message` is the `/goal …` that it came in, whose pictures stay with it."""
    step.close_pending_calls("the user has set a new goal")
    begin_goal(step, goal)
    step.position = opening_position(step)
    content = with_attachments(goal["text"], attachments_of(message) if message else [])
    step.add(HumanMessage(content, id=message.id if message else None), "user", "goal")
    step.run.tell(describe_start(step, goal))


def _refuse(step: Step, message: BaseMessage, refusal: Refused) -> None:
    step.add(message, "user", "control")
    step.reply(str(refusal), "refusal")


def _obey(step: Step, order: Order, message: BaseMessage, sent_at: float = math.inf) -> None:
    if order.verb == "set":
        set_goal(step, draft_goal(step, order.text, {}), message)
        return
    if order.verb == "say":
        _hear(step, message, sent_at)
        return
    before = step.goal and step.metered(step.goal) | {"running": False}
    if commands.is_answered_at_once(order):
        stored = StoredThread(step.run.journal, step.settings, step.run.history)
        reply = stored.answer(order, before, step.question, step.run.redact)
        step.add(message, "user", "control")
        step.reply(reply)
        return
    goal = commands.apply(order, before)
    if order.verb == "budget":
        step.run.journal.refuse_unenforceable(goal)
    if is_open(before):
        step.goal = goal
    step.add(message, "user", "control")
    if before and order.verb in _CONSEQUENCES:
        _CONSEQUENCES[order.verb](step, before, order.text)


def _hear(step: Step, message: BaseMessage, sent_at: float) -> None:
    """A plain message: an answer, a word to the running worker, or one that is kept for later."""
    position, goal = step.position, step.open_goal
    if goal and position["at"] == "verifying" and position["was_paused"]:
        goal = stopped(goal, "paused", "Paused by the user.")
    if goal:
        step.goal = goal = commands.apply(Order("say"), goal)
    if position["at"] == "parked" and _may_have_seen(step, position, sent_at):
        # An approval is not kept for a goal that stays stopped: it is asked for again when it is needed.
        can_be_answered = not goal or is_live(goal) or is_from_a_model(position["question"])
        if can_be_answered:
            answer_in_words(step, position["question"], message)
            return
    step.take_message(message)
    if is_from_a_model(step.question):
        step.add(HumanMessage(render("not_the_answer")), "continuation", "runtime")


def _may_have_seen(step: Step, position: Parked, sent_at: float) -> bool:
    """Whether a message can be meant for this question. An approval is shown only once the run that asks it ends."""
    is_shown = position["asked_at"] < step.run.began_at or sent_at == math.inf or is_from_a_model(position["question"])
    return is_shown and sent_at >= position["asked_at"]


def _after_clear(step: Step, before: Goal, text: str) -> None:
    put_away(step)
    step.reply("The goal is cleared.", "stop")


def _after_edit(step: Step, before: Goal, text: str) -> None:
    step.close_pending_calls("the user has edited the goal")
    step.position = opening_position(step)
    step.thread["judged_plan"] = ""
    attachments = []
    if opening := next((message for message in reversed(step.messages) if origin_of(message) == "goal"), None):
        attachments = attachments_of(opening)
        step.put(opening.model_copy(update={"content": "[goal] (An earlier wording, since replaced.)"}))
    step.drop(message for message in step.messages if origin_of(message) == "runtime")
    step.add(HumanMessage(with_attachments(render("edited", goal=step.goal), attachments)), "continuation", "goal")


def _after_verify(step: Step, before: Goal, text: str) -> None:
    if before["status"] == "achieved":
        try:
            audit(step, before)
        except Halted:
            step.reply("The run was cancelled before the proof was checked.", "broken")
            raise
        return
    step.close_pending_calls("the user has asked for a judgment")
    unanswered = step.question if is_from_a_model(step.question) else None
    step.position = Verifying(at="verifying", was_paused=before["status"] == "paused", unanswered=unanswered)


def _after_add(step: Step, before: Goal, text: str) -> None:
    assert step.goal
    items = step.goal["checklist"]
    step.reply(f"Added item {len(items)}: {one_line(items[-1]['text'], 200)}")


def _after_budget(step: Step, before: Goal, text: str) -> None:
    assert step.goal
    step.forget_last_chance()
    step.reply(f"Limits: {show_limits(step.goal)}.")


def _after_waive(step: Step, before: Goal, text: str) -> None:
    step.reply(f"Waived {text}.")


_CONSEQUENCES: dict[str, Callable[[Step, Goal, str], None]] = {
    "clear": _after_clear,
    "edit": _after_edit,
    "verify": _after_verify,
    "add": _after_add,
    "budget": _after_budget,
    "waive": _after_waive,
}
"""What a command does to the thread, beyond the change to the goal record that its row makes."""
