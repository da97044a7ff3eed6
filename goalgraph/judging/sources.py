"""A sample of the work's cited sources, drawn and fetched by the runtime, so that no model chooses it."""

import re
import secrets
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

from goalgraph.rules.citations import PROSE, citations_in, is_about_sources, passages_for
from goalgraph.rules.errors import Refused
from goalgraph.rules.evidence import digest
from goalgraph.rules.goal import Evidence, Goal
from goalgraph.rules.tamper import Change
from goalgraph.runtime.step import Step
from goalgraph.tools.reading import as_text
from goalgraph.tools.web import fetch, has_web
from goalgraph.tracking.history import MAX_DIFFED_BYTES
from goalgraph.workspace.files import inside

_SAMPLE = 5
_PASSAGES = 5
_MAX_FILES = 200


class Source(NamedTuple):
    url: str
    claim: str
    text: str
    """What bears on the claim, or why there is nothing."""
    evidence: list[Evidence]


class Sample(NamedTuple):
    sources: list[Source]
    cited: int


def sample_sources(step: Step, goal: Goal, changes: Sequence[Change]) -> Sample | None:
    """None unless an item is about cited sources."""
    if not any(map(is_about_sources, goal["checklist"])):
        return None
    cited = step.halt.run(lambda: citations_in(map(step.run.redact, _texts(step, goal, changes))))
    drawn = secrets.SystemRandom().sample(sorted(cited), min(_SAMPLE, len(cited)))
    return Sample([_fetched(step, url, cited[url]) for url in drawn], len(cited))


def _texts(step: Step, goal: Goal, changes: Sequence[Change]) -> Iterator[str]:
    """The reply, and the files that the goal names or changed. Beside prose, a lock file's URLs do not count."""
    yield goal["last_reply"]
    words = re.findall(r"[\w./-]*\w", " ".join([goal["text"], *(item["text"] for item in goal["checklist"])]))
    history = step.run.history
    named = [word for word in words if word in history.scanner.last and word not in history.scanner.following.private]
    paths = list(dict.fromkeys([*named, *(change.path for change in step.run.review(goal).of_the_work(changes))]))
    for path in ([it for it in paths if it.lower().endswith(PROSE)] or paths)[:_MAX_FILES]:
        with suppress(OSError, Refused):
            file = inside(history.scanner.root, path)
            if file.stat().st_size <= MAX_DIFFED_BYTES and (text := as_text(file.read_bytes())):
                yield text.content


def _fetched(step: Step, url: str, claim: str) -> Source:
    if not has_web(step.settings):
        return Source(url, claim, "Not fetched: the web tools are off.", [])
    try:
        page = step.run.pages[url] = step.run.pages.get(url) or step.run.redact(fetch(step.settings, step.halt, url))
    except Refused as refusal:
        return Source(url, claim, str(refusal), [])
    evidence = Evidence(kind="web", ref=url, digest=digest(page), files={})
    return Source(url, claim, passages_for(claim, page, _PASSAGES), [evidence])
