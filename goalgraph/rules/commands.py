"""`/goal …`: the table of commands, and the one parser. Help, completion, the page and the manual follow from it."""

import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from difflib import get_close_matches
from typing import NamedTuple

from goalgraph.rules import changes
from goalgraph.rules.errors import Refused
from goalgraph.rules.goal import Goal, is_live, is_open, stopped
from goalgraph.rules.limits import show_limit, used_up
from goalgraph.rules.stops import revived
from goalgraph.rules.text import one_line

_NEW_GOAL = "To replace the open goal, send: /goal -- TEXT"
_COMMAND = re.compile(r"\s*/goal(?:\s+/goal)*(?:\s+(\S+)\s*(.*?))?\s*", re.DOTALL | re.IGNORECASE)
_A_TYPO = 0.8
"""How like a command's name a word must be to be taken as meant for it."""


class Order(NamedTuple):
    """One thing that the user said: a command's name, `set` for a new goal, or `say` for a plain message.

    In the inbox, `cancel` stands for a `pause` of a run that has no open goal.
    """

    verb: str
    text: str = ""


def _no_goal(goal: Goal | None) -> str | None:
    return None if goal else "this thread has no goal"


def _not_open(goal: Goal | None) -> str | None:
    if goal and not is_open(goal):
        return f"the goal is {goal['status']}"
    return _no_goal(goal)


def _running(goal: Goal | None) -> str | None:
    if goal and goal["running"]:
        return "the goal is running"
    return _no_goal(goal)


def _cannot_resume(goal: Goal | None) -> str | None:
    if goal and goal["status"] == "capped" and (limit := used_up(goal)):
        return f"{show_limit(limit, goal[limit] or 0)} is used up; raise it with `budget {limit}=…`"
    return _not_open(goal) or _running(goal)


def _cannot_verify(goal: Goal | None) -> str | None:
    if goal and goal["status"] == "achieved":
        return None
    if goal and is_open(goal) and goal["awaiting_review"]:
        return "the spec has not been approved yet"
    return _not_open(goal) or _running(goal)


def _set_going(goal: Goal, _: str) -> Goal:
    return revived(goal) if is_open(goal) and not is_live(goal) else goal


@dataclass(frozen=True)
class Command:
    """One row of the table."""

    name: str
    help: str
    usage: str = ""
    """Its arguments, as help shows them."""
    pattern: str = ""
    """What may follow its name. If this has a group, that is the argument."""
    aliases: tuple[str, ...] = ()
    obstacle: Callable[[Goal | None], str | None] = lambda _: None
    """Says why it is not possible now."""
    change: Callable[[Goal, str], Goal] | None = None
    """What it does to the goal record. A command without one is answered at once, and never waits in the inbox."""
    starts_work: bool = False
    stops_work: bool = False

    @property
    def form(self) -> str:
        return f"/goal {self.name} {self.usage}".strip()


_TABLE = (
    Command("status", "Show where the goal stands, and what can be done now."),
    Command(
        "pause",
        "Stop the goal now, to be resumed later.",
        aliases=("stop",),
        obstacle=_not_open,
        change=lambda goal, _: stopped(goal, "paused", "Paused by the user."),
        stops_work=True,
    ),
    Command(
        "resume",
        "Go on with a stopped, paused or crashed goal.",
        obstacle=_cannot_resume,
        change=_set_going,
        starts_work=True,
    ),
    Command(
        "verify",
        "Judge the work now. On an achieved goal, check that its proof still holds.",
        obstacle=_cannot_verify,
        change=_set_going,
        starts_work=True,
    ),
    Command(
        "edit",
        "Reword the goal. It is paused, and refined anew when resumed.",
        usage="TEXT",
        pattern=r".+",
        obstacle=_not_open,
        change=changes.edited,
        stops_work=True,
    ),
    Command(
        "add",
        "Add a criterion to the goal, or with --check a command that must exit 0.",
        usage="[--check] TEXT",
        pattern=r".+",
        obstacle=_not_open,
        change=changes.with_item_added,
    ),
    Command(
        "budget",
        "Change max_turns, max_tokens, max_cost or max_time; 0 removes one.",
        usage="KEY=VALUE...",
        pattern=r"(?:[^\s=]+=\S*\s*)+",
        obstacle=_not_open,
        change=changes.with_budget,
    ),
    Command(
        "waive",
        "Drop item N, or a path's protection, from what is required.",
        usage="N|PATH",
        pattern=r"""(?:item +)?(\S+|".*"|'.*')""",
        obstacle=_not_open,
        change=lambda goal, target: changes.waived(goal, changes.unquoted(target)),
    ),
    Command(
        "clear",
        "End the goal without achieving it. The workspace stays as it is.",
        aliases=("off", "cancel"),
        obstacle=_not_open,
        change=lambda goal, reason: stopped(goal, "cleared", reason or "Cleared by the user."),
        stops_work=True,
    ),
    Command("diff", "Show what the goal changed in the workspace, as a patch.", obstacle=_no_goal),
    Command("report", "Write the proof as Markdown, fit for a pull request.", obstacle=_no_goal),
    Command(
        "rollback",
        "Undo what the goal changed after a turn (0: all of it).",
        usage="TURN|undo [--force] [--dry-run]",
        pattern=r"(?:--(?:force|dry-run)\s+)*(?:\d+|undo(?:-\d+)?)(?:\s+--(?:force|dry-run))*",
        obstacle=_running,
    ),
    Command("help", "List the commands.", aliases=("--help", "-h", "?")),
)
COMMANDS = {command.name: command for command in _TABLE}
CONTROLS = [command.name for command in _TABLE if command.change]
"""The commands that change the goal record."""
_BY_WORD = {word: command for command in _TABLE for word in (command.name, *command.aliases)}


