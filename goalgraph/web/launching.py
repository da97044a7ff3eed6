"""Starting work from a form. What goes wrong in the first moments is refused, so that the form is still there."""

import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future, wait
from contextlib import contextmanager, suppress
from functools import partial

from goalgraph.night.groups import Groups
from goalgraph.rules.errors import Refused
from goalgraph.rules.goal import Goal, is_open
from goalgraph.service import Service
from goalgraph.store.groups import StoredGroup
from goalgraph.store.journal import Journal
from goalgraph.store.transcript import new_id
from goalgraph.web.reading import FieldRefused
from goalgraph.web.runs import Runs
from goalgraph.web.showing import Json

_PREPARING_SECONDS = 15
_ADVICE_FOR_A_SHELL = " `resume` runs it again, or another --setup."
_FIELDS_BY_WORDS = {
    "cannot be measured": "measure",
    "The setup `": "setup",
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
            _refuse_if_no_setup_worked([service.find(thread_id).view().goal])
    return thread_id


def start_attempts(service: Service, runs: Runs, given: Json) -> str:
    groups, stored = Groups(service), StoredGroup(service.database, new_id()[:8])
    with _refusing_at_a_field(lambda: groups.delete(stored)):
        run = runs.start_group(partial(groups.run, given | {"name": stored.name}))
        if _ends_unprepared(run, service, stored.journals):
            _refuse_if_no_setup_worked(list(stored.view().records.values()))
    return stored.name


def start_batch(service: Service, runs: Runs, file: str, given: Json) -> str:
    """It may have run before, so nothing of it is discarded."""
    groups = Groups(service)
    stored = StoredGroup(service.database, groups.name_of_batch(file))
    with _refusing_at_a_field(lambda: None):
        _ends_unprepared(runs.start_group(partial(groups.run, given | {"batch": file})), service, stored.journals)
    return stored.name


@contextmanager
def _refusing_at_a_field(discard: Callable[[], object]) -> Iterator[None]:
    try:
        yield
    except Refused as refusal:
        with suppress(Refused):
            discard()
        first_line = str(refusal).partition("\n")[0]
        for words, field in _FIELDS_BY_WORDS.items():
            if words in first_line:
                raise FieldRefused(field, str(refusal)) from None
        raise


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


def _refuse_if_no_setup_worked(goals: list[Goal | None]) -> None:
    reasons = [goal["stop_reason"] or "" for goal in goals if goal and goal["stop_cause"] == "setup"]
    if len(reasons) == len(goals):
        raise Refused(reasons[0].replace(_ADVICE_FOR_A_SHELL, ""))
