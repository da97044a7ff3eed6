"""The goal record: plain JSON, the same in graph state, events and `--json`."""

from collections.abc import Sequence
from typing import Any, Literal

from typing_extensions import TypedDict

from goalgraph.rules.errors import Refused
from goalgraph.rules.metric_record import Metric
from goalgraph.rules.summaries import Summary
from goalgraph.rules.usage import Usage, no_spend

MAX_TEXT_BYTES = 100_000

Status = Literal[
    "active", "waiting_user", "blocked", "paused", "capped", "error", "achieved", "cleared", "queued", "skipped"
]
"""The last two are of a batch's goal that has no thread yet."""
Limit = Literal["max_turns", "max_tokens", "max_cost", "max_time"]
StopCause = (
    Limit
    | Literal["judge_failed", "idle", "stalled", "provider", "cancelled", "breakpoint", "storage", "workspace", "setup"]
)


class Evidence(TypedDict):
    kind: Literal["check", "file", "diff", "listing", "command", "search", "web", "call", "transcript", "measurement"]
    ref: str
    digest: str
    files: dict[str, str]
    """The files it rests on, each with its SHA-256."""


class CheckRun(TypedDict):
    """How one run of a check ended."""

    code: int | None
    """None if it timed out."""
    tests: Summary | None
    last_line: str


class Item(TypedDict):
    text: str
    source: Literal["user", "refiner", "goal"]
    check: str | None
    check_approved: bool
    check_runs: bool
    """False while a refiner's check exits 126 or 127, which leaves the item to the judge."""
    hidden: bool
    """A hidden check's command and output are never in this record, so `check` is None."""
    measured: bool
    """It is the item of the goal's number, which the runtime decides by measuring."""
    before: CheckRun | None
    """The check's baseline: its run before the work."""
    after: CheckRun | None
    """Its latest run."""
    failed_on: str | None
    """The fingerprint of the files on which it failed, until it has passed."""
    most_passed: int
    dispute: str | None
    """Why the judge has set a refiner's check aside."""
    by_reply: bool
    about_sources: bool
    done: bool
    waived: bool
    reason: str
    output: str
    """The end of a failing check's output."""
    evidence: list[Evidence]
    best_progress: float | None


class Flag(TypedDict):
    """A suspect change: to a file, or to the tests that a check runs."""

    path: str
    """The file, or `check N`."""
    change: Literal["added", "changed", "deleted"]
    why: str
    digest: str
    accepted: str | None
    """The judge's reason for accepting it."""


class Option(TypedDict):
    label: str
    description: str


class Todo(TypedDict):
    id: int
    text: str
    done: bool


class Decision(TypedDict):
    """A question that was left to the worker, and its reply."""

    question: str
    options: list[Option]
    at: float
    choice: str | None


class Effect(TypedDict):
    """A call that may have had side effects, and whose result was lost."""

    id: str
    tool: str
    arguments: dict[str, Any]
    time: float


class Blocker(TypedDict):
    reason: str
    turn: int
    reports: int


class Limits(TypedDict):
    max_turns: int | None
    max_tokens: int | None
    max_cost: float | None
    max_time: float | None


class Goal(Limits):
    id: str
    thread_id: str
    revision: int
    text: str
    created_at: float
    worktree: str | None
    """The folder in which it is worked on, if that is not the user's."""
    branch: str | None

    spec: str | None
    refinement: Literal["pending", "late", "done", "failed"]
    awaiting_review: bool
    corrections: list[str]
    checklist: list[Item]
    baseline: Literal["pending", "done", "skipped"]
    metric: Metric | None
    todos: list[Todo]
    judge_when: Literal["every_turn", "on_claim"]

    protect: list[str]
    watch: list[str]
    """The refiner's globs."""
    waived_paths: list[str]
    tampered: list[str]
    flagged: list[Flag]

    status: Status
    phase: Literal["working", "verifying", "waiting"]
    running: bool
    stop_cause: StopCause | None
    stop_reason: str | None
    capped_at: float | None
    """The value of the limit that stopped the goal."""
    capped_by: str | None
    """The batch or the attempts whose shared limit it was, if not the goal's own."""

    turns_used: int
    last_reply: str
    """The worker's closing words in its last turn."""
    last_reason: str | None
    last_question: str | None
    last_question_options: list[Option]
    last_question_at: float | None
    decisions: list[Decision]
    blocker: Blocker | None
    judge_parse_failures: int
    last_done_count: int
    best_done_count: int
    idle_rounds: int
    stall_rounds: int
    churn_rounds: int
    churn_calls: int
    """The worker's model calls since the last progress."""
    measured_rounds: int
    """The turns that only a measure has shown progress in, since the last new tick."""
    unknown_effects: list[Effect]
    usage: Usage


