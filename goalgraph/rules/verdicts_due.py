"""When a goal with a number to improve is worth a request to the judge. Most of its tries need none."""

import re

from goalgraph.rules.decision import needs_checks
from goalgraph.rules.goal import Goal, is_decided_by_check, open_items
from goalgraph.rules.metric import is_open_ended, try_of_last_turn
from goalgraph.rules.position import Judging, Verifying
from goalgraph.rules.proof import is_the_judges

_A_QUESTION = re.compile(r"\?(?![\w=:(.?])|[\N{FULLWIDTH QUESTION MARK}\N{ARABIC QUESTION MARK}]")


def calls_for_the_judge(goal: Goal, ended: Judging | Verifying) -> bool:
    """Whether the user or the worker has said something that only the judge can act on."""
    if ended["at"] == "verifying":
        return True
    turn = ended["turn"]
    has_user_spoken = turn["interjected"] or (turn["kind"] == "user" and goal["turns_used"] > 1)
    has_worker_asked = turn["reported"] in ("blocked", "impossible") or _A_QUESTION.search(goal["last_reply"])
    return bool(has_user_spoken or has_worker_asked)


def try_needs_a_verdict(goal: Goal, ended: Judging | Verifying, judged_plan: str) -> bool:
    """Once the turn's try is settled. A turn that tried nothing is judged as in any goal."""
    if calls_for_the_judge(goal, ended) or goal["judge_parse_failures"]:
        return True
    if not needs_checks(goal, ended, judged_plan):
        return False
    if not (attempt := try_of_last_turn(goal)):
        return True
    could_tick = any(is_the_judges(item) for _, item in open_items(goal))
    return attempt["kept"] and (could_tick or (_lacks_only_a_verdict(goal) and not is_open_ended(goal)))


def may_stop_unjudged(goal: Goal) -> bool:
    """No goal stalls without the judge having seen it, or is capped while a verdict could achieve it."""
    if goal["stop_cause"] in ("idle", "stalled"):
        return False
    return not (goal["status"] == "capped" and _lacks_only_a_verdict(goal))


def has_a_gain_to_judge(goal: Goal) -> bool:
    """Whether the last of its budget is better spent on a verdict, even in a turn that has done nothing yet."""
    return is_open_ended(goal) and _lacks_only_a_verdict(goal)


def _lacks_only_a_verdict(goal: Goal) -> bool:
    return not any(is_decided_by_check(item) for _, item in open_items(goal))
