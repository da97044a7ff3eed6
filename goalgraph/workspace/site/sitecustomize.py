"""Python loads this in a worktree or a scratch copy. It leads an editable install, which names the original, there.

It runs on the project's Python, however old, and uses the standard library alone.
"""

from __future__ import annotations

import os
import sys
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import module_from_spec, spec_from_file_location
from typing import Any

NAMES = [("GOALGRAPH_CHECKOUT", "GOALGRAPH_WORKTREE"), ("GOALGRAPH_ORIGINAL", "GOALGRAPH_COPY")]
MOVES = [(os.environ[original], os.environ[copy]) for original, copy in NAMES if original in os.environ]


def in_the_copy(path: str) -> str:
    """An environment that the copy lacks, such as tox's, stays where it is."""
    real = os.path.realpath(path)
    if not path or "/site-packages/" in real + "/":
        return path
    for original, copy in MOVES:
        if (real + "/").startswith(original + "/"):
            path = real = copy + real[len(original) :]
    return path


class Relocator:
    """Asks the import hooks that installers add, and moves what they find."""

    @classmethod
    def find_spec(cls, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        for finder in sys.meta_path[sys.meta_path.index(cls) + 1 :]:
            spec = finder.find_spec(name, path, target) if hasattr(finder, "find_spec") else None
            if spec and spec.origin and spec.has_location and in_the_copy(spec.origin) != spec.origin:
                return spec_from_file_location(name, in_the_copy(spec.origin))
            if spec:
                return spec
        return None


here = os.path.dirname(os.path.abspath(__file__))
sys.path[:] = [it if it.startswith(sys.base_prefix + "/lib") else in_the_copy(it) for it in sys.path if it != here]
sys.meta_path.insert(sys.meta_path.index(PathFinder) + 1, Relocator)

shadowed = PathFinder.find_spec("sitecustomize")
if shadowed and shadowed.loader:
    shadowed.loader.exec_module(module_from_spec(shadowed))
