"""What the page and the chat ask of the service: addressed answers, previews, stopping, following and reviewing."""

import base64
import json
import os
from threading import Event

import pytest
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import Command, interrupt

from goalgraph import Refused, build_graph
from goalgraph.control.orders import read_inbox
from goalgraph.halt import in_background
from goalgraph.redaction import Redactor
from goalgraph.redaction.streams import redacted_so_far
from goalgraph.rules import permissions
from goalgraph.rules.commands import Order
from goalgraph.runtime.step import Step
from goalgraph.service import Service
from tests.conftest import CONFIG, KEY, eventually, is_alive, put
from tests.scripted import Reply, bash, call, failure, met, question, say, tick, unmet, write

SLEEP = "echo $$ > pid.new; mv pid.new pid; exec sleep 600"
UNTIL_GO = "touch begun; until [ -e go ]; do sleep 0.02; done"


def stalled(*pieces):
    """A reply that streams these, and then neither goes on nor ends."""
    chunks = [{"choices": [{"index": 0, "delta": {"content": piece}}]} for piece in pieces]
    return Reply(body=chunks, headers={"Content-Length": 10**6})


def send(text, listener=lambda _: None, **keywords):
    return Service({}).send("t", text, listener, Event(), **keywords)


def asked(thread):
    return thread.journal.view().question


def labels(thread):
    return [option["label"] for option in asked(thread)["options"]]


def test_a_double_click_approves_one_call(thread, server, workspace):
    server.script(worker=[bash("touch first") + bash("touch second") + bash("touch second")])
    thread.run(permissions="ask")
    first = asked(thread)["id"]
    assert thread.state["__interrupt__"][0].value["id"] == first
    thread.send("/goal status")
    clicks = [in_background(lambda: send("approve", question_id=first)) for _ in range(3)]
    assert sorted(type(click.exception()).__name__ for click in clicks) == ["NoneType", "Refused", "Refused"]
    assert (workspace / "first").exists() and not (workspace / "second").exists()

    second, entries = asked(thread)["id"], thread.log("user", "refusal")
    for stale in (
        Command(resume={"question_id": first, "answer": "approve"}),
        Command(resume={"question_id": first, "decisions": [{"type": "approve"}]}),
        {"messages": "approve", "question_id": first},
        {"messages": "yes", "question_id": ""},
    ):
        with pytest.raises(Refused, match="question"):
            thread.invoke(stale)
    thread.send("/goal pause")
    with pytest.raises(Refused, match="stopped"):
        send("approve", question_id=second)
    thread.send("/goal resume")
    assert thread.log("user", "refusal") == [*entries, "/goal pause", "/goal resume"]
    thread.invoke(Command(resume={"question_id": second, "answer": "1"}))
    assert (workspace / "second").exists() and asked(thread)["id"] not in (first, second)


def test_a_stale_answer_is_refused_where_a_crash_left_the_journal_behind(thread, server, workspace):
    server.script(worker=[bash("touch first") + bash("touch second")])
    thread.run(permissions="ask")
    published = thread.journal.published()
    thread.send("approve")
    thread.journal.publish(*published)
    send("approve", question_id=published[1]["id"])
    assert "no longer waiting" in thread.log("refusal")[0] and not (workspace / "second").exists()


def test_a_question_that_was_stored_without_an_id_can_be_addressed(thread, server, monkeypatch):
    server.script(judge=[question()], worker=[say(), write("done")])
    with monkeypatch.context() as earlier_release:
        earlier_release.setattr("goalgraph.runtime.step.Step.park", park_without_an_id)
        thread.run()
    question_id = asked(thread)["id"]
    thread.send("/goal status")
    assert thread.state["__interrupt__"][0].value["id"] == question_id == Service({}).threads()[0][1].question["id"]
    send("2", question_id=question_id)
    assert thread.journal.view().goal["status"] == "achieved"


def park_without_an_id(step, question):
    stored = {name: value for name, value in question.items() if name != "id"}
    step.position = {"at": "parked", "question": stored, "asked_at": 0, "then": step.activity}


def test_a_subgraph_and_a_programs_inbox_refuse_a_stale_answer_too(server, workspace):
    server.script(worker=[bash("touch first") + bash("touch second")])
    parent = StateGraph(MessagesState).add_node("agent", build_graph(permissions="ask", checkpointer=True))
    graph = parent.add_edge(START, "agent").compile(InMemorySaver())
    first = graph.invoke({"messages": "Go"}, CONFIG)["__interrupt__"][0].value["id"]
    for _ in range(2):
        state = graph.invoke(Command(resume={"question_id": first, "answer": "approve"}), CONFIG)
    assert (workspace / "first").exists() and not (workspace / "second").exists()
    second = state["__interrupt__"][0].value["id"]
    send("deny", question_id=second)
    with pytest.raises(Refused, match="no longer waiting"):
        send("approve", question_id=second)