def new_item(text: str, source: Literal["user", "refiner", "goal"], check: str | None = None) -> Item:
    return Item(
        text=text,
        source=source,
        check=check,
        check_approved=source == "user",
        check_runs=True,
        hidden=False,
        measured=False,
        before=None,
        after=None,
        failed_on=None,
        most_passed=0,
        dispute=None,
        by_reply=False,
        about_sources=False,
        done=False,
        waived=False,
        reason="",
        output="",
        evidence=[],
        best_progress=None,
    )


def check_item(command: str) -> Item:
    return new_item(f"`{command}` passes", "user", command)


def hidden_item(number: int) -> Item:
    return new_item(f"Hidden check {number} passes", "user") | {"hidden": True}


def checked_text(text: str) -> str:
    if not text.strip():
        raise Refused("The goal's text is empty.")
    if (size := len(text.encode(errors="replace"))) > MAX_TEXT_BYTES:
        raise Refused(f"The goal's text is {size:,} bytes and the limit is 100 kB. Put the details in a file.")
    return text


def new_goal(
    text: str,
    *,
    id: str,
    thread_id: str,
    now: float,
    limits: Limits,
    checks: Sequence[str] = (),
    hidden_checks: int = 0,
    criteria: Sequence[str] = (),
    protect: Sequence[str] = (),
    judge_when: Literal["every_turn", "on_claim"] = "every_turn",
) -> Goal:
    return {
        "id": id,
        "thread_id": thread_id,
        "revision": 1,
        "text": checked_text(text),
        "created_at": now,
        "worktree": None,
        "branch": None,
        "spec": None,
        "refinement": "pending",
        "awaiting_review": False,
        "corrections": [],
        "checklist": [
            *(check_item(check) for check in checks),
            *(hidden_item(number + 1) for number in range(hidden_checks)),
            *(new_item(criterion, "user") for criterion in criteria),
        ],
        "baseline": "skipped",
        "metric": None,
        "todos": [],
        "judge_when": judge_when,
        "protect": list(protect),
        "watch": [],
        "waived_paths": [],
        "tampered": [],
        "flagged": [],
        "status": "active",
        "phase": "working",
        "running": False,
        "stop_cause": None,
        "stop_reason": None,
        "capped_at": None,
        "capped_by": None,
        **limits,
        "turns_used": 0,
        "last_reply": "",
        "last_reason": None,
        "last_question": None,
        "last_question_options": [],
        "last_question_at": None,
        "decisions": [],
        "blocker": None,
        "judge_parse_failures": 0,
        "last_done_count": 0,
        "best_done_count": 0,
        "idle_rounds": 0,
        "stall_rounds": 0,
        "churn_rounds": 0,
        "churn_calls": 0,
        "measured_rounds": 0,
        "unknown_effects": [],
        "usage": {**no_spend(), "active_seconds": 0.0, "by_role": {}},
    }


def has_check(item: Item) -> bool:
    return bool(item["check"] or item["hidden"] or item["measured"])


def is_decided_by_check(item: Item) -> bool:
    return has_check(item) and item["check_runs"] and not item["dispute"]


def is_open(goal: Goal | None) -> bool:
    return goal is not None and goal["status"] not in ("achieved", "cleared")


def is_live(goal: Goal) -> bool:
    """Whether the loop should go on with it."""
    return goal["status"] == "active" and goal["stop_cause"] is None


def open_items(goal: Goal) -> list[tuple[int, Item]]:
    return [(number, item) for number, item in enumerate(goal["checklist"], 1) if not (item["done"] or item["waived"])]


def tally(goal: Goal) -> tuple[int, int, int]:
    """How many items are proven, how many are waived, and how many there are."""
    items = goal["checklist"]
    return sum(it["done"] and not it["waived"] for it in items), sum(it["waived"] for it in items), len(items)


def stopped(goal: Goal, status: Status, reason: str | None, cause: StopCause | None = None) -> Goal:
    return goal | {"status": status, "stop_cause": cause, "stop_reason": reason}
