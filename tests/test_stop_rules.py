"""Each stop rule, and their order."""

import itertools

import pytest

from goalgraph.rules.goal import new_goal
from goalgraph.rules.limits import NO_LIMITS
from goalgraph.rules.stops import Patience, apply_stop_rules
from goalgraph.service import Service
from tests.scripted import bash, call, failure, forever, met, question, raw_call, say, tick, unmet, write

RULES = [
    ("proven", ("achieved", None)),
    ("asking", ("waiting_user", None)),
    ("blocked", ("blocked", None)),
    ("judge_parse_failures", ("error", "judge_failed")),
    ("idle_rounds", ("error", "idle")),
    ("stall_rounds", ("error", "stalled")),
    ("turns_used", ("capped", "max_turns")),
]


def test_the_first_rule_that_holds_decides():
    fresh = new_goal("Go", id="g", thread_id="t", now=0, limits=NO_LIMITS | {"max_turns": 3})
    for holds in itertools.product([False, True], repeat=len(RULES)):
        facts = {name: holding for (name, _), holding in zip(RULES, holds, strict=True)}
        counters = {name: 3 * facts.pop(name) for name, _ in RULES[3:]}
        goal = apply_stop_rules(fresh | counters | {"blocker": {"reason": "x"}}, Patience(1, 3, 10), **facts)
        expected = next((end for (_, end), holding in zip(RULES, holds, strict=True) if holding), ("active", None))
        assert (goal["status"], goal["stop_cause"]) == expected


def ending(goal):
    return goal["status"], goal["stop_cause"], goal["turns_used"]


def churning():
    plans = itertools.count()
    return forever(lambda _: write("plan.md", f"Plan {next(plans)}"), say())


def test_success_on_the_last_allowed_turn(thread, server):
    server.script(worker=[write("draft"), say(), write("done")])
    assert ending(thread.run(max_turns=2)) == ("achieved", None, 2)


def test_success_on_a_continuation_without_tools(thread, server):
    server.script(judge=[unmet(), met()])
    assert ending(thread.run(checks=["true"])) == ("achieved", None, 2)


def test_a_continuation_without_tools_is_idle_and_the_first_turn_is_none(thread, server):
    server.script(judge=forever(unmet("Nothing was done.")))
    goal = thread.run()
    assert ending(goal) == ("error", "idle", 2)
    assert goal["last_reason"].startswith("Nothing was done.")
    assert "/goal resume" in thread.reply


@pytest.mark.parametrize("step", [call("list"), call("read", path="missing"), raw_call("bash", "{oops")])
def test_turns_that_change_nothing_stall(thread, server, step):
    server.script(worker=forever(step, say()))
    assert ending(thread.run()) == ("error", "stalled", 4)


def test_what_a_check_writes_is_not_the_workers_change(thread, server):
    server.script(worker=forever(call("list"), say()))
    assert ending(thread.run(checks=["date +%N > stamp; false"])) == ("error", "stalled", 4)


def test_new_plans_without_progress_churn(thread, server):
    server.script(worker=churning())
    assert ending(thread.run()) == ("error", "stalled", 11)


def measuring(numbers):
    """A judge that never ticks, and gives these measures of progress."""
    numbers = iter(numbers)
    return lambda _: unmet(checklist=[{"item": 1, "done": False, "progress": next(numbers)}])


def test_only_a_new_best_measure_is_progress(thread, server):
    server.script(worker=churning(), judge=measuring([1, 2, 3, 4, 5, 4, 5, 4]))
    assert ending(thread.run(churn_turns=3)) == ("error", "stalled", 8)


def test_a_measure_that_creeps_up_while_nothing_changes_is_no_progress(thread, server):
    server.script(worker=forever(call("list"), say()), judge=measuring(itertools.count(1)))
    assert ending(thread.run()) == ("error", "stalled", 4)


def test_a_measure_cannot_carry_a_goal_for_ever(thread, server, monkeypatch):
    monkeypatch.setattr("goalgraph.rules.proof.MEASURED_ROUNDS", 15)
    server.script(worker=churning(), judge=measuring(itertools.count(1)))
    assert ending(thread.run()) == ("error", "stalled", 15 + 10)


