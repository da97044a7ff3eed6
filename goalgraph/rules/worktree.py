"""What a thread remembers of its git worktree."""

from typing_extensions import TypedDict


class Worktree(TypedDict):
    """A checkout of the thread's own, beside the user's."""

    root: str
    folder: str
    """The thread's workspace: the root, or the subfolder of it that matches the one the user named."""
    branch: str
