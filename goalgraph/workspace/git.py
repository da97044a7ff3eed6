"""The `git` program, cut off from the user's configuration and hooks."""

import math
import os
import signal
import subprocess
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryFile

from goalgraph.halt import Halt, in_background
from goalgraph.rules.errors import Refused, StorageError
from goalgraph.workspace.files import write_atomically

_OWN_CONFIG = {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
_INHERITED = ("PATH", "HOME", "XDG_CONFIG_HOME", "GIT_CONFIG_GLOBAL", "GIT_CONFIG_SYSTEM", "GIT_CONFIG_NOSYSTEM")


def run_git(
    *arguments: str,
    cwd: Path | str,
    feed: Iterable[bytes] = (),
    accept: tuple[int, ...] = (0,),
    halt: Halt | None = None,
    users_config: bool = False,
    strict: bool = False,
    seconds: float = math.inf,
    variables: Mapping[str, str] | None = None,
    private: bool = True,
) -> bytes:
    """A halt kills it. It can reach no remote, and what it writes is, if `private`, readable by its owner only.

    It fails if it takes longer than `seconds` or, when `strict`, if it complains of anything.
    """
    halt = halt or Halt()
    environment = {name: os.environ[name] for name in _INHERITED if name in os.environ}
    environment |= {"LC_ALL": "C", "GIT_FLUSH": "0", "GIT_ALLOW_PROTOCOL": "", **(variables or {})}
    if not users_config:
        environment |= _OWN_CONFIG
    with TemporaryFile() as output, TemporaryFile() as errors:
        try:
            git = subprocess.Popen(
                ["git", *arguments],
                cwd=cwd,
                env=environment,
                stdin=subprocess.PIPE,
                stdout=output,
                stderr=errors,
                start_new_session=True,
                umask=0o077 if private else -1,
            )
        except FileNotFoundError as error:
            missing = "goalgraph needs git for its snapshots. Install it." if error.filename == "git" else None
            raise Refused(missing or f"The folder {cwd} does not exist.") from None
        try:
            halt.check()
            feeding = in_background(lambda: _feed(git, feed))
            if halt.wait_for(feeding, seconds):
                feeding.result()
        finally:
            if git.poll() is None:
                with suppress(ProcessLookupError):
                    os.killpg(git.pid, signal.SIGKILL)
            code = git.wait()
        output.seek(0)
        errors.seek(0)
        complaint = " ".join(errors.read().decode(errors="replace").split())
        if code not in accept or (strict and complaint):
            raise StorageError(f"git failed in {cwd}: {complaint}")
        return output.read()


def _feed(git: "subprocess.Popen[bytes]", feed: Iterable[bytes]) -> None:
    assert git.stdin
    with suppress(BrokenPipeError), git.stdin:
        git.stdin.writelines(feed)
    git.wait()


def make_bare_repository(folder: Path, head: str) -> None:
    """What `git init --bare` makes, for its owner alone, in an order that is safe to repeat after a crash."""
    for part in (folder, folder / "objects", folder / "refs"):
        part.mkdir(mode=0o700, parents=True, exist_ok=True)
    write_atomically(folder / "HEAD", os.fsencode(f"ref: {head}\n"), 0o600)


def tracked_files(git_dir: Path | str, work_tree: Path, folder: Path, halt: Halt) -> list[str]:
    """By their paths below the folder. The worker can write the config, whose fsmonitor is a program to start."""
    git = [f"--git-dir={git_dir}", f"--work-tree={work_tree}", "-c", "core.fsmonitor=false"]
    return os.fsdecode(run_git(*git, "ls-files", "-z", cwd=folder, accept=(0, 128), halt=halt)).split("\0")[:-1]


def find_git_dirs(root: str) -> list[str]:
    """The repository's own git directory and its common one, which differ in a worktree. None outside a repository."""
    if not any((folder / ".git").exists() for folder in (Path(root), *Path(root).parents)):
        return []
    found = run_git("-c", "safe.directory=*", "rev-parse", "--git-dir", "--git-common-dir", cwd=root, accept=(0, 128))
    return [os.path.realpath(os.path.join(root, os.fsdecode(line))) for line in found.splitlines()]