def test_a_tool_may_have_question_ids_of_its_own(thread, server):
    @tool
    def survey() -> str:
        """Ask."""
        return json.dumps(interrupt({"question_id": 7}))

    server.script(worker=[call("survey")])
    thread.settings = {"tools": [survey]}
    thread.send("Go")
    thread.invoke(Command(resume={"question_id": 7, "answer": "Blue"}))
    assert thread.log("result") == ['{"question_id": 7, "answer": "Blue"}']


def test_a_deleted_thread_is_not_made_anew(thread):
    thread.run(checks=["true"])
    Service({}).delete(thread.journal)
    with pytest.raises(Refused, match="deleted"):
        send("One more thing", must_exist=True)
    assert not Service({}).threads()


def test_approvals_show_what_would_happen(thread, server, workspace):
    @tool
    def deploy(target: str) -> str:
        """Deploy."""
        return "ok"

    put(workspace, {"a.py": f"one\ntwo\nkey = '{KEY}'\n"})
    edit = call("edit", path="a.py", old="two", new="2\n```")
    miss = call("edit", path="a.py", old="absent", new="x")
    server.script(worker=[edit + bash("echo 'a'\nls", timeout=5) + miss + call("deploy", target="é")])
    thread.settings = {"permissions": "ask", "tools": [deploy]}
    thread.send("Go")
    preview = asked(thread)["preview"]
    assert (preview["kind"], preview["path"]) == ("diff", "a.py") and KEY not in json.dumps(asked(thread))
    assert preview["text"].startswith("--- a/a.py\n+++ b/a.py\n@@ -1,3 +1,4 @@\n one\n-two\n+2\n+```\n key = ")
    assert f"````diff\n{preview['text']}````" in asked(thread)["question"]
    thread.send("deny")
    assert asked(thread)["preview"] == {"kind": "command", "text": "echo 'a'\nls", "note": "With timeout=5."}
    assert labels(thread) == ["approve", "deny"]
    thread.send("deny")
    assert asked(thread)["preview"]["kind"] == "arguments" and "no diff" in asked(thread)["preview"]["note"]
    thread.send("deny")
    assert asked(thread)["preview"]["text"] == '{\n  "target": "é"\n}'
    server.script(worker=[call("deploy", target="b") + bash("deploy")])
    thread.send("always")
    assert asked(thread)["preview"]["text"] == "deploy"


def test_always_allows_the_rule_that_it_shows_for_this_thread(thread, server, workspace):
    server.script(worker=[write("a*") + bash("rm -f x") + write("a*") + bash("rm -f x 2>&1") + bash("rm -f x y")])
    thread.run(permissions="ask")
    assert labels(thread) == ["approve", "deny", "always"]
    assert asked(thread)["options"][2]["description"].endswith("file:a*")
    thread.send("3")
    thread.send("always")
    assert asked(thread)["preview"]["text"] == "rm -f x y"
    server.script(worker=[write("ab")])
    thread.send("deny")
    assert asked(thread)["preview"]["path"] == "ab"
    server.script(worker=[bash("rm -f x")])
    assert Service({"permissions": "ask"}).run("other", {"objective": "Go"}).question


