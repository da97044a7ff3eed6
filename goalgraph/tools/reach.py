"""What a role's tools may read. They run unconfined in our own process, so the sandbox's rules are applied here."""

import os
import re
from dataclasses import replace
from pathlib import Path

from goalgraph.rules.errors import Refused
from goalgraph.tools.tool import ToolContext
from goalgraph.workspace.credentials import Hidden, is_within
from goalgraph.workspace.sandbox import Sandbox, temp_folder

_SYSTEM_FOLDERS = ("/proc", "/sys", "/dev")
"""Our own environment, memory and open files are there."""
_VARIABLE = re.compile(r"\$(?:(TMPDIR|HOME)|\{(TMPDIR|HOME)\})(?=/|$)")
"""No others, since a refusal would show their values."""


def readable(context: ToolContext, path: str) -> Path:
    """The file or folder, with its links resolved, if the role's shell may read it. It need not exist."""
    sandbox = context.shell.sandbox
    named = os.path.join(context.root, _expanded(path, sandbox))
    resolved = os.path.realpath(named)
    if not is_within(resolved, [context.root, os.path.realpath(sandbox.temp)]):
        if is_within(resolved, _SYSTEM_FOLDERS) or is_within(os.path.normpath(named), _SYSTEM_FOLDERS):
            raise Refused(f"{path} is in /proc, /sys or /dev, which only a command can read.")
        _refuse_if_hidden(sandbox, resolved, path)
    if os.path.exists(resolved) and not (os.path.isfile(resolved) or os.path.isdir(resolved)):
        raise Refused(f"There is no file {path}: it is a pipe, a socket or a device.")
    return Path(resolved)


def searchable(context: ToolContext, path: str) -> Path:
    """As `readable`, for all that lies below it too."""
    start, sandbox = readable(context, path), context.shell.sandbox
    if is_within(str(start), [context.root, os.path.realpath(sandbox.temp)]):
        return start
    below = [
        it for it in (*_SYSTEM_FOLDERS, *_hidden(sandbox).paths) if is_within(it.casefold(), [str(start).casefold()])
    ]
    if any(map(os.path.exists, below)):
        raise Refused(f"{path} holds private paths, which a search would reach. Name a narrower folder.")
    return start


def is_temporary(context: ToolContext, file: Path) -> bool:
    """Whether it lies in a scratch copy or a role's `$TMPDIR`, and so goes when its judgment or its run ends."""
    sandbox = context.shell.sandbox
    if file.is_relative_to(context.root):
        return False
    is_own = is_within(str(file), [os.path.realpath(sandbox.root), os.path.realpath(sandbox.temp)])
    return is_own or str(file).startswith(str(temp_folder("")))


def _expanded(path: str, sandbox: Sandbox) -> str:
    if variable := _VARIABLE.match(path):
        folder = sandbox.temp if "TMPDIR" in variable[0] else os.path.expanduser("~")
        return folder + path[variable.end() :]
    return os.path.expanduser(path)


def _hidden(sandbox: Sandbox) -> Hidden:
    """Also with sandbox=off."""
    return replace(sandbox, settings=replace(sandbox.settings, sandbox=True)).hidden()


def _refuse_if_hidden(sandbox: Sandbox, resolved: str, path: str) -> None:
    """Case is ignored, as macOS ignores it."""
    hidden = _hidden(sandbox)
    if is_within(resolved, hidden.exceptions):
        return
    stores = [store for store in hidden.paths if is_within(resolved.casefold(), [store.casefold()])]
    if any(store in sandbox.concealed.paths for store in stores):
        raise Refused(f"{path} is hidden from you for this goal. Do the work without it.")
    if stores:
        lift = f"Only the user can lift that, by resuming with: allow_read={min(stores, key=len)}"
        raise Refused(f"{path} is a private path, which is hidden from you. {lift}")
