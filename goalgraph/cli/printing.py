"""Goals and conversations on a terminal. All text passes through `say`, which disarms it."""

import json
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import click

from goalgraph.rules import describe
from goalgraph.rules.goal import Goal
from goalgraph.rules.text import clip, one_line, printable
from goalgraph.store.journal import View
from goalgraph.store.transcript import Entry

EXIT_CODES = {"achieved": 0, "waiting_user": 3, "blocked": 3, "capped": 4, "paused": 5, "cleared": 5}
_COLOURS = {"user": "cyan", "spec": "blue", "verdict": "magenta", "refusal": "red", "broken": "red", "stop": "yellow"}
_LABELS = {"user": "> ", "spec": "Spec: ", "verdict": "Judge: "}


def say(text: str, *, err: bool = False, **style: Any) -> None:
    click.echo(click.style(printable(text), **style) if style else printable(text), err=err)


def warn(warnings: Sequence[str], as_json: bool) -> None:
    for warning in warnings:
        say(warning, err=as_json, fg="red")


def as_table(rows: Sequence[Sequence[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)


def print_json(value: object) -> None:
    click.echo(json.dumps(value))


def exit_code(view: View) -> int:
    if not view.goal:
        return 3 if view.question else 0
    return 130 if view.goal["stop_cause"] == "cancelled" else EXIT_CODES.get(view.goal["status"], 1)


def print_outcome(view: View, as_json: bool) -> None:
    if view.goal:
        colour = "green" if view.goal["status"] == "achieved" else "yellow"
        say(describe.outcome(view.goal, view.question, shell=True), err=as_json, fg=colour)
    elif view.question:
        say(describe.show_question(view.question), err=as_json)
    if as_json:
        print_json(view.goal)


def show_call(tool: str, arguments: dict[str, Any], *, whole: bool = False) -> str:
    gists = [str(arguments[name]) for name in ("command", "pattern", "path", "query", "url") if name in arguments]
    everything = json.dumps(arguments, ensure_ascii=False)
    return f"{tool} {everything if whole else one_line([*gists, everything][0], 140)}"


def print_entry(entry: Entry, *, whole: bool, err: bool = False) -> None:
    kind, text = entry["kind"], entry["text"].rstrip()
    if kind == "result":
        lines = text.splitlines() or [""]
        brief = one_line(lines[0 if text.startswith("Error") else -1]) + f"  ({len(lines)} lines)" * (len(lines) > 1)
        say(
            "    " + ("\n    ".join(lines) if whole else brief),
            err=err,
            fg="red" if entry.get("failed") else None,
            dim=True,
        )
    elif text and (whole or kind not in ("continuation", "check_result")):
        say(_LABELS.get(kind, "") + (text if whole else clip(text, 4000)), err=err, fg=_COLOURS.get(kind))
    for call in entry.get("calls", []):
        say(f"  → {show_call(call['tool'], call['arguments'], whole=whole)}", err=err, bold=True)


class Progress:
    """A run's events, on standard error."""

    def __init__(self, *, quiet: bool = False) -> None:
        self.refusal: str | None = None
        self.is_broken = False
        self._quiet = quiet
        self._turn: tuple[str, int] | None = None
        self._shown: dict[str, str] = {}

    def __call__(self, event: dict[str, Any]) -> None:
        kind = event["entry"]["kind"] if event["type"] == "entry" else event["type"]
        self.refusal = event["entry"]["text"] if kind == "refusal" else self.refusal
        self.is_broken |= kind == "broken"
        if self._quiet or kind in ("text", "text_reset", "refusal", "question", "stop", "ended", "user"):
            return
        with suppress(OSError):  # a closed pipe or terminal must not break off a step
            if kind == "goal_update":
                self._show_goal(event["goal"])
            elif kind == "check":
                say(f"  checking: {one_line(event['command'], 140)}", err=True, dim=True)
            elif kind == "look":
                say(f"  judge: {show_call(event['tool'], event['arguments'])}", err=True, dim=True)
            else:
                print_entry(event["entry"], whole=False, err=True)

    def _show_goal(self, goal: Goal) -> None:
        for number, item in enumerate(goal["checklist"], 1):
            label, why = f"{number}. {one_line(item['text'])}", "" if item["waived"] else describe.why_open(item)
            line = f"  ✓ {label}" if item["done"] else why and f"  ✗ {label}: {why}"
            if line and line != self._shown.get(label):
                self._shown[label] = line
                say(line, err=True, fg="green" if item["done"] else "red")
        if goal["running"] and goal["phase"] == "working" and self._turn != (turn := (goal["id"], goal["turns_used"])):
            self._turn = turn
            say(
                f"── Turn {turn[1] + 1} · {describe.chip(goal)} · {describe.show_spend(goal['usage'])}",
                err=True,
                bold=True,
            )
