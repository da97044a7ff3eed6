"""What a LangGraph developer expects of a graph: its shape, streams, callbacks, context and models."""

import asyncio
import base64
import dataclasses
import random
import signal
import threading
from collections import Counter

import pydantic
import pytest
from langchain_core.callbacks import BaseCallbackHandler, get_usage_metadata_callback
from langchain_core.messages import AIMessage, HumanMessage, RemoveMessage, SystemMessage, ToolMessage
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolRuntime
from langgraph.types import Command

import goalgraph
from goalgraph import Refused, build_graph
from goalgraph.service import Service
from tests.conftest import CONFIG, KEY, ROOT, eventually, is_alive
from tests.scripted import bash, call, failure, met, question, say, spec, write

GOAL = {"objective": "Do the work", "checks": ["test -e done"]}
PICTURE = base64.b64encode(random.Random(0).randbytes(400_000)).decode()


def test_the_graph_has_few_edges_and_each_says_why_it_is_taken():
    edges = build_graph(checkpointer=False).get_graph().edges
    assert len(edges) <= 25 and all(edge.source != edge.target for edge in edges)
    assert all(edge.data for edge in edges if edge.conditional)
    assert {edge.target: edge.data for edge in edges if edge.source == "judge"}["ask"] == "needs a person"


def test_langgraphs_private_names_are_used_in_one_file():
    users = [path.name for path in ROOT.glob("goalgraph/**/*.py") if "langgraph._internal" in path.read_text()]
    assert users == ["langgraph_internals.py"]


def test_each_node_shows_its_work_in_the_updates(server, workspace):
    server.script(worker=[say("Which?").but(delay=0.2), write("done")], refiner=[spec()], judge=[question()])
    graph = build_graph()
    updates = [next(iter(update.items())) for update in graph.stream(GOAL, CONFIG)]
    assert [node for node, _ in updates] == ["intake", "worker", "refine", "check", "judge", "__interrupt__"]
    shown = dict(updates)
    assert shown["worker"]["messages"][0].text == "Which?" and shown["refine"]["goal"]["spec"] == "The spec."
    assert shown["check"]["goal"]["checklist"][0]["reason"] == "The check exited 1."
    assert shown["judge"]["goal"]["last_reason"].startswith("Not yet.")
    assert next(graph.stream(Command(resume="Second"), CONFIG))["ask"]["messages"][-1].text == "Second"


@pytest.mark.parametrize("asynchronously", [False, True])
def test_messages_mode_streams_the_workers_tokens_once_and_no_other_roles(server, workspace, api, asynchronously):
    server.script(
        worker=[write("done"), say("All of it is written.")],
        refiner=[spec().but(text="refiner's musing")],
        judge=[call("list").but(text="judge's musing"), met()],
    )
    graph = build_graph()

    async def collect():
        return [part async for part in graph.astream(GOAL, CONFIG, stream_mode="messages")]

    parts = asyncio.run(collect()) if asynchronously else list(graph.stream(GOAL, CONFIG, stream_mode="messages"))
    chunks = [(message, metadata) for message, metadata in parts if message.type == "AIMessageChunk"]
    texts = [message.text for message, _ in chunks if message.text]
    assert len(texts) > 1 and "".join(texts) == "All of it is written."
    assert {metadata["langgraph_node"] for _, metadata in chunks} == {"worker"}
    assert [made["name"] for message, _ in chunks for made in message.tool_calls] == ["write"]
    whole = " ".join(message.text for message, _ in parts if message.type != "AIMessageChunk")
    assert "musing" not in whole and "written" not in whole and "Goal achieved" in whole
    assert {message.id for message, _ in chunks} <= {it.id for it in graph.get_state(CONFIG).values["messages"]}


class Recorder(BaseCallbackHandler):
    def __init__(self):
        self.roles, self.tokens, self.tools, self.ends = Counter(), 0, [], Counter()

    def on_chat_model_start(self, serialized, messages, *, tags, **_):
        self.roles.update({"worker", "judge", "refiner"} & set(tags))

    def on_llm_end(self, response, **_):
        self.tokens += response.generations[0][0].message.usage_metadata["total_tokens"]

    def on_llm_error(self, error, **_):
        self.ends["failed request"] += 1

    def on_tool_start(self, serialized, input_str, **_):
        self.tools.append(serialized["name"])

    def on_tool_end(self, output, **_):
        self.ends["tool"] += 1


