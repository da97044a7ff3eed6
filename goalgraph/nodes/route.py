"""Which node comes next. It follows from the state alone, so a run can be taken up anywhere."""

from collections.abc import Sequence
from typing import Literal

from langchain_core.messages import BaseMessage

from goalgraph.models.messages import pending_calls
from goalgraph.rules.goal import Goal, is_live, is_open
from goalgraph.rules.thread import Thread

Node = Literal["worker", "act", "wait", "refine", "judge", "ask", "__end__"]


def next_node(goal: Goal | None, thread: Thread, messages: Sequence[BaseMessage]) -> Node:
    goal, turn = goal if is_open(goal) else None, thread["turn"]
    if goal and not is_live(goal) and goal["status"] != "waiting_user":
        return "__end__"
    if thread["question"]:
        return "ask"
    if not goal and not turn:
        return "__end__"
    if goal and goal["awaiting_review"]:
        return "refine"
    if goal and turn and turn["ended"]:
        return "refine" if goal["refinement"] == "pending" else "judge"
    if thread["sleep"]:
        return "wait"
    return "act" if turn and pending_calls(messages) else "worker"
