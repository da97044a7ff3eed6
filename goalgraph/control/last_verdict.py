"""Ending a goal's tries in time for a verdict, where it shares its budget with others."""

from goalgraph.models.meter import OverBudget
from goalgraph.rules.goal import Goal
from goalgraph.rules.limits import Rates, judgment_share, reply_room
from goalgraph.rules.position import Judging
from goalgraph.rules.turn import new_turn
from goalgraph.rules.verdicts_due import has_a_gain_to_judge
from goalgraph.runtime.step import Step
from goalgraph.store.groups import StoredGroup

_MOST_FOR_VERDICTS = 0.3


def take_turn(step: Step, goal: Goal) -> bool:
    """False if the goal's group has no turn left, and its gain goes to the judge instead. Raises OverBudget."""
    try:
        step.run.account(goal).take_turn(goal)
    except OverBudget as over:
        if not has_a_gain_to_judge(goal):
            raise
        step.goal = goal | {"capped_by": over.group}
        step.position = Judging(at="judging", turn=new_turn("user"), last_chance=over.limit)
        return False
    return True


def leave_room_for_verdicts(step: Step, goal: Goal) -> None:
    """Raises OverBudget. The meter holds back enough for one verdict, but all who run at once come to need one."""
    if not has_a_gain_to_judge(goal):
        return
    for budget in step.run.account(goal).meter.shares.budgets():
        assert budget.group
        group = StoredGroup(step.run.journal.database, budget.group).read()
        at_once = min(group["jobs"], len(group["members"]))
        held_back = min(at_once * judgment_share(budget.limits), _MOST_FOR_VERDICTS)
        room, limit = reply_room(budget.limits, budget.committed, 0, Rates(), 1 - held_back)
        if room <= 0:
            raise OverBudget(limit, budget.group)
