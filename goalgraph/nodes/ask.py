"""`ask`: parks the thread in an interrupt. It runs again from its first line, so nothing comes before that."""

import json

from langchain_core.messages import HumanMessage
from langgraph.types import interrupt

from goalgraph.nodes.orders import read_inbox, receive
from goalgraph.nodes.step import Step
from goalgraph.nodes.tool_interrupts import answer_tool
from goalgraph.rules.stops import revived


def ask(step: Step) -> None:
    question, dialogue = step.thread["question"], step.thread["dialogue"]
    assert question
    shown = {"question": question["question"], "options": question["options"], "kind": question["kind"]}
    reply = interrupt(dialogue["asked"] if dialogue else shown)
    read_inbox(step)
    if dialogue and not isinstance(reply, str):
        answer_tool(step, reply)
        step.goal = revived(goal) if (goal := step.open_goal) and goal["status"] == "waiting_user" else step.goal
        return
    if isinstance(reply, bool):
        reply = "yes" if reply else "no"
    text = reply if isinstance(reply, str) else json.dumps(reply, ensure_ascii=False, default=str)
    receive(step, HumanMessage(step.run.redact(text)))
