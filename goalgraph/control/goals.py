"""Setting a goal, and putting an ended one away."""

import re
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import asdict
from typing import Any

from goalgraph.halt import Halted
from goalgraph.rules.errors import Refused, StorageError
from goalgraph.rules.goal import Goal, has_check, new_goal, stopped
from goalgraph.rules.limits import LIMITS, NO_LIMITS, show_limits, with_limits
from goalgraph.rules.metric import with_new_metric
from goalgraph.rules.position import Reviewing, Working, resting, working
from goalgraph.rules.text import count, one_line, some
from goalgraph.rules.turn import new_turn
from goalgraph.runtime.snapshots import Grace
from goalgraph.runtime.step import Step
from goalgraph.settings import FIELDS, Settings
from goalgraph.store.transcript import Entry, new_id
from goalgraph.tools.web import has_web
from goalgraph.workspace.hiding import Concealed
from goalgraph.workspace.protecting import protecting_globs

_OPTIONS_OF_A_GOAL = ("check", "hidden_check", "hide", "criterion", "protect", "minimize", "maximize", "target")
_REFUSED = "the goal was refused"


def draft_goal(step: Step, text: str, request: Mapping[str, Any]) -> Goal:
    """Raises Refused, and changes nothing, if this goal cannot be worked on."""
    settings = asdict(step.settings)
    limits = with_limits(NO_LIMITS, {name: request.get(name, settings[name]) for name in LIMITS})
    concealed = Concealed(request.get("hidden_checks") or (), request.get("hide") or ())
    goal = new_goal(
        text,
        id=new_id(),
        thread_id=step.run.thread_id,
        now=time.time(),
        limits=limits,
        judge_when=step.settings.judge_when,
        checks=request.get("checks") or (),
        hidden_checks=len(concealed.commands),
        criteria=request.get("criteria") or (),
        protect=protecting_globs(step.run.journal.workspace, request.get("protect") or ()),
    )
    if worktree := step.run.journal.details.get("worktree"):
        goal |= {"worktree": worktree["folder"], "branch": worktree["branch"]}
    if step.settings.baseline_timeout and any(map(has_check, goal["checklist"])):
        goal["baseline"] = "pending"
    for direction in ("minimize", "maximize"):
        if command := request.get(direction):
            goal = with_new_metric(goal, command, direction, request.get("target"))
    if concealed:
        if step.run.jobs.running(""):
            raise Refused("A job that was started earlier could read what is to be hidden. Have it killed first.")
        step.run.roles.refuse_to_conceal(concealed)
        step.run.history.files_of(goal).write("concealed", concealed)
    step.run.get_ready(goal)
    start_servers(step)
    return goal


def refuse_start(step: Step, refusal: Refused) -> None:
    """End a goal that turns out to be impossible only once its workspace is ready. The next step raises."""
    assert step.goal
    step.goal = stopped(step.goal, "cleared", str(refusal))
    put_away(step)
    step.interruption = _REFUSED


def raise_if_refused(step: Step) -> None:
    """A step later, when the goal's end is in a checkpoint and nothing is left for `serve` to resume."""
    if step.goal and step.state.get("interruption") == _REFUSED:
        raise Refused(step.goal["stop_reason"])


def start_servers(step: Step) -> None:
    """Before an order is taken, so that a failure refuses it. A halt must not lose the order."""
    with suppress(Halted):
        step.run.roles.start_servers(step.halt)


def begin_goal(step: Step, goal: Goal) -> None:
    if old := step.open_goal:
        step.goal = stopped(old, "cleared", "Replaced by a new goal.")
        put_away(step)
    step.goal = goal
    step.thread["judged_plan"] = ""


def opening_position(step: Step) -> Reviewing | Working:
    """Where a new or reworded goal starts."""
    return Reviewing(at="reviewing") if step.settings.review else working(new_turn("user"))


def describe_start(step: Step, goal: Goal) -> str:
    run, settings = step.run, step.settings
    models = {name: role.model.provider.name for name, role in run.roles.models.items()}
    worker = "your own" if run.roles.has_own_worker else models["worker"]
    web = "on" if has_web(settings) else "off (no TAVILY_API_KEY)" if settings.web else "off"
    lines = [
        f"Goal set on thread {run.thread_id}, in {run.journal.workspace}",
        f"Worker: {worker}. Judge: {models['judge']}. Sandbox: {'on' if settings.sandbox else 'off'}. Web: {web}.",
        _describe_reach(settings),
        f"Limits: {show_limits(goal)}." + (f" Protected: {some(goal['protect'])}" if goal["protect"] else ""),
    ]
    if paths := run.roles.shell.sandbox.concealed.paths:
        lines[-1] += f" Hidden: {count(len(paths), 'path')}."
    if servers := run.roles.describe_servers():
        lines.insert(2, f"MCP: {', '.join(servers)}.")
    if choice := run.roles.choice:
        lines.insert(1, f"No model is set, so it is {choice.model.removeprefix('openai:')}, {choice.reason}.")
    flags = re.findall(r"(?<!\S)--([a-z-]+)", goal["text"])
    if misplaced := [flag for flag in flags if flag.replace("-", "_") in {*FIELDS, *_OPTIONS_OF_A_GOAL}]:
        lines.append(f"Warning: --{misplaced[0]} is inside the goal's text, where it has no effect as an option.")
    return "\n".join(lines)


def _describe_reach(settings: Settings) -> str:
    line = f"Network: {'on' if settings.network else 'off'}."
    withheld = settings.withheld_variables()
    if withheld:
        line += f" Withheld from commands, unless pass_env names them: {', '.join(withheld)}."
    return line


def put_away(step: Step) -> None:
    """The goal has just ended."""
    assert step.goal
    run = step.run
    run.abandon_side_work()
    run.account(step.goal).clock.stop()
    run.jobs.kill(step.goal["id"])
    step.close_pending_calls("the goal has ended")
    step.position = resting()
    step.goal = goal = step.metered(step.goal) | {"running": False, "phase": "waiting", "awaiting_review": False}
    if goal["status"] == "cleared" and run.history.has_begun(goal):
        with suppress(StorageError, Halted):  # `clear` must be possible in every state
            run.history.record(goal, Grace())
    run.journal.keep(goal)
    text = f"Goal {goal['status']}: {one_line(goal['text'])}"
    run.record(Entry(id=f"end-{goal['id']}", kind="ended", text=text, goal_id=goal["id"]))