@pytest.mark.parametrize(
    ("command", "rule", "not_allowed"),
    [
        ("pytest -q tests/test_a.py 2>&1", "plain:pytest", "pytest-evil"),
        ("python -m pytest -x", "plain:python -m pytest", "python -m pip install x"),
        *(("pytest -xvs -k 'a or b'", "plain:pytest", f"pytest {it}") for it in ("--basetemp=src", "-qpx", "@file")),
        *(("git diff HEAD -- a", "plain:git diff", f"git diff {it}") for it in ("--output=a", "'--ext-diff'", "*")),
        ("go test -v ./...", "plain:go test", "go test -exec rm"),
        ("npm test", "plain:npm test", "npm test --script-shell=./x"),
        ("cargo test -q", "plain:cargo test", "cargo test --config build.rustc-wrapper=x"),
        ("git log --output=a", "exact:git log --output=a", "git log --output=b"),
        *(("ls -l", "ls", it) for it in ("ls\n2>&1 rm a", "ls\r/program")),
        ("echo 'a b'", "exact:echo 'a b'", "echo 'a 2>&1 b'"),
        ("git status --short", "git status", "git push"),
        ("git commit -m 'a b'", "exact:git commit -m 'a b'", "git commit -m 'a b' --amend"),
        ("rm '*.log'", "exact:rm '*.log'", "rm *.log"),
        ("rm *.log", "exact:rm *.log", "rm a.log"),
        ("sudo ls", "exact:sudo ls", "sudo ls /root"),
        ("A=1 pytest", "exact:A=1 pytest", "A=1 pytest; rm x"),
        *((it, None, it) for it in ("ls; ls", "ls &", "ls | wc", "ls > a", "ls $(id)", "ls\nrm a", "ls 'a", " ")),
    ],
)
def test_the_rule_for_a_command_is_narrow(command, rule, not_allowed):
    assert permissions.rule_for_command(command) == rule
    assert permissions.allows_command([rule or "x"], command) == bool(rule)
    assert not permissions.allows_command([rule or "x"], not_allowed)


@pytest.mark.parametrize(("path", "other"), [("a.py", "b/a.py"), ("[ab].py", "a.py"), ("!a?", "!ab"), ("a", "a/b")])
def test_the_rule_for_a_write_is_for_that_file(path, other):
    rules = [permissions.rule_for_write(path)]
    assert permissions.allows_write(rules, path) and not permissions.allows_write(rules, other)
    assert not permissions.allows_command(["write:*"], "write:/../program")


def test_a_fork_does_not_inherit_what_was_always_allowed(thread, server):
    server.script(worker=[bash("touch a"), say(), bash("touch a")])
    thread.settings = {"permissions": "ask"}
    thread.send("Go")
    thread.send("always")
    graph, fork = build_graph(permissions="ask"), {"configurable": {"thread_id": "fork"}}
    graph.update_state(fork, graph.get_state(CONFIG).values, as_node="intake")
    assert graph.invoke({"messages": "Again"}, fork)["__interrupt__"][0].value["preview"]["text"] == "touch a"
    assert thread.journal.allowed.read() == ["exact:touch a"]


def test_an_approval_holds_only_for_the_file_as_it_was_shown(thread, server, workspace):
    put(workspace, {"a": "x\n", "b": "x\nx\n"})
    (link := workspace / "link").symlink_to("a")
    edit = call("edit", path="link", old="x", new="y", replace_all=True)
    server.script(worker=[edit + edit])
    thread.settings = {"permissions": "ask"}
    thread.send("Go")
    put(workspace, {"a": "x\nx\n"})
    thread.send("approve")
    assert asked(thread)["preview"]["text"].endswith("+y\n+y\n")
    link.unlink()
    link.symlink_to("b")
    thread.send("approve")
    assert asked(thread)["preview"]["path"] == "b" and not thread.log("result")
    put(workspace, {"b": "x\n"})
    thread.send("deny")
    thread.send("approve")
    assert "denied" in thread.log("result")[0] and (workspace / "b").read_text() == "y\n"


def test_a_preview_hides_nothing_that_the_model_wrote(thread, server):
    command = "echo ://a:;reboot;@b \u200b\r\nls"
    server.script(worker=[bash(command) + write("run.sh", command)])
    thread.settings = {"permissions": "ask"}
    thread.send("Go")
    assert "echo ://a:;reboot;@b ‹U+200B›‹U+000D›\nls" in asked(thread)["question"]
    thread.send("deny")
    assert "+echo ://a:;reboot;@b ‹U+200B›\n+ls" in asked(thread)["question"]


def test_a_yes_that_arrives_as_the_thread_parks_approves_nothing(thread, server, workspace, monkeypatch):
    def park_as_the_user_speaks(step, *question, park=Step.park):
        park(step, *question)
        step.run.journal.post(Order("say", "yes"), question_id="")
        read_inbox(step)

    monkeypatch.setattr(Step, "park", park_as_the_user_speaks)
    server.script(worker=[bash("touch unseen")])
    thread.settings = {"permissions": "ask"}
    thread.send("Go")
    assert not (workspace / "unseen").exists() and asked(thread)["kind"] == "call"


def test_a_mistyped_command_starts_no_goal(thread):
    thread.send("/goal stauts")
    assert "/goal status" in thread.reply and not thread.journal.view().goal


