"""What an answer does, for each kind of question."""

from contextlib import suppress
from typing import Any

from langchain_core.messages import BaseMessage, HumanMessage

from goalgraph.rules import approvals, commands, questions, spec
from goalgraph.rules.commands import Order
from goalgraph.rules.errors import Refused
from goalgraph.rules.goal import Goal, Item, is_live
from goalgraph.rules.position import Verifying, working
from goalgraph.rules.questions import Approval, Question
from goalgraph.rules.turn import new_turn
from goalgraph.runtime.step import Step


def answer_in_words(step: Step, question: Question, message: BaseMessage) -> None:
    text = questions.expand(question, message.text)
    if text != message.text:
        message = message.model_copy(update={"content": text})
    choice = None if questions.is_from_a_model(question) else questions.consent(question, text)
    if question["kind"] == "tool":
        answer_own_interrupt(step, text)
        step.add(message, "user", "control")
        return
    if choice:
        step.add(message, "user", "control")
        _take_choice(step, question, choice)
    else:
        _take_other_words(step, question, text)
        step.take_message(message)
    step.position = step.activity


def answer_with_decision(step: Step, question: Question, decision: Approval) -> None:
    """A decision in LangChain's form. To a question that is about no call, it stands for words."""
    if not _set_going(step):
        raise Refused("The goal is stopped. Resume it, and the question is asked again.")
    if question["kind"] == "call":
        step.add(HumanMessage(f"{decision['type']} {decision.get('message', '')}".strip()), "user", "control")
        _keep_approval(step, decision)
        step.position = step.activity
        return
    if decision["type"] == "approve":
        words = "resolved" if question["kind"] == "effects" else "approve"
    elif question["kind"] == "check":
        words = "deny"
    else:
        words = decision.get("message", "No.")
    answer_in_words(step, question, HumanMessage(words))


def answer_own_interrupt(step: Step, answer: Any) -> None:
    """The user's own tool or worker gets the answer as it is."""
    position = step.position
    assert position["at"] == "parked"
    answer = approvals.for_own_interrupt(position.get("value"), answer)
    _set_going(step)
    activity = position["then"]
    if activity["at"] == "working" or activity["at"] == "calling":
        activity = activity.copy()
        activity["answers"] = [*activity.get("answers", []), answer]
    step.position = activity


def _set_going(step: Step) -> bool:
    """False if the goal is paused or capped, which an answer does not change."""
    if goal := step.open_goal:
        step.goal = goal = commands.apply(Order("say"), goal)
    return not goal or is_live(goal)


def _take_choice(step: Step, question: Question, choice: str) -> None:
    """One of the options that the runtime offered."""
    subject = question["subject"]
    if choice == "resolved":
        step.run.resolve_unknown_effects()
        subject = questions.without_unknown_effects(subject)
    if choice == "always":
        step.run.always_allow(question["rule"])
        step.run.tell(f"Allowed in this thread from now on: {question['rule']}")
    match question["kind"]:
        case "call":
            _keep_approval(step, Approval(subject=subject, type="reject" if choice == "deny" else "approve"))
        case "check" if step.goal:
            step.goal = _with_check_answered(step.goal, subject, approved=choice == "approve")
        case "review":
            step.activity = working(new_turn("user"))
        case "effects" if step.activity["at"] == "resting":
            step.activity = Verifying(at="verifying", was_paused=False, unanswered=None)


def _take_other_words(step: Step, question: Question, text: str) -> None:
    goal = step.open_goal
    match question["kind"]:
        case "judge" | "worker" if goal and (number := questions.waived_item(text)):
            with suppress(Refused):
                step.goal = commands.apply(Order("waive", number), goal)
        case "review" if goal:
            step.goal = spec.corrected(goal, text)
        case "call":
            step.close_pending_calls("the user answered with the message that follows, not with approval")


def _keep_approval(step: Step, approval: Approval) -> None:
    activity = step.activity
    if activity["at"] == "working" or activity["at"] == "calling":
        activity = activity.copy()
        activity["approval"] = approval
        step.activity = activity


def _with_check_answered(goal: Goal, check: str, *, approved: bool) -> Goal:
    """A denied check leaves its item to the judge."""

    def answered(item: Item) -> Item:
        if item["check"] != check or item["check_approved"]:
            return item
        return item | {"check_approved": True} if approved else item | {"check": None}

    return goal | {"checklist": [answered(item) for item in goal["checklist"]]}
