"""What is kept of a goal beside its record, since it is large, hidden, or must be stored before the next checkpoint."""

import json
from pathlib import Path
from typing import Any, Literal

from goalgraph.rules.errors import StorageError
from goalgraph.rules.goal import Goal
from goalgraph.workspace.files import write_atomically
from goalgraph.workspace.hiding import Concealed

Name = Literal[
    "concealed",
    "hidden-output",
    "first-runs",
    "check-outputs",
    "changes",
    "surroundings",
    "trial",
    "undo",
    "interrupted",
]


class GoalFiles:
    """JSON files in the thread's folder, which no command can read."""

    def __init__(self, thread_folder: Path, goal: Goal) -> None:
        self._folder = thread_folder
        self._goal = goal

    def read(self, name: Name) -> Any:
        """None if it was never written."""
        try:
            return json.loads(self._file(name).read_bytes())
        except FileNotFoundError:
            return None

    def write(self, name: Name, value: object) -> None:
        write_atomically(self._file(name), json.dumps(value).encode(), 0o600)

    def concealed(self) -> Concealed:
        concealed = Concealed(*(self.read("concealed") or ()))
        if len(concealed.commands) != sum(item["hidden"] for item in self._goal["checklist"]):
            raise StorageError(
                f"This goal's hidden checks are missing from {self._folder}. Restore it, or set the goal again."
            )
        return concealed

    def _file(self, name: Name) -> Path:
        return self._folder / f"{name}-{self._goal['id']}.json"
