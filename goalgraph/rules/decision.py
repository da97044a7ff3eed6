"""What happens after a turn: one pure function from the verdict and the facts to the goal's next state."""

from collections.abc import Sequence
from typing import NamedTuple

from goalgraph.rules import proof, questions
from goalgraph.rules.commands import Order, with_orders
from goalgraph.rules.evidence import Seen, digest
from goalgraph.rules.goal import Effect, Goal, is_decided_by_check, is_live, open_items, stopped
from goalgraph.rules.limits import capped
from goalgraph.rules.metric import is_open_ended, try_of_last_turn
from goalgraph.rules.position import Judging, Verifying
from goalgraph.rules.questions import Question
from goalgraph.rules.stops import Patience, apply_stop_rules, count_turn
from goalgraph.rules.submissions import Verdict
from goalgraph.rules.tamper import Change, review_changes
from goalgraph.rules.turn import contradiction_in

NOT_JUDGED = "It was not judged this turn."


class Judged(NamedTuple):
    """A verdict, what the judge looked at for it, and the workspace's changes as they were after it."""

    verdict: Verdict
    seen: Seen
    changes: Sequence[Change]
    is_on_kept_work: bool = True
    """A verdict on a try that is not kept proves nothing. Only its reason and its question count."""


class Facts(NamedTuple):
    """What the runtime has found for itself, and what has arrived meanwhile."""

    digest_now: proof.FileDigest
    running_jobs: Sequence[str]
    unknown_effects: Sequence[Effect]
    """Those that block completion."""
    changed: bool
    """Whether the turn changed the workspace."""
    has_own_worker: bool
    orders: Sequence[Order]
    """From the inbox, and not applied yet."""
    now: float
    patience: Patience
    question_interval: float


class Decision(NamedTuple):
    """The goal after a turn, and the question to park on, if any."""

    goal: Goal
    question: Question | None


def decide(before: Goal, ended: Judging | Verifying, judged: Judged | None, facts: Facts) -> Decision | None:
    """`judged` is None for a turn that needs no verdict. Returns None if the work must be judged again."""
    turn = ended["turn"] if ended["at"] == "judging" else None
    if turn and facts.has_own_worker and facts.changed:
        turn = turn | {"acted": True}  # its calls may be hidden from us
    goal = with_verdict(before, judged, facts)
    goal, progressed = proof.measure_progress(before, goal, changed=facts.changed)
    goal = count_turn(goal, turn, progressed=progressed, changed=facts.changed)
    gaps = proof.missing(goal, facts.running_jobs) or _more_tries(goal, ended, facts)
    goal = _with_verdict_noted(goal, judged) | {"last_reason": " ".join([_reason(judged), *gaps]).strip()}

    is_met = judged is not None and judged.verdict.met and judged.is_on_kept_work and not gaps
    if not is_met:
        goal, question = _with_question(goal, ended, judged, facts)
    elif facts.unknown_effects:
        question = questions.about_effects(facts.unknown_effects)
    else:
        question = None

    goal = apply_stop_rules(
        with_orders(goal, [order for order in facts.orders if order.verb == "budget"]),
        facts.patience,
        proven=is_met and not facts.unknown_effects,
        asking=question is not None,
        blocked=turn is not None and turn["reported"] == "blocked",
    )
    if not is_live(goal) and any(order.verb == "waive" for order in facts.orders):
        return None  # it may have waived what the goal would stop for
    return Decision(_held_back(before, goal, ended), question)


def after_judge_failure(goal: Goal, cause: str, patience: Patience) -> Goal:
    """The turn stays ended, so only the judge is tried again, until that is given up."""
    goal = goal | {"judge_parse_failures": goal["judge_parse_failures"] + 1}
    ruled = apply_stop_rules(goal, patience, proven=False, asking=False, blocked=False)
    if ruled["stop_cause"] != "judge_failed":
        return goal
    return ruled | {"last_reason": goal["last_reason"] or cause}


def _reason(judged: Judged | None) -> str:
    if not judged:
        return NOT_JUDGED
    reason = judged.verdict.reason.strip()
    return reason if judged.is_on_kept_work else f"The try was not kept. Of that try, the judge said: {reason}"


def _with_verdict_noted(goal: Goal, judged: Judged | None) -> Goal:
    """A verdict from before an `edit` is forgotten, as `last_reason` is."""
    metric = goal["metric"]
    if not metric or (goal["last_reason"] and not judged):
        return goal
    return goal | {"metric": metric | {"verdict": _reason(judged) if judged else ""}}


