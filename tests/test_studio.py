"""A real `langgraph dev`, driven through langgraph-sdk."""

import contextlib
import os
import re
import shutil
import signal
import subprocess
import uuid

import httpx
import pytest
from langgraph_sdk import get_sync_client

from goalgraph.service import Service
from tests.conftest import BIN, ROOT, eventually, make_repository
from tests.crashes import CHECK, OBJECTIVE, CrashRound
from tests.databases import free_port
from tests.scripted import bash, call, question, say, write


class DevServer:
    def __init__(self, folder):
        """In a folder of its own, since it leaves files where it runs."""
        self.folder, self.process = folder, None
        config = (ROOT / "langgraph.json").read_text().replace('"./', f'"{ROOT}/')
        (folder / "langgraph.json").write_text(config)

    def start(self):
        url = f"http://127.0.0.1:{(port := free_port())}"
        quiet = {"LANGGRAPH_CLI_NO_ANALYTICS": "1", "LANGGRAPH_NO_VERSION_CHECK": "1", "LANGSMITH_TRACING": "false"}
        command = [BIN / "langgraph", "dev", "--no-browser", "--no-reload", "--host", "127.0.0.1", "--port", str(port)]
        with (self.folder / "log").open("a") as log:
            self.process = subprocess.Popen(
                command, cwd=self.folder, env=os.environ | quiet, stdout=log, stderr=log, start_new_session=True
            )

        def is_up():
            assert self.process.poll() is None, (self.folder / "log").read_text()
            try:
                return httpx.get(f"{url}/ok").is_success
            except httpx.TransportError:
                return False

        eventually(is_up, 120)
        return get_sync_client(url=url, api_key=None)

    def kill(self):
        if self.process and self.process.poll() is None:
            os.killpg(self.process.pid, signal.SIGKILL)
            self.process.wait()


@pytest.fixture
def dev(server, tmp_path):
    (folder := tmp_path / "dev").mkdir()
    yield (dev_server := DevServer(folder))
    dev_server.kill()


def test_studio_draws_runs_parks_resumes_and_survives_a_crash(dev, server, workspace, cli):
    client = dev.start()
    [assistant] = client.assistants.search(graph_id="goalgraph")
    edges = client.assistants.get_graph(assistant["assistant_id"])["edges"]
    loop = {(edge["source"], edge["target"]) for edge in edges if edge.get("conditional")}
    assert {("worker", "act"), ("check", "judge"), ("judge", "worker"), ("judge", "ask"), ("ask", "worker")} <= loop
    schemas = client.assistants.get_schemas(assistant["assistant_id"])
    assert {"messages", "objective", "checks"} <= schemas["input_schema"]["properties"].keys()
    [nightly] = client.assistants.search(graph_id="night")
    assert {"batch", "attempts"} <= client.assistants.get_schemas(nightly["assistant_id"])["input_schema"][
        "properties"
    ].keys()
    assert "judge's model" in schemas["context_schema"]["properties"]["judge_model"]["description"]

    thread_id = client.threads.create()["thread_id"]
    server.script(worker=[say(), bash("echo once >> effect; sleep 600"), write("done")], judge=[question()])
    goal, form = {"objective": "Go", "checks": ["test -e done"]}, {"workspace": str(workspace), "judge_model": "stern"}
    modes = ["values", "updates", "messages-tuple", "custom", "debug"]
    parts = list(client.runs.stream(thread_id, "goalgraph", input=goal, context=form, stream_mode=modes))
    assert "error" not in [part.event for part in parts]
    assert [part.data["goal"]["status"] for part in parts if part.event == "custom" and "goal" in part.data][
        -1
    ] == "waiting_user"
    assert client.threads.get_state(thread_id)["interrupts"][0]["value"]["question"] == "Which one?"
    assert "ask_user" in server.requests["worker"][0].tools and server.requests["judge"][0].body["model"] == "stern"
    assert cli.json("status", thread_id)["status"] == "waiting_user"

    client.runs.create(thread_id, "goalgraph", command={"resume": "First"})
    eventually((workspace / "effect").exists)
    dev.kill()
    assert not Service({}).find(thread_id).view().running
    client = dev.start()
    chat = {"messages": [{"type": "human", "content": [{"type": "text", "text": "/goal resume"}]}]}
    eventually(lambda: not client.threads.search(status="busy"))
    assert client.runs.wait(thread_id, "goalgraph", input=chat, if_not_exists="create")["goal"]["unknown_effects"]
    assert client.runs.wait(thread_id, "goalgraph", command={"resume": "resolved"})["goal"]["status"] == "achieved"
    assert (workspace / "effect").read_text() == "once\n"

    make_repository(workspace)
    race = {"objective": "Go", "checks": ["test -e done"], "attempts": 2}
    night = client.runs.wait(client.threads.create()["thread_id"], "night", input=race, context=form)
    assert night["goal"]["status"] == "achieved" and cli.json("status", night["name"])["id"] == night["goal"]["id"]

    cli("run", "More", "--check", "true", "--thread", thread_id)
    client.runs.wait(thread_id, "goalgraph", command={"resume": "No interrupt waits for this"})
    assert server.requests["worker"][-1].last == "No interrupt waits for this"
    verified = client.runs.wait(thread_id, "goalgraph", input={"messages": "/goal verify"})
    assert "still holds" in verified["messages"][-1]["content"]