def test_always_is_not_offered_while_an_effect_is_unknown(thread, server, workspace, cli):
    server.script(worker=[bash(SLEEP), bash("touch a")])
    process = cli.start_goal()
    eventually((workspace / "pid").exists)
    eventually(lambda: not Service({}).live(thread.journal)["doing"])
    thread.journal.live.write({"text": "Last words", "doing": ""})
    process.kill()
    process.wait()
    assert Service({}).live(thread.journal)["text"] == ""
    thread.send("/goal resume")
    assert labels(thread) == ["approve", "deny", "resolved"]
    assert "run the waiting call now" in asked(thread)["options"][2]["description"]


def test_stop_ends_any_run(thread, server, workspace, cli):
    def stop(text, how):
        shared = Event()
        run = in_background(lambda: Service({}).send("t", text, lambda _: None, shared))
        eventually((workspace / "pid").exists)
        how()
        run.result(30)
        assert not is_alive(workspace / "pid") and not shared.is_set()
        (workspace / "pid").unlink()
        return thread.journal.view().goal["status"]

    thread.run(checks=[f"if [ -e slow ]; then {SLEEP}; fi"])
    (workspace / "slow").touch()
    server.script(worker=[bash(SLEEP), bash(SLEEP), say("Not cancelled."), bash(SLEEP)])
    assert stop("One more thing", lambda: Service({}).stop(thread.journal)) == "achieved"
    assert stop("And another", lambda: cli("pause", "t")) == "achieved"
    assert stop("/goal verify", lambda: send("/goal pause")) == "achieved"
    assert ["cancelled" in text for text in thread.log("broken")] == [True] * 3
    assert Service({}).stop(thread.journal).goal["status"] == "achieved"
    thread.send("Still there?")
    assert thread.reply == "Not cancelled."
    assert stop("/goal Sleep on", lambda: Service({}).stop(thread.journal)) == "paused"


def test_checks_looks_and_waiting_messages_are_seen_as_they_happen(thread, server, workspace):
    service = Service({})
    server.script(judge=[call("list", path="."), call("search_calls", pattern="checking|judge:"), met(tick(2, "."))])
    run = in_background(lambda: thread.run(checks=[UNTIL_GO], criteria=["Tidy"], baseline_timeout=0))
    eventually((workspace / "begun").exists)
    eventually(lambda: service.live(thread.journal)["doing"] == f"checking: {UNTIL_GO}")
    thread.journal.post(Order("say", "Mind the cat"))
    [waiting] = service.waiting_messages(thread.journal)
    (workspace / "go").touch()
    assert run.result(30)["status"] == "achieved" and not service.waiting_messages(thread.journal)
    assert thread.journal.transcript.get(waiting["id"])["at"] >= waiting["at"] - 0.001
    assert thread.log("judge_look")[0] == "judge: list ." and thread.log("check_run")
    assert server.requests["judge"][-1].results[-1].startswith("No matches.")


def test_a_picture_is_stored_once(thread, use, workspace, tmp_path):
    pixel = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAIAAACQd1PeAAAADElEQVR4nGP4z8AAAAMBAQDJ/pLvAAAAAElFTkSuQmCC"
    put(workspace, {"a.png": base64.b64decode(pixel), "b.png": base64.b64decode(pixel)})
    use(call("read", path="a.png"), call("read", path="b.png"))
    first, _ = (entry for entry in thread.journal.transcript.after() if entry.get("pictures"))
    assert Service({}).picture(thread.journal, first["id"], 0) == (base64.b64decode(pixel), "image/png")
    assert len(list(tmp_path.glob("home/threads/*/pictures/*"))) == 1
    with pytest.raises(Refused):
        Service({}).picture(thread.journal, first["id"], 1)


def test_a_turns_diff_holds_only_that_turn(thread, server, workspace):
    server.script(worker=[write("a"), say(), call("list"), say(), write("b"), say()])
    server.script(judge=[unmet(), unmet(), question()])
    goal, service = thread.run(), Service({})

    def files(turn):
        patch = service.diff(thread.journal, thread.journal.view().goal, turn=turn).decode()
        return [line.rpartition("/")[2] for line in patch.splitlines() if line.startswith("diff")]

    assert [files(turn) for turn in (1, 2, 3, 4, None)] == [["a"], [], ["b"], [], ["a", "b"]]
    service.roll_back(thread.journal, goal, "1")
    server.script(worker=[write("done")])
    thread.send("1")
    assert [files(turn) for turn in (3, 4)] == [["b"], ["done"]]
    with pytest.raises(Refused, match="no turn 9"):
        files(9)


