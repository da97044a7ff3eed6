"""All that the loop keeps of a thread, besides its goal and its messages."""

from typing_extensions import TypedDict

from goalgraph.rules.position import Position, resting

FORMAT = 3
"""The version of all that is stored. `upgrade.py` reads the earlier ones."""


class Thread(TypedDict):
    """The private part of the graph's state."""

    format: int
    key: str
    """Names the thread in the journal. Minted here, so that a thread id reused elsewhere inherits nothing."""
    position: Position
    summary: str
    masked_through: str | None
    """The id of the newest tool result that requests show as a stub."""
    taken: list[str]
    """The journal's inbox items and intents that this state accounts for; the next step deletes them there."""
    snapshot: str
    """The goal and turn of the last one."""
    fingerprint: str
    earlier_states: list[str]
    """The workspace's fingerprints at the start of the goal's last turns, newest first."""
    changed: bool
    """Whether the last turn left the workspace in a new state."""
    judged_plan: str
    """A digest of the finished todos that were last judged."""


def new_thread(key: str) -> Thread:
    return Thread(
        format=FORMAT,
        key=key,
        position=resting(),
        summary="",
        masked_through=None,
        taken=[],
        snapshot="",
        fingerprint="",
        earlier_states=[],
        changed=False,
        judged_plan="",
    )
