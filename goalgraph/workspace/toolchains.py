"""Ordinary tools write outside the project. This gives each a place where it may, and keeps git from waiting."""

import os
import shutil
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import platformdirs

from goalgraph.workspace.credentials import is_within


class Cache(NamedTuple):
    """A tool's folder is shared with the user if it exists. Otherwise its variable names one of goalgraph's."""

    variable: str
    usual: str
    parts: str = "."
    """Only these may be written, where the folder also holds settings or programs."""


_SHARED = [
    Cache("POETRY_CACHE_DIR", "{cache}/pypoetry"),
    Cache("PDM_CACHE_DIR", "{cache}/pdm"),
    Cache("HATCH_DATA_DIR", "{data}/hatch", "env"),
    Cache("HATCH_CACHE_DIR", "{cache}/hatch"),
    Cache("PIPENV_CACHE_DIR", "{cache}/pipenv"),
    Cache("WORKON_HOME", "{home}/.local/share/virtualenvs"),
    Cache("PNPM_HOME", "{data}/pnpm", "store"),
    Cache("YARN_GLOBAL_FOLDER", "{home}/.yarn/berry", "cache index metadata"),
    Cache("BUN_INSTALL_CACHE_DIR", "{home}/.bun/install/cache"),
    Cache("DENO_DIR", "{cache}/deno"),
    Cache("GOCACHE", "{cache}/go-build"),
    Cache("GOPATH", "{home}/go", "pkg"),
    Cache("CARGO_HOME", "{home}/.cargo", "registry git"),
    Cache("GRADLE_USER_HOME", "{home}/.gradle", "caches wrapper daemon native jdks notifications workers .tmp"),
]
_NEVER_SHARED = [
    Cache("PRE_COMMIT_HOME", "{cache}/pre-commit"),
    Cache("COREPACK_HOME", "{xdg}/node/corepack"),
    Cache("UV_PYTHON_INSTALL_DIR", "{home}/.local/share/uv/python"),
    Cache("PIPX_HOME", "{data}/pipx"),
    Cache("MAVEN_USER_HOME", "{home}/.m2"),
]
"""The user's other projects run the programs in these, outside the sandbox."""
_OTHER_CACHES = "yarn Yarn pnpm node-gyp composer gh virtualenv pip-tools black golangci-lint staticcheck"
_CARGO_LOCKS = ".package-cache .package-cache-mutate .global-cache"

UNATTENDED_GIT = {
    "GIT_TERMINAL_PROMPT": "0",
    "GIT_PAGER": "cat",
    "GIT_EDITOR": "true",
    "GIT_SEQUENCE_EDITOR": "echo 'The todo list was not edited. To edit it, set GIT_SEQUENCE_EDITOR.' >&2; true",
}
"""These outrank git's config. An editor that succeeds lets a merge or a rebase go on with the message that git made."""


class Caches(NamedTuple):
    """The worker may write to `writable`, and `variables` lead every role's tools there."""

    writable: list[str]
    variables: dict[str, str]


def prepare_caches(granted: Sequence[str]) -> Caches:
    """A rule can only name what exists, so folders are made here. A tool's folder in `granted` stays where it is."""
    bases = _bases()
    own = bases["cache"] / "goalgraph-tools"
    writable = [
        own,
        _setting("UV_CACHE_DIR") or bases["xdg"] / "uv",
        _setting("PIP_CACHE_DIR") or bases["cache"] / "pip",
        _setting("npm_config_cache") or _setting("NPM_CONFIG_CACHE") or bases["home"] / ".npm",
        *filter(None, map(_setting, ("GOMODCACHE", "YARN_CACHE_FOLDER"))),
    ]
    if shutil.which("java"):
        writable.append(bases["home"] / ".m2/repository")
    variables = {}
    for cache in (*_SHARED, *_NEVER_SHARED):
        folder = _setting(cache.variable) or Path(cache.usual.format(**bases))
        if is_within(os.path.realpath(folder), granted):
            continue
        if cache in _SHARED and (cache.variable in os.environ or os.path.isdir(folder)):
            writable += [folder / part for part in cache.parts.split()]
        else:
            variables[cache.variable] = str(own / cache.variable.lower())
    for folder in writable:
        with suppress(OSError):
            folder.mkdir(parents=True, exist_ok=True)
    writable += [bases["cache"] / name for name in _OTHER_CACHES.split()]
    writable += _cargo_locks(_setting("CARGO_HOME") or bases["home"] / ".cargo")
    variables["XDG_CACHE_HOME"] = _mirror(bases["xdg"], own / "cache")
    if "UV_PYTHON_INSTALL_DIR" in variables:
        variables |= _path_to_pythons(_setting("UV_PYTHON_INSTALL_DIR") or bases["xdg_data"] / "uv/python")
    return Caches([os.path.realpath(path) for path in writable], variables)


def scratch_variables(temp: str) -> dict[str, str]:
    """These lead the tools that ignore TMPDIR to it."""
    java = f'"-Djava.io.tmpdir={temp}" {os.environ.get("JAVA_TOOL_OPTIONS", "")}'
    names = "UV_TOOL_DIR UV_TOOL_BIN_DIR UV_PYTHON_BIN_DIR PIPX_BIN_DIR PIPX_MAN_DIR PDM_LOG_DIR CHROME_CONFIG_HOME"
    return {"JAVA_TOOL_OPTIONS": java.strip(), **{name: f"{temp}/{name.lower()}" for name in names.split()}}


def _bases() -> dict[str, Path]:
    home = Path.home()
    return {
        "home": home,
        "cache": platformdirs.user_cache_path(),
        "data": platformdirs.user_data_path(),
        "xdg": _setting("XDG_CACHE_HOME") or home / ".cache",
        "xdg_data": _setting("XDG_DATA_HOME") or home / ".local/share",
    }


def _setting(variable: str) -> Path | None:
    """Of a list such as GOPATH, tools write to the first."""
    value = os.path.expanduser(os.environ.get(variable, "").partition(os.pathsep)[0])
    return Path(value) if os.path.isabs(value) else None


def _cargo_locks(cargo_home: Path) -> list[Path]:
    locks = [cargo_home / name for name in _CARGO_LOCKS.split()]
    for lock in locks[:2]:
        with suppress(OSError):
            lock.touch(exist_ok=False)
    return locks


def _mirror(users: Path, own: Path) -> str:
    """Links lead tools to the caches that the user has, and any other tool may start a cache beside them."""
    with suppress(OSError):
        own.mkdir(exist_ok=True)
        if own.is_symlink():
            return str(users)
        for link in own.iterdir():
            if not link.exists():
                link.unlink(missing_ok=True)
        for name in set(os.listdir(users)) - {"goalgraph-tools", *os.listdir(own)}:
            with suppress(FileExistsError):
                (own / name).symlink_to(users / name)
    return str(own if os.path.isdir(own) else users)


def _path_to_pythons(installs: Path) -> dict[str, str]:
    """uv still finds the Pythons that it installed for the user, once they are on PATH."""
    folders = sorted(map(str, installs.glob("*/bin")), reverse=True)
    return {"PATH": os.pathsep.join([os.environ.get("PATH", os.defpath), *folders])} if folders else {}
