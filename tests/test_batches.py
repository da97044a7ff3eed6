import asyncio
import json
import os
import re
import shlex
import signal
import threading
from functools import partial

import pytest
from langgraph.checkpoint.memory import InMemorySaver

import goalgraph
from goalgraph import Refused, build_night_graph
from goalgraph.cli.groups import live_lines
from goalgraph.night.groups import Groups
from goalgraph.service import Service
from tests.conftest import CONFIG, KEY, ROOT, eventually, git, put
from tests.night_crashes import NightRound
from tests.nights import billed, command_in, doing, statuses, table, worker
from tests.scripted import Loopback, bash, say

ASKING = table("asks", "echo -n $ANSWER > asks")


def test_goals_build_on_each_other_and_a_question_holds_up_only_those_after_it(cli, server, project, night):
    file = night(
        table("last", "cat first second asks > last", after=["second", "asks"]),
        table("first"),
        table("second", "cat first > second", after=["first"]),
        ASKING,
    )
    goals = cli.json("batch", file, "--jobs", 2, code=3)["goals"]
    assert statuses(goals) == {"first": "achieved", "second": "achieved", "asks": "waiting_user", "last": "queued"}
    assert goals["last"]["stop_reason"] == "It waits for asks." and len({it["branch"] for it in goals.values()}) == 4
    assert git(project, "status", "--porcelain") == ""
    assert "echo first > first" in git(project, "log", "--grep", "the work of thread", goals["second"]["branch"])
    assert {command_in(it) for it in server.requests["worker"] if "earlier goals" in it.text} == {"cat first > second"}
    assert cli.json("status", goals["last"]["thread_id"]) == goals["last"] == cli.json("list")[-1]

    requests = len(server.billed)
    again = cli("batch", file, code=3).stdout
    assert len(server.billed) == requests and "Which one?" in again and "2 of 4 goals achieved" in again
    (project / "below").mkdir()
    assert "2 of 4 goals achieved" in cli("status", file, cwd=project / "below").stdout
    assert cli.json("status", file)["goals"].keys() == goals.keys() and "Batch of 4 goals" in cli("list").stdout

    assert "Left out, since they are not proven: asks, last." in cli("apply", "--dry-run").stdout
    assert set(statuses(cli.json("answer", "Second")["goals"]).values()) == {"achieved"}
    report = cli("report").stdout
    assert "4 of 4 goals achieved" in report and report.count("items proven") == 4
    cli("apply")
    assert (project / "last").read_text() == "first\nfirst\nSecond"
    assert "Deleted" in cli("delete", file).stdout
    assert cli.json("list") == [] and git(project, "branch", "--list", "goalgraph/*") == ""


def test_a_goal_is_skipped_if_those_before_it_fail_or_conflict_and_runs_anew_if_a_table_changes(server, night):
    left, right = (table(name, f"echo {name} | tee {name} > shared") for name in ("left", "right"))
    rest = [table("both", after=["left", "right"]), table("later", after=["fails"]), table("latest", after=["later"])]
    result = goalgraph.batch(night(left, right, table("fails", "true", max_turns=1), *rest), jobs=3)
    assert result.status == "capped"
    assert [name for name, goal in result.goals.items() if goal["status"] == "skipped"] == ["both", "later", "latest"]
    assert "shared" in result.goals["both"]["stop_reason"] and "fails" in result.goals["later"]["stop_reason"]

    server.requests.clear()
    mended = goalgraph.batch(night("# A comment", left, table("right"), table("fails"), *rest))
    assert mended.status == "achieved" and mended.goals["left"] == result.goals["left"]
    assert not any("left" in command_in(request) for request in server.requests["worker"])
    replaced = Service({}).find(result.goals["fails"]["thread_id"]).view().goal
    assert replaced["status"] == "cleared" and "changed" in replaced["stop_reason"]

    server.requests.clear()
    goalgraph.batch(night(left, table("right"), table("fails"), rest[0], table("later", "date > later"), rest[2]))
    assert {command_in(it) for it in server.requests["worker"]} == {"date > later", "echo latest > latest"}


def test_no_more_goals_run_at_once_than_there_are_jobs_and_none_waits_for_an_unrelated_one(server, night):
    slow_may_end, at_once, most = threading.Event(), set(), []

    def counting(request):
        command, reply = command_in(request), worker(request)
        at_once.add(command) if reply.calls else at_once.discard(command)
        most.append(len(at_once))
        if "third" in command:
            slow_may_end.set()
        assert "slow" not in command or slow_may_end.wait(60)
        return reply

    server.script(worker=counting)
    file = night("jobs = 2", table("slow"), table("first"), table("second"), table("third", after=["first"]))
    assert goalgraph.batch(file, refine=False).status == "achieved" and max(most) == 2


