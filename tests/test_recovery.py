"""Crashes and forks, on SQLite and on Postgres."""

import pytest
from langgraph.graph import START, StateGraph

from goalgraph import build_graph
from goalgraph.graph.state import State
from goalgraph.service import Service
from goalgraph.store.transcript import Intent
from tests.conftest import CONFIG, eventually, is_alive
from tests.crashes import CHECK, OBJECTIVE, CrashRound, arguments_for
from tests.scripted import bash, call, failure, question, say, write

CUT_OFF = bash("echo once >> effect; echo $$ > pid.new; mv pid.new pid; exec sleep 600")

OWN_CHECKPOINTER = f"""
import sqlite3, sys
from langgraph.checkpoint.sqlite import SqliteSaver
from goalgraph import build_graph

graph = build_graph(checkpointer=SqliteSaver(sqlite3.connect("../own.db", check_same_thread=False)))
given = {{"messages": sys.argv[1]}} if sys.argv[1:] else {{"objective": {OBJECTIVE!r}, "checks": [{CHECK!r}]}}
graph.invoke(None if sys.argv[1:] == ["/goal resume"] else given, {CONFIG!r})
"""


@pytest.fixture
def crash(cli, server, workspace):
    """Kill a run in the middle of a command that has had its effect."""

    def crash(*then, flags=()):
        server.script(worker=[CUT_OFF, *then])
        process = cli.start_goal(*flags)
        eventually((workspace / "pid").exists)
        process.kill()
        process.wait()

    return crash


@pytest.mark.parametrize("seed", range(2))
def test_random_kills_lose_nothing_and_repeat_nothing(either_database, server, workspace, cli, seed):
    CrashRound(server, workspace, seed).drive(lambda message: cli.fork(*arguments_for(message)), Service({}))


def test_random_kills_with_the_callers_own_checkpointer(server, workspace, forks):
    def start(message):
        return forks.python(OWN_CHECKPOINTER, *filter(None, [message]))

    CrashRound(server, workspace, 5).drive(start, Service({}))


def test_a_lost_result_is_told_and_guards_what_follows(either_database, crash, thread, server, workspace):
    crash(call("read", path="effect"), write("a"), write("b"), write("done"))
    goal, _, running = thread.journal.view()
    assert (goal["status"], goal["running"], running) == ("active", False, False)
    assert [(it["tool"], set(it)) for it in goal["unknown_effects"]] == [("bash", {"id", "tool", "arguments", "time"})]
    eventually(lambda: not is_alive(workspace / "pid"))

    asked = thread.send("/goal resume")["last_question"]
    assert "echo once" in asked and "Change a?" in asked
    assert server.requests["worker"][-1].results[0].startswith("Result unknown")
    assert server.requests["worker"][-1].last == "1\tonce"
    assert "Change b?" in thread.send("approve")["last_question"]
    assert "Change done?" in thread.send("deny")["last_question"]
    goal = thread.send("resolved")
    assert (goal["status"], goal["unknown_effects"]) == ("achieved", [])
    assert (workspace / "effect").read_text() == "once\n" and not (workspace / "b").exists()


def test_unknown_effects_outlast_clear_and_alone_park_the_goal(crash, thread):
    crash()
    thread.send("/goal clear")
    goal = thread.run(checks=["true"])
    assert (goal["status"], [it["label"] for it in goal["last_question_options"]]) == ("waiting_user", ["resolved"])
    goal = thread.send("resolved")
    assert (goal["status"], goal["turns_used"]) == ("achieved", 1)


def test_a_custom_tool_named_read_is_guarded(crash, thread):
    def read(path: str) -> str:
        """Read."""
        raise AssertionError

    crash(call("read", path="effect"))
    thread.settings = {"tools": [read]}
    assert thread.send("/goal resume")["status"] == "waiting_user"


def test_on_unknown_notify_blocks_nothing_and_is_reported(crash, cli):
    crash(write("done"), flags=["--on-unknown", "notify"])
    goal = cli.json("resume", "t")
    assert (goal["status"], len(goal["unknown_effects"])) == ("achieved", 1)
    assert goal["usage"]["active_seconds"] >= 1, "the heartbeat that the crash cut short counts"
    assert "Calls with unknown effect" in cli("report", "t").stdout


@pytest.mark.parametrize(("happened", "told"), [(True, "took effect"), (False, "as it was")])
def test_a_lost_write_is_settled_by_looking(server, thread, workspace, happened, told):
    server.script(worker=[write("a")])
    graph = build_graph()
    state = graph.invoke({"objective": "Go", "checks": ["true"]}, CONFIG, interrupt_before=["act"])
    effect = {"id": "c", "tool": "write", "arguments": {"path": "a", "content": "x"}, "time": 0}
    thread.journal.transcript.intend(Intent(f"{state['messages'][-1].id}.0", effect, "absent"))
    if happened:
        (workspace / "a").write_text("x")
    assert graph.invoke(None, CONFIG)["goal"]["status"] == "achieved"
    assert told in server.requests["worker"][1].last and (workspace / "a").exists() == happened


