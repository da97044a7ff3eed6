"""Keeping the user's secrets out of a worktree's commits. A name proves nothing: `test.key` may be part of the work."""

import os
from functools import cached_property
from pathlib import Path

from goalgraph.redaction import Redactor
from goalgraph.redaction.known import secrets_in_file
from goalgraph.redaction.shapes import without_shaped_secrets
from goalgraph.workspace.credentials import text_of
from goalgraph.workspace.files import file_digest
from goalgraph.workspace.secret_files import SecretFiles
from goalgraph.worktrees.git import Git
from goalgraph.worktrees.staging import is_secret

_PERSONAL = (".env", ".env.local")
"""A secret in one of these is real, wherever it came from."""


class Leaks:
    """The files of a worktree that would bring its branch a secret which this commit does not hold."""

    def __init__(self, git: Git, commit: str, checkout: str) -> None:
        self._git = git
        self._commit = commit
        self._users_files = SecretFiles(checkout, ())
        self._redact = Redactor((), self._users_files)

    def __contains__(self, path: str) -> bool:
        location = f"{self._git.work_tree}/{path}"
        if os.path.islink(location) or not (text := text_of(location)):
            return False
        is_a_twin = self._is_a_twin(location)
        if not (self._holds_a_secret(path, text) or is_a_twin):
            return False
        if self._git.run("hash-object", "--no-filters", "--", location) in self._blobs:
            return False
        old = set(self._git.run("cat-file", "blob", f"{self._commit}:{path}", accept=(0, 128)).splitlines())
        return is_a_twin or self._holds_a_secret(path, "\n".join(it for it in text.splitlines() if it not in old))

    def _holds_a_secret(self, path: str, text: str) -> bool:
        if not is_secret(path):
            return self._redact.known_values(text) != text
        if Path(path).name in _PERSONAL and any(secrets_in_file(text)):
            return True
        unshaped = without_shaped_secrets(text)  # a private key that is not the user's is a test's
        return self._redact.finds_secret_in(text) or self._redact(unshaped) != unshaped

    def _is_a_twin(self, location: str) -> bool:
        """Of a secret file of the user's. Some, such as Rails' `master.key`, show no sign of what they hold."""
        return is_secret(location) and file_digest(location) in map(file_digest, self._users_files.paths())

    @cached_property
    def _blobs(self) -> set[str]:
        return set(self._git.names("ls-tree", "-rz", "--format=%(objectname)", self._commit))
