"""One run of a thread, from taking its lease to giving it back."""

import shutil
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from contextvars import ContextVar
from dataclasses import replace
from typing import Any, NamedTuple, TypedDict

from goalgraph.halt import Halt
from goalgraph.models.meter import Meter
from goalgraph.models.model import Caller
from goalgraph.rules.errors import StorageError
from goalgraph.rules.goal import CheckRun, Effect, Goal, is_live, is_open, stopped
from goalgraph.rules.position import question_of
from goalgraph.rules.questions import Question
from goalgraph.rules.tamper import Change
from goalgraph.rules.thread import Thread, new_thread
from goalgraph.runtime.account import Account, Clock
from goalgraph.runtime.attach import attach, recover
from goalgraph.runtime.control import Event, RunControl
from goalgraph.runtime.live import LiveWriter, entry_for
from goalgraph.runtime.notify import notify
from goalgraph.runtime.options import GraphOptions
from goalgraph.runtime.roles import Roles
from goalgraph.runtime.side_work import SideWork, Written, wording_of
from goalgraph.runtime.watch import Watch
from goalgraph.settings import Settings
from goalgraph.store.database import Database, Lease
from goalgraph.store.journal import Journal
from goalgraph.store.opening import thread_folder
from goalgraph.store.transcript import Entry, Kind, new_id
from goalgraph.tools.event_loop import EventLoop
from goalgraph.tools.tool import PlanState, ToolContext
from goalgraph.tracking.history import History
from goalgraph.tracking.review import Review
from goalgraph.workspace.environment import Uptake, of_this_process, take_up
from goalgraph.workspace.jobs import Jobs
from goalgraph.workspace.sandbox import temp_folder
from goalgraph.workspace.scratch import Scratch

CURRENT_RUN: ContextVar["Run"] = ContextVar("run")
"""Not in the config, which a server streams as JSON."""


class ThreadRef(NamedTuple):
    """Which thread a run holds."""

    thread_id: str
    lease_name: str
    own_checkpointer: bool


class Examination(NamedTuple):
    """What `check` hands to `judge`. It is never stored, so that no run relies on another's checks."""

    changes: Sequence[Change]
    had_jobs: bool


class Surroundings(TypedDict):
    """What the roles are told of the workspace and its instructions."""

    guides: dict[str, str]
    users_guide: str
    git: str


