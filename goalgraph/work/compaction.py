"""Keeping a conversation that has no end small: old results are masked, and older exchanges summarised.

Both come in batches. Between two batches each request only adds to the one before, which is what a provider's cache
needs; and since a batch makes all that stays full price once more, it waits until there is much to gain.
"""

import math
from collections.abc import Collection, Sequence

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, SystemMessage, ToolMessage

from goalgraph.models.messages import as_text, calls_of, exchanges, origin_of
from goalgraph.models.model import Caller
from goalgraph.models.window import estimate, estimate_text
from goalgraph.prompts import render
from goalgraph.rules.metric import fully_briefed
from goalgraph.rules.text import clip
from goalgraph.runtime.step import Step
from goalgraph.work.context import masked_ids, worker_view
from goalgraph.work.file_views import MOST_CHARS, Use, file_of, views_in_use

_WHOLE_RESULTS = 10
_TIGHT_OUTPUT_SHARE = 0.2
"""Of a window that is full: there, output goes before the files in use do."""
_RECENT_EXCHANGES = 10
_LEAST_GAIN_CHARS = 20_000
_LEAST_GAIN_SHARE = 1 / 3
"""Of what stays. At a cached token's usual price, a tenth, that is near the cheapest point."""
_FILE_CHARS_A_TOKEN = 1.5
"""Code has about 2.5 characters a token, and files may take three fifths of a window."""
_SUMMARISE_AT_MESSAGES = 40
_SUMMARISE_UNDER_PRESSURE = 8
_CHARS_A_MESSAGE_IS_WORTH = 500

_SUMMARY_CHARS = 8_000
_WORDS_CHARS, _FAILURE_CHARS, _RESULT_CHARS, _FILE_CHARS = 6_000, 3_000, 1_200, 150
"""What the summariser sees of each message. A file can be read again, and a decision cannot."""


def compacted_view(step: Step, room: int, caller: Caller) -> list[BaseMessage]:
    view = worker_view(step)
    is_tight, uses = estimate(view) > room, _whole_uses(step)
    most_chars = int(min(MOST_CHARS, room * _FILE_CHARS_A_TOKEN))
    views, is_over = views_in_use(
        uses, _opening(step.messages), step.run.journal.workspace, most_chars, step.thread["kept"]
    )
    recent = _recent(step, uses, views, room * _TIGHT_OUTPUT_SHARE if is_tight else math.inf)
    needed = views | {use.call.record_id for use in recent}
    spent = sum(use.chars for use in uses if use.call.record_id not in needed)
    staying = sum(use.chars for use in uses) - spent
    should_mask = spent > 0 and (is_tight or is_over or spent >= max(_LEAST_GAIN_CHARS, staying * _LEAST_GAIN_SHARE))

    old = _summarisable(step.messages, needed)
    is_worth_it = is_tight or should_mask or len(old) * _CHARS_A_MESSAGE_IS_WORTH >= staying
    should_summarise = is_worth_it and len(old) >= (_SUMMARISE_UNDER_PRESSURE if is_tight else _SUMMARISE_AT_MESSAGES)
    if should_summarise:
        _summarise(step, old, caller)
    if should_mask or should_summarise:
        _mask(step, recent, views)
        return worker_view(step)
    return view


def _whole_uses(step: Step) -> list[Use]:
    stubs, uses, in_this_turn = masked_ids(step), list[Use](), True
    for first, *results in reversed(exchanges(step.messages)):
        in_this_turn &= isinstance(first, AIMessage)
        whole = [it for it in results if isinstance(it, ToolMessage) and it.id not in stubs]
        calls = {call.id: call for call in calls_of(first)} if whole else {}
        uses += [Use(calls[it.tool_call_id], it, in_this_turn) for it in reversed(whole) if it.tool_call_id in calls]
    return uses[::-1]


