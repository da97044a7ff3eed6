"""A batch, or a goal's attempts, on a terminal: the live table, and how each command treats them."""

import sys
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any

from goalgraph.cli.options import import_graph
from goalgraph.cli.printing import EXIT_CODES, as_table, print_json, say, warn
from goalgraph.night.groups import Groups
from goalgraph.rules import describe_groups
from goalgraph.rules.goal import Goal
from goalgraph.rules.groups import GroupView, as_one_goal, has_failed, is_waiting, status_of
from goalgraph.rules.text import printable
from goalgraph.service import Service
from goalgraph.store.groups import StoredGroup

_WATCH_SECONDS = 0.5


def group_named(service: Service, name: str | None) -> StoredGroup | None:
    return Groups(service).lookup(name)


def is_being_run(service: Service, name: str) -> bool:
    """A thread or a group."""
    found = group_named(service, name) or service.lookup(name)
    return found is not None and found.is_running()


def put_rivals_away(service: Service, thread_id: str) -> None:
    """An attempt that was run by itself may have won."""
    for stored in StoredGroup.around(service.find(thread_id)):
        Groups(service).put_losers_away(stored)


def record_of(view: GroupView) -> object:
    """What `--json` prints."""
    return as_one_goal(view) if view.group["kind"] == "attempts" else {"goals": view.records}


def exit_code(view: GroupView) -> int:
    status = status_of(view)
    return 130 if status == "active" and view.group["stop"] == "cancelled" else EXIT_CODES.get(status, 1)


def show_table(view: GroupView) -> str:
    headings, *rows = describe_groups.table(view)
    return as_table([[heading.upper() for heading in headings], *rows])


def live_lines(view: GroupView, height: int) -> list[str]:
    """Where not all goals fit, those that run or wait for the user come first. Threads' names make room for notes."""
    headings, *rows = describe_groups.table(view)
    lines = [describe_groups.headline(view), f"Used: {describe_groups.show_usage(view)}"]
    room = max(1, height - len(lines) - 1)
    more = []
    if len(rows) > room:
        ranked = sorted(zip(view.records.values(), rows, strict=True), key=lambda pair: _interest(pair[0]))
        rows = [row for _, row in ranked[: max(1, room - 1)]]
        more = [f"and {len(ranked) - len(rows)} more"]
    shown = [place for place, heading in enumerate(headings) if heading != "Thread"]
    table = [[row[place] for place in shown] for row in ([it.upper() for it in headings], *rows)]
    return [*lines, *as_table(table).split("\n"), *more]


def _interest(goal: Goal) -> tuple[bool, bool, bool]:
    """Lower is more."""
    return not goal["running"], not is_waiting(goal), not has_failed(goal)


def print_outcome(view: GroupView, as_json: bool) -> None:
    say(show_table(view), err=as_json)
    say(describe_groups.outcome(view), err=as_json, fg="green" if status_of(view) == "achieved" else "yellow")
    if as_json:
        print_json(record_of(view))


class Progress:
    """On standard error: a table that is redrawn on a terminal, and elsewhere a line for each change."""

    def __init__(self, *, quiet: bool = False) -> None:
        self._quiet = quiet
        self._lines: dict[str, tuple[str, int]] = {}
        self._live: Any = None

    @contextmanager
    def showing(self) -> Iterator["Progress"]:
        if self._quiet or not sys.stderr.isatty():
            yield self
            return
        from rich.console import Console
        from rich.live import Live

        self._live = Live(console=Console(stderr=True), auto_refresh=False, transient=True)
        self._live.start()
        try:
            yield self
        finally:
            with suppress(OSError):  # the terminal has closed
                self._live.stop()

    def show(self, view: GroupView) -> None:
        with suppress(OSError):  # a closed pipe or terminal must not break off the work
            if self._live:
                self._redraw(view)
            elif not self._quiet:
                self._print_changes(view)

    def _redraw(self, view: GroupView) -> None:
        from rich.console import Group
        from rich.text import Text

        lines = live_lines(view, self._live.console.height - 1)
        self._live.update(Group(Text(printable("\n".join(lines)), no_wrap=True, overflow="ellipsis")), refresh=True)

    def _print_changes(self, view: GroupView) -> None:
        headings, *rows = describe_groups.table(view)
        for (name, goal), row in zip(view.records.items(), rows, strict=True):
            if self._lines.get(name) != (now := (goal["status"], goal["turns_used"])):
                self._lines[name] = now
                cells = [f"{heading.lower()} {cell}" for heading, cell in zip(headings, row, strict=True) if cell]
                say(" · ".join(cells), err=True)


def run_group(service: Service, given: Mapping[str, Any], *, as_json: bool, quiet: bool) -> int:
    """Run the night graph in the foreground."""
    import_graph()
    stored = None
    try:
        with Progress(quiet=quiet).showing() as progress:

            def hear(event: dict[str, Any]) -> None:
                nonlocal stored
                if event["type"] == "group_update":
                    stored = StoredGroup(service.database, event["name"])
                    progress.show(stored.view())

            view = Groups(service).run(given, hear)
    except KeyboardInterrupt:
        if stored:
            print_outcome(stored.view(), as_json)
        raise
    print_outcome(view, as_json)
    warn(StoredGroup(service.database, view.group["name"]).moved_refs(), as_json)
    return exit_code(view)


def follow(stored: StoredGroup, *, quiet: bool = False) -> GroupView:
    """Until no process runs any of it."""
    with Progress(quiet=quiet).showing() as progress:
        while (view := stored.view()).running or any(goal["running"] for goal in view.records.values()):
            progress.show(view)
            time.sleep(_WATCH_SECONDS)
    return view


def watch_group(stored: StoredGroup, as_json: bool) -> int:
    print_outcome(view := follow(stored), as_json)
    warn(stored.moved_refs(), as_json)
    return exit_code(view)
