"""Each changed file's diff since the goal began, for the judge. It also covers files that no snapshot holds."""

import os
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from goalgraph.halt import Halt
from goalgraph.rules.goal import Goal
from goalgraph.rules.text import some
from goalgraph.tracking.history import MAX_DIFFED_BYTES, History
from goalgraph.tracking.privacy import private_among
from goalgraph.tracking.scan import content_of
from goalgraph.workspace.files import decode
from goalgraph.workspace.git import run_git

# A line of base64 ends in `=`, and must not pass for a name with no value.
_SETTING = re.compile(
    r"""[ \t]*(?:export[ ]|//[^\s@]{1,200}:|@[\w-]{1,60}:)?["']?([A-Za-z_][\w.-]{0,63})["']?[ ]?(?:=[ ]*[^=\s]|:[ ])"""
)
_START_OF_A_FILE = re.compile(r"^diff --git .*\n.*\n--- .*\n\+\+\+ b/new/(\d+)\n", re.MULTILINE)

Lines = list[str]


def file_diffs(history: History, goal: Goal, paths: Sequence[str], halt: Halt) -> dict[str, str]:
    baseline, private = history.baseline(goal), private_among(history, goal, paths, halt)
    diffs, versions, lost = {}, {}, set()
    for path, old in zip(paths, history.earlier_contents(goal, paths, halt), strict=True):
        location = history.scanner.locate(path)
        size, new = 0, b""
        with suppress(OSError):
            if history.scanner.is_within_reach(location):
                size = os.lstat(location).st_size
                new = content_of(location) if size <= MAX_DIFFED_BYTES else b""
        if max(size, len(old or b"")) > MAX_DIFFED_BYTES:
            diffs[path] = f"{path} is or was over 1 MB, which is too large to diff. Look at it with your tools."
            continue
        before, after = _text(old or b"", halt), _text(new, halt)
        if path in private:
            diffs[path] = _changed_settings(path, before.splitlines(), after.splitlines())
        elif (before or after) and all("\0" in text for text in (before, after) if text):
            diffs[path] = f"{path} is binary: {len(old or b''):,} bytes before, {size:,} now."
        else:
            versions[path] = (before.splitlines(), after.splitlines())
        if old is None and path in baseline.manifest:
            lost.add(path)
    for path, hunks in _hunks(versions, history.snapshots.git_dir, halt).items():
        was = "(its earlier content was not kept)" if path in lost else path
        diffs[path] = f"--- {was}\n+++ {path}\n{hunks}" if hunks else f"{path}: no line has changed."
    return diffs


def _text(data: bytes, halt: Halt) -> str:
    return halt.run(lambda: decode(data).content) if data else ""


def _changed_settings(path: str, before: Lines, after: Lines) -> str:
    matches = map(_SETTING.match, set(before) ^ set(after))
    names = sorted({match[1] for match in matches if match})
    settings = f" Settings that changed: {some(names, 50)}." if names else ""
    return f"{path} has changed. Git ignores it, so its content is not shown.{settings}"


def _hunks(versions: Mapping[str, tuple[Lines, Lines]], private_folder: Path, halt: Halt) -> dict[str, str]:
    """One run of git compares them all, as numbered files in two folders."""
    if not versions:
        return {}
    with TemporaryDirectory(dir=private_folder) as folder:
        for side, name in enumerate(("old", "new")):
            Path(folder, name).mkdir()
            for number, lines in enumerate(versions.values()):
                text = "".join(f"{line}\n" for line in lines[side])
                Path(folder, name, str(number)).write_bytes(text.encode(errors="replace"))
        patch = run_git("diff", "--no-index", "--text", "old", "new", cwd=folder, accept=(0, 1), halt=halt)
    parts = _START_OF_A_FILE.split(patch.decode())
    hunks = dict(zip(parts[1::2], parts[2::2], strict=True))
    return {path: hunks.get(str(number), "").rstrip("\n") for number, path in enumerate(versions)}
