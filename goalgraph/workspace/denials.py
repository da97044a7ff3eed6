"""A command may fail because of its bounds. This names the setting that would lift the one it ran into."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from goalgraph.workspace.credentials import Hidden, gnupg_home, is_within, text_of
from goalgraph.workspace.logins import missing_login
from goalgraph.workspace.sandbox import Sandbox, own_paths

_NOT_EXECUTABLE = 126
_MOST_NOTES = 3
_MOST_LINES = 40
_DENIED = re.compile(
    r"permission denied(?! \(publickey)|operation not permitted|EACCES|EPERM|AccessDenied(Exception)|"
    r"read-only file system|readonly database|unable to open database file|not writ(e)?able|"
    r"could not create local repository|check your permissions",
    re.IGNORECASE,
)
_WRITING = re.compile(r"\b(touch|mkdir|remove|unlink|rm|tee|(writ|creat|renam|mov)(e|ing)|lock)\b", re.IGNORECASE)
_FROM_THE_SYSTEM = re.compile(r"Errno|EACCES|os error|line \d+:")
_PATH = re.compile(
    r"""(?<!\w)['"`\u2018]([^'"`\u2019\n]+)['"`\u2019]"""
    r"""|(?<!\S)(/(?:(?! /)[^:'"`])+?)(?:: | \()(?i:permission denied|operation not permitted)"""
    r"""|(?<![\w/:.~$}])((?:~|\$HOME|\.\.?)?/[^\s'"`:;,()|&<>]+)"""
    r"|: ((?:(?! /)[^:'\"`\u2018])+): (?i:permission denied|operation not permitted)"
)
_REPORTER = re.compile(r"^\S+: (?:(?:line )?\d+: )?(?!(?i:permission denied|operation not))")
_TRACEBACK = re.compile(r"\s*(File \"|at |\S+:\d+: in )")
_CHANGE_OF_FOLDER = re.compile(r"""(?:^|[;&(\n])\s*cd\s+("[^"]+"|'[^']+'|[^\s;&|)]+)""")
_SCRIPT = re.compile(r"(?:\b(?:bash|sh|python3?|node|ruby) +|(?:^|[;&|] *)\./)([\w./-]+)")
_DATABASE = re.compile(r"""(?:(?<=['"])[~/.][^'"]*|[^\s'"=(]+)\.(?:db|sqlite3?)\b""")
_NO_SIGNATURE = re.compile(r"gpg failed to sign the data|gpg: signing failed")
_NO_STASH = re.compile(r"^Cannot save the current status", re.MULTILINE)
_ONLY_THE_BRANCH = (
    "In this worktree git may change only your own branch. Other refs, the stash and the config are the user's. "
    "To set changes aside, commit them, or save `git diff` in $TMPDIR."
)
_NO_REFTABLE = "In this worktree git can change no ref, not even by a commit. Each of your turns is committed for you."
_NO_PACKED_REFS = (
    "In this worktree git cannot delete a ref. After a commit, a rebase, a cherry-pick or a revert that does no harm, "
    "and is tidied up when your command ends."
)
_NO_NETWORK = re.compile(
    r"could(n't| not) (resolve (host|proxy)|connect to server)|failure in name resolution|name or service not known|"
    r"nodename nor servname|unable to resolve host|EAI_AGAIN|ENOTFOUND|UnknownHostException|dns error|"
    r"failed to (connect to|establish a new connection)|network is unreachable|ERR_(NAME_NOT_RESOLVED|ACCESS_DENIED)|"
    r"\b(socket|connect|listen|bind|dial|urlopen|tcp|udp)(?:\b|Error|Exception).*"
    r"(operation not permitted|permission denied|EPERM|EACCES)|"
    r"(socket\.py|socket\.socket\()(?s:.{0,2000}?)PermissionError: \[Errno \d+\] [A-Za-z ]+$|"
    r"could not bind on any address",
    re.IGNORECASE | re.MULTILINE,
)
_MISSING = re.compile(
    r"KeyError|unbound|\bunset|undefined|missing|required|requires|empty|invalid|NotPresent|assert|\bneed|\bmust\b|"
    r"\b(not|n't) (been |be )?(set|found|defined|provided|present|configured)|\b(no|set|provide|export)\b",
    re.IGNORECASE,
)


def explain_denials(sandbox: Sandbox, command: str, code: int | None, output: str) -> str:
    """This is the text to append to a command's output: a line for each cause, and nothing for an ordinary failure.

    A denied path counts whatever the exit code, since a pipe may have swallowed that.
    """
    notes = []
    if code != 0 and not sandbox.settings.network and _NO_NETWORK.search(output):
        notes.append("The network is off, loopback too. Only the user can lift that, by resuming with: network=on")
    if sandbox.settings.sandbox and _DENIED.search(output):
        notes += _denied_paths(sandbox, command, code, output)
    if sandbox.worktree and sandbox.settings.sandbox and _NO_STASH.search(output):
        notes.append(_ONLY_THE_BRANCH)
    if sandbox.worktree and sandbox.settings.sandbox and "fatal: reftable: " in output:
        notes = [_NO_REFTABLE]
    if code and not notes and _NO_SIGNATURE.search(output):
        notes += _signing_notes(sandbox)
    if code:
        notes += map(_variable_note, _missed_variables(sandbox, command, output))
    if code and not notes:
        notes += _login_notes(sandbox, command, output)
    one_for_each_setting = {note.rpartition(": ")[2]: note for note in notes}
    return "".join(f"\n[{note}]" for note in list(one_for_each_setting.values())[:_MOST_NOTES])


def _variable_note(name: str) -> str:
    return f"{name} is withheld from commands. Only the user can lift that, by resuming with: pass_env={name}"


def _store_note(store: str) -> str:
    return f"The sandbox hides a private path. Only the user can lift that, by resuming with: allow_read={store}"


def _signing_notes(sandbox: Sandbox) -> Iterator[str]:
    """git does not pass on gpg's reason. An agent that starts in the sandbox must write its socket and read the key."""
    home = gnupg_home()
    if not sandbox.settings.sandbox or not os.path.isdir(home):
        return
    if not is_within(home, sandbox.writable):
        yield (
            "gpg signs through an unlocked agent that the user has started (gpgconf --launch gpg-agent). "
            f"To start its own, it needs what only the user can set: allow_write={home}"
        )
    elif sandbox.hidden().store_of(home):
        yield _store_note(home)


def _login_notes(sandbox: Sandbox, command: str, output: str) -> list[str]:
    login = missing_login(sandbox, command, output)
    if not login:
        return []
    return [_store_note(login) if os.path.isabs(login) else _variable_note(login)]


def _missed_variables(sandbox: Sandbox, command: str, output: str) -> Iterator[str]:
    source = command
    if not output.strip():  # a script that fails in silence leaves no other trace of what it needed
        source += "".join(f"\n{text_of(path)}" for path in _scripts_in(sandbox, command))
    for name in sandbox.settings.withheld_variables():
        word = re.escape(name)
        if re.search(rf"\b{word}=", source):
            continue
        is_used = re.search(rf"(\$\{{?|printenv |env\.|(environ|getenv|ENV)(\.get)?\W{{1,3}}){word}\b", source)
        # pydantic prints a missing setting's name in lower case, above its complaint.
        is_a_field = re.search(rf"^(E +)?{word}\n(E)? +Field required", output, re.IGNORECASE | re.MULTILINE)
        lines = [line for line in output.splitlines() if name in line and re.search(rf"\b{word}\b(?! *=)", line)]
        if is_used or is_a_field or any(map(_MISSING.search, lines)):
            yield name


def _scripts_in(sandbox: Sandbox, command: str) -> list[str]:
    paths = [_resolved(name, sandbox.root) for name in _SCRIPT.findall(command)]
    return [path for path in paths if is_within(path, [sandbox.root])]


def _denied_paths(sandbox: Sandbox, command: str, code: int | None, output: str) -> Iterator[str]:
    hidden, lines = sandbox.hidden(), output.splitlines()
    folder = sandbox.root
    for target in _CHANGE_OF_FOLDER.findall(command):
        folder = _resolved(target.strip("'\""), folder)
    denied = [number for number, line in enumerate(lines) if _DENIED.search(line)]
    for number in denied[-_MOST_LINES:]:
        line = lines[number]
        if _NO_NETWORK.search(line):
            continue
        names = _paths_in(line) or _paths_nearby(line, lines[max(0, number - 4) : number], command)
        paths = [_resolved(name, folder) for name in names]
        paths = [path for path in paths if _is_on_the_disk(path, line)]
        stores = [store for store in map(hidden.store_of, paths) if store]
        if any(is_within(path, sandbox.concealed.paths) for path in paths):
            yield "The user has hidden that path for this goal."
        elif stores and not _is_a_denied_write(sandbox, line, paths):
            yield _store_note(stores[0])
        elif code != _NOT_EXECUTABLE and not sandbox.original:
            yield from _write_notes(sandbox, hidden, paths)


def _paths_in(line: str) -> list[str]:
    found = _PATH.findall(_REPORTER.sub(": ", line[:2000]))
    return ["".join(groups).removesuffix(".") or "." for groups in found]


def _paths_nearby(line: str, before: list[str], command: str) -> list[str]:
    """Rust's programs put the path above the cause, and SQLite names none."""
    if "database" in line:
        return _DATABASE.findall(command)
    if "os error" not in line:
        return []
    return [name for it in reversed(before) if not _TRACEBACK.match(it) for name in _paths_in(it) if "/" in name]


def _resolved(name: str, folder: str) -> str:
    name = os.path.expanduser(re.sub(r"^\$\{?HOME\}?", "~", name.replace("\0", "")))
    return os.path.realpath(os.path.join(folder, name))


def _is_on_the_disk(path: str, line: str) -> bool:
    """A web server's route looks like a path, but its first folder does not exist and nothing says it was written."""
    return os.path.exists(Path(*Path(path).parts[:2])) or bool(_WRITING.search(line) or _FROM_THE_SYSTEM.search(line))


def _is_a_denied_write(sandbox: Sandbox, line: str, paths: list[str]) -> bool:
    if is_within(paths[-1], sandbox.all_writable):
        return False
    return bool(_WRITING.search(re.sub(r"\S*/\S*", "", line))) or not os.path.exists(paths[-1])


def _write_notes(sandbox: Sandbox, hidden: Hidden, paths: list[str]) -> Iterator[str]:
    for path in reversed(paths):
        if is_within(path, own_paths(sandbox.settings)):
            yield "No command may write to goalgraph's state or config file."
            return
        if sandbox.worktree and not is_within(path, sandbox.all_writable):
            if is_within(path, [sandbox.worktree["common_dir"]]):
                yield _NO_PACKED_REFS if path.endswith("/packed-refs.lock") else _ONLY_THE_BRANCH
                return
            if is_within(path, [sandbox.worktree["checkout"]]):
                yield f"That is the user's checkout, which stays as it is. Work in {sandbox.root}."
                return
        if not is_within(path, [*sandbox.all_writable, "/proc", "/sys"]) and _user_may_write(path):
            grant = _grant_for(sandbox, path)
            if grant:
                first = "" if os.path.exists(grant) else ", once it exists"
                lift = f"Only the user can lift that{first}, by resuming with: allow_write={grant}"
                yield f"The sandbox denied a write to {path}. {lift}"
            else:
                yield f"The sandbox denied a write to {path}. Only the user can name a folder in it: allow_write"
            return
        if is_within(path, sandbox.settings.allow_write):
            # What a command makes beside a hidden path is unreadable until the next command.
            yield from (_store_note(it) for it in hidden.paths if os.path.dirname(it) == os.path.dirname(path))


def _user_may_write(path: str) -> bool:
    """Where the file's own permissions forbid it, no setting helps."""
    existing = next(it for it in (Path(path), *Path(path).parents) if os.path.exists(it))
    return os.access(existing, os.W_OK)


def _grant_for(sandbox: Sandbox, path: str) -> str | None:
    """This is the nearest folder that `allow_write` would accept, and never the whole home folder."""
    private = [*own_paths(sandbox.settings), os.path.realpath(Path.home())]

    def is_acceptable(folder: Path) -> bool:
        return not any(is_within(it, [str(folder)]) for it in private)

    choices = [it for it in (Path(path), *Path(path).parents) if is_acceptable(it)]
    if not choices:
        return None
    return str(next((it for it in choices if os.path.isdir(it)), choices[-1]))
