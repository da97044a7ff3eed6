"""The `allow` rules that the user has added to one thread, by answering `always`."""

from pathlib import Path


class AllowedRules:
    """A text file with one rule a line, so that a rule can be taken back with an editor."""

    def __init__(self, thread_folder: Path) -> None:
        self._file = thread_folder / "allowed"

    def read(self) -> list[str]:
        try:
            lines = self._file.read_text(encoding="utf-8", errors="replace").split("\n")
        except FileNotFoundError:
            return []
        return [line for line in lines if line.strip()]

    def add(self, rule: str) -> None:
        """All or nothing: half a rule could allow more than the whole."""
        draft = self._file.with_suffix(".new")
        draft.write_text("".join(f"{it}\n" for it in dict.fromkeys([*self.read(), rule])), encoding="utf-8")
        draft.replace(self._file)

    def clear(self) -> None:
        self._file.unlink(missing_ok=True)