@pytest.mark.parametrize("limit", [{"max_tokens": 40_000}, {"max_cost": 0.04}, {"max_turns": 3}])
def test_one_budget_holds_for_the_whole_batch_however_a_goal_is_resumed(cli, server, night, either_database, limit):
    [(name, value)] = limit.items()
    file = night(f"{name} = {value}", *(table(it, "date +%N >> log") for it in "abc"))
    result = goalgraph.batch(file, jobs=2, price="1,1", churn_turns=0)
    assert result.status == "capped" and set(statuses(result.goals).values()) == {"capped"}
    assert result.goals["c"]["capped_by"] == result.name and not result.goals["c"]["branch"]

    thread = result.goals["a"]["thread_id"]
    assert (
        f"goalgraph budget {result.name} {name}="
        in cli("resume", thread, f"--{name}=0".replace("_", "-"), code=4).stdout
    )
    cli("delete", thread)
    cli("batch", file, code=4)
    view = Groups(Service({})).lookup(result.name).view()
    assert view.usage["input_tokens"] + view.usage["output_tokens"] == billed(server)
    assert view.turns == 3 if name == "max_turns" else 20_000 < billed(server) <= 40_000


def test_a_raised_budget_lets_the_batch_go_on_and_outlasts_an_unchanged_file(cli, night):
    file = night("max_turns = 1", table("a"), table("b"))
    assert statuses(cli.json("batch", file, code=4)["goals"]) == {"a": "achieved", "b": "capped"}
    cli("budget", file, "max_turns=2")
    cli("batch", file)


def test_a_limit_comes_from_a_flag_or_else_the_file_or_else_the_settings(night, monkeypatch):
    def limit(top, graph=build_night_graph, **flags):
        name = graph(refine=False).invoke({"batch": night(top, table("a")), **flags})["name"]
        return Groups(Service({})).lookup(name).limits["max_turns"]

    assert [limit(""), limit("max_turns = 9")] == [None, 9]
    with monkeypatch.context() as shell:
        shell.setenv("GOALGRAPH_MAX_TURNS", "7")
        assert [limit("max_turns = 9"), limit("")] == [9, 7]
    assert [limit(""), limit("max_turns = 9", max_turns=5), limit("max_turns = 9"), limit("")] == [7, 5, 5, 5]
    assert limit("", partial(goalgraph.build_served_night_graph, workspace=os.getcwd(), max_turns=50)) == 5
    assert limit("max_turns = 8") == 8


def test_a_running_batch_takes_an_answer_once_a_job_is_free(cli, server, night, tmp_path):
    file = night(ASKING, table("slow", f"until test -e {tmp_path}/go; do sleep 0.05; done; date > slow"))
    running = cli.fork("batch", file, "--refine", "off")
    eventually(lambda: any("until" in command_in(request) for request in list(server.requests["worker"])))
    cli("answer", file, "First", "--detach")
    view = Groups(Service({})).lookup(str(file)).view()
    assert [goal["running"] for goal in view.records.values()] == [False, True]
    assert [line.split()[0] for line in live_lines(view, height=4)[2:]] == ["GOAL", "slow", "and"]
    (tmp_path / "go").touch()
    assert running.wait(60) == 0


def test_a_goal_that_was_deleted_unproven_runs_anew(cli, night):
    thread = goalgraph.batch(file := night(ASKING), refine=False).goals["asks"]["thread_id"]
    cli("delete", thread)
    assert goalgraph.batch(file).goals["asks"]["thread_id"] == f"{thread}.2"


def test_a_servers_thread_keeps_no_secret_and_no_earlier_winner(night):
    graph = build_night_graph(refine=False)
    graph.checkpointer = InMemorySaver()
    graph.invoke({"objective": f"{doing('true')} with {KEY}", "checks": ["true"], "attempts": 1}, CONFIG)
    assert KEY not in str(list(graph.checkpointer.list(CONFIG)))
    assert "goal" not in graph.invoke({"batch": night(table("a"))}, CONFIG)


def test_the_active_time_of_all_goals_is_added_up(night):
    result = goalgraph.batch(night(*(table(it, "sleep 600") for it in "ab")), jobs=2, max_time=3)
    assert {goal["stop_cause"] for goal in result.goals.values()} == {"max_time"}
    assert result.usage["active_seconds"] < 5


