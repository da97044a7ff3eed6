"""An environment that points at the user's folder would have a check test their code. This leads it to the worktree."""

import os
import shlex
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from goalgraph.rules.text import some
from goalgraph.rules.worktree import Worktree
from goalgraph.workspace.credentials import is_within
from goalgraph.workspace.files import write_atomically
from goalgraph.workspace.folders import entries_of
from goalgraph.workspace.relocating import SITE, counterpart, relocated_path

_ALWAYS_MOVED = ("PYTHONPATH", "NODE_PATH", "UV_PROJECT_ENVIRONMENT", "CARGO_TARGET_DIR")
"""Also where the worktree has no such folder yet."""
_EDITABLE_INSTALLS = ("*.pth", "*.egg-link", "__editable__*.py", "_*editable*.py")


def redirecting_variables(worktree: Worktree, present: Mapping[str, str], programs: Path) -> dict[str, str]:
    """The variables that differ in the worktree; a blank one is unset. Stand-ins for programs go to `programs`."""
    variables = {}
    for name, value in present.items():
        if worktree["checkout"] in value:
            move = counterpart if name in _ALWAYS_MOVED else relocated_path
            variables[name] = os.pathsep.join(move(worktree, part) for part in value.split(os.pathsep))
    if "VIRTUAL_ENV" in variables:
        variables["VIRTUAL_ENV"] = ""  # installers would write to the user's

    path = []
    for number, folder in enumerate(present.get("PATH", os.defpath).split(os.pathsep)):
        if counterpart(worktree, folder) != folder:
            path.append(counterpart(worktree, folder))
            if relocated_path(worktree, folder) != folder and not _is_an_environments(folder):
                continue
        if scripts := _stand_ins(worktree, folder, variables):
            for name, script in scripts.items():
                write_atomically(programs / str(number) / name, os.fsencode(f"#!/bin/sh\n{script}\n"), 0o700)
            path.append(str(programs / str(number)))
        path.append(folder)
    python_path = variables.get("PYTHONPATH", present.get("PYTHONPATH", ""))
    return variables | {
        "PATH": os.pathsep.join(path),
        "PYTHONPATH": os.pathsep.join(filter(None, [SITE, python_path])),
        "GOALGRAPH_CHECKOUT": worktree["checkout"],
        "GOALGRAPH_WORKTREE": worktree["root"],
    }


def warnings_about(worktree: Worktree, path: str) -> Iterator[str]:
    """What the user should know of the environment whose PATH this is, once the worktree is set up."""
    top, folder = worktree["checkout"], worktree["folder"]
    origin = top + folder.removeprefix(worktree["root"])
    searched = path.split(os.pathsep)
    used = [it for it in searched if not os.path.isdir(counterpart(worktree, it)) or counterpart(worktree, it) == it]
    for programs in dict.fromkeys([*used, f"{folder}/.venv/bin"]):
        if _installs_editably(programs, top):
            yield (
                f"The Python environment {os.path.dirname(programs)} points at {top}, so its imports are led to the "
                "worktree. That fails for `python -I` and for compiled modules: --setup can make an environment."
            )
    packages = [*Path(folder).glob("node_modules/*"), *Path(folder).glob("node_modules/@*/*")]
    if linked := [it.name for it in packages if it.is_symlink() and _is_source(worktree, os.path.realpath(it))]:
        yield f"Warning: node_modules links {some(linked)} to {top}, so checks would use your code, not the worktree's."
    missing = [it for it in (".env", ".venv", "node_modules") if os.path.exists(f"{origin}/{it}")]
    if missing := [it for it in missing if not os.path.lexists(f"{folder}/{it}")]:
        yield f"The worktree lacks your {some(missing)}. If the checks need that, use --setup CMD or --copy PATH."


def _stand_ins(worktree: Worktree, folder: str, variables: dict[str, str]) -> dict[str, str]:
    """Scripts for those programs of a folder on PATH that would run the user's code.

    They put the redirection back where a check sets its own PYTHONPATH, and follow a link as `npm link` makes them.
    A link's target goes into `variables`, so that a scratch copy moves it on.
    """
    scripts = {}
    is_editable = _installs_editably(folder, worktree["checkout"])
    for entry in entries_of(folder) if os.path.isabs(folder) else ():
        if entry.is_symlink() and _is_source(worktree, target := os.path.realpath(entry)):
            variable = f"GOALGRAPH_PROGRAM_{len(variables)}"
            variables[variable] = counterpart(worktree, target)
            scripts[entry.name] = f'exec "${variable}" "$@"'
        elif is_editable and _runs_python(entry):
            python_path = f"{shlex.quote(SITE)}${{PYTHONPATH:+:$PYTHONPATH}}"
            scripts[entry.name] = f'PYTHONPATH={python_path} exec {shlex.quote(entry.path)} "$@"'
    return scripts


def _is_source(worktree: Worktree, path: str) -> bool:
    """Whether it is the user's copy of something that the worktree has too, and was not installed there."""
    is_installed = "/node_modules/" in path or _is_an_environments(os.path.dirname(path))
    return is_within(path, [worktree["checkout"]]) and not is_installed and os.path.exists(counterpart(worktree, path))


def _is_an_environments(programs: str) -> bool:
    return programs.endswith("/node_modules/.bin") or os.path.exists(f"{programs}/../pyvenv.cfg")


def _installs_editably(programs: str, top: str) -> bool:
    """Whether the Python whose programs these are has an install that leads into this folder."""
    ends = tuple(os.fsencode(top + end) for end in ("/", "\n", "'", '"'))
    for packages in Path(programs).parent.glob("lib/python*/site-packages") if os.path.isabs(programs) else ():
        for file in (file for pattern in _EDITABLE_INSTALLS for file in packages.glob(pattern)):
            with suppress(OSError):
                if file.is_file() and any(end in file.read_bytes() + b"\n" for end in ends):
                    return True
    return False


def _runs_python(program: os.DirEntry[str]) -> bool:
    if not (program.is_file() and os.access(program, os.X_OK | os.R_OK)):
        return False
    with open(program, "rb") as file:
        start = file.read(1000)
    return program.name.startswith("python") or (start.startswith(b"#!") and b"python" in start)
