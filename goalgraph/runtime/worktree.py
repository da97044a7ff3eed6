"""A run's part in its worktree: the setup, a commit for each turn, and the record of what was proven."""

import os
from dataclasses import replace

from goalgraph.halt import Halt, Halted
from goalgraph.rules.errors import GoalError
from goalgraph.rules.goal import Goal, Item
from goalgraph.rules.text import end_of, one_line, storable
from goalgraph.rules.worktree import Proof, Worktree
from goalgraph.runtime.step import Step
from goalgraph.store.transcript import Entry
from goalgraph.tracking.history import Moment
from goalgraph.tracking.scan import changes_between
from goalgraph.workspace.denials import explain_denials
from goalgraph.workspace.folders import build_folder_of
from goalgraph.workspace.output import Output
from goalgraph.workspace.place import WorkspaceGone
from goalgraph.workspace.relocating import relocated_command
from goalgraph.workspace.shell import Shell
from goalgraph.worktrees.access import end_finished_picks
from goalgraph.worktrees.committing import commit_files, uncommitted
from goalgraph.worktrees.environment import warnings_about
from goalgraph.worktrees.products import Products
from goalgraph.worktrees.staging import is_secret

_SHOWN_CHARS = 2_000
_SUBJECT_CHARS = 72


class SetupFailed(GoalError):
    """The `setup` command has not prepared the worktree."""


def prepare_worktree(step: Step) -> None:
    """Before any snapshot or check. Raises SetupFailed."""
    run = step.run
    worktree = run.journal.details.get("worktree")
    if not worktree:
        return
    if not os.path.isdir(worktree["common_dir"]):
        raise WorkspaceGone(run.journal.origin)
    command = step.settings.setup
    if command and command != worktree["setup"] and (not worktree["setup"] or "setup" in run.options.given):
        _set_up(step, worktree, command)
    elif worktree["is_in_setup"]:  # it failed, and has been taken out of the settings
        _finish_setup(step, worktree)
    if not run.journal.transcript.get("worktree"):
        path = run.roles.shell.sandbox.variables["PATH"]
        lines = [f"Working in a worktree, on the branch {worktree['branch']}.", *warnings_about(worktree, path)]
        run.record(Entry(id="worktree", kind="notice", text=run.redact("\n".join(lines))))
    if goal := step.open_goal:
        goal = goal | {"checklist": [_relocated(step, worktree, item) for item in goal["checklist"]]}
        step.goal = _with_metric_relocated(step, worktree, goal)


def commit_turn(step: Step, goal: Goal, halt: Halt) -> None:
    """Its subject is the first line of the worker's closing words, and its body is all of them."""
    reply = step.run.redact(goal["last_reply"].strip())
    first_line = next(filter(None, (line.strip("#>*_` \t") for line in reply.splitlines())), "")
    subject = one_line(f"Turn {goal['turns_used']}: {first_line}".removesuffix(": "), _SUBJECT_CHARS)
    _commit(step, subject if subject.endswith(reply) else f"{subject}\n\n{reply}", halt)


def commit_at_rest(step: Step, goal: Goal) -> None:
    """A turn that only waits to go on is committed when it ends."""
    if step.activity["at"] not in ("working", "calling", "sleeping"):
        _commit(step, f"After turn {goal['turns_used']}", Halt())
    elif goal["status"] not in ("paused", "waiting_user") and goal["stop_cause"] != "cancelled":
        _commit(step, f"Unfinished work after turn {goal['turns_used']}", Halt())


def commit_verdict(step: Step, goal: Goal) -> None:
    """The files as the judgment has left them. A success must not be published before its commit is stored."""
    journal = step.run.journal
    _commit(step, f"After turn {goal['turns_used']}", step.halt)
    worktree = journal.details.get("worktree")
    if worktree and goal["status"] == "achieved":
        worktree["proof"] = Proof(goal_id=goal["id"], commit=worktree["tip"])
        journal.save()


