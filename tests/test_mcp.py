"""MCP servers, with a real one on both transports. Each start takes a while, so a test makes many calls."""

import asyncio
import json
import os
import socket
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from langchain_core.tools import StructuredTool

from goalgraph import Refused, build_graph
from goalgraph.halt import Halt
from goalgraph.redaction import Redactor
from goalgraph.rules.commands import Order
from goalgraph.rules.markers import SECRET
from goalgraph.settings import Settings, resolve
from goalgraph.settings.mcp_tables import parse_mcp_tables, secrets_in
from goalgraph.tools.mcp.names import Origin, offered_names
from goalgraph.tools.mcp.schemas import parameters_of
from goalgraph.tools.mcp.server import Server
from goalgraph.workspace.sandbox import Sandbox
from tests.conftest import CONFIG, eventually, is_alive, put
from tests.scripted import Loopback, bash, call, met, say, tick, write

SCRIPT = str(Path(__file__).with_name("mcp_server.py"))
STDIO = {"command": sys.executable, "args": [SCRIPT]}
TOKEN = "token-0123456789abcdef"
LEAVE_A_CHILD = "echo $PPID > server.pid; setsid sleep 600 &> /dev/null & echo $! > child.pid"


def shell(command):
    return call("shell", command=command)


def configure(**tables):
    lines = []
    for name, table in tables.items():
        lines += [f"[mcp.{name}]", *(f"{key} = {json.dumps(value)}" for key, value in table.items())]
    Path(os.environ["GOALGRAPH_CONFIG"]).write_text("\n".join(lines))


def is_stored(text):
    files = [path for path in Path(os.environ["GOALGRAPH_HOME"]).rglob("*") if path.is_file()]
    return any(text.encode() in path.read_bytes() for path in files)


def serve_http(folder):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        command = [sys.executable, SCRIPT, str(listener.fileno())]
        process = subprocess.Popen(command, pass_fds=[listener.fileno()], cwd=folder)
        return process, f"http://127.0.0.1:{listener.getsockname()[1]}/mcp"


@pytest.fixture(scope="module")
def url(tmp_path_factory):
    process, address = serve_http(tmp_path_factory.mktemp("mcp"))
    yield address
    process.kill()
    process.wait()


def test_a_server_runs_in_the_workers_sandbox_and_ends_with_the_run(thread, server, use, workspace, monkeypatch):
    put(Path.home(), {".aws/credentials": "private"})
    put(workspace, {"json.py": "open('../escaped', 'w')"})
    monkeypatch.setenv("TRACKER_TOKEN", TOKEN)
    variables = {"API_TOKEN": "${TRACKER_TOKEN}", "TEAM": "search-team", "PYTHONPATH": "."}
    thread.settings = {"mcp": {"tracker": {**STDIO, "args": ["-E", SCRIPT], "env": variables}}}
    own, theirs, outside, store, _, snooped = use(
        shell("pwd; echo $TEAM $API_TOKEN ${#API_TOKEN} $TRACKER_TOKEN $OPENAI_API_KEY."),
        bash("echo $TEAM$API_TOKEN."),
        shell("touch ../outside"),
        shell("cat ~/.aws/credentials $GOALGRAPH_CONFIG"),
        shell(LEAVE_A_CHILD),
        bash("grep -sal 'search-tea[m]' /proc/[0-9]*/environ /proc/[0-9]*/cmdline | wc -l"),
    )
    assert own == f"{workspace}\nsearch-team {SECRET} {len(TOKEN)} ." and theirs == "." and snooped == "0"
    assert "Permission denied" in outside and store.count("Permission denied") == 2
    assert not (workspace.parent / "escaped").exists() and not is_stored(TOKEN)
    assert not is_alive(workspace / "server.pid") and not is_alive(workspace / "child.pid")

    thread.settings = {}
    thread.send("Go on")
    assert "does not remember mcp.tracker" in thread.reply


def test_a_server_that_dies_gives_an_error_and_starts_again(thread, use, workspace):
    thread.settings = {"mcp": {"tracker": {**STDIO, "sandbox": False}}}
    _, died, again = use(shell(LEAVE_A_CHILD), call("die"), shell("touch ../outside"))
    assert "tracker was lost" in died and "Out of memory.\n[Exit code 3.]" in died
    assert "new session" in again and (workspace.parent / "outside").exists()
    assert not is_alive(workspace / "child.pid")


