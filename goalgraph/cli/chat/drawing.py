"""Markdown, diffs and questions on the terminal. None of their text can steer it."""

import click
from markdown_it import MarkdownIt
from rich.console import Console
from rich.markdown import Markdown

from goalgraph.cli.printing import say
from goalgraph.rules import describe
from goalgraph.rules.previews import Preview
from goalgraph.rules.questions import Question, heading_of
from goalgraph.rules.text import printable

_MARKDOWN = MarkdownIt("commonmark", {"html": False}).enable(["table", "strikethrough"]).disable("image")
_DIFF_COLOURS = {"+": "green", "-": "red", "@": "cyan"}


def print_markdown(text: str) -> None:
    if text.strip():
        markdown = Markdown("", hyperlinks=False)
        markdown.parsed = _MARKDOWN.parse(printable(text))
        Console(force_terminal=True).print(markdown)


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
    if preview["kind"] == "diff":
        print_diff(preview["text"])
    else:
        # Every line has a margin, so that none can pass for an option.
        first = "  $ " if preview["kind"] == "command" else "  │ "
        say(first + preview["text"].replace("\n", "\n  │ "), bold=True)
    if "note" in preview:
        say(preview["note"], fg="yellow")
