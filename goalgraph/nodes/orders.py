"""Applying what the user says, wherever it comes from: the input, an answer to an interrupt, or the inbox."""

import math
from contextlib import suppress

from langchain_core.messages import BaseMessage, HumanMessage

from goalgraph.models.messages import origin_of
from goalgraph.nodes.answers import answer
from goalgraph.nodes.checks import audit
from goalgraph.nodes.goals import begin_goal, describe_start, draft_goal, put_away
from goalgraph.nodes.step import Step
from goalgraph.prompts import render
from goalgraph.rules import commands, describe
from goalgraph.rules.commands import Order
from goalgraph.rules.errors import Refused
from goalgraph.rules.goal import Goal, is_live, is_open
from goalgraph.rules.limits import show_limits
from goalgraph.rules.thread import is_a_models, new_turn


def receive(step: Step, message: BaseMessage) -> bool:
    """Returns whether the message asks for work."""
    try:
        if not message.text.strip() and all(block["type"] == "text" for block in message.content_blocks):
            raise Refused("The message is empty.")
        order = commands.parse(message.text, step.goal)
        if order.verb in commands.STARTS_WORK:
            step.run.get_ready(step.open_goal if order.verb != "set" else None)
        elif order.verb == "budget":
            with suppress(Refused):  # this run may bring the price that the thread lacked
                step.run.get_ready(None)
        if order.verb == "say" and not step.thread["question"]:
            step.close_pending_calls("the user has sent a new message")
        _obey(step, order, message)
    except Refused as refusal:
        _refuse(step, message, refusal)
        return False
    return order.verb in commands.STARTS_WORK


def read_inbox(step: Step) -> None:
    letters = step.run.journal.letters()
    if new := [letter for letter in letters if letter.id not in step.thread["taken"]]:
        step.thread["taken"] = [*step.thread["taken"], *(letter.id for letter in new)]
    for letter_id, order, sent_at in new:
        text = (
            order.text if order.verb == "say" else f"/goal {'--' if order.verb == 'set' else order.verb} {order.text}"
        )
        message = HumanMessage(step.run.redact(text.strip()), id=letter_id)
        try:
            _obey(step, order, message, sent_at)
        except Refused as refusal:
            _refuse(step, message, refusal)


def set_goal(step: Step, goal: Goal, message_id: str | None = None) -> None:
    step.close_pending_calls("the user has set a new goal")
    begin_goal(step, goal)
    step.add(HumanMessage(goal["text"], id=message_id), "user", "goal")
    step.run.tell(describe_start(step, goal))


def _refuse(step: Step, message: BaseMessage, refusal: Refused) -> None:
    step.add(message, "user", "control")
    step.reply(str(refusal), "refusal")


def _obey(step: Step, order: Order, message: BaseMessage, sent_at: float = math.inf) -> None:
    if order.verb == "set":
        return set_goal(step, draft_goal(step, order.text, {}), message.id)
    if order.verb == "say":
        return _hear(step, message, sent_at)
    before = step.goal and step.metered(step.goal) | {"running": False}
    if order.verb != "status":
        goal = commands.apply(order, before)
        if order.verb == "budget":
            step.run.journal.refuse_unenforceable(goal)
        step.goal = goal if is_open(before) else step.goal
    step.add(message, "user", "control")
    if before and order.verb == "clear":
        put_away(step)
        step.reply("The goal is cleared.", "stop")
    elif before and order.verb == "edit":
        _start_over(step)
    elif before and order.verb == "verify":
        _verify(step, before)
    elif order.verb == "status":
        goal_now = step.goal and step.metered(step.goal) | {"running": step.run.is_working}
        step.reply(describe.status(goal_now, step.thread["question"], shell=False))
    elif step.goal and order.verb == "budget":
        step.forget_last_chance()
        step.reply(f"Limits: {show_limits(step.goal)}.")
    elif order.verb == "waive":
        step.reply(f"Waived {order.text}.")
    return None


def _hear(step: Step, message: BaseMessage, sent_at: float) -> None:
    """A plain message: an answer, a word to the running worker, or one that is kept for later."""
    if goal := step.open_goal:
        step.goal = goal = commands.apply(Order("say"), goal)
    question = step.thread["question"]
    if question and sent_at >= step.thread["asked_at"] and (not goal or is_live(goal) or is_a_models(question)):
        return answer(step, question, message)
    step.take_message(message)
    if is_a_models(step.thread["question"]):
        step.add(HumanMessage(render("not_the_answer")), "continuation", "runtime")
    return None


def _start_over(step: Step) -> None:
    assert step.goal
    step.close_pending_calls("the user has edited the goal")
    step.goal = step.goal | {"awaiting_review": step.settings.review}
    step.thread |= {"turn": new_turn("user"), "question": None, "judged_plan": ""}
    opening = next((message for message in reversed(step.messages) if origin_of(message) == "goal"), None)
    if opening:
        step.put(opening.model_copy(update={"content": "[goal] (An earlier wording, since replaced.)"}))
    step.drop(message for message in step.messages if origin_of(message) == "runtime")
    step.add(HumanMessage(render("edited", goal=step.goal)), "continuation", "goal")


def _verify(step: Step, before: Goal) -> None:
    assert step.goal
    if before["status"] == "achieved":
        return audit(step, before)
    step.close_pending_calls("the user has asked for a judgment")
    turn = new_turn("verify")
    if (question := step.thread["question"]) and is_a_models(question):
        turn["unanswered"] = question
    step.thread |= {"turn": turn, "question": None, "pause_after_verify": before["status"] == "paused"}
    return None