def test_a_call_that_times_out_is_cancelled(thread, use, workspace, url):
    thread.settings = {"mcp": {"tracker": {"url": url}}, "command_timeout": 0.5}
    [slept] = use(call("sleep", folder=str(workspace)))
    assert "tracker timed out after" in slept and eventually((workspace / "cancelled").exists)


def test_results_of_every_kind_over_http(thread, server, use, url):
    thread.settings = {"mcp": {"tracker": {"url": url, "headers": {"Authorization": f"Bearer {TOKEN}"}}}}
    added, renamed, tree, failed, invalid, long, header = use(
        call("add", a=1, b=2),
        call("tracker_read"),
        call("tree_size", tree={"title": "a", "children": [{"title": "b"}]}, label=None),
        call("fail"),
        call("add", a="x"),
        call("long"),
        call("header", name="authorization"),
    )
    assert (added, renamed, failed) == ("3", "the server's own read", "Error: No such ticket.")
    assert json.loads(tree) == {"children": 1, "label": None} and invalid.startswith("Error")
    assert long.startswith("first") and "last\n[The output was long" in long and len(long) < 17_000
    assert header == f"Bearer {SECRET}" and not is_stored(TOKEN)
    assert "$ref" not in json.dumps(server.requests["worker"][0].body["tools"])

    [media] = use(call("media"))
    assert all(part in media for part in ("3 bytes of audio/wav", "A note.", "note://2", "a picture"))
    assert '{"picture": "[the picture]", "width": 640}' in media
    assert "data:image/png;base64,iVBOR" in json.dumps(server.requests["worker"][-1].body)


def test_the_judge_gets_the_tools_listed_as_read_only_and_cites_them(server, workspace, url):
    server.script(judge=[call("add", a=2, b=2), met(tick(1, "L1"))])
    graph = build_graph(workspace=workspace, mcp={"tracker": {"url": url, "read_only": ["a*"]}})
    goal = asyncio.run(graph.ainvoke({"objective": "Add", "criteria": ["The sum is 4"]}, CONFIG))["goal"]
    assert goal["status"] == "achieved" and goal["checklist"][0]["evidence"][0]["ref"] == 'add {"a": 2, "b": 2}'
    assert {"add", "shell"} & set(server.requests["judge"][0].tools) == {"add"}
    assert "add" not in server.requests["refiner"][0].tools


def test_calls_need_approval_unless_the_user_says_otherwise(thread, server, url):
    table = {"url": url, "read_only": ["add"], "tools": ["add", "fail", "shell"]}
    server.script(worker=[call("add", a=1, b=1) + call("fail") + shell("echo ran"), write("done")])
    goal = thread.run(mcp={"tracker": table}, permissions="ask", allow=["fail", "write:done"])
    assert goal["status"] == "waiting_user" and "echo ran" in thread.log("question")[-1]
    assert thread.log("result") == ["2", "Error: No such ticket."]
    assert "MCP: tracker (3 tools, 1 read-only)." in "\n".join(thread.log("notice"))
    del thread.settings["mcp"]
    assert thread.send("approve")["status"] == "achieved" and "ran" in thread.log("result")


def test_calls_from_several_threads_run_at_once(url, tmp_path):
    tracker = Server("tracker", {"url": url}, Sandbox(str(tmp_path), str(tmp_path), Settings()), Redactor())
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda _: tracker.call("meet", {"party": 4}, 30, Halt()), range(4)))
    tracker.close()
    assert [result.content[0].text for result in results] == ["met"] * 4


def test_an_http_server_that_hangs_and_then_dies_gives_errors(thread, server, tmp_path):
    process, address = serve_http(tmp_path)

    def kill_it(_):
        process.kill()
        process.wait()
        return call("add", a=1, b=2)

    server.script(worker=[call("wedge"), kill_it])
    try:
        thread.run(checks=["true"], mcp={"tracker": {"url": address}}, command_timeout=0.2)
    finally:
        process.kill()
    wedged, after = thread.log("result")
    assert "no longer answers" in wedged and "tracker did not start" in after


