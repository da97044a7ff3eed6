"""`plan`: finds or makes the group that the input names, and notes which of its stopped members are to go on."""

import os
import time
from collections.abc import Callable
from typing import Any

from goalgraph.night.batch_file import read_batch
from goalgraph.night.groups import Groups, batch_name
from goalgraph.night.members import RESUME
from goalgraph.night.planning import attempts_at, is_still_at, update_batch
from goalgraph.night.run import Night
from goalgraph.night.state import State, Update
from goalgraph.night.tasks import MOST_AT_ONCE, count_of, new_task
from goalgraph.rules.errors import Refused
from goalgraph.rules.goal import Goal, is_live, is_open
from goalgraph.rules.groups import Group, GroupView, is_waiting, member_named, new_group
from goalgraph.rules.limits import limits_among
from goalgraph.runtime.options import checked_workspace
from goalgraph.settings import ambient, redact_instructions, resolve
from goalgraph.settings.parsers import parse_path
from goalgraph.store.groups import StoredGroup
from goalgraph.workspace.environment import Variables, corrected, of_this_process
from goalgraph.workspace.git import find_git_dirs


def plan(night: Night, state: State) -> Update:
    if "batch" in state:
        lay_out = _plan_batch(night, parse_path(state["batch"]))
    elif "objective" in state:
        lay_out = _plan_attempts(night, state)
    elif StoredGroup.named(night.database, state.get("name", "")):
        night.hold(state["name"])
        lay_out = None
    else:
        raise Refused('Give "batch", or "objective" with "attempts", or the "name" of one of those that exists.')

    answers, retries = state.get("answers", {}), state.get("retry", "answers" not in state)
    with night.database.transaction(durable=True):  # a crash must not leave a group without its budget
        if lay_out:
            lay_out()
            _note_usual_limits(night)
        before = night.stored.view()
        _refuse_to_go_on(night, before, answers)
        _set_going(night, state, retries)
    Groups(night.service).clear_retired(night.stored)
    begun = {member["name"]: night.stored.look_at(member).goal for member in before.group["members"]}
    stopped = [name for name, goal in begun.items() if goal and _goes_on(goal, before.group, retries)]
    night.messages = dict.fromkeys(stopped, RESUME) | answers
    return {"name": night.stored.name}


def _plan_batch(night: Night, path: str) -> Callable[[], None]:
    workspace = _workspace(night)
    batch = read_batch(path, workspace, night.options.redactor(workspace=workspace))
    night.hold(name := batch_name(path, workspace))

    def lay_out() -> None:
        if not StoredGroup.named(night.database, name):
            night.stored.create(new_group(name, "batch", workspace, time.time()) | {"file": path})
        update_batch(night.stored, batch)

    return lay_out


def _plan_attempts(night: Night, state: State) -> Callable[[], None]:
    workspace, name = _workspace(night), state["name"]
    task = new_task("", state, night.options.redactor(workspace=workspace))
    if not task["attempts"]:
        raise Refused("Give the number of `attempts`. One goal alone runs on the graph `goalgraph`.")
    night.hold(name)

    def lay_out() -> None:
        """The same call again goes on where it stood, as after a crash."""
        if not (StoredGroup.named(night.database, name) and is_still_at(night.stored.read(), task, workspace)):
            night.stored.create(attempts_at(task, name, workspace, night.database))

    return lay_out


def _set_going(night: Night, state: State, retries: bool) -> None:
    Groups(night.service).set_limits(night.stored, limits_among({**night.options.given, **state}))
    with night.stored.changing() as group:
        group["stop"] = None
        if "jobs" in state:
            group["jobs"] = count_of("jobs", state["jobs"], MOST_AT_ONCE)
        group["settings"] = _remembered(night, group)
        group["environment"] = _environment(night, group)
        group["python_objects"] |= night.options.has_python_objects
        for member in group["members"] if retries else ():
            member["refusal"], member["is_skipped"] = None, False


def _workspace(night: Night) -> str:
    settings = night.options.settings()
    workspace = checked_workspace(settings, settings.workspace or os.path.realpath(os.getcwd()))
    if not find_git_dirs(workspace):
        raise Refused(f"Attempts and batches work in worktrees, and {workspace} is in no git repository.")
    return workspace


def _note_usual_limits(night: Night) -> None:
    """One that is no longer set stays: another shell must not lift it."""
    with night.stored.changing() as group:
        group["usual_limits"] |= limits_among({**ambient(), **night.options.defaults})


def _remembered(night: Night, group: Group) -> dict[str, Any]:
    remembered = resolve(night.options.given, group["settings"])[1]
    redact_instructions(remembered, night.options.redactor(workspace=group["workspace"]))
    return remembered


def _environment(night: Night, group: Group) -> Variables:
    """As a thread's: a shell corrects it, and a server leaves it alone."""
    offered = night.control.environment or of_this_process(night.options.redactor(workspace=group["workspace"]))
    if not group["environment"]:
        return offered
    is_from_a_shell = night.control.brings_environment and not night.options.served
    return corrected(group["environment"], offered) if is_from_a_shell else group["environment"]


def _refuse_to_go_on(night: Night, view: GroupView, answers: object) -> None:
    name = view.group["name"]
    if view.group["python_objects"] and not night.options.has_python_objects:
        raise Refused(f"{name} was built on Python objects, so only that program can run it.")
    if view.group["stop"] == "cleared":
        raise Refused(f"{name} was cleared. To start anew, first: goalgraph delete {name}")
    if not (isinstance(answers, dict) and all(isinstance(it, str) and it.strip() for it in answers.values())):
        raise Refused('answers must be {"NAME": "text"}.')
    for member in answers:
        if member not in view.records or not is_waiting(view.records[member]):
            raise Refused(f"No goal {member!r} of {name} waits for an answer.")
        if attempts := night.stored.attempts_of(member_named(view.group, member)):
            Groups(night.service).asking(attempts)


def _goes_on(goal: Goal, group: Group, retries: bool) -> bool:
    """What was stopped with its group always does. Nothing that is achieved or waits for a person is repeated."""
    if not is_open(goal) or is_live(goal) or is_waiting(goal):
        return False
    was_interrupted = goal["status"] == "paused" or goal["stop_cause"] == "cancelled"
    return retries or (was_interrupted and group["stop"] is not None)
