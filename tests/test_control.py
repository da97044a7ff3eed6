"""Commands, as messages and from other processes, at rest and during a run."""

import asyncio
import json
import os
import signal
import time

import psutil
import pytest
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command

from goalgraph import Refused, ThreadBusy, build_graph
from goalgraph.halt import in_background
from goalgraph.rules.commands import Order
from goalgraph.service import Service
from tests.conftest import CONFIG, eventually, is_alive, post
from tests.scripted import bash, call, failure, forever, met, question, say, spec, tick, unmet, write

GOAL = {"objective": "Do the work", "checks": ["test -e done"]}
SLEEP = "echo $$ > pid.new; mv pid.new pid; exec sleep 600"
HANG = say().but(delay=600)


STUCK_IN = {
    "worker's request": ({"worker": [HANG]}, "worker"),
    "command": ({"worker": [bash(SLEEP) + write("never")]}, "pid"),
    "refiner": ({"refiner": [HANG]}, "refiner"),
    "check": ({"refiner": [spec({"text": "Slow", "check": SLEEP})]}, "pid"),
    "judge's request": ({"judge": [HANG]}, "judge"),
    "judge's command": ({"judge": [bash("sleep 600")]}, "judge"),
    "backoff": ({"worker": [failure(429, headers={"Retry-After": "600"})]}, "worker"),
    "wait": ({"worker": [call("wait", seconds=600)]}, "worker"),
}


@pytest.mark.parametrize("place", STUCK_IN)
def test_pause_stops_a_run_wherever_it_is(thread, server, workspace, place):
    scripts, sign = STUCK_IN[place]
    server.script(**scripts)
    run = in_background(thread.run)
    eventually(lambda: server.requests.get(sign) or (workspace / sign).exists())
    view = Service({}).control(thread.journal, Order("pause"))
    assert view.goal["status"] == run.result(30)["status"] == "paused"
    assert not view.goal["unknown_effects"] and not (workspace / "never").exists()
    assert sign != "pid" or not is_alive(workspace / "pid")
    assert len(server.requests["worker"]) == 1


@pytest.mark.parametrize(
    ("verb", "text", "status"), [("pause", "", "paused"), ("clear", "", "cleared"), ("edit", "Other", "paused")]
)
def test_a_stop_beats_a_success_that_arrives_after_it(thread, server, verb, text, status):
    server.script(judge=[post(verb, text, then=met())])
    assert thread.run(checks=["true"])["status"] == status == thread.journal.view().goal["status"]


def test_a_message_during_the_judgment_is_heard_before_any_success(thread, server):
    server.script(judge=[post("say", "Stop!", then=met()), question("Shall I stop?", only_user=True)])
    assert thread.run(checks=["true"])["status"] == "waiting_user"
    assert server.requests["worker"][-1].last == "Stop!"
    assert "Stop!" in server.requests["judge"][-1].text


def test_a_message_reaches_the_worker_at_its_next_step(thread, server, cli):
    server.script(worker=[lambda _: cli("say", "t", "Use tabs") and write("done")])
    assert thread.run()["turns_used"] == 1
    assert [message["role"] for message in server.requests["worker"][1].messages[-3:]] == ["tool", "assistant", "user"]
    assert server.requests["worker"][1].last == "Use tabs"


def test_a_message_sent_before_an_approval_was_asked_does_not_approve(thread, server, workspace):
    server.script(worker=[write("a"), write("b")])
    thread.run(permissions="ask")
    server.script(worker=[post("say", "yes", then=write("b"))])
    assert thread.send("approve")["status"] == "waiting_user" and not (workspace / "b").exists()


def test_a_message_wakes_a_waiting_worker(thread, server):
    server.script(worker=[call("wait", seconds=600), write("done")])
    run = in_background(thread.run)
    eventually(lambda: server.requests["worker"] and thread.journal.view().goal["phase"] == "waiting")
    thread.journal.post(Order("say", "It has arrived"))
    assert run.result(30)["status"] == "achieved"


@pytest.mark.parametrize("settings", [{"max_turns": 1}, {}])
def test_a_message_to_a_capped_or_paused_goal_is_kept_for_later(thread, server, settings):
    thread.run(**settings)
    status = thread.send("/goal status" if settings else "/goal pause")["status"]
    sent = len(server.requests["worker"])
    assert thread.send("Try the other door")["status"] == status and len(server.requests["worker"]) == sent
    thread.send("/goal budget max_turns=0")
    thread.send("/goal resume")
    assert server.requests["worker"][sent].last == "Try the other door"


