"""The worker's tools for its goal, its todos and its questions. None can end a goal or change a budget."""

import time
from typing import Literal

from goalgraph.rules import describe, questions
from goalgraph.rules.errors import Refused
from goalgraph.rules.goal import Goal, Todo, is_open
from goalgraph.rules.stops import BLOCKER_REPORTS, report_blocker
from goalgraph.rules.text import some
from goalgraph.rules.turn import Turn
from goalgraph.tools.tool import PlanState, ToolContext, tool

_MAX_TODOS = 100


@tool(effect="plans")
def update_goal(context: ToolContext, status: Literal["complete", "blocked", "impossible"], reason: str = "") -> str:
    """Claim the goal as complete, report a blocker that leaves no independent work, or call it impossible because
    its tests contradict the task."""
    plan, goal, turn = _working(context)
    if status == "complete":
        if still_open := [todo["id"] for todo in goal["todos"] if not todo["done"]]:
            raise Refused(f"Finish these todos first: {some(still_open)}.")
        plan.turn = turn | {"reported": "complete"}
        return "Noted as a candidate. End your turn with your reply, and the judge will check it."
    if not reason.strip():
        raise Refused(f"Give the {'blocker' if status == 'blocked' else 'contradiction'} as `reason`.")
    if status == "impossible":
        plan.turn = turn | {"reported": "impossible", "contradiction": reason.strip()}
        return "Noted. End your turn, and say what you did. The judge will look, and the user will be asked."
    plan.goal, reports = report_blocker(goal, reason.strip())
    if reports < BLOCKER_REPORTS:
        raise Refused(
            f"Not accepted yet: this is report {reports}, and a blocker is accepted only on the third consecutive turn "
            "that reports one. Try another way, or do independent work."
        )
    plan.turn = turn | {"reported": "blocked"}
    return "The blocker is accepted. End your turn, and say what is needed."


@tool(effect="plans")
def create_goal(context: ToolContext, objective: str) -> str:
    """Set a goal, which a judge then holds you to. Only when the user asks for one."""
    assert context.plan
    if is_open(context.plan.goal):
        raise Refused("A goal is open already.")
    context.plan.set_goal(objective)
    return "The goal is set. Work on it now."


@tool(effect="plans")
def get_goal(context: ToolContext) -> str:
    """Show the goal's status, open items and usage."""
    return describe.status(_working(context)[1], None, shell=False)


@tool(effect="plans")
def todo_create(context: ToolContext, text: str) -> str:
    """Add a todo."""
    plan, goal, _ = _working(context)
    if not text.strip() or len(goal["todos"]) >= _MAX_TODOS:
        raise Refused(f"A todo needs text, and there can be {_MAX_TODOS} at most.")
    todo = Todo(id=len(goal["todos"]) + 1, text=text.strip(), done=False)
    plan.goal = goal | {"todos": [*goal["todos"], todo]}
    return f"Added todo {todo['id']}."


@tool(effect="plans")
def todo_update(context: ToolContext, id: int, done: bool = True, text: str = "") -> str:
    """Tick, untick or reword a todo."""
    plan, goal, _ = _working(context)
    todos = list(goal["todos"])
    if not 1 <= id <= len(todos):
        raise Refused(f"There is no todo {id}. See todo_list.")
    todos[id - 1] = Todo(id=id, text=text.strip() or todos[id - 1]["text"], done=done)
    plan.goal = goal | {"todos": todos}
    return f"Todo {id} is {'done' if done else 'open'}."


@tool(effect="plans")
def todo_list(context: ToolContext) -> str:
    """List the todos."""
    todos = _working(context)[1]["todos"]
    return "\n".join(f"{it['id']}. [{'x' if it['done'] else ' '}] {it['text']}" for it in todos) or "No todos."


@tool(effect="plans")
def ask_user(context: ToolContext, question: str, options: tuple[str, ...] = (), only_user: bool = False) -> str:
    """Ask the user. Set `only_user` for severe stakes or a resource that only they can give."""
    plan, goal, _ = _working(context)
    if not question.strip():
        raise Refused("The question is blank.")
    asked = questions.from_model("worker", question, [(label, "") for label in options])
    plan.goal, allowed = questions.pose(
        goal, asked, only_user=only_user, now=time.time(), interval=context.settings.question_interval
    )
    if not allowed:
        return (
            "The user was asked only recently. Choose the most reasonable option, and say in your reply which and why."
        )
    plan.question = allowed
    return "Asked. The user's answer follows."


def _working(context: ToolContext) -> tuple[PlanState, Goal, Turn]:
    plan = context.plan
    assert plan and plan.goal
    return plan, plan.goal, plan.turn
