"""A number to improve: reading it, the fate of each try, and whole runs."""

import math
import threading

import pytest

from goalgraph import Refused, goal
from goalgraph.judging.measuring import measure_again
from goalgraph.prompts import render
from goalgraph.rules.goal import new_goal
from goalgraph.rules.limits import NO_LIMITS
from goalgraph.rules.metric import Measurement, show_metric, with_first_measurement, with_new_metric
from goalgraph.rules.noise import is_better
from goalgraph.rules.plot import plot
from goalgraph.rules.readings import in_unit, last_number
from goalgraph.rules.tries import Fate, fate_of, hangs_on_a_verdict, new_try, with_try
from goalgraph.service import Service
from tests.conftest import eventually, post, put
from tests.scripted import bash, call, met, question, say, spec, tick, unmet


@pytest.mark.parametrize(
    ("output", "number", "unit"),
    [
        ("loss 1.2e-3\r\n", 0.0012, ""),
        ("delta: -4\n\n", -4, ""),
        ("took 12ms", 12, "ms"),
        ("TOTAL  120  8  93%", 93, "%"),
        ("1,234.5 ops/sec", 1234.5, "ops/sec"),
        ("1,2,3", 3, ""),
        ("The score is 3.", 3, ""),
        ("ratio=.5", 0.5, ""),
        ("waiting...7", 7, ""),
        ("Found 2 errors.", 2, ""),
        ("lines 3-4", 4, ""),
        ("0.31 at p95 on x86_64, utf-8, v1.2, Python 3.12.1, commit 3fa9c1", 0.31, ""),
        ("8\nfinished 2027-01-04 18:30:33\n2027-01-04T18:30:33+01:00", 8, ""),
        ("50000 loops, best of 5: 4.2 usec per loop", 4.2, "usec"),
        ("real\t1m2.500s", 62.5, "s"),
        ("elapsed 0:01.23", 1.23, "s"),
        ('{"mean": 0.25}', 0.25, ""),
        ("time.total=17", 17, ""),
    ],
)
def test_the_last_number_is_read_with_its_unit(output, number, unit):
    assert last_number(output)[:2] == (number, unit)


def test_what_is_no_number_is_not_taken_for_one():
    assert last_number("ok on x86_64") is None
    assert math.isnan(last_number("epoch 3 loss nan").number)


@pytest.mark.parametrize(
    ("output", "unit", "value"),
    [
        ("950 nsec per loop", "usec", 0.95),
        ("1.5 GB/s", "MB/s", 1500),
        ("1.0M", "K", 1024),
        ("1 error", "", 1),
        ("2 s/it", "it/s", None),
        ("3", "ms", None),
        ("3 MB", "ms", None),
    ],
)
def test_a_changed_unit_is_converted_or_not_compared(output, unit, value):
    assert in_unit(last_number(output), unit) == value


def measured_goal(*baseline, direction="minimize", target=None, **more):
    record = new_goal("Faster", id="g", thread_id="t", now=0, limits=NO_LIMITS, **more)
    return with_first_measurement(with_new_metric(record, "bench", direction, target), Measurement(baseline))


def with_first_item(record, done):
    return record | {"checklist": [record["checklist"][0] | {"done": done}, *record["checklist"][1:]]}


@pytest.mark.parametrize(
    ("baseline", "options", "values", "kept", "reason"),
    [
        ([10], {}, [9], True, "new best"),
        ([10], {}, [10], False, "no better"),
        ([10], {}, [11], False, "worse"),
        ([-2], {"direction": "maximize"}, [0], True, "new best"),
        ([9, 10, 11], {}, [8.5], False, "within the noise"),
        ([0.1, 0.3, 0.3], {}, [0.1], False, "within the noise"),
        ([9, 10, 11], {}, [7, 9], False, "first run gave 7, but a gain must be under 8 in every run"),
        ([9, 10, 11], {}, [7, 7.5, 6], True, "new best"),
        ([9, 10, 11], {"target": 9.5}, [9], False, "within the noise"),
    ],
)
def test_a_tries_value_decides_its_fate(baseline, options, values, kept, reason):
    record = measured_goal(*baseline, **options)
    fate = fate_of(record, record, Measurement(values))
    assert (fate.kept, reason in fate.reason) == (kept, True)


FLAG = {"path": "bench.py", "change": "changed", "why": "", "digest": "1", "accepted": None}