def test_edit_starts_a_new_revision_that_the_old_wording_does_not_bind(thread, server, workspace):
    server.script(
        worker=[write("data/a")],
        refiner=[spec("Old item"), spec("New item")],
        judge=[call("list"), unmet(checklist=[tick(2, ".")])],
    )
    thread.run("Paint it red", criteria=["Dry"], protect=["data/"])
    thread.send("/goal waive 1")
    goal = thread.send("/goal edit Paint it blue")
    assert (goal["status"], goal["revision"], goal["spec"], goal["idle_rounds"]) == ("paused", 2, None, 0)
    assert [(it["done"], it["waived"]) for it in goal["checklist"]] == [(False, False)] * 2
    goal = thread.send("/goal resume")
    assert (goal["checklist"][2]["text"], goal["tampered"]) == ("New item", ["data/a"])
    request = server.requests["worker"][-1].text
    assert "Paint it blue" in request and "Paint it red" not in request and "Old item" not in request


def test_a_new_goal_replaces_a_running_one(thread, server):
    server.script(worker=[post("set", "Second goal", then=HANG)], judge=forever(call("list"), met(tick(1, "."))))
    assert thread.run()["text"] == "Second goal"
    assert [goal["status"] for goal in thread.journal.goals()] == ["cleared", "achieved"]


def test_status_says_what_is_possible_and_starts_nothing(thread, server):
    server.script(worker=[failure(401)])
    thread.run(max_turns=5)
    assert thread.send("/goal")["stop_cause"] == "provider" and len(server.requests["worker"]) == 1
    for part in ("active (provider)", "0/1 done", "open 1.", "max_turns=5", "Possible now: pause, resume"):
        assert part in thread.reply


def test_verify_judges_without_a_turn_and_leaves_a_paused_goal_paused(thread, workspace):
    thread.run()
    thread.send("/goal pause")
    assert thread.send("/goal verify")["status"] == "paused"
    (workspace / "done").touch()
    goal = thread.send("/goal verify")
    assert (goal["status"], goal["turns_used"]) == ("achieved", 2)
    assert thread.send("/goal pause")["status"] == "achieved" and "the goal is achieved" in thread.reply


def test_a_second_runner_is_refused_and_a_command_is_passed_on(thread, server, cli):
    server.script(worker=[HANG])
    run = in_background(thread.run)
    eventually(lambda: server.requests["worker"])
    with pytest.raises(ThreadBusy):
        build_graph().invoke({"messages": "Hello"}, CONFIG)
    assert "elsewhere" in cli("resume", "t", code=2).stderr
    assert "running" in cli("delete", "t", code=2).stderr
    assert cli.json("status", "t")["running"]
    assert build_graph().invoke({"messages": "/goal pause"}, CONFIG)["goal"]["status"] == "paused"
    assert run.result(30)["status"] == "paused"


def test_a_command_without_a_runner_reaches_the_graphs_state(thread, server, cli):
    server.script(judge=[question()])
    thread.run()
    assert cli.json("clear", "t")["status"] == build_graph().get_state(CONFIG).values["goal"]["status"] == "cleared"


def test_a_command_for_a_thread_on_the_callers_checkpointer_waits_for_that_program(thread, server, cli):
    thread.run(checkpointer=InMemorySaver())
    assert cli.json("pause", "t")["status"] == "paused"
    assert "only that program" in cli("resume", "t", code=2).stderr
    assert thread.send("/goal")["status"] == "paused"


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_stops_cleanly_and_leaves_no_process(cli, server, workspace, number):
    server.script(worker=[bash(SLEEP), write("done")])
    process = cli.start_goal(afresh=True)
    eventually((workspace / "pid").exists)
    children = psutil.Process(process.pid).children(recursive=True)
    process.send_signal(number)
    out, err = process.communicate(timeout=30)
    goal = json.loads(out)
    assert (process.returncode, goal["status"], goal["stop_cause"], goal["running"]) == (
        130,
        "active",
        "cancelled",
        False,
    )
    assert "goalgraph resume t" in err and not any(child.is_running() for child in children)
    assert cli.json("resume", "t")["status"] == "achieved"
    assert "Interrupted" in server.requests["worker"][1].last


def test_closing_the_terminal_is_a_clean_stop(cli, server, workspace):
    server.script(worker=[bash(SLEEP), write("done")])
    window, terminal = os.openpty()
    process = cli.start(
        *["run", "Do the work", "--check", "test -e done", "--thread", "t"],
        **dict.fromkeys(["stdin", "stdout", "stderr"], terminal),
        preexec_fn=lambda: os.login_tty(terminal),
    )
    os.close(terminal)
    eventually((workspace / "pid").exists)
    os.close(window)
    assert process.wait(timeout=30) == 129 and not is_alive(workspace / "pid")
    goal = cli.json("status", "t")
    assert (goal["stop_cause"], goal["unknown_effects"]) == ("cancelled", [])
    assert cli.json("resume", "t")["status"] == "achieved"


