"""`ask`: parks the thread in an interrupt. It runs again from its first line, so nothing comes before that."""

from langgraph.types import interrupt

from goalgraph.control.orders import read_inbox, receive_answer
from goalgraph.rules.approvals import as_interrupt
from goalgraph.runtime.step import Step


def ask(step: Step) -> None:
    position = step.position
    if position["at"] != "parked" or not step.question:
        return
    answer = interrupt(position["value"] if "value" in position else as_interrupt(step.question))
    read_inbox(step)
    receive_answer(step, answer)
    step.run.question_id = None