@pytest.mark.parametrize(
    ("passed", "passes", "changes", "value", "kept", "hangs"),
    [
        (True, False, {}, 5, False, False),
        (False, False, {}, 5, True, False),
        (False, True, {}, 10, True, False),
        (False, True, {}, 11, False, False),
        (True, True, {"tampered": ["data"]}, 5, False, False),
        (True, True, {"flagged": [FLAG]}, 5, False, True),
        (True, True, {"flagged": [FLAG]}, 10, False, False),
        (True, True, {"flagged": [FLAG | {"accepted": "Needed."}]}, 5, True, False),
    ],
)
def test_checks_and_guards_decide_its_fate_too(passed, passes, changes, value, kept, hangs):
    record = measured_goal(10, checks=["tests"])
    case = with_first_item(record, passed), with_first_item(record, passes) | changes, Measurement([value])
    assert (fate_of(*case).kept, hangs_on_a_verdict(*case)) == (kept, hangs)


def test_hundreds_of_tries_fit_a_prompt_and_a_plot():
    record = measured_goal(0.82) | {"last_reply": "word " * 100, "turns_used": 900}
    for turn in range(1, 901):
        value = {450: 0.31, 7: 1e6, 8: None}.get(turn, 0.9)
        record = with_try(
            record, new_try(record, turn, value and Measurement([value]), Fate(turn == 450, "why", turn == 450))
        )
    metric = record["metric"]
    assert show_metric(record) == "0.82 → 0.31 (−62%)"
    assert is_better(metric, 1, 2) and is_better(metric, 1, None) and not is_better(metric, None, 2)
    assert len(render("tries", metric=metric, tries=metric["tries"])) < 12_000
    lines = plot(metric).splitlines()
    assert max(map(len, lines)) <= 80 and lines[0].startswith(">=1.33") and "*" in lines[9] and "!" in lines[10]


SLOW = say().but(delay=30)


def tries(*commands):
    return [reply for command in commands for reply in (bash(command), say(f"Tried: {command}"))]


def improve(thread, command="sh bench.sh", given=None, **settings):
    put(thread.workspace, {"value": "10\n", "bench.sh": "cat value\n"})
    thread.settings = settings
    return thread.invoke({"objective": "Lower it", "minimize": command, **(given or {})})


def fates(record):
    return [(it["value"], it["kept"]) for it in record["metric"]["tries"]]


def value_in(workspace):
    return (workspace / "value").read_text().strip()


def test_tries_are_kept_or_undone_until_the_target_is_reached(cli, server, workspace):
    put(workspace, {"value": "10 ms\n", "ok": "", "bench.sh": "cat value | tee last; echo 'warning 1' >&2\n"})
    server.script(
        worker=tries(
            "echo 8 ms > value",
            "echo 1 s > value; mkdir new; touch new/file; sh bench.sh",
            "echo 2 ms > value; rm ok",
            "echo none > value",
            "echo 900 us > value",
        )
    )
    options = ("--minimize", "sh bench.sh", "--target", 1, "--check", "test -e ok", "--thread", "t")
    progress = cli("run", "Lower it", *options).stderr
    assert fates(cli.json("status")) == [(8, True), (1000, False), (2, False), (None, False), (0.9, True)]
    assert (workspace / "ok").exists() and not (workspace / "new").exists()
    assert len(server.requests["judge"]) == 1
    assert 'Baseline: 10 ms, read from "10 ms". 3 runs agreed.' in progress
    requests = server.requests["worker"]
    assert "Turn 2: 1000 ms, undone" in requests[4].text and "before you edit: new/file, value" in requests[4].text
    assert requests[-1].messages[: len(requests[2].messages)] == requests[2].messages
    assert "10 → 0.9 ms (−91%), 2 of 5 tries kept" in cli("status").stdout
    report = cli("report").stdout
    assert "| 3 | 2 ms | undone | the check of item 1 passed before and now fails |" in report and "* kept" in report

    service = Service({})
    assert measure_again(service.find("t"), service.settings) == 0.9
    put(workspace, {"value": "5 ms\n"})
    assert "The number is 5 ms now" in cli("verify", code=1).stderr
    cli("rollback", "t", "0", "--force")
    assert value_in(workspace) == "10 ms"