def note_products(step: Step, before: Moment, after: Moment) -> None:
    """The files that checks have added between these moments, or written again, are no part of the work."""
    worktree = step.run.journal.details.get("worktree")
    if not worktree or before.manifest is after.manifest or before.has_jobs:  # a job's files are the worker's
        return
    changes = changes_between(before.manifest, after.manifest)
    added = [_from_the_root(worktree, it.path) for it in changes if it.kind == "added"]
    changed = [_from_the_root(worktree, it.path) for it in changes if it.kind != "added"]
    Products(step.run.journal).add_from_checks(added, changed)


def look_after_git(step: Step, halt: Halt, *, has_jobs: bool) -> None:
    """After a command. Only the user is told of a moved ref, since they may have moved it themselves."""
    worktree = step.run.journal.details.get("worktree")
    if worktree and step.run.roles.other_refs:
        end_finished_picks(worktree)
        for move in step.run.roles.other_refs.moves(halt, goes_on=has_jobs):
            step.run.tell(move)


def _commit(step: Step, message: str, halt: Halt) -> None:
    """Unless the thread has no worktree, or no file has changed."""
    if "worktree" in step.run.journal.details:
        commit_files(step.run.journal, message, halt)


def _set_up(step: Step, worktree: Worktree, command: str) -> None:
    run = step.run
    commit_files(run.journal, "goalgraph: before the setup", step.halt)
    worktree["is_in_setup"], worktree["setup"] = True, None
    run.journal.save()
    run.tell(f"Setting up the worktree: {one_line(command, 200)}")
    workers = run.roles.shell.sandbox
    # A package in a subfolder is often installed at the top of its repository.
    shell, output = Shell(replace(workers, writable=[*workers.writable, worktree["root"]])), Output()
    try:
        code, killed = shell.run(command, step.settings.command_timeout, step.halt, output)
    finally:
        shell.close()
    if killed == "halt":
        raise Halted
    if code != 0:
        text = output.text(run.redact)
        ending = "timed out (command_timeout)" if killed == "timeout" else "was killed" if killed else f"exited {code}"
        shown = end_of(text.strip(), _SHOWN_CHARS) + explain_denials(shell.sandbox, command, code, text)
        raise SetupFailed(
            f"The setup `{one_line(command)}` {ending}. `resume` runs it again, or another --setup.\n{shown}"
        )
    worktree["setup"] = command
    _finish_setup(step, worktree)


def _finish_setup(step: Step, worktree: Worktree) -> None:
    journal = step.run.journal
    files = uncommitted(journal, step.halt)
    made = list(files.due)
    if worktree["tip"] == worktree["start"]:  # later, these could be the worker's
        made += [*files.withheld, *(path for path in files.ignored if not build_folder_of(path))]
    Products(journal).add_from_setup(made)
    new_secret_files = [it for it in files.due if is_secret(it) and not os.path.lexists(f"{worktree['checkout']}/{it}")]
    worktree["withheld"] += map(storable, new_secret_files)
    worktree["is_in_setup"] = False
    journal.save()


def _relocated(step: Step, worktree: Worktree, item: Item) -> Item:
    """A check that names the user's folder would test the files there."""
    check = item["check"]
    moved = check and relocated_command(worktree, check)
    if not (check and moved) or moved == check:
        return item
    step.run.tell(f"The check `{one_line(check)}` names your folder, so it runs as: {moved}")
    return item | {"check": moved, "text": item["text"].replace(check, moved)}


def _with_metric_relocated(step: Step, worktree: Worktree, goal: Goal) -> Goal:
    metric = goal["metric"]
    if not metric or (moved := relocated_command(worktree, metric["command"])) == metric["command"]:
        return goal
    step.run.tell(f"The measuring command names your folder, so it runs as: {moved}")
    items = [
        it | {"text": it["text"].replace(metric["command"], moved)} if it["measured"] else it
        for it in goal["checklist"]
    ]
    return goal | {"metric": metric | {"command": moved}, "checklist": items}


def _from_the_root(worktree: Worktree, path: str) -> str:
    return os.path.relpath(f"{worktree['folder']}/{path}", worktree["root"])
