"""Keeping a thread's state in step with what happens outside it, and bringing it to rest."""

from collections.abc import Sequence
from contextlib import suppress

from langchain_core.messages import BaseMessage

from goalgraph.control.goals import put_away, raise_if_refused
from goalgraph.judging.refiner import adopt_if_landed
from goalgraph.judging.undoing import leave_at_best, note_interrupted_commands
from goalgraph.models.messages import origin_of
from goalgraph.rules import describe
from goalgraph.rules.goal import Goal, StopCause, is_live, is_open, stopped
from goalgraph.rules.limits import LIMITS
from goalgraph.rules.position import resting, with_standing
from goalgraph.runtime.snapshots import snapshot_at_rest
from goalgraph.runtime.step import Step
from goalgraph.workspace.place import WorkspaceGone

_MARKS_OF_A_STOP = ("id", "status", "stop_cause", "revision", "turns_used")


def catch_up(step: Step) -> None:
    """At a run's first step. A success reaches the journal before the checkpoint, and a crash can come between."""
    published = step.run.journal.published()[0]
    if published and is_open(published) and not (step.goal and step.goal["id"] == published["id"]):
        step.run.jobs.kill(published["id"])
        step.run.journal.keep(stopped(published, "cleared", "The run that set it was taken back."))
    if not step.goal:
        return
    if (
        published
        and not step.run.is_replay
        and published["status"] == "achieved"
        and step.position["at"] in ("judging", "verifying")
    ):
        is_same_work = all(published.get(key) == step.goal.get(key) for key in ("id", "revision", "turns_used"))
        if is_same_work:
            step.goal = published
            step.reply(describe.outcome(published, None, shell=False), "stop", f"achieved-{published['id']}")
            put_away(step)
    if step.goal["metric"]:
        note_interrupted_commands(step, step.goal)
    step.ask_unanswered_again()
    step.goal = step.goal | {"thread_id": step.run.thread_id}


def keep_up(step: Step) -> None:
    """Bring the goal up to date with its run, and the run's meter and watcher with the goal."""
    run = step.run
    raise_if_refused(step)
    if step.activity["at"] not in ("calling", "sleeping"):  # the spec's message must not part a call from its result
        adopt_if_landed(step)
    goal = step.open_goal
    account = run.account(goal)
    if goal:
        step.goal = goal = goal | {"unknown_effects": list(run.unknown.values())}
        account.meter.limits, account.meter.revision = goal, goal["revision"]
        if not run.refinement.of(goal):
            run.refinement.abandon()
    run.watch.follow(goal if goal and is_live(goal) else None, step.thread["taken"], account)


def news(step: Step) -> str:
    """What `intake` must see to before any more work, or nothing."""
    if any(item.id not in step.thread["taken"] for item in step.run.journal.inbox()):
        return "inbox"
    if unread_in(step.state.get("messages", [])):
        return "a message"  # `update_state` has added it
    if step.run.control.cancelled.is_set():
        return "cancelled"
    return "max_time" if is_out_of_time(step) else ""


def unread_in(messages: Sequence[BaseMessage]) -> list[BaseMessage]:
    """The user's messages at the end. A system message among them stays in the conversation as it is."""
    unread: list[BaseMessage] = []
    for message in reversed(messages):
        if message.type not in ("human", "system") or origin_of(message):
            break
        if message.type == "human":
            unread.insert(0, message)
    return unread


def is_out_of_time(step: Step) -> bool:
    goal = step.open_goal
    if not (goal and goal["max_time"] and is_live(goal)):
        return False
    return step.run.account(goal).clock.seconds >= goal["max_time"]


def stop_run(step: Step, cause: StopCause, reason: str) -> None:
    """A goal stays active, and a turn outside a goal is over. A question stays parked."""
    goal = step.open_goal
    if step.question:
        return
    if goal and is_live(goal):
        step.goal = stopped(goal, "active", step.run.redact(reason), cause)
    elif not goal and step.position["at"] != "resting":
        step.close_pending_calls("the run was stopped")
        step.position = resting()
        step.reply(reason, "broken")


def settle(step: Step) -> None:
    """At the end of every step: the goal's record says where the thread stands, and its followers are told."""
    before = step.goal_before
    if step.goal and is_open(step.goal):
        step.goal = with_standing(step.goal, step.position)
        if not step.run.wants_work:
            step.goal = step.goal | {"running": False, "phase": "waiting"}
        if not step.goal["running"]:
            _come_to_rest(step, step.goal)
    if step.goal and (step.goal != before or not step.goal["running"]):
        step.goal = step.metered(step.goal)
    if step.goal and (step.goal != before or is_open(step.goal)):
        step.announce(step.goal)
    step.run.latest = (step.goal, step.thread)


def _come_to_rest(step: Step, goal: Goal) -> None:
    has_stopped = not is_live(goal) and goal["status"] != "waiting_user"
    if has_stopped:
        if not step.question:
            step.close_pending_calls("the goal was stopped before this call finished")
        step.forget_last_chance()
        step.ask_unanswered_again()
        if step.position["at"] == "verifying":
            step.position = step.position | {"was_paused": False}
    adopt_if_landed(step)
    step.run.abandon_side_work()
    meter, clock = step.run.account(goal)
    clock.stop()
    meter.give_up_all()
    before = step.goal_before
    is_new_stop = has_stopped and (not before or any(before.get(key) != goal.get(key) for key in _MARKS_OF_A_STOP))
    if is_new_stop and goal["metric"] and goal["stop_cause"] in (*LIMITS, "idle", "stalled"):
        with suppress(WorkspaceGone):
            leave_at_best(step)
        goal = step.goal or goal
    snapshot_at_rest(step, goal)
    if is_new_stop:
        step.reply(describe.outcome(step.metered(goal), None, shell=False), "stop")
