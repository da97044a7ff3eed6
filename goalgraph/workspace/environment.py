"""A thread's own PATH and virtual environment, which its commands get whichever process runs it."""

import json
import os
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Literal

from goalgraph.redaction import Redactor
from goalgraph.workspace.sandbox import Sandbox

Variables = dict[str, str]
Uptake = Literal["keep", "correct", "replace"]
"""What a run's own environment does to the thread's."""

KEPT = """
PATH VIRTUAL_ENV CONDA_PREFIX CONDA_DEFAULT_ENV PYTHONPATH PYENV_VERSION UV_PROJECT_ENVIRONMENT UV_PYTHON
NODE_PATH NVM_BIN JAVA_HOME CLASSPATH GOROOT GOTOOLCHAIN RUSTUP_TOOLCHAIN DOTNET_ROOT PERL5LIB
GEM_HOME GEM_PATH BUNDLE_GEMFILE RBENV_VERSION CC CXX CPATH LIBRARY_PATH LD_LIBRARY_PATH PKG_CONFIG_PATH
""".split()
"""Those that say which programs and libraries are used. It is a list, so that no secret can be among them."""

_PREFIXES = ("VIRTUAL_ENV", "CONDA_PREFIX")
_FILE = "environment.json"


def take_up(thread_folder: Path, uptake: Uptake, offered: Variables) -> list[str]:
    """Store the environment that the thread is to go on with. Returns the variables that were corrected."""
    own = _stored(thread_folder)
    if own is not None and uptake == "keep":
        return []
    is_correction = own is not None and uptake == "correct"
    taken = corrected(own or {}, offered) if is_correction else offered
    if taken != own:
        draft = thread_folder / f"{_FILE}.new"
        draft.write_text(json.dumps(taken))
        draft.replace(thread_folder / _FILE)
    return [name for name in KEPT if taken.get(name) != (own or {}).get(name)] if is_correction else []


def of_this_process(redact: Redactor) -> Variables:
    return {name: value for name, value in _present().items() if value and not redact.finds_secret_in(value)}


def with_own_environment(sandbox: Sandbox, thread_folder: Path) -> Sandbox:
    """This process's variables stay as they are, since it may run other threads too."""
    own, present = _stored(thread_folder), _present()
    if own is None or own == present:
        return sandbox
    variables = {**sandbox.variables, **dict.fromkeys(present, ""), **own}
    if "PATH" in own and "PATH" in sandbox.variables:  # the sandbox has added to this process's
        variables["PATH"] += sandbox.variables["PATH"].removeprefix(present.get("PATH", os.defpath))
    return replace(sandbox, variables=variables)


def _present() -> Variables:
    return {name: os.environ[name] for name in KEPT if name in os.environ}


def _stored(thread_folder: Path) -> Variables | None:
    try:
        stored: Variables = json.loads((thread_folder / _FILE).read_bytes())
    except (FileNotFoundError, ValueError):  # a power cut may have emptied it
        return None
    return stored


def corrected(own: Variables, shell: Variables) -> Variables:
    """What the shell sets wins, and what it lacks is kept, so that a shell that was never set up does no harm."""
    own_folders, folders = _folders(own), _folders(shell)
    if shell.get("CONDA_DEFAULT_ENV") == "base" and own.get("CONDA_PREFIX"):  # conda activates that in every shell
        shell = {name: value for name, value in shell.items() if not name.startswith("CONDA_")}
    merged = own | shell
    if not set(own_folders) <= set(folders):
        active, left = _programs(merged), set(_programs(own)) - set(_programs(merged))
        new = [folder for folder in folders if folder not in own_folders]
        kept = [folder for folder in own_folders if folder not in left]
        first = [folder for folder in active if folder in (*new, *kept)]
        merged["PATH"] = os.pathsep.join(dict.fromkeys([*first, *new, *kept])) if new or left else own["PATH"]
    return merged


def _folders(variables: Mapping[str, str]) -> list[str]:
    return [folder for folder in variables.get("PATH", "").split(os.pathsep) if folder]


def _programs(variables: Mapping[str, str]) -> list[str]:
    """The folders that activating its virtual environments has put on PATH."""
    return [os.path.join(variables[name], "bin") for name in _PREFIXES if variables.get(name)]
