"""Where a thread stands between two steps: all that the loop needs besides the goal and the messages."""

from typing import Any, Literal, NotRequired

from typing_extensions import TypedDict

from goalgraph.rules.goal import Limit, Option

TurnKind = Literal["user", "continuation", "verify"]

SAME_RESULTS = 5
"""One call that gives the same result this many times running ends the turn."""


class Question(TypedDict):
    kind: Literal["judge", "worker", "review", "call", "check", "effects", "tool"]
    question: str
    options: list[Option]
    subject: str
    """What an approval is for."""


class Turn(TypedDict):
    kind: TurnKind
    ended: bool
    steps: int
    acted: bool
    """Whether the worker called a tool."""
    last_result: str
    repeats: int
    interjected: bool
    """Whether the user spoke while it ran."""
    claimed: bool
    blocked: bool
    last_chance: Limit | None
    """The limit for which it was ended early, so that the rest pays for a judgment."""
    unanswered: NotRequired[Question]
    """The question that `verify` has set aside."""


class Sleep(TypedDict):
    until: float
    jobs: list[str]


class Dialogue(TypedDict):
    """Between a custom tool that interrupts and the user."""

    asked: Any
    answers: list[Any]


class Thread(TypedDict):
    key: str
    """Names the thread in the journal. Minted here, so that a thread id reused elsewhere inherits nothing."""
    turn: Turn | None
    question: Question | None
    asked_at: float
    answers: dict[str, bool]
    """Approvals and denials that the call they are for has not used yet."""
    dialogue: Dialogue | None
    sleep: Sleep | None
    pause_after_verify: bool
    summary: str
    masked_through: str | None
    """The id of the newest tool result that requests show as a stub."""
    taken: list[str]
    """The journal's letters and intents that this state accounts for; the next step deletes them there."""
    snapshot: str
    """The goal and turn of the last one."""
    fingerprint: str
    changed: bool
    """Whether the last turn changed the workspace."""
    judged_plan: str


def new_thread(key: str) -> Thread:
    return Thread(
        key=key,
        turn=None,
        question=None,
        asked_at=0.0,
        answers={},
        dialogue=None,
        sleep=None,
        pause_after_verify=False,
        summary="",
        masked_through=None,
        taken=[],
        snapshot="",
        fingerprint="",
        changed=False,
        judged_plan="",
    )


def new_turn(kind: TurnKind) -> Turn:
    return Turn(
        kind=kind,
        ended=kind == "verify",
        steps=0,
        acted=False,
        last_result="",
        repeats=0,
        interjected=False,
        claimed=False,
        blocked=False,
        last_chance=None,
    )


def is_a_models(question: Question | None) -> bool:
    """As opposed to an approval, which the runtime asks for again whenever it is needed."""
    return question is not None and question["kind"] in ("judge", "worker")


def after_result(turn: Turn, call_and_result: str) -> Turn:
    repeats = turn["repeats"] + 1 if call_and_result == turn["last_result"] else 1
    return turn | {"acted": True, "last_result": call_and_result, "repeats": repeats}


def is_overlong(turn: Turn, max_steps: int) -> bool:
    return 0 < max_steps <= turn["steps"] or turn["repeats"] >= SAME_RESULTS
