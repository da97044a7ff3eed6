"""A thread's git worktree: making it, committing its turns, merging its work, and removing it."""
