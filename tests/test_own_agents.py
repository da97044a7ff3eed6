"""The user's own tools and workers."""

import threading

import pytest
from langchain.agents import create_agent
from langchain_core.messages import AIMessage
from langchain_core.runnables import RunnableLambda
from langchain_core.tools import tool
from langchain_openai import ChatOpenAI
from langgraph.types import Command, interrupt

from goalgraph import Refused
from goalgraph.halt import in_background
from goalgraph.rules.commands import Order
from tests.conftest import eventually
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
    assert (goal["status"], goal["turns_used"], goal["unknown_effects"], thread.reply) == ("achieved", 2, [], "Two.")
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
    assert (goal["status"], goal["turns_used"], thread.reply) == ("achieved", 2, "Finished")
    assert "Paint $(the) `fence`" in (workspace / "prompt").read_text() and not (tmp_path / "escaped").exists()


def test_a_crash_inside_a_workers_turn_is_an_unknown_effect(thread, cli, workspace):
    process = cli.start_goal("--worker-command", "echo ran >> runs; test -e done || sleep 600")
    eventually((workspace / "runs").exists)
    process.kill()
    process.wait()
    (workspace / "done").touch()
    assert thread.send("/goal resume")["status"] == "waiting_user" and (workspace / "runs").read_text() == "ran\n"
    assert thread.send("resolved")["status"] == "achieved"
