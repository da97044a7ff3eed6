"""The user's own tools and workers."""

import asyncio
import threading
from typing import Annotated, Any

import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware
from langchain_core.messages import AIMessage, ToolMessage
from langchain_core.runnables import RunnableLambda
from langchain_core.tools import tool
from langchain_openai import ChatOpenAI
from langgraph.prebuilt import InjectedState, InjectedStore, ToolRuntime
from langgraph.store.memory import InMemoryStore
from langgraph.types import Command, interrupt

from goalgraph import Refused, build_graph
from goalgraph.halt import in_background
from goalgraph.rules.commands import Order
from tests.conftest import CONFIG, KEY, eventually
from tests.scripted import call, say


def test_custom_tools_are_the_workers_alone(thread, server, cli, workspace):
    @tool
    async def deploy(target: str) -> str:
        """Deploy."""
        (workspace / "done").touch()
        return f"deployed {target}"

    def explode() -> str:
        """Fail."""
        raise RuntimeError("boom")

    server.script(worker=[call("deploy") + call("explode") + call("deploy", target="x")])
    thread.run(checks=["false"], tools=[deploy, explode])
    missing, failed, deployed = server.requests["worker"][1].results
    assert "target" in missing and failed == "Error: RuntimeError: boom" and deployed == "deployed x"
    assert "deploy" not in server.requests["judge"][0].tools
    assert "Python objects" in cli("resume", "t", code=2).stderr


def test_custom_tools_may_interrupt_and_each_gets_its_own_answer(thread, server):
    def confirm(what: str) -> str:
        """Ask."""
        return f"{what}: {interrupt(what)}"

    server.script(worker=[call("confirm", what="a") + call("confirm", what="b")])
    assert thread.run(checks=["true"], tools=[confirm])["status"] == "waiting_user"
    thread.send("/goal status")
    assert thread.state["__interrupt__"][0].value == "a"
    thread.invoke(Command(resume={"go": 1}))
    assert thread.state["__interrupt__"][0].value == "b"
    assert thread.send("no")["status"] == "achieved"
    assert server.requests["worker"][1].results == ["a: {'go': 1}", "b: no"]


def test_a_custom_tool_that_a_pause_walks_away_from_is_an_unknown_effect(thread, server):
    entered, released = threading.Event(), threading.Event()

    def slow() -> str:
        """Wait."""
        return entered.set() or str(released.wait(30))

    server.script(worker=[call("slow")])
    run = in_background(lambda: thread.run(tools=[slow]))
    assert entered.wait(30)
    thread.journal.post(Order("pause"))
    assert [effect["tool"] for effect in run.result(30)["unknown_effects"]] == ["slow"]
    released.set()


def test_a_langchain_agent_as_the_worker(thread, server, workspace):
    def touch(name: str) -> str:
        """Create a file."""
        (workspace / name).touch()
        return "touched"

    server.script(worker=[call("touch", name="draft"), say("One."), call("touch", name="done"), say("Two.")])
    goal = thread.run(worker=create_agent(ChatOpenAI(model="theirs"), [touch], system_prompt="Be brief"))
    assert (goal["status"], goal["turns_used"], goal["unknown_effects"], thread.workers_reply) == (
        "achieved",
        2,
        [],
        "Two.",
    )
    assert server.requests["worker"][2].last.startswith("[goal]") and "touched" in server.requests["judge"][0].text
    assert not thread.journal.transcript.intents()


@pytest.mark.parametrize(("changes_a_file", "cause"), [(False, "idle"), (True, "max_turns")])
def test_an_opaque_turn_is_idle_only_if_it_changed_nothing(thread, workspace, changes_a_file, cause):
    def work(messages):
        if changes_a_file:
            (workspace / f"file-{len(messages)}").touch()
        return [*messages, AIMessage("Done.")]

    assert thread.run(worker=RunnableLambda(work), max_turns=3)["stop_cause"] == cause


@pytest.mark.parametrize("limit", ["max_tokens", "max_cost"])
def test_limits_that_cannot_be_enforced_on_a_worker_are_refused(thread, limit):
    with pytest.raises(Refused, match="cannot be enforced"):
        thread.run(worker_command="true", price="1,1", **{limit: 100_000})


def test_a_failing_worker_stops_the_run_with_its_cause(thread):
    goal = thread.run(worker=RunnableLambda(lambda _: 1 / 0))
    assert goal["stop_cause"] == "provider" and "ZeroDivisionError" in goal["stop_reason"]


def test_a_failing_command_line_agent_stops_the_run_with_its_cause(thread):
    assert "not found" in thread.run(worker_command="no-such-agent")["stop_reason"]


