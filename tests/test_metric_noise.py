"""How often noise is kept as a gain, and a gain is lost in noise, on simulated machines."""

import random

import pytest

from goalgraph.rules.metric import Measurement, is_gain, with_best
from goalgraph.rules.noise import noise_of, with_later_runs
from goalgraph.rules.tries import fate_of, new_try, with_try
from tests.test_metric import measured_goal


class Machine:
    """Its runs vary by about 1%. With drift, its speed also moves by about 2% from turn to turn."""

    def __init__(self, kind, seed):
        self.kind, self.chance = kind, random.Random(seed)
        self.load = self.chance.gauss(0, 0.02)

    def next_turn(self):
        self.load = 0.7 * self.load + self.chance.gauss(0, 0.014)

    def run(self, cost):
        if self.kind == "heavy-tailed":
            return cost * (1 + 0.005 * self.chance.paretovariate(1.5) + self.chance.gauss(0, 0.005))
        return cost * (1 + self.chance.gauss(0, 0.01) + self.load * (self.kind == "drifting"))


def is_last_kept(machine, factors):
    """Each try multiplies the cost of the kept files by its factor."""
    cost = 100
    record = measured_goal(*(machine.run(cost) for _ in range(3)))
    for turn, factor in enumerate(factors, 1):
        machine.next_turn()
        runs = [machine.run(cost * factor)]
        while len(runs) < 3 and is_gain(record["metric"], runs[-1]):
            runs.append(machine.run(cost * factor))
        fate = fate_of(record, record, Measurement(runs))
        record = with_try(record, new_try(record, turn, Measurement(runs), fate))
        if fate.kept:
            cost *= factor
        else:
            record["metric"] = with_later_runs(record["metric"], [machine.run(cost)])
    return fate.kept


def share_kept(kind, first, last, goals=150):
    return sum(is_last_kept(Machine(kind, seed), [first, 1.1, 0.9, 1.1, last]) for seed in range(goals)) / goals


@pytest.mark.parametrize(("kind", "false_keeps"), [("gaussian", 0.01), ("heavy-tailed", 0.01), ("drifting", 0.06)])
def test_noise_is_seldom_kept_and_gains_still_count_after_a_tenfold_one(kind, false_keeps):
    assert share_kept(kind, 0.8, 1) <= false_keeps
    assert share_kept(kind, 0.1, 0.8) > 0.9


def test_near_the_baseline_its_spread_is_the_least_noise_and_a_rising_score_does_not_raise_it():
    for direction, runs in [("minimize", [80, 80, 80]), ("maximize", [900, 900, 900])]:
        record = measured_goal(95, 100, 105, direction=direction)
        record = with_try(record, new_try(record, 1, Measurement(runs), fate_of(record, record, Measurement(runs))))
        assert (record["metric"]["best"], noise_of(record["metric"])) == (runs[0], 10)


@pytest.mark.parametrize(("runs", "kept"), [([99, 100, 99], False), ([97, 98, 98], True)])
def test_the_last_step_to_a_target_must_match_the_kept_files_best_run(runs, kept):
    record = with_best(measured_goal(195, 200, 205, target=100), [98, 101, 104])
    assert fate_of(record, record, Measurement(runs)).kept == kept


def test_a_try_that_is_kept_for_an_item_does_not_keep_a_target_that_it_misses():
    record = measured_goal(97, 99, 104, target=100, checks=["tests"])
    tried = record | {"checklist": [record["checklist"][0] | {"done": True}, record["checklist"][1]]}
    measured = Measurement([103])
    after = with_try(tried, new_try(record, 1, measured, fate_of(record, tried, measured)))
    assert [item["done"] for item in after["checklist"]] == [True, False]
