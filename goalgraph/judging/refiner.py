"""Having the spec written, beside the worker's first turn, and taking it into the goal."""

from concurrent.futures import Future
from dataclasses import replace

from langchain_core.messages import HumanMessage, SystemMessage

from goalgraph.halt import Halt
from goalgraph.judging.inspection import Inspection
from goalgraph.judging.scratch_tools import refiners_tools
from goalgraph.judging.shared_spec import one_for_all_attempts
from goalgraph.models.content import attachments_of, with_attachments
from goalgraph.models.messages import as_text, origin_of, split_at_goal
from goalgraph.models.meter import OverBudget
from goalgraph.prompts import render
from goalgraph.rules.goal import Goal
from goalgraph.rules.spec import adopt, show_spec, spec_in_prose, unrefined
from goalgraph.rules.submissions import Spec
from goalgraph.runtime.guidance import guidance_for, guides_with_reads
from goalgraph.runtime.side_work import Written
from goalgraph.runtime.step import Step
from goalgraph.store.transcript import Entry, new_id

_BUDGET_SHARE = 0.5
"""The spec is never worth the work itself."""


def start_refining(step: Step, goal: Goal) -> Future[Written] | None:
    """Unless it is under way, done or switched off."""
    if not step.settings.refine or goal["refinement"] not in ("pending", "late"):
        return None
    run, messages = step.run, list(step.messages)
    guidance = guidance_for(run, goal, "refiner")

    def ask_refiner(halt: Halt) -> Spec:
        before, since = split_at_goal(messages)
        earlier = [it for it in before if it.type != "tool" and origin_of(it) in (None, "user")]
        conversation = as_text(earlier[-6:], 1_500) if goal["revision"] == 1 else ""
        case = render("refiner_case", goal=goal, conversation=conversation, guidance=guidance)
        content = with_attachments(case, attachments_of(since[0]) if since else [])
        with run.roles.scratch() as scratch:
            inspection = Inspection(
                run.roles.models["refiner"],
                replace(run.caller(goal, halt), share=_BUDGET_SHARE),
                run.inspecting_context("refiner", goal, halt, scratch),
                refiners_tools(run.roles.tools("refiner", goal), run, goal, scratch),
                "submit_spec",
                Spec,
                from_prose=spec_in_prose,
                notes_on=guides_with_reads(run, goal, "refiner"),
            )
            return inspection.run([SystemMessage(render("refiner")), HumanMessage(content)])

    def write_spec(halt: Halt) -> Written:
        written = Written(one_for_all_attempts(run.journal, goal, halt, lambda: ask_refiner(halt)), new_id())
        halt.check()
        # The user sees it now, though the worker's step may go on for long.
        run.record(Entry(id=written.entry_id, kind="spec", text=run.redact(show_spec(adopt(goal, written.spec)))))
        return written

    return run.refinement.start(goal, write_spec)


def adopt_if_landed(step: Step) -> None:
    goal = step.open_goal
    if goal and goal["refinement"] in ("pending", "late") and (written := step.run.refinement.landed(goal)):
        step.goal = adopt(goal, written.spec)
        step.reply(show_spec(step.goal), "spec", written.entry_id)


def wait_for_spec(step: Step) -> None:
    """If it is late or fails, the goal goes on without it."""
    goal = step.open_goal
    if not goal or goal["refinement"] != "pending":
        return
    writing = start_refining(step, goal)
    if not writing:
        step.goal = unrefined(goal, "done")
    elif not step.halt.wait_for(writing, step.settings.refine_timeout or float("inf")):
        step.run.tell("The spec is late. Until it lands, only your own words are judged.")
        step.goal = unrefined(goal, "late")
    elif failure := writing.exception():
        cause = f"{failure.limit} leaves no room for it." if isinstance(failure, OverBudget) else failure
        step.run.tell(f"Refining failed: {cause} Only your own words will be judged.")
        step.goal = unrefined(goal, "failed")
    else:
        adopt_if_landed(step)
