"""The refiner's work, which goes on beside the worker's: a parallel branch would hold the worker at every step."""

from collections.abc import Callable
from concurrent.futures import Future
from typing import NamedTuple

from goalgraph.halt import Halt, in_background
from goalgraph.rules.goal import Goal
from goalgraph.rules.submissions import Spec


class Written(NamedTuple):
    """A spec, and the id under which the transcript has shown it."""

    spec: Spec
    entry_id: str


class Refinement:
    """The one spec that a run has in the making."""

    def __init__(self) -> None:
        self._subject: tuple[str, int, int] | None = None
        self._halt = Halt()
        self._future: Future[Written] | None = None

    def start(self, goal: Goal, work: Callable[[Halt], Written]) -> Future[Written]:
        """Unless it is under way for this wording of the goal."""
        if not (future := self.of(goal)):
            self.abandon()
            halt = self._halt = Halt()
            self._subject, self._future = _subject_of(goal), (future := in_background(lambda: work(halt)))
        return future

    def of(self, goal: Goal) -> Future[Written] | None:
        return self._future if self._subject == _subject_of(goal) else None

    def landed(self, goal: Goal) -> Written | None:
        future = self.of(goal)
        return future.result() if future and future.done() and not future.exception() else None

    def abandon(self) -> None:
        self._halt.set()
        self._subject = self._future = None


def _subject_of(goal: Goal) -> tuple[str, int, int]:
    return goal["id"], goal["revision"], len(goal["corrections"])
