"""`choose`: among attempts at a number, the best value wins, measured again while nothing else runs."""

from goalgraph.halt import Halt, Halted, in_background
from goalgraph.judging.measuring import measure_again
from goalgraph.night.run import Night
from goalgraph.night.state import State, Update
from goalgraph.rules.goal import Goal
from goalgraph.rules.groups import member_named, proven
from goalgraph.settings import resolve


def choose(night: Night, state: State) -> Update:
    view = night.stored.view()
    try:
        values = {name: _measured(night, name) for name in proven(view.records)}
    except Halted:
        return {}
    night.has_worked = True
    with night.stored.changing() as group:
        group["values"] = values
        group["winner"] = min(values, key=lambda name: _rank(view.records[name], values[name]))
    return {}


def _measured(night: Night, name: str) -> float | None:
    journal = night.stored.journal_of(member_named(night.stored.read(), name))
    if not journal:
        return None
    settings, _ = resolve(night.service.given, journal.details["settings"])
    halt = Halt()
    measuring = in_background(lambda: measure_again(journal, settings, halt))
    while not halt.wait_for(measuring, 0.1):
        if night.control.cancelled.is_set() or night.stored.read()["stop"]:
            halt.set()
    return measuring.result()


def _rank(goal: Goal, value: float | None) -> tuple[bool, float]:
    """Lower is better. One that could not be measured again comes last, by the value that it had."""
    metric = goal["metric"]
    assert metric and metric["best"] is not None
    number = metric["best"] if value is None else value
    return value is None, number if metric["direction"] == "minimize" else -number
