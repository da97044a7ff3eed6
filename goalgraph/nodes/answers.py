"""What an answer does, for each kind of question."""

from contextlib import suppress

from langchain_core.messages import BaseMessage

from goalgraph.nodes.step import Step
from goalgraph.nodes.tool_interrupts import answer_tool
from goalgraph.rules import commands, questions, spec
from goalgraph.rules.commands import Order
from goalgraph.rules.errors import Refused
from goalgraph.rules.goal import Goal, Item
from goalgraph.rules.thread import Question, is_a_models, new_turn


def answer(step: Step, question: Question, message: BaseMessage) -> None:
    if (text := questions.expand(question, message.text)) != message.text:
        message = message.model_copy(update={"content": text})
    choice = None if is_a_models(question) else questions.consent(question, text)
    if choice == "resolved":
        step.run.resolve_unknown_effects()
    goal = step.open_goal
    match question["kind"]:
        case "judge" | "worker" if goal and (number := questions.waived_item(text)):
            with suppress(Refused):
                step.goal = commands.apply(Order("waive", number), goal)
        case "review" if goal:
            step.goal = goal | {"awaiting_review": False} if choice else spec.corrected(goal, text)
        case "check" if goal and choice:
            step.goal = _with_check_answered(goal, question["subject"], approved=choice == "approve")
        case "call" if choice:
            subject = question["subject"].partition("|")[0] + "|" if choice == "resolved" else question["subject"]
            step.thread["answers"] = {subject: choice != "deny"}
        case "call":
            step.close_pending_calls("the user answered with the message that follows, not with approval")
        case "tool":
            answer_tool(step, text)
        case "effects" if choice:
            step.thread["turn"] = step.thread["turn"] or new_turn("verify")
    if choice or question["kind"] == "tool":
        step.add(message, "user", "control")
    else:
        step.take_message(message)
    step.thread["question"] = None


def _with_check_answered(goal: Goal, check: str, *, approved: bool) -> Goal:
    """A denied check leaves its item to the judge."""

    def answered(item: Item) -> Item:
        if item["check"] != check or item["check_approved"]:
            return item
        return item | {"check_approved": True} if approved else item | {"check": None}

    return goal | {"checklist": [answered(item) for item in goal["checklist"]]}
