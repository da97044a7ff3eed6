"""`act`: runs the worker's tool calls, in order."""

import json
import os
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial

from langchain_core.messages import HumanMessage

from goalgraph.models.messages import Call, pending_calls
from goalgraph.nodes.approvals import approval, unknown_if_abandoned
from goalgraph.nodes.goals import begin_goal, describe_start, draft_goal
from goalgraph.nodes.step import Step
from goalgraph.nodes.tool_interrupts import run_or_park
from goalgraph.nodes.wait import fall_asleep
from goalgraph.rules.errors import Refused
from goalgraph.rules.evidence import digest
from goalgraph.rules.goal import Goal
from goalgraph.rules.permissions import allows_command, allows_write
from goalgraph.rules.thread import Question, Thread, after_result
from goalgraph.store.transcript import Entry
from goalgraph.tools import commands, plan, web, writing
from goalgraph.tools.kits import worker_kit
from goalgraph.tools.tool import Desk, Result, Tool, error, find_tool
from goalgraph.workspace.files import inside

_FILE_TOOLS = (writing.write, writing.edit)
_REACH_OUTSIDE = (web.web_search, web.web_fetch, commands.kill)


def act(step: Step) -> None:
    kit = worker_kit(step.settings, step.open_goal, step.run.blueprint.tools)
    calls = pending_calls(step.messages)
    for place, call in enumerate(calls, 1):
        step.halt.check()
        try:
            result = _perform(step, call, find_tool(call, kit))
        except Refused as refusal:
            result = error(str(refusal))
        if result is None:
            return
        step.add_result(call, result.text, failed=result.failed)
        # A long output's text names its own record, which differs each time.
        outcome = json.dumps([call.name, call.arguments, result.text.replace(call.record_id, "")], sort_keys=True)
        step.thread["turn"] = after_result(step.turn, digest(outcome)[:8])
        if step.thread["question"]:
            step.close_pending_calls("the user has been asked a question", calls[place:])
            return
        # A new goal needs its baseline before the next call, and LangGraph matches an interrupt's answer to one step.
        if (tool := kit.get(call.name)) and (tool is plan.create_goal or tool.own_schema):
            return


def _perform(step: Step, call: Call, tool: Tool) -> Result | None:
    """None if the call has to wait: for approval, or in the `wait` node."""
    transcript = step.run.journal.transcript
    if tool.has_effects and (recorded := transcript.get(call.record_id)):
        return Result(recorded["text"], recorded.get("failed", False))
    is_harmless = not tool.has_effects and tool not in _REACH_OUTSIDE
    approved = bool(step.thread["dialogue"]) or approval(
        step, call, call.record_id, is_permitted=_is_permitted(step, call, tool), is_harmless=is_harmless
    )
    if not approved:
        return None if approved is None else error("The user denied this call. Do not try it another way.")
    if tool is commands.wait and fall_asleep(step, call):
        return None
    desk = replace(step.run.desk("worker", step.halt, _Board(step)), record_id=call.record_id)
    if not tool.has_effects:
        return tool.run(desk, call.arguments)
    run = partial(_run_once, step, call, tool, desk)
    return run_or_park(step, run) if tool.own_schema else run()


def _run_once(step: Step, call: Call, tool: Tool, desk: Desk) -> Result:
    target = writing.target_digest(desk.root, call.arguments) if tool in _FILE_TOOLS else None
    with unknown_if_abandoned(step, call, target):
        result = tool.run(desk, call.arguments)
    entry = Entry(id=call.record_id, kind="result", text=result.text, failed=result.failed)
    step.run.journal.transcript.settle(call.record_id, entry)
    step.run.emit("entry", entry=entry)
    return result


def _is_permitted(step: Step, call: Call, tool: Tool) -> bool:
    rules, root = step.settings.allow, step.run.journal.workspace
    if step.settings.permissions == "auto" or not tool.has_effects:
        return True
    if tool is commands.bash:
        return allows_command(rules, str(call.arguments["command"]))
    if tool in _FILE_TOOLS:
        with suppress(ValueError):
            return allows_write(rules, os.path.relpath(inside(root, str(call.arguments["path"])), root))
        return True  # the tool refuses it, so there is nothing to ask
    return tool.name in rules


@dataclass
class _Board:
    step: Step

    @property
    def goal(self) -> Goal | None:
        return self.step.open_goal

    @goal.setter
    def goal(self, goal: Goal | None) -> None:
        self.step.goal = goal

    @property
    def thread(self) -> Thread:
        return self.step.thread

    def park(self, question: Question) -> None:
        self.step.park(question)

    def set_goal(self, text: str) -> None:
        goal = draft_goal(self.step, text, {})
        begin_goal(self.step, goal)
        self.step.add(HumanMessage(f"[goal] The goal is now: {text}"), "continuation", "goal")
        self.step.run.tell(describe_start(self.step, goal))
