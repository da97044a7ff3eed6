"""The sandbox of one thread's worker, the same during a run and outside one."""

from goalgraph.settings import Settings
from goalgraph.store.journal import Journal
from goalgraph.store.opening import thread_folder
from goalgraph.workspace.environment import with_own_environment
from goalgraph.workspace.sandbox import Sandbox, workers_sandbox
from goalgraph.workspace.toolchains import Caches
from goalgraph.worktrees.access import led_to_the_worktree, worktree_sandbox


def sandbox_of(journal: Journal, settings: Settings, temp_key: str | None = None) -> tuple[Sandbox, Caches]:
    """With the thread's own environment. `temp_key` names another temp folder than the thread's."""
    key, worktree = temp_key or journal.key, journal.details.get("worktree")
    if worktree:
        sandbox, caches = worktree_sandbox(settings, worktree, key)
    else:
        sandbox, caches = workers_sandbox(settings, journal.workspace, journal.details["git_dirs"], key)
    sandbox = with_own_environment(sandbox, thread_folder(settings, journal.key))
    return led_to_the_worktree(sandbox, worktree) if worktree else sandbox, caches
