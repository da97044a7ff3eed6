"""The worker's tools for its goal, its todos and its questions. None can end a goal or change a budget."""

import time
from typing import Literal

from goalgraph.rules import describe, questions
from goalgraph.rules.errors import Refused
from goalgraph.rules.goal import Goal, Todo, is_open
from goalgraph.rules.stops import BLOCKER_REPORTS, report_blocker
from goalgraph.rules.text import some
from goalgraph.rules.thread import Turn
from goalgraph.tools.tool import Board, Desk, tool

_MAX_TODOS = 100


@tool()
def update_goal(desk: Desk, status: Literal["complete", "blocked"], reason: str = "") -> str:
    """Claim the goal as complete, or report a blocker that leaves no independent work."""
    board, goal, turn = _working(desk)
    if status == "complete":
        if still_open := [todo["id"] for todo in goal["todos"] if not todo["done"]]:
            raise Refused(f"Finish these todos first: {some(still_open)}.")
        board.thread["turn"] = turn | {"claimed": True}
        return "Noted as a candidate. End your turn with your reply, and the judge will check it."
    if not reason.strip():
        raise Refused("Give the blocker as `reason`.")
    board.goal, reports = report_blocker(goal, reason.strip())
    if reports < BLOCKER_REPORTS:
        raise Refused(
            f"Not accepted yet: this is report {reports}, and a blocker is accepted only on the third consecutive turn "
            "that reports it, in the same words. Try another way, or do independent work."
        )
    board.thread["turn"] = turn | {"blocked": True}
    return "The blocker is accepted. End your turn, and say what is needed."


@tool()
def create_goal(desk: Desk, objective: str) -> str:
    """Set a goal, which a judge then holds you to. Only when the user asks for one."""
    assert desk.board
    if is_open(desk.board.goal):
        raise Refused("A goal is open already.")
    desk.board.set_goal(objective)
    return "The goal is set. Work on it now."


@tool()
def get_goal(desk: Desk) -> str:
    """Show the goal's status, open items and usage."""
    return describe.status(_working(desk)[1], None, shell=False)


@tool()
def todo_create(desk: Desk, text: str) -> str:
    """Add a todo."""
    board, goal, _ = _working(desk)
    if not text.strip() or len(goal["todos"]) >= _MAX_TODOS:
        raise Refused(f"A todo needs text, and there can be {_MAX_TODOS} at most.")
    todo = Todo(id=len(goal["todos"]) + 1, text=text.strip(), done=False)
    board.goal = goal | {"todos": [*goal["todos"], todo]}
    return f"Added todo {todo['id']}."


@tool()
def todo_update(desk: Desk, id: int, done: bool = True, text: str = "") -> str:
    """Tick, untick or reword a todo."""
    board, goal, _ = _working(desk)
    todos = list(goal["todos"])
    if not 1 <= id <= len(todos):
        raise Refused(f"There is no todo {id}. See todo_list.")
    todos[id - 1] = Todo(id=id, text=text.strip() or todos[id - 1]["text"], done=done)
    board.goal = goal | {"todos": todos}
    return f"Todo {id} is {'done' if done else 'open'}."


@tool()
def todo_list(desk: Desk) -> str:
    """List the todos."""
    todos = _working(desk)[1]["todos"]
    return "\n".join(f"{it['id']}. [{'x' if it['done'] else ' '}] {it['text']}" for it in todos) or "No todos."


@tool()
def ask_user(desk: Desk, question: str, options: tuple[str, ...] = (), only_user: bool = False) -> str:
    """Ask the user. Set `only_user` for severe stakes or a resource that only they can give."""
    board, goal, _ = _working(desk)
    if not question.strip():
        raise Refused("The question is blank.")
    asked = questions.from_model("worker", question, [(label, "") for label in options])
    board.goal, allowed = questions.pose(
        goal, asked, only_user=only_user, now=time.time(), interval=desk.settings.question_interval
    )
    if not allowed:
        return (
            "The user was asked only recently. Choose the most reasonable option, and say in your reply which and why."
        )
    board.park(allowed)
    return "Asked. The user's answer follows."


def _working(desk: Desk) -> tuple[Board, Goal, Turn]:
    board = desk.board
    assert board and board.goal and board.thread["turn"]
    return board, board.goal, board.thread["turn"]
