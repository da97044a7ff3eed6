"""Threads, goals and entries as the page gets them: the records, with the words that every surface uses."""

from typing import Any

from goalgraph.rules import describe
from goalgraph.rules.checks import show_run
from goalgraph.rules.goal import Goal, Item, Limits, is_open
from goalgraph.rules.limits import LIMITS, show_limit
from goalgraph.rules.questions import Question, heading_of
from goalgraph.rules.text import count
from goalgraph.rules.units import show_dollars, show_seconds
from goalgraph.rules.usage import Usage
from goalgraph.service import Service
from goalgraph.store.groups import StoredGroup
from goalgraph.store.journal import Journal, View
from goalgraph.store.transcript import Entry
from goalgraph.web.markdown import markdown
from goalgraph.web.words import reworded, standing_of

Json = dict[str, Any]

_IN_MARKDOWN = ("assistant", "spec")
_STARTS_AS_MARKDOWN = ("```", "## ", "- `")
"""How the notices begin that answer `/goal diff`, `report` and `help`. Other notices are plain text."""


def asked(view: View) -> Question | None:
    """The question that waits for an answer now. A stopped goal's is asked again when it is resumed."""
    is_stopped = view.goal is not None and is_open(view.goal) and view.goal["status"] != "waiting_user"
    return None if is_stopped else view.question


def show_state(service: Service, journal: Journal) -> Json:
    view = journal.view()
    question = asked(view)
    return {
        "key": journal.key,
        "goal": view.goal and show_goal(view.goal),
        "question": question and {**question, "heading": heading_of(question)},
        "running": view.running,
        "workspace": journal.workspace,
        "groups": [group.name for group in StoredGroup.around(journal)],
        "waiting": service.waiting_messages(journal),
    }


def show_entry(entry: Entry) -> Json:
    if entry["kind"] in _IN_MARKDOWN or (entry["kind"] == "notice" and entry["text"].startswith(_STARTS_AS_MARKDOWN)):
        return {**entry, "markdown": markdown(entry["text"])}
    return {**entry, "text": reworded(entry["text"])} if entry["kind"] == "stop" else dict(entry)


def show_goal(goal: Goal) -> Json:
    usage = goal["usage"]
    words = {
        "chip": describe.chip(goal),
        "standing": standing_of(goal),
        **show_budget(goal, usage, goal["turns_used"]),
        "capped_by": sharing_cap_of(goal),
        "runs": [_runs(item) for item in goal["checklist"]],
        "obstacles": describe.obstacles(goal),
        "open": is_open(goal),
    }
    return {**goal, "words": words}


def show_budget(limits: Limits, usage: Usage, turns: int) -> Json:
    """Of a goal, or of a group."""
    seconds = show_seconds(round(usage["active_seconds"]))
    return {
        "usage": f"{count(turns, 'turn')}, {seconds} active, {describe.show_spend(usage)}",
        "roles": {role: describe.show_spend(spend) for role, spend in usage["by_role"].items()},
        "budget": {name: show_limit(name, it).partition("=")[2] if (it := limits[name]) else "" for name in LIMITS},
        "spent": {
            "max_turns": f"{turns:,}",
            "max_tokens": f"{usage['input_tokens'] + usage['output_tokens']:,}",
            "max_cost": "unknown" if usage["cost"] is None else show_dollars(usage["cost"]),
            "max_time": seconds,
        },
    }


def sharing_cap_of(goal: Goal) -> str | None:
    """The group whose budget has stopped it."""
    return goal["capped_by"] if goal["status"] == "capped" else None


def _runs(item: Item) -> str:
    runs = {"Before": item["before"], "Now": item["after"]}
    return " ".join(f"{when}: {show_run(run)}." for when, run in runs.items() if run)
