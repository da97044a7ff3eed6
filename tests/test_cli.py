import json
import os
import subprocess

import pytest

from goalgraph import Refused, build_graph
from goalgraph.service import Service
from tests.conftest import BIN, eventually, put
from tests.scripted import Loopback, bash, call, failure, met, question, say, spec, tick, write

ESCAPE = "\x1b]0;owned\x07\x1b[2J"


def test_a_goal_from_start_to_report(cli, server, workspace, monkeypatch):
    server.script(
        refiner=[spec("The notes are clear")],
        worker=[write("notes.md", "Clear.\n"), say("Which name?"), bash("touch done")],
        judge=[question(), call("read", path="notes.md"), met(tick(2, "notes.md"))],
    )
    parked = cli(
        "run", "Write notes --max-turns=3", "--check", "test -e done", "--model", "flagged", "--max-time", "2h", code=3
    )
    for shown in (
        "Limits: max_time=2h",
        "--max-turns is inside the goal's text",
        "Turn 1",
        "→ write notes.md",
        "The spec.",
    ):
        assert shown in parked.stderr
    assert "1. First" in parked.stdout and "goalgraph answer" in parked.stdout
    assert "waiting_user" in cli("list").stdout and "open 2. The notes are clear" in cli("status").stdout

    monkeypatch.delenv("OPENAI_BASE_URL")
    finished = cli("answer", "First", "--json")
    assert json.loads(finished.stdout)["status"] == "achieved" and "✓ 2. The notes are clear" in finished.stderr
    assert server.requests["worker"][-1].body["model"] == "flagged"
    assert "Which name?" in cli("log").stdout and "1  achieved  2/2" in cli("history").stdout
    report = cli("report").stdout
    for part in (
        "**2 of 2 items proven.**",
        "- [x] **2.** The notes are clear",
        "the judge read `notes.md`",
        "| judge | 3 |",
    ):
        assert part in report


@pytest.mark.parametrize(
    ("worker", "flags", "code", "advice"),
    [
        ([], [], 1, "goalgraph resume t"),
        ([failure(401, "Bad key")], [], 1, "Bad key"),
        ([], ["--max-turns", "1"], 4, "goalgraph budget t max_turns="),
        ([write("done")], ["--max-turns", "1"], 0, "goalgraph report t"),
    ],
)
def test_each_end_has_its_exit_code_and_next_command(cli, server, worker, flags, code, advice):
    server.script(worker=worker)
    assert advice in cli("run", "Go", "--check", "test -e done", "--thread", "t", *flags, code=code).stdout


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["run", "x" * 100_001], "100 kB"),
        (["run", "Go", "-C", "/no/such/folder"], "does not exist"),
        (["run", "Go", "--max-turns", "-1"], "max_turns must be"),
        (["run", "Go", "--judge-when", "later"], "every_turn or on_claim"),
        (["run", "Go", "--frobnicate"], "No such option"),
        (["run", "Go", "--base-url", "http://127.0.0.1:PORT/v1"], "must be a URL"),
        (["run", "Go", "--allow-write", "/no/such/folder"], "Create it first"),
        (["run"], "Missing argument"),
        (["status", "nope"], "no thread 'nope'"),
        (["pause"], "No thread works in"),
        (["list", "--database", "mysql://x"], "postgresql://"),
    ],
)
def test_a_mistake_gets_one_line_and_exit_2(cli, server, arguments, cause):
    result = cli(*arguments, code=2)
    assert cause in result.stderr and result.stderr.count("\n") == 1 and not result.stdout and not server.requests


@pytest.mark.parametrize("flags", [[], ["--model", "gpt-5"]])
def test_without_a_key_or_a_model_one_message_says_how_to_get_going(cli, flags):
    complaint = cli("run", "Go", *flags, code=2).stderr
    assert "OPENAI_API_KEY" in complaint and complaint.count("\n") == 1
    assert "No threads yet" in cli("list").stdout


def test_bad_commands_on_a_thread(cli, thread):
    thread.run()
    for arguments, cause in [
        (["budget", "t", "max_speed=3"], "Unknown limit"),
        (["budget", "t", "max_turns=lots"], "max_turns must be"),
        (["waive", "t", "9"], "no item 9"),
        (["say", "t"], "Give [THREAD] TEXT"),
    ]:
        assert cause in cli(*arguments, code=2).stderr


def test_resume_with_a_limit_raises_the_budget(cli, thread, server):
    thread.run(max_turns=1)
    server.script(worker=[write("done")])
    assert "`price`" in cli("resume", "--max-turns", "5", "--max-cost", "1", code=2).stderr
    assert len(server.requests["worker"]) == 1
    goal = cli.json("resume", "--max-turns", "5", "--max-cost", "1", "--price", "1,2")
    assert (goal["max_turns"], goal["max_cost"]) == (5, 1)


def test_terminal_escapes_and_markup_stay_text(cli, thread, server):
    markup = "<img src=x> [a](b) `c`"
    server.script(worker=[write(f"done{ESCAPE}") + bash(f"echo '{ESCAPE}'"), say(ESCAPE)], judge=[met(reason=markup)])
    shown = [cli("run", f"{ESCAPE} {markup}", "--check", "true"), *map(cli, ("status", "list", "log", "report"))]
    for result in shown:
        assert "\x1b" not in result.stdout + result.stderr and "x1b" in result.stdout + result.stderr
    assert r"\<img src=x\> \[a\](b) \`c\`" in shown[-1].stdout and "<img src=x>" not in shown[-1].stdout


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_keyword_beats_a_variable_which_beats_the_config_file(tmp_path, monkeypatch, encoding):
    config = (
        'model = "é"\r\njudge-model = "file"\r\nrefine_model = "file"\r\nmax_time = "2h"\r\nallow = ["git status"]\r\n'
    )
    put(tmp_path, {"config/config.toml": config.encode(encoding)})
    monkeypatch.setenv("GOALGRAPH_JUDGE_MODEL", "variable")
    monkeypatch.setenv("GOALGRAPH_REFINE_MODEL", "variable")
    settings = Service({"refine_model": "keyword"}).settings
    assert (settings.model, settings.judge_model, settings.refine_model) == ("é", "variable", "keyword")
    assert (settings.max_time, settings.allow) == (7200, ("git status",))


