"""When a question may park the goal, how each kind is worded, and what an answer means."""

import json
import re
from collections.abc import Mapping, Sequence
from typing import Any, Literal

from goalgraph.rules.goal import Decision, Effect, Goal, Option
from goalgraph.rules.thread import Question

MAX_OPTIONS = 4

_APPROVE = Option(label="approve", description="Go ahead")
_DENY = Option(label="deny", description="Do not run it")
_RESOLVED = Option(label="resolved", description="I have checked what the lost calls did")
_SYNONYMS = {"approved": "approve", "yes": "approve", "y": "approve", "ok": "approve", "no": "deny", "n": "deny"}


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


def about_spec(spec: str) -> Question:
    text = f"Approve this spec, or say what to correct.\n\n{spec}"
    return Question(kind="review", question=text, options=[_APPROVE], subject="")


def about_check(command: str) -> Question:
    text = f"The spec proposes this check, to be run at every judgment:\n{command}"
    return Question(kind="check", question=text, options=[_APPROVE, _DENY], subject=command)


def about_call(subject: str, tool: str, arguments: Mapping[str, Any], unknown: Sequence[Effect]) -> Question:
    text = f"Allow this call?\n{_show_call(tool, arguments)}"
    if not unknown:
        return Question(kind="call", question=text, options=[_APPROVE, _DENY], subject=subject)
    options = [_APPROVE, _DENY, _RESOLVED]
    return Question(kind="call", question=f"{_show_lost(unknown)}\n{text}", options=options, subject=subject)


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
    word = answer.strip().rstrip(".!").lower()
    word = _SYNONYMS.get(word, word)
    return word if any(option["label"] == word for option in question["options"]) else None


def waived_item(answer: str) -> str | None:
    match = re.fullmatch(r"waive (?:item )?#?(\d+)\.?", answer.strip(), re.IGNORECASE)
    return match[1] if match else None


def _show_call(tool: str, arguments: Mapping[str, Any]) -> str:
    return f"{tool} {json.dumps(arguments, ensure_ascii=False)}"


def _show_lost(unknown: Sequence[Effect]) -> str:
    calls = (f"- {_show_call(effect['tool'], effect['arguments'])}" for effect in unknown)
    return "\n".join(["These calls were cut off, and whether they took effect is unknown:", *calls])
