"""When a question may park the goal, how each kind is worded, and what an answer means."""

import json
import re
from collections.abc import Mapping, Sequence
from typing import Any, Literal, NotRequired

from typing_extensions import TypedDict

from goalgraph.rules.goal import Decision, Effect, Goal, Option, is_decided_by_check, open_items
from goalgraph.rules.text import clip, one_line

MAX_OPTIONS = 4
OWN_TURN = "worker"
"""Stands for a call where the thing to approve is a whole turn of the user's own worker."""

_APPROVE = Option(label="approve", description="Go ahead")
_DENY = Option(label="deny", description="Do not run it")
_RESOLVED = Option(label="resolved", description="I have checked what the lost calls did")
_SYNONYMS = {"approved": "approve", "yes": "approve", "y": "approve", "ok": "approve", "no": "deny", "n": "deny"}


class Action(TypedDict):
    """A tool call, as LangChain's approvals describe one."""

    name: str
    args: dict[str, Any]


class Question(TypedDict):
    """What a thread is parked on. `tool` is an interrupt of the user's own tool or worker."""

    kind: Literal["judge", "worker", "review", "call", "check", "effects", "tool"]
    question: str
    options: list[Option]
    subject: str
    """What an approval is for."""
    action: NotRequired[Action]
    """What would run if it were approved."""


class Approval(TypedDict):
    """What the user decided about one call."""

    subject: str
    type: Literal["approve", "edit", "reject", "respond"]
    message: NotRequired[str]
    edited_action: NotRequired[Action]


def is_from_a_model(question: Question | None) -> bool:
    """Whether a model asked this question, not the runtime, which asks for an approval again whenever it needs one."""
    return question is not None and question["kind"] in ("judge", "worker")


def subject_of(call_id: str, unknown: Sequence[str]) -> str:
    """Names a call together with the unknown effects under which it is approved."""
    return f"{call_id}|{','.join(unknown)}"


def pose(
    goal: Goal, question: Question, *, only_user: bool, now: float, interval: float
) -> tuple[Goal, Question | None]:
    """A model's question: the goal with it noted, and the question if it may be asked. If not, the worker decides."""
    question = question | {"options": question["options"][:MAX_OPTIONS]}
    if only_user or goal["last_question_at"] is None or now - goal["last_question_at"] >= interval:
        return goal | {"last_question_at": now}, question
    decision = Decision(question=question["question"], options=question["options"], at=now, choice=None)
    return goal | {"decisions": [*goal["decisions"], decision]}, None


def with_choice(goal: Goal, reply: str) -> Goal:
    """The reply that ends a turn settles the decisions that were left to the worker."""
    if all(decision["choice"] is not None for decision in goal["decisions"]):
        return goal
    return goal | {"decisions": [it | {"choice": reply} if it["choice"] is None else it for it in goal["decisions"]]}


def from_model(kind: Literal["judge", "worker"], text: str, options: Sequence[tuple[str, str]]) -> Question:
    choices = [Option(label=label, description=description) for label, description in options if label.strip()]
    return Question(kind=kind, question=text.strip(), options=choices, subject="")


def about_a_contradiction(goal: Goal, claim: str, finding: str, judges: Question | None) -> Question:
    """With the judge's own question and options, if it has any."""
    waivers = [
        Option(label=f"waive {number}", description=f"Drop: {one_line(item['text'])}")
        for number, item in open_items(goal)
        if is_decided_by_check(item)
    ]
    options = [*waivers[: MAX_OPTIONS - 1], Option(label="go on", description="The task and the tests both stand")]
    lines = [
        f"The worker says that the tests contradict the task: {clip(claim, 2_000)}",
        f"The judge says: {clip(finding, 2_000)}",
        judges["question"] if judges else "What should give way? Choose, or say it in your own words.",
    ]
    if goal["protect"]:
        lines.append("To let a protected file change, first send: /goal waive PATH")
    offered = judges["options"] if judges else []
    return Question(kind="judge", question="\n".join(lines), options=offered or options, subject="")


def about_spec(spec: str) -> Question:
    text = f"Approve this spec, or say what to correct.\n\n{spec}"
    return Question(kind="review", question=text, options=[_APPROVE], subject="")


def about_check(command: str) -> Question:
    text = f"The spec proposes this check, to be run at every judgment:\n{command}"
    action = Action(name="check", args={"command": command})
    return Question(kind="check", question=text, options=[_APPROVE, _DENY], subject=command, action=action)


def about_call(subject: str, tool: str, arguments: Mapping[str, Any], unknown: Sequence[Effect]) -> Question:
    text, options = f"Allow this call?\n{_show_call(tool, arguments)}", [_APPROVE, _DENY]
    if unknown:
        text, options = f"{_show_lost(unknown)}\n{text}", [*options, _RESOLVED]
    action = Action(name=tool, args=dict(arguments))
    return Question(kind="call", question=text, options=options, subject=subject, action=action)


def about_own_interrupt(value: object) -> Question:
    """One from LangChain's approval middleware is worded like our own approvals."""
    requests = value.get("action_requests") if isinstance(value, Mapping) else None
    if not isinstance(requests, list) or not all(isinstance(it, Mapping) for it in requests):
        return Question(kind="tool", question=str(value), options=[], subject="")
    calls = [_show_call(request.get("name", ""), request.get("args", {})) for request in requests]
    return Question(kind="tool", question="\n".join(["Allow this?", *calls]), options=[_APPROVE, _DENY], subject="")


def about_effects(unknown: Sequence[Effect]) -> Question:
    text = f"{_show_lost(unknown)}\nAll else is proven. Check what they did, then answer `resolved`."
    return Question(kind="effects", question=text, options=[_RESOLVED], subject="")


def expand(question: Question, answer: str) -> str:
    """An option's number stands for its label, unless a label is that number."""
    labels, text = [option["label"] for option in question["options"]], answer.strip()
    if text not in labels and text.isdecimal() and 1 <= int(text) <= len(labels):
        return labels[int(text) - 1]
    return answer


def consent(question: Question, answer: str) -> str | None:
    """The offered option that this answer chooses, if it is nothing more than that."""
    word = consent_in(answer)
    return word if any(option["label"] == word for option in question["options"]) else None


def consent_in(answer: str) -> str:
    """The answer as the label that it would stand for: "Yes!" is `approve`."""
    word = answer.strip().rstrip(".!").lower()
    return _SYNONYMS.get(word, word)


def waived_item(answer: str) -> str | None:
    match = re.fullmatch(r"waive (?:item )?#?(\d+)\.?", answer.strip(), re.IGNORECASE)
    return match[1] if match else None


def _show_call(tool: str, arguments: Mapping[str, Any]) -> str:
    return f"{tool} {json.dumps(arguments, ensure_ascii=False, default=str)}"


def _show_lost(unknown: Sequence[Effect]) -> str:
    calls = (f"- {_show_call(effect['tool'], effect['arguments'])}" for effect in unknown)
    return "\n".join(["These calls were cut off, and whether they took effect is unknown:", *calls])
