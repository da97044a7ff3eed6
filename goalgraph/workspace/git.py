"""The `git` program, cut off from the user's configuration and hooks."""

import os
import subprocess
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryFile

from goalgraph.rules.errors import Refused, StorageError


def run_git(*arguments: str, cwd: Path | str, feed: Iterable[bytes] = (), accept: tuple[int, ...] = (0,)) -> bytes:
    environment = {name: os.environ[name] for name in ("PATH", "HOME", "XDG_CONFIG_HOME") if name in os.environ}
    environment |= {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1", "LC_ALL": "C"}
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
            )
        except FileNotFoundError as error:
            missing = "goalgraph needs git for its snapshots. Install it." if error.filename == "git" else None
            raise Refused(missing or f"The folder {cwd} does not exist.") from None
        assert git.stdin
        with suppress(BrokenPipeError), git:
            git.stdin.writelines(feed)
        output.seek(0)
        errors.seek(0)
        if git.wait() not in accept:
            raise StorageError(f"git failed in {cwd}: {' '.join(errors.read().decode(errors='replace').split())}")
        return output.read()


def find_git_dirs(root: str) -> list[str]:
    """The repository's own git directory and its common one, which differ in a worktree. None outside a repository."""
    if not any((folder / ".git").exists() for folder in (Path(root), *Path(root).parents)):
        return []
    found = run_git("-c", "safe.directory=*", "rev-parse", "--git-dir", "--git-common-dir", cwd=root, accept=(0, 128))
    return [os.path.realpath(os.path.join(root, os.fsdecode(line))) for line in found.splitlines()]
