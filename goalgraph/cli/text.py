"""Text as a person pastes it: in an argument, a file or standard input."""

import os
import re
import sys
from collections.abc import Sequence
from typing import BinaryIO

import click

from goalgraph.night.groups import Groups
from goalgraph.rules.errors import Refused
from goalgraph.rules.goal import MAX_TEXT_BYTES
from goalgraph.service import Service
from goalgraph.store.journal import Journal
from goalgraph.workspace.files import decode

text_file = click.option("-f", "--file", metavar="PATH", help="Read the text from this file; - is standard input.")

STANDARD_INPUT = "-"
_TYPED_OPTIONS = "goalgraph.typed_options"
_OPTION_SHAPE = re.compile(r"--?[A-Za-z][^\s=]*(=.*)?", re.DOTALL)
_MAX_FILE_BYTES = 4 * (MAX_TEXT_BYTES + 1)
"""UTF-32 spends four bytes on a character, and on its byte order mark."""
_TOO_LONG = "is over the limit of 100 kB. Put the details in a file in the workspace, and name it in a shorter text."


class TextCommand(click.Command):
    """A command whose arguments may start with a dash, as pasted text does, unless they are shaped like an option."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        known = [it for it in self.get_params(ctx) if isinstance(it, click.Option)]
        with_value = {name for option in known if not option.is_flag for name in option.opts}
        options: list[list[str]] = []
        words: list[str] = []
        rest = list(args)
        while rest:
            word = rest.pop(0)
            if word == "--":
                words += rest
                break
            if word in with_value:
                if not rest:
                    raise click.BadOptionUsage(word, f"Option {word!r} requires an argument.")
                options.append([word, rest.pop(0)])
            elif _OPTION_SHAPE.fullmatch(word) or (word[:2] in with_value and os.path.exists(word[2:])):
                options.append([word])
            else:
                words.append(word)
        ctx.meta[_TYPED_OPTIONS] = options
        try:
            return super().parse_args(ctx, [*(word for option in options for word in option), "--", *words])
        except click.NoSuchOption as mistake:
            if words or "--file" not in with_value:
                raise
            raise Refused(f"{mistake.format_message()} If that is your text, put it last, after: --") from None


def typed_options() -> list[list[str]]:
    """Returns the running `TextCommand`'s options as they were typed, each with its value."""
    return list(click.get_current_context().meta[_TYPED_OPTIONS])


def thread_and_text(service: Service, words: Sequence[str], file: str | None) -> tuple[Journal, str]:
    name, text = name_and_text(service, words, file)
    return service.find(name), text


def name_and_text(service: Service, words: Sequence[str], file: str | None) -> tuple[str | None, str]:
    """Reads `[THREAD] [TEXT]`. A lone word is the thread if it names one, or if the text is in a file."""
    usage = "Give [THREAD] TEXT, with quotes around a TEXT of several words, or --file PATH, or pipe the text in."
    if len(words) == 2 or (len(words) == 1 and (file is not None or Groups(service).is_a_name(words[0]))):
        return words[0], given_text(words[1:], file, usage)
    return None, given_text(words, file, usage)


def given_text(words: Sequence[str], file: str | None, usage: str) -> str:
    """Returns the text from its one source: an argument, a file or standard input."""
    if len(words) > 1:
        raise Refused(usage)
    if words and file is not None:
        raise Refused("Give the text as an argument or with --file, not both.")
    if file is not None and file != STANDARD_INPUT:
        text = _read_file(file)
    elif words and words[0] != STANDARD_INPUT:
        text = words[0]
    elif not sys.stdin or sys.stdin.isatty():
        raise Refused(usage)
    else:
        text = _read(sys.stdin.buffer, "Standard input")
        if not text:
            raise Refused(usage)
    text = re.sub(r"\r\n?", "\n", text).lstrip("\ufeff\n").rstrip()
    if len(text.encode(errors="replace")) > MAX_TEXT_BYTES:
        raise Refused(f"The text {_TOO_LONG}")
    return text


def _read_file(path: str) -> str:
    try:
        with open(os.path.expanduser(path), "rb") as file:
            if file.isatty():
                raise Refused(f"{path} is a terminal. Name a file, or pipe the text in.")
            return _read(file, path)
    except OSError as failure:
        raise Refused(f"Cannot read {path!r}: {failure.strerror}.") from None


def _read(source: BinaryIO, name: str) -> str:
    data = source.read(_MAX_FILE_BYTES + 1)
    if len(data) > _MAX_FILE_BYTES:
        raise Refused(f"{name} {_TOO_LONG}")
    text = decode(data).content
    if "\0" in text:
        raise Refused(f"{name} is binary, not text. Save it as plain text, in UTF-8.")
    return text
