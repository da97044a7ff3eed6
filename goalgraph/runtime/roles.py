"""Each role's model, tools and shell. A run that only applies a command never builds them."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from goalgraph.halt import Halt
from goalgraph.models.defaults import Choice, default_model
from goalgraph.models.role import Role
from goalgraph.redaction import Redactor
from goalgraph.rules.errors import Refused
from goalgraph.rules.goal import Goal, is_open
from goalgraph.runtime.options import GraphOptions, checked_workspace
from goalgraph.settings import ROLE_MODELS, Settings
from goalgraph.store.journal import Journal
from goalgraph.thread_sandbox import sandbox_of
from goalgraph.tools.catalog import CATALOG, Toolset, tools_for
from goalgraph.tracking.goal_files import GoalFiles
from goalgraph.workspace.credentials import is_within
from goalgraph.workspace.hiding import Concealed, refuse_unhideable
from goalgraph.workspace.place import WorkspaceGone, identity_of
from goalgraph.workspace.scratch import Scratch, remove
from goalgraph.workspace.shell import Shell
from goalgraph.worktrees.access import drop_stale_locks, refuse_if_gone
from goalgraph.worktrees.other_refs import OtherRefs

if TYPE_CHECKING:
    from goalgraph.tools.mcp.toolbox import Toolbox

_BUILT_IN_NAMES = ("submit_verdict", "submit_spec", *(row.tool.name for row in CATALOG))


class Roles:
    """Raises Refused if the thread cannot work as it is set up."""

    def __init__(
        self, options: GraphOptions, settings: Settings, journal: Journal, redact: Redactor, folder: Path
    ) -> None:
        if journal.details["python_objects"] and not options.has_python_objects:
            raise Refused("This thread was built on Python objects, so only that program can run it.")
        if worktree := journal.details.get("worktree"):
            refuse_if_gone(worktree, journal.origin)
        if not identity_of(journal.workspace):
            raise Refused(str(WorkspaceGone(journal.workspace)))
        checked_workspace(settings, journal.workspace)
        self.has_own_worker = bool(options.worker or settings.worker_command)
        self.choice: Choice | None = None
        """The model that was chosen because none was set."""
        self.scratch_folder = folder / "scratch"
        remove(self.scratch_folder)  # what a crash left
        self.out_of_sight = threading.Lock()
        """A hidden check holds it, and so does what could see its processes: a refiner's command, a server's call."""
        self._git_dirs, self._has_agent = journal.details["git_dirs"], bool(options.worker)
        self._custom_tools = options.tools
        self._redact = redact
        self._toolbox: Toolbox | None = None
        self._concealed_for: str | None = None
        self.other_refs: OtherRefs | None = None
        if worktree:
            drop_stale_locks(worktree)
            is_granted = is_within(worktree["common_dir"], settings.allow_write)
            is_confined = settings.sandbox and not (is_granted or options.worker or options.tools)
            self.other_refs = OtherRefs(worktree, folder, is_confined=is_confined)
            self._git_dirs = [worktree["common_dir"], f"{worktree['checkout']}/.git"]
        sandbox, self._caches = sandbox_of(journal, settings)
        self.shell = Shell(sandbox)
        """The worker's."""
        helper = self.shell.start()
        try:
            self.models = self._models(options, settings, redact)
            helper.wait_until_ready()
        except BaseException:
            self.close()
            raise

    def _models(self, options: GraphOptions, settings: Settings, redact: Redactor) -> dict[str, Role]:
        named = {role: options.models.get(name) or getattr(settings, name) for role, name in ROLE_MODELS.items()}
        default = named["worker"] or (named["judge"] if self.has_own_worker else None)
        if not default:
            self.choice = default_model(settings)
            default = self.choice.model
        fallback = options.models.get("fallback_model") or settings.fallback_model
        return {role: Role(role, model or default, fallback, settings, redact) for role, model in named.items()}

    def tools(self, role: str, goal: Goal | None) -> Toolset:
        """The servers' tools are among them after `start_servers`."""
        served = self._toolbox.tools if self._toolbox else []
        added = {"worker": [*self._custom_tools, *served], "judge": [tool for tool in served if tool.effect == "reads"]}
        return tools_for(role, self.shell.sandbox.settings, goal, added.get(role, ()))

    def start_servers(self, halt: Halt) -> None:
        """Unless they run. Raises Refused if one cannot; after a halt they go on starting."""
        sandbox = self.shell.sandbox
        tables = sandbox.settings.mcp or {}
        if self.has_own_worker:  # it has its own tools, so only the judge's are needed
            tables = {name: table for name, table in tables.items() if table.get("read_only")}
        if tables and not self._toolbox:
            from goalgraph.tools.mcp.toolbox import Toolbox  # slow to import

            taken = [*_BUILT_IN_NAMES, *(tool.name for tool in self._custom_tools)]
            self._toolbox = Toolbox(tables, sandbox, self._redact, taken, self.out_of_sight)
        if self._toolbox:
            self._toolbox.start(halt)

    def describe_servers(self) -> list[str]:
        return self._toolbox.describe() if self._toolbox else []

    @contextmanager
    def unwatched(self, halt: Halt) -> Iterator[None]:
        """For a hidden check. Meanwhile no command of the refiner's runs, and no sandboxed server."""
        with halt.holding(self.out_of_sight):
            if self._toolbox:
                self._toolbox.stop_watchers()
            yield

    def _end_servers(self) -> None:
        if self._toolbox:
            self._toolbox.close()
            self._toolbox = None

    def scratch(self, *, for_hidden_check: bool = False) -> Scratch:
        return Scratch(self.shell.sandbox, self.scratch_folder, None if for_hidden_check else self._caches.writable)

    def conceal(self, goal: Goal, files: GoalFiles) -> None:
        """From every command that starts from now on. What an ended goal hid stays hidden until the next one."""
        if self._concealed_for == goal["id"]:
            return
        concealed = files.concealed()
        if is_open(goal):
            self.refuse_to_conceal(concealed)
        if concealed != self.shell.sandbox.concealed:
            self._end_servers()
            self.shell.close()
            self.shell = Shell(replace(self.shell.sandbox, concealed=concealed))
            self.shell.start().wait_until_ready()
        self._concealed_for = goal["id"]

    def refuse_to_conceal(self, concealed: Concealed) -> None:
        """Raises Refused if the worker could not be kept from it."""
        sandbox = self.shell.sandbox
        if concealed and not sandbox.settings.sandbox:
            raise Refused("Nothing can be hidden from the worker with sandbox=off. Set sandbox=on, or hide nothing.")
        if concealed and self._has_agent:
            raise Refused("Nothing can be hidden from worker=, which runs outside the sandbox. Use worker_command.")
        reachable = [*sandbox.writable, sandbox.temp, *sandbox.settings.allow_read]
        refuse_unhideable(concealed.paths, sandbox.root, self._git_dirs, reachable)

    def unenforceable(self) -> dict[str, str]:
        if self.has_own_worker:
            return dict.fromkeys(("max_tokens", "max_cost"), "your own worker's requests cannot be metered.")
        return {name: why for model in self.models.values() for name, why in model.unenforceable().items()}

    def close(self) -> None:
        self._end_servers()
        self.shell.close()
