"""A group: the attempts at one goal, or the goals of a batch. Each member is a thread, and all share one budget."""

from collections.abc import Mapping
from graphlib import TopologicalSorter
from typing import Any, Literal, NamedTuple

from typing_extensions import TypedDict

from goalgraph.rules.commands import Order
from goalgraph.rules.goal import Goal, Limits, Status, is_live, new_goal, stopped, tally
from goalgraph.rules.limits import LIMITS, NO_LIMITS, capped, with_limits
from goalgraph.rules.questions import Question
from goalgraph.rules.usage import Usage

Records = dict[str, Goal]
"""By the member's name, in the order of the members."""


class Task(TypedDict):
    """What one member is to do."""

    name: str
    input: dict[str, Any]
    """For the goal's graph."""
    settings: dict[str, Any]
    attempts: list[str | None]
    """If it has several, the model of each; None stands for the usual one."""
    after: list[str]
    digest: str
    """Of its table in the batch file."""


class Member(Task):
    """A task, and where it is carried out."""

    thread_id: str
    """Of a thread or, if it has several attempts, the name of their group."""
    key: str
    """The journal's key and the goal's id, minted beforehand so that the first request already counts."""
    refusal: str | None
    """Why it could not be started or resumed."""
    is_skipped: bool


class Group(TypedDict):
    """All that is stored of a group, besides its limits. Where the members stand is read from their threads."""

    name: str
    kind: Literal["attempts", "batch"]
    workspace: str
    created_at: float
    members: list[Member]
    retired: list[str]
    """The thread ids of members that a changed batch file has replaced."""
    jobs: int
    settings: dict[str, Any]
    """As a thread remembers them."""
    environment: dict[str, str]
    """The PATH and virtual environment that its members begin with."""
    python_objects: bool
    stop: Literal["paused", "cancelled", "cleared"] | None

    usual_limits: dict[str, Any]
    """From the environment and the config file."""
    file: str | None
    file_limits: dict[str, Any]
    """As the file last stated them."""
    own_limits: dict[str, Any]
    """From flags and `budget`."""

    batch: str | None
    """The batch whose goal these attempts are at."""
    starts_from: list[str]
    winner: str | None
    """The attempt that was proven first or, with a number to improve, was chosen."""
    values: dict[str, float | None]
    """Each proven attempt's number, measured again alone."""


class GroupView(NamedTuple):
    """A group as it is now."""

    group: Group
    limits: Limits
    records: Records
    questions: dict[str, Question]
    usage: Usage
    """Of all members, past ones included."""
    turns: int
    running: bool
    """Whether a process is starting its members."""


def new_group(name: str, kind: Literal["attempts", "batch"], workspace: str, now: float) -> Group:
    return Group(
        name=name,
        kind=kind,
        workspace=workspace,
        created_at=now,
        members=[],
        retired=[],
        jobs=1,
        settings={},
        environment={},
        python_objects=False,
        stop=None,
        usual_limits={},
        file=None,
        file_limits={},
        own_limits={},
        batch=None,
        starts_from=[],
        winner=None,
        values={},
    )


def limits_of(group: Group) -> Limits:
    """Where one source says nothing of a limit, the next one's holds."""
    return with_limits(NO_LIMITS, group["usual_limits"] | group["file_limits"] | group["own_limits"])


def member_named(group: Group, name: str) -> Member:
    return next(member for member in group["members"] if member["name"] == name)


def in_order(after: Mapping[str, list[str]]) -> list[str]:
    """Each name behind those that it comes after, and otherwise as listed. Raises CycleError."""
    sorter, places = TopologicalSorter(after), {name: place for place, name in enumerate(after)}
    sorter.prepare()
    order: list[str] = []
    ready: list[str] = []
    while sorter.is_active():
        ready = sorted([*ready, *sorter.get_ready()], key=places.__getitem__)
        order.append(ready.pop(0))
        sorter.done(order[-1])
    return order


def ancestors_of(group: Group, member: Member) -> list[Member]:
    """All that it comes after, directly or not, in the members' order."""
    names = set(member["after"])
    for other in reversed(group["members"]):
        if other["name"] in names:
            names.update(other["after"])
    return [other for other in group["members"] if other["name"] in names]


def is_waiting(goal: Goal) -> bool:
    """Whether it waits for a person."""
    return goal["status"] in ("waiting_user", "blocked")


def has_failed(goal: Goal) -> bool:
    if goal["status"] == "active":
        return goal["stop_cause"] not in (None, "cancelled")
    return goal["status"] in ("error", "capped", "cleared", "skipped")


def records_of(group: Group, begun: Mapping[str, Goal]) -> Records:
    """A member that has no goal yet gets a record that says why."""
    spent = next((goal for goal in begun.values() if _is_capped_by(goal, group["name"], group["batch"])), None)
    records: Records = {}
    for member in group["members"]:
        goal = begun.get(member["name"])
        if not goal:
            goal = _not_begun(group, member, records, spent)
        elif member["refusal"] and is_live(goal) and not goal["running"]:
            goal = stopped(goal, "error", member["refusal"])
        records[member["name"]] = goal
    return records