def test_a_batch_is_paused_interrupted_and_watched_as_one(cli, server, night, tmp_path):
    file = night(*(table(it, f"until test -e {tmp_path}/go; do sleep 0.05; done; date > {it}") for it in "abc"))
    name = cli("batch", file, "--jobs", 2, "--detach").stdout.strip()
    eventually(lambda: len(server.requests["worker"]) == 2)
    assert "being run elsewhere" in cli("batch", file, code=2).stderr
    assert "being run elsewhere" in cli("batch", file, "--detach", code=2).stderr
    assert "running" in cli("delete", name, code=2).stderr
    watching = cli.fork("watch", name)
    cli("pause")
    assert watching.wait(60) == 5
    assert statuses(cli.json("status", name)["goals"]) == {"a": "paused", "b": "paused", "c": "queued"}

    running = cli.fork("resume", name, "--json", afresh=True)
    eventually(lambda: len(server.requests["worker"]) >= 4)
    running.send_signal(signal.SIGINT)
    goals = json.loads(running.communicate(timeout=60)[0])["goals"]
    assert goals["c"]["status"] == "queued" and running.returncode == 130
    assert not Groups(Service({})).abandoned()

    (tmp_path / "go").touch()
    cli("resume", name)


def test_notify_is_told_of_each_question_and_once_of_the_end(night):
    class Webhook(Loopback):
        def answer(self, handler, request):
            titles.append(request.body["title"])
            self.send(handler, 200, {})

    titles, hook = [], Webhook()
    for _ in range(2):
        goalgraph.batch(night(ASKING, table("a")), notify=[hook.origin.replace("http", "json")])
    hook.close()
    assert len(titles) == 2 and "waiting_user" in titles[0] and "1 of 2 goals achieved, 1 waiting" in titles[1]


def test_the_graph_streams_and_takes_answers_under_asyncio(night):
    async def main():
        graph = build_night_graph()
        events = [it async for it in graph.astream({"batch": night(ASKING)}, stream_mode="custom")]
        assert {"goal_update", "group_update"} <= {event["type"] for event in events}
        with pytest.raises(Refused, match="No goal 'other'"):
            await graph.ainvoke({"name": events[-1]["name"], "answers": {"other": "First"}})
        return await graph.ainvoke({"name": events[-1]["name"], "answers": {"asks": "First"}})

    assert asyncio.run(main())["status"] == "achieved"


def test_what_is_hidden_from_one_goal_is_hidden_from_all(server, night, tmp_path):
    (tmp_path / "secret").mkdir()
    (tmp_path / "secret" / "expected").write_text("unguessable\n")
    hiding = table("a", hidden_checks=[f"grep -q unguessable {tmp_path}/secret/expected"], hide=["secret"])
    file = night(hiding, table("b", f"cat {tmp_path}/secret/expected {tmp_path}/night.toml; date > b"))
    assert goalgraph.batch(file).status == "achieved"
    assert not any("unguessable" in request.text for requests in server.requests.values() for request in requests)


MISTAKES = [
    (table("a", after=["b"]) + table("b", after=["a"]), "cycle: "),
    (table("a", after=["a"]), "cycle: a → a"),
    (table("parser") + table("b", after=["praser"]), "no goal has that name. Did you mean 'parser'"),
    (table("a") + table("a"), "Two goals are named 'a'"),
    (table("a", chekcs=[]), "Unknown key 'chekcs'. Did you mean checks"),
    (table("a", sandbox=False), "sandbox cannot be set in a batch file"),
    ('allow_write = ["/"]\n' + table("a"), "allow_write cannot be set in a batch file"),
    ('checks = ["true"]\n' + table("a"), r"checks belongs in a \[\[goal\]\] table"),
    (table("a", worktree=False), "can only be true"),
    (table("a", max_cost="much"), "goal 'a': max_cost must be US dollars"),
    ("max_turns = -1\n" + table("a"), "max_turns must be a whole number"),
    ("jobs = 0\n" + table("a"), "jobs must be a whole number from 1"),
    (table("a", attempts=True), "attempts must be a whole number"),
    (table("a", checks=[1]), "checks must be a list of texts"),
    (table("a", after=3), "after must be a list of texts"),
    (table("a", target=1), "target"),
    (table("a", text=" "), "text is empty"),
    ('[[goal]]\ntext = "Go"', "Goal 1 needs a `name`"),
    ('[[goal]]\nname = "a"', "needs a `text`"),
    ('[goal]\nname = "a"', r"as a \[\[goal\]\] table"),
    ("", r"as a \[\[goal\]\] table"),
    ("[[goal]\n", "as TOML"),
    ("".join(table(f"g{number}") for number in range(201)), "the limit is 200"),
]


def test_a_wrong_batch_is_refused_before_any_work(server, project, night, tmp_path, monkeypatch):
    for text, cause in MISTAKES:
        with pytest.raises(Refused, match=cause):
            goalgraph.batch(night(text))
    (project / "inside.toml").write_text(table("a", hidden_checks=["true"]))
    for file, options, cause in [
        (project / "inside.toml", {}, "Move it out"),
        (tmp_path / "absent.toml", {}, "does not exist"),
        (night(table("a"), table("b")), {"workspace": tmp_path / "tmp"}, "in no git repository"),
        (tmp_path / "night.toml", {"max_cost": 1}, "max_cost cannot be enforced"),
    ]:
        with pytest.raises(Refused, match=cause):
            goalgraph.batch(file, **options)
    assert not server.billed and not Service({}).threads() and not Groups(Service({})).lookup(str(file))
    assert git(project, "branch", "--list", "goalgraph/*") == ""


