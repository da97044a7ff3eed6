"""Making a thread's worktree. The journal names each part before it exists, so that a crash leaves nothing unknown."""

import os
import secrets
import shutil
import time
from collections.abc import Sequence
from pathlib import Path

from goalgraph.rules.errors import Refused
from goalgraph.rules.metric import show_metric
from goalgraph.rules.text import clip, storable
from goalgraph.rules.worktree import Work, Worktree, free_branch, last_proven, plain_name, proof_of, unapplied
from goalgraph.settings import Settings
from goalgraph.store.journal import Journal
from goalgraph.workspace.secret_files import note_origin
from goalgraph.worktrees.carrying import carry, carry_submodule, files_to_copy, untracked_parts
from goalgraph.worktrees.checkout import Checkout, read_checkout
from goalgraph.worktrees.committing import is_usable, own_index
from goalgraph.worktrees.git import Git, alone_in, checked_out_branches
from goalgraph.worktrees.left_out import left_out_of
from goalgraph.worktrees.locating import repository_around
from goalgraph.worktrees.removing import discard_worktree

_UNCOMMITTED = """goalgraph: your uncommitted files

The files as they were when this worktree was made. Secret files are left out."""


def make_worktree(
    journal: Journal, settings: Settings, starts_from: Sequence[str] = (), *, must_copy: bool = False
) -> None:
    """Raises Refused, or Conflict, and then leaves nothing behind. With `must_copy`, each of `copy` must match."""
    user, common_dir = repository_around(journal.origin, settings)
    earlier = [_proven_work(journal, thread_id, common_dir) for thread_id in starts_from]
    to_copy = files_to_copy(settings.copy, journal.origin, user.work_tree, must_match=must_copy)
    checkout = read_checkout(user, set(to_copy))
    start = _first_commits(user, checkout, earlier)
    copied = [*checkout.left_out, *untracked_parts(to_copy, user.work_tree, checkout.tracked)]

    name = plain_name(f"{os.path.basename(user.work_tree)[:20]}-{journal.thread_id}")
    name = f"{name}-{secrets.token_hex(3)}"
    root = os.path.join(os.path.realpath(settings.worktrees), name)
    worktree = Worktree(
        root=root,
        folder=root + journal.origin.removeprefix(user.work_tree),
        branch="",
        git_dir=f"{common_dir}/worktrees/{name}",
        common_dir=common_dir,
        checkout=user.work_tree,
        checkout_git_dir=user.git_dir,
        is_made=False,
        made_at=time.time(),
        setup=None,
        is_in_setup=False,
        withheld=[storable(path) for path in (*copied, *checkout.submodules)],
        starts_from=[other.key for other, _ in earlier],
        start=start,
        tip=start,
        proof=None,
        applied=[],
        writing=None,
    )
    try:
        _register(journal, user, worktree)
        _check_out(worktree, own_index(journal))
        for path in copied:
            carry(path, user.work_tree, root)
        for path in checkout.submodules:
            carry_submodule(path, user.work_tree, root)
        for other, _ in earlier:
            _take_over_left_out(other, worktree)
        os.makedirs(worktree["folder"], exist_ok=True)
        note_origin(settings, worktree["folder"], journal.origin)
    except BaseException:
        discard_worktree(journal, settings)
        raise
    worktree["is_made"] = True
    journal.save()


def copy_more(journal: Journal, settings: Settings) -> None:
    """Those of the files that `copy` names which a worktree that is in use still lacks."""
    worktree = journal.details["worktree"]
    user = Git.of_the_user(worktree)
    named = files_to_copy(settings.copy, journal.origin, user.work_tree, must_match=True)
    untracked = untracked_parts(named, user.work_tree, set(user.names("ls-files", "-z")))
    missing = [path for path in untracked if not os.path.lexists(f"{worktree['root']}/{path}")]
    worktree["withheld"] += map(storable, missing)
    journal.save()
    for path in missing if is_usable(worktree) else ():
        carry(path, user.work_tree, worktree["root"])


def _proven_work(journal: Journal, thread_id: str, common_dir: str) -> tuple[Journal, Work]:
    namesakes = Journal.select(journal.database, "thread_id = ?", thread_id)
    for other in namesakes:
        worktree = other.details.get("worktree")
        proof = worktree and proof_of(worktree, last_proven(worktree, other.goals()))
        if worktree and proof and worktree["common_dir"] == common_dir:
            return other, unapplied(worktree, proof["commit"])
    raise Refused(f"Thread {thread_id} has no proven work in a worktree of this repository to start from.")


def _first_commits(user: Git, checkout: Checkout, earlier: Sequence[tuple[Journal, Work]]) -> str:
    """The user's uncommitted files, then each earlier thread's work. Returns the last commit."""
    tip, tree = checkout.head, checkout.tree
    if not tip or user.tree_of(tip) != tree:
        tip = user.commit(tree, [tip] if tip else [], _UNCOMMITTED)
    for other, work in earlier:
        merged = user.merge(tree, work, f"The work of thread {other.thread_id} conflicts with what comes before it")
        if merged != tree:
            tip, tree = user.commit(merged, [tip], _message_for(other)), merged
    return tip


def _take_over_left_out(earlier: Journal, worktree: Worktree) -> None:
    """Its work was proven with these files. They count as changed here too, so that they are handed on."""
    root = worktree["root"]
    for path in left_out_of(earlier).work:
        worktree["withheld"].append(storable(path))
        carry(path, earlier.details["worktree"]["root"], root)
        if os.path.realpath(f"{root}/{path}") == f"{root}/{path}" and os.path.isfile(f"{root}/{path}"):
            os.utime(f"{root}/{path}")


def _message_for(other: Journal) -> str:
    """A later goal's worker reads it to learn what came before."""
    goal = last_proven(other.details["worktree"], other.goals())
    paragraphs = [clip(goal["text"], 2_000), clip(goal["last_reply"], 2_000), show_metric(goal)] if goal else []
    return "\n\n".join(filter(None, [f"goalgraph: the work of thread {other.thread_id}", *paragraphs]))


def _register(journal: Journal, user: Git, worktree: Worktree) -> None:
    """Git cannot add two worktrees at once, since each reads the other's half-written files."""
    os.makedirs(os.path.dirname(worktree["root"]), mode=0o700, exist_ok=True)
    with alone_in(worktree["common_dir"]):
        branches = user.run("for-each-ref", "--format=%(refname:lstrip=2)", "refs/heads").splitlines()
        branches += checked_out_branches(worktree["common_dir"]).values()
        worktree["branch"] = free_branch(journal.thread_id, journal.key, branches)
        journal.details["worktree"] = worktree
        # Without the common directory, whose hooks and config are the user's to change.
        journal.details["git_dirs"] = [worktree["git_dir"]]
        journal.save()
        user.run("worktree", "add", "--no-checkout", "-b", worktree["branch"], worktree["root"], worktree["start"])


def _check_out(worktree: Worktree, index: Path) -> None:
    """No worker has touched the worktree's git directory yet, so it can be trusted this once."""
    git_dir = Path(worktree["git_dir"])
    workers = max(1, (os.cpu_count() or 1) // 2)  # on busy cores, more are slower than one
    git = Git(str(git_dir), worktree["root"], config=[f"checkout.workers={workers}"])
    git.run("read-tree", "--reset", "-u", worktree["start"])
    shutil.copy2(git_dir / "index", index)
    (git_dir / "info").mkdir(exist_ok=True)
    (git_dir / "info/exclude").symlink_to("../../../info/exclude")  # where scans look for the repository's rules
