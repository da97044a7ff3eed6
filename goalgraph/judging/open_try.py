"""The try that is under way: whether there is one, its jobs, and its record once it is settled."""

from collections.abc import Sequence

from goalgraph.halt import Halt
from goalgraph.judging.kept_state import by_products, with_news
from goalgraph.prompts import render
from goalgraph.rules.goal import Goal
from goalgraph.rules.metric import metric_of, show_try
from goalgraph.rules.metric_record import Try
from goalgraph.rules.text import some
from goalgraph.rules.tries import with_try
from goalgraph.runtime.step import Step
from goalgraph.store.transcript import Entry
from goalgraph.tracking.tries import unsettled


def turn_of_open_try(step: Step, goal: Goal, halt: Halt) -> int | None:
    """None unless the worker has changed files since the last try was settled."""
    changes, is_by_product = unsettled(step.run.history, goal, halt), by_products(step, goal)
    if not changes or all(map(is_by_product, changes.edits)):
        return None
    tries = metric_of(goal)["tries"]
    return max(changes.turn, tries[-1]["turn"] + 1 if tries else 1)


def end_jobs(step: Step, goal: Goal) -> Goal:
    """They would change files under a measurement, and take its processor time."""
    jobs = step.run.jobs.running(goal["id"])
    if not jobs:
        return goal
    step.run.jobs.kill(goal["id"])
    news = f"Job {some([job.id for job in jobs])} was killed, since no job may run while the number is measured."
    step.run.tell(news)
    return with_news(goal, news)


def recorded(
    step: Step,
    goal: Goal,
    attempt: Try,
    line: str,
    outputs: Sequence[str] = (),
    restored: Sequence[str] = (),
    left: Sequence[str] = (),
) -> Goal:
    """The goal with this try, of which the user is told now and the worker before its next request."""
    goal = with_try(goal, attempt)
    outcome = show_try(metric_of(goal), attempt)
    facts = {"Read from": line and f'"{line}"', "Restored": some(restored), "Not restored": some(left)}
    text = " ".join([outcome, *(f"{name}: {fact}." for name, fact in facts.items() if fact)])
    entry_id = f"try-{goal['id']}-{attempt['turn']}-{attempt['kept']}"
    step.run.record(Entry(id=entry_id, kind="notice", text=step.run.redact(text)))
    return with_news(goal, render("try", outcome=outcome, outputs=outputs, restored=restored, left=left))