def _recent(step: Step, uses: Sequence[Use], views: Collection[str], tokens: float) -> list[Use]:
    """The results that the worker has not seen, and the last few, as far as those that are no view fit in `tokens`."""
    unseen, recent = _unseen_results(step.messages), list[Use]()
    for use in reversed(uses[-max(_WHOLE_RESULTS, unseen) :]):
        if use.call.record_id not in views:
            tokens -= estimate([use.result]) + estimate_text(str(use.call.arguments))
        if len(recent) >= unseen and (tokens < 0 or use.call.record_id in step.thread["kept"]):
            break
        recent.append(use)
    return recent[::-1]


def _opening(messages: Sequence[BaseMessage]) -> str:
    """What the user or the runtime said last."""
    return next((it.text for it in reversed(messages) if it.type == "human" and origin_of(it) != "control"), "")


def _unseen_results(messages: Sequence[BaseMessage]) -> int:
    return next((len(group) - 1 for group in reversed(exchanges(messages)) if isinstance(group[0], AIMessage)), 0)


def _mask(step: Step, recent: Sequence[Use], views: Collection[str]) -> None:
    """All results before the recent ones, but for the views."""
    results = [message.id for message in step.messages if isinstance(message, ToolMessage)]
    older = results[: results.index(recent[0].result.id)] if recent else results
    step.thread["kept"] = {it: step.thread["kept"].get(it, 0) + 1 for it in older if it and it in views}
    step.thread["masked_through"] = older[-1] if older else None


def _summarisable(messages: Sequence[BaseMessage], needed: Collection[str]) -> list[BaseMessage]:
    """All but the recent exchanges, the calls that are needed, the user's own words and the runtime's last word."""
    last_from_runtime = next((it for it in reversed(messages) if origin_of(it) == "runtime"), None)

    def must_stay(group: list[BaseMessage]) -> bool:
        is_the_users = not isinstance(group[0], AIMessage) and origin_of(group[0]) != "runtime"
        return is_the_users or group[0] is last_from_runtime or any(message.id in needed for message in group)

    return [message for group in exchanges(messages)[:-_RECENT_EXCHANGES] if not must_stay(group) for message in group]


def _summarise(step: Step, old: list[BaseMessage], caller: Caller) -> None:
    root = step.run.journal.workspace
    about_files = {call.record_id for message in old for call in calls_of(message) if file_of(call, root)}

    def chars_of(message: BaseMessage) -> int:
        if not isinstance(message, ToolMessage):
            return _WORDS_CHARS
        if message.status == "error":
            return _FAILURE_CHARS
        return _FILE_CHARS if message.id in about_files else _RESULT_CHARS

    conversation = "\n".join(as_text([_with_short_calls(message, about_files)], chars_of(message)) for message in old)
    case = render("summary_case", goal=step.open_goal, summary=step.thread["summary"], conversation=conversation)
    reply = step.run.roles.models["summary"].ask([SystemMessage(render("summary")), HumanMessage(case)], [], caller)
    step.thread["summary"] = clip(reply.text.strip(), _SUMMARY_CHARS) or step.thread["summary"]
    _drop(step, old)
    if goal := step.open_goal:
        step.goal = fully_briefed(goal)


def _with_short_calls(message: BaseMessage, about_files: Collection[str]) -> BaseMessage:
    if not isinstance(message, AIMessage):
        return message
    calls = []
    for call, raw in zip(calls_of(message), message.tool_calls, strict=False):
        limit = _FILE_CHARS if call.record_id in about_files else _RESULT_CHARS
        calls.append(raw | {"args": {name: clip(str(value), limit) for name, value in call.arguments.items()}})
    return message.model_copy(update={"content": str(message.text), "tool_calls": calls})


def _drop(step: Step, old: Sequence[BaseMessage]) -> None:
    """The notes follow the last message before them that stays."""
    dropped = [*old, *(message for message in step.messages if origin_of(message) == "control")]
    ids, gone = [message.id for message in step.messages], {message.id for message in dropped}
    staying = [it for it in ids[: ids.index(old[-1].id)] if it not in gone]
    step.thread["summary_after"] = staying[-1] if staying else None
    step.drop(dropped)
