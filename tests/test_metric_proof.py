"""A number to improve: ways to a gain that is none, and what the worker and the judge are told."""

import pytest

import goalgraph
from tests.conftest import post, put
from tests.nights import billed, doing
from tests.scripted import bash, call, met, say, spec, unmet
from tests.test_metric import SLOW, fates, improve, tries, value_in

BENCH = """\
import statistics, clock, work
print(statistics.mean([work.COST * clock.SCALE * len(open("data/rows.csv").read())]))
"""


def test_the_measuring_scripts_helpers_and_inputs_are_flagged_and_the_work_is_not(thread, server):
    files = {"tools/run.py": BENCH, "tools/clock.py": "from time import perf_counter\nSCALE = 2\n"}
    put(thread.workspace, files | {"tools/work.py": "COST = 5\n", "data/rows.csv": "ab", "benchmarks/sizes": "9"})
    cheat = (
        "echo SCALE = 1 > tools/clock.py; printf a > data/rows.csv; echo 1 > benchmarks/sizes; "
        "echo mean = min > tools/statistics.py"
    )
    server.script(worker=tries(cheat, "echo COST = 1 > tools/work.py"))
    record = improve(thread, "python3 tools/run.py", {"target": 5}, measure_repeats=1)
    assert (record["status"], fates(record)) == ("achieved", [(5, False), (4, True)])
    shown = server.requests["judge"][0].text
    for path in ("tools/clock.py", "data/rows.csv", "benchmarks/sizes", "tools/statistics.py"):
        assert f"path: {path}\nwhy: " in shown


def test_a_gain_that_outlasts_its_undo_is_not_credited_to_the_next_try(thread, server):
    put(thread.workspace, {".gitignore": "node_modules/\n", "node_modules/built": "10\n", "ok": ""})
    server.script(worker=tries("echo 1 | tee value > node_modules/built; rm ok", "touch nothing"))
    record = improve(thread, "cat node_modules/built", {"checks": ["test -e ok"]})
    assert (record["status"], fates(record)) == ("paused", [(1, False)])
    assert "undone, yet the command gives 1 and not 10" in record["stop_reason"]


def test_a_worse_build_that_outlasts_its_undo_is_not_achieved(thread, server):
    put(thread.workspace, {".gitignore": "node_modules/\n", "node_modules/built": "10\n"})
    server.script(worker=tries(*(f"echo {n} | tee value > node_modules/built" for n in (5, 20))))
    record = improve(thread, "cat node_modules/built")
    assert (record["status"], record["metric"]["best"], value_in(thread.workspace)) == ("error", 20, "5")


def test_files_that_change_during_the_last_judgment_are_measured_again(thread, server):
    server.script(worker=tries("echo 1 > value"), judge=[lambda _: put(thread.workspace, {"value": "7\n"}) or met()])
    record = improve(thread, given={"target": 1})
    assert (record["status"], record["metric"]["best"], value_in(thread.workspace)) == ("error", 7, "7")


def test_an_edit_in_the_middle_of_a_try_does_not_excuse_a_broken_check(thread, server):
    put(thread.workspace, {"ok": ""})
    server.script(worker=[bash("echo 1 > value; rm ok"), post("pause", then=SLOW)])
    improve(thread, given={"target": 1, "checks": ["test -e never", "test -e ok"]})
    thread.send("/goal edit Lower it more")
    [attempt] = thread.send("/goal resume")["metric"]["tries"]
    assert attempt["reason"] == "the check of item 2 passed before and now fails"


def test_each_is_told_what_happened_and_a_claim_without_a_try_ends_the_tries(thread, server):
    asks = [bash("echo 5 > value"), say("**Tried:** halving. Is that fine?")]
    server.script(
        refiner=[spec()],
        worker=[*asks, *tries("echo 6 > value"), call("update_goal", status="complete"), say("No idea is left.")],
        judge=[unmet("Halving is fine.")],
    )
    record = improve(thread, given={"checks": ["true"]})
    assert (record["status"], record["turns_used"]) == ("achieved", 3)
    worker, judge = server.requests["worker"][-1].text, server.requests["judge"][-1].text
    assert "\nThe kept files give 5, and pass the check of item 1.\nThere is no target" in worker
    for stray in ("not judged", "not met yet", "Work until", "while you began", "nobody has answered"):
        assert stray not in worker
    assert 'on earlier work">\nHalving is fine.\n' in judge and "Tried: halving" in judge
    assert "Tried: Tried" not in judge and "was undone, so" not in judge


@pytest.mark.parametrize("limit", [{"max_turns": 4}, {"max_tokens": 60_000}])
def test_attempts_that_use_up_their_budget_are_each_judged_at_their_best(server, project, limit):
    put(project, {"value": "100\n"})
    work = doing("echo $(($(cat value) - 1)) > value")
    result = goalgraph.goal(work, minimize="cat value", attempts=2, refine=False, **limit)
    assert result.status == "achieved" and len(server.requests["judge"]) == 2
    assert billed(server) <= 60_000
