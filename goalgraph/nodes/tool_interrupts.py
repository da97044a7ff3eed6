"""A custom tool's `interrupt`, as a question like any other: it has a status, and outlasts commands and restarts."""

from collections.abc import Callable
from typing import Any

from langgraph._internal._constants import CONFIG_KEY_SCRATCHPAD
from langgraph.config import get_config
from langgraph.errors import GraphInterrupt

from goalgraph.nodes.step import Step
from goalgraph.rules.thread import Dialogue, Question
from goalgraph.tools.tool import Result


def run_or_park(step: Step, run_tool: Callable[[], Result]) -> Result | None:
    """The tool runs again from its first line, and its `interrupt` calls get the answers given so far."""
    answers = dialogue["answers"] if (dialogue := step.thread["dialogue"]) else []
    get_config()["configurable"][CONFIG_KEY_SCRATCHPAD].resume[:] = answers
    step.thread["dialogue"] = None
    try:
        return run_tool()
    except GraphInterrupt as interruption:
        asked = interruption.args[0][0].value
    step.thread["dialogue"] = Dialogue(asked=asked, answers=answers)
    step.park(Question(kind="tool", question=step.run.redact(str(asked)), options=[], subject=""))
    return None


def answer_tool(step: Step, answer: Any) -> None:
    if dialogue := step.thread["dialogue"]:
        step.thread |= {"dialogue": dialogue | {"answers": [*dialogue["answers"], answer]}, "question": None}
