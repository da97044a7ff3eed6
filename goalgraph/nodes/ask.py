"""`ask`: parks the thread in an interrupt. It runs again from its first line, so nothing comes before that."""

import json

from langchain_core.messages import HumanMessage
from langgraph.types import interrupt

from goalgraph.nodes.orders import read_inbox, receive
from goalgraph.nodes.step import Step


def ask(step: Step) -> None:
    question = step.thread["question"]
    assert question
    reply = interrupt({"question": question["question"], "options": question["options"], "kind": question["kind"]})
    if isinstance(reply, bool):
        reply = "yes" if reply else "no"
    text = reply if isinstance(reply, str) else json.dumps(reply, ensure_ascii=False, default=str)
    read_inbox(step)
    receive(step, HumanMessage(step.run.redact(text)))
