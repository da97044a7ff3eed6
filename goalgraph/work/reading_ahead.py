"""Running the read-only calls of one reply at once. An effect between two of them keeps them apart."""

from collections.abc import Sequence
from concurrent.futures import Future
from functools import partial

from goalgraph.halt import in_background
from goalgraph.models.messages import Call
from goalgraph.rules.errors import Refused
from goalgraph.runtime.step import Step
from goalgraph.tools.tool import READS_AT_ONCE, PlanState, Result, Tool, find_tool
from goalgraph.tools.web import web_fetch, web_search
from goalgraph.work.file_views import file_of


def read_ahead(step: Step, calls: Sequence[Call], plan: PlanState) -> dict[str, Future[Result]]:
    """Starts the read-only calls at the head of these, if there are several. Returns them by their record's id."""
    position = step.position
    if len(calls) < 2 or "approval" in position or "answers" in position:
        return {}
    batch: dict[str, tuple[Call, Tool]] = {}
    for call in calls[:READS_AT_ONCE]:
        tool = _if_read_only(step, call)
        # The pages of one file go in order, since that is how they count as seen.
        subject = file_of(call, step.run.journal.workspace) or call.record_id
        if not tool or subject in batch:
            break
        batch[subject] = (call, tool)
    if len(batch) < 2:
        return {}
    context = step.run.tool_context(step.halt, plan)
    return {call.record_id: in_background(partial(tool.run, context, call)) for call, tool in batch.values()}


def _if_read_only(step: Step, call: Call) -> Tool | None:
    try:
        tool = find_tool(call, step.run.roles.tools("worker", step.open_goal))
    except Refused:
        return None
    looks_up = tool in (web_search, web_fetch) and not step.run.unknown  # else it needs approval
    return tool if tool.effect == "reads" or looks_up else None