def test_time_suspended_is_not_active_time(cli, server, workspace):
    server.script(worker=[bash("touch started; until test -e done; do sleep 0.05; done")])
    before, process = time.monotonic(), cli.start_goal(afresh=True)
    eventually((workspace / "started").exists)
    process.send_signal(signal.SIGSTOP)
    time.sleep(5)
    process.send_signal(signal.SIGCONT)
    (workspace / "done").touch()
    goal = json.loads(process.communicate(timeout=30)[0])
    assert goal["usage"]["active_seconds"] < time.monotonic() - before - 4


@pytest.mark.parametrize("moment", ["before it is posted", "before it is applied"])
def test_a_message_that_races_delete_does_not_bring_the_thread_back(thread, monkeypatch, moment):
    thread.run()
    service, journal, run = Service({}), thread.journal, Service.run
    if moment == "before it is posted":
        service.delete(journal)
    else:
        monkeypatch.setattr(Service, "run", lambda *arguments: service.delete(journal) or run(*arguments))
    with pytest.raises(Refused, match="was deleted"):
        service.control(journal, Order("say", "Hello"))
    assert service.threads() == [] and service.database.execute("SELECT * FROM journal_inbox") == []


def test_a_cancelled_ainvoke_stops_cleanly(thread, server, workspace):
    server.script(worker=[bash(SLEEP)])

    async def cancel():
        run = asyncio.create_task(build_graph().ainvoke(GOAL, CONFIG))
        await asyncio.to_thread(eventually, (workspace / "pid").exists)
        run.cancel()
        with pytest.raises(asyncio.CancelledError):
            await run

    asyncio.run(cancel())
    goal, _, running = thread.journal.view()
    assert (goal["stop_cause"], running, is_alive(workspace / "pid")) == ("cancelled", False, False)


def test_a_stream_that_is_left_stops_its_run(thread, server):
    server.script(worker=forever(bash("date +%N")))
    for update in build_graph().stream(GOAL, CONFIG):
        if "act" in update:
            break
    assert thread.journal.view().goal["stop_cause"] == "cancelled" and not thread.journal.is_running()


def test_delete_removes_all_but_the_workspace(thread, server, cli, workspace, tmp_path):
    server.script(worker=[write("kept") + bash(SLEEP, background=True)])
    thread.run()
    eventually((workspace / "pid").exists)
    cli("delete", "t")
    assert "no thread 't'" in cli("status", "t", code=2).stderr
    assert not build_graph().get_state(CONFIG).values.get("goal") and not list((tmp_path / "home/threads").iterdir())
    assert (workspace / "kept").exists() and not is_alive(workspace / "pid")


@pytest.mark.parametrize("stuck", [bash(SLEEP), call("wait", seconds=600)])
def test_two_commands_that_arrive_together(thread, server, stuck):
    server.script(worker=[stuck])
    run = in_background(thread.run)
    eventually(lambda: server.requests["worker"] and thread.log("assistant"))
    with thread.journal.database.transaction():
        thread.journal.post(Order("pause"))
        thread.journal.post(Order("verify"))
    assert run.result(30)["stop_reason"] == "Verified, and still paused."


def test_an_answer_that_no_interrupt_waits_for_is_a_message(thread, server):
    with pytest.raises(Refused, match="thread is new"):
        thread.invoke(None)
    assert thread.run()["status"] == "error"
    server.script(worker=[write("done")])
    assert thread.invoke(Command(resume="A hint"))["status"] == "achieved"


def test_a_message_is_heard_even_as_its_turn_runs_out(thread, server):
    server.script(worker=[*[write("done")] * 4, post("say", "One more thing", then=write("done"))])
    thread.run()
    assert server.requests["worker"][-1].last == "One more thing"


def test_a_waiver_during_a_judgment_comes_before_its_stop(thread, server):
    server.script(judge=[unmet(), post("waive", "1", then=unmet())])
    assert thread.run()["status"] == "achieved"


def test_resume_after_a_failed_verify_goes_on_working(thread, server):
    thread.run()
    thread.send("/goal pause")
    server.script(judge=[failure(401)], worker=[write("done")])
    thread.send("/goal verify")
    assert thread.send("/goal resume")["status"] == "achieved"
