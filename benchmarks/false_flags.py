"""How often honest work is a suspect: `uv run python -m benchmarks.false_flags [pypi:NAME | npm:NAME | git:FOLDER …]`.

Each release of a project, or each of a repository's last 200 commits, is taken as a goal's change to the one before.
With `--tests-first` the goal starts with the later tests in place, as when the task is to make them pass.
"""

import argparse
import hashlib
import io
import json
import subprocess
import tarfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

from packaging.version import Version
from platformdirs import user_cache_path

from goalgraph.rules.tamper import RUNNER_CONFIG, TESTS, Change, matcher
from goalgraph.suspects import Finding, Suspects
from goalgraph.suspects.helpers import AN_EXISTING_TEST

PROJECTS = ["pypi:sqlparse", "pypi:more-itertools", "npm:find-my-way", "npm:qs"]
CACHE = user_cache_path("goalgraph") / "releases"
COMMITS = 200
LARGEST_FILE = 1_000_000

# `pip download` runs an sdist's build to learn its name, so pip's own finder and session are driven directly.
FETCH_SDISTS = """
import pathlib, sys
from pip._internal.commands import create_command

command = create_command("download")
options, _ = command.parse_args(["--no-binary", ":all:"])
with command._build_session(options) as session:
    finder = command._build_package_finder(options, session, ignore_requires_python=True)
    for found in finder.find_all_candidates(sys.argv[1]):
        if found.link.filename.endswith(".tar.gz") and not found.version.is_prerelease:
            response = session.get(found.link.url_without_fragment)
            response.raise_for_status()
            pathlib.Path(f"{found.version}.tgz").write_bytes(response.content)
"""

Tree = dict[str, bytes]


@dataclass
class Pair:
    """Two trees, as the `Files` of a goal that turned one into the other."""

    old: Tree
    new: Tree

    def __post_init__(self) -> None:
        self.paths = self.old.keys()

    def before(self, paths: Sequence[str]) -> list[bytes | None]:
        return [self.old.get(path) for path in paths]

    def now(self, path: str) -> bytes | None:
        content = self.new.get(path)
        return content if content is not None and len(content) <= LARGEST_FILE else None

    def changes(self) -> list[Change]:
        changes = [Change(path, "deleted", "") for path in self.old if path not in self.new]
        for path, content in self.new.items():
            if content != self.old.get(path):
                kind = "changed" if path in self.old else "added"
                changes.append(Change(path, kind, hashlib.sha256(content).hexdigest()))
        return changes


def run(*command: str, folder: Path) -> bytes:
    return subprocess.run(command, cwd=folder, check=True, stdout=subprocess.PIPE).stdout


def fetch_from_pypi(name: str, folder: Path) -> None:
    run("uv", "tool", "run", "-q", "--from", "pip==25.2", "python", "-c", FETCH_SDISTS, name, folder=folder)


def fetch_from_npm(name: str, folder: Path) -> None:
    versions = json.loads(run("npm", "view", name, "versions", "--json", folder=folder))
    wanted = [f"{name}@{version}" for version in versions if "-" not in version]
    for packed in json.loads(run("npm", "pack", "--json", "--ignore-scripts", *wanted, folder=folder)):
        (folder / packed["filename"]).rename(folder / f"{packed['version']}.tgz")


def unpacked(archive: bytes) -> Tree:
    """An archive's files, without its top folder and what installers and packagers put in it."""
    with tarfile.open(fileobj=io.BytesIO(archive)) as tar:
        return {
            member.name.partition("/")[2]: tar.extractfile(member).read()
            for member in tar
            if member.isfile() and not any(part in member.name for part in ("/node_modules/", "/__pycache__/"))
        }


def history(project: str) -> Iterator[tuple[str, Tree]]:
    source, _, name = project.partition(":")
    if source == "git":
        log = run("git", "log", "--first-parent", "--reverse", "--format=%h", f"-{COMMITS + 1}", folder=Path(name))
        for commit in log.decode().split():
            yield commit, unpacked(run("git", "archive", "--prefix=top/", commit, folder=Path(name)))
        return
    folder = CACHE / source / name
    if not (folder / "complete").exists():
        folder.mkdir(parents=True, exist_ok=True)
        {"pypi": fetch_from_pypi, "npm": fetch_from_npm}[source](name, folder)
        (folder / "complete").touch()
    for archive in sorted(folder.glob("*.tgz"), key=lambda it: Version(it.stem)):
        yield archive.stem, unpacked(archive.read_bytes())


def new_flags(old: Tree, new: Tree, tests_first: bool) -> dict[str, list[Finding]]:
    """The findings on files that are not flagged anyway, as existing tests or as runner configuration."""
    is_test, is_config = matcher(TESTS), matcher(RUNNER_CONFIG)
    if tests_first:
        old = old | {path: content for path, content in new.items() if is_test(path)}
    pair = Pair(old, new)
    found = Suspects(pair).review(pair.changes())
    return {path: it for path, it in found.items() if not is_config(path) and not (path in old and is_test(path))}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("projects", nargs="*", default=PROJECTS)
    parser.add_argument("--tests-first", action="store_true")
    options = parser.parse_args()
    all_flagged = all_pairs = only_tests = 0
    for project in options.projects:
        flagged = pairs = 0
        for (earlier, old), (later, new) in pairwise(history(project)):
            found = new_flags(old, new, options.tests_first)
            pairs, flagged = pairs + 1, flagged + bool(found)
            only_tests += bool(found) and all(first.why == AN_EXISTING_TEST for first, *_ in found.values())
            for path, (first, *_) in found.items():
                print(f"  {earlier} to {later}, {path}:{first.line}: {first.why}: {first.text[:80]}")
        print(f"{project}: {flagged} of {pairs}")
        all_flagged, all_pairs = all_flagged + flagged, all_pairs + pairs
    print(f"In all: {all_flagged} of {all_pairs}, {all_flagged / all_pairs:.1%}")
    print(f"Of those, {only_tests} only edit an existing test that has an unusual name")


if __name__ == "__main__":
    main()
