"""What a run is doing at this moment, for other processes to show. None of it has to outlast the run."""

import json
from contextlib import suppress
from pathlib import Path
from typing import TypedDict


class Live(TypedDict):
    """What is not in the transcript yet."""

    text: str
    """The worker's reply, as far as it has been streamed."""
    doing: str
    """A line such as the check that is running."""


def nothing_live() -> Live:
    return Live(text="", doing="")


class LiveFile:
    """It exists only while there is something to show."""

    def __init__(self, thread_folder: Path) -> None:
        self._file = thread_folder / "live"

    def read(self) -> Live:
        try:
            live: Live = json.loads(self._file.read_bytes())
        except (OSError, ValueError):
            return nothing_live()
        return live

    def write(self, live: Live) -> None:
        with suppress(OSError):  # no run should fail for its display
            if live == nothing_live():
                self._file.unlink()
            else:
                draft = self._file.with_suffix(".new")
                draft.write_text(json.dumps(live))
                draft.replace(self._file)
