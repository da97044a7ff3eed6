"""What the command line, the chat and the page can do with threads. LangGraph is imported only to run one."""

import shutil
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, TypedDict

from goalgraph.rules.errors import Refused
from goalgraph.rules.goal import Goal
from goalgraph.service.models import checked_choice, models_in, remember_model, unenforceable_with
from goalgraph.service.steering import Listener, Steering
from goalgraph.settings import resolve
from goalgraph.store.journal import Journal
from goalgraph.store.live import Live, nothing_live
from goalgraph.store.opening import thread_folder

if TYPE_CHECKING:
    from goalgraph.tracking.rollback import Restored

__all__ = ["Listener", "Service", "WaitingMessage"]


class WaitingMessage(TypedDict):
    """What the user has said, and the worker has not been given yet. Its transcript entry will have this id."""

    id: str
    text: str
    at: float


class Service(Steering):
    """Besides finding and steering threads, it shows their work, takes it back, and sets their models."""

    def live(self, journal: Journal) -> Live:
        """What is happening now, and is not in the transcript yet. A crash leaves its last words behind."""
        live = journal.live.read()
        return live if live == nothing_live() or journal.is_running() else nothing_live()

    def waiting_messages(self, journal: Journal) -> list[WaitingMessage]:
        said = [item for item in journal.inbox() if item.order.verb == "say" and not journal.transcript.get(item.id)]
        return [WaitingMessage(id=item.id, text=item.order.text, at=item.at) for item in said]

    def picture(self, journal: Journal, entry_id: str, number: int) -> tuple[bytes, str]:
        """With its media type. `number` is its index in the entry's `pictures`, from 0."""
        entry = journal.transcript.get(entry_id)
        ids = entry.get("pictures", []) if entry else []
        if not 0 <= number < len(ids):
            raise Refused("There is no such picture.")
        return journal.pictures.read(ids[number])

    def report(self, journal: Journal, goal: Goal) -> str:
        return self._stored(journal).report(goal)

    def diff(self, journal: Journal, goal: Goal, *, binary: bool = False, turn: int | None = None) -> bytes:
        return self._stored(journal).diff(goal, binary=binary, turn=turn)

    def roll_back(
        self, journal: Journal, goal: Goal, turn: str, *, force: bool = False, dry_run: bool = False
    ) -> "Restored":
        with self._holding(journal):
            return self._stored(journal).roll_back(goal, turn, force=force, dry_run=dry_run)

    def delete(self, journal: Journal) -> str:
        """Everything that goalgraph holds of the thread, and its worktree. Returns what became of its branch."""
        from goalgraph.store.checkpointer import checkpointer_on, own_agent_thread
        from goalgraph.workspace.sandbox import temp_folder
        from goalgraph.worktrees.removing import remove_worktree

        with self._holding(journal):
            self._stored(journal).jobs.kill()
            note = remove_worktree(journal, self.settings)
            if journal.details["own_checkpointer"]:
                checkpointer_on(self.database).delete_thread(journal.thread_id)
            for same in Journal.select(self.database, "thread_id = ?", journal.thread_id):
                if same.details["own_checkpointer"] == journal.details["own_checkpointer"]:
                    self._stored(same).jobs.kill()
                    checkpointer_on(self.database).delete_thread(own_agent_thread(same.key))
                    for folder in (thread_folder(self.settings, same.key), temp_folder(same.key)):
                        shutil.rmtree(folder, ignore_errors=True)
                    same.delete()
        return note

    def discard_refused(self, thread_id: str) -> None:
        """A new thread whose goal was refused in its worktree, which would keep the files that caused that."""
        journal = self.lookup(thread_id)
        if not (journal and "worktree" in journal.details and journal.details["own_checkpointer"]):
            return
        goal, _, running = journal.view()
        if goal and goal["status"] == "cleared" and not (running or goal["usage"]["requests"] or goal["turns_used"]):
            self.delete(journal)

    def models_of(self, journal: Journal | None, *, with_own_flags: bool = False) -> dict[str, str | None]:
        """By setting: those that a new thread would get, or that this one goes on with by its own settings."""
        if not journal:
            return models_in(self.settings)
        return models_in(resolve(self.given if with_own_flags else {}, journal.reloaded().details["settings"])[0])

    def set_model(self, journal: Journal, model: str, role: str = "model") -> None:
        """For the thread's later runs. A role without a model of its own follows the worker's."""
        choice = checked_choice(model, role)
        with self._holding(journal):
            remember_model(journal, choice)

    def with_model(self, model: str, role: str = "model") -> "Service":
        """Raises Refused for a model that cannot be used, as far as that is known without a request."""
        choice = checked_choice(model, role)
        unenforceable_with(self.settings, choice)
        return Service(self.given | choice)

    def try_model(self, model: str | None = None) -> None:
        """One tiny request to it, or to the model that a new thread would get. Raises Refused with the cause."""
        from goalgraph.models.trial import try_model

        settings = replace(self.settings, **checked_choice(model, "model")) if model else self.settings
        try_model(models_in(settings)["model"], settings)

    def unmatched_globs(self, folder: str, globs: Sequence[str]) -> list[str]:
        """Those that would protect no file in this folder. Raises Refused for what a goal would refuse."""
        from goalgraph.service.globs import unmatched_globs

        return unmatched_globs(self.settings, folder, globs)
