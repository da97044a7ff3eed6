import threading
from pathlib import Path

import pytest

import goalgraph
from goalgraph import Refused
from goalgraph.night.groups import Groups
from goalgraph.service import Service
from tests.conftest import eventually, git, is_alive, put
from tests.nights import billed, doing, statuses, table, worker
from tests.scripted import bash, call, met, say, spec

ONLY_QUICK_ENDS = doing("test $MODEL = quick || sleep 600; echo $MODEL > done")


def test_the_first_to_be_proven_wins_under_one_spec_and_the_rest_are_stopped(cli, server, project):
    server.script(
        refiner=[lambda request: spec({"text": "It is there", "check": f"test -s {folder_in(request)}/done"})]
    )
    models = ["--attempt-model", "slow", "--attempt-model", "quick"]
    record = cli.json("run", ONLY_QUICK_ENDS, "--check", "test -e done", "--thread", "t", "--attempts", 3, *models)
    assert (record["status"], record["thread_id"], record["branch"]) == ("achieved", "t-2", "goalgraph/t-2")
    assert record["checklist"][1]["check"] == f"test -s {record['worktree']}/done"
    assert record["usage"]["requests"] == len(server.billed) and len(server.requests["refiner"]) == 1
    assert {request.model for request in server.requests["judge"]} == {"scripted"}
    for loser in ("t-1", "t-3"):
        goal, _, running = Service({}).find(loser).view()
        assert (goal["status"], goal["stop_reason"], running) == ("cleared", "Attempt 2 won.", False)

    assert cli.json("status", "t") == record and "attempt 2 of 3 won" in cli("report", "t").stdout
    assert "+quick" in cli("diff", "t").stdout and "3 attempts" in cli("list").stdout
    assert "t exists" in cli("run", "Again", "--thread", "t", "--attempts", 2, code=2).stderr
    assert "Choose another" in cli("run", "Again", "--thread", "t", code=2).stderr
    cli("apply", "t")
    assert (project / "done").read_text() == "quick\n"
    cli("delete", "t")
    assert cli.json("list") == [] and len(git(project, "worktree", "list").splitlines()) == 1


def folder_in(request):
    return request.text.partition('the file notes.txt is "')[2].partition("/notes.txt")[0]


def test_together_they_keep_to_one_budget_and_without_a_winner_the_report_compares_them(cli, server, project):
    result = goalgraph.goal(doing("date +%N > log"), checks=["false"], attempts=3, max_tokens=50_000, thread_id="t")
    usage = result.goal["usage"]
    assert result.status == "capped" and 25_000 < billed(server) <= 50_000
    assert usage["input_tokens"] + usage["output_tokens"] == billed(server) and result.goal["max_tokens"] == 50_000
    report = cli("report", "t").stdout
    assert "none of 3 attempts has won" in report and all(f"### Attempt {number}" in report for number in "123")
    assert "t-1, t-2, t-3" in cli("apply", "t", "--force", code=2).stderr
    cli("resume", "t", code=4)
    again = goalgraph.goal(doing("date +%N > log"), checks=["false"], attempts=3, thread_id="t")
    assert again.status == "capped"
    assert billed(server) <= 50_000


def test_with_a_number_the_best_value_wins_as_measured_again(cli, project, tmp_path):
    """The attempt that looks best owes that to a file which is gone by the end."""
    put(project, {"value": "9\n"})
    put(tmp_path, {"luck": "1\n"})
    luck = tmp_path / "luck"
    work = f"case $MODEL in lucky) echo {luck} > source;; good) echo 3 > value;; *) echo 5 > value;; esac"
    measure = "cat $(cat source 2>/dev/null) 2>/dev/null </dev/null | grep . || cat value"

    def listener(event):
        if event["type"] == "group_update" and set(statuses(event["goals"]).values()) == {"achieved"}:
            luck.unlink(missing_ok=True)

    given = {"objective": doing(work), "minimize": measure, "target": 6, "attempt_models": ["lucky", "fair", "good"]}
    view = Groups(Service({"refine": False})).run(given | {"name": "t"}, listener)
    assert [goal["metric"]["best"] for goal in view.records.values()] == [1, 5, 3]
    assert view.group["values"] == {"1": 9, "2": 5, "3": 3} and cli.json("status", "t")["thread_id"] == "t-3"


