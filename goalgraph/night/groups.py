"""What the surfaces can do with groups. LangGraph is imported only to run one."""

import hashlib
import os
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from threading import Event
from typing import Any

from goalgraph.halt import in_background
from goalgraph.rules import describe_groups
from goalgraph.rules.commands import Order
from goalgraph.rules.errors import GoalError, Refused, ThreadBusy
from goalgraph.rules.goal import Goal, is_live, is_open
from goalgraph.rules.groups import (
    GroupView,
    clear_for,
    is_abandoned,
    is_waiting,
    limits_of,
    member_named,
    not_yet_begun,
)
from goalgraph.rules.limits import LIMITS, NO_LIMITS, with_limits
from goalgraph.rules.text import some
from goalgraph.service import Listener, Service
from goalgraph.store.groups import StoredGroup
from goalgraph.store.journal import Journal, View

Listed = tuple[Journal, View]

_STOP_PATIENCE = 5.0


def batch_name(path: str, workspace: str) -> str:
    """A batch is its file's path and its workspace."""
    stem = re.sub(r"\W+", "-", Path(path).stem).strip("-")[:20] or "batch"
    return f"{stem}-{hashlib.sha256(os.fsencode(f'{path}{os.pathsep}{workspace}')).hexdigest()[:6]}"


def _real(path: str) -> str:
    return os.path.realpath(os.path.expanduser(path))