def is_a_command(message: str) -> bool:
    """A new goal is one too."""
    return bool(_COMMAND.fullmatch(message))


def parse(message: str, goal: Goal | None) -> Order:
    """Raises Refused for text that would set a goal, but may have been meant as a command."""
    found = _COMMAND.fullmatch(message)
    if not found:
        return Order("say", message)
    word, rest = found[1] or "status", found[2] or ""
    if word == "--":
        return Order("set", rest)
    command = _BY_WORD.get(word.lower())
    arguments = command and re.fullmatch(command.pattern, rest, re.DOTALL)
    # With no goal to change, "add a test" and "edit the essay" are goals.
    if command and arguments and (is_open(goal) or "TEXT" not in command.usage):
        return Order(command.name, arguments[arguments.lastindex or 0])
    if is_open(goal):
        _refuse_if_meant_as_a_command(word, rest)
    elif not rest and (meant := _command_like(word)):
        raise Refused(f"No goal was set. That command is written: {meant.form}\nFor a goal, send: /goal -- TEXT")
    return Order("set", message[found.start(1) :].strip())


def _command_like(word: str) -> Command | None:
    return next((_BY_WORD[close] for close in get_close_matches(word.lower(), _BY_WORD, 1, _A_TYPO)), None)


def _refuse_if_meant_as_a_command(word: str, rest: str) -> None:
    if command := _command_like(re.split(r"[^a-z]", word.lower())[0]):
        raise Refused(f"Nothing was changed. That command is written: {command.form}\n{_NEW_GOAL}")
    # Scripts without spaces write whole sentences as one word.
    if not rest and (word.isascii() or len(word) <= 4):
        raise Refused(f"Unknown command {one_line(word)!r}. See /goal help. {_NEW_GOAL}")


def starts_work(order: Order) -> bool:
    return order.verb not in COMMANDS or COMMANDS[order.verb].starts_work


def is_answered_at_once(order: Order) -> bool:
    return order.verb in COMMANDS and order.verb not in CONTROLS


def refuse_if_impossible(order: Order, goal: Goal | None) -> None:
    if order.verb in COMMANDS and (reason := COMMANDS[order.verb].obstacle(goal)):
        raise Refused(f"Cannot {order.verb}: {reason}.")


def apply(order: Order, goal: Goal | None) -> Goal:
    """The goal record after this order. Raises Refused if it is not possible."""
    refuse_if_impossible(order, goal)
    assert goal
    if order.verb == "say" and goal["status"] in ("error", "blocked", "waiting_user", "active"):
        return revived(goal)
    change = COMMANDS[order.verb].change if order.verb in COMMANDS else None
    return change(goal, order.text) if change else goal


def with_orders(goal: Goal, orders: Sequence[Order]) -> Goal:
    """The goal as it will be once these are applied."""
    for order in orders:
        with suppress(Refused):
            goal = apply(order, goal)
    return goal


def as_message(order: Order) -> str:
    if order.verb == "say":
        return order.text
    return f"/goal {'--' if order.verb == 'set' else order.verb} {order.text}".strip()


def show_help() -> str:
    lines = ["- `/goal TEXT`: Set a goal and start. `/goal -- TEXT` is always a goal."]
    for command in _TABLE:
        aliases = [alias for alias in command.aliases if alias.isalpha()]
        also = f" Also: {', '.join(aliases)}." if aliases else ""
        lines.append(f"- `{command.form}`: {command.help}{also}")
    return "\n".join(lines)