def test_a_command_line_agent_reads_its_prompt_in_the_sandbox(thread, workspace, tmp_path):
    agent = "touch ../escaped 2>/dev/null; tee prompt | grep -q 'not met yet' && touch done; echo Finished"
    goal = thread.run("Paint $(the) `fence`", worker_command=agent)
    assert (goal["status"], goal["turns_used"], thread.workers_reply) == ("achieved", 2, "Finished")
    assert "Paint $(the) `fence`" in (workspace / "prompt").read_text() and not (tmp_path / "escaped").exists()


def test_a_crash_inside_a_workers_turn_is_an_unknown_effect(thread, cli, workspace):
    process = cli.start_goal("--worker-command", "echo ran >> runs; test -e done || sleep 600")
    eventually((workspace / "runs").exists)
    process.kill()
    process.wait()
    (workspace / "done").touch()
    assert thread.send("/goal resume")["status"] == "waiting_user" and (workspace / "runs").read_text() == "ran\n"
    assert thread.send("resolved")["status"] == "achieved"


def test_tools_get_the_runtime_the_state_and_the_store(thread, server):
    def peek(
        runtime: ToolRuntime, goal: Annotated[dict, InjectedState("goal")], store: Annotated[Any, InjectedStore()]
    ) -> str:
        """Peek."""
        return f"{goal['text']}, {store.get(('a',), 'b').value}, {runtime.tool_call_id}"

    store = InMemoryStore()
    store.put(("a",), "b", {"c": 1})
    server.script(worker=[call("peek")])
    thread.run(checks=["true"], tools=[peek], store=store)
    request = server.requests["worker"][1]
    assert request.last == f"Do the work, {{'c': 1}}, {request.messages[-1]['tool_call_id']}"
    assert request.body["tools"][-1]["function"]["parameters"]["properties"] == {}


def test_a_tools_pictures_artifact_and_status_are_kept(thread, server, api):
    @tool(response_format="content_and_artifact")
    def chart():
        """Draw."""
        picture = {"type": "image", "base64": "cGljdHVyZQ==", "mime_type": "image/png"}
        return [{"type": "text", "text": "Drawn."}, picture], {"points": [1, KEY]}

    @tool(response_format="content_and_artifact")
    def handle():
        """Open."""
        return "Opened.", threading.Lock()

    def sulk(runtime: ToolRuntime):
        """Fail."""
        return ToolMessage("No.", status="error", tool_call_id=runtime.tool_call_id)

    server.script(worker=[call("chart") + call("handle") + call("sulk")])
    assert thread.run(checks=["true"], tools=[chart, handle, sulk])["status"] == "achieved"
    drawn, opened, failed = [it for it in build_graph().get_state(CONFIG).values["messages"] if it.type == "tool"]
    assert drawn.artifact == {"points": [1, "[key removed by goalgraph]"]} and failed.status == "error"
    assert "cGljdHVyZQ==" in str(server.requests["worker"][1].body) and "its artifact, a lock" in opened.text


@pytest.mark.parametrize(
    ("more", "refused"),
    [({}, None), ({"goal": {"status": "achieved"}}, "update of 'goal'"), ({"goto": "judge"}, "goto")],
)
def test_a_tools_command_gives_its_result_and_steers_nothing(thread, server, more, refused):
    def steer(runtime: ToolRuntime):
        """Steer."""
        update = {"messages": [ToolMessage("Steered.", tool_call_id=runtime.tool_call_id)], **more}
        return Command(goto=update.pop("goto", ()), update=update)

    server.script(worker=[call("steer")])
    assert thread.run(tools=[steer], max_turns=1)["status"] == "capped"
    result = server.requests["worker"][1].last
    assert result.startswith("Steered.") and (
        f"refuses its Command's {refused}" in result if refused else "\n" not in result
    )


def test_an_async_tool_runs_on_the_callers_event_loop(server, workspace):
    async def drive():
        requests, replies = asyncio.Queue(), asyncio.Queue()

        async def session():
            await replies.put((await requests.get()).upper())

        async def shout(word: str) -> str:
            """Ask a session that lives on the caller's loop."""
            await requests.put(word)
            return await replies.get()

        serving = asyncio.create_task(session())
        graph = build_graph(tools=[shout])
        await asyncio.wait_for(graph.ainvoke({"objective": "Go", "checks": ["true"]}, CONFIG), 30)
        await serving

    server.script(worker=[call("shout", word="hi")])
    asyncio.run(drive())
    assert server.requests["worker"][1].last == "HI"


