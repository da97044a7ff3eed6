"""Asking the judge's model."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from langchain_core.messages import BaseMessage, HumanMessage, SystemMessage

from goalgraph.judging.changes_shown import ChangesShown
from goalgraph.judging.inspection import Inspection, Unusable
from goalgraph.judging.modes import ModeGuard
from goalgraph.judging.scratch_tools import judges_bash
from goalgraph.judging.sources import Sample, sample_sources
from goalgraph.models.content import pictures_of, with_attachments
from goalgraph.models.messages import as_text, origin_of, split_at_goal
from goalgraph.models.meter import OverBudget
from goalgraph.prompts import render
from goalgraph.rules import proof
from goalgraph.rules.checks import show_run
from goalgraph.rules.evidence import DIFF_ID, Look, Seen, found_nothing
from goalgraph.rules.goal import Goal
from goalgraph.rules.metric import Measurement
from goalgraph.rules.submissions import Verdict
from goalgraph.rules.tamper import Change
from goalgraph.rules.text import clip
from goalgraph.runtime.guidance import guidance_for, guides_with_reads, subfolder_guides
from goalgraph.runtime.step import Step
from goalgraph.workspace.scratch import Scratch

_VIEW_MESSAGES = 8


class Room(NamedTuple):
    """How many characters each part of the case may have, and the tools that it does without."""

    view: int
    flags: int
    diff: int
    spared_tools: Sequence[str] = ()


_AMPLE = Room(view=24_000, flags=48_000, diff=16_000)
_THRIFTY = Room(view=2_400, flags=8_000, diff=0, spared_tools=("diff", "glob", "search_calls"))
"""For when the budget does not pay for more."""


class Case(NamedTuple):
    """What is to be judged."""

    goal: Goal
    changes: Sequence[Change]
    contradiction: str | None
    open_try: Measurement | None = None
    """What the files give, if they hold a try that is not settled yet."""


def ask_judge(step: Step, case: Case) -> tuple[Goal, Verdict, Seen]:
    """The goal comes back with the flagged changes that were accepted. Raises Unusable.

    Flagged changes too many for one judgment get more, for as long as each accepts its share.
    """
    sample = sample_sources(step, case.goal, case.changes)
    with step.run.roles.scratch() as scratch:
        while True:
            try:
                verdict, seen = _inspect(step, case, sample, scratch, _AMPLE)
            except OverBudget:
                verdict, seen = _inspect(step, case, sample, scratch, _THRIFTY)
            goal = proof.with_acceptances(case.goal, verdict, seen)
            waiting = {flag["path"] for flag in goal["flagged"] if flag["accepted"] is None}
            if not (verdict.met and waiting and waiting.isdisjoint(seen.flags)):
                return goal, verdict, seen
            case = case._replace(goal=goal)


def _inspect(step: Step, case: Case, sample: Sample | None, scratch: Scratch, room: Room) -> tuple[Verdict, Seen]:
    run, goal, role = step.run, case.goal, step.run.roles.models["judge"]
    # A request past the window would be cut, and what the judge was shown would no longer be known.
    window = role.model.room([])
    shown = ChangesShown(
        step, goal, case.changes, flag_chars=min(room.flags, window // 3), diff_chars=min(room.diff, window // 6)
    )
    context = replace(run.inspecting_context("judge", goal, step.halt, scratch), diff_of=shown.diff_of)
    tools = {name: tool for name, tool in run.roles.tools("judge", goal).items() if name not in room.spared_tools}
    guard = ModeGuard(step, goal)
    if "bash" in tools:
        tools["bash"] = guard.around(judges_bash(tools["bash"], run, goal, scratch))
    inspection = Inspection(role, run.caller(goal), context, tools, "submit_verdict", Verdict, cites=True)
    inspection.on_call = lambda call: run.emit("look", tool=call.name, arguments=call.arguments)
    guides = subfolder_guides(run, goal, [it.path for it in case.changes if not it.is_built], "judge")
    inspection.notes_on = guides_with_reads(run, goal, "judge", given=guides)
    inspection.looks += [Look(shown.evidence, [DIFF_ID])] if shown.evidence else []
    view = _view(step.messages, room.view)
    seen = Seen(inspection.looks, view, context.root, [it.flag["path"] for it in shown.flags])

    def objection(verdict: Verdict) -> str | None:
        items = proof.unsupported_ticks(goal, verdict, seen)
        citable = [f"{look.ids[0]} ({look.evidence['ref']})" for look in inspection.looks if look.ids]
        has_empty_search = any(found_nothing(look.evidence) for look in inspection.looks)
        return render("unsupported", items=items, looks=citable, has_empty_search=has_empty_search) if items else None

    facts = render(
        "judge_case",
        goal=goal,
        shown=shown,
        diff_id=DIFF_ID if shown.evidence else None,
        guides=guides,
        show_run=show_run,
        contradiction=case.contradiction,
        open_try=case.open_try,
        sample=sample,
        source_ids=[inspection.note(source.evidence) for source in sample.sources] if sample else [],
    )
    verdict = inspection.run(_messages(step, goal, run.redact(facts), view), objection)
    run.history.scanner.confirm_place()
    if guard.complaints:
        raise Unusable(run.redact(guard.complaints[0]))
    return verdict, seen


def _messages(step: Step, goal: Goal, facts: str, view: str) -> list[BaseMessage]:
    """What changes least comes first, for the provider's cache."""
    from_the_user = [it for it in split_at_goal(step.messages)[1] if origin_of(it) in ("goal", "user")]
    later = [message.text for message in from_the_user if origin_of(message) == "user"]
    pictures = [picture for message in from_the_user for picture in pictures_of(message)]
    has_own = any(map(proof.is_the_judges, goal["checklist"]))
    goal_text = render("judge_goal", goal=goal, later_messages=later, guidance=guidance_for(step.run, goal, "judge"))
    return [
        SystemMessage(render("judge", attended=step.settings.attended, has_shell=step.settings.sandbox)),
        HumanMessage(with_attachments(goal_text, pictures)),
        HumanMessage(facts),
        HumanMessage(render("judge_view", summary=step.thread["summary"], conversation=view, has_own_items=has_own)),
    ]


def _view(messages: Sequence[BaseMessage], chars: int) -> str:
    """The last message may be the deliverable, and gets the room that the others leave."""
    start = max((place for place, it in enumerate(messages, 1) if origin_of(it) == "runtime"), default=0)
    last = [message for message in messages[start:] or messages if origin_of(message) != "control"][-_VIEW_MESSAGES:]
    earlier = as_text(last[:-1], chars // (3 * _VIEW_MESSAGES))
    return clip(f"{earlier}\n{as_text(last[-1:], chars - len(earlier) - 100)}".strip(), chars)
