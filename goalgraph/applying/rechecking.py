"""Running a goal's checks on the merged files, in a sandboxed scratch copy that has its worktree's environment."""

import os
import shlex
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from goalgraph.applying.offers import Offer
from goalgraph.applying.outcome import FailedCheck, Rechecked
from goalgraph.applying.writing import changed_files, checked_out
from goalgraph.halt import Halt
from goalgraph.rules.goal import Goal, is_decided_by_check
from goalgraph.rules.pipes import with_strict_pipes
from goalgraph.rules.text import end_of
from goalgraph.settings import Settings, resolve
from goalgraph.store.opening import thread_folder
from goalgraph.thread_sandbox import sandbox_of
from goalgraph.tracking.goal_files import GoalFiles
from goalgraph.workspace.copying import Copy
from goalgraph.workspace.environment import with_own_environment
from goalgraph.workspace.hiding import Concealed
from goalgraph.workspace.output import Output
from goalgraph.workspace.sandbox import Sandbox, temp_folder, workers_sandbox
from goalgraph.workspace.scratch import Scratch, remove
from goalgraph.workspace.secret_files import redactor_for
from goalgraph.worktrees.committing import is_usable
from goalgraph.worktrees.git import ABSENT, Git
from goalgraph.worktrees.staging import is_a_file

_SHOWN_CHARS = 1_500


def recheck(offer: Offer, merged: str, users_tree: str, settings: Settings) -> Rechecked:
    """Under the thread's own settings. If its worktree is gone, the environment is that of the user's folder."""
    journal, worktree, goal = offer.journal, offer.worktree, offer.proven
    assert goal
    settings, _ = resolve({"home": settings.home}, journal.details["settings"])
    folder = thread_folder(settings, journal.key)
    concealed, checks = GoalFiles(folder, goal).concealed(), _checks_of(goal)
    redact, failed = redactor_for(settings, journal.workspace), []
    inner = os.path.relpath(worktree["folder"], worktree["root"])

    with _sandbox_of(offer, settings, concealed) as (sandbox, caches):
        # Each kind has its own copy, since only hidden checks may read what is hidden.
        for commands, writable in ((checks, caches), (_hidden_checks_of(goal, concealed), None)):
            if not commands:
                continue
            with Scratch(sandbox, folder / "scratch", writable) as scratch:
                scratch.prepare(Halt(), lambda copy: _bring_to(copy, offer, users_tree, merged))
                for command in commands:
                    named = command.replace(worktree["root"], sandbox.root)
                    script = f"cd ./{shlex.quote(inner)} || exit\n{with_strict_pipes(scratch.inward(named))}"
                    output = Output()
                    code, killed = scratch.shell.run(script, settings.check_timeout, Halt(), output)
                    if code != 0:
                        text = end_of(scratch.outward(output.text(redact)).strip(), _SHOWN_CHARS)
                        failed.append(FailedCheck(journal.thread_id, command, None if killed else code, text))
    runs = len(checks) + len(_hidden_checks_of(goal, concealed))
    return Rechecked(journal.thread_id, runs, failed, has_number=bool(goal["metric"]))


def _checks_of(goal: Goal) -> list[str]:
    items = [item for item in goal["checklist"] if is_decided_by_check(item) and not item["waived"]]
    return list(dict.fromkeys(item["check"] for item in items if item["check"]))


def _hidden_checks_of(goal: Goal, concealed: Concealed) -> list[str]:
    items = [item for item in goal["checklist"] if item["hidden"]]
    return [command for item, command in zip(items, concealed.commands, strict=True) if not item["waived"]]


@contextmanager
def _sandbox_of(offer: Offer, settings: Settings, concealed: Concealed) -> Iterator[tuple[Sandbox, list[str]]]:
    """The one to copy, with its writable caches. Its root is the whole checkout, any part of which may have moved."""
    worktree, key = offer.worktree, f"{offer.journal.key}-apply"
    try:
        if is_usable(worktree):
            sandbox, caches = sandbox_of(offer.journal, settings, key)
            sandbox = replace(sandbox, root=worktree["root"])
        else:
            sandbox, caches = workers_sandbox(settings, worktree["checkout"], [], key)
            sandbox = with_own_environment(sandbox, thread_folder(settings, offer.journal.key))
        variables = dict(sandbox.variables)
        if os.path.isdir(f"{worktree['folder']}/.venv"):
            variables["UV_NO_SYNC"] = "1"  # the copy has only a link to it
        yield replace(sandbox, concealed=concealed, variables=variables), caches.writable
    finally:
        remove(temp_folder(key))


def _bring_to(copy: Copy, offer: Offer, users_tree: str, merged: str) -> None:
    """From the files that were copied to those that the user will have: what `apply` writes, and else their own."""
    user = Git.of_the_user(offer.worktree)
    present = offer.worktree["tip"] if is_usable(offer.worktree) else users_tree
    paths = {*offer.left_out, *(change.path for change in changed_files(user, present, merged))}
    applied = {change.path: change.new.mode for change in changed_files(user, users_tree, merged)}
    for path in sorted(paths, reverse=True):  # clearing a file makes its folder
        copy.cleared(path)
    with checked_out(user, merged, [path for path in paths if applied.get(path, ABSENT) != ABSENT]) as files:
        for path in paths:
            folder = os.path.realpath(files) if path in applied else user.work_tree
            if is_a_file(folder, path):
                shutil.copy(f"{folder}/{path}", copy.cleared(path), follow_symlinks=False)
