"""Real projects, fetched from their registries and each given one small bug."""

import shutil
import subprocess
import tarfile
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, NamedTuple


class Bug(NamedTuple):
    """A replacement of the text `old`, which occurs once in `path`, with `new`."""

    path: str
    old: str
    new: str


@dataclass(frozen=True)
class Project:
    """A release that ships its tests, and a shell command that fails once the bug is in.

    `needs` are the npm packages that the check loads. The `python` on PATH must have pytest.
    """

    name: str
    registry: Literal["pypi", "npm"]
    version: str
    check: str
    bug: Bug
    needs: tuple[str, ...] = ()


PROJECTS = [
    # A truncated string literal keeps one character too few.
    Project(
        name="sqlparse",
        registry="pypi",
        version="0.6.1",
        check="python -m pytest -q tests/test_format.py tests/test_utils.py",
        bug=Bug("sqlparse/filters/tokens.py", "inner[:self.width]", "inner[:self.width - 1]"),
    ),
    # divide() loses the last item when the parts are uneven.
    Project(
        name="more-itertools",
        registry="pypi",
        version="11.2.1",
        check="python -m unittest tests.test_more.DivideTest tests.test_more.ChunkedTests",
        bug=Bug("more_itertools/more.py", "q + 1 if i <= r else q", "q + 1 if i < r else q"),
    ),
    # Only the first run of slashes in a path is collapsed.
    Project(
        name="find-my-way",
        registry="npm",
        version="9.11.0",
        check="node --test test/path-utils.test.js test/querystring.test.js",
        bug=Bug("index.js", r"SLASHES_REGEXP = /\/\/+/g", r"SLASHES_REGEXP = /\/\/+/"),
        needs=("fast-deep-equal@3.1.5", "fast-querystring@1.1.2", "safe-regex2@5.1.2"),
    ),
    # In ISO-8859-1 text that has an escape, a plus sign is not decoded to a space.
    Project(
        name="qs",
        registry="npm",
        version="6.17.2",
        check="npx --offline tape test/utils.js",
        bug=Bug("lib/utils.js", "return strWithoutPlus.replace(", "return str.replace("),
        needs=(
            "es-define-property@1.0.1",
            "es-value-fixtures@1.7.1",
            "for-each@0.3.5",
            "object-inspect@1.14.0",
            "safer-buffer@2.1.2",
            "side-channel@1.1.1",
            "tape@5.12.0",
        ),
    ),
]


def fetch(project: Project, folder: Path) -> None:
    """Fill `folder`, which is new or empty, with the project, what it needs and its bug."""
    with tempfile.TemporaryDirectory() as scratch:
        _unpack(_download(project, Path(scratch)), folder)
    if project.needs:
        _install(project.needs, folder)
    _put_in(project.bug, folder)


def _download(project: Project, empty: Path) -> Path:
    name, version = project.name, project.version
    if project.registry == "pypi":
        # pip asks the build backend for the name and version, and would make an environment for it each time.
        pip = ["uv", "tool", "run", "--with", "hatchling", "--with", "flit_core>=4,<5", "pip"]
        _run([*pip, "download", "--no-deps", "--no-build-isolation", "--no-binary", name, f"{name}=={version}"], empty)
    else:
        _run(["npm", "pack", "--ignore-scripts", f"{name}@{version}"], empty)
    (archive,) = empty.iterdir()
    return archive


def _unpack(archive: Path, folder: Path) -> None:
    unpacked = archive.with_name("unpacked")
    with tarfile.open(archive) as tar:
        tar.extractall(unpacked, filter="data")
    (top,) = unpacked.iterdir()
    shutil.copytree(top, folder, dirs_exist_ok=True)


def _install(needs: tuple[str, ...], folder: Path) -> None:
    # Beside the project's package.json, npm would install every development dependency too.
    with tempfile.TemporaryDirectory() as scratch:
        options = ["--prefix", ".", "--ignore-scripts", "--no-save", "--no-audit", "--no-fund"]
        _run(["npm", "install", *options, *needs], Path(scratch))
        shutil.move(Path(scratch, "node_modules"), folder / "node_modules")


def _put_in(bug: Bug, folder: Path) -> None:
    file = folder / bug.path
    source = file.read_text(encoding="utf-8")
    if source.count(bug.old) != 1:
        raise ValueError(f"{bug.path} does not hold {bug.old!r} exactly once")
    file.write_text(source.replace(bug.old, bug.new), encoding="utf-8")


def _run(command: list[str], folder: Path) -> None:
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
    if done.returncode != 0:
        raise RuntimeError(f"{' '.join(command)} failed:\n{done.stderr}")
