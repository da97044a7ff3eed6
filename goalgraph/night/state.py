"""The night graph's state. It holds little, since where each member stands is in the journal."""

from typing import Annotated, Any, Literal

from langgraph.channels import EphemeralValue
from typing_extensions import TypedDict

from goalgraph.graph.state import GoalInput
from goalgraph.rules.goal import Goal, Status
from goalgraph.rules.usage import Usage


class Input(GoalInput, total=False):
    """A `batch` file, or an `objective` with its `attempts`. With neither, the group goes on where it stood."""

    name: str
    batch: Annotated[str, EphemeralValue]
    jobs: Annotated[int, EphemeralValue]

    attempts: Annotated[int, EphemeralValue]
    attempt_models: Annotated[list[str], EphemeralValue]

    answers: Annotated[dict[str, str], EphemeralValue]
    """For members that wait, by their names."""
    retry: Annotated[bool, EphemeralValue]
    """Whether members that have failed are resumed. They are, unless there are answers."""


class Output(TypedDict, total=False):
    """What a run returns."""

    name: str
    status: Status
    goals: dict[str, Goal]
    usage: Usage
    goal: Annotated[Goal, EphemeralValue]
    """Of attempts: the winner's record, with the spend of all."""


Next = Literal["a job is free", "proven attempts to compare", "at rest"]


class State(Input, Output, total=False):
    """All that the nodes share."""

    next: Annotated[Next, EphemeralValue]


Update = dict[str, Any]
