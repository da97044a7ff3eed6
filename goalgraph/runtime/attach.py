"""Finding a thread's journal at the start of a run, and settling what an earlier run left half done."""

import os
import secrets
import shutil
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from goalgraph.rules.errors import Refused
from goalgraph.rules.goal import Effect
from goalgraph.runtime.options import GraphOptions, checked_workspace
from goalgraph.settings import Settings, redact_instructions, resolve
from goalgraph.store.database import Database
from goalgraph.store.journal import Details, Journal
from goalgraph.store.opening import thread_folder
from goalgraph.store.transcript import Entry
from goalgraph.tools.writing import settle_by_looking
from goalgraph.workspace.git import find_git_dirs
from goalgraph.workspace.place import identity_of
from goalgraph.workspace.shell import refuse_unrunnable
from goalgraph.worktrees.creating import copy_more, make_worktree
from goalgraph.worktrees.locating import follow_repository
from goalgraph.worktrees.removing import discard_worktree

RESULT_UNKNOWN = "Result unknown: the process was stopped during this call. It may or may not have taken effect."


def refuse_other_workspace(journal: Journal, given: Mapping[str, Any]) -> None:
    """A thread follows its workspace when that is renamed, and moves for no other reason."""
    folder = given.get("workspace", journal.origin)
    if folder in (journal.origin, journal.workspace) or not os.path.isdir(journal.origin):
        return
    if identity_of(folder) != journal.details.get("identity", []):
        raise Refused(f"Thread {journal.thread_id} works in {journal.origin}, and cannot move to another folder.")


def attach(
    database: Database, options: GraphOptions, key: str | None, thread_id: str, lease: str, own_checkpointer: bool
) -> tuple[Journal, Settings]:
    """State that arrives under another thread id is a fork, and gets a copy of the original's journal."""
    known = next(iter(Journal.select(database, "key = ?", key)), None) if key else None
    if not key and own_checkpointer:
        known = _cut_short_at_its_start(database, thread_id, lease)
        key = known.key if known else None
    settings, remembered = resolve(options.given, known.details["settings"] if known else None, options.defaults)
    if known:
        refuse_other_workspace(known, options.given)
    _refuse_misplaced_settings(options, settings, known)
    if known and options.given.get("workspace", known.origin) in (known.origin, known.workspace):
        workspace, git_dirs = known.origin, known.details["git_dirs"]
        identity = known.details.get("identity") or identity_of(workspace)
    else:
        workspace = checked_workspace(settings, settings.workspace or os.getcwd())
        git_dirs, identity = find_git_dirs(workspace), identity_of(workspace)
    if settings.instructions:
        redact = options.redactor(settings, workspace)
        settings = replace(settings, instructions=redact(settings.instructions))
        redact_instructions(remembered, redact)
    details = Details(
        lease=lease,
        settings=remembered,
        git_dirs=git_dirs,
        identity=identity,
        own_checkpointer=own_checkpointer,
        python_objects=options.has_python_objects or bool(known and known.details["python_objects"]),
        unenforceable=known.details["unenforceable"] if known else {},
    )
    if known and "worktree" in known.details:
        details["worktree"] = known.details["worktree"]
    is_fork = known is not None and known.thread_id != thread_id
    journal = Journal(database, key if key and not is_fork else secrets.token_hex(6), thread_id, workspace, details)
    folder = thread_folder(settings, journal.key)
    folder.parent.mkdir(mode=0o700, exist_ok=True)
    folder.mkdir(mode=0o700, exist_ok=True)
    if known and is_fork:
        original = thread_folder(settings, known.key)
        shutil.copytree(
            original, folder, symlinks=True, ignore=shutil.ignore_patterns("jobs", "scratch"), dirs_exist_ok=True
        )
        journal.copy_from(known)
    if _gets_a_worktree(options, settings, known):
        _provide_worktree(journal, settings, options, has_moved=bool(known and workspace != known.origin))
    journal.save()
    return journal, settings


def _cut_short_at_its_start(database: Database, thread_id: str, lease: str) -> Journal | None:
    """A worktree is made before the first checkpoint names its journal, and a crash can come between."""
    for journal in Journal.select(database, "thread_id = ?", thread_id):
        if journal.details["lease"] == lease and "worktree" in journal.details and not journal.goals():
            return journal
    return None


def _gets_a_worktree(options: GraphOptions, settings: Settings, known: Journal | None) -> bool:
    """That is settled when the thread begins."""
    return "worktree" in known.details if known else settings.worktree or bool(options.starts_from)


def _refuse_misplaced_settings(options: GraphOptions, settings: Settings, known: Journal | None) -> None:
    """Only those that are given for this run: the config file speaks for other threads too."""
    given, has_worktree = options.given, _gets_a_worktree(options, settings, known)
    if known and given.get("worktree", has_worktree) != has_worktree:
        raise Refused(f"Thread {known.thread_id} works in {known.workspace}, and cannot move. Start a new thread.")
    for name in ("setup", "copy"):
        if given.get(name) and not has_worktree:
            raise Refused(f"{name} prepares a worktree, and this thread has none. Add --worktree.")
    if settings.setup and has_worktree:
        refuse_unrunnable(settings.setup)


def _provide_worktree(journal: Journal, settings: Settings, options: GraphOptions, *, has_moved: bool) -> None:
    worktree, must_copy = journal.details.get("worktree"), "copy" in options.given
    if worktree and worktree["is_made"] and (journal.goals() or worktree["starts_from"] or not options.starts_from):
        if has_moved:
            follow_repository(journal, settings)
        if must_copy:
            copy_more(journal, settings)
        return
    discard_worktree(journal, settings)  # what a crash has left
    try:
        make_worktree(journal, settings, options.starts_from, must_copy=must_copy)
    except BaseException:  # a thread that cannot have its worktree is not made at all
        journal.delete()
        shutil.rmtree(thread_folder(settings, journal.key), ignore_errors=True)
        raise


def recover(journal: Journal) -> dict[str, Effect]:
    """Give every call that lost its result one. Returns those whose effect stays unknown."""
    unknown = {}
    for entry_id, effect, target in journal.transcript.intents():
        if target:
            text = settle_by_looking(journal.workspace, effect["arguments"], target)
            journal.transcript.settle(entry_id, Entry(id=entry_id, kind="result", text=text))
        else:
            journal.transcript.append(Entry(id=entry_id, kind="result", text=RESULT_UNKNOWN, failed=True))
            unknown[entry_id] = effect
    return unknown
