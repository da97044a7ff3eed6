"""Which of a thread's commits is to be applied."""

from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

from goalgraph.rules import describe
from goalgraph.rules.errors import Refused
from goalgraph.rules.goal import Goal
from goalgraph.rules.text import some, storable
from goalgraph.rules.worktree import Work, Worktree, last_proven, proof_of, unapplied
from goalgraph.store.journal import Journal
from goalgraph.worktrees.committing import commit_files
from goalgraph.worktrees.git import Git
from goalgraph.worktrees.left_out import LeftOut, left_out_of


class Offer(NamedTuple):
    """A thread's work that the user's files do not have yet."""

    journal: Journal
    work: Work
    proven: Goal | None
    """None if it is applied by force."""
    left_out: list[str]
    """The files that it has changed outside its commits."""
    notes: list[str]

    @property
    def worktree(self) -> Worktree:
        return self.journal.details["worktree"]

    def needs_checking_in(self, tree: str, user: Git) -> bool:
        """Whether these files are not the ones on which it was proven."""
        return bool(self.proven and (self.left_out or tree != user.tree_of(self.work.commit)))


def offers_of(journals: Sequence[Journal], user: Git, named: Collection[str], *, force: bool) -> list[Offer]:
    """Without the threads that have been applied as they stand. `named` has the keys of those that the user named."""
    offers = [_offer_of(it, _goal_to_apply(it, is_named=it.key in named), user, force=force) for it in journals]
    return [it for it in offers if not it.worktree["applied"] or it.work.base != it.work.commit]


def _goal_to_apply(journal: Journal, *, is_named: bool) -> Goal | None:
    """A thread that comes with a group or with a later thread is wanted for its proof, whatever it has done since."""
    proven = None if is_named else last_proven(journal.details["worktree"], journal.goals())
    return proven or journal.view().goal


def _offer_of(journal: Journal, goal: Goal | None, user: Git, *, force: bool) -> Offer:
    name, worktree = journal.thread_id, journal.details["worktree"]
    if not worktree["is_made"]:
        raise Refused(f"Thread {name} was stopped before its worktree was made, so it has no work. Run it again.")
    proof = proof_of(worktree, goal)
    if not proof and not force:
        why = f"its goal is {describe.standing(goal)}" if goal else "it has no goal"
        raise Refused(f"Thread {name} is not proven: {why}. To apply its files as they are, add --force.")
    if not user.resolve(f"{proof['commit'] if proof else worktree['tip']}^{{commit}}"):
        raise Refused(f"The repository no longer has the commits of thread {name}. Was {worktree['branch']} deleted?")
    tip = commit_files(journal, "goalgraph: what was changed after the last turn")
    left_out = left_out_of(journal)
    notes = list(_notes_on(left_out, name, worktree["root"]))
    if not proof:
        return Offer(journal, unapplied(worktree, tip), None, [], [f"Thread {name} is not proven.", *notes])
    if later := [storable(change.path) for change in user.changes(proof["commit"], tip)]:
        notes.append(f"Later changes to {some(later)} are not proven, and stay on the branch {worktree['branch']}.")
    if not all(Journal.select(journal.database, "key = ?", key) for key in worktree["starts_from"]):
        notes.append(f"Thread {name} began with the work of a deleted thread. Unless you applied that, you lack it.")
    return Offer(journal, unapplied(worktree, proof["commit"]), goal, left_out.work, notes)


def _notes_on(left_out: LeftOut, name: str, root: str) -> Iterator[str]:
    if left_out.work:
        yield (
            f"Thread {name} also changed {storable(some(left_out.work))}. Ignored, secret and copied files and "
            f"submodules are not applied: take what you need from {root}."
        )
    if left_out.made:
        yield f"Not applied, as made by the setup, a check or a build of {name}: {storable(some(left_out.made))}."
