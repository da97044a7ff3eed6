"""The goal loop through the Python API."""

import asyncio
import json

import pytest
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import Command

import goalgraph
from goalgraph import Refused, build_graph
from goalgraph.models.messages import origin_of
from tests.conftest import CONFIG
from tests.scripted import bash, call, forever, met, question, say, spec, tick, unmet, write

GOAL = {"objective": "Do the work", "checks": ["test -e done"]}


def test_a_goal_goes_on_until_its_check_passes(thread, server):
    server.script(worker=[write("draft"), say(), write("done"), say("Finished.")], judge=[unmet("No file.")])
    goal = thread.run(checks=["echo looking for done; test -e done"])
    assert (goal["status"], goal["turns_used"], goal["running"], goal["stop_cause"]) == ("achieved", 2, False, None)
    assert thread.workers_reply == "Finished."
    continuation = server.requests["worker"][2].last
    assert continuation.startswith("[goal]")
    for part in (
        "No file.",
        "1. `echo looking",
        "looking for done\n",
        "A whole turn without a tool call stops the goal",
    ):
        assert part in continuation
    assert json.loads(json.dumps(goal)) == goal == thread.journal.view().goal


def test_the_judge_and_the_refiner_stay_out_of_the_conversation(thread, server):
    server.script(worker=[write("done")], judge=[call("list"), met()], refiner=[call("list"), spec()])
    thread.run()
    assert [it.type for it in thread.state["messages"] if origin_of(it) != "control"] == ["human", "ai", "tool", "ai"]


def test_a_message_without_a_goal_gets_one_unjudged_turn(thread, server):
    server.script(worker=[bash("echo hi"), say("It said hi.")])
    assert not thread.send("Run echo")
    assert thread.reply == "It said hi."
    assert set(server.requests) == {"worker"}


def test_the_next_goal_inherits_nothing(thread, server):
    server.script(worker=[write("done")], judge=[met(), call("list"), met(tick(1, "."))])
    thread.invoke(GOAL | {"max_turns": 3, "protect": ["secret"]})
    goal = thread.invoke({"objective": "Another"})
    assert (goal["max_turns"], goal["protect"], goal["turns_used"]) == (None, [], 1)
    assert [item["text"] for item in goal["checklist"]] == ["Another"]
    assert [it["text"] for it in thread.journal.goals()] == ["Do the work", "Another"]


def test_goal_updates_are_streamed_before_each_continuation(server, workspace):
    server.script(worker=[write("draft"), say(), write("done")])
    events = list(build_graph().stream(GOAL, CONFIG, stream_mode="custom"))
    updates = [event for event in events if event["type"] == "goal_update"]
    assert {update["thread_id"] for update in updates} == {"t"}
    assert "verifying" in [update["goal"]["phase"] for update in updates]
    assert updates[-1]["goal"]["status"] == "achieved"
    place = next(n for n, it in enumerate(events) if it.get("entry", {}).get("kind") == "continuation")
    assert events[place - 1]["goal"]["turns_used"] == 1


def test_ainvoke_and_astream_park_and_resume(server, workspace):
    server.script(worker=[say(), write("done")], judge=[question()])

    async def drive():
        graph = build_graph()
        parked = await graph.ainvoke(GOAL, CONFIG)
        nodes = [next(iter(update)) async for update in graph.astream(Command(resume="Second"), CONFIG)]
        return parked, nodes, await graph.aget_state(CONFIG)

    parked, nodes, state = asyncio.run(drive())
    assert parked["__interrupt__"][0].value["question"] == "Which one?"
    assert nodes == ["ask", "worker", "act", "worker", "refine", "check", "judge"]
    assert state.values["goal"]["status"] == "achieved"


def test_a_callers_low_recursion_limit_does_not_end_the_goal(server, workspace):
    server.script(worker=[*(bash(f"echo {n}") for n in range(30)), write("done")])
    assert build_graph().invoke(GOAL, CONFIG | {"recursion_limit": 25})["goal"]["status"] == "achieved"


