"""One of the worker's calls, from its approval to its result."""

import json
import os
import time
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import replace

from langgraph.errors import GraphInterrupt

from goalgraph.judging.baseline import wait_for_baseline
from goalgraph.models.messages import Call
from goalgraph.prompts import render
from goalgraph.rules.errors import Refused
from goalgraph.rules.evidence import digest
from goalgraph.rules.permissions import allows_command, allows_write
from goalgraph.rules.position import Sleeping
from goalgraph.rules.questions import Approval
from goalgraph.rules.turn import after_result
from goalgraph.runtime.effects import losses_beside_jobs, recorded_effect
from goalgraph.runtime.guidance import subfolder_guides
from goalgraph.runtime.step import Step
from goalgraph.tools.tool import PlanState, Result, Tool, ToolContext, error, find_tool
from goalgraph.tools.writing import target_digest
from goalgraph.work.approvals import approval_for, park_on_own_interrupt, take_answers, unknown_if_abandoned
from goalgraph.work.context import masked_ids
from goalgraph.work.file_views import file_of
from goalgraph.workspace.files import inside


def perform(step: Step, call: Call, plan: PlanState, begun: Future[Result] | None = None) -> Result | None:
    """None if the call has to wait: for a person, or in the `wait` node. `begun` is the call, if it is under way."""
    try:
        return _perform(step, call, plan, begun)
    except Refused as refusal:
        return error(str(refusal))


def finish_call(step: Step, call: Call, result: Result) -> None:
    if call.name == "wait":
        result = _naming(losses_beside_jobs(step), result)
    step.add_result(call, _with_new_guides(step, call, result))
    # A long output's text names its own record, which differs each time.
    outcome = json.dumps([call.name, call.arguments, result.text.replace(call.record_id, "")], sort_keys=True)
    step.turn = after_result(step.turn, digest(outcome)[:8])


def _perform(step: Step, call: Call, plan: PlanState, begun: Future[Result] | None) -> Result | None:
    given, answers = take_answers(step)
    tools = step.run.roles.tools("worker", step.open_goal)
    tool = find_tool(call, tools)
    if (tool.has_effects or given) and (recorded := step.recorded_result(call)):
        return recorded

    if given and given["type"] == "approve" and tool.effect == "writes a file":
        wait_for_baseline(step)  # before the file is compared with what was shown, since it can take minutes

    # A call that has interrupted was approved before it first ran.
    approval = given or Approval(subject="", type="approve")
    if not answers:
        is_permitted = _is_permitted(step, call, tool)
        decided = approval_for(
            step, call, call.record_id, given, is_permitted=is_permitted, is_harmless=tool.is_harmless
        )
        if not decided:
            return None
        approval = decided
    if approval["type"] == "reject":
        return error(f"The user denied this call. {approval.get('message', 'Do not try it another way.')}")
    if approval["type"] == "respond":
        return Result(f"The call was not run. The user answers in its place: {approval.get('message')}")
    if "edited_action" in approval:
        call = call._replace(name=approval["edited_action"]["name"], arguments=approval["edited_action"]["args"])
        tool = find_tool(call, tools)

    context = replace(step.run.tool_context(step.halt, plan), answers=answers)
    try:
        return begun.result() if begun else _run(step, call, tool, context, was_edited="edited_action" in approval)
    except GraphInterrupt as interruption:
        park_on_own_interrupt(step, interruption.args[0][0].value, answers, approval)
        return None


def _run(step: Step, call: Call, tool: Tool, context: ToolContext, *, was_edited: bool) -> Result | None:
    if tool.effect == "sleeps" and not was_edited and _fall_asleep(step, call, tool):
        return None
    if not tool.has_effects:
        return _noting_the_edit(call, tool.run(context, call), was_edited)
    wait_for_baseline(step)
    target = target_digest(context.root, call.arguments) if tool.effect == "writes a file" else None
    file = str(call.arguments.get("path")) if target else None
    with recorded_effect(step, "worker", file) as losses, unknown_if_abandoned(step, call, target):
        result = _noting_the_edit(call, tool.run(context, call), was_edited)
    result = _naming(losses, result)
    entry = step.result_entry(call, result)
    step.run.journal.transcript.settle(call.record_id, entry)
    step.run.emit("entry", entry=entry)
    return result


def _with_new_guides(step: Step, call: Call, result: Result) -> Result:
    """A subfolder's instructions come with a file of it, unless a result that the worker still sees holds them."""
    file = None if result.failed else file_of(call, step.run.journal.workspace)
    guides = subfolder_guides(step.run, step.open_goal, [file], "worker") if file else {}
    if not guides:
        return result
    stubs = masked_ids(step)
    seen = [result.text, *(it.text for it in step.messages if it.type == "tool" and it.id not in stubs)]
    notes = [render("new_guide", path=path, text=text) for path, text in guides.items()]
    new = [note for note in notes if not any(note in text for text in seen)]
    return result._replace(text="\n\n".join([result.text, *new]))


def _naming(losses: list[str], result: Result) -> Result:
    return result._replace(text="\n".join([result.text, *(f"[{loss}]" for loss in losses)]))


def _noting_the_edit(call: Call, result: Result, was_edited: bool) -> Result:
    if not was_edited:
        return result
    arguments = json.dumps(call.arguments, ensure_ascii=False)
    return result._replace(text=f"[The user changed this call to: {call.name} {arguments}]\n{result.text}")


def _fall_asleep(step: Step, call: Call, tool: Tool) -> bool:
    """Note in the state, where it outlasts a restart, what this call waits for. False if there is nothing."""
    arguments = dict(tool.parse(call.arguments))
    goal, jobs, longest = step.open_goal, step.run.jobs, step.settings.max_wait
    named = [jobs.get(arguments["job"])] if arguments["job"] else jobs.running(goal["id"] if goal else "")
    if not named and not arguments["seconds"]:
        return False
    until = time.time() + min(arguments["seconds"] or longest, longest)
    step.position = Sleeping(at="sleeping", turn=step.turn, until=until, jobs=[job.id for job in named])
    return True


def _is_permitted(step: Step, call: Call, tool: Tool) -> bool:
    rules, root = step.settings.allow, step.run.journal.workspace
    if step.settings.permissions == "auto" or not tool.has_effects:
        return True
    if tool.effect == "runs a command":
        return allows_command(rules, str(call.arguments["command"]))
    if tool.effect == "writes a file":
        with suppress(ValueError):
            return allows_write(rules, os.path.relpath(inside(root, str(call.arguments["path"])), root))
        return True  # the tool refuses it, so there is nothing to ask
    return tool.name in rules
