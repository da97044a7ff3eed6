"""`act`: runs the worker's tool calls, in order; those that only read, several at once."""

from concurrent.futures import Future
from dataclasses import dataclass

from langchain_core.messages import HumanMessage

from goalgraph.control.goals import begin_goal, describe_start, draft_goal, opening_position
from goalgraph.models.messages import pending_calls
from goalgraph.rules.goal import Goal
from goalgraph.rules.position import working
from goalgraph.rules.questions import Question
from goalgraph.rules.turn import Turn
from goalgraph.runtime.step import Step
from goalgraph.tools.tool import Result
from goalgraph.work.calls import finish_call, perform
from goalgraph.work.reading_ahead import read_ahead


def act(step: Step) -> None:
    plan, calls = _PlanState(step), pending_calls(step.messages)
    begun: dict[str, Future[Result]] = {}
    for place, call in enumerate(calls):
        step.halt.check()
        begun = begun or read_ahead(step, calls[place:], plan)
        result = perform(step, call, plan, begun.pop(call.record_id, None))
        if result is None:
            return  # it waits for a person, or sleeps
        finish_call(step, call, result)
        if plan.question:
            step.close_pending_calls("the user has been asked a question")
            step.park(plan.question)
            return
        if plan.new_goal:
            _take_up(step, plan.new_goal)
            return
    step.position = working(step.turn)


def _take_up(step: Step, goal: Goal) -> None:
    """The reply's other calls wait for a new step, which first records the workspace as it is before the goal."""
    if step.settings.review:
        step.close_pending_calls("the user must approve the goal's spec first")
        step.position = opening_position(step)
    begin_goal(step, goal)
    step.add(HumanMessage(f"[goal] The goal is now: {goal['text']}"), "continuation", "goal")
    step.run.tell(describe_start(step, goal))
    step.interruption = "a goal was set"


@dataclass
class _PlanState:
    """What the planning tools change. A question or a new goal takes effect once the call has its result."""

    step: Step
    question: Question | None = None
    new_goal: Goal | None = None

    @property
    def goal(self) -> Goal | None:
        return self.step.open_goal

    @goal.setter
    def goal(self, goal: Goal | None) -> None:
        self.step.goal = goal

    @property
    def turn(self) -> Turn:
        return self.step.turn

    @turn.setter
    def turn(self, turn: Turn) -> None:
        self.step.turn = turn

    def set_goal(self, text: str) -> None:
        self.new_goal = draft_goal(self.step, text, {})