def a_tenth_of_the_defaults():
    """The limits that count steps, so that one step in a test stands for ten."""
    defaults = Service({}).settings
    return {"churn_steps": defaults.churn_steps // 10, "max_turn_steps": defaults.max_turn_steps // 10}


def test_a_busy_and_useless_worker_is_stopped_by_default(thread, server):
    numbers = itertools.count()
    server.script(worker=lambda _: write("notes.md", f"Note {next(numbers)}"))
    goal = thread.run(**a_tenth_of_the_defaults())
    assert goal["stop_cause"] == "stalled" and "churn_steps" in goal["stop_reason"]
    assert len(server.requests["worker"]) == 60


@pytest.mark.parametrize(("churn_steps", "expected"), [(5, ("error", "stalled", 1)), (0, ("capped", "max_turns", 2))])
def test_churn_steps_counts_the_first_turn_and_can_be_switched_off(thread, server, churn_steps, expected):
    numbers = itertools.count()
    server.script(worker=lambda _: write("notes.md", f"Note {next(numbers)}"))
    assert ending(thread.run(churn_steps=churn_steps, max_turn_steps=8, max_turns=2)) == expected


def test_a_long_goal_that_gains_slowly_is_never_stopped(thread, server):
    """The judge's number rises in every third turn of ten steps, and nothing is ticked until the end."""
    steps = itertools.count(1)

    def work(_):
        step = next(steps)
        if step == 199:
            return write("done")
        if step % 10 == 1:
            return write("work.md", f"Step {step}")
        return call("glob", pattern=f"*.{step}") if step % 10 else say()

    slowly = measuring(turn // 3 + 1 for turn in itertools.count())
    server.script(worker=work, judge=lambda request: met() if (thread.workspace / "done").exists() else slowly(request))
    assert ending(thread.run(**a_tenth_of_the_defaults())) == ("achieved", None, 20)


@pytest.mark.parametrize("length", [2, 3, 8])
def test_a_short_cycle_is_warned_of_in_its_third_round_and_ended_at_its_fifth(thread, server, length):
    server.script(worker=forever(*[write("a", f"Version {number}") for number in range(length)]))
    thread.run(max_turns=1)
    warned = ["same results" in request.last for request in server.requests["worker"]]
    assert len(warned) == 5 * length and warned.index(True) == 3 * length


def test_a_file_that_flips_from_turn_to_turn_is_no_change(thread, server):
    server.script(worker=forever(write("a", "one"), say(), write("a", "two"), say()))
    assert ending(thread.run()) == ("error", "stalled", 5)


def test_a_tick_that_comes_and_goes_is_progress_once(thread, server):
    server.script(
        worker=forever(call("list"), say()), judge=forever(call("list"), unmet(checklist=[tick(2, ".")]), unmet())
    )
    assert ending(thread.run(criteria=["Tidy"])) == ("error", "stalled", 4)


def test_zero_switches_a_rule_off(thread):
    assert ending(thread.run(idle_turns=0, stall_turns=0, churn_turns=0, max_turns=13)) == ("capped", "max_turns", 13)


@pytest.mark.parametrize(
    "garbage",
    [
        say("Looks fine to me!"),
        say('{"met": "false", "reason": "No."}'),
        met(met="true"),
        met(met=1),
        raw_call("submit_verdict", '{"met": tr'),
        unmet(""),
    ],
)
def test_a_useless_judge_is_retried_alone_then_fails(thread, server, garbage):
    server.script(worker=[write("done")], judge=forever(garbage))
    assert ending(thread.run(max_turns=1)) == ("error", "judge_failed", 1)
    assert (len(server.requests["judge"]), len(server.requests["worker"])) == (6, 2)


def test_resume_after_judge_failures_spends_no_worker_turn(thread, server):
    server.script(worker=[write("done")], judge=[say("Hm.")] * 6)
    thread.run()
    assert ending(thread.send("/goal resume")) == ("achieved", None, 1)
    assert len(server.requests["worker"]) == 2


def test_a_judge_that_only_makes_bad_calls_is_bounded(thread, server):
    server.script(judge=forever(call("read", file=1)))
    assert ending(thread.run(judge_steps=4)) == ("error", "judge_failed", 1)
    assert len(server.requests["judge"]) == 15


def test_a_usable_verdict_resets_the_failures(thread, server):
    server.script(worker=churning(), judge=forever(*[say("Hm.")] * 4, unmet()))
    assert ending(thread.run(max_turns=3)) == ("capped", "max_turns", 3)


def test_a_turn_is_judged_after_max_turn_steps(thread, server):
    numbers = itertools.count()
    server.script(worker=lambda _: bash(f"echo {next(numbers)}; touch done"))
    assert ending(thread.run(max_turn_steps=7)) == ("achieved", None, 1)
    assert len(server.requests["worker"]) == 7


def test_one_result_five_times_running_ends_the_turn(thread, server):
    server.script(worker=forever(call("glob", pattern="*", path="."), call("glob", path=".", pattern="*")))
    assert ending(thread.run()) == ("error", "stalled", 4)
    assert len(server.requests["worker"]) == 20


def test_a_blocker_is_accepted_on_its_third_consecutive_turn(thread, server):
    def blocked(reason):
        return [call("update_goal", status="blocked", reason=reason), say()]

    server.script(worker=[*blocked("No network"), write("a"), say(), *blocked("A"), *blocked("B"), *blocked("No key")])
    goal = thread.run(stall_turns=0)
    assert ending(goal) == ("blocked", None, 5)
    assert "No key" in goal["stop_reason"]
    assert "third consecutive turn" in server.requests["worker"][1].last
    server.script(worker=[write("done")])
    assert ending(thread.send("Here is the key")) == ("achieved", None, 6)


def test_a_question_comes_before_a_cap(thread, server):
    server.script(judge=[question()])
    assert ending(thread.run(max_turns=1)) == ("waiting_user", None, 1)


def test_resume_keeps_usage_and_turns_and_resets_the_counters(thread, server):
    server.script(worker=forever(call("list"), say()))
    before = thread.run()
    after = thread.send("/goal resume")
    assert ending(after) == ("error", "stalled", 7)
    assert after["usage"]["input_tokens"] > before["usage"]["input_tokens"]


def test_a_provider_failure_in_the_judge_keeps_the_finished_turn(thread, server):
    server.script(worker=[write("done")], judge=[failure(401, "Bad key")])
    goal = thread.run(max_turns=1)
    assert (*ending(goal), goal["running"]) == ("active", "provider", 1, False)
    assert ending(thread.send("/goal resume")) == ("achieved", None, 1)


def test_a_long_result_that_repeats_ends_the_turn_too(thread, server):
    server.script(worker=forever(bash("seq 20000")))
    thread.run(max_turns=1)
    assert len(server.requests["worker"]) == 5