class Groups:
    """The groups of one database."""

    def __init__(self, service: Service) -> None:
        self._service = service
        self._database = service.database
        self._at_rest: dict[str, object] = {}
        """The stamp of each group when it was last found to have nothing to do."""

    def lookup(self, name: str | None) -> StoredGroup | None:
        """By its name or its batch file; without either, the group of this folder's latest thread."""
        if name is None:
            return next((it for journal in self._service.here()[:1] for it in StoredGroup.around(journal)), None)
        if self._service.lookup(name):
            return None
        names = [name]
        if name.isprintable() and name.strip():
            names += [batch_name(_real(name), folder) for folder in self._service.folders_here()]
        return next(filter(None, (StoredGroup.named(self._database, it) for it in names)), None)

    def not_begun(self, thread_id: str) -> Goal | None:
        """The record of a member that is to have this thread and has none, such as a queued or a skipped one."""
        if self._service.lookup(thread_id):
            return None
        around = [it for it in StoredGroup.all(self._database) if thread_id.startswith(f"{it.name}-")]
        records = (goal for stored in around for goal in not_yet_begun(stored.view()))
        return next((goal for goal in records if goal["thread_id"] == thread_id), None)

    def is_a_name(self, word: str) -> bool:
        """Of a thread or a group."""
        return bool(self._service.lookup(word) or StoredGroup.named(self._database, word))

    def gathered(self, threads: Sequence[Listed]) -> list[tuple[StoredGroup | None, list[Listed]]]:
        """A group's threads together, where the first of them stood."""
        outermost = StoredGroup.outermost_by_key(self._database)
        lots: dict[tuple[bool, str], list[Listed]] = {}
        for journal, view in threads:
            is_member = journal.key in outermost
            lots.setdefault((is_member, outermost.get(journal.key, journal.key)), []).append((journal, view))
        return [
            (StoredGroup(self._database, name) if is_group else None, lot) for (is_group, name), lot in lots.items()
        ]

    def name_of_batch(self, file: str) -> str:
        return batch_name(_real(file), self._service.folders_here()[0])

    def asking(self, stored: StoredGroup) -> list[str]:
        """The members that an answer to the whole group is for. Raises Refused unless all ask the same."""
        view = stored.view()
        waiting = {name: goal for name, goal in view.records.items() if is_waiting(goal)}
        if not waiting:
            raise Refused(f"No goal of {stored.name} waits for an answer. Go on with: goalgraph resume {stored.name}")
        is_one_spec = view.group["kind"] == "attempts" and all(goal["awaiting_review"] for goal in waiting.values())
        if len(waiting) > 1 and not is_one_spec:
            raise Refused(f"Name the thread: {some([goal['thread_id'] for goal in waiting.values()])} all wait.")
        return list(waiting)

    def leave_answer(self, stored: StoredGroup, names: Sequence[str], text: str) -> None:
        """For these members, while another process runs the group. That goes on with them once a job is free."""
        if not text.strip():
            raise Refused("The answer is empty.")
        for member in (member_named(stored.read(), name) for name in names):
            if attempts := stored.attempts_of(member):
                self.leave_answer(attempts, self.asking(attempts), text)
            elif journal := stored.journal_of(member):
                journal.post(Order("say", self._service.redactor(journal)(text)))

    def run(
        self, given: Mapping[str, Any], listener: Listener = lambda _: None, cancelled: Event | None = None
    ) -> GroupView:
        """Run the night graph on this input until the group rests."""
        from goalgraph.graph.launch import CONTROL
        from goalgraph.night.graph import compile_night_graph
        from goalgraph.runtime.control import Cancellation, RunControl
        from goalgraph.runtime.options import GraphOptions

        graph = compile_night_graph(GraphOptions.of(self._service.given))
        control = RunControl(listener, Cancellation(cancelled), brings_environment=self._service.brings_environment)
        state = graph.invoke(given, {"configurable": {CONTROL: control}})
        return StoredGroup(self._database, state["name"]).view()._replace(running=False)

    def abandoned(self) -> list[StoredGroup]:
        """Those that should be running and are not, as after a crash or an answer. A batch runs its own attempts."""
        found = []
        for name, stamp in StoredGroup.stamps(self._database).items():
            stored = StoredGroup(self._database, name)
            if self._at_rest.get(name) == stamp or stored.is_running():
                continue
            view = stored.view()
            if not (view.group["python_objects"] or view.group["batch"]) and is_abandoned(view):
                found.append(stored)
            elif not (view.running or any(map(is_live, view.records.values()))):
                self._at_rest[name] = stamp
        return found

    def stop(self, stored: StoredGroup, verb: str) -> None:
        """`pause` or `clear` every member, and start no other."""
        if stored.read()["stop"] == "cleared":
            raise Refused(f"Cannot {verb}: {stored.name} is cleared.")
        with stored.changing() as group:
            group["stop"] = "paused" if verb == "pause" else "cleared"
        self.stop_members(stored, stored.view())
        if lease := self._database.take_lease(stored.lease_name, _STOP_PATIENCE):
            lease.release()

    def stop_members(self, stored: StoredGroup, view: GroupView) -> bool:
        """Those that a pause, a clear or a winner has left nothing to do. Returns whether there were any."""
        group = view.group
        if group["winner"]:
            order = clear_for(group["winner"])
        elif group["stop"] in ("paused", "cleared"):
            order = Order("pause" if group["stop"] == "paused" else "clear")
        else:
            return False
        is_due = is_live if order.verb == "pause" else is_open
        due = [member["thread_id"] for member in group["members"] if is_due(view.records[member["name"]])]
        for ordering in [in_background(partial(self._order, name, order)) for name in due]:
            ordering.result()
        return bool(due)

    def put_losers_away(self, stored: StoredGroup) -> None:
        """One that was at rest when another won has yet to take its order, and may have jobs."""
        for journal in stored.journals() if stored.read()["winner"] else ():
            if journal.inbox() and journal.is_on_its_groups_goal() and not journal.is_running():
                with suppress(Refused):
                    self._service.with_threads_own_settings().run(journal.thread_id, {})

    def clear_retired(self, stored: StoredGroup) -> None:
        """Their branches stay."""
        for name in stored.read()["retired"]:
            self._order(name, Order("clear", "Its table in the batch file has changed."))

    def _order(self, name: str, order: Order) -> None:
        with suppress(Refused):  # it has ended, or has not begun
            if attempts := StoredGroup.named(self._database, name):
                self.stop(attempts, order.verb)
            elif (journal := self._service.lookup(name)) and journal.is_on_its_groups_goal():
                self._service.control(journal, order)

    def set_limits(self, stored: StoredGroup, changes: Mapping[str, Any]) -> None:
        limits, named = with_limits(NO_LIMITS, changes), {key.replace("-", "_") for key in changes}
        with stored.changing() as group:
            group["own_limits"] |= {name: limits[name] for name in LIMITS if name in named}
            for journal in stored.journals():
                if journal.is_on_its_groups_goal():
                    journal.refuse_unenforceable(limits_of(group))

    def refuse_if_nothing_began(self, stored: StoredGroup, view: GroupView) -> None:
        """Then the call itself was wrong, as with a missing key, and nothing is kept of it."""
        reasons = [member["refusal"] for member in view.group["members"] if member["refusal"]]
        has_begun = view.usage["requests"] or any(journal.is_on_its_groups_goal() for journal in stored.journals())
        if reasons and not (has_begun or view.group["batch"]):
            self._delete_parts(stored)
            raise Refused(reasons[0])

    def report(self, stored: StoredGroup) -> str:
        view = stored.view()
        winner = view.group["winner"]
        proofs = {}
        for member in view.group["members"]:
            if winner not in (None, member["name"]):
                continue
            if attempts := stored.attempts_of(member):
                proofs[member["name"]] = self.report(attempts)
            elif (journal := stored.journal_of(member)) and stored.look_at(member).goal:
                proofs[member["name"]] = self._service.report(journal, view.records[member["name"]])
        return describe_groups.report(view, proofs, [] if view.group["batch"] else stored.moved_refs())

    def delete(self, stored: StoredGroup) -> list[str]:
        """With all of its threads. Returns what the user should know, such as the branches that are kept."""
        lease = self._database.take_lease(stored.lease_name)
        try:
            if not lease or any(journal.is_running() for journal in stored.journals()):
                raise ThreadBusy(f"{stored.name} is running. Pause it first.")
            if (batch := stored.read()["batch"]) and StoredGroup.named(self._database, batch):
                raise Refused(f"{stored.name} is a goal of the batch {batch}. Delete that, or single attempts.")
            return self._delete_parts(stored)
        finally:
            if lease:
                lease.release()

    def _delete_parts(self, stored: StoredGroup) -> list[str]:
        with stored.changing() as group:
            group["stop"] = "cleared"  # should this be cut short, nobody takes it up again
        notes = [self._service.delete(journal) for journal in stored.journals()]
        for other in StoredGroup.all(self._database):
            with suppress(GoalError):
                if other.read()["batch"] == stored.name:
                    other.delete()
        stored.delete()
        return list(filter(None, notes))
