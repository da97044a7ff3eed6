"""Where each role's commands may read, write and reach, and starting the helper process under those rules."""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import platformdirs

from goalgraph.rules.errors import Refused
from goalgraph.rules.text import one_line
from goalgraph.rules.worktree import Worktree
from goalgraph.settings import Settings, config_file
from goalgraph.workspace.confine import NO_SANDBOX, RULES, SEMAPHORES
from goalgraph.workspace.credentials import Hidden, find_hidden, is_within
from goalgraph.workspace.hiding import Concealed
from goalgraph.workspace.substitutes import with_substitutes
from goalgraph.workspace.temp import private_folder, short_name
from goalgraph.workspace.toolchains import UNATTENDED_GIT, Caches, prepare_caches, scratch_variables

_DEVICES = ("/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom", "/dev/ptmx", "/dev/pts")
_PROCESSES = "/proc"
"""Chromium's own sandbox writes its user map here. Root is not let in, since it could set the kernel's parameters."""
_SEARCH_PATHS = ("PYTHONPATH", "LD_LIBRARY_PATH", "LD_PRELOAD", "DYLD_LIBRARY_PATH")


class Invocation(NamedTuple):
    """What to run, in the sandbox's root, to get a helper."""

    command: list[str]
    environment: dict[str, str]


@dataclass(frozen=True)
class Sandbox:
    """These are the bounds of one role's commands."""

    root: str
    temp: str
    settings: Settings
    writable: Sequence[str] = ()
    """What may be written besides `temp`."""
    variables: Mapping[str, str] = field(default_factory=dict)
    """A blank one is unset."""
    concealed: Concealed = field(default_factory=Concealed)
    original: str | None = None
    """The workspace, if `root` is a scratch copy of it."""
    worktree: Worktree | None = None
    """The one that the workspace lies in, if the thread has one."""
    own_semaphores: bool = False
    """Whether it must leave nothing in the shared /dev/shm. It then gets one of its own, or none."""

    @property
    def all_writable(self) -> list[str]:
        paths = [self.temp, *_DEVICES, *self.writable]
        if os.geteuid() != 0:
            paths.append(_PROCESSES)
        return paths

    def hidden(self) -> Hidden:
        """This is what a command that starts now cannot read."""
        if not self.settings.sandbox:
            return Hidden()
        paths, exceptions = find_hidden(own_paths(self.settings), self.settings.allow_read)
        # Beside a hidden path, a command cannot read the files that it makes, which is too dear for an absent store.
        writable = [self.root, *self.all_writable, *self.settings.allow_write]
        paths = [path for path in paths if not is_within(path, writable) or os.path.exists(path)]
        paths = [path for path in paths if not is_within(path, [self.root, self.temp])]
        return Hidden([*paths, *self.concealed.paths], [*exceptions, self.root, self.temp])

    def start_helper(self, mode: str, descriptor: int, **streams: Any) -> subprocess.Popen[bytes]:
        command, environment = self.helper_invocation(mode, descriptor)
        try:
            return subprocess.Popen(
                command, cwd=self.root, env=environment, pass_fds=[descriptor], start_new_session=True, **streams
            )
        except OSError as failure:
            raise Refused(f"Commands cannot be run: {failure}") from None

    def helper_invocation(self, mode: str, argument: int) -> Invocation:
        here = Path(__file__).parent
        command = [sys.executable, "-I", "-S", str(here / "helper.py"), mode, str(argument)]
        withheld = self.settings.withheld_variables()
        withheld += [name for name, value in os.environ.items() if self.concealed.is_told_by(value)]
        withheld += [name for name, value in self.variables.items() if not value and name in os.environ]
        environment = {name: value for name, value in (os.environ | self.variables).items() if name not in withheld}
        try:
            if self.settings.sandbox:
                hidden = self.hidden()
                command = [sys.executable, "-P", str(here / "confine.py"), *command]
                environment = with_substitutes(environment | scratch_variables(self.temp), hidden, self.temp)
                searched = {name: environment.pop(name) for name in _SEARCH_PATHS if name in environment}
                environment |= {**self._search_paths(), RULES: json.dumps(self._rules(hidden) | {"then": searched})}
            environment = _without_own_python(environment, self.original or self.root)
            environment |= {"TMPDIR": short_name(self.temp), "PWD": self.root, **UNATTENDED_GIT}
            return Invocation(command, environment)
        except OSError as failure:
            raise Refused(f"Commands cannot be run: {failure}") from None

    def _search_paths(self) -> dict[str, str]:
        """This process's own, for the script that confines itself. It must load nothing that a worker could write."""
        writable = [self.original or self.root, self.root, self.temp, *self.writable]
        paths = {}
        for name in _SEARCH_PATHS:
            folders = [it for it in os.environ.get(name, "").split(os.pathsep) if os.path.isabs(it)]
            if safe := [it for it in folders if not is_within(os.path.realpath(it), writable)]:
                paths[name] = os.pathsep.join(safe)
        return paths

    def _rules(self, hidden: Hidden) -> dict[str, Any]:
        """As `confine` takes them."""
        return {
            "writable": self.all_writable,
            "hidden": hidden.paths,
            "shown": hidden.exceptions,
            "network": self.settings.network,
            "view": {
                "folders": self.concealed.paths,
                "processes": self.concealed.telling_processes(),
                "own_semaphores": self.own_semaphores,
            },
        }

    def failed_start(self, code: int, complaints: str) -> Refused:
        """This is the refusal for a helper that exited before it was ready, made from what it printed."""
        # Python indents a traceback's frames, and the settings that it lists when it cannot start.
        lines = [line for line in complaints.splitlines() if line[:1].strip() and not line.startswith("Traceback")]
        cause = one_line(" ".join(lines[-5:]), 600) or f"the process that starts them exited {code}."
        if code != NO_SANDBOX:
            return Refused(f"Commands cannot be run: {cause}")
        if not self.settings.network:
            return Refused(f"network=off cannot be enforced here ({cause}). Set network=on, or use a container.")
        return Refused(f"No sandbox is to be had here ({cause}). To run commands unconfined, set sandbox=off.")