def test_globs_are_tried_before_the_start(workspace):
    put(workspace, {"tests/a.py": "", ".gitignore": "*.db\n", "x.db": ""})
    globs = ["tests/", "test/", "*.db", str(workspace / "tests"), "a, b", "!none"]
    assert Service({}).unmatched_globs(str(workspace), globs) == ["test/", "a, b"]
    for folder, glob, cause in (("absent", "a", "does not exist"), (".", "../x", "outside")):
        with pytest.raises(Refused, match=cause):
            Service({}).unmatched_globs(folder, [glob])


def test_a_model_is_tried_and_changed(thread, server, monkeypatch):
    service = Service({})
    server.script(summary=[failure(404, "No such model.")], worker=[failure(401, "Bad key."), write("done")])
    with pytest.raises(Refused, match="No such model"):
        service.try_model("typo")
    service.try_model(None)
    assert thread.run(model="first")["stop_cause"] == "provider"
    for model, role, cause in (("anthropic:x", "model", "no key"), (" ", "model", "name"), ("x", "cook", "no role")):
        with pytest.raises(Refused, match=cause):
            service.set_model(thread.journal, model, role)
    service.set_model(thread.journal, "second")
    assert service.models_of(thread.journal)["judge_model"] == "second"
    send("/goal resume")
    assert server.requests["worker"][-1].model == "second"


def test_a_reply_is_seen_as_it_streams_until_it_is_abandoned(thread, server):
    service, events = Service({}), []
    server.script(worker=[say("A first try. " * 20).but(drop=True), stalled("The key is ", KEY[:9], KEY[9:20])])
    run = in_background(lambda: send("Go", events.append))
    journal = eventually(lambda: service.lookup("t"))
    eventually(lambda: service.live(journal)["text"] == "The key is ")
    service.stop(journal)
    run.result(30)
    assert service.live(journal)["text"] == "" and not thread.log("assistant")
    assert [event["type"] for event in events if event["type"].startswith("text")][-5:] == [
        *("text_reset", "text", "text", "text", "text_reset")
    ]


@pytest.mark.parametrize("secret", ["correct horse battery staple", "ghp_" + "a1" * 18, "AKIA" + "QWERTYUI" * 2])
def test_no_part_of_a_streamed_secret_is_shown(secret):
    redact, text = Redactor(["correct horse battery staple"]), f"It is {secret} here."
    shown = [redacted_so_far(text[:end], redact) for end in range(len(text) + 1)]
    assert not any(secret[:4] in it for it in shown) and shown[-1] == redact(text) != text


def test_a_thread_keeps_its_environment_and_resume_corrects_it(thread, server, workspace, monkeypatch, tmp_path):
    usual = "/usr/bin:/bin"

    def enter_shell(*folders, **variables):
        monkeypatch.setenv("PATH", os.pathsep.join([*folders, usual]))
        for name in ("VIRTUAL_ENV", "CC", "MY_TOKEN"):
            monkeypatch.setenv(name, variables[name]) if name in variables else monkeypatch.delenv(name, raising=False)

    def seen_after(act):
        server.script(worker=[bash('echo "$PATH|${VIRTUAL_ENV-none}|${CC-none}" > seen')])
        (workspace / "seen").unlink(missing_ok=True)
        act()
        return (workspace / "seen").read_text().strip().replace(usual, "…")

    enter_shell("/one/bin", VIRTUAL_ENV="/one", MY_TOKEN="a-secret-0123456789")
    assert seen_after(thread.run) == "/one/bin:…|/one|none"
    enter_shell("/server/bin", VIRTUAL_ENV="/server", CC="clang")
    assert seen_after(lambda: send("Go on")) == "/one/bin:…|/one|none"
    served = Service({}).with_threads_own_settings()
    assert seen_after(lambda: served.run("t", {"messages": "/goal resume"})) == "/one/bin:…|/one|none"
    assert os.environ["VIRTUAL_ENV"] == "/server"
    enter_shell("/tools")
    assert seen_after(lambda: thread.send("/goal resume")) == "/one/bin:/tools:…|/one|none"
    enter_shell("/two/bin", VIRTUAL_ENV="/two")
    assert seen_after(lambda: thread.send("/goal resume")) == "/two/bin:/tools:…|/two|none"
    assert "The thread's environment is updated from this shell: PATH, VIRTUAL_ENV." in thread.log("notice")
    [stored] = tmp_path.glob("home/threads/*/environment.json")
    assert "a-secret" not in stored.read_text()