@pytest.mark.parametrize(("first", "status"), [(5, "achieved"), (15, "error")])
def test_without_a_target_it_ends_when_tries_bring_no_new_best(thread, server, first, status):
    server.script(worker=tries(f"echo {first} > value", "echo 20 > value", "echo 21 > value", "echo 1 > value"))
    record = improve(thread, churn_turns=2, stall_turns=1)
    assert (record["status"], record["turns_used"]) == (status, 3 if first == 5 else 2)
    assert value_in(thread.workspace) == str(min(first, 10))
    assert len(server.requests["judge"]) == 1


def test_a_lucky_run_is_no_gain_and_an_unchanged_workspace_is_not_measured(thread, server):
    put(thread.workspace, {"runs": "9\n11\n10\n5\n10\n10\n4\n4\n5\n1\n1\n1\n"})
    server.script(worker=tries("touch a", "touch b"))
    record = improve(thread, "head -1 runs; sed -i 1d runs")
    assert (record["status"], record["metric"]["spread"]) == ("achieved", 2)
    assert fates(record) == [(10, False), (4, True)]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"target": 1}, "give minimize or maximize"),
        ({"minimize": "a", "maximize": "b"}, "not both"),
        ({"minimize": "a", "target": "nan"}, "plain number"),
        ({"minimize": "echo 1 # sk-scripted-0123456789abcdef"}, "holds a secret"),
        ({"minimize": "echo fine", "review": True}, "printed no number. Its output ends:\nfine"),
        ({"minimize": "cat missing | wc -l"}, "No such file"),
    ],
)
def test_a_goal_that_cannot_be_measured_is_refused_before_any_request(server, workspace, options, cause):
    with pytest.raises(Refused, match=cause):
        goal("Lower it", **options)
    assert not server.billed and not Service({}).abandoned()


def test_it_is_refused_without_snapshots_and_the_thread_can_be_used_again(thread, monkeypatch):
    with monkeypatch.context() as patch, pytest.raises(Refused, match="needs snapshots"):
        patch.setattr("goalgraph.tracking.contents.MAX_FILES", 1)
        improve(thread)
    assert improve(thread, given={"target": 10})["status"] == "achieved"
    assert "meets the target before any work" in "".join(thread.log("notice"))


def test_the_judge_decides_on_a_changed_measurer_and_on_a_try_that_is_only_no_worse(thread, server):
    look = call("read", path="notes")
    server.script(
        refiner=[spec({"text": "It stays valid", "check": "test ! -e broken"})],
        worker=tries("echo 1 > value; touch broken", "echo 'echo 1' > bench.sh", "echo x > notes", "echo 1 > value"),
        judge=[met(), look, unmet(checklist=[tick(1, "L1")])],
    )
    record = improve(thread, given={"criteria": ["There are notes"], "target": 1})
    assert fates(record) == [(1, False), (1, False), (10, True), (1, True)]
    assert "measures the goal's number" in server.requests["judge"][0].text
    assert (record["status"], record["flagged"]) == ("achieved", [])


def test_an_undo_spares_the_users_edits_and_stops_where_it_cannot(thread, server):
    def user_writes(text):
        return lambda _: put(thread.workspace, {"code": text, "mine": text}) or say()

    put(thread.workspace, {"code": "a\n\n\n\nz\n"})
    worse = bash("echo 11 > value; sed -i s/a/worker/ code")
    job = bash("while :; do date >> log; sleep 0.05; done", background=True)
    server.script(worker=[worse, user_writes("worker\n\n\n\nuser\n"), job + worse, post("pause", then=SLOW)])
    improve(thread)
    assert (thread.workspace / "code").read_text() == "worker\n\n\n\nuser\n"
    assert value_in(thread.workspace) == "11"

    server.script(worker=[user_writes("both\n\n\n\nuser\n")])
    record = thread.send("/goal resume")
    assert record["status"] == "paused" and "could not be undone in code" in record["stop_reason"]
    assert fates(record) == [(11, False), (11, False)]
    assert value_in(thread.workspace) == "10" and not (thread.workspace / "log").exists()
    assert (thread.workspace / "mine").exists()


def test_a_turn_that_ends_in_a_question_stays_in_place(thread, server):
    server.script(worker=[bash("echo 11 > value"), say("May I drop the cache?")], judge=[question()])
    assert improve(thread)["status"] == "waiting_user"
    assert value_in(thread.workspace) == "11"
    server.script(worker=tries("touch more"), judge=[unmet(), unmet()])
    assert fates(thread.send("No")) == [(11, False)]
    assert value_in(thread.workspace) == "10" and not (thread.workspace / "more").exists()


