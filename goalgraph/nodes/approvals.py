"""The guards around a call that may have side effects: approval before it, and an intent during it."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

from langgraph.errors import GraphBubbleUp

from goalgraph.halt import Halted
from goalgraph.models.messages import Call
from goalgraph.nodes.refine import refined
from goalgraph.nodes.step import Step
from goalgraph.rules import questions
from goalgraph.rules.goal import Effect
from goalgraph.runtime.attach import recover
from goalgraph.store.transcript import Intent


def approval(step: Step, call: Call, name: str, *, is_permitted: bool, is_harmless: bool) -> bool | None:
    """Whether the call may run, or None if the thread is now parked to ask. An answer holds for one unknown list."""
    unknown = step.run.unknown if step.settings.on_unknown == "ask" and not is_harmless else {}
    subject = f"{name}|{','.join(unknown)}"
    if subject in step.thread["answers"]:
        approved, step.thread["answers"] = step.thread["answers"][subject], {}
        return approved
    if is_permitted and not unknown:
        return True
    if (goal := step.open_goal) and goal["refinement"] == "pending" and step.run.refinement.of(goal):
        step.goal = refined(step, goal)  # nothing may run while parked, and each park would start the refiner anew
    step.park(questions.about_call(subject, call.name, call.arguments, list(unknown.values())))
    return None


@contextmanager
def unknown_if_abandoned(step: Step, call: Call, target: str | None = None) -> Iterator[None]:
    """Record the intent. The caller settles it with the result; a crash or a halt leaves an unknown effect."""
    step.halt.check()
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
