"""When a question may park the goal, how each kind is worded, and what an answer means."""

import hashlib
import json
import re
import unicodedata
from collections.abc import Mapping, Sequence
from typing import Any, Literal, NamedTuple, NotRequired

from typing_extensions import TypedDict

from goalgraph.rules.errors import Refused
from goalgraph.rules.goal import Decision, Effect, Goal, Option, is_decided_by_check, open_items
from goalgraph.rules.previews import Preview, of_command, show_preview, visible
from goalgraph.rules.text import clip, one_line

MAX_OPTIONS = 4
OWN_TURN = "worker"
"""Stands for a call where the thing to approve is a whole turn of the user's own worker."""

_CHECKED = "I have checked what the lost calls did"
_HEADINGS = {"command": "Run this command?", "diff": "Change {path}?", "arguments": "Call {tool} with these arguments?"}
_SYNONYMS = {"approved": "approve", "yes": "approve", "y": "approve", "ok": "approve", "no": "deny", "n": "deny"}


Kind = Literal["judge", "worker", "review", "call", "check", "effects", "tool"]


class Action(TypedDict):
    """A tool call, as LangChain's approvals describe one."""

    name: str
    args: dict[str, Any]


class Offer(NamedTuple):
    """An `allow` rule that would spare the user such questions, and what it allows, in words."""

    rule: str
    allows: str


class Question(TypedDict):
    """What a thread is parked on. `tool` is an interrupt of the user's own tool or worker."""

    id: str
    """New each time that something is asked. It is blank until the thread parks."""
    kind: Kind
    question: str
    options: list[Option]
    subject: str
    """What an approval is for."""
    action: NotRequired[Action]
    """What would run if it were approved."""
    preview: NotRequired[Preview]
    """The same, for a person to read. `question` ends with it."""
    rule: NotRequired[str]
    """The `allow` rule that the option `always` adds."""


class Approval(TypedDict):
    """What the user decided about one call."""

    subject: str
    type: Literal["approve", "edit", "reject", "respond"]
    message: NotRequired[str]
    edited_action: NotRequired[Action]


def is_from_a_model(question: Question | None) -> bool:
    """Whether a model asked this question, not the runtime, which asks for an approval again whenever it needs one."""
    return question is not None and question["kind"] in ("judge", "worker")


def with_an_id(question: Question) -> Question:
    """Formats up to 3 stored none, so there it follows from the content."""
    if question.get("id"):
        return question
    content = json.dumps([question["kind"], question["question"], question["subject"]])
    return question | {"id": hashlib.sha256(content.encode()).hexdigest()[:10]}


def refuse_unless_waiting(question_id: str, goal: Goal | None, question: Question | None) -> None:
    """`question_id` names the question that the user saw when they wrote. It is blank if they saw none."""
    is_set_aside = goal is not None and goal["status"] in ("paused", "capped")
    if not question_id:
        if question and not is_set_aside:
            raise Refused("A question has come up since you began this message, so it was not sent. Read that first.")
    elif not question or question["id"] != question_id:
        raise Refused("That question is no longer waiting, so this answer was not used.")
    elif is_set_aside and not is_from_a_model(question):
        raise Refused("The goal is stopped. Resume it, and the question is asked again.")


def heading_of(question: Question) -> str:
    """Its text without the preview, for a surface that draws that itself."""
    shown = show_preview(question["preview"]) if "preview" in question else ""
    return question["question"].removesuffix(shown).rstrip()


def subject_of(call_id: str, target: str, unknown: Sequence[str]) -> str:
    """Names a call, with the state of the file that it would change and the unknown effects that are shown with it."""
    return "|".join([call_id, *filter(None, [target]), ",".join(unknown)])


def call_in(subject: str) -> str:
    return subject.partition("|")[0]


def without_unknown_effects(subject: str) -> str:
    return subject.rpartition("|")[0] + "|"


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
    choices = [(label, _with_its_effect(label, description)) for label, description in options if label.strip()]
    return _question(kind, text.strip(), choices)


