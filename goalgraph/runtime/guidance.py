"""What every role is told besides the goal: where it works, and the user's and the project's instructions."""

import os
import platform
import posixpath
import stat
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from goalgraph.halt import Halt
from goalgraph.models.messages import Call
from goalgraph.prompts import render
from goalgraph.rules.errors import Refused
from goalgraph.rules.goal import Goal
from goalgraph.rules.text import clip, one_line, storable
from goalgraph.runtime.run import Run, Surroundings
from goalgraph.tools.reach import readable
from goalgraph.workspace.guides import guide_in, guides_down_to, inside_the_project, users_guide
from goalgraph.workspace.output import Output

_MOST_CHARS = 40_000
"""Of one guide. In a small window they all get less."""
_GIT_STATUS = "git -c core.fsmonitor=false --no-optional-locks status --porcelain --branch 2>/dev/null"
_GIT_SECONDS = 3


class Guidance(NamedTuple):
    setting: str
    """The date, the system, the folder, git's state and the sandbox."""
    instructions: str
    guides: dict[str, str]


def guidance_for(run: Run, goal: Goal | None, role: str) -> Guidance:
    found = surroundings(run, goal)
    most_chars = _most_chars(run, role) // max(1, len(found["guides"]))
    setting = render(
        "setting",
        date=time.strftime("%Y-%m-%d"),
        system="macOS" if platform.system() == "Darwin" else platform.system(),
        is_root=os.geteuid() == 0,
        folder=run.journal.workspace,
        git=found["git"],
        settings=run.settings,
        role="agent" if role == "worker" and run.options.worker else role,
    )
    if role == "worker" and (worktree := run.journal.details.get("worktree")):
        setting += "\n" + render("worktree", worktree=worktree, has_metric=bool(goal and goal["metric"]))
    own = clip(found["users_guide"], _most_chars(run, role))
    instructions = "\n\n".join(filter(None, [own, run.settings.instructions]))
    return Guidance(setting, instructions, {path: clip(text, most_chars) for path, text in found["guides"].items()})


def surroundings(run: Run, goal: Goal | None) -> Surroundings:
    """As they were when the goal began, or outside a goal when this run did. The first call is before any effect."""
    key = goal["id"] if goal else ""
    if key not in run.surroundings:
        files = run.history.files_of(goal) if goal else None
        found = files.read("surroundings") if files else None
        if found is None:
            texts = guides_down_to(run.journal.workspace, lambda path: _as_it_is(run, path))
            guides = {path: run.redact(text) for path, text in texts.items()}
            git = _git_state(run, with_changes=bool(goal))
            found = Surroundings(guides=guides, users_guide=run.redact(users_guide()), git=git)
            if files:
                files.write("surroundings", found)
        run.surroundings[key] = found
    return run.surroundings[key]


def subfolder_guides(run: Run, goal: Goal | None, files: Iterable[str], role: str) -> dict[str, str]:
    """Those of the folders between the workspace and these files, as they were when the goal began."""
    root = run.journal.workspace
    parents = {Path(os.path.realpath(it)) for it in {os.path.dirname(os.path.join(root, file)) for file in files}}
    inner = [it.relative_to(root) for it in parents if it.is_relative_to(root)]
    folders = {str(folder) for it in inner for folder in (it, *it.parents)} - {"."}

    def content_of(path: str) -> bytes | None:
        return _at_the_start(run, goal, path) if goal else _as_it_is(run, path)

    found = filter(None, (guide_in(folder, content_of) for folder in sorted(folders)))
    return {storable(path): clip(run.redact(text), _most_chars(run, role) // 2) for path, text in found}


def guides_with_reads(run: Run, goal: Goal, role: str, given: Iterable[str] = ()) -> Callable[[Call], list[str]]:
    """For one refinement or judgment: the subfolders' guides that come with a call, as data and once each."""
    told = set(given)

    def notes_on(call: Call) -> list[str]:
        file = call.arguments.get("path") if call.name == "read" else None
        guides = subfolder_guides(run, goal, [file], role) if isinstance(file, str) else {}
        notes = [render("subfolder_guide", path=path, text=text) for path, text in guides.items() if path not in told]
        told.update(guides)
        return notes

    return notes_on


def _as_it_is(run: Run, path: str) -> bytes | None:
    """Only what `read` would open: a repository of dotfiles has the user's credentials inside it."""
    content = inside_the_project(run.journal.workspace, path)
    with suppress(Refused):
        if content and readable(run.tool_context(Halt()), f"./{path}"):
            return content
    return None


def _at_the_start(run: Run, goal: Goal, path: str) -> bytes | None:
    """A guide is often a link to another."""
    found = run.history.baseline(goal).manifest.get(path)
    [content] = run.history.earlier_contents(goal, [path], Halt())
    if found and content and stat.S_ISLNK(found.mode):
        target = posixpath.normpath(posixpath.join(posixpath.dirname(path), os.fsdecode(content)))
        [content] = run.history.earlier_contents(goal, [target], Halt())
    return content


def _most_chars(run: Run, role: str) -> int:
    return min(_MOST_CHARS, run.roles.models[role].model.window // 2)


def _git_state(run: Run, *, with_changes: bool) -> str:
    """In the sandbox, since a repository's config can make git start programs.

    Outside a goal each message and approval asks anew, so a count of changes would break the provider's cache.
    """
    if not run.journal.details["git_dirs"]:
        return "no git repository"
    output = Output()
    code, _ = run.roles.shell.run(f"{_GIT_STATUS} | sed -n '1p;$='", _GIT_SECONDS, run.watch.halt, output)
    run.watch.halt.check()
    branch, _, lines = output.text(run.redact).strip().partition("\n")
    if code != 0 or not lines.isdecimal():
        return "a git repository"
    branch = one_line(branch.removeprefix("## "))
    if not with_changes:
        return f"git branch {branch.removeprefix('No commits yet on ').partition('...')[0]}"
    state = "clean" if lines == "1" else f"with {int(lines) - 1} uncommitted or untracked paths"
    return f"git branch {branch}, {state} at the start"
