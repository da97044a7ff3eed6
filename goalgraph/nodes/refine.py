"""`refine`: waits for the spec, which has been in the making since the first turn began. Later it only passes."""

from goalgraph.control.tries import measure_first
from goalgraph.judging.refiner import wait_for_spec
from goalgraph.rules import questions
from goalgraph.rules.spec import show_spec
from goalgraph.runtime.step import Step


def refine(step: Step) -> None:
    if measure_first(step):
        return
    wait_for_spec(step)
    assert step.goal
    if step.goal["last_reason"] is None:
        step.restated = ("spec", "checklist")  # it may have landed, and reached the worker, in an earlier step
    if step.position["at"] == "reviewing":
        step.park(questions.about_spec(show_spec(step.goal)))
