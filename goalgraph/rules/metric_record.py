"""A number to improve, as the goal record holds it."""

from typing import Literal

from typing_extensions import TypedDict

Direction = Literal["minimize", "maximize"]
Stream = Literal["stdout", "stderr"]


class Try(TypedDict):
    """One turn's changes, measured and then kept or undone."""

    turn: int
    value: float | None
    """None if the command gave none, or the try was never measured."""
    runs: list[float]
    kept: bool
    new_best: bool
    note: str
    """What the worker says it tried."""
    reason: str


class Metric(TypedDict):
    """A number to improve."""

    command: str
    direction: Direction
    target: float | None
    baseline: float | None
    """None until it is measured."""
    spread: float
    """How far apart the baseline's runs were."""
    best: float | None
    """The value of the kept files."""
    runs: list[float]
    """Their latest runs."""
    tries: list[Try]
    unit: str
    """The baseline's. Every value is in it."""
    stream: Stream | None
    """Where the command prints its number."""
    outputs: list[str]
    """Files of the project that every run of the command writes anew."""
    snapshot: str
    """The one that the next try starts from."""
    state: str
    """The fingerprint of the files that `best` was measured on."""
    news: str
    """What the worker has not been told yet."""
    verdict: str
    """The judge's last reason. The goal's `last_reason` is replaced after each try, judged or not."""
    briefed: int
    """How many tries the worker's briefing lists. Its messages hold the later ones."""