def about_a_contradiction(goal: Goal, claim: str, finding: str, judges: Question | None) -> Question:
    """With the judge's own question and options, if it has any."""
    waivers = [
        (f"waive {number}", f"Drop: {one_line(item['text'])}")
        for number, item in open_items(goal)
        if is_decided_by_check(item)
    ]
    options = [*waivers[: MAX_OPTIONS - 1], ("go on", "The task and the tests both stand, and the worker tries again")]
    lines = [
        f"The worker says that the tests contradict the task: {clip(claim, 2_000)}",
        f"The judge says: {clip(finding, 2_000)}",
        judges["question"] if judges else "What should give way? Choose, or say it in your own words.",
    ]
    if goal["protect"]:
        lines.append("To let a protected file change, first send: /goal waive PATH")
    question = _question("judge", "\n".join(lines), options)
    return question | {"options": judges["options"]} if judges and judges["options"] else question


def about_spec(spec: str) -> Question:
    text = f"Approve this spec, or say what to correct.\n\n{spec}"
    return _question("review", text, [("approve", "Start the work, by this spec")])


def about_check(command: str) -> Question:
    action = Action(name="check", args={"command": command})
    preview = of_command(action["args"])
    text = f"The spec proposes this check, to be run at every judgment:\n{show_preview(preview)}"
    options = [
        ("approve", "Run it now and at every judgment, without asking again"),
        ("deny", "Never run it; the judge decides its item"),
    ]
    return _question("check", text, options) | {"subject": command, "action": action, "preview": preview}


def about_call(
    subject: str, action: Action, preview: Preview, offer: Offer | None, unknown: Sequence[Effect]
) -> Question:
    heading = _HEADINGS[preview["kind"]].format(path=preview.get("path"), tool=action["name"])
    denial = "Do not run it; the worker is told, and goes on"
    if call_in(subject) == OWN_TURN:
        heading, denial = "Let your own worker take a turn?", "Do not run it, and stop here"
    text, options = f"{heading}\n{show_preview(preview)}", [("approve", "Run it, this once"), ("deny", denial)]
    question = _question("call", text, options)
    if unknown:
        options[0] = ("approve", "Run it, this once; the lost calls stay unknown, so the next call asks too")
        options.append(("resolved", f"{_CHECKED}: stop asking about them, and run the waiting call now"))
        question = _question("call", f"{_show_lost(unknown)}\n{text}", options)
    elif offer:
        options.append(("always", f"Run it, and in this thread allow {offer.allows}. Adds the rule: {offer.rule}"))
        question = _question("call", text, options) | {"rule": offer.rule}
    return question | {"subject": subject, "action": action, "preview": preview}


def about_own_interrupt(value: object) -> Question:
    """One from LangChain's approval middleware is worded like our own approvals."""
    requests = value.get("action_requests") if isinstance(value, Mapping) else None
    if not isinstance(requests, list) or not all(isinstance(it, Mapping) for it in requests):
        return _question("tool", str(value), [])
    calls = [_show_call(request.get("name", ""), request.get("args", {})) for request in requests]
    options = [("approve", "Run all that is listed, this once"), ("deny", "Run none of it; your agent is told")]
    return _question("tool", "\n".join(["Allow this?", *calls]), options)


def about_effects(unknown: Sequence[Effect]) -> Question:
    text = f"{_show_lost(unknown)}\nAll else is proven. Check what they did, then answer `resolved`."
    return _question("effects", text, [("resolved", f"{_CHECKED}: judge the work again, which can end the goal")])


def expand(question: Question, answer: str) -> str:
    """An option's number stands for its label, unless a label is that number."""
    labels, text = [option["label"] for option in question["options"]], answer.strip()
    by_number = {str(number): label for number, label in enumerate(labels, 1)}
    return answer if text in labels else by_number.get(unicodedata.normalize("NFKC", text), answer)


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


def _question(kind: Kind, text: str, options: Sequence[tuple[str, str]]) -> Question:
    choices = [Option(label=label, description=description) for label, description in options]
    return Question(id="", kind=kind, question=text, options=choices, subject="")


def _with_its_effect(label: str, description: str) -> str:
    """A model's option is only words to the worker, unless it waives an item."""
    number = waived_item(label)
    return f"Drop item {number} from what is required. {description}".strip() if number else description


def _show_call(tool: str, arguments: Mapping[str, Any]) -> str:
    if isinstance(arguments, Mapping) and list(arguments) == ["command"]:
        return visible(f"{tool}: {arguments['command']}")
    return visible(f"{tool} {json.dumps(arguments, ensure_ascii=False, default=str)}")


def _show_lost(unknown: Sequence[Effect]) -> str:
    calls = (f"- {_show_call(effect['tool'], effect['arguments'])}" for effect in unknown)
    return "\n".join(["These calls were cut off, and whether they took effect is unknown:", *calls])
