"""Running one member of a group until it rests: a thread of the goal graph, or a group of attempts."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from goalgraph.graph.build import compile_graph
from goalgraph.graph.launch import CONTROL
from goalgraph.night.groups import Groups
from goalgraph.night.member_options import options_of, without_limits
from goalgraph.night.planning import attempts_at
from goalgraph.night.run import Night
from goalgraph.rules.errors import GoalError, Refused, ThreadBusy
from goalgraph.rules.groups import Group, Member, ancestors_of, member_named
from goalgraph.rules.limits import NO_LIMITS, limits_among, with_limits
from goalgraph.rules.worktree import Conflict
from goalgraph.runtime.control import Event
from goalgraph.runtime.options import GraphOptions
from goalgraph.store.groups import StoredGroup

RESUME = "/goal resume"


class WorkGone(Refused):
    """A goal's proven work, which another was to start from, is no longer known."""


def run_member(night: Night, group: Group, member: Member, message: str | None) -> None:
    """`message` is for one that has stopped. What keeps a member from running is noted, and stops no other."""
    try:
        if member["attempts"]:
            _run_attempts(night, group, member, message)
        else:
            _run_thread(night, group, member, message or RESUME)
    except ThreadBusy:
        night.started.discard(member["name"])
    except (GoalError, OSError) as failure:
        with night.stored.changing() as changed:
            member = member_named(changed, member["name"])
            member["refusal"], member["is_skipped"] = str(failure), isinstance(failure, Conflict | WorkGone)
    if not member["attempts"] and _could_not_begin(night.stored, member):
        night.stored.give_back_turn(member["key"])


def _could_not_begin(stored: StoredGroup, member: Member) -> bool:
    """Its first turn is reserved before its setup runs and its number is measured."""
    goal, _, running = stored.look_at(member)
    if not goal or running or goal["turns_used"]:
        return False
    return goal["stop_cause"] == "setup" or (goal["status"] == "cleared" and bool(member["refusal"]))


def _run_thread(night: Night, group: Group, member: Member, message: str) -> None:
    stored, options = night.stored, options_of(night.options, group, member)
    if stored.look_at(member).goal:
        _invoke(night, options, member, {"messages": message})
        return
    for name in filter(None, (group["batch"], group["name"])):
        StoredGroup(night.database, name).enrol(member["key"])
    options = replace(
        options,
        given={**options.given, "workspace": group["workspace"], "worktree": True},
        journal_key=member["key"],
        goal_id=member["key"],
        starts_from=_threads_before(stored, group, member),
    )
    if stored.journal_of(member):
        _invoke(night, options, member, {})  # a crash can leave the goal in a checkpoint, and not yet in the journal
    _invoke(night, options, member, {"messages": RESUME} if stored.look_at(member).goal else member["input"])


def _invoke(night: Night, options: GraphOptions, member: Member, given: Mapping[str, Any]) -> None:
    refusals = []

    def hear(event: Event) -> None:
        if event["type"] == "entry" and event["entry"]["kind"] == "refusal":
            refusals.append(event["entry"]["text"])
        night.emit(event)

    config = {"configurable": {"thread_id": member["thread_id"], CONTROL: night.control_for(hear)}}
    for _ in compile_graph(options).stream(given, config, stream_mode=[]):
        pass
    if refusals:
        raise Refused(refusals[-1])


def _threads_before(stored: StoredGroup, group: Group, member: Member) -> list[str]:
    threads = list(group["starts_from"])
    for earlier in ancestors_of(group, member):
        if not (journal := stored.proven_thread(earlier)):
            raise WorkGone(f"It comes after {earlier['name']}, whose thread was deleted.")
        threads.append(journal.thread_id)
    return threads


def _run_attempts(night: Night, batch: Group, member: Member, message: str | None) -> None:
    from goalgraph.night.graph import compile_night_graph  # which invokes this module

    attempts = night.stored.attempts_of(member) or _new_attempts(night.stored, batch, member)
    graph = compile_night_graph(without_limits(night.options))
    asked: dict[str, Any] = {"name": attempts.name, "retry": message == RESUME}
    if message not in (None, RESUME):
        asked["answers"] = dict.fromkeys(Groups(night.service).asking(attempts), message)

    def hear(event: Event) -> None:
        if event["type"] != "group_update":
            night.emit(event)

    graph.invoke(asked, {"configurable": {CONTROL: night.control_for(hear)}})


def _new_attempts(stored: StoredGroup, batch: Group, member: Member) -> StoredGroup:
    attempts = StoredGroup(stored.database, member["thread_id"])
    group = attempts_at(member, attempts.name, batch["workspace"], stored.database) | {
        "batch": batch["name"],
        "settings": batch["settings"],
        "python_objects": batch["python_objects"],
        "starts_from": _threads_before(stored, batch, member),
    }
    attempts.create(group, with_limits(NO_LIMITS, limits_among(member["input"])))
    return attempts