def test_a_file_saved_another_way_is_the_same_batch(server, night):
    text = (
        '[[goal]]\nname = "größe"\nchecks = ["test -s a"]\ntext = """\nPlease run `echo größe > a`\nDanke schön."""\n'
    )
    first = goalgraph.batch(file := night(text))
    requests = len(server.billed)
    for encoding in ("utf-8-sig", "utf-16", "cp1252"):
        file.write_bytes(text.replace("\n", "\r\n").encode(encoding))
        assert goalgraph.batch(file).goals == first.goals
    assert first.status == "achieved" and len(server.billed) == requests


def test_the_manuals_examples_run(cli, server, project):
    parser = "import unittest\nclass Test(unittest.TestCase):\n    def test_commas(self):\n        import commas\n"
    put(project, {"tests/__init__.py": "", "tests/test_parser.py": parser, ".gitignore": "__pycache__/\n"})
    mending = bash("touch commas.py; grep -qs comma CHANGES.md || echo Trailing commas > CHANGES.md")
    server.script(worker=lambda request: say() if request.results else mending, judge=[])
    manual = (ROOT / "docs" / "nights.md").read_text()
    [file] = re.findall(r"```toml\n(.*?)```", manual, re.DOTALL)
    put(project, {"night.toml": file, "conftest.py": "", "pytest.ini": "[pytest]"})
    for line in re.findall(r"(?m)^goalgraph (.*)", manual):
        cli(*shlex.split(line, comments=True), *["--price", "1,1"] * line.startswith(("run", "batch")))
    assert (project / "CHANGES.md").read_text() == "Trailing commas\n"


def test_a_night_survives_being_killed_at_random_moments(cli, server, workspace, tmp_path):
    crash_round = NightRound(server, workspace, tmp_path / "night.toml", seed=1)
    crash_round.drive(cli.fork, Service({}))
    assert crash_round.kills["batch"]


def test_no_goal_waits_for_the_receipt_of_one_that_has_crashed(cli, server, night):
    """The first goal's reservation leaves the second too little, until it is known to be lost."""
    server.script(worker=lambda request: worker(request).but(delay=600))
    running = cli.fork("batch", night(table("a"), table("b")), "--max-tokens", "10k", "--refine", "off", "--jobs", 2)
    eventually(lambda: server.requests["worker"] and len(Service({}).threads()) == 2)
    eventually(lambda: all(view.goal and view.goal["running"] for _, view in Service({}).threads()))
    running.kill()
    running.wait()
    [first] = server.requests["worker"]
    server.script(worker=worker)
    other = next(it.thread_id for it, view in Service({}).threads() if command_in(first) not in view.goal["text"])
    assert cli.json("resume", other, code=4)["stop_cause"] == "max_tokens"


def test_serve_takes_up_a_crashed_batch_with_its_environment_and_its_budget(cli, server, night, tmp_path, monkeypatch):
    put(tmp_path, {"bin/own-tool": "#!/bin/sh\necho made"})
    (tmp_path / "bin" / "own-tool").chmod(0o755)
    file = night("max_turns = 2", *(table(it, f"own-tool > {it}") for it in "abc"))
    server.script(worker=lambda request: worker(request).but(delay=600))
    with monkeypatch.context() as shell:
        shell.setenv("PATH", f"{tmp_path}/bin:{os.environ['PATH']}")
        running = cli.fork("batch", file)
    eventually(lambda: server.requests["worker"])
    running.kill()
    server.script(worker=worker)
    cli.fork("serve", "--port", 0)
    stored = Groups(Service({})).lookup(str(file))
    eventually(lambda: statuses(stored.view().records) == {"a": "achieved", "b": "achieved", "c": "capped"})


def test_a_number_is_measured_in_the_worktree_though_its_command_names_the_users_folder(project, night):
    put(project, {"value": "9"})
    goal = table("a", "echo 1 > value", "true", minimize=f"cat '{project}/value'", target=1)
    result = goalgraph.batch(night(goal))
    assert result.status == "achieved" and (project / "value").read_text() == "9"
    assert goalgraph.apply(result.name).succeeded and (project / "value").read_text() == "1\n"
    assert goalgraph.apply(result.name, undo=True).succeeded and (project / "value").read_text() == "9"


def test_apply_names_a_proven_goal_whose_thread_was_deleted(cli, night):
    result = goalgraph.batch(night(table("a"), table("b")), refine=False)
    cli("delete", result.goals["a"]["thread_id"])
    assert goalgraph.apply(result.name).notes == ["Left out, since their threads were deleted: a."]
