"""Asking the judge's model."""

from collections.abc import Sequence

from langchain_core.messages import BaseMessage, HumanMessage, SystemMessage

from goalgraph.halt import Halt
from goalgraph.models.messages import Call, as_text, origin_of
from goalgraph.models.meter import OverBudget
from goalgraph.nodes.step import Step
from goalgraph.prompts import render
from goalgraph.rules import proof
from goalgraph.rules.evidence import Seen
from goalgraph.rules.goal import Goal
from goalgraph.rules.submissions import Verdict
from goalgraph.rules.tamper import Change
from goalgraph.rules.text import clip, some
from goalgraph.runtime.inquiry import Inquiry, Unusable
from goalgraph.tools.kits import inspection_kit
from goalgraph.tools.searching import search_calls

_VIEW_MESSAGES = 8
_VIEW_CHARS = 24_000
_THRIFTY_VIEW_CHARS = 2_400
"""For when the budget does not pay for the whole view."""
_DIFFS_CHARS = 24_000
_MAX_DIFFS = 40


def ask_judge(step: Step, goal: Goal, changes: Sequence[Change]) -> tuple[Verdict, Seen]:
    """Raises Unusable."""
    try:
        return _inquire(step, goal, changes, _VIEW_CHARS)
    except OverBudget:
        return _inquire(step, goal, changes, _THRIFTY_VIEW_CHARS)


def _inquire(step: Step, goal: Goal, changes: Sequence[Change], view_chars: int) -> tuple[Verdict, Seen]:
    run, view = step.run, _view(step.messages, view_chars)
    desk, kit = run.desk("judge", step.halt), inspection_kit(step.settings, search_calls)
    inquiry = Inquiry(run.crew.models["judge"], run.caller(goal), desk, kit, "submit_verdict", Verdict)
    tools_used = set()

    def note(call: Call) -> None:
        tools_used.add(call.name)
        run.emit("look", tool=call.name, arguments=call.arguments)

    inquiry.on_call = note
    seen = Seen(inquiry.looks, view, desk.root)

    def objection(verdict: Verdict) -> str | None:
        items = proof.unsupported_ticks(goal, verdict, seen)
        citable = list(dict.fromkeys(look["ref"] for look in inquiry.looks))
        return render("unsupported", items=items, looks=citable) if items else None

    try:
        verdict = inquiry.run(_case(step, goal, changes, view), objection)
    finally:
        undone = run.history.undo_mode_changes(goal, Halt()) if "bash" in tools_used else []
    if undone:
        raise Unusable(run.redact(f"It changed the mode of {some(undone)}, which was put back."))
    return verdict, seen


def _case(step: Step, goal: Goal, changes: Sequence[Change], view: str) -> list[BaseMessage]:
    """What changes least comes first, for the provider's cache."""
    opening = max((place for place, it in enumerate(step.messages) if origin_of(it) == "goal"), default=0)
    later = [message.text for message in step.messages[opening:] if origin_of(message) == "user"]
    flagged = [flag for flag in goal["flagged"] if flag["accepted"] is None]
    diffs = step.run.history.file_diffs(goal, [flag["path"] for flag in flagged[:_MAX_DIFFS]]) if flagged else []
    facts = render(
        "judge_case",
        goal=goal,
        changes=[f"{change.path} ({change.kind})" for change in changes],
        flagged=flagged,
        diffs=[clip(diff, _DIFFS_CHARS // len(diffs)) for diff in diffs],
    )
    return [
        SystemMessage(render("judge", attended=step.settings.attended, has_shell=step.settings.sandbox)),
        HumanMessage(render("judge_goal", goal=goal, later_messages=later)),
        HumanMessage(step.run.redact(facts)),
        HumanMessage(render("judge_view", summary=step.thread["summary"], conversation=view)),
    ]


def _view(messages: Sequence[BaseMessage], chars: int) -> str:
    """The last message may be the deliverable, and gets the room that the others leave."""
    last = [message for message in messages if origin_of(message) != "control"][-_VIEW_MESSAGES:]
    earlier = as_text(last[:-1], chars // (3 * _VIEW_MESSAGES))
    return clip(f"{earlier}\n{as_text(last[-1:], chars - len(earlier) - 100)}".strip(), chars)
