"""A run's part in its worktree: the setup, a commit for each turn, and the record of what was proven."""

import os
from dataclasses import replace

from goalgraph.halt import Halt, Halted
from goalgraph.rules.errors import GoalError
from goalgraph.rules.goal import Goal, Item
from goalgraph.rules.text import end_of, one_line
from goalgraph.rules.worktree import Proof, Worktree
from goalgraph.runtime.step import Step
from goalgraph.store.transcript import Entry
from goalgraph.tracking.history import Moment
from goalgraph.tracking.scan import changes_between
from goalgraph.workspace.denials import explain_denials
from goalgraph.workspace.output import Output
from goalgraph.workspace.place import WorkspaceGone
from goalgraph.workspace.relocating import relocated_command
from goalgraph.workspace.shell import Shell
from goalgraph.worktrees.access import end_finished_picks
from goalgraph.worktrees.committing import Products, commit_files, never_committed, uncommitted
from goalgraph.worktrees.environment import warnings_about

_SHOWN_CHARS = 2_000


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
        lines = [f"Working in a worktree, on the branch {worktree['branch']}.", *warnings_about(worktree)]
        run.record(Entry(id="worktree", kind="notice", text=run.redact("\n".join(lines))))
    if goal := step.open_goal:
        goal = goal | {"checklist": [_relocated(step, worktree, item) for item in goal["checklist"]]}
        step.goal = _with_metric_relocated(step, worktree, goal)


def commit_turn(step: Step, goal: Goal, halt: Halt) -> None:
    _commit(step, goal, "Turn", halt, goal["last_reply"])


def commit_at_rest(step: Step, goal: Goal) -> None:
    """A turn that only waits to go on is committed when it ends."""
    if step.activity["at"] not in ("working", "calling", "sleeping"):
        _commit(step, goal, "After turn", Halt())
    elif goal["status"] not in ("paused", "waiting_user") and goal["stop_cause"] != "cancelled":
        _commit(step, goal, "Unfinished work after turn", Halt())


def commit_verdict(step: Step, goal: Goal) -> None:
    """The files as the judgment has left them. A success must not be published before its commit is stored."""
    journal = step.run.journal
    _commit(step, goal, "After turn", step.halt)
    worktree = journal.details.get("worktree")
    if worktree and goal["status"] == "achieved":
        history = step.run.history
        work = step.run.review(goal).of_the_work(history.changes(goal, history.scanner.last))
        left_out = never_committed(worktree, [_from_the_root(worktree, it.path) for it in work if it.kind != "deleted"])
        worktree["proof"] = Proof(goal_id=goal["id"], commit=worktree["tip"], left_out=left_out)
        journal.save()


def note_products(step: Step, before: Moment, after: Moment) -> None:
    """The files that checks have added between these moments, or written again, are no part of the work."""
    worktree = step.run.journal.details.get("worktree")
    if not worktree or before.manifest is after.manifest or before.has_jobs:  # a job's files are the worker's
        return
    products, ignored = Products(step.run.journal, "checks"), step.run.history.scanner.following.ignored
    changes = [it for it in changes_between(before.manifest, after.manifest) if it.path not in ignored]
    kinds = {_from_the_root(worktree, it.path): it.kind for it in changes}
    products.add(path for path, kind in kinds.items() if kind == "added" or path in products.digests)


def look_after_git(step: Step, halt: Halt, *, has_jobs: bool) -> None:
    """After a command. Only the user is told of a moved ref, since they may have moved it themselves."""
    worktree = step.run.journal.details.get("worktree")
    if worktree and step.run.roles.other_refs:
        end_finished_picks(worktree)
        for move in step.run.roles.other_refs.moves(halt, goes_on=has_jobs):
            step.run.tell(move)


def _commit(step: Step, goal: Goal, label: str, halt: Halt, body: str = "") -> None:
    """Unless the thread has no worktree, or no file has changed."""
    if "worktree" in step.run.journal.details:
        message = f"{label} {goal['turns_used']}: {one_line(goal['text'], 55)}\n\n{body}"
        commit_files(step.run.journal, step.run.redact(message.strip()), halt)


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
    Products(journal, "setup").add(uncommitted(journal, step.halt))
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