def test_a_capped_goal_is_left_at_its_best_and_a_rollback_is_measured_anew(thread, server):
    slow = post("budget", "max_time=0.001", then=SLOW)
    server.script(worker=[*tries("echo 5 > value"), bash("echo 1 > value"), slow])
    record = improve(thread)
    assert (record["stop_cause"], value_in(thread.workspace)) == ("max_time", "5")
    assert fates(record) == [(5, True), (None, False)]

    thread.send("/goal budget max_time=0 max_turns=3")
    thread.send("/goal rollback 0")
    server.script(worker=tries("echo 7 > value"))
    record = thread.send("/goal resume")
    assert (record["status"], record["metric"]["best"]) == ("achieved", 7)
    assert "Turn 2: no value, undone" in server.requests["worker"][-1].text


def test_the_worker_knows_its_tries_after_a_summary(thread, server):
    server.script(worker=[*tries("echo 77 > value"), *(call("glob", pattern=f"{n}") for n in range(32))])
    improve(thread)
    assert server.requests["summary"]
    assert "Turn 1: 77, undone: worse than the best, 10. Tried:" in server.requests["worker"][-1].text


def test_an_own_worker_is_told_and_undone_too(thread):
    command = "if grep -q 'Turn 1: 12, undone'; then echo 3 > value; else echo 12 > value; fi; echo Done"
    record = improve(thread, worker_command=command, judge_when="on_claim")
    assert (record["status"], fates(record)) == ("achieved", [(12, False), (3, True)])


def test_waiting_for_another_measurement_can_be_paused(thread):
    lease = Service({}).database.take_lease("measuring")
    runner = threading.Thread(target=improve, args=(thread,))
    runner.start()
    try:
        eventually(lambda: Service({}).lookup("t") and "Waiting for another" in "".join(thread.log("notice")))
        post("pause")(None)
        runner.join()
    finally:
        lease.release()
    assert (thread.state["goal"]["status"], thread.state["goal"]["metric"]["baseline"]) == ("paused", None)


def test_a_kill_in_the_middle_of_an_undo_loses_and_repeats_nothing(cli, server, workspace):
    put(workspace, {"value": "10\n"})
    server.script(worker=tries("echo 11 > value; mkdir many; cd many; touch $(seq 400)", "echo 1 > value"))
    runner = cli.fork("run", "Lower it", "--minimize", "cat value", "--target", 1, "--quiet")
    eventually(lambda: len(server.requests["worker"]) == 2)
    while (workspace / "many" / "1").exists() and runner.poll() is None:
        pass
    runner.kill()
    runner.wait()
    assert fates(cli.json("resume")) == [(11, False), (1, True)]
    assert not (workspace / "many").exists()


def test_a_killed_commands_changes_are_undone_and_the_users_since_are_not(cli, server, workspace):
    put(workspace, {"value": "10\n"})
    server.script(worker=[bash("echo 11 > value; sleep 60"), say(), *tries("echo 1 > value")])
    runner = cli.fork("run", "Lower it", "--minimize", "cat value", "--target", 1, "--quiet")
    eventually(lambda: value_in(workspace) == "11")
    runner.kill()
    runner.wait()
    put(workspace, {"mine": "The user's."})
    assert fates(cli.json("resume", "--on-unknown", "notify")) == [(11, False), (1, True)]
    assert (workspace / "mine").exists()


def test_a_message_or_a_verify_puts_no_gain_at_risk(thread, server):
    large = bash("echo 6 > value; truncate -s 200M large")
    server.script(worker=[bash("echo 5 > value"), post("say", "Go on"), large, post("pause", then=SLOW)])
    assert fates(improve(thread, given={"target": 1})) == [(5, True)]
    assert (thread.send("/goal verify")["status"], value_in(thread.workspace)) == ("paused", "6")
    assert fates(thread.send("/goal resume")) == [(5, True), (6, False)]
    assert value_in(thread.workspace) == "5" and not (thread.workspace / "large").exists()
    thread.send("/goal edit Lower it a little")
    thread.send("/goal waive 1")
    assert thread.send("/goal resume")["status"] == "achieved"
