"""The texts that the runtime puts in place of something else. None may ever be written into a file."""

import re

from goalgraph.rules.errors import Refused

SECRET = "[key removed by goalgraph]"
UNREADABLE = "\N{REPLACEMENT CHARACTER}"
"""Stands for a byte that is not valid in its file's encoding."""
SECRET_IN_A_CHECK = (
    "A check is stored and shown to the models, and this one holds a secret. Have it read a variable that `pass_env` "
    "names, or a file."
)

_MARKERS = re.compile(
    "|".join(
        [
            re.escape(SECRET),
            r"\[… [\d,]+ (?:characters|bytes) left out …\]",
            r'\[old result masked(?:; read "call:[\w.]+" to see it)?\]',
            r"\[(?:Lines|Pages|Cells) \d+-\d+ of \d+\.(?: Go on with offset=\d+\.)?\]",
            r"\[Line \d+ of \d+, characters \d+-\d+ of \d+\.",
            r'\[The output was long; read "call:[\w.]+" to page [\w ]+\.\]',
            r"\[Not plain UTF-8: read as [\w-]+\.",
            r"\[cut off by the length limit\]",
        ]
    )
)


def refuse_new_markers(text: str, before: str = "") -> None:
    """Raises Refused if `text` has a marker that `before`, which it replaces, does not hold as its own text."""
    for marker in dict.fromkeys(_MARKERS.findall(text)):
        if text.count(marker) <= before.count(marker):
            continue
        if marker == SECRET:
            advice = "Leave those lines alone and `edit` the others, or have a command read the value from its file."
        else:
            advice = "Read the real text again, or use `edit` on the part that you want to change."
        raise Refused(f"{marker} is not the real text, but stands for something that you were not shown. {advice}")
