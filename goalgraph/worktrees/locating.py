"""Finding the user's repository: for a new worktree, and again after it has been renamed."""

import os
import shlex

from goalgraph.rules.errors import Refused
from goalgraph.settings import Settings
from goalgraph.store.journal import Journal
from goalgraph.workspace.credentials import is_within
from goalgraph.workspace.folders import top_of
from goalgraph.workspace.git import find_git_dirs, run_git
from goalgraph.workspace.place import identity_of
from goalgraph.workspace.secret_files import note_origin
from goalgraph.worktrees.git import Git, refuse_old_git


def repository_around(folder: str, settings: Settings) -> tuple[Git, str]:
    """The user's checkout, and the repository's common directory."""
    git_dirs, top = find_git_dirs(folder), top_of(folder)
    if not git_dirs or is_within(folder, git_dirs):
        raise Refused(f"worktree needs a git repository, and {folder} is not in one. Run `git init` there first.")
    refuse_old_git()
    _refuse_untrusted(top)
    if is_within(os.path.realpath(settings.worktrees), [top, *git_dirs, settings.home]):
        raise Refused(
            f"The folder for worktrees, {settings.worktrees}, lies in the repository or in goalgraph's state. "
            "Name another with `worktrees`."
        )
    user, inner = Git(git_dirs[0], top), os.path.relpath(folder, top)
    if folder != top and not user.run("ls-files", "--cached", "--others", "--exclude-standard", "--", inner):
        ignored = user.run("ls-files", "-oi", "--exclude-standard", "--directory", "--", inner)
        if ignored:
            raise Refused(f"The repository {top} ignores all of {folder}, so a worktree would have none of its files.")
    return user, git_dirs[-1]


def follow_repository(journal: Journal, settings: Settings) -> None:
    """The user's folder has been renamed, and `journal.origin` is its new place."""
    worktree = journal.details["worktree"]
    user, common_dir = repository_around(journal.origin, settings)
    if not user.resolve(f"{worktree['start']}^{{commit}}"):
        raise Refused(f"{journal.origin} is not the repository that has the branch {worktree['branch']}.")
    worktree["checkout"], worktree["checkout_git_dir"] = user.work_tree, user.git_dir
    worktree["common_dir"] = common_dir
    worktree["git_dir"] = f"{common_dir}/worktrees/{os.path.basename(worktree['root'])}"
    journal.details["git_dirs"] = [worktree["git_dir"]]
    user.run("worktree", "repair", worktree["root"], accept=(0, 1))
    note_origin(settings, worktree["folder"], journal.origin)


def catch_up(journal: Journal, settings: Settings) -> None:
    """After taking a thread's lease outside a run: it may have committed until then, or its folder been renamed."""
    for stored in Journal.select(journal.database, "key = ?", journal.key):
        journal.origin, journal.details = stored.origin, stored.details
    if "worktree" in journal.details and not os.path.isdir(journal.origin):
        here = settings.workspace or os.path.realpath(os.getcwd())
        if identity_of(here) == journal.details.get("identity", []):
            journal.origin = here
            follow_repository(journal, settings)
            journal.save()


def _refuse_untrusted(top: str) -> None:
    """Its config can name filters, which would run outside the sandbox. Git asks who owns it only when it finds it."""
    variables = {name: value for name, value in os.environ.items() if name.startswith(("GIT_CONFIG_", "SUDO_UID"))}
    if not run_git("rev-parse", "--git-dir", cwd=top, accept=(0, 128), users_config=True, variables=variables):
        raise Refused(
            f"git does not trust the repository {top}, as when another user owns it. If you do: "
            f"git config --global --add safe.directory {shlex.quote(top)}"
        )
