"""`worker`: one request to the worker's model, or one whole turn of the user's own agent."""

from dataclasses import replace

from goalgraph.control.last_verdict import leave_room_for_verdicts, take_turn
from goalgraph.control.tries import prepare_try, tell_the_worker
from goalgraph.judging.baseline import start_baseline, wait_for_baseline
from goalgraph.judging.refiner import start_refining, wait_for_spec
from goalgraph.models.content import attachments_of, with_attachments
from goalgraph.models.messages import calls_of
from goalgraph.models.meter import OverBudget
from goalgraph.prompts import render
from goalgraph.rules.limits import judgment_share, used_up
from goalgraph.rules.position import calling, working
from goalgraph.rules.turn import LAST_ROUND, WARNED_ROUND, new_turn, rounds
from goalgraph.rules.verdicts_due import has_a_gain_to_judge
from goalgraph.runtime.step import Step
from goalgraph.work.compaction import compacted_view
from goalgraph.work.own_worker import take_own_turn


def worker(step: Step) -> None:
    if goal := step.open_goal:
        if limit := used_up(step.metered(goal)):
            raise OverBudget(limit)
        if not take_turn(step, goal) or prepare_try(step):
            return
        start_refining(step, goal)
        start_baseline(step, goal)
        if step.run.has_breakpoints:
            wait_for_spec(step)  # each breakpoint ends the run, and would abandon the refiner's request
        if step.position["at"] == "resting":
            step.announce(goal)
            step.add_continuation(goal)
            step.position = working(new_turn("continuation"))
        tell_the_worker(step)
    if step.run.roles.has_own_worker:
        wait_for_baseline(step)
        take_own_turn(step)
    elif reason := _reason_to_end_the_turn(step):
        step.run.tell(f"The turn was ended: {reason}.")
        step.end_turn("")
    else:
        _warn_of_a_cycle(step)
        _ask_the_model(step)


def _reason_to_end_the_turn(step: Step) -> str | None:
    turn, goal, settings = step.turn, step.open_goal, step.settings
    if rounds(turn) >= LAST_ROUND:
        return "it kept repeating the same calls, with the same results"
    if 0 < settings.max_turn_steps <= turn["steps"]:
        return "it reached max_turn_steps"
    if goal and turn["steps"] and 0 < settings.churn_steps <= goal["churn_calls"] + turn["steps"]:
        return "it reached churn_steps, so the work is judged"
    return None


def _warn_of_a_cycle(step: Step) -> None:
    """In the last result, which the model has not been sent yet."""
    last, repeats = step.messages[-1], rounds(step.turn)
    if repeats < WARNED_ROUND or last.type != "tool":
        return
    warning = render("cycle", rounds=repeats, last_round=LAST_ROUND)
    if warning not in last.text:
        step.put(last.model_copy(update={"content": with_attachments(f"{last.text}\n{warning}", attachments_of(last))}))


def _ask_the_model(step: Step) -> None:
    run, goal = step.run, step.open_goal
    role = run.roles.models["worker"]
    tools = [tool.schema for tool in run.roles.tools("worker", goal).values()]
    has_work_to_judge = step.turn["acted"] or bool(goal and has_a_gain_to_judge(goal))
    caller = replace(run.caller(goal), share=1 - judgment_share(goal) if goal and has_work_to_judge else 1)
    try:
        if goal:
            leave_room_for_verdicts(step, goal)
        view = compacted_view(step, role.model.room(tools), caller)
        reply = role.ask(view, tools, replace(caller, on_text=lambda text: run.emit("text", text=text)))
    except OverBudget as over:
        if not has_work_to_judge:
            raise
        step.goal = step.goal and step.goal | {"capped_by": over.group}
        step.end_turn("", last_chance=over.limit)
        return
    step.add(reply, "assistant")
    step.turn = step.turn | {"steps": step.turn["steps"] + 1}
    if calls_of(reply):
        step.position = calling(step.turn)
    else:
        step.end_turn(reply.text)