def _without_own_python(environment: dict[str, str], root: str) -> dict[str, str]:
    """`uv run` in goalgraph's clone activates goalgraph's packages, which would stand in for the project's."""
    clone, active = Path(__file__).resolve().parents[2], environment.get("VIRTUAL_ENV")
    if active and Path(active).resolve().parent == clone and not Path(root).is_relative_to(clone):
        del environment["VIRTUAL_ENV"]
        environment["PATH"] = environment.get("PATH", "").replace(f"{active}/bin{os.pathsep}", "", 1)
    return environment


def temp_folder(key: str) -> Path:
    return Path(tempfile.gettempdir(), f"goalgraph-{key}").resolve()


def own_paths(settings: Settings) -> list[str]:
    """These hold goalgraph's state and its config, also those of runs that leave them at their usual places."""
    usual = [platformdirs.user_data_path("goalgraph"), platformdirs.user_config_path("goalgraph") / "config.toml"]
    return [os.path.realpath(path) for path in (Path(settings.home), config_file(), *usual)]


def workers_sandbox(settings: Settings, root: str, git_dirs: Sequence[str], key: str) -> tuple[Sandbox, Caches]:
    """With the tools' caches among what it may write."""
    refuse_unenforceable(settings)
    granted = [root, *git_dirs, *settings.allow_write]
    caches = prepare_caches(granted) if settings.sandbox else Caches([], {})
    writable = [*granted, *caches.writable, SEMAPHORES]
    refuse_exposed_state(settings, writable)
    _refuse_exposed_credentials(settings, root)
    if missing := [path for path in settings.allow_write if not os.path.exists(path)]:
        raise Refused(f"allow_write names {missing[0]}, which does not exist. Create it first.")
    return Sandbox(root, private_folder(temp_folder(key), "worker"), settings, writable, caches.variables), caches


def refuse_unenforceable(settings: Settings) -> None:
    if not settings.network and not settings.sandbox:
        raise Refused("network=off cannot be enforced with sandbox=off. Set sandbox=on, or network=on.")


def _refuse_exposed_credentials(settings: Settings, root: str) -> None:
    """Nothing in the workspace can be hidden: the file tools read it, and snapshots hold it."""
    for path in find_hidden([], settings.allow_read).paths if settings.sandbox else ():
        if is_within(path, [root]) and os.path.exists(path):
            raise Refused(
                f"The workspace holds the credential store {path}, which cannot be hidden there. "
                f"Move it, or let it be read with allow_read={path}."
            )


def refuse_exposed_state(settings: Settings, writable: Sequence[str]) -> None:
    for folder in map(Path, writable):
        for name, path in (("state folder", Path(settings.home)), ("config file", config_file().resolve())):
            if path.is_relative_to(folder) or folder.is_relative_to(path):
                raise Refused(
                    f"The worker may write to {folder}, which overlaps goalgraph's {name} {path}. "
                    "Choose a narrower folder, or move the state with `home`."
                )
