"""Looking at a thread and its workspace without running it: the commands that are answered at once."""

from functools import cached_property
from typing import TYPE_CHECKING

from goalgraph.halt import Halt
from goalgraph.redaction import Redactor
from goalgraph.rules import commands, describe
from goalgraph.rules.commands import Order
from goalgraph.rules.errors import Refused
from goalgraph.rules.goal import Goal
from goalgraph.rules.questions import Question
from goalgraph.rules.report import HiddenCheck, code_block, report
from goalgraph.rules.text import clip
from goalgraph.settings import Settings
from goalgraph.store.journal import Journal
from goalgraph.store.opening import thread_folder
from goalgraph.workspace.secret_files import patch_without_secrets

if TYPE_CHECKING:
    from goalgraph.tracking.history import History
    from goalgraph.tracking.rollback import Restored
    from goalgraph.workspace.jobs import Jobs

_MAX_DIFF_CHARS = 30_000


class StoredThread:
    """A thread's journal and folder. The workspace's modules are imported only when used, since `status` needs none."""

    def __init__(self, journal: Journal, settings: Settings, history: "History | None" = None) -> None:
        """A run passes its own `history`, which knows the latest snapshot."""
        self._journal = journal
        self._folder = thread_folder(settings, journal.key)
        self._history = history

    @cached_property
    def history(self) -> "History":
        from goalgraph.tracking.history import History

        return self._history or History(self._journal.workspace, self._journal.details["git_dirs"], self._folder)

    @cached_property
    def jobs(self) -> "Jobs":
        from goalgraph.workspace.jobs import Jobs

        return Jobs(self._folder)

    def answer(self, order: Order, goal: Goal | None, question: Question | None, redact: Redactor) -> str:
        """The reply to `status`, `help`, `diff`, `report` or `rollback`. For the last, the caller holds the lease."""
        commands.refuse_if_impossible(order, goal)
        return redact(self._reply(order, goal, question, redact))

    def _reply(self, order: Order, goal: Goal | None, question: Question | None, redact: Redactor) -> str:
        match order.verb:
            case "help":
                return commands.show_help()
            case "report" if goal:
                return self.report(goal).rstrip()
            case "diff" if goal:
                return self._diff_in_words(goal, redact)
            case "rollback" if goal:
                words = order.text.split()
                turn = next(word for word in words if not word.startswith("--"))
                restored = self.roll_back(goal, turn, force="--force" in words, dry_run="--dry-run" in words)
                return restored.in_words("/goal rollback")
        return describe.status(goal, question, shell=False)

    def report(self, goal: Goal) -> str:
        from goalgraph.tracking.diffs import changed_files

        files = self.history.files_of(goal)
        outputs = files.read("hidden-output") or {}
        hidden = [HiddenCheck(command, outputs.get(command, "")) for command in files.concealed().commands]
        changes = [change[:2] for change in changed_files(self.history, goal, Halt())]
        return report(goal, changes, hidden, self._journal.moved_refs())

    def roll_back(self, goal: Goal, turn: str, *, force: bool = False, dry_run: bool = False) -> "Restored":
        from goalgraph.tracking.rollback import roll_back

        if self.jobs.running() and not dry_run:
            raise Refused("A background job of this thread may be writing files. Wait for it, or clear the goal.")
        return roll_back(self.history, goal, turn, force=force, dry_run=dry_run)

    def diff(self, goal: Goal, *, binary: bool, turn: int | None = None) -> bytes:
        from goalgraph.tracking.diffs import goal_diff

        return goal_diff(self.history, goal, Halt(), binary=binary, turn=turn)

    def _diff_in_words(self, goal: Goal, redact: Redactor) -> str:
        patch = patch_without_secrets(self.diff(goal, binary=False).decode(errors="replace"), redact)
        if not patch:
            return "No changes."
        shown = code_block(clip(patch, _MAX_DIFF_CHARS), "diff")
        if len(patch) > _MAX_DIFF_CHARS:
            shown += f"\nFor all of it: goalgraph diff {self._journal.thread_id}"
        return shown
