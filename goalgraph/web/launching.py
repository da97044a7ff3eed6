"""Starting work from a form. What goes wrong in the first moments is refused, so that the form is still there."""

import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future, wait
from contextlib import contextmanager, suppress
from functools import partial

from goalgraph.night.groups import Groups
from goalgraph.rules.errors import Refused
from goalgraph.rules.goal import Goal, is_open
from goalgraph.rules.groups import has_failed
from goalgraph.service import Service
from goalgraph.store.groups import StoredGroup
from goalgraph.store.journal import Journal
from goalgraph.store.transcript import new_id
from goalgraph.web.reading import FieldRefused
from goalgraph.web.runs import Runs
from goalgraph.web.showing import Json

_PREPARING_SECONDS = 15
_FOR_A_FORM = {
    " `resume` runs it again, or another --setup.": "",
    "Add --worktree.": "Tick “Work in a git worktree”.",
    ": give minimize or maximize.": ".",
}
"""In place of advice that is meant for a shell."""
_FIELDS_BY_WORDS = {
    "cannot be measured": "measure",
    "The setup `": "setup",
    "target ": "target",
    "hide names": "hide",
    "copy names": "copied",
    "Set `price`": "price",
    "attempt_models": "attempt_models",
    "attempts must": "attempts",
    "jobs must": "jobs",
    "git repository": "workspace",
    "worktree": "worktree",
}
"""Where the form should lead after a run's own refusal, since most of these fields are folded away."""


def start_thread(service: Service, runs: Runs, given: Json) -> str:
    thread_id = new_id()[:8]

    def discard() -> None:
        if journal := service.lookup(thread_id):
            service.delete(journal)

    with _refusing_at_a_field(discard):
        run = runs.start(partial(service.run, thread_id, given))
        if _ends_unprepared(run, service, lambda: [service.find(thread_id)]):
            goal = service.find(thread_id).view().goal
            if goal and goal["stop_cause"] == "setup":
                raise Refused(goal["stop_reason"])
    return thread_id


def start_attempts(service: Service, runs: Runs, given: Json) -> str:
    name = new_id()[:8]
    return _start_group(service, runs, name, given | {"name": name})


def start_batch(service: Service, runs: Runs, file: str, given: Json) -> str:
    return _start_group(service, runs, Groups(service).name_of_batch(file), given | {"batch": file})


def _start_group(service: Service, runs: Runs, name: str, given: Json) -> str:
    """Nothing is discarded of a batch that has run before, or that has got as far as a request."""
    groups, stored = Groups(service), StoredGroup(service.database, name)
    is_new = not StoredGroup.named(service.database, name)

    def is_untouched() -> bool:
        return is_new and not stored.view().usage["requests"]

    with _refusing_at_a_field(lambda: is_untouched() and groups.delete(stored)):
        run = runs.start_group(partial(groups.run, given))
        if _ends_unprepared(run, service, stored.journals) and is_untouched():
            _refuse_if_all_failed(list(stored.view().records.values()))
    return name


@contextmanager
def _refusing_at_a_field(discard: Callable[[], object]) -> Iterator[None]:
    try:
        yield
    except Refused as refusal:
        with suppress(Refused):
            discard()
        cause = str(refusal)
        field = next((field for words, field in _FIELDS_BY_WORDS.items() if words in cause.partition("\n")[0]), "")
        for advice, replacement in _FOR_A_FORM.items():
            cause = cause.replace(advice, replacement)
        raise FieldRefused(field, cause.strip()) from None


def _ends_unprepared(run: Future[object], service: Service, threads: Callable[[], list[Journal]]) -> bool:
    """Waits until one thread has its worktree and its number, or the run ends. Raises what ended it."""
    deadline = time.monotonic() + _PREPARING_SECONDS
    while not run.done() and time.monotonic() < deadline:
        if any(_is_prepared(journal, bool(service.settings.setup)) for journal in threads()):
            return False
        wait([run], 0.05)
    if not run.done():
        return False
    run.result()
    return True


def _is_prepared(journal: Journal, has_setup: bool) -> bool:
    goal, worktree = journal.view().goal, journal.details.get("worktree")
    if not (goal and is_open(goal)) or (has_setup and worktree and not worktree["setup"]):
        return False
    return not (goal["metric"] and goal["metric"]["baseline"] is None)


def _refuse_if_all_failed(goals: list[Goal]) -> None:
    if all(map(has_failed, goals)):
        raise Refused(goals[0]["stop_reason"] or "Nothing could be started.")
