"""Work that goes on beside the worker's steps: a parallel branch would hold the worker at every one."""

from collections.abc import Callable, Hashable
from concurrent.futures import Future, wait
from typing import Generic, NamedTuple, TypeVar

from goalgraph.halt import Halt, in_background
from goalgraph.rules.goal import Goal
from goalgraph.rules.submissions import Spec

T = TypeVar("T")


class Written(NamedTuple):
    """A spec, and the id under which the transcript has shown it."""

    spec: Spec
    entry_id: str


class SideWork(Generic[T]):
    """The one piece of such work that a run has under way, for as long as the goal gives the same subject."""

    def __init__(self, subject_of: Callable[[Goal], Hashable], *, changes_files: bool = False) -> None:
        """Work that `changes_files` is waited for when it is abandoned."""
        self._subject_of = subject_of
        self._changes_files = changes_files
        self._subject: Hashable = None
        self._halt = Halt()
        self._future: Future[T] | None = None

    def start(self, goal: Goal, work: Callable[[Halt], T]) -> Future[T]:
        """Unless it is under way."""
        if not (future := self.of(goal)):
            self.abandon()
            halt = self._halt = Halt()
            self._subject, self._future = self._subject_of(goal), (future := in_background(lambda: work(halt)))
        return future

    def of(self, goal: Goal) -> Future[T] | None:
        return self._future if self._subject == self._subject_of(goal) else None

    def landed(self, goal: Goal) -> T | None:
        future = self.of(goal)
        return future.result() if future and future.done() and not future.exception() else None

    def abandon(self) -> None:
        self._halt.set()
        if self._future and self._changes_files:
            wait([self._future])
        self._subject = self._future = None


def wording_of(goal: Goal) -> Hashable:
    return goal["id"], goal["revision"], len(goal["corrections"])