class Run:
    """All that a thread needs while it runs, and that no checkpoint holds."""

    # These are set by `attach`, since the key of the thread's journal is in graph state.
    journal: Journal
    settings: Settings
    watch: Watch
    live: LiveWriter
    history: History
    jobs: Jobs

    def __init__(
        self, options: GraphOptions, database: Database, thread_ref: ThreadRef, lease: Lease, control: RunControl
    ) -> None:
        self.options = options
        self.control = control
        self.thread_id = thread_ref.thread_id
        self.began_at = time.time()
        self.redact = options.redactor()
        self.refinement = SideWork[Written](wording_of)
        self.baseline = SideWork[dict[str, CheckRun]](lambda goal: goal["id"], changes_files=True)
        self.surroundings: dict[str, Surroundings] = {}
        """By goal."""
        self.pages: dict[str, str] = {}
        """The cited sources that were fetched, by URL."""
        self.executor = ThreadPoolExecutor(max_workers=1)
        self.unknown: dict[str, Effect] = {}
        self.examination: Examination | None = None
        self.event_loop = EventLoop()
        self.is_attached = self.is_replay = self.has_breakpoints = False
        self.wants_work = False
        """False while the run's input has been only commands such as `status`."""
        self.question_id: str | None = None
        """The question that the run's input is meant for, until that input is taken."""
        self.environment_uptake: Uptake = "keep"
        self.write_event: Callable[[Event], None] = lambda _: None
        self.latest: tuple[Goal | None, Thread] | None = None
        self._database = database
        self._thread_ref = thread_ref
        self._lease = lease
        self._roles: Roles | None = None
        self._review: Review | None = None
        self._accounts: dict[str, Account] = {}
        self._published: tuple[Goal | None, Question | None, list[str]] | None = None
        self.is_working = False

    def attach(self, thread: Thread | None) -> Thread:
        key = thread["key"] if thread else None
        self.journal, self.settings = attach(self._database, self.options, key, *self._thread_ref)
        if key != self.journal.key:  # a fork has a copy of the original's folder
            self.journal.allowed.clear()
        self._allow(self.journal.allowed.read())
        self.redact = self.options.redactor(self.settings, self.journal.workspace)
        self.folder = thread_folder(self.settings, self.journal.key)
        self.history = History(self.journal.workspace, self.journal.details["git_dirs"], self.folder)
        self.jobs = Jobs(self.folder)
        self.live = LiveWriter(self.journal.live, self.redact)
        self.watch = Watch(self.journal, self._lease, self.control.cancelled, self.live.flush)
        self.is_attached = True
        self.journal.failure_note.clear()
        self.journal.discard(thread["taken"] if thread else ())
        self.unknown = recover(self.journal)
        return (thread or new_thread(self.journal.key)) | {"key": self.journal.key}

    @property
    def roles(self) -> Roles:
        """Raises Refused if the thread cannot work as it is set up."""
        if not self._roles:
            offered = self.control.environment or of_this_process(self.redact)
            if corrected := take_up(self.folder, self.environment_uptake, offered):
                self.tell(f"The thread's environment is updated from this shell: {', '.join(corrected)}.")
            self._roles = Roles(self.options, self.settings, self.journal, self.redact, self.folder)
            self.journal.details["unenforceable"] = self._roles.unenforceable()
            if choice := self._roles.choice:  # or a key that is set later would move the thread to another provider
                self.journal.details["settings"]["ambient"]["model"] = choice.model
            self.journal.save()
        return self._roles

    def get_ready(self, goal: Goal | None) -> None:
        """Raises Refused if this goal cannot be worked on."""
        if self.roles and goal and is_open(goal):
            for limits in (goal, *(share.limits for share in self.account(goal).meter.shares.known)):
                self.journal.refuse_unenforceable(limits)
        if goal:
            self.roles.conceal(goal, self.history.files_of(goal))

    def review(self, goal: Goal) -> Review:
        """The same one for as long as the goal's start stays the same."""
        if not self._review or self._review.baseline is not self.history.baseline(goal):
            self._review = Review(self.history, goal)
        return self._review

    def abandon_side_work(self) -> None:
        self.refinement.abandon()
        self.baseline.abandon()

    def always_allow(self, rule: str) -> None:
        self.journal.allowed.add(rule)
        self._allow([rule])

    def _allow(self, rules: Sequence[str]) -> None:
        self.settings = replace(self.settings, allow=(*self.settings.allow, *rules))

    def resolve_unknown_effects(self) -> None:
        self.journal.discard(list(self.unknown))
        self.unknown = {}

    def account(self, goal: Goal | None) -> Account:
        """Turns outside a goal share an account without limits."""
        goal_id = goal["id"] if goal else ""
        if goal_id not in self._accounts:
            ledger = self.journal.ledger(goal_id)
            self._accounts[goal_id] = Account(Meter(ledger), Clock(ledger))
        return self._accounts[goal_id]

    def caller(self, goal: Goal | None, halt: Halt | None = None) -> Caller:
        """With a halt of its own it is for work beside the step, whose waiting does not stop the clock."""
        (meter, clock), stop = self.account(goal), halt or self.watch.halt

        def back_off(seconds: float, why: str) -> None:
            if halt:
                return stop.sleep(seconds)
            self.tell(why)
            clock.stop()
            stop.sleep(seconds)
            return clock.start()

        caller = Caller(meter, stop, back_off)
        return caller if halt else replace(caller, on_abandoned=self._abandon_text)

    def _abandon_text(self) -> None:
        if self.live.drop_text():
            self.emit("text_reset")

    def inspecting_context(self, role: str, goal: Goal, halt: Halt, scratch: Scratch) -> ToolContext:
        rules = self.history.baseline(goal).ignore_rules
        return replace(self.tool_context(halt), role=role, shell=scratch.shell, ignore_rules=rules)

    def tool_context(self, halt: Halt, plan: PlanState | None = None) -> ToolContext:
        """The worker's."""
        return ToolContext(
            role="worker",
            root=self.journal.workspace,
            folder=self.folder,
            settings=self.settings,
            halt=halt,
            shell=self.roles.shell,
            jobs=self.jobs,
            transcript=self.journal.transcript,
            redact=self.redact,
            event_loop=self.event_loop,
            plan=plan,
            window=self.roles.models["worker"].model.window,
        )

    def emit(self, kind: str, **fields: Any) -> None:
        event = {"type": kind, "thread_id": self.thread_id, **fields}
        self._show_to_other_processes(event)
        self.control.listener(event)
        self.write_event(event)

    def _show_to_other_processes(self, event: Event) -> None:
        if event["type"] == "text":
            self.live.add_text(event["text"])
        elif entry := entry_for(event, self.redact):
            self.journal.transcript.append(entry)
            self.live.set_doing(entry["text"])
        else:
            self.live.set_doing("")

    def record(self, entry: Entry) -> None:
        if entry["kind"] == "assistant":
            self.live.drop_text()
        if self.journal.transcript.append(entry):
            self.emit("entry", entry=entry)

    def tell(self, text: str, kind: Kind = "notice") -> None:
        self.record(Entry(id=new_id(), kind=kind, text=self.redact(text)))

    def publish(self, goal: Goal | None, thread: Thread) -> None:
        """Called with state that is checkpointed, so that other processes never see more than a crash would leave."""
        self.is_working |= bool(goal and goal["running"] and self._published)
        if (news := (goal, question_of(thread["position"]), thread["taken"])) != self._published:
            self.journal.publish(*news)
            self._published = news

    def note_failure(self, failure: Exception) -> None:
        if self.is_attached and isinstance(failure, StorageError | OSError):
            self.journal.failure_note.write(self.redact(f"The run could not go on. Is the disk full? {failure}"))

    def close(self, *, checkpointed: bool) -> None:
        goal, thread = self.latest if checkpointed and self.latest else (None, None)
        if goal and goal["running"]:
            # Else it would look like a crash, which `goalgraph serve` resumes by itself.
            self.is_working = False
            goal = stopped(goal, "active", "The run stopped at a breakpoint.", "breakpoint") | {"running": False}
        with ExitStack() as cleanup:
            cleanup.callback(self._lease.release)
            cleanup.callback(self.executor.shutdown, wait=False)
            if self.is_attached:
                if thread:
                    cleanup.callback(self.publish, goal, thread)
                self._wind_down(cleanup, goal)
        self.write_event = lambda _: None
        if goal and thread and self.is_working and not is_live(goal):
            self._notify(goal, question_of(thread["position"]))

    def _notify(self, goal: Goal, question: Question | None) -> None:
        if self.settings.notify and not notify(self.settings.notify, goal, question):
            self.tell("A notification could not be sent. Check the `notify` setting.")

    def _wind_down(self, cleanup: ExitStack, goal: Goal | None) -> None:
        self.abandon_side_work()
        self.watch.close()
        self.live.close()
        if self._roles:
            self._roles.close()
        for job in self.jobs.all():
            cleanup.callback(self.redact.scrub_growing if job.is_running() else self.redact.scrub, job.log)
        for meter, clock in self._accounts.values():
            cleanup.callback(meter.give_up_all)
            cleanup.callback(clock.stop)
        never_began = not self.latest and not self.journal.transcript.before(None, 1) and not self.journal.goals()
        if never_began or (self.latest and not is_open(goal or self.latest[0]) and not self.jobs.running()):
            shutil.rmtree(temp_folder(self.journal.key), ignore_errors=True)
        if never_began:
            self.journal.delete()
            shutil.rmtree(self.folder, ignore_errors=True)
