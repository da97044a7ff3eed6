"""The guards around a call that may have side effects: approval before it, and an intent during it."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from langgraph.errors import GraphBubbleUp

from goalgraph.halt import Halted
from goalgraph.judging.refiner import wait_for_spec
from goalgraph.models.messages import Call
from goalgraph.rules import questions
from goalgraph.rules.goal import Effect
from goalgraph.rules.permissions import allows_tool
from goalgraph.rules.position import calling, working
from goalgraph.rules.questions import Action, Approval, Question
from goalgraph.runtime.attach import recover
from goalgraph.runtime.step import Step
from goalgraph.store.transcript import Intent
from goalgraph.work.previews import offer_for, preview_of, state_of_target


def take_answers(step: Step) -> tuple[Approval | None, list[Any]]:
    """What the user answered about the step that parked. Taking it spends it."""
    position = step.position
    assert position["at"] == "working" or position["at"] == "calling"
    step.position = working(step.turn) if position["at"] == "working" else calling(step.turn)
    return position.get("approval"), position.get("answers", [])


def approval_for(
    step: Step, call: Call, name: str, given: Approval | None, *, is_permitted: bool, is_harmless: bool
) -> Approval | None:
    """What is decided about this call, or None if the thread is now parked to ask.

    An approval holds for one call, as it was shown: on that file's content, and under those unknown effects.
    """
    unknown = step.run.unknown if step.settings.on_unknown == "ask" and not is_harmless else {}
    if given and questions.call_in(given["subject"]) != name:
        given = None
    if given and given["type"] in ("reject", "respond"):
        return given
    needs_none = (is_permitted or allows_tool(step.settings.allow, call.name)) and not unknown
    if needs_none and not given:
        return Approval(subject="", type="approve")
    subject = questions.subject_of(name, state_of_target(step, call), list(unknown))
    without_target = questions.subject_of(name, "", list(unknown))  # formats up to 3 showed arguments, not a diff
    if given and (needs_none or given["subject"] in (subject, without_target)):
        return given
    if given:
        step.run.tell("Things have changed since that call was shown, so it has not run, and is shown again.")
    action, preview = Action(name=call.name, args=dict(call.arguments)), preview_of(step, call)
    _park(step, questions.about_call(subject, action, preview, offer_for(step, call), list(unknown.values())))
    return None


def park_on_own_interrupt(step: Step, value: Any, answers: list[Any], approval: Approval | None = None) -> None:
    """It becomes a question like any other, so it has a status and outlasts commands and restarts."""
    position = step.position
    assert position["at"] == "working" or position["at"] == "calling"
    position = position.copy()
    position["answers"] = answers
    if approval and "edited_action" in approval:
        position["approval"] = approval  # the edited call is the one that goes on
    step.position = position
    value = step.run.redact.within(value)
    _park(step, questions.about_own_interrupt(value), value)


def _park(step: Step, question: Question, value: Any = None) -> None:
    if step.goal and step.run.refinement.of(step.goal):
        wait_for_spec(step)  # nothing may run while parked, and each park would start the refiner anew
    step.park(question, value)


@contextmanager
def unknown_if_abandoned(step: Step, call: Call, target: str | None = None) -> Iterator[None]:
    """Record the intent. The caller settles it with the result; a crash or a halt leaves an unknown effect."""
    step.halt.check()
    step.run.live.set_doing("")  # the checks' first run is over by now
    transcript = step.run.journal.transcript
    effect = Effect(id=call.id, tool=call.name, arguments=call.arguments, time=time.time())
    transcript.intend(Intent(call.record_id, effect, target))
    try:
        yield
    except GraphBubbleUp:
        transcript.settle(call.record_id)  # a tool that interrupts is written to run again from its first line
        raise
    except Halted:
        step.thread["taken"] = [it for it in step.thread["taken"] if it != call.record_id]
        step.run.unknown = recover(step.run.journal)
        raise
