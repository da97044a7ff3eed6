"""A batch, or a goal's attempts, as the page gets it."""

from collections.abc import Iterator

from goalgraph.rules import describe_groups
from goalgraph.rules.groups import GroupView, Member, has_failed, is_waiting, proven, status_of
from goalgraph.rules.questions import heading_of
from goalgraph.rules.text import one_line
from goalgraph.store.groups import StoredGroup
from goalgraph.web.showing import Json, sharing_cap_of, show_budget
from goalgraph.web.words import plain, standing_of


def is_at_work(view: GroupView) -> bool:
    return view.running or any(goal["running"] for goal in view.records.values())


def show_group(stored: StoredGroup) -> Json:
    view = stored.view()
    group, status = view.group, status_of(view)
    headings, *rows = describe_groups.table(view)
    members = [
        _show_member(stored, view, member, dict(zip(headings, row, strict=True)))
        for member, row in zip(group["members"], rows, strict=True)
    ]
    is_batch = group["kind"] == "batch"
    return {
        "key": str(group["created_at"]),
        "name": stored.name,
        "kind": group["kind"],
        "workspace": group["workspace"],
        "file": group["file"],
        "batch": group["batch"],
        "title": describe_groups.title(view),
        "text": None if is_batch else group["members"][0]["input"]["objective"],
        "headline": describe_groups.headline(view).removeprefix(f"Batch {stored.name}: "),
        "status": status,
        "standing": plain(describe_groups.standing(view)),
        "running": is_at_work(view),
        "members": members,
        "questions": list(_questions(stored, view)),
        "capped_by": next(filter(None, map(sharing_cap_of, view.records.values())), None),
        "can_resume": status not in ("achieved", "cleared") and (status != "waiting_user" or _has_stopped_goals(view)),
        "can_apply": bool(proven(view.records)) if is_batch else status == "achieved",
        "words": show_budget(view.limits, view.usage, view.turns),
    }


def _has_stopped_goals(view: GroupView) -> bool:
    return any(has_failed(goal) or goal["status"] == "paused" for goal in view.records.values())


def _show_member(stored: StoredGroup, view: GroupView, member: Member, cells: dict[str, str]) -> Json:
    name = member["name"]
    goal, has_won = view.records[name], name == view.group["winner"]
    return {
        "name": name,
        "text": one_line(goal["text"][:500], 200),
        "after": member["after"],
        "status": goal["status"],
        "cause": goal["stop_cause"],
        "running": goal["running"],
        "standing": "won" if has_won else standing_of(goal),
        "has_won": has_won,
        "cells": cells,
        "place": _place_of(stored, member),
    }


def _place_of(stored: StoredGroup, member: Member) -> Json | None:
    """None until it has begun, and once it is deleted."""
    if stored.attempts_of(member):
        return {"group": member["thread_id"]}
    return {"thread": member["thread_id"]} if stored.journal_of(member) else None


def _questions(stored: StoredGroup, view: GroupView) -> Iterator[Json]:
    """Also that of one attempt at a batch's goal, while the others work on."""
    for member in view.group["members"]:
        name, goal = member["name"], view.records[member["name"]]
        if attempts := stored.attempts_of(member):
            yield from (it | {"name": f"{name}, attempt {it['name']}"} for it in _questions(attempts, attempts.view()))
        elif is_waiting(goal):
            text = heading_of(view.questions[name]) if name in view.questions else goal["stop_reason"] or ""
            yield {"name": name, "thread": goal["thread_id"], "text": one_line(text[:1000], 300)}