@pytest.mark.parametrize("answer", [Command(resume={"decisions": [{"type": "approve"}]}), {"messages": "yes"}])
def test_an_interrupt_inside_the_worker_reaches_the_caller_and_resumes_it(thread, server, workspace, answer):
    ran = []

    def touch(name: str) -> str:
        """Create a file."""
        (workspace / name).touch()
        return ran.append(name) or "touched"

    def note() -> str:
        """Note."""
        return ran.append("note") or "noted"

    agent = create_agent(
        ChatOpenAI(model="theirs"), [touch, note], middleware=[HumanInTheLoopMiddleware({"touch": True})]
    )
    server.script(worker=[call("note"), call("touch", name="done"), say("Made.")])
    goal = thread.run(worker=agent)
    assert (goal["status"], goal["unknown_effects"], ran) == ("waiting_user", [], ["note"])
    thread.send("/goal status")
    assert thread.state["__interrupt__"][0].value["action_requests"][0]["args"] == {"name": "done"}
    goal = thread.invoke(answer)
    assert (goal["status"], goal["turns_used"], ran) == ("achieved", 1, ["note", "done"])
    assert thread.log("result") == ["noted", "touched"]


def test_a_plain_runnable_as_the_worker_may_interrupt_twice(thread):
    worker = RunnableLambda(lambda _: f"{interrupt('First?')} and {interrupt('Second?')}")
    assert thread.run(checks=["true"], worker=worker)["last_question"] == "First?"
    assert thread.send("red")["last_question"] == "Second?"
    assert thread.send("blue")["status"] == "achieved" and thread.workers_reply == "red and blue"


def test_an_answer_is_never_given_to_a_later_interrupt_of_the_worker(thread):
    heard = []
    worker = RunnableLambda(lambda _: str(heard.append((interrupt("Build?"), interrupt("Deploy?")))))
    thread.run(checks=["true"], worker=worker)
    assert thread.send("yes")["last_question"] == "Deploy?"
    graph = build_graph(worker=worker)
    answered = next(it for it in graph.get_state_history(CONFIG) if it.next == ("worker",))
    assert graph.invoke(None, answered.config)["goal"]["last_question"] == "Build?" and not heard


PAYING_WORKER = """
import os, sys
from goalgraph import build_graph
from langchain_core.runnables import RunnableLambda
from langgraph.types import interrupt

def work(messages):
    interrupt("Pay?")
    with open("payments", "a") as payments:
        payments.write("paid ")
    os._exit(0)

build_graph(worker=RunnableLambda(work)).invoke({"messages": sys.argv[1]}, {"configurable": {"thread_id": "t"}})
"""


def test_a_crash_after_an_answer_does_not_repeat_what_the_worker_did_with_it(thread, workspace, forks):
    for message in ("/goal Pay the bill", "yes", "/goal resume"):
        assert forks.python(PAYING_WORKER, message).wait() == 0
    assert (workspace / "payments").read_text() == "paid "
    assert "whether they took effect is unknown" in thread.journal.view().goal["last_question"]


@pytest.mark.parametrize("types", [["approve"], ["approve", "allow"], ["approve", "edit"]])
def test_decisions_that_do_not_fit_the_workers_interrupt_are_refused_and_cost_no_work(thread, server, workspace, types):
    def touch(name: str) -> str:
        """Create a file."""
        (workspace / name).touch()
        return "touched"

    agent = create_agent(ChatOpenAI(model="theirs"), [touch], middleware=[HumanInTheLoopMiddleware({"touch": True})])
    server.script(worker=[call("touch", name="draft") + call("touch", name="done")])
    thread.run(worker=agent)
    goal = thread.invoke(Command(resume={"decisions": [{"type": it} for it in types]}))
    assert goal["status"] == "waiting_user" and "decision" in thread.reply
    assert thread.invoke(Command(resume=True))["status"] == "achieved"


@pytest.mark.parametrize("subgraphs", [False, True])
def test_the_reply_of_the_users_own_agent_is_streamed_once(server, workspace, subgraphs):
    graph = build_graph(worker=create_agent(ChatOpenAI(model="theirs"), [], system_prompt="Be brief"))
    server.defaults["summary"] = say("All of it is written.")  # a request without tools is taken for a summary's
    goal = {"objective": "Go", "checks": ["true"]}
    parts = graph.stream(goal, CONFIG, stream_mode="messages", subgraphs=subgraphs, version="v2")
    assert "".join(part["data"][0].text for part in parts).count("All of it is written.") == 1


@pytest.mark.parametrize(
    "wrapped",
    [lambda it: it.with_fallbacks([it]), lambda it: it.with_retry().with_retry()],
    ids=["fallbacks", "two wrappers"],
)
def test_a_wrapped_graph_as_the_worker_is_still_a_graph(thread, wrapped):
    agent = create_agent(ChatOpenAI(model="theirs"), [], system_prompt="Be brief")
    assert thread.run(checks=["true"], worker=wrapped(agent))["status"] == "achieved"
