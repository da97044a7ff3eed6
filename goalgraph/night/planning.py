"""Making a group, and bringing a batch up to date with its file."""

import secrets
import time
from collections.abc import Mapping, Sequence
from itertools import count
from typing import Any

from goalgraph.night.batch_file import BatchFile
from goalgraph.rules.errors import Refused
from goalgraph.rules.groups import Group, Member, Task, new_group
from goalgraph.rules.limits import LIMITS
from goalgraph.store.database import Database
from goalgraph.store.groups import StoredGroup
from goalgraph.store.journal import Journal


def attempts_at(task: Task, name: str, workspace: str, database: Database) -> Group:
    """Raises Refused if one of its names is in use."""
    members = [_member(attempt, f"{name}-{attempt['name']}") for attempt in _each_attempt(task)]
    for wanted in (name, *(member["thread_id"] for member in members)):
        if _is_taken(database, wanted):
            raise Refused(f"{wanted} exists. Go on with it by `goalgraph resume`, delete it, or choose another name.")
    return new_group(name, "attempts", workspace, time.time()) | {"members": members, "jobs": len(members)}


def is_still_at(group: Group, task: Task, workspace: str) -> bool:
    """Whether these are attempts at that very task, and none has won yet."""
    if group["kind"] != "attempts" or group["batch"] or group["winner"] or group["workspace"] != workspace:
        return False
    asked, begun = ([(it["input"], it["settings"]) for it in lot] for lot in (_each_attempt(task), group["members"]))
    return asked == begun


def _each_attempt(task: Task) -> list[Task]:
    """The limits are the group's."""
    return [
        task
        | {
            "name": str(number),
            "input": task["input"] | dict.fromkeys(LIMITS, 0),
            "settings": task["settings"] | ({"model": model} if model else {}),
            "attempts": [],
            "after": [],
        }
        for number, model in enumerate(task["attempts"], 1)
    ]


def update_batch(stored: StoredGroup, batch: BatchFile) -> None:
    """A goal keeps its thread unless its table has changed, or that of a goal which it comes after."""
    with stored.changing() as group:
        earlier = {member["name"]: member for member in group["members"]}
        taken = {*group["retired"], *(name for it in group["members"] for name in _names_of(it, it["thread_id"]))}
        kept: set[str] = set()
        members = []
        for task in batch.tasks:
            old = earlier.get(task["name"])
            if (
                old
                and old["digest"] == task["digest"]
                and kept.issuperset(task["after"])
                and not _is_spent(stored, old)
            ):
                kept.add(task["name"])
                members.append(old | {"input": task["input"], "settings": task["settings"]})
            else:
                members.append(_member(task, _free_name(stored, task, taken)))
                taken.update(_names_of(task, members[-1]["thread_id"]))
        group["retired"] += [member["thread_id"] for name, member in earlier.items() if name not in kept]
        group["members"] = members
        group["own_limits"] = _outlasting(group["own_limits"], group["file_limits"], batch.limits)
        group["file_limits"] = batch.limits
        group["jobs"] = batch.jobs or group["jobs"]


def _is_spent(stored: StoredGroup, member: Member) -> bool:
    """Only a new thread can try again if the goal was refused once its worktree was ready, or was deleted unproven."""
    goal = stored.look_at(member).goal
    if not goal or goal["status"] != "cleared":
        return False
    attempts = stored.attempts_of(member)
    was_refused = any(it["refusal"] for it in (attempts.read()["members"] if attempts else [member]))
    return was_refused or not Journal.select(stored.database, "thread_id = ?", goal["thread_id"])


def _outlasting(own: Mapping[str, Any], before: Mapping[str, Any], now: Mapping[str, Any]) -> dict[str, Any]:
    """A limit that a flag or `budget` has set stays until the file gives it a new value."""
    return {name: value for name, value in own.items() if name not in now or now[name] == before.get(name)}


def _member(task: Task, thread_id: str) -> Member:
    return {**task, "thread_id": thread_id, "key": secrets.token_hex(6), "refusal": None, "is_skipped": False}


def _free_name(stored: StoredGroup, task: Task, taken: set[str]) -> str:
    def is_free(thread_id: str) -> bool:
        return not any(name in taken or _is_taken(stored.database, name) for name in _names_of(task, thread_id))

    first = f"{stored.name}-{task['name']}"
    return next(filter(is_free, (f"{first}.{number}" if number > 1 else first for number in count(1))))


def _names_of(task: Task, thread_id: str) -> Sequence[str]:
    return [thread_id, *(f"{thread_id}-{number + 1}" for number in range(len(task["attempts"])))]


def _is_taken(database: Database, name: str) -> bool:
    return bool(StoredGroup.named(database, name) or Journal.select(database, "thread_id = ?", name))
