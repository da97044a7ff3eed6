"""Approvals in the form of LangChain's human-in-the-loop middleware: `action_requests` out, `decisions` back."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from goalgraph.rules.errors import Refused
from goalgraph.rules.questions import OWN_TURN, Approval, Question, call_in, consent_in

_EXAMPLE = 'Command(resume={"decisions": [{"type": "approve"}]})'
_OUR_ID = re.compile("[0-9a-f]{10}")
_TYPES = ("approve", "edit", "reject", "respond")


def as_interrupt(question: Question) -> dict[str, Any]:
    """The value of the interrupt that asks this question."""
    value: dict[str, Any] = {name: question[name] for name in ("id", "question", "options", "kind")}
    if "preview" in question:
        value["preview"] = question["preview"]
    if "action" in question:
        action = question["action"]
        value["action_requests"] = [{**action, "description": question["question"]}]
        value["review_configs"] = [{"action_name": action["name"], "allowed_decisions": _allowed(question)}]
    return value


def addressed(answer: Any, waiting: Question | None) -> tuple[Any, str | None]:
    """An answer, and the id of the question that it is for, if it is `{"question_id": …, "answer": …}`.

    `decisions` may stand in place of `answer`.
    """
    if not (isinstance(answer, Mapping) and "question_id" in answer):
        return answer, None
    if waiting and waiting["kind"] == "tool" and not _OUR_ID.fullmatch(str(answer["question_id"])):
        return answer, None  # the user's own tool may ask for any value, and have ids of its own
    if answer.keys() == {"question_id", "answer"}:
        return answer["answer"], checked_id(answer["question_id"])
    if answer.keys() == {"question_id", "decisions"}:
        return {"decisions": answer["decisions"]}, checked_id(answer["question_id"])
    return answer, None


def checked_id(question_id: object) -> str | None:
    if question_id is not None and not isinstance(question_id, str):
        raise Refused("question_id must be the `id` of the question that is answered.")
    return question_id


def has_decisions(answer: object) -> bool:
    return isinstance(answer, Mapping) and "decisions" in answer


def read_decision(question: Question, answer: Mapping[str, Any]) -> Approval:
    """Raises Refused unless the answer holds one decision, of a type that this question allows."""
    [decision] = _checked_decisions(answer, [_allowed(question)])
    approval = Approval(subject=question["subject"], type=decision["type"])
    if decision.get("message"):
        approval["message"] = str(decision["message"])
    if approval["type"] == "edit":
        action = decision["edited_action"]
        approval["edited_action"] = {"name": str(action["name"]), "args": dict(action["args"])}
    return approval


def for_own_interrupt(value: object, answer: object) -> object:
    """An answer to the middleware inside a user's own agent, as the decisions that it expects.

    Raises Refused for decisions that the middleware would raise on, which would cost the agent its turn.
    """
    if not (isinstance(value, Mapping) and "action_requests" in value):
        return answer
    if isinstance(answer, bool):
        answer = "yes" if answer else "no"
    if isinstance(answer, str):
        decision = {"type": "approve"} if consent_in(answer) == "approve" else {"type": "reject", "message": answer}
        answer = {"decisions": [decision for _ in value["action_requests"]]}
    if "review_configs" in value:
        allowed = {it["action_name"]: it["allowed_decisions"] for it in value["review_configs"]}
        each = [allowed.get(action["name"], _TYPES) for action in value["action_requests"]]
        _checked_decisions(answer, each)
    return answer


def _checked_decisions(answer: object, allowed: Sequence[Sequence[str]]) -> list[Mapping[str, Any]]:
    """`allowed` holds the types of decision for each action that waits."""
    decisions = answer.get("decisions") if isinstance(answer, Mapping) else None
    if not (isinstance(decisions, list) and all(isinstance(it, Mapping) for it in decisions)):
        raise Refused(f"Give a list of decisions, as in {_EXAMPLE}.")
    if len(decisions) != len(allowed):
        raise Refused(f"Give one decision for each action that waits: {len(allowed)}, not {len(decisions)}.")
    for decision, types in zip(decisions, allowed, strict=True):
        if decision.get("type") not in types:
            raise Refused(f"The decision's type must be {' or '.join(types)}; got {decision.get('type')!r}.")
        if decision["type"] == "respond" and not decision.get("message"):
            raise Refused("A `respond` decision needs a `message`.")
        if decision["type"] == "edit" and not _is_an_action(decision.get("edited_action")):
            raise Refused("An `edit` decision needs an `edited_action`, with `name` and `args`.")
    return decisions


def _is_an_action(action: object) -> bool:
    return isinstance(action, Mapping) and isinstance(action.get("args"), Mapping) and bool(action.get("name"))


def _allowed(question: Question) -> list[str]:
    if question["kind"] in ("judge", "worker", "review"):
        return ["approve", "reject", "respond"]
    is_a_tool_call = question["kind"] == "call" and call_in(question["subject"]) != OWN_TURN
    return list(_TYPES) if is_a_tool_call else ["approve", "reject"]
