"""The commands that change a thread and return at once."""

from collections.abc import Callable
from typing import Any

import click

from goalgraph.cli.options import (
    as_json,
    storage_settings,
    thread_and_value,
    thread_argument,
)
from goalgraph.cli.printing import print_json
from goalgraph.cli.printing import say as show
from goalgraph.cli.text import TextCommand, text_file, thread_and_text
from goalgraph.rules import commands, describe
from goalgraph.rules.commands import Order
from goalgraph.rules.errors import Refused
from goalgraph.rules.goal import is_open
from goalgraph.rules.limits import show_limits
from goalgraph.service import Service
from goalgraph.store.journal import Journal

which_goal = click.option("--goal", "which", metavar="N", help="A goal from `goalgraph history`. Default: the latest.")


def control(command: Callable[..., None]) -> click.Command:
    return click.command(cls=TextCommand)(as_json(storage_settings(command)))


def _apply(service: Service, journal: Journal, order: Order, as_json: bool, done: str = "") -> None:
    had_no_goal = not is_open(journal.view().goal)
    goal, _, running = service.control(journal, order)
    if order.verb == "pause" and had_no_goal:
        done = "The run was cancelled."
    lines = [done]
    if goal:
        lines += [
            f"Goal {describe.standing(goal)}. Limits: {show_limits(goal)}.",
            describe.next_step(goal, shell=True) or "",
        ]
    elif not running:
        lines.append(f"Go on with: goalgraph chat {journal.thread_id}")
    show(" ".join(filter(None, lines)), err=as_json)
    if as_json:
        print_json(goal)


@control
@thread_argument
def pause(thread: str | None, as_json: bool, **settings: Any) -> None:
    _apply(service := Service(settings), service.find(thread), Order("pause"), as_json)


@control
@thread_argument
def clear(thread: str | None, as_json: bool, **settings: Any) -> None:
    _apply(service := Service(settings), service.find(thread), Order("clear"), as_json)


@control
@click.argument("words", nargs=-1, metavar="[THREAD] TEXT")
@text_file
def say(words: list[str], file: str | None, as_json: bool, **settings: Any) -> None:
    """Tell the worker something, at its next step."""
    journal, text = thread_and_text(service := Service(settings), words, file)
    order = commands.parse(text, journal.view().goal)
    if commands.is_answered_at_once(order):
        show(service.answer(journal, order))
        return
    if not text.strip() or order.verb in ("resume", "verify"):
        raise Refused(f"Use `goalgraph {order.verb}` for that." if text.strip() else "The message is empty.")
    is_heard = order.verb != "say" or journal.is_running()
    _apply(service, journal, order, as_json, "Sent." if is_heard else "Kept for the thread's next run.")


@control
@click.argument("words", nargs=-1, metavar="[THREAD] TEXT")
@text_file
def edit(words: list[str], file: str | None, as_json: bool, **settings: Any) -> None:
    journal, text = thread_and_text(service := Service(settings), words, file)
    _apply(service, journal, Order("edit", text), as_json, "Edited.")


@control
@click.argument("words", nargs=-1, metavar="[THREAD] [TEXT]")
@click.option("--check", metavar="CMD", help="A command that must exit 0, in place of TEXT.")
@text_file
def add(words: list[str], check: str | None, file: str | None, as_json: bool, **settings: Any) -> None:
    service = Service(settings)
    if check is None:
        journal, criterion = thread_and_text(service, words, file)
        text = f"-- {criterion}"
    elif len(words) > 1 or file:
        raise Refused("Give TEXT or --check CMD, not both.")
    else:
        journal, text = service.find(words[0] if words else None), f"--check {check}"
    _apply(service, journal, Order("add", text), as_json, "Added.")


@control
@click.argument("words", nargs=-1, metavar="[THREAD] KEY=VALUE...")
def budget(words: list[str], as_json: bool, **settings: Any) -> None:
    thread, pairs = (words[0], words[1:]) if words and "=" not in words[0] else (None, words)
    _apply(service := Service(settings), service.find(thread), Order("budget", " ".join(pairs)), as_json)


@control
@click.argument("words", nargs=-1, metavar="[THREAD] N|PATH")
def waive(words: list[str], as_json: bool, **settings: Any) -> None:
    journal, target = thread_and_value(service := Service(settings), words, "N or PATH")
    _apply(service, journal, Order("waive", target), as_json, f"Waived {target}.")


@click.command()
@click.argument("words", nargs=-1, metavar="[THREAD] TURN|undo")
@click.option("--force", is_flag=True, help="Also undo files that someone else has changed too.")
@click.option("--dry-run", is_flag=True, help="Show the plan, and change nothing.")
@which_goal
@storage_settings
def rollback(words: list[str], force: bool, dry_run: bool, which: str | None, **settings: Any) -> None:
    journal, turn = thread_and_value(service := Service(settings), words, "TURN")
    restored = service.roll_back(journal, service.goal_of(journal, which), turn, force=force, dry_run=dry_run)
    show(restored.in_words(f"goalgraph rollback {journal.thread_id}"))


@click.command()
@click.argument("thread")
@storage_settings
def delete(thread: str, **settings: Any) -> None:
    """Delete a thread with its conversation and snapshots. The workspace stays as it is."""
    (service := Service(settings)).delete(service.find(thread))
    show(f"Deleted thread {thread}.")


COMMANDS = (pause, clear, say, edit, add, budget, waive, rollback, delete)
