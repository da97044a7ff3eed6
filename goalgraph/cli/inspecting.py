"""The commands that only look."""

import sys
import time
from typing import Any

import click

from goalgraph.cli import groups
from goalgraph.cli.controlling import which_goal
from goalgraph.cli.options import as_json, storage_settings, thread_argument
from goalgraph.cli.printing import Progress, as_table, exit_code, print_entry, print_json, print_outcome, say, warn
from goalgraph.night.groups import Groups
from goalgraph.rules import describe, describe_groups
from goalgraph.rules.goal import Goal
from goalgraph.rules.groups import GroupView, not_yet_begun, proven
from goalgraph.rules.metric import show_metric
from goalgraph.rules.text import one_line
from goalgraph.service import Service
from goalgraph.workspace.secret_files import patch_without_secrets

_WATCH_BACKLOG = 20


@click.command()
@thread_argument
@as_json
@storage_settings
def status(thread: str | None, as_json: bool, **settings: Any) -> None:
    service = Service(settings)
    if group := groups.group_named(service, thread):
        warn(group.moved_refs(), as_json)
        return print_json(groups.record_of(group.view())) if as_json else groups.print_outcome(group.view(), False)
    if thread and (record := Groups(service).not_begun(thread)):
        return print_json(record) if as_json else say(f"Not started: {_in_brief(record)}")
    journal = service.find(thread)
    goal, question, _ = journal.view()
    warn(journal.moved_refs(), as_json)
    if as_json:
        return print_json(goal)
    return say(f"Thread: {journal.thread_id}, in {journal.workspace}\n{describe.status(goal, question, shell=True)}")


def _in_brief(goal: Goal) -> str:
    return f"{describe.standing(goal)}. {goal['stop_reason'] or ''}".rstrip()


@click.command("list")
@as_json
@storage_settings
def list_threads(as_json: bool, **settings: Any) -> None:
    """List threads, the most recently used first. With -C, only that folder's."""
    service = Service(settings)
    threads = [it for it in service.threads() if service.given.get("workspace") in (None, it[0].origin)]
    rows, not_begun = [], []
    for group, members in Groups(service).gathered(threads):
        goals = {journal.thread_id: view.goal for journal, view in members}
        if group:
            rows.append(_group_row(view := group.view()))
            others = [goal for goal in not_yet_begun(view) if goal["thread_id"] not in goals]
            not_begun += others
            goals |= {goal["thread_id"]: goal for goal in others}
        rows += [_row("  " * bool(group) + name, goal) for name, goal in goals.items()]
    if as_json:
        return print_json([*(view.goal for _, view in threads if view.goal), *not_begun])
    return say(as_table([("THREAD", *_HEADINGS), *rows]) if rows else "No threads yet. Start one: goalgraph run")


@click.command()
@thread_argument
@as_json
@storage_settings
def history(thread: str | None, as_json: bool, **settings: Any) -> None:
    """List a thread's goals, oldest first."""
    goals = Service(settings).find(thread).goals()
    rows = [_row(str(number), goal) for number, goal in enumerate(goals, 1)]
    print_json(goals) if as_json else say(as_table([("N", *_HEADINGS), *rows]))


_HEADINGS = ("STATUS", "ITEMS", "TURNS", "GOAL")


def _row(name: str, goal: Goal | None) -> tuple[str, ...]:
    if not goal:
        return name, "no goal", "", "", ""
    items = f"{sum(item['done'] or item['waived'] for item in goal['checklist'])}/{len(goal['checklist'])}"
    notes = "".join(f"  [{note}]" for note in (show_metric(goal), goal["branch"]) if note)
    return name, describe.standing(goal), items, str(goal["turns_used"]), one_line(goal["text"][:500], 60) + notes


def _group_row(view: GroupView) -> tuple[str, ...]:
    group = view.group
    items = f"{len(proven(view.records))}/{len(view.records)}"
    return group["name"], describe_groups.standing(view), items, str(view.turns), describe_groups.title(view)


@click.command()
@thread_argument
@as_json
@storage_settings
def log(thread: str | None, as_json: bool, **settings: Any) -> None:
    """Print the whole conversation; with --json, one entry a line."""
    for entry in Service(settings).find(thread).transcript.after():
        print_json(entry) if as_json else print_entry(entry, whole=True)


@click.command()
@thread_argument
@as_json
@storage_settings
def watch(thread: str | None, as_json: bool, **settings: Any) -> int:
    """Follow a goal that another process runs. Exits as `run` would; Ctrl-C leaves the goal running."""
    service = Service(settings)
    if group := groups.group_named(service, thread):
        return groups.watch_group(group, as_json)
    journal, progress = service.find(thread), Progress()
    seq = journal.transcript.seq_before_last(_WATCH_BACKLOG)
    while True:
        view = journal.view()
        for entry in journal.transcript.after(seq):
            progress({"type": "entry", "entry": entry})
            seq = entry["seq"]
        if view.goal:
            progress({"type": "goal_update", "goal": view.goal})
        if not view.running:
            print_outcome(view, as_json)
            warn(journal.moved_refs(), as_json)
            return exit_code(view)
        time.sleep(0.1)


@click.command()
@thread_argument
@which_goal
@storage_settings
def diff(thread: str | None, which: str | None, **settings: Any) -> None:
    journal = (service := Service(settings)).find(thread)
    patch = service.diff(journal, service.goal_of(journal, which), binary=not sys.stdout.isatty())
    if not patch:
        say("No changes.", err=True)
    elif sys.stdout.isatty():
        shown = patch_without_secrets(patch.decode(errors="replace"), service.redactor(journal))
        for line in shown.removesuffix("\n").split("\n"):
            say(line, fg={"+": "green", "-": "red", "@": "cyan"}.get(line[:1]))
    else:
        click.echo(patch, nl=False)  # as it is, or `git apply` would write markers into files


@click.command()
@thread_argument
@which_goal
@as_json
@storage_settings
def report(thread: str | None, which: str | None, as_json: bool, **settings: Any) -> None:
    service = Service(settings)
    if group := groups.group_named(service, thread):
        print_json(groups.record_of(group.view())) if as_json else say(Groups(service).report(group).rstrip())
        return
    journal = service.find(thread)
    goal = service.goal_of(journal, which)
    print_json(goal) if as_json else say(service.report(journal, goal).rstrip())


COMMANDS = (status, list_threads, history, log, watch, diff, report)
