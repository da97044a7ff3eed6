"""Keep an agent on a goal until a separate judge has proof that it is met."""

import sys
from importlib import import_module
from typing import TYPE_CHECKING

from goalgraph.rules.errors import GoalError, Refused, StorageError, ThreadBusy

if TYPE_CHECKING:
    from goalgraph.api import (
        Applied,
        BatchResult,
        GoalResult,
        Judgment,
        apply,
        batch,
        build_graph,
        build_night_graph,
        build_served_graph,
        build_served_night_graph,
        goal,
        judge,
    )

__all__ = [
    "Applied",
    "BatchResult",
    "GoalError",
    "GoalResult",
    "Judgment",
    "Refused",
    "StorageError",
    "ThreadBusy",
    "apply",
    "batch",
    "build_graph",
    "build_night_graph",
    "build_served_graph",
    "build_served_night_graph",
    "goal",
    "judge",
]

NEEDS_WSL = "Windows is not supported. Install and run goalgraph inside WSL 2: https://learn.microsoft.com/windows/wsl/"


def __getattr__(name: str) -> object:
    """LangGraph takes a second to import, and `goalgraph status` does not need it."""
    if name not in __all__:
        raise AttributeError(f"module 'goalgraph' has no attribute {name!r}")
    if sys.platform == "win32":
        raise ImportError(NEEDS_WSL)
    return getattr(import_module("goalgraph.api"), name)
