"""A throwaway copy of the workspace with a shell of its own: for the judge, the refiner, or a hidden check."""

import fcntl
import os
import re
import secrets
import shlex
import shutil
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from glob import escape, glob
from pathlib import Path
from typing import Self

from goalgraph.halt import Halt
from goalgraph.workspace.confine import SEMAPHORES
from goalgraph.workspace.copying import Copy
from goalgraph.workspace.hiding import Concealed
from goalgraph.workspace.relocating import SITE, relocated_command
from goalgraph.workspace.sandbox import Sandbox
from goalgraph.workspace.shell import Shell

_CACHE_VARIABLES = "UV_CACHE_DIR PIP_CACHE_DIR npm_config_cache XDG_CACHE_HOME GOCACHE GRADLE_USER_HOME".split()


class Scratch:
    """Nothing is copied before `prepare`. Whoever works in it goes on naming the workspace's own path."""

    def __init__(self, workers: Sandbox, parent: Path, caches: Sequence[str] | None) -> None:
        """Without `caches` it is a hidden check's: it reads the hidden paths, and writes nothing that outlasts it."""
        name = secrets.token_hex(4)
        self._folder = parent / name
        self._alias: Path | None = None
        """A link to the copy's base that a command can name without quotes."""
        if shlex.quote(str(parent)) != str(parent):  # as is the usual state folder on macOS
            in_temp = Path(workers.temp).parent / f"scratch-{name}"
            if caches is None:
                self._alias = in_temp  # only in the state folder is a crash's leftover unreadable
            else:
                self._folder = in_temp
        self._concealed_paths = workers.concealed.paths
        self._worktree = workers.worktree
        self._is_ready = False
        self._preparing = threading.Lock()
        self._threads = parent.parent.parent
        self._claims = ExitStack()
        self.copy = Copy(workers.root, self._folder / "copy")
        temp = self._folder / "temp"
        sandbox = replace(workers, root=self.copy.root, temp=str(temp), original=workers.root)
        variables = self._variables(workers, temp)
        if caches is None:
            variables |= {name: str(temp / name.lower()) for name in _CACHE_VARIABLES}
            sandbox = replace(sandbox, writable=[self.copy.root], concealed=Concealed(), own_semaphores=True)
        else:
            sandbox = replace(sandbox, writable=[self.copy.root, *caches, SEMAPHORES])
        self.shell = Shell(replace(sandbox, variables=variables))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.shell.close()
        remove(self._folder)
        self._claims.close()
        if self._alias:
            self._alias.unlink(missing_ok=True)

    def prepare(self, halt: Halt, adjust: Callable[[Copy], None] = lambda _: None) -> None:
        with halt.holding(self._preparing):
            if not self._is_ready:
                self._make(halt)
                adjust(self.copy)
                self._is_ready = True

    def _make(self, halt: Halt) -> None:
        remove(self._folder)
        _remove_abandoned(self._threads)
        os.makedirs(self.shell.sandbox.temp)
        self._claims.enter_context(_claimed(self._folder, fcntl.LOCK_SH))
        if self._alias and not self._alias.is_symlink():
            self._alias.symlink_to(self._folder / "copy")
        self.copy.make(halt, self._concealed_paths)

    def inward(self, text: str) -> str:
        """With the copy's path wherever the workspace's stands, or that of its worktree's original."""
        return self._in_the_copy(relocated_command(self._worktree, text) if self._worktree else text)

    def _in_the_copy(self, text: str) -> str:
        original = self.copy.original
        copy = f"{self._alias}{original}" if self._alias else self.copy.root
        spellings = {original.replace(" ", "\\ "): copy.replace(" ", "\\ "), original: copy}
        whole_path = rf"(?<![\w/.])(?:{'|'.join(map(re.escape, spellings))})(?![\w.-])"
        return re.sub(whole_path, lambda found: spellings[found[0]], text)

    def outward(self, text: str) -> str:
        text = text.replace(self.copy.root, self.copy.original)
        return text.replace(str(self._alias), "") if self._alias else text

    def _variables(self, workers: Sandbox, temp: Path) -> dict[str, str]:
        present = os.environ | dict(workers.variables)
        variables = {name: self._in_the_copy(value) for name, value in present.items() if workers.root in value}
        python_path = [SITE, self._in_the_copy(present.get("PYTHONPATH", ""))]
        variables |= {
            "PYTHONPATH": os.pathsep.join(filter(None, python_path)),
            "GOALGRAPH_ORIGINAL": workers.root,
            "GOALGRAPH_COPY": self.copy.root,
        }
        if "CARGO_TARGET_DIR" in present:
            variables["CARGO_TARGET_DIR"] = str(temp / "target")
        if os.path.isdir(f"{workers.root}/.venv"):
            variables["UV_NO_SYNC"] = "1"  # the copy has only a link to it
        return dict(workers.variables) | variables


def _remove_abandoned(threads: Path) -> None:
    """Any command can list what a crash has left of another thread's hidden check."""
    for copy in glob(f"{escape(str(threads))}/*/scratch/*/copy"):
        with suppress(OSError), _claimed(Path(copy).parent, fcntl.LOCK_EX | fcntl.LOCK_NB):
            remove(Path(copy).parent)


@contextmanager
def _claimed(folder: Path, lock: int) -> Iterator[None]:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, lock)
        yield
    finally:
        os.close(descriptor)


def remove(folder: Path) -> None:
    """Also what a command has made read-only."""
    shutil.rmtree(folder, ignore_errors=True)
    if folder.exists():
        for parent, folders, _ in os.walk(folder):
            for path in (Path(parent, name) for name in folders):
                with suppress(OSError):
                    if not path.is_symlink():
                        path.chmod(0o700)
        shutil.rmtree(folder, ignore_errors=True)
