"""What happens around every node. The frame chooses no edge: it only notes that a step was interrupted, and why."""

import asyncio
import contextvars
from collections.abc import Callable
from typing import Any

from langgraph.runtime import Runtime

from goalgraph.control.standing import catch_up, keep_up, news, settle, stop_run
from goalgraph.graph.state import State
from goalgraph.halt import Halted
from goalgraph.langgraph_internals import RunnableCallable
from goalgraph.models.faults import ProviderError
from goalgraph.models.meter import OverBudget
from goalgraph.rules.limits import capped
from goalgraph.rules.position import Standing, standing
from goalgraph.runtime.run import CURRENT_RUN, Run
from goalgraph.runtime.snapshots import snapshot_if_due
from goalgraph.runtime.step import Step
from goalgraph.runtime.worktree import SetupFailed, prepare_worktree
from goalgraph.workspace.place import WorkspaceGone
from goalgraph.worktrees.removing import discard_worktree

Node = Callable[[Step], None]


def framed(node: Node, *works_at: Standing) -> RunnableCallable:
    """A node that works for the goal names where it does so. Anywhere else, or with news waiting, it is passed over."""

    def call(state: State, runtime: Runtime[Any]) -> dict[str, Any]:
        run = CURRENT_RUN.get()
        run.write_event = runtime.stream_writer
        is_first = not run.is_attached
        step = Step(run, state)
        if is_first:
            catch_up(step)
        run.publish(step.goal, step.thread)
        step.thread["taken"] = []
        keep_up(step)
        try:
            _attempt(node, step, works_at)
        except BaseException:
            _leave_no_worktree(run)
            raise
        keep_up(step)
        if works_at:
            step.interruption = step.interruption or news(step)
        settle(step)
        return step.update()

    async def call_async(state: State, runtime: Runtime[Any]) -> dict[str, Any]:
        """On the run's own thread: the default executor has too few for many goals at once."""
        loop, context = asyncio.get_running_loop(), contextvars.copy_context()
        return await loop.run_in_executor(CURRENT_RUN.get().executor, context.run, call, state, runtime)

    return RunnableCallable(call, call_async, name=node.__name__, trace=False)


def router(choose: Callable[[State], str]) -> RunnableCallable:
    """Under `ainvoke`, a plain function would be sent to another thread and traced as a run."""

    async def choose_async(state: State) -> str:
        return choose(state)

    return RunnableCallable(choose, choose_async, name=choose.__name__, trace=False)


def _attempt(node: Node, step: Step, works_at: tuple[Standing, ...]) -> None:
    try:
        if not works_at:
            node(step)
        elif standing(step.goal, step.position) in works_at and not news(step):
            _get_ready(step)
            node(step)
    except Halted:
        step.interruption = news(step) or "halted"
    except OverBudget as over:
        step.goal = step.goal and capped(step.goal, over.limit)
        step.interruption = over.limit
    except ProviderError as failure:
        stop_run(step, "provider", str(failure))
        step.interruption = "provider"
    except WorkspaceGone as gone:
        stop_run(step, "workspace", str(gone))
        step.interruption = "workspace"
    except SetupFailed as failure:
        stop_run(step, "setup", str(failure))  # type: ignore[arg-type]
        step.interruption = "setup"


def _leave_no_worktree(run: Run) -> None:
    """If the thread is refused before it has begun."""
    if not (run.latest or run.journal.transcript.before(None, 1) or run.journal.goals()):
        discard_worktree(run.journal, run.settings)


def _get_ready(step: Step) -> None:
    goal = step.open_goal
    step.run.get_ready(step.goal)
    step.run.history.scanner.confirm_place()
    step.run.roles.start_servers(step.halt)
    clock = step.run.account(goal).clock
    if goal and step.position["at"] != "sleeping":
        clock.start()
    else:
        clock.stop()
    prepare_worktree(step)
    if goal:
        snapshot_if_due(step, goal)