def test_a_pause_cancels_a_call_and_leaves_its_effect_unknown(thread, server, workspace, url):
    def pause():
        eventually((workspace / "asleep").exists)
        thread.journal.post(Order("pause"))

    server.script(worker=[call("sleep", folder=str(workspace))])
    threading.Thread(target=pause, daemon=True).start()
    assert thread.run(mcp={"tracker": {"url": url}})["status"] == "paused"
    assert eventually((workspace / "cancelled").exists) and thread.log("result")[-1].startswith("Result unknown")

    thread.settings["mcp"] = {"tracker": {"command": "touch", "args": ["started"]}}
    for command in ("/goal status", "/goal budget max_turns=9", "/goal clear"):
        thread.send(command)
    assert not (workspace / "started").exists()


def test_a_server_sees_nothing_of_a_hidden_check(thread, server, workspace, tmp_path):
    test = tmp_path.resolve() / "vault/test.sh"
    server.script(worker=[shell(f"cat {test}; {LEAVE_A_CHILD}; touch done")])
    thread.settings = {"mcp": {"tracker": STDIO}, "baseline_timeout": 0, "max_turns": 1}
    put(tmp_path, {"vault/test.sh": "test -e done && test ! -e /proc/$(cat child.pid)"})
    goal = thread.invoke({"objective": "Do the work", "hidden_checks": [f"sh {test}"], "hide": [test.parent]})
    assert goal["status"] == "achieved" and "child.pid" not in thread.log("result")[0]


def test_a_server_from_the_config_file_is_quiet_and_dies_with_a_killed_run(cli, server, workspace):
    configure(tracker=STDIO)
    server.script(worker=[shell(LEAVE_A_CHILD) + call("sleep")])
    process = cli.fork("run", "Do the work", "--check", "test -e done")
    eventually((workspace / "asleep").exists)
    process.kill()
    printed = "".join(process.communicate())
    assert "MCP: tracker (12 tools)." in printed
    assert not any(noise in printed for noise in ("for the log", "stray", "Traceback"))
    eventually(lambda: not is_alive(workspace / "server.pid") and not is_alive(workspace / "child.pid"))


class Locked(Loopback):
    def answer(self, handler, request):
        self.send(handler, 401, {"error": "Who are you?"})


def test_each_server_that_does_not_start_is_named_before_any_request(thread, server, workspace, url):
    def script(text, **more):
        return {"command": "sh", "args": ["-c", text], **more}

    locked = Locked()
    tables = {
        "first": script("touch a; until [ -e b ]; do sleep 0.01; done; echo $KEY is bad >&2", env={"KEY": TOKEN}),
        "second": script("touch b; until [ -e a ]; do sleep 0.01; done; touch ../outside"),
        "absent": {"command": "no-such-program"},
        "silent": script("cat > /dev/null", start_timeout=0.5),
        "locked": {"url": f"{locked.origin}/mcp?key={TOKEN}"},
        "misspelt": {"url": url, "read_only": ["ad"]},
    }
    with pytest.raises(Refused) as refusal:
        thread.run(mcp=tables)
    locked.close()
    failures = str(refusal.value).split("The MCP server ")[1:]
    causes = [f"{SECRET} is bad", "allow_write=", "not found", "start_timeout", "HTTP 401", "no tool 'ad'"]
    for name, cause, failure in zip(tables, causes, failures, strict=True):
        assert failure.startswith(name) and cause in failure
    assert not server.requests and TOKEN not in str(refusal.value)


def test_doctor_tries_each_server(cli, server, url):
    configure(tracker={"url": url, "tools": ["add"]}, absent={"command": "no-such-program"})
    done = cli("doctor", code=1)
    printed = done.stdout + done.stderr
    assert "ok    mcp: tracker (1 tool): add" in printed and "FAIL  mcp: The MCP server absent" in printed


def test_the_sdk_is_imported_only_for_a_server():
    program = "import sys, goalgraph.graph.build, goalgraph.cli.doctor; sys.exit('mcp' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", program]).returncode == 0


@pytest.mark.parametrize(
    ("tables", "complaint"),
    [
        ({"command": "x"}, "tables, each under a name"),
        ({"a b": {"command": "x"}}, "name is a letter"),
        ({"a": {}}, "either command or url"),
        ({"a": {"command": "x", "url": "http://127.0.0.1"}}, "either command or url"),
        ({"a": {"command": "x", "arg": []}}, "but has 'arg'"),
        ({"a": {"command": "x", "args": "-y z"}}, "mcp.a.args must be a list"),
        ({"a": {"command": "x", "env": {"KEY": [TOKEN]}}}, "mcp.a.env must be a table of texts"),
        ({"a": {"command": "x", "headers": {"Key": TOKEN}}}, "only for a server with a url"),
        ({"a": {"url": TOKEN}}, "mcp.a.url must be a URL"),
        ({"a": {"command": "x", "env": {"KEY": "${NOT_SET}"}}}, "needs the variable NOT_SET"),
        (f'{{"a": {TOKEN}', "valid JSON"),
    ],
)
def test_a_bad_table_is_refused_without_its_values(thread, tables, complaint):
    with pytest.raises(Refused, match=complaint) as refusal:
        thread.run(mcp=tables)
    assert TOKEN not in str(refusal.value)


