"""How long a worktree takes, against `git worktree add`: `uv run python -m benchmarks.worktree [--files N]`.

The repository has a few uncommitted files. The time is that of everything before `--setup` and the baseline.
"""

import argparse
import os
import random
import statistics
import subprocess
import time
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

from goalgraph.runtime.attach import attach
from goalgraph.runtime.options import GraphOptions
from goalgraph.store.opening import open_database

MOST = 1.5


def git(folder: Path, *arguments: str) -> None:
    settings = ["-c", "user.name=benchmark", "-c", "user.email=benchmark@localhost", "-c", "gc.auto=0"]
    subprocess.run(["git", *settings, *arguments], cwd=folder, check=True, capture_output=True)


def make_repository(folder: Path, files: int) -> None:
    """Files of about 2 kB, 20 to a folder, packed as after a clone."""
    chance = random.Random(0)
    for number in range(files):
        file = folder / f"package{number // 400}/module{number // 20}/file{number}.py"
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text("".join(f"value_{line} = {chance.random()}\n" for line in range(70)))
    time.sleep(1)  # git reads a file again for as long as it is no older than the index
    for command in ("init", "add -A", "commit -m First", "gc"):
        git(folder, *command.split())
    for number in range(5):
        (folder / f"package0/module0/file{number}.py").write_text("changed = True\n")
        (folder / f"new{number}.py").write_text("new = True\n")


def timed(work: Callable[[], object]) -> float:
    os.sync()
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def one_round(folder: Path, options: GraphOptions, *, git_first: bool) -> dict[str, float]:
    """Nothing is removed between rounds, since a file system is slow to reuse what it has just freed."""
    database, name = open_database(options.settings()), str(time.time_ns())
    ways = {
        "git worktree add": lambda: git(folder / "project", "worktree", "add", "--detach", f"../{name}"),
        "goalgraph": lambda: attach(database, options, None, name, name, True),
    }
    return {way: timed(ways[way]) for way in sorted(ways, reverse=not git_first)}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--files", type=int, default=20_000)
    parser.add_argument("--rounds", type=int, default=6)
    arguments = parser.parse_args()
    with TemporaryDirectory() as temp:
        folder = Path(temp).resolve()
        make_repository(folder / "project", arguments.files)
        places = {"workspace": folder / "project", "home": folder / "home", "worktrees": folder / "worktrees"}
        options = GraphOptions.of({"worktree": True, **places})
        rounds = [one_round(folder, options, git_first=number % 2 == 0) for number in range(arguments.rounds)]
    medians = {name: statistics.median(it[name] for it in rounds) for name in rounds[0]}
    for name, median in medians.items():
        print(f"{name:17} median {median:.2f} s of", *(f"{it[name]:.2f}" for it in rounds))
    ratio = medians["goalgraph"] / medians["git worktree add"]
    print(f"{ratio:.2f} times git's, for {arguments.files:,} files; {MOST} is allowed")
    return int(ratio > MOST)


if __name__ == "__main__":
    raise SystemExit(main())
