"""Bringing the work of threads into the user's files, and taking it back. Their index and refs stay as they are."""

import os
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager

from goalgraph.applying.offers import Offer, offers_of
from goalgraph.applying.outcome import Applied, FailedCheck
from goalgraph.applying.rechecking import recheck
from goalgraph.applying.writing import Writer
from goalgraph.rules.errors import Refused, ThreadBusy
from goalgraph.rules.worktree import Application, Conflict, Work, Worktree
from goalgraph.settings import Settings
from goalgraph.store.journal import Journal
from goalgraph.worktrees.checkout import read_checkout
from goalgraph.worktrees.git import Git, alone_in
from goalgraph.worktrees.locating import catch_up

__all__ = ["Applied", "FailedCheck", "apply", "undo"]


def apply(
    journals: Sequence[Journal],
    settings: Settings,
    *,
    force: bool = False,
    dry_run: bool = False,
    as_group: bool = False,
) -> Applied:
    """These threads' work in order, all or nothing. Raises Refused; a conflict or a failed check is in the result.

    `as_group` says that the user named their batch or attempts, and not the threads themselves.
    """
    named = set() if as_group else {journal.key for journal in journals}
    journals = _with_earlier_threads(journals)
    with _holding(journals, settings) as user:
        writer = Writer(user, journals)
        cut_short = writer.finish(dry_run=dry_run)
        offers = offers_of(journals, user, named, force=force)
        result = Applied([it.journal.thread_id for it in offers], user.work_tree, dry_run=dry_run)
        result.passed_over = [it.thread_id for it in journals if it.thread_id not in result.threads]
        result.notes = [*cut_short, *(note for offer in offers for note in offer.notes)]
        if not offers:
            return result
        before = _files_of(user, [it.work for it in offers])
        try:
            after, applied = _merged(user, before, offers)
            result.list_files(writer.changes(before, after))
            for offer in offers:
                if before != after and offer.needs_checking_in(after, user):
                    result.add_checks(recheck(offer, after, before, settings))
            if not dry_run and (force or not result.failed):
                writer.write(before, after, applied)
                result.is_done = True
        except Conflict as conflict:
            result.note_conflict(conflict)
        return result


def undo(journals: Sequence[Journal], settings: Settings, *, dry_run: bool = False) -> Applied:
    """Take back the last `apply` of each thread, the last thread first. What has been edited since stays."""
    with _holding(journals, settings) as user:
        writer = Writer(user, journals, is_undo=True)
        cut_short = writer.finish(dry_run=dry_run)
        undone = [journal for journal in reversed(journals) if _worktree_of(journal)["applied"]]
        result = Applied([it.thread_id for it in undone], user.work_tree, is_undo=True, dry_run=dry_run)
        result.passed_over = [it.thread_id for it in journals if it not in undone]
        result.notes = cut_short
        if not undone:
            return result
        ways_back = [_way_back(user, _worktree_of(journal)) for journal in undone]
        before = after = _files_of(user, ways_back)
        try:
            for journal, way_back in zip(undone, ways_back, strict=True):
                what = f"Taking back thread {journal.thread_id} conflicts with your later edits"
                after = user.merge(after, way_back, what)
            result.list_files(writer.changes(before, after))
            if not dry_run:
                writer.write(before, after, {it.key: _worktree_of(it)["applied"][:-1] for it in undone})
                result.is_done = True
        except Conflict as conflict:
            result.note_conflict(conflict)
        return result


def _files_of(user: Git, works: Sequence[Work]) -> str:
    """The user's files as a tree, with any secret or ignored ones that this work is about."""
    return read_checkout(user, wanted=[change.path for work in works for change in user.changes(*work)]).tree


def _merged(user: Git, tree: str, offers: Sequence[Offer]) -> tuple[str, dict[str, list[Application]]]:
    """The tree with all the work in it, and what each thread will then have applied, by its key."""
    applied: dict[str, list[Application]] = {}
    for offer in offers:
        others = "your files" if not applied else "your files or an earlier thread's work"
        merged = user.merge(tree, offer.work, f"The work of thread {offer.journal.thread_id} conflicts with {others}")
        application = Application(commit=offer.work.commit, before=tree, after=merged)
        applied[offer.journal.key] = [*offer.worktree["applied"], application]
        tree = merged
    return tree, applied


def _way_back(user: Git, worktree: Worktree) -> Work:
    """No ref holds the trees of an `apply`, so `git gc` drops them in time. The branch's commits then stand in."""
    *earlier, last = worktree["applied"]
    if all(user.resolve(f"{tree}^{{tree}}") for tree in (last["before"], last["after"])):
        return Work(last["after"], last["before"])
    return Work(last["commit"], earlier[-1]["commit"] if earlier else worktree["start"])


def _with_earlier_threads(journals: Sequence[Journal]) -> list[Journal]:
    """A goal was proven on top of the work that it started from, so that comes first unless it has been applied."""
    ordered: dict[str, Journal] = {}
    named = {journal.key: journal for journal in journals}
    for journal in journals:
        for key in _worktree_of(journal)["starts_from"]:
            for earlier in Journal.select(journal.database, "key = ?", key):
                if key in named or not _worktree_of(earlier)["applied"]:
                    ordered.setdefault(key, named.get(key, earlier))
        ordered.setdefault(journal.key, journal)
    return list(ordered.values())


@contextmanager
def _holding(journals: Sequence[Journal], settings: Settings) -> Iterator[Git]:
    """The threads' leases, and the user's checkout against any other `apply`."""
    if not journals:
        raise Refused("There is no thread to apply.")
    with ExitStack() as held:
        for journal in journals:
            if not (lease := journal.database.take_lease(journal.details["lease"])):
                raise ThreadBusy(f"Thread {journal.thread_id} is running. Wait for it, or pause it first.")
            held.callback(lease.release)
            catch_up(journal, settings)
            worktree = _worktree_of(journal)
            if worktree["checkout"] != _worktree_of(journals[0])["checkout"]:
                raise Refused(f"Threads {journals[0].thread_id} and {journal.thread_id} belong to different folders.")
            if not (os.path.isdir(worktree["checkout"]) and os.path.isdir(worktree["checkout_git_dir"])):
                raise Refused(f"{journal.origin} was moved or deleted. Name its new place with -C FOLDER.")
        held.enter_context(alone_in(f"{worktree['common_dir']}/objects"))
        yield Git.of_the_user(worktree)


def _worktree_of(journal: Journal) -> Worktree:
    if "worktree" not in journal.details:
        raise Refused(f"Thread {journal.thread_id} has no worktree: its changes are in {journal.origin} already.")
    return journal.details["worktree"]
