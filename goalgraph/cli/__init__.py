"""The command line."""

import copy
import gc
import os
import signal
import sys

from goalgraph import NEEDS_WSL

if sys.platform == "win32":  # the imports below fail there
    print(f"goalgraph: {NEEDS_WSL}", file=sys.stderr)
    sys.exit(2)

import click

from goalgraph.cli import applying, controlling, inspecting, running, surfaces
from goalgraph.cli.printing import say
from goalgraph.rules.commands import COMMANDS
from goalgraph.rules.errors import GoalError, Refused

_INTERRUPTED = 130


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(package_name="goalgraph", prog_name="goalgraph")
def goalgraph() -> None:
    """Keep an agent on a goal until a separate judge has proof that it is met.

    \b
    Start with:  goalgraph run "Make the tests pass" --check "pytest -q"
    THREAD can be left out for the latest thread of the current folder.
    """


@goalgraph.command("help")
@click.argument("command", required=False)
def show_help(command: str | None) -> None:
    goalgraph.main([*filter(None, [command]), "--help"], "goalgraph", standalone_mode=False)


def _add_commands() -> None:
    """Those that are `/goal` commands too take their help and their other names from that table."""
    for module in (running, controlling, applying, inspecting, surfaces):
        for command in module.COMMANDS:
            goalgraph.add_command(command)
    for name, row in COMMANDS.items():
        goalgraph.commands[name].help = row.help
        for alias in filter(str.isalpha, row.aliases):
            twin = copy.copy(goalgraph.commands[name])
            twin.hidden = True
            goalgraph.add_command(twin, alias)


_add_commands()


def main() -> None:
    gc.disable()  # until the imports are done: see `import_graph`
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    if signal.getsignal(signal.SIGHUP) is not signal.SIG_IGN:  # as it is under nohup
        signal.signal(signal.SIGHUP, _leave)
    try:
        code = goalgraph.main(prog_name="goalgraph", standalone_mode=False)
    except click.exceptions.NoArgsIsHelpError as usage:
        code = _fail(usage.format_message(), 2)
    except click.ClickException as mistake:
        code = _fail(f"goalgraph: {mistake.format_message()}", 2)
    except GoalError as failure:
        code = _fail(f"goalgraph: {failure}", 2 if isinstance(failure, Refused) else 1)
    except (KeyboardInterrupt, click.Abort):
        code = _INTERRUPTED
    except OSError as failure:
        place = f" ({os.fsdecode(failure.filename)})" if isinstance(failure.filename, str | bytes) else ""
        code = _fail(f"goalgraph: {failure.strerror or failure}{place}", 1)
    sys.exit(code)


def _leave(number: int, _: object) -> None:
    """The terminal has closed. Both it and its shell may say so, and the second must not break off the clean stop."""
    signal.signal(number, signal.SIG_IGN)
    sys.exit(128 + number)


def _fail(message: str, code: int) -> int:
    say(message, err=True)
    return code
