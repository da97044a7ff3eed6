"""`intake`: applies the run's input, the inbox and any stop. Every run begins here, and every detour leads here."""

from collections.abc import Sequence

from langchain_core.messages import BaseMessage

from goalgraph.control.goals import draft_goal
from goalgraph.control.orders import read_inbox, receive, set_goal
from goalgraph.control.standing import is_out_of_time, stop_run, unread_in
from goalgraph.rules.limits import capped
from goalgraph.runtime.step import Step


def intake(step: Step) -> None:
    step.run.examination = None
    made_up = _made_up_results(step)
    step.drop(made_up)
    unread = unread_in([message for message in step.state.get("messages", []) if message not in made_up])
    read_inbox(step)
    _take_input(step, unread)
    if step.run.control.cancelled.is_set():
        stop_run(step, "cancelled", "The run was cancelled.")
    elif step.goal and is_out_of_time(step):
        step.goal = capped(step.goal, "max_time")
    if not step.run.wants_work and not step.question:
        step.interruption = "no work was asked for"  # `/goal status` does not set a crashed goal going


def _take_input(step: Step, unread: Sequence[BaseMessage]) -> None:
    objective = step.state.get("objective")
    goal = draft_goal(step, objective, step.state) if objective else None
    step.drop(unread)
    if goal:
        set_goal(step, goal)
    for message in unread:
        receive(step, message)
    step.run.question_id = None


def _made_up_results(step: Step) -> list[BaseMessage]:
    """Chat clients add a result to a call that seems to lack one, such as a call that waits for approval.

    Results that follow a reply from the caller's own history are real.
    """
    results: list[BaseMessage] = []
    for message in reversed(step.messages):
        if message.id and step.run.journal.transcript.get(message.id):
            return results
        if message.type == "ai":
            break
        if message.type == "tool":
            results.append(message)
    return []