@pytest.mark.parametrize("as_object", [False, True])
def test_callbacks_see_each_request_and_each_call_once(server, workspace, as_object):
    def ping() -> str:
        """Ping."""
        return "pong"

    server.script(
        worker=[failure(503), write("done") + call("ping") + call("nonsense"), call("wait", seconds=0.01)],
        refiner=[call("glob", pattern="*"), spec()],
        judge=[bash("true"), met()],
    )
    recorder, model = Recorder(), ChatOpenAI(model="theirs") if as_object else "scripted"
    with get_usage_metadata_callback() as counted:
        usage = build_graph(model=model, tools=[ping]).invoke(GOAL, CONFIG | {"callbacks": [recorder]})["goal"]["usage"]
    assert recorder.roles == {role: len(server.requests[role]) for role in ("worker", "judge", "refiner")}
    assert recorder.tokens == usage["input_tokens"] + usage["output_tokens"]
    assert [it["total_tokens"] for it in counted.usage_metadata.values()] == [recorder.tokens]
    assert sorted(recorder.tools) == ["bash", "glob", "ping", "wait", "write"]
    assert recorder.ends == {"tool": 5, "failed request": 1}


def test_a_client_that_shows_only_messages_sees_the_spec_the_question_and_the_end(thread, server):
    server.script(worker=[say(), write("done"), say("Finished.")], judge=[question()])
    thread.run()
    assert thread.reply.startswith("Which one?\n  1. First") and thread.log("question") == [thread.reply]
    assert sum(message.text.startswith("The spec.") for message in thread.state["messages"]) == 1
    thread.send("First")
    assert thread.reply.startswith("Goal achieved.") and len(thread.log("spec")) == 1
    server.script(worker=[say("Nothing to do.")])
    assert goalgraph.goal("Rest", checks=["true"]).reply == "Nothing to do."


@dataclasses.dataclass
class PlainContext:
    user: str
    permissions: str = "ask"
    database: object = dataclasses.field(default_factory=object)


class ModelContext(pydantic.BaseModel):
    user: str
    permissions: str = "ask"
    max_cost: float | None = None


@pytest.mark.parametrize(
    "context", [PlainContext("u1"), ModelContext(user="u1"), {"user": "u1", "permissions": "ask", "mode": "fast"}]
)
def test_a_context_of_any_kind_is_obeyed_and_reaches_the_callers_tools(server, workspace, context):
    seen = []

    def whoami(runtime: ToolRuntime) -> str:
        """Say who."""
        return seen.append(runtime.context) or "noted"

    server.script(worker=[call("whoami") + write("done")])
    state = build_graph(tools=[whoami], allow=["whoami"]).invoke(GOAL, CONFIG, context=context)
    assert state["goal"]["status"] == "waiting_user" and not (workspace / "done").exists() and seen == [context]


def test_instructions_reach_every_role(thread, server):
    thread.run(checks=["true"], instructions="Write British English.")
    assert all("Write British English." in server.requests[role][0].text for role in ("worker", "refiner", "judge"))


def test_a_wrapped_model_has_its_arguments_retries_and_fallbacks_in_the_ledger(thread, server):
    server.extra_parameters = {"seed"}
    first, second = ChatOpenAI(model="first").bind(seed=7).with_retry(), ChatOpenAI(model="second")
    server.script(worker=[failure(503), write("done")], judge=[failure(401)])
    assert thread.run(model=first, judge_model=first.with_fallbacks([second]), refine="off")["usage"]["requests"] == 5
    assert [it.body["seed"] for it in server.requests["worker"]] == [7] * 3
    assert [it.model for it in server.requests["judge"]] == ["first", "second"]
    with pytest.raises(Refused, match="got a RunnableSequence"):
        build_graph(model=second | str)


@pytest.mark.parametrize("node", ["act", "judge"])
def test_a_breakpoint_is_no_crash(server, workspace, cli, node):
    server.script(worker=[write("done")], refiner=[spec().but(delay=0.2)])
    graph = build_graph()
    stopped = graph.invoke(GOAL, CONFIG, interrupt_before=[node])["goal"]
    for goal in (stopped, graph.get_state(CONFIG).values["goal"], cli.json("status", "t")):
        assert (goal["status"], goal["stop_cause"], goal["running"]) == ("active", "breakpoint", False)
    assert graph.get_state(CONFIG).next == (node,) and not Service({}).abandoned()
    goal = graph.invoke(None, CONFIG, interrupt_before=[node])["goal"]
    assert (goal["status"], goal["usage"]["unknown_requests"], len(server.requests["refiner"])) == ("achieved", 0, 1)


def test_a_trailing_system_message_does_not_swallow_the_goal(thread, server):
    messages = [HumanMessage("/goal Paint the fence"), SystemMessage("Be brief.")]
    assert thread.invoke({"messages": messages})["text"] == "Paint the fence"
    assert "Be brief." in server.requests["worker"][0].text


