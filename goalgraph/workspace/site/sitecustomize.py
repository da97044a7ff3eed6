"""Python loads this in a scratch copy. It leads an editable install, which names the workspace, to the copy.

It runs on the project's Python, however old, and uses the standard library alone.
"""

from __future__ import annotations

import os
import sys
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import module_from_spec, spec_from_file_location
from typing import Any

ORIGINAL, COPY = os.environ["GOALGRAPH_ORIGINAL"], os.environ["GOALGRAPH_COPY"]


def in_the_copy(path: str) -> str:
    """An environment that the copy lacks, such as tox's, stays where it is."""
    real = os.path.realpath(path)
    if not path or not (real + "/").startswith(ORIGINAL + "/") or "/site-packages/" in real + "/":
        return path
    return COPY + real[len(ORIGINAL) :]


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
