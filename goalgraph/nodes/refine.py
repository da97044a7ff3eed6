"""`refine`: waits for the spec that has been in the making since the first turn began."""

from concurrent.futures import Future
from dataclasses import replace

from langchain_core.messages import HumanMessage, SystemMessage

from goalgraph.halt import Halt
from goalgraph.models.messages import as_text, origin_of
from goalgraph.models.meter import OverBudget
from goalgraph.nodes.step import Step
from goalgraph.prompts import render
from goalgraph.rules import questions
from goalgraph.rules.goal import Goal
from goalgraph.rules.spec import adopt, show_spec, unrefined
from goalgraph.rules.submissions import Spec
from goalgraph.runtime.inquiry import Inquiry
from goalgraph.tools.kits import inspection_kit

_BUDGET_SHARE = 0.5
"""The spec is never worth the work itself."""


def refine(step: Step) -> None:
    assert step.goal
    if step.goal["refinement"] == "pending":
        step.goal = refined(step, step.goal)
    if step.goal["awaiting_review"]:
        step.park(questions.about_spec(show_spec(step.goal)))


def refined(step: Step, goal: Goal) -> Goal:
    if not (spec := start_refining(step, goal)):
        return unrefined(goal, "done")
    if not step.halt.wait_for(spec, step.settings.refine_timeout or float("inf")):
        step.run.tell("The spec is late. Until it lands, only your own words are judged.")
        return unrefined(goal, "late")
    if failure := spec.exception():
        cause = f"{failure.limit} leaves no room for it." if isinstance(failure, OverBudget) else failure
        step.run.tell(f"Refining failed: {cause} Only your own words will be judged.")
        return unrefined(goal, "failed")
    return adopt(goal, spec.result())


def start_refining(step: Step, goal: Goal) -> Future[Spec] | None:
    if not step.settings.refine or goal["refinement"] not in ("pending", "late"):
        return None
    run, messages = step.run, list(step.messages)

    def write_spec(halt: Halt) -> Spec:
        opening = max((place for place, it in enumerate(messages) if origin_of(it) == "goal"), default=0)
        earlier = [it for it in messages[:opening] if it.type != "tool" and origin_of(it) in (None, "user")]
        case = render(
            "refiner_case", goal=goal, conversation=as_text(earlier[-6:], 1_500) if goal["revision"] == 1 else ""
        )
        caller = replace(run.caller(goal, halt), share=_BUDGET_SHARE)
        desk, kit = run.desk("refiner", halt), inspection_kit(run.settings)
        inquiry = Inquiry(
            run.crew.models["refiner"], caller, desk, kit, "submit_spec", Spec, lambda text: Spec(spec=text)
        )
        spec = inquiry.run([SystemMessage(render("refiner")), HumanMessage(case)])
        halt.check()
        run.tell(show_spec(adopt(goal, spec)), "spec")
        return spec

    return run.refinement.start(goal, write_spec)
