"""Catching a judge's command that reaches out of its copy to change a file's mode, which Landlock cannot stop."""

import os
import re
import stat
from contextlib import suppress
from typing import Any

from goalgraph.halt import Halted
from goalgraph.judging.scratch_tools import with_function
from goalgraph.rules.goal import Goal
from goalgraph.rules.text import some, storable
from goalgraph.runtime.snapshots import Grace
from goalgraph.runtime.step import Step
from goalgraph.tools.tool import Result, Tool, ToolContext
from goalgraph.tracking.scan import Manifest

_SETS_A_MODE = re.compile(rb"chmod|setfacl|copymode|copystat|set_?permissions", re.IGNORECASE)
_SCRIPT_BYTES = 100_000


class ModeGuard:
    """It looks only while a command runs, so that what the user does during the rest of a judgment stays."""

    def __init__(self, step: Step, goal: Goal) -> None:
        self.complaints: list[str] = []
        self._history = step.run.history
        self._goal = goal

    def around(self, bash: Tool) -> Tool:
        def guarded(context: ToolContext, **arguments: Any) -> Result | str:
            before = self._history.scan(self._goal, context.halt)
            try:
                return bash.function(context, **arguments)
            finally:
                with suppress(Halted):
                    self._review(arguments["command"], before, self._history.scan(self._goal, Grace(context.halt)))

        return with_function(bash, guarded)

    def _review(self, command: str, before: Manifest, after: Manifest) -> None:
        changed = []
        for path, found in after.items():
            old = before.get(path)
            if old and old.mode != found.mode and old.stamp[1:3] == found.stamp[1:3] and stat.S_ISREG(old.mode):
                changed.append(path)
        if not changed:
            return
        names = storable(some(changed))
        if not self._may_set_modes(command):
            self.complaints.append(f"The mode of {names} changed while its command ran, and was left as it is.")
            return
        for path in changed:
            os.chmod(self._history.scanner.locate(path), stat.S_IMODE(before[path].mode))
        self.complaints.append(f"It changed the mode of {names}, which was put back.")

    def _may_set_modes(self, command: str) -> bool:
        """By its own words, or those of a script that it names. Otherwise the change may well be the user's."""
        texts = [command.encode(errors="replace")]
        for word in [*re.findall(r"[\w./-]+", command), *(["Makefile"] if "make" in command.split() else [])]:
            location = os.path.join(self._history.scanner.root, word)
            if os.path.isfile(location):
                with suppress(OSError), open(location, "rb") as script:
                    texts.append(script.read(_SCRIPT_BYTES))
        return any(_SETS_A_MODE.search(text) for text in texts if b"\0" not in text)
