"""All that the loop keeps of a thread, besides its goal and its messages."""

from typing_extensions import TypedDict

from goalgraph.rules.position import Position, resting

FORMAT = 4
"""The version of all that is stored. `upgrade.py` reads the earlier ones."""


class Thread(TypedDict):
    """The private part of the graph's state."""

    format: int
    key: str
    """Names the thread in the journal. Minted here, so that a thread id reused elsewhere inherits nothing."""
    position: Position
    summary: str
    summary_after: str | None
    """The id of the message that the summary follows."""
    masked_through: str | None
    """The id of the newest message that requests show as a stub."""
    kept: dict[str, int]
    """The calls up to there that stay whole, as the view of a file in use, and how many maskings each has outlasted."""
    spec_after: str | None
    """The id of the message that requests show the spec after; blank for before the goal. None without a spec."""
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
        summary_after=None,
        masked_through=None,
        kept={},
        spec_after=None,
        taken=[],
        snapshot="",
        fingerprint="",
        earlier_states=[],
        changed=False,
        judged_plan="",
    )