class DevRun:
    """One run on a fresh server, in the shape of a process."""

    def __init__(self, dev, thread_id, given, workspace):
        shutil.rmtree(dev.folder / ".langgraph_api", ignore_errors=True)
        self.client, self.kill, self.poll = dev.start(), dev.kill, dev.process.poll
        self.run = {"input": given, "context": {"workspace": str(workspace)}, "if_not_exists": "create"}
        self.thread_id = thread_id

    def communicate(self, timeout):
        with contextlib.suppress(httpx.TransportError):
            self.client.runs.wait(self.thread_id, "goalgraph", **self.run)
        self.kill()
        eventually(lambda: not Service({}).find(self.thread_id).is_running())
        return "", ""


@pytest.mark.opt_in
@pytest.mark.parametrize("seed", range(5))
def test_random_kills_of_the_dev_server(dev, server, workspace, seed):
    def start(message):
        return DevRun(
            dev, thread_id, {"messages": message} if message else {"objective": OBJECTIVE, "checks": [CHECK]}, workspace
        )

    thread_id = str(uuid.uuid4())
    CrashRound(server, workspace, seed).drive(start, Service({}), thread_id)


def test_the_manuals_own_project_is_served_and_every_stream_is_json(dev, server, workspace, cli):
    section = (ROOT / "docs/python.md").read_text().partition("### Serving it with your own tools")[2]
    for name, language in (("agent.py", "python"), ("langgraph.json", "json")):
        (dev.folder / name).write_text(re.search(rf"```{language}\n(.*?)```", section, re.DOTALL)[1])
    client, form = dev.start(), {"workspace": str(workspace), "permissions": "ask", "allow": ["ticket"]}
    edges = client.assistants.get_graph("agent")["edges"]
    assert len(edges) <= 25 and all(edge["data"] for edge in edges if edge.get("conditional"))

    thread_id = client.threads.create()["thread_id"]
    server.script(worker=[call("ticket", number=7), write("done"), say("Ticket 7 is done.")])
    modes = ["values", "updates", "messages", "messages-tuple", "custom", "debug", "checkpoints", "tasks", "events"]
    goal = {"objective": "Go", "checks": ["test -e done"]}
    parts = list(client.runs.stream(thread_id, "agent", input=goal, context=form, stream_mode=modes))
    approval = {"resume": {"decisions": [{"type": "approve"}]}}
    parts += client.runs.stream(thread_id, "agent", command=approval, stream_mode=modes)
    events = {part.event for part in parts}
    assert {"checkpoints", "tasks", "events", "messages"} <= events and "error" not in events
    assert "object at 0x" not in str(parts) and server.requests["worker"][1].last == "Ticket 7: write CHANGES.md"
    tokens = [part.data[0]["content"] for part in parts if part.event == "messages" and "Chunk" in part.data[0]["type"]]
    assert "".join(tokens) == "Ticket 7 is done."
    assert client.threads.get_state(thread_id)["values"]["messages"][-1]["content"].startswith("Goal achieved")

    server.script(worker=[say().but(delay=600)])
    requests = len(server.requests["worker"])
    client.runs.create(thread_id, "agent", input={"objective": "A mistake"})
    eventually(lambda: len(server.requests["worker"]) > requests)
    meant = {"objective": "What was meant", "checks": ["true"]}
    state = client.runs.wait(thread_id, "agent", input=meant, multitask_strategy="rollback")
    assert state["goal"]["status"] == "achieved" and "A mistake" not in str(state["messages"])
    assert [goal["status"] for goal in cli.json("history", thread_id)] == ["achieved", "cleared", "achieved"]