@pytest.mark.parametrize(("config", "cause"), [("modle = 'a'", "Did you mean model"), ("model =", "as TOML")])
def test_a_bad_config_file_is_named(tmp_path, config, cause):
    put(tmp_path, {"config/config.toml": config})
    with pytest.raises(Refused, match=cause):
        Service({})


def test_status_does_not_import_langgraph(thread):
    thread.run(checks=["true"])
    environment = os.environ | {"PYTHONPROFILEIMPORTTIME": "1"}
    imports = subprocess.run([BIN / "goalgraph", "status"], env=environment, capture_output=True, text=True).stderr
    assert "goalgraph.service" in imports and "langgraph" not in imports and "pydantic" not in imports


def test_detach_and_watch(cli, server, workspace):
    server.script(worker=[bash("until [ -e go ]; do sleep 0.05; done; touch done")])
    assert "`price`" in cli("run", "Go", "--detach", "--max-cost", "1", code=2).stderr
    thread_id = cli("run", "Go", "--check", "test -e done", "--detach", afresh=True).stdout.strip()
    watcher = cli.start("watch", thread_id)
    eventually(lambda: "→ bash" in watcher.stderr.readline())
    (workspace / "go").touch()
    assert "achieved" in watcher.communicate(timeout=30)[0] and watcher.returncode == 0


class Webhook(Loopback):
    status = 200

    def __init__(self):
        super().__init__()
        self.messages = []

    def answer(self, handler, request):
        self.messages.append(request.body["message"])
        self.send(handler, self.status, {})


def test_each_park_and_stop_is_notified_once_and_a_failure_does_no_harm(thread, server, tmp_path):
    hook = Webhook()
    server.script(judge=[question()], worker=[say(), write("done")])
    thread.run(notify=[hook.origin.replace("http", "json") + "/secret-path"])
    thread.send("/goal resume")
    [parked] = hook.messages
    assert "Which one?" in parked and "goalgraph answer t" in parked
    hook.status = 500
    assert thread.send("First")["status"] == "achieved"
    hook.close()
    assert len(hook.messages) == 2 and "could not be sent" in thread.log("notice")[-1]
    assert "secret-path" not in json.dumps(thread.journal.details)


def test_doctor_tries_each_part_and_says_how_to_fix_it(cli, server):
    server.script(worker=[call("read", path="notes.txt"), say("I have no tools")])
    assert [line.split()[:2] for line in cli("doctor").stdout.splitlines()] == [
        ["ok", f"{part}:"] for part in ("storage", "git", "sandbox", "search", "model")
    ]
    assert "support tool calls" in cli("doctor", code=1).stdout


def test_a_config_file_that_is_named_must_exist(cli, monkeypatch):
    monkeypatch.setenv("GOALGRAPH_CONFIG", "/no/such.toml")
    assert "/no/such.toml, which does not exist" in cli("list", code=2).stderr


def test_a_failing_checks_last_line_is_shown_and_a_subfolder_finds_its_thread(cli, server, workspace):
    check = "echo first; echo No module named $((6 * 7)); false"
    assert "exited 1. No module named 42" in cli("run", "Go", "--check", check, code=1).stderr
    (workspace / "sub").mkdir()
    assert "exited 1. No module named 42" in cli("status", cwd=workspace / "sub").stdout


def test_another_repository_inside_the_workspace_has_no_default_thread(cli, thread, workspace):
    thread.run(checks=["true"])
    put(workspace, {"other/.git/HEAD": "", "sub/a": ""})
    assert "No thread works in" in cli("rollback", "0", cwd=workspace / "other", code=2).stderr
    assert "No thread works in" in cli("status", "-C", "sub", code=2).stderr


def test_the_thread_must_be_named_while_an_older_one_runs_here(cli, thread, server, workspace):
    server.script(worker=[bash("touch begun; sleep 600")])
    cli.start_goal(thread="older")
    eventually((workspace / "begun").exists)
    thread.run(checks=["true"])
    assert "but older is running" in cli("clear", code=2).stderr


def test_a_folder_or_thread_whose_name_is_not_text_is_refused(cli, server, workspace):
    (folder := workspace / os.fsdecode(b"b\xff")).mkdir()
    assert "No thread works in" in cli("status", cwd=folder, code=2).stderr
    assert "not valid UTF-8" in cli("run", "Go", cwd=folder, code=2).stderr
    assert "printable text" in cli("run", "Go", "--thread", folder.name, code=2).stderr


def test_a_thread_whose_checkpoints_were_deleted_is_not_run_afresh(cli, thread, server):
    server.script(judge=[question()])
    thread.run()
    build_graph().checkpointer.delete_thread("t")
    assert "goalgraph delete t" in cli("answer", "t", "First", code=2).stderr
    assert len(server.requests["worker"]) == 1


def test_watch_shows_what_follows_a_refusal_and_fails_no_waived_item(cli, thread, server):
    thread.run()
    thread.send("/goal waive 9")
    thread.send("/goal waive 1")
    progress = cli("watch", "t", code=1).stderr
    assert "Waived 1." in progress and "✗" not in progress