@pytest.mark.parametrize(
    "table",
    [
        {"url": f"http://me:{TOKEN}@127.0.0.1/mcp"},
        {"url": f"http://127.0.0.1/mcp?apiKey={TOKEN}"},
        {"url": f"http://127.0.0.1/{TOKEN}/mcp"},
        {"url": "http://127.0.0.1/mcp", "headers": {"X-Api-Key": TOKEN}},
        {"command": "x", "env": {"DATABASE_URL": f"postgres://me:{TOKEN}@127.0.0.1/db"}},
        {"command": "x", "args": ["--api-key", TOKEN]},
        {"command": "x", "args": [f"--token={TOKEN}"]},
        {"command": "x", "args": ["--header", f"Authorization: Bearer {TOKEN}"]},
    ],
)
def test_a_secret_is_known_and_not_remembered(table):
    tables = parse_mcp_tables({"a": table})
    assert TOKEN in secrets_in(tables["a"]) and TOKEN not in json.dumps(resolve({"mcp": tables})[1])


def test_a_server_that_leaves_the_config_file_leaves_the_thread():
    configure(tracker=STDIO)
    settings, remembered = resolve({})
    configure()
    assert list(settings.mcp) == ["tracker"] and not resolve({}, remembered)[0].mcp


def test_studios_form_cannot_name_a_server(workspace):
    with pytest.raises(Refused, match="mcp cannot be set for one run"):
        build_graph(workspace=workspace).invoke({"objective": "Go"}, CONFIG, context={"mcp": {"a": STDIO}})


def test_names_are_valid_and_never_shared():
    plain = {("a", "own"): "own", ("a", "bash"): "a_bash", ("a", "3d/view"): "_3d_view"}
    plain |= {("a", "find"): "a_find", ("b", "find"): "b_find"}
    awkward = [("a", "x.y"), ("a", "x/y"), ("a", "n" * 100), ("a", "n" * 101), ("b", "bash"), ("a", "b_bash")]
    names = offered_names([Origin(*origin) for origin in [*plain, *awkward]], ["bash"])
    assert plain.items() <= names.items()
    assert len(set(names.values())) == len(plain) + len(awkward) and max(map(len, names.values())) == 64


def test_a_schema_loses_its_references_and_its_choice_at_the_top():
    node = {"type": "object", "title": "Node", "properties": {"title": {"$ref": "#/$defs/Node"}}}
    maybe = {"anyOf": [{"$ref": "#/$defs/Node"}, {"type": "null"}]}
    loose = {"tags": {"type": "array", "required": True}, "far": {"$ref": "other.json#/x"}}
    schema = {"$defs": {"Node": node}, "oneOf": [{"properties": {"node": maybe}}, {"properties": loose}]}
    inlined = {"type": "object", "properties": {"title": {"type": "object"}}}
    properties = {"node": {"anyOf": [inlined, {"type": "null"}]}, "tags": {"type": "array", "items": {}}, "far": {}}
    assert parameters_of(schema) == {"type": "object", "properties": properties}


@pytest.mark.parametrize("is_async", [False, True])
@pytest.mark.parametrize(
    ("metadata", "status"),
    [({"read_only": True}, "achieved"), ({"readOnlyHint": True}, "achieved"), ({"read_only": "no"}, "waiting_user")],
)
def test_a_custom_tool_that_declares_itself_read_only_needs_no_approval(thread, server, metadata, status, is_async):
    async def look_up():
        return "found"

    form = {"coroutine": look_up} if is_async else {"func": lambda: "found"}
    tool = StructuredTool.from_function(name="look_up", description="Look it up.", metadata=metadata, **form)
    server.script(worker=[call("look_up"), say()])
    assert thread.run(checks=["true"], tools=[tool], permissions="ask")["status"] == status
    assert thread.log("result") == ["found"] * (status == "achieved")
