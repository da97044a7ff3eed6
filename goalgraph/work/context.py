"""What the worker sees: a briefing that stays the same through a goal, and the conversation as it is compacted."""

from collections.abc import Sequence
from functools import lru_cache

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, SystemMessage

from goalgraph.models.content import attachments_of, with_attachments
from goalgraph.models.memo import once_per_message
from goalgraph.models.messages import ORIGIN, calls_of, exchanges, masked, origin_of, split_at_goal, with_masked_calls
from goalgraph.models.reasoning import is_bound_to_its_context
from goalgraph.prompts import render
from goalgraph.runtime.guidance import guidance_for
from goalgraph.runtime.step import Step

_REPEATED_GOAL_CHARS = 1_000


def briefing(step: Step) -> str:
    return render(
        "worker",
        goal=step.open_goal,
        attended=step.settings.attended and not step.run.roles.has_own_worker,
        has_our_tools=not step.run.roles.has_own_worker,
        judge_has_shell=step.settings.sandbox,
        guidance=guidance_for(step.run, step.open_goal, "worker"),
        unknown_effects=list(step.run.unknown.values()),
    )


def worker_view(step: Step) -> list[BaseMessage]:
    stubs = masked_ids(step)
    view = [_as_shown(it, stubs) for it in step.messages if origin_of(it) != "control"]
    view = _with_notes(step, [_without_long_goal(step, message) for message in view])
    return [SystemMessage(briefing(step)), *_with_spec(step, view)]


def masked_ids(step: Step) -> set[str | None]:
    """The results that requests show as stubs."""
    ids = [message.id for message in step.messages if message.type == "tool"]
    return set(ids[: _place_after(step.thread["masked_through"], ids)]).difference(step.thread["kept"])


def _as_shown(message: BaseMessage, stubs: set[str | None]) -> BaseMessage:
    """A call's arguments stay whole for as long as its own result does."""
    if not isinstance(message, AIMessage):
        return masked(message) if message.id in stubs else message
    places = {place for place, call in enumerate(calls_of(message)) if call.record_id in stubs}
    if not places:
        return message
    return masked(message) if len(places) == len(message.tool_calls) else with_masked_calls(message, places)


def _place_after(message_id: str | None, ids: Sequence[str | None]) -> int:
    return ids.index(message_id) + 1 if message_id and message_id in ids else 0


def _without_long_goal(step: Step, message: BaseMessage) -> BaseMessage:
    """The briefing holds it already."""
    goal = step.open_goal
    if goal and len(goal["text"]) > _REPEATED_GOAL_CHARS and message.content == goal["text"]:
        return message.model_copy(update={"content": "Work on the goal above."})
    return message


def _with_notes(step: Step, view: list[BaseMessage]) -> list[BaseMessage]:
    """They stand where the dropped messages stood. Without its answer, what the user said before would look new."""
    if not step.thread["summary"]:
        return view
    place = _place_after(step.thread["summary_after"], [message.id for message in view])
    opening = split_at_goal(view)[1][0] if step.open_goal else None
    before = [_as_earlier(it) if origin_of(it) in ("user", "goal") and it is not opening else it for it in view[:place]]
    return [*before, _from_the_runtime(render("notes", summary=step.thread["summary"])), *view[place:]]


@once_per_message
def _as_earlier(message: BaseMessage) -> BaseMessage:
    content = with_attachments(render("earlier_message", text=message.text), attachments_of(message))
    return message.model_copy(update={"content": content})


def _with_spec(step: Step, view: list[BaseMessage]) -> list[BaseMessage]:
    goal = step.open_goal
    spec = render("spec", goal=goal) if goal else ""
    if not spec:
        step.thread["spec_after"] = None
        return view
    before, since = split_at_goal(view)
    if step.thread["spec_after"] is None:
        step.thread["spec_after"] = _message_before_the_spec(since) or ""
    place = len(before) + _place_after(step.thread["spec_after"], [message.id for message in since])
    return [*view[:place], _from_the_runtime(spec), *view[place:]]


def _message_before_the_spec(messages: Sequence[BaseMessage]) -> str | None:
    """The end of the last request: all that is cached stays so, and the newest results stay last."""
    groups = exchanges(messages)
    newest = max((place for place, group in enumerate(groups) if isinstance(group[0], AIMessage)), default=0)
    if not newest:
        return None
    return groups[newest if is_bound_to_its_context(groups[newest][0]) else newest - 1][-1].id


@lru_cache(maxsize=16)
def _from_the_runtime(text: str) -> BaseMessage:
    """The same object in each request, so that what was worked out about it is kept."""
    return HumanMessage(text, additional_kwargs={ORIGIN: "runtime"})
