"""The thread that halts a step from outside: for a command in the inbox, a cancellation or `max_time`."""

import threading
from collections.abc import Callable, Sequence

from goalgraph.halt import Halt
from goalgraph.rules.commands import with_orders
from goalgraph.rules.goal import Goal, is_live
from goalgraph.runtime.account import Account
from goalgraph.runtime.control import Cancellation
from goalgraph.store.database import Lease
from goalgraph.store.journal import Journal

_ROUND_SECONDS = 0.1


class Watch:
    def __init__(self, journal: Journal, lease: Lease, cancelled: Cancellation, each_round: Callable[[], None]) -> None:
        self.halt = Halt()
        self.has_message = False
        self.failure: Exception | None = None
        self._journal = journal
        self._lease = lease
        self._cancelled = cancelled
        self._each_round = each_round
        self._followed: tuple[Goal | None, Sequence[str], Account | None] = (None, (), None)
        self._lock = threading.Lock()
        self._closed = threading.Event()
        self._thread = threading.Thread(target=self._keep_watch, daemon=True)
        self._thread.start()

    def follow(self, goal: Goal | None, taken: Sequence[str], account: Account) -> None:
        """A step has dealt with everything up to here, so an earlier halt is spent."""
        with self._lock:
            self._followed, self.has_message = (goal, taken, account), False
            if self.failure:
                raise self.failure
            if self.halt.is_set():
                self.halt = Halt()

    def close(self) -> None:
        self._closed.set()
        self._thread.join()
        self.halt.set()

    def _keep_watch(self) -> None:
        while not self._closed.wait(_ROUND_SECONDS):
            with self._lock:
                try:
                    self._each_round()
                    must_halt = self._must_halt()
                except Exception as failure:
                    self.failure, must_halt = failure, True
                if must_halt:
                    self.halt.set()

    def _must_halt(self) -> bool:
        goal, taken, account = self._followed
        self._lease.confirm()
        items = [item for item in self._journal.inbox() if item.id not in taken]
        for item in items:
            self._cancelled.hear(item)
        orders = [item.order for item in items]
        self.has_message = any(order.verb == "say" for order in orders)
        if self._cancelled.is_set() or any(order.verb == "set" for order in orders):
            return True
        if not (goal and account):
            return False
        account.clock.beat()
        account.meter.limits = goal = with_orders(goal, orders)
        return not is_live(goal) or 0 < (goal["max_time"] or 0) <= account.clock.seconds
