"""The sources that a text cites, and the part of a source that bears on a claim."""

import re
from collections.abc import Iterable

from goalgraph.rules.goal import Item, is_decided_by_check

PROSE = (".md", ".mdx", ".rst", ".txt", ".adoc", ".org", ".tex", ".bib", ".html", ".csv")

_SPEAKS_OF_SOURCES = re.compile(r"\bcit(e[sd]?|ing|ations?)\b|\bbibliograph|\bsources\b|\bsourced\b", re.IGNORECASE)
_URL = re.compile(r"""https?://(?:[^\s<>"'`()\[\]{}]|\([^\s()]*\))+""")
_FOOTNOTE = re.compile(r"\s*(?:[-*] )?(\[\^?\w+\])|\s*(\d+)\. ")
_WORD = re.compile(r"\w{4,}|\d+")
_CLAIM_CHARS = 300
_PASSAGE_CHARS = 600


def is_about_sources(item: Item) -> bool:
    """The refiner marks such an item. Where none has run, its words must tell."""
    if item["waived"] or is_decided_by_check(item):
        return False
    return item["about_sources"] or bool(_SPEAKS_OF_SOURCES.search(item["text"]))


def citations_in(texts: Iterable[str]) -> dict[str, str]:
    """Each URL, with the words that it is cited for."""
    found: dict[str, str] = {}
    for text in texts:
        for url in _URL.finditer(text):
            address = url[0].rstrip(".,;:!?*_")
            if address not in found:
                found[address] = _claim_at(text, url.start(), url.end())
    return found


def passages_for(claim: str, page: str, how_many: int) -> str:
    """The page's start, and the parts that share the most words with the claim."""
    parts = [page[start : start + _PASSAGE_CHARS] for start in range(0, len(page), _PASSAGE_CHARS)]
    words = set(_WORD.findall(_URL.sub("", claim).lower()))
    best = sorted(range(1, len(parts)), key=lambda place: -len(words.intersection(_WORD.findall(parts[place].lower()))))
    chosen = sorted([0, *best[: how_many - 1]]) if parts else []
    return "".join(("" if place - 1 in (-1, *chosen) else " […] ") + parts[place] for place in chosen)


def _claim_at(text: str, start: int, end: int) -> str:
    """In a list of references, the claim is where the entry's mark first stands."""
    line_start = text.rfind("\n", 0, start) + 1
    entry = text[max(line_start, start - _CLAIM_CHARS) : end]
    footnote = _FOOTNOTE.match(entry)
    mark = footnote and (footnote[1] or f"[{footnote[2]}]")
    place = text.find(mark, 0, line_start) if mark else -1
    if mark and place >= 0:
        return f"{text[max(0, place - _CLAIM_CHARS) : place + len(mark)]}\n{entry}"
    return text[max(0, start - _CLAIM_CHARS) : end]
