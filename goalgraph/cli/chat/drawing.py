"""Markdown, diffs and questions on the terminal. None of their text can steer it."""

import os
import shutil
import sys
from contextlib import suppress
from functools import lru_cache

import click
from markdown_it import MarkdownIt
from rich.cells import chop_cells
from rich.console import Console
from rich.markdown import Markdown

from goalgraph.cli.printing import say
from goalgraph.rules import describe
from goalgraph.rules.previews import Preview, visible_text
from goalgraph.rules.questions import Question, heading_of
from goalgraph.rules.text import count, printable

_MARKDOWN = MarkdownIt("commonmark", {"html": False}).enable(["table", "strikethrough"]).disable("image")
_DIFF_COLOURS = {"+": "green", "-": "red", "@": "cyan"}
_FIRST_MARGINS = {"command": "  $ ", "arguments": "  │ "}
_MARGIN = "  │ "
_WRAPPED = "  ┆ "
_ROWS_BELOW_A_PREVIEW = 8


def screen_size() -> os.terminal_size:
    """The terminal's own word comes first, since an exported `COLUMNS` can be stale."""
    with suppress(OSError):  # it may have been closed
        if all(size := os.get_terminal_size(sys.stdin.fileno())):
            return size
    return shutil.get_terminal_size()


def print_markdown(text: str) -> None:
    if text.strip():
        click.echo(_rendered(text, screen_size().columns))


@lru_cache(maxsize=1)
def end_of_reply(text: str, columns: int, rows: int) -> str:
    """The last rows of a reply that is still being written, as they will look. Each ends with a line feed."""
    if not text.strip():
        return ""
    # A row that fills the width would make the prompt wrap it once more.
    lines = _rendered(_last_blocks(text, columns * rows), columns - 1).split("\n")
    return "".join(f"{line}\n" for line in lines[-rows:])


def _last_blocks(text: str, length: int) -> str:
    """At least `length` characters, so that drawing does not get slower as the reply grows."""
    start = text.rfind("\n", 0, max(0, len(text) - length)) + 1
    fences = [line for line in text[:start].split("\n") if line.lstrip().startswith("```")]
    return f"{fences[-1]}\n{text[start:]}" if len(fences) % 2 else text[start:]


def _rendered(text: str, columns: int) -> str:
    markdown, console = Markdown("", hyperlinks=False), Console(force_terminal=True, width=max(1, columns))
    markdown.parsed = _MARKDOWN.parse(printable(text))
    with console.capture() as captured:
        console.print(markdown)
    return captured.get().removesuffix("\n")


def print_diff(patch: str) -> None:
    lines = printable(patch).removesuffix("\n").split("\n")
    click.echo("\n".join(click.style(line, fg=_DIFF_COLOURS.get(line[:1])) for line in lines))


def print_question(question: Question) -> None:
    say(heading_of(question), fg="yellow")
    if "preview" in question:
        _print_preview(question["preview"])
    options = describe.show_question(question | {"question": ""}).lstrip("\n")
    say(f"{options}\nType a number, or your own answer." if options else "Type your answer.", fg="yellow")


def _print_preview(preview: Preview) -> None:
    """Every row has a margin or a diff's sign, so that none can pass for an option, or for a line of its own."""
    columns, height = screen_size()
    is_diff, rows = preview["kind"] == "diff", []
    for number, line in enumerate(printable(visible_text(preview)).expandtabs(4).split("\n")):
        margin = "" if is_diff else _MARGIN if number else _FIRST_MARGINS[preview["kind"]]
        first, *rest = chop_cells(line, max(2, columns - len(_WRAPPED))) or [""]
        colour = _DIFF_COLOURS.get(line[:1]) if is_diff else None
        pieces = [margin + first, *(_WRAPPED + piece for piece in rest)]
        rows += [click.style(piece, fg=colour, bold=not is_diff) for piece in pieces]
    click.echo("\n".join(rows))
    if len(rows) >= height - _ROWS_BELOW_A_PREVIEW:
        say(f"That is {count(len(rows), 'row')}. Scroll up to read them all.", fg="yellow", bold=True)
    if "note" in preview:
        say(preview["note"], fg="yellow")