def test_a_job_and_its_wait_survive_a_restart(either_database, cli, thread, server, workspace):
    server.script(
        worker=[bash("until [ -e go ]; do sleep 0.05; done; touch done; exit 7", background=True), call("wait")]
    )
    process = cli.start_goal()
    eventually(lambda: len(server.requests["worker"]) == 2 and thread.journal.view().goal["phase"] == "waiting")
    process.kill()
    process.wait()
    (workspace / "go").touch()
    assert thread.send("/goal resume")["status"] == "achieved"
    assert [request.last for request in server.requests["worker"][2:]] == ["Job 1 exited 7."]


def test_a_success_that_missed_its_checkpoint_stays_a_success(thread, server):
    graph = build_graph()
    graph.invoke({"objective": "Go", "checks": ["true"]}, CONFIG)
    last = next(graph.get_state_history(CONFIG)).config["configurable"]["checkpoint_id"]
    thread.journal.database.execute("DELETE FROM checkpoints WHERE checkpoint_id = ?", last)
    assert thread.send("/goal")["status"] == "achieved" and len(server.requests["judge"]) == 1


@pytest.mark.parametrize("fork_id", ["t", "copy"])
def test_a_fork_keeps_its_spend_and_replays_nothing(either_database, server, workspace, fork_id):
    server.script(worker=[bash("echo once >> effect"), say(), write("done")], judge=[question()])
    graph = build_graph(refine="off")
    spent = graph.invoke({"objective": "Go", "checks": ["test -e done"]}, CONFIG)["goal"]["usage"]
    history = list(graph.checkpointer.list(CONFIG))
    fork = {
        "configurable": next(it for it in graph.get_state_history(CONFIG) if it.next == ("act",)).config["configurable"]
        | {"thread_id": fork_id}
    }
    for saved in reversed(history) if fork_id != "t" else ():
        parent = (saved.parent_config or {"configurable": {"checkpoint_ns": ""}})["configurable"] | {
            "thread_id": fork_id
        }
        copy = graph.checkpointer.put(
            {"configurable": parent}, saved.checkpoint, saved.metadata, saved.checkpoint["channel_versions"]
        )
        for task in {task for task, _, _ in saved.pending_writes}:
            graph.checkpointer.put_writes(
                copy, [(name, it) for owner, name, it in saved.pending_writes if owner == task], task
            )
    goal = graph.invoke(None, fork)["goal"]
    assert (goal["status"], goal["thread_id"], goal["usage"]["requests"]) == (
        "achieved",
        fork_id,
        spent["requests"] + 3,
    )
    assert (workspace / "effect").read_text() == "once\n"
    assert Service({}).find("t").view().goal["status"] == ("achieved" if fork_id == "t" else "waiting_user")


def test_a_damaged_history_is_repaired_on_the_way_out(thread, server):
    server.script(worker=[failure(401), write("done")])
    thread.run()
    lost = {
        "role": "assistant",
        "content": "",
        "tool_calls": [{"id": "lost", "name": "bash", "args": {"command": "touch ran"}}],
    }
    orphan = {"role": "tool", "content": "orphan", "tool_call_id": "nobody"}
    build_graph().update_state(
        CONFIG, {"messages": [orphan, lost, {"role": "assistant", "content": "Hm"}, 42]}, "judge"
    )
    assert thread.send("Go on")["status"] == "achieved"
    assert server.requests["worker"][1].results == ["The result is unknown."]


def test_replaying_a_judgment_runs_its_checks_again(thread, server, workspace):
    server.script(worker=[write("done")])
    thread.run()
    (workspace / "done").unlink()
    graph = build_graph()
    before = next(state for state in graph.get_state_history(CONFIG) if state.next == ("judge",))
    assert graph.invoke(None, before.config)["goal"]["status"] == "error"


def test_a_checkpoint_that_waits_at_a_node_which_is_gone_goes_on(thread, server):
    server.script(worker=[write("draft"), failure(401)])
    assert thread.run()["stop_cause"] == "provider"
    other = StateGraph(State).add_node("retired", lambda _: {}).add_edge(START, "retired")
    other = other.compile(build_graph().checkpointer, interrupt_before=["retired"])
    other.invoke({"messages": []}, CONFIG)
    assert other.get_state(CONFIG).next == ("retired",)
    server.script(worker=[write("done")])
    assert thread.send("/goal resume")["status"] == "achieved"
    assert server.requests["worker"][2].results == ["Wrote draft."]