def test_goal_in_one_call(server, workspace):
    server.script(worker=[write("CHANGES.md"), say("Written.")])
    result = goalgraph.goal("Write CHANGES.md", checks=["test -s CHANGES.md"], max_turns=5)
    assert (result.status, result.reply, result.goal["max_turns"]) == ("achieved", "Written.", 5)


def test_a_shared_goal_sees_its_thread_and_never_replaces_an_open_goal(thread, server):
    thread.send("The password is heron")
    server.script(judge=[question()])
    assert goalgraph.goal("Use it", context_mode="shared", thread_id="t").status == "waiting_user"
    assert "heron" in server.requests["worker"][-1].text
    with pytest.raises(Refused, match="open goal"):
        goalgraph.goal("Other", context_mode="shared", thread_id="t")
    goalgraph.goal("Alone", checks=["true"])
    assert "heron" not in server.requests["worker"][-1].text


def test_the_judge_alone(server, workspace, tmp_path):
    (workspace / "a.txt").write_text("hello")
    server.script(judge=[call("read", path="a.txt"), met(tick(1, "a.txt")), unmet("There is no b.")])
    assert goalgraph.judge("a.txt greets", workspace=workspace).met
    judgment = goalgraph.judge("b.txt exists", workspace=workspace)
    assert not judgment and judgment.reason.startswith("There is no b.")
    assert set(server.requests) == {"judge"}
    assert not (tmp_path / "home").exists()


def test_the_judge_alone_raises_when_it_has_no_verdict(server, workspace):
    server.script(judge=forever(say("Hm.")))
    with pytest.raises(goalgraph.GoalError, match="no usable verdict"):
        goalgraph.judge("Anything")


def test_a_thread_cannot_move_to_another_workspace(thread, server, tmp_path):
    thread.run(checks=["true"])
    (other := tmp_path / "other").mkdir()
    with pytest.raises(Refused, match="cannot move"):
        build_graph(workspace=other).invoke({"messages": "Hello"}, CONFIG)


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ({"objective": "x" * 100_001}, "100 kB"),
        ({"objective": " "}, "empty"),
        ({"objective": 5}, "must be text"),
        ({"objective": "Go", "checks": [""]}, "blank"),
        ({"objective": "Go", "max_turns": -1}, "max_turns must be"),
        ({"objectve": "Go"}, "Unknown input"),
        ({"messages": [{"role": "wizard", "content": "Hi"}]}, "messages must be"),
        ({"messages": "Hi", "max_turns": 2}, "goes with `objective`"),
    ],
)
def test_bad_input_is_refused_and_stores_nothing(server, workspace, given, cause):
    graph = build_graph()
    with pytest.raises(Refused, match=cause):
        graph.invoke(given, CONFIG)
    assert not list(graph.get_state_history(CONFIG))


def test_as_a_subgraph_with_the_parents_checkpointer(server, workspace):
    class Parent(MessagesState):
        objective: str
        checks: list
        goal: dict

    server.script(worker=[say(), write("done")], judge=[question()])
    parent = StateGraph(Parent).add_node("pursue", build_graph()).add_edge(START, "pursue").compile(InMemorySaver())
    assert parent.invoke(GOAL, CONFIG)["__interrupt__"][0].value["question"] == "Which one?"
    assert parent.invoke(Command(resume="First"), CONFIG)["goal"]["status"] == "achieved"


def test_a_thread_id_on_another_checkpointer_inherits_nothing(thread, server):
    first = thread.run(checks=["true"])
    second = build_graph(checkpointer=InMemorySaver()).invoke({"objective": "Go", "checks": ["true"]}, CONFIG)["goal"]
    assert second["usage"]["requests"] == first["usage"]["requests"] == 3
    assert thread.journal.view().goal["id"] == first["id"]