def test_a_goal_of_a_batch_has_attempts_and_the_next_starts_from_the_winner(cli, server, night):
    race = table("race", check="test -s done", text=ONLY_QUICK_ENDS, attempt_models=["slow", "quick"])
    result = goalgraph.batch(night(race, table("next", "grep quick done > next", after=["race"])))
    assert result.status == "achieved" and result.goals["race"]["thread_id"] == f"{result.name}-race-2"
    assert result.usage["requests"] == len(server.billed)
    cli("delete", result.name)
    assert cli.json("list") == []


def test_attempts_that_could_not_begin_cost_no_turn_and_are_tried_anew(project, night):
    number = table("a", "echo 1 > value", "true", minimize="cat value", target=1, attempts=1)
    file = night("max_turns = 1", number, table("b", setup="false"))
    put(project, {"value": "none"})
    assert "cannot be measured" in goalgraph.batch(file, refine=False).goals["a"]["stop_reason"]
    put(project, {"value": "9"})
    assert goalgraph.batch(file).goals["a"]["status"] == "achieved"


def test_one_answer_approves_the_one_spec(cli, server, project):
    flags = ["--check", "test -e done", "--thread", "t", "--attempts", 2, "--review"]
    assert cli.json("run", doing("touch done"), *flags, code=3)["status"] == "waiting_user"
    assert not server.requests["worker"] and cli.json("answer", "t", "approve")["status"] == "achieved"


def test_an_attempt_that_wins_by_itself_clears_the_others_and_ends_their_jobs(cli, server, project):
    def with_a_job(request):
        return worker(request) if request.results else bash("echo $$ > pid; exec sleep 600", background=True)

    server.script(worker=with_a_job)
    flags = ["--check", "test -s done", "--thread", "t", "--attempts", 2, "--refine", "off"]
    cli("run", doing("echo -n $ANSWER > done"), *flags, code=3)
    pid = Path(cli.json("status", "t-1")["worktree"], "pid")
    eventually(lambda: pid.exists() and pid.read_text() and is_alive(pid))
    server.script(worker=[call("kill", job="1") + bash("echo First > done"), say()])
    cli("answer", "t-2", "First")
    assert cli.json("status", "t-1")["stop_reason"] == "Attempt 2 won." and not is_alive(pid)
    assert "no open goal" in cli("answer", "t-1", "First", code=2).stderr
    assert cli.json("status", "t")["thread_id"] == "t-2"


def test_attempts_that_are_judged_at_the_same_moment_have_one_winner(server, project, either_database):
    together = threading.Barrier(3)
    server.script(judge=lambda _: (together.wait(60), met())[1])
    given = {"objective": doing("true"), "checks": ["true"], "attempts": 3}
    state = goalgraph.build_night_graph(refine=False).invoke(given)
    assert sorted(statuses(state["goals"]).values()) == ["achieved", "cleared", "cleared"]


def test_one_answer_does_not_approve_what_several_attempts_of_a_batch_ask(cli, night):
    cli("batch", file := night(table("a", attempts=2)), "--permissions", "ask", "--refine", "off", code=3)
    assert "Name the thread" in cli("answer", file, "approve", code=2).stderr


def test_wrong_attempts_are_refused(cli, server, project):
    for options, cause in [
        ({"attempts": 0}, "from 1 to 32"),
        ({"attempts": 1000}, "from 1 to 32"),
        ({"attempts": 1, "attempt_models": ["a", "b"]}, "2 attempt_models for 1"),
        ({"attempts": 2, "max_cost": 1}, "max_cost cannot be enforced"),
        ({"attempts": 2, "thread_id": "a\nb"}, "printable"),
    ]:
        with pytest.raises(Refused, match=cause):
            goalgraph.goal("Go", **options)
    detached = cli("run", "Go", "--attempts", 1, "--minimize", "sleep 0.3", "--refine", "off", "--detach", code=2)
    assert "cannot be measured" in detached.stderr
    assert not server.billed and not Service({}).threads()
