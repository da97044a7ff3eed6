"""`start` and `wait`: a member starts once those before it are proven and a job is free."""

import time
from concurrent import futures
from functools import partial

from goalgraph.halt import in_background
from goalgraph.night.groups import Groups
from goalgraph.night.members import run_member
from goalgraph.night.run import Night
from goalgraph.night.state import Next, State, Update
from goalgraph.rules import describe_groups
from goalgraph.rules.groups import GroupView, Member, is_due, is_ready_to_choose, is_waiting, member_named
from goalgraph.runtime.notify import notify, send

_POLL_SECONDS = 0.25
_SHARE_OF_LOOKING = 0.03
"""A large group is looked at less often, so that looking takes no more than this part of the time."""


def start(night: Night, state: State) -> Update:
    view = night.stored.view()
    for member in _to_start(night, view):
        message = night.messages.pop(member["name"], None)
        night.start(member["name"], partial(run_member, night, view.group, member, message))
    return {}


def wait(night: Night, state: State) -> Update:
    """Other processes answer, resume and pause members too, so their records are polled."""
    shown = None
    while True:
        finished = [name for name, future in night.running.items() if future.done()]
        for name in finished:
            night.running.pop(name).result()
        began = time.thread_time()
        view = _take_stock(night)
        pause = max(_POLL_SECONDS, (time.thread_time() - began) / _SHARE_OF_LOOKING)
        _tell_of_questions(night, view, finished)
        if view != shown:
            night.emit({"type": "group_update", **describe_groups.as_json(shown := view)})
        if following := _next(night, view):
            return {"next": following}
        if night.running:
            futures.wait(night.running.values(), min(pause, 2.0), futures.FIRST_COMPLETED)
        else:
            time.sleep(_POLL_SECONDS)


def _take_stock(night: Night) -> GroupView:
    """Look at every member, and do what follows for the others."""
    night.confirm()
    view = night.stored.view()
    if night.control.cancelled.is_set() and not view.group["stop"]:
        with night.stored.changing() as group:
            group["stop"] = group["stop"] or "cancelled"
        view = night.stored.view()
    if Groups(night.service).stop_members(night.stored, view):
        view = night.stored.view()
    night.started -= {name for name, goal in view.records.items() if is_waiting(goal)}
    return view


def _tell_of_questions(night: Night, view: GroupView, finished: list[str]) -> None:
    """In the background, so that a slow service holds up no goal. A goal's attempts tell of their own."""
    for name in finished:
        is_asking = is_waiting(view.records[name]) and not member_named(view.group, name)["attempts"]
        if is_asking and (urls := night.options.settings().notify):
            night.notices.append(in_background(partial(notify, urls, view.records[name], view.questions.get(name))))


def _to_start(night: Night, view: GroupView) -> list[Member]:
    group, records = view.group, view.records
    if group["stop"] or group["winner"] or night.control.cancelled.is_set():
        return []
    busy = {*night.running, *(name for name, goal in records.items() if goal["running"])}

    def is_wanted(member: Member) -> bool:
        name = member["name"]
        if name in busy or any(records[earlier]["status"] != "achieved" for earlier in member["after"]):
            return False
        return name in night.messages or (is_due(member, records) and name not in night.started)

    return list(filter(is_wanted, group["members"]))[: max(0, group["jobs"] - len(busy))]


def _next(night: Night, view: GroupView) -> Next | None:
    """None while there is only waiting to do."""
    group = view.group
    if _to_start(night, view):
        return "a job is free"
    if night.running:
        return None
    if group["stop"] or group["winner"]:
        return "at rest"
    if any(goal["running"] for goal in view.records.values()):
        return None
    return "proven attempts to compare" if is_ready_to_choose(view) else "at rest"


def finish(night: Night, state: State) -> Update:
    futures.wait(night.notices)
    Groups(night.service).put_losers_away(night.stored)
    view = night.stored.view()
    Groups(night.service).refuse_if_nothing_began(night.stored, view)
    view = view._replace(running=False)
    urls = night.options.settings().notify
    if urls and night.has_worked and not view.group["batch"]:
        send(urls, f"goalgraph: {describe_groups.headline(view)}", describe_groups.outcome(view))
    return describe_groups.as_json(view)
