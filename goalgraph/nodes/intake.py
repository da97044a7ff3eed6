"""`intake`: takes a run's input."""

from itertools import takewhile

from langchain_core.messages import HumanMessage

from goalgraph.models.messages import origin_of
from goalgraph.nodes.goals import draft_goal
from goalgraph.nodes.orders import receive, set_goal
from goalgraph.nodes.step import Step

WORKING_NODES = ("worker", "act", "wait", "refine", "judge")


def intake(step: Step) -> None:
    """Input that asks for no work, such as `/goal status`, does not set a stopped goal going."""
    given = reversed(step.state.get("messages", []))
    unread = list(takewhile(lambda message: isinstance(message, HumanMessage) and not origin_of(message), given))
    objective = step.state.get("objective")
    goal = draft_goal(step, objective, step.state) if objective else None
    step.drop(unread)
    if goal:
        set_goal(step, goal)
    asks_for_work = [receive(step, message) for message in reversed(unread)]
    if not (goal or any(asks_for_work)):
        step.run.barred = WORKING_NODES
