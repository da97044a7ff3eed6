"""Threads, goals and entries as the page gets them: the records, with the words that every surface uses."""

from typing import Any

from goalgraph.rules import describe
from goalgraph.rules.checks import show_run
from goalgraph.rules.goal import Goal, Item, is_open, tally
from goalgraph.rules.limits import LIMITS, show_limit, show_limits
from goalgraph.rules.questions import Question, heading_of
from goalgraph.rules.text import one_line
from goalgraph.rules.units import show_dollars, show_seconds
from goalgraph.service import Service
from goalgraph.store.journal import Journal, View
from goalgraph.store.transcript import Entry
from goalgraph.web.markdown import markdown

Json = dict[str, Any]

_IN_MARKDOWN = ("assistant", "spec")
_STARTS_AS_MARKDOWN = ("```", "## ", "- `")
"""How the notices begin that answer `/goal diff`, `report` and `help`. Other notices are plain text."""
_MAY_HAVE_A_FOLLOW_UP = 20
"""The overview takes a thread whose goal rests for idle. This many of the latest are asked whether they run."""
_titles: dict[str, str] = {}
"""Of threads without a goal, by key. A thread's first words never change."""


def asked(view: View) -> Question | None:
    """The question that waits for an answer now. A stopped goal's is asked again when it is resumed."""
    is_stopped = view.goal is not None and is_open(view.goal) and view.goal["status"] != "waiting_user"
    return None if is_stopped else view.question


def show_threads(service: Service) -> list[Json]:
    """Those that wait for the user first, and otherwise the most recently used."""
    rows = [
        _row(journal, view, view.running or (place < _MAY_HAVE_A_FOLLOW_UP and journal.is_running()))
        for place, (journal, view) in enumerate(service.threads())
    ]
    return sorted(rows, key=lambda row: not row["question"])


def _row(journal: Journal, view: View, running: bool) -> Json:
    goal, question = view.goal, asked(view)
    done, waived, total = tally(goal) if goal else (0, 0, 0)
    return {
        "id": journal.thread_id,
        "title": one_line(goal["text"][:500], 200) if goal else _first_words(journal),
        "folder": journal.origin,
        "status": goal and goal["status"],
        "cause": goal and goal["stop_cause"],
        "standing": "waiting for you" if question else _standing(goal) if goal else "no goal",
        "progress": f"{done + waived}/{total}" if total else "",
        "running": running,
        "question": question and {"id": question["id"], "text": one_line(heading_of(question)[:500], 200)},
    }


def _first_words(journal: Journal) -> str:
    if journal.key not in _titles:
        first = next(journal.transcript.after(), None)
        if not first:
            return "Conversation"
        _titles[journal.key] = one_line(first["text"][:500], 200)
    return _titles[journal.key]


def show_state(service: Service, journal: Journal) -> Json:
    view = journal.view()
    question = asked(view)
    return {
        "key": journal.key,
        "goal": view.goal and show_goal(view.goal),
        "question": question and {**question, "heading": heading_of(question)},
        "running": view.running,
        "workspace": journal.workspace,
        "waiting": service.waiting_messages(journal),
    }


def show_entry(entry: Entry) -> Json:
    if entry["kind"] in _IN_MARKDOWN or (entry["kind"] == "notice" and entry["text"].startswith(_STARTS_AS_MARKDOWN)):
        return {**entry, "markdown": markdown(entry["text"])}
    return dict(entry)


def show_goal(goal: Goal) -> Json:
    usage = goal["usage"]
    words = {
        "chip": describe.chip(goal),
        "standing": _standing(goal),
        "usage": describe.show_usage(goal),
        "roles": {role: describe.show_spend(spend) for role, spend in usage["by_role"].items()},
        "limits": show_limits(goal),
        "budget": {name: show_limit(name, it).partition("=")[2] if (it := goal[name]) else "" for name in LIMITS},
        "spent": {
            "max_turns": f"{goal['turns_used']:,}",
            "max_tokens": f"{usage['input_tokens'] + usage['output_tokens']:,}",
            "max_cost": "unknown" if usage["cost"] is None else show_dollars(usage["cost"]),
            "max_time": show_seconds(round(usage["active_seconds"])),
        },
        "runs": [_runs(item) for item in goal["checklist"]],
        "obstacles": describe.obstacles(goal),
        "open": is_open(goal),
    }
    return {**goal, "words": words}


def _standing(goal: Goal) -> str:
    return "waiting for you" if goal["status"] == "waiting_user" else describe.standing(goal)


def _runs(item: Item) -> str:
    runs = {"Before": item["before"], "Now": item["after"]}
    return " ".join(f"{when}: {show_run(run)}." for when, run in runs.items() if run)