def _more_tries(goal: Goal, ended: Judging | Verifying, facts: Facts) -> list[str]:
    """A goal without a target is not achieved until it would otherwise stop, or somebody asks for a judgment."""
    if not is_open_ended(goal) or ended["at"] == "verifying" or ended["last_chance"]:
        return []
    if ended["turn"]["reported"] == "complete" and not (try_of_last_turn(goal) or facts.has_own_worker):
        return []
    budgeted = with_orders(goal, [order for order in facts.orders if order.verb == "budget"])
    if not is_live(apply_stop_rules(budgeted, facts.patience, proven=False, asking=False, blocked=False)):
        return []
    left = facts.patience.churn_turns - goal["churn_rounds"]
    return ["There is no target, so tries go on" + (f": {left} more without a new best end them." if left > 0 else ".")]


def with_verdict(goal: Goal, judged: Judged | None, facts: Facts) -> Goal:
    if not (judged and judged.is_on_kept_work):
        return goal
    goal = proof.after_verdict(goal, judged.verdict, judged.seen)
    return proof.without_stale_ticks(review_changes(goal, judged.changes), facts.digest_now)


def _with_question(goal: Goal, ended: Judging | Verifying, judged: Judged | None, facts: Facts) -> Decision:
    """One that `verify` set aside is asked again, unless the judge has a new one that cannot wait."""
    unanswered = ended["unanswered"] if ended["at"] == "verifying" else None
    if not judged:
        return Decision(goal, unanswered)
    verdict, asked = judged.verdict, None
    if verdict.need_user and verdict.question.strip():
        asked = questions.from_model("judge", verdict.question, [(it.label, it.description) for it in verdict.options])
    if claim := contradiction_of(ended):
        asked = questions.about_a_contradiction(goal, claim, verdict.reason, asked)
    only_user = verdict.only_user or bool(claim)
    if not asked or (unanswered and not only_user):
        return Decision(goal, unanswered)
    return Decision(*questions.pose(goal, asked, only_user=only_user, now=facts.now, interval=facts.question_interval))


def asks_the_user(goal: Goal, ended: Judging | Verifying, judged: Judged, facts: Facts) -> bool:
    return _with_question(goal, ended, judged, facts).question is not None


def contradiction_of(ended: Judging | Verifying) -> str | None:
    """Why the worker has called the goal impossible in the turn that is judged, if it has."""
    return contradiction_in(ended["turn"]) if ended["at"] == "judging" else None


def _held_back(before: Goal, goal: Goal, ended: Judging | Verifying) -> Goal:
    """A goal that no rule stopped still does not go on if its budget ended the turn, or it was paused before."""
    if ended["at"] == "judging":
        limit = ended["last_chance"]
        if limit and is_live(goal) and goal[limit] == before[limit]:
            return capped(goal, limit)
    elif ended["was_paused"] and (is_live(goal) or (ended["unanswered"] and goal["status"] != "achieved")):
        return stopped(goal, "paused", "Verified, and still paused.")
    return goal


def needs_checks(goal: Goal, ended: Judging | Verifying, judged_plan: str) -> bool:
    """Under `on_claim`, only a claim or a newly finished plan makes the work a candidate."""
    if ended["at"] == "verifying" or not _awaits_a_claim(goal, ended):
        return True
    return ended["turn"]["reported"] == "complete" or finished_plan(goal) not in ("", judged_plan)


def needs_a_verdict(checked: Goal, ended: Judging | Verifying) -> bool:
    """A candidate whose checks fail goes back to work without one."""
    has_failing_check = any(is_decided_by_check(item) for _, item in open_items(checked))
    return not (has_failing_check and _awaits_a_claim(checked, ended))


def finished_plan(goal: Goal) -> str:
    """A digest of the todos once all are done, and blank before that."""
    todos = goal["todos"]
    if not todos or not all(todo["done"] for todo in todos):
        return ""
    return digest(str(todos))[:8]


def _awaits_a_claim(goal: Goal, ended: Judging | Verifying) -> bool:
    """A turn in which the user spoke is judged without one, since what they said may be "stop"."""
    if goal["judge_when"] != "on_claim" or ended["at"] == "verifying":
        return False
    is_due = ended["turn"]["interjected"] or contradiction_of(ended) or ended["last_chance"]
    return not (is_due or goal["judge_parse_failures"])