def _is_capped_by(goal: Goal, *groups: str | None) -> bool:
    return goal["status"] == "capped" and goal["capped_by"] is not None and goal["capped_by"] in groups


def _not_begun(group: Group, member: Member, earlier: Records, spent: Goal | None) -> Goal:
    given = member["input"]
    goal = new_goal(
        given["objective"],
        id=member["key"],
        thread_id=member["thread_id"],
        now=group["created_at"],
        limits=with_limits(NO_LIMITS, {name: given.get(name) for name in LIMITS}),
        checks=given.get("checks", ()),
        hidden_checks=len(given.get("hidden_checks", ())),
        criteria=given.get("criteria", ()),
        protect=given.get("protect", ()),
    ) | {"phase": "waiting"}
    if member["refusal"]:
        return stopped(goal, "skipped" if member["is_skipped"] else "error", member["refusal"])
    if group["stop"] == "cleared" or group["winner"]:
        return stopped(goal, "cleared", "It was never started.")
    for name in member["after"]:
        if has_failed(earlier[name]):
            return stopped(goal, "skipped", f"It comes after {name}, which is {_fate(earlier[name])}.")
    if spent and (limit := next((name for name in LIMITS if name == spent["stop_cause"]), None)):
        return capped(goal | {"capped_by": spent["capped_by"]}, limit)
    unproven = [name for name in member["after"] if earlier[name]["status"] != "achieved"]
    return stopped(goal, "queued", f"It waits for {', '.join(unproven)}." if unproven else None)


def _fate(goal: Goal) -> str:
    return goal["status"] if goal["status"] in ("capped", "cleared", "skipped") else "not achieved"


def is_due(member: Member, records: Records) -> bool:
    """Whether it should be running and is not: it is next in the queue, was answered, or has crashed."""
    goal = records[member["name"]]
    if goal["status"] == "queued":
        return all(records[name]["status"] == "achieved" for name in member["after"])
    return is_live(goal) and not goal["running"]


def proven(records: Records) -> list[str]:
    return [name for name, goal in records.items() if goal["status"] == "achieved"]


def not_yet_begun(view: GroupView) -> list[Goal]:
    """The records that no thread holds, such as those of queued and skipped goals."""
    return [goal for goal in view.records.values() if not goal["branch"]]


def has_metric(group: Group) -> bool:
    return any(group["members"][0]["input"].get(key) for key in ("minimize", "maximize"))


def clear_for(winner: str) -> Order:
    """What the other attempts are told."""
    return Order("clear", f"Attempt {winner} won.")


def is_abandoned(view: GroupView) -> bool:
    """Whether it has work to go on with, and nobody is doing that."""
    group, records = view.group, view.records
    if view.running or group["stop"] or group["winner"]:
        return False
    return is_ready_to_choose(view) or any(is_due(member, records) for member in group["members"])


def is_ready_to_choose(view: GroupView) -> bool:
    """Whether attempts at a number have come to rest, and some are proven."""
    is_open_race = view.group["kind"] == "attempts" and has_metric(view.group) and not view.group["winner"]
    return is_open_race and bool(proven(view.records)) and not any(goal["running"] for goal in view.records.values())


def as_one_goal(view: GroupView) -> Goal:
    """The attempts' record: the winner's, or else that of the one which matters most now, with the spend of all."""
    winner = view.group["winner"]
    goal = view.records[winner] if winner else max(view.records.values(), key=_weight)
    if not winner and goal["status"] == "achieved":  # its number may yet be beaten
        status: Status = "cleared" if view.group["stop"] == "cleared" else "active"
        goal = stopped(goal, status, "The best value has not been chosen yet.")
    is_running = not winner and (view.running or goal["running"])
    return {**goal, **view.limits, "usage": view.usage, "running": is_running}


def _weight(goal: Goal) -> tuple[bool, bool, bool, bool, bool, int]:
    is_proven, is_capped = goal["status"] == "achieved", goal["status"] == "capped"
    return goal["running"], is_live(goal), is_proven, is_waiting(goal), is_capped, tally(goal)[0]


def status_of(view: GroupView) -> Status:
    """The whole group's: what needs the user most comes first."""
    goals = view.records.values()
    if view.group["winner"]:
        return "achieved"
    if view.group["kind"] == "batch" and all(goal["status"] == "achieved" for goal in goals):
        return "achieved"
    if view.running or any(goal["running"] for goal in goals) or is_abandoned(view):
        return "active"
    if stop := view.group["stop"]:
        return "active" if stop == "cancelled" else stop
    if any(map(is_waiting, goals)):
        return "waiting_user"
    return "capped" if any(goal["status"] == "capped" for goal in goals) else "error"
