"""Whether what a judge cites is something that it looked at."""

import hashlib
import re
from collections.abc import Collection, Sequence
from typing import TYPE_CHECKING, NamedTuple

from goalgraph.rules.goal import Evidence, Item

if TYPE_CHECKING:  # pydantic is too slow to import for `report`
    from goalgraph.rules.submissions import Tick

NO_MATCHES = "No matches."
DIFF_ID = "D1"
"""The diff that the judge is handed. It can be cited, but it is no look of the judge's own."""

_IN_THE_WORKSPACE = ("file", "diff", "listing", "command", "search")
_BEFORE = r"(?:^|[\s`'\"(\[:\uff1a])(?:\./)?"
_AFTER = r"/?(?:$|[\s`'\")\],:;#\uff1a\uff0c\u3002]|\.(?:\s|$))"
_DEMANDS_AN_ABSENCE = re.compile(
    r"\b(no|not|none|nothing|nowhere|never|without|gone|absent|free|zero|remov\w+|delet\w+|drop\w*)\b|n't\b",
    re.IGNORECASE,
)


class Look(NamedTuple):
    """Evidence, and the ids that it goes by in one judgment."""

    evidence: Evidence
    ids: Sequence[str]


class Seen(NamedTuple):
    """What the runtime recorded during one judgment."""

    looks: Sequence[Look]
    transcript: str
    root: str
    flags: Collection[str] = ()
    """The flagged changes that the judge was shown."""


def digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()


def found_nothing(evidence: Evidence) -> bool:
    return evidence["kind"] in ("listing", "search", "call") and evidence["digest"] == digest(NO_MATCHES)


def supporting(tick: "Tick", item: Item, seen: Seen) -> list[Evidence]:
    """The recorded evidence that a tick cites. Of two looks at one thing, the later counts."""
    cited = [look.evidence for look in seen.looks if any(_names(it, look, seen.root) for it in tick.evidence)]
    evidence = list({(it["kind"], it["ref"]): it for it in cited}.values())
    if all(map(found_nothing, evidence)) and not (tick.absence or _DEMANDS_AN_ABSENCE.search(item["text"])):
        evidence = []
    if any(citation.strip().lower().startswith("transcript") for citation in tick.evidence):
        has_looked = any(it.evidence["kind"] in _IN_THE_WORKSPACE and DIFF_ID not in it.ids for it in seen.looks)
        if item["by_reply"] or (item["source"] == "goal" and has_looked):
            evidence.append(Evidence(kind="transcript", ref="transcript", digest=digest(seen.transcript), files={}))
    return evidence


def _names(citation: str, look: Look, root: str) -> bool:
    """Judges decorate what they cite ("read `./app.py:12`"), so a name may stand anywhere, as a whole word."""
    if citation.strip().rstrip("/") == root:
        citation = "."
    names = "|".join(map(re.escape, [look.evidence["ref"], *look.ids]))
    reference = re.compile(f"{_BEFORE}(?:{names}){_AFTER}")
    return any(map(reference.search, (citation, citation.replace(f"{root}/", ""))))
