"""A file's text, and the way back to bytes in the form that it was saved in."""

import codecs
import re
from contextlib import suppress
from typing import NamedTuple

from goalgraph.rules.errors import Refused
from goalgraph.tools.reading import as_text

STRAY_BYTE = re.compile("[\udc80-\udcff]")
"""How a byte that is not valid in the file's encoding is carried through an edit."""
_KEEPING_BYTES = "surrogateescape"
_MARK = "\N{ZERO WIDTH NO-BREAK SPACE}"


class TextFile(NamedTuple):
    """The content is without the byte-order mark, and the encoding is one that adds none."""

    content: str = ""
    encoding: str = "utf-8"
    has_mark: bool = False

    def encode(self, content: str, path: str) -> bytes:
        """Other content in this file's form. Raises Refused if the encoding cannot hold it."""
        marked = _MARK + content.removeprefix(_MARK) if self.has_mark else content
        try:
            return marked.encode(self.encoding, _KEEPING_BYTES)
        except UnicodeEncodeError as problem:
            character = problem.object[problem.start]
            raise Refused(
                f"{path} is in {self.encoding}, which has no {character!r} (U+{ord(character):04X}). Use an escape or "
                f"another character, or first convert the file with `iconv -f {self.encoding} -t utf-8`. If that is "
                "not its encoding, read it with `encoding`."
            ) from None

    def gives_back(self, data: bytes) -> bool:
        """Whether its content encodes to these very bytes."""
        with suppress(Refused):
            return self.encode(self.content, "") == data
        return False


def text_file(data: bytes, encoding: str) -> TextFile | None:
    """None for a binary file. Without an `encoding`, it is guessed as `read` guesses it."""
    text = as_text(data, encoding)
    if not text:
        return None
    exact = _without_mark(codecs.lookup(text.encoding).name, data)
    try:
        content = data.decode(exact, _KEEPING_BYTES)
    except UnicodeError:
        content = data.decode(exact, "replace")
    return TextFile(content.removeprefix(_MARK), exact, content.startswith(_MARK))


def _without_mark(encoding: str, data: bytes) -> str:
    if encoding in ("utf-16", "utf-32"):
        return f"{encoding}-be" if data.startswith((codecs.BOM_UTF16_BE, codecs.BOM_UTF32_BE)) else f"{encoding}-le"
    return encoding.removesuffix("-sig")
