"""The command that brings a worktree's work into the user's files."""

from dataclasses import asdict
from typing import Any

import click

from goalgraph.cli.options import as_json, storage_settings, thread_argument
from goalgraph.cli.printing import print_json, say
from goalgraph.service import Service


@click.command()
@thread_argument
@click.option("--force", is_flag=True, help="Also if the goal is not proven, or a check fails on the merged files.")
@click.option("--dry-run", is_flag=True, help="Merge and check, but change nothing.")
@click.option("--undo", is_flag=True, help="Take the changes back out. Your later edits stay.")
@as_json
@storage_settings
def apply(thread: str | None, force: bool, dry_run: bool, undo: bool, as_json: bool, **settings: Any) -> int:
    """Merge the work of a goal's worktree, or of a batch's proven goals, into your files."""
    from goalgraph.night.apply import apply_named  # slow to import

    result = apply_named(Service(settings), thread, force=force, dry_run=dry_run, undo=undo)
    say(result.in_words(), err=as_json or not result.succeeded)
    if as_json:
        print_json(asdict(result))
    return 0 if result.succeeded else 1


COMMANDS = (apply,)
