"""The pictures that the worker was shown, kept for the people who review its work."""

import base64
import hashlib
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from goalgraph.rules.errors import Refused

_MEDIA_TYPES = ("image/png", "image/jpeg", "image/gif", "image/webp")
"""No SVG, which can hold a script."""


class Pictures:
    """Each is a file that is named after its content, so one that is read again takes no more room."""

    def __init__(self, thread_folder: Path) -> None:
        self._folder = thread_folder / "pictures"

    def keep(self, blocks: Iterable[Mapping[str, Any]]) -> list[str]:
        """The ids of those that hold a picture's data, and not only its address."""
        ids = []
        for block in blocks:
            if block.get("base64") and block.get("mime_type") in _MEDIA_TYPES:
                with suppress(ValueError):  # a user's tool can return anything
                    ids.append(self._keep(base64.b64decode(block["base64"]), block["mime_type"]))
        return ids

    def read(self, picture_id: str) -> tuple[bytes, str]:
        """With its media type."""
        if re.fullmatch(r"\w+\.\w+", picture_id):
            with suppress(FileNotFoundError):
                return (self._folder / picture_id).read_bytes(), f"image/{picture_id.partition('.')[2]}"
        raise Refused("That picture is no longer stored.")

    def _keep(self, data: bytes, media_type: str) -> str:
        file = self._folder / f"{hashlib.sha256(data).hexdigest()[:24]}.{media_type.removeprefix('image/')}"
        if not file.exists():
            self._folder.mkdir(exist_ok=True)
            draft = file.with_suffix(".new")
            draft.write_bytes(data)
            draft.replace(file)
        return file.name