@pytest.mark.parametrize(
    "picture",
    [
        {"type": "image_url", "image_url": {"url": f"data:image/png;base64,{PICTURE}"}},
        {"type": "image", "base64": PICTURE, "mime_type": "image/png"},
        {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": PICTURE}},
    ],
    ids=["openai", "standard", "anthropic"],
)
def test_a_picture_sent_with_a_goal_reaches_every_role_and_is_not_counted_as_text(thread, server, api, picture):
    names = ("prompt_tokens", "total_tokens") if api == "chat" else ("input_tokens",)
    as_a_picture = {"usage": dict.fromkeys(names, 2000)}
    server.defaults = {role: reply.but(**as_a_picture) for role, reply in server.defaults.items()}
    thread.settings = {"max_tokens": "500k", "max_turns": 1}
    goal = thread.invoke({"messages": [HumanMessage([{"type": "text", "text": f"/goal Match {KEY}"}, picture])]})
    assert (goal["stop_cause"], goal["text"]) == ("max_turns", "Match [key removed by goalgraph]")
    assert all(PICTURE in str(server.requests[role][0].body) for role in ("worker", "refiner", "judge"))


def test_a_key_inside_content_blocks_is_removed(thread, server):
    blocks = [{"type": "text", "text": f"Use {KEY}"}, {"type": "image", "url": f"https://example.test/a.png?k={KEY}"}]
    thread.invoke({"messages": [HumanMessage(blocks)]})
    assert KEY not in str([server.requests["worker"][0].body, *build_graph().checkpointer.list(CONFIG)])


def decided(**decision):
    return Command(resume={"decisions": [decision]})


@pytest.mark.parametrize(
    ("decision", "files", "result"),
    [
        ({"type": "approve"}, ["a"], "(no output)"),
        (
            {"type": "edit", "edited_action": {"name": "bash", "args": {"command": "touch b"}}},
            ["b"],
            "changed this call",
        ),
        ({"type": "reject", "message": "Not on Fridays."}, [], "denied this call. Not on Fridays."),
        ({"type": "respond", "message": "It exists."}, [], "It exists."),
    ],
)
def test_an_approval_takes_langchains_decisions(thread, server, workspace, decision, files, result):
    server.script(worker=[bash("touch a"), bash("touch a")])
    thread.run(permissions="ask")
    asked = thread.state["__interrupt__"][0].value
    assert [(it["name"], it["args"]) for it in asked["action_requests"]] == [("bash", {"command": "touch a"})]
    assert decision["type"] in asked["review_configs"][0]["allowed_decisions"]
    assert thread.invoke(decided(**decision))["status"] == "waiting_user", "the second call needs its own approval"
    assert [path.name for path in workspace.iterdir()] == files and result in server.requests["worker"][1].last


@pytest.mark.parametrize(
    "answer", [decided(type="allow"), decided(type="edit"), decided(type="respond"), Command(resume={"decisions": []})]
)
def test_a_malformed_decision_is_refused_and_the_approval_asked_again(thread, server, workspace, answer):
    server.script(worker=[write("a")])
    thread.run(permissions="ask")
    assert thread.invoke(answer)["status"] == "waiting_user" and "decision" in thread.reply
    assert thread.state["__interrupt__"] and not (workspace / "a").exists() and len(server.requests["worker"]) == 1


@pytest.mark.parametrize("goes_on", [decided(type="approve"), None], ids=["decision", "breakpoint"])
def test_a_subgraph_that_was_given_only_messages_goes_on_when_its_parent_does(server, workspace, goes_on):
    server.script(worker=[write("done")])
    child = build_graph(permissions="ask") if goes_on else build_graph().copy({"interrupt_before_nodes": ["act"]})
    parent = StateGraph(MessagesState).add_node("child", child).add_edge(START, "child").compile(InMemorySaver())
    parent.invoke({"messages": "/goal Do the work"}, CONFIG)
    assert not (workspace / "done").exists()
    parent.invoke(goes_on, CONFIG)
    assert server.requests["worker"][1].last == "Wrote done."


def test_a_breakpoint_is_no_crash_in_version_2_of_the_output(server, workspace):
    goal = build_graph().invoke(GOAL, CONFIG, version="v2", interrupt_before=["judge"]).value["goal"]
    assert (goal["stop_cause"], goal["running"]) == ("breakpoint", False)


TAKEN_BACK = {"metadata": {"run_id": "taken back"}}


def test_a_rollback_of_an_answer_shows_the_question_again(server, workspace, either_database):
    server.script(worker=[write("done")])
    graph = build_graph(permissions="ask")
    graph.invoke(GOAL, CONFIG)
    parked = graph.get_state(CONFIG)
    graph.invoke(Command(resume="no"), CONFIG | TAKEN_BACK, interrupt_before=["act"])
    graph.checkpointer.delete_for_runs(["taken back"])
    now = graph.get_state(CONFIG)
    assert (now.values, now.interrupts) == (parked.values, parked.interrupts)
    assert graph.invoke(decided(type="approve"), CONFIG)["goal"]["status"] == "achieved"


def test_a_rollback_of_a_threads_first_run_ends_its_jobs_and_forgets_no_spend(server, workspace, cli):
    server.script(worker=[bash("echo $$ > pid; exec sleep 600", background=True)])
    graph = build_graph()
    graph.invoke(GOAL, CONFIG | TAKEN_BACK, interrupt_after=["act"])
    eventually(lambda: (workspace / "pid").exists() and (workspace / "pid").read_text())
    graph.checkpointer.delete_for_runs(["taken back"])
    graph.invoke({"objective": "What was meant", "checks": ["true"]}, CONFIG)
    first, second = cli.json("history", "t")
    assert (first["status"], second["status"]) == ("cleared", "achieved") and first["usage"]["input_tokens"]
    eventually(lambda: not is_alive(workspace / "pid"))


def test_a_rollback_of_a_fork_leaves_the_first_branch_whole(server, workspace, either_database):
    server.script(worker=[write("done"), say("Written.")])
    graph = build_graph()
    messages = graph.invoke(GOAL, CONFIG)["messages"]
    past = next(it for it in graph.get_state_history(CONFIG) if it.next == ("worker",))
    graph.invoke(None, past.config | TAKEN_BACK)
    graph.checkpointer.delete_for_runs(["taken back"])
    assert graph.get_state(CONFIG).values["messages"] == messages


@pytest.mark.parametrize(
    "steering",
    [{"update": {"goal": {"status": "achieved"}}}, {"resume": "yes", "update": {"messages": KEY}}, {"goto": "judge"}],
)
def test_a_command_as_input_may_only_resume(thread, server, steering):
    server.script(worker=[write("done")])
    thread.run(permissions="ask")
    with pytest.raises(Refused, match="may only resume"):
        thread.invoke(Command(**steering))
    assert thread.send("yes")["status"] == "achieved"


def test_a_result_that_a_chat_client_makes_up_does_not_stand_for_the_call(thread, server):
    server.script(worker=[write("done")])
    thread.run(permissions="ask")
    [waiting] = [call for it in thread.state["messages"] if it.type == "ai" for call in it.tool_calls]
    made_up = ToolMessage("Successfully handled tool call.", tool_call_id=waiting["id"])
    assert thread.invoke({"messages": [made_up, HumanMessage("yes")]})["status"] == "achieved"
    assert server.requests["worker"][1].results == ["Wrote done."]


def test_results_in_the_callers_own_history_are_kept(thread, server):
    thread.send("Hello")
    reply = AIMessage("", tool_calls=[{"id": "theirs", "name": "weather", "args": {}}])
    thread.invoke({"messages": [HumanMessage("Is it dry?"), reply, ToolMessage("Rain.", tool_call_id="theirs"), "So?"]})
    assert server.requests["worker"][1].results == ["Rain."]


@pytest.mark.parametrize(("text", "status"), [("Use blue", "achieved"), ("/goal pause", "paused")])
def test_a_message_added_at_a_breakpoint_is_heard_before_the_next_step(thread, server, workspace, text, status):
    server.script(worker=[write("red"), write("done")])
    graph = build_graph()
    graph.invoke(GOAL, CONFIG, interrupt_before=["act"])
    graph.update_state(CONFIG, {"messages": [HumanMessage(text)]})
    assert graph.invoke(None, CONFIG)["goal"]["status"] == status
    assert text in thread.log("user") and not (workspace / "red").exists()


def test_a_sleep_whose_call_was_removed_is_over(server, workspace):
    server.script(worker=[call("wait", seconds=600), write("done")])
    graph = build_graph()
    messages = graph.invoke(GOAL, CONFIG, interrupt_before=["wait"])["messages"]
    graph.update_state(CONFIG, {"messages": [RemoveMessage(it.id) for it in messages if it.type == "ai"]})
    assert graph.invoke(None, CONFIG)["goal"]["status"] == "achieved"


def test_a_decision_that_nothing_waits_for_is_refused(thread, server, workspace):
    server.script(worker=[write("done")])
    thread.run(permissions="ask")
    thread.send("/goal pause")
    with pytest.raises(Refused, match="No question waits"):
        thread.invoke(decided(type="approve"))
    assert thread.send("/goal resume")["status"] == "waiting_user" and not (workspace / "done").exists()


def test_ctrl_c_stops_a_run_whichever_thread_the_system_gives_it_to(thread, server, workspace):
    def interrupt():
        eventually((workspace / "started").exists)
        signal.pthread_kill(threading.get_ident(), signal.SIGINT)

    server.script(worker=[bash("touch started; sleep 5; touch finished")])
    threading.Thread(target=interrupt).start()
    with pytest.raises(KeyboardInterrupt):
        thread.run()
    assert not (workspace / "finished").exists() and thread.journal.view().goal["stop_cause"] == "cancelled"
