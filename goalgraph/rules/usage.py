"""What a goal has used, as its record holds it."""

from typing_extensions import TypedDict


class Spend(TypedDict):
    requests: int
    input_tokens: int
    cached_tokens: int
    output_tokens: int
    reasoning_tokens: int
    cost: float | None
    """None where no price is known."""
    unknown_requests: int


class Usage(Spend):
    active_seconds: float
    by_role: dict[str, Spend]


def no_spend() -> Spend:
    return Spend(
        requests=0, input_tokens=0, cached_tokens=0, output_tokens=0, reasoning_tokens=0, cost=None, unknown_requests=0
    )
