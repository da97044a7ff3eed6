import gc
import json
import resource
import shutil
import sqlite3
from concurrent.futures import ThreadPoolExecutor

import psutil
import psycopg
import pytest
from langgraph.types import Command

from goalgraph import StorageError, build_graph
from goalgraph.halt import in_background
from goalgraph.rules.commands import Order
from goalgraph.service import Service
from tests import nights
from tests.conftest import CONFIG, ROOT, eventually, is_alive
from tests.scripted import bash, forever, question, say, write


def test_state_is_readable_by_its_owner_only(thread, tmp_path):
    thread.run(checks=["true"])
    assert [(tmp_path / "home" / name).stat().st_mode & 0o077 for name in (".", "goalgraph.db", "threads")] == [0] * 3


def test_a_newer_format_is_refused(either_database, cli):
    Service({}).database.execute("UPDATE journal_format SET version = 99")
    assert "storage format 99" in cli("list", code=1).stderr


def test_a_damaged_database_is_named_and_left_alone(cli, tmp_path):
    (tmp_path / "home").mkdir()
    (database := tmp_path / "home/goalgraph.db").write_bytes(b"not a database" * 1000)
    assert f"Cannot use {database}" in cli("list", code=1).stderr
    assert database.read_bytes() == b"not a database" * 1000


def fill_at_a_megabyte():
    resource.setrlimit(resource.RLIMIT_FSIZE, (1_000_000, 1_000_000))


def test_a_full_disk_under_detach_shows_in_status(cli, server):
    server.script(worker=forever(bash("head -c 5000 /dev/urandom | base64")))
    cli("run", "Go", "--thread", "t", "--detach", code=None, preexec_fn=fill_at_a_megabyte)
    eventually(lambda: not Service({}).find("t").is_running())
    assert "Is the disk full?" in cli("status", "t").stdout
    assert cli.json("status", "t")["stop_cause"] == "storage"


def test_a_full_disk_gives_a_clear_error_and_the_goal_goes_on_later(cli, server, tmp_path):
    server.script(worker=forever(bash("head -c 5000 /dev/urandom | base64")))
    flags = ["--check", "test -e done", "--thread", "t", "--on-unknown", "notify", "--quiet"]
    assert "Cannot use" in cli("run", "Go", *flags, code=1, preexec_fn=fill_at_a_megabyte).stderr
    assert sqlite3.connect(tmp_path / "home/goalgraph.db").execute("PRAGMA integrity_check").fetchall() == [("ok",)]
    server.script(worker=[write("done")])
    assert cli.json("resume", "t")["status"] == "achieved"


def test_twenty_processes_share_one_database_under_status_and_pause(cli, server):
    server.script(worker=forever(bash("date +%N").but(delay=0.1)))
    processes = [cli.start_goal("--sandbox", "off", "--refine", "off", thread=f"t{number}") for number in range(20)]
    service = Service({})
    eventually(lambda: sum(bool(view.goal and view.goal["running"]) for _, view in service.threads()) == 20, 180)
    with ThreadPoolExecutor(4) as pool:
        assert all(goal["running"] for goal in pool.map(lambda n: cli.json("status", f"t{n}"), range(4)))
        list(pool.map(lambda number: cli("pause", f"t{number}"), range(20)))
    for process in processes:
        out, err = process.communicate(timeout=60)
        assert (process.returncode, json.loads(out)["status"]) == (5, "paused"), err


def test_commands_reach_a_run_on_postgres(postgres, thread, server, cli, tmp_path):
    server.script(worker=[bash("printf 'nul\\0'"), bash("sleep 600"), write("done")])
    run = in_background(thread.run)
    eventually(lambda: len(server.requests["worker"]) == 2)
    assert cli.json("status", "t")["running"]
    assert Service({}).control(thread.journal, Order("pause")).goal["status"] == run.result(30)["status"] == "paused"
    assert thread.send("/goal resume")["status"] == "achieved" and thread.log("result")[0] == "nul\0"
    Service({}).delete(thread.journal)
    assert cli.json("list") == [] and not (tmp_path / "home/goalgraph.db").exists()


def test_a_run_that_loses_postgres_stops_its_command_and_can_go_on(postgres, thread, server, workspace):
    server.script(worker=[bash("echo $$ > pid.new; mv pid.new pid; exec sleep 600"), write("done")])
    run = in_background(lambda: thread.run(on_unknown="notify"))
    eventually((workspace / "pid").exists)
    with psycopg.connect(postgres) as connection:
        others = "datname = current_database() AND pid != pg_backend_pid()"
        connection.execute(f"SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE {others}")
    with pytest.raises(StorageError):
        run.result(30)
    assert not is_alive(workspace / "pid")
    assert thread.send("/goal resume")["status"] == "achieved"


@pytest.mark.parametrize("archive", sorted(ROOT.glob("tests/stored/format-?.tar.gz")), ids=lambda path: path.name)
def test_a_thread_stored_by_a_release_opens_whole_and_goes_on(archive, thread, server, workspace, tmp_path):
    """Each archive is a `home` in which thread `t` is parked on a question after a turn that wrote `draft`."""
    shutil.unpack_archive(archive, tmp_path / "home", filter="data")
    Service({}).database.execute("UPDATE journal_threads SET workspace = ?", str(workspace))
    (workspace / "draft").write_text("x")
    assert thread.journal.view().question["question"] == "Which one?" and thread.log("result") == ["Wrote draft."]
    server.script(worker=[write("done")])
    goal = thread.send("First")
    assert (goal["status"], goal["turns_used"], goal["usage"]["requests"]) == ("achieved", 2, 7)
    assert server.requests["worker"][0].results == ["Wrote draft."]
    assert Service({}).roll_back(thread.journal, goal, "0").removed == ["done", "draft"]


STATES = {
    "parked": ("waiting_user", [Command(resume="First")]),
    "approval": ("waiting_user", [Command(resume={"decisions": [{"type": "approve"}]})]),
    "review": ("waiting_user", [{"messages": "approve"}]),
    "capped": ("capped", [{"messages": "/goal budget max_turns=0"}, {"messages": "/goal resume"}]),
    "achieved": ("achieved", [{"messages": "/goal verify"}]),
    "crashed-in-a-command": ("active", [None, Command(resume="resolved")]),
    "crashed-in-a-request": ("active", [{"messages": "/goal resume"}]),
    "crashed-in-a-judgment": ("active", [None]),
    "crashed-asleep": ("active", [None]),
}


@pytest.mark.parametrize("name", STATES)
@pytest.mark.parametrize("archive", sorted(ROOT.glob("tests/stored/*-states.tar.gz")), ids=lambda path: path.name)
def test_a_thread_stored_by_a_release_goes_on_from_any_state(archive, name, server, workspace, tmp_path):
    """Each archive is a `home` with a thread in each of these states. All but `review` have written `draft`."""
    shutil.unpack_archive(archive, tmp_path / "home", filter="data")
    service, (status, inputs) = Service({}), STATES[name]
    service.database.execute("UPDATE journal_threads SET workspace = ?", str(workspace))
    (workspace / "draft").write_text("x")
    before = service.find(name).view().goal
    server.script(worker=[] if name == "approval" else [write("done")])
    for given in inputs:
        goal = build_graph().invoke(given, {"configurable": {"thread_id": name}})["goal"]
    assert (before["status"], goal["status"], goal["id"], goal["spec"]) == (
        status,
        "achieved",
        before["id"],
        "The spec.",
    )
    assert goal["usage"]["requests"] >= before["usage"]["requests"] > 0
    assert name in ("review", "achieved") or server.requests["worker"][0].results[0] == "Wrote draft."
    if name in ("parked", "capped", "achieved", "crashed-in-a-judgment"):
        assert "draft" in service.roll_back(service.find(name), goal, "0").removed


def test_a_field_that_a_stored_thread_lacks_gets_its_default(thread, server):
    server.script(judge=[question()], worker=[say(), write("done")])
    thread.run()
    values = build_graph().get_state(CONFIG).values
    older = {name: value for name, value in values["thread"].items() if name not in ("judged_plan", "summary")}
    build_graph().update_state(CONFIG, {"thread": older}, "intake")
    record = {name: value for name, value in values["goal"].items() if name not in ("decisions", "unknown_effects")}
    thread.journal.keep(record)
    assert thread.journal.view().goal["decisions"] == [] and thread.send("First")["status"] == "achieved"


def test_databases_that_nobody_uses_are_closed(tmp_path):
    for number in range(40):
        Service({"home": tmp_path / f"home-{number}"})
    gc.collect()
    open_files = [file.path for file in psutil.Process().open_files() if file.path.startswith(str(tmp_path.resolve()))]
    assert 0 < sum(path.endswith("goalgraph.db") for path in open_files) <= 16


@pytest.mark.parametrize("archive", sorted(ROOT.glob("tests/stored/*-night.tar.gz")), ids=lambda path: path.name)
def test_a_batch_stored_by_a_release_goes_on_and_is_applied(archive, cli, server, tmp_path):
    """Each archive has a repository, its worktrees, and a `home` in which a batch's last goal waits for an answer."""
    shutil.unpack_archive(archive, tmp_path, filter="data")
    for table, column in [("threads", "workspace"), ("threads", "details"), ("groups", "record")]:
        moving = f"UPDATE journal_{table} SET {column} = REPLACE({column}, '/tmp/sample', ?)"
        Service({}).database.execute(moving, str(tmp_path.resolve()))
    for pointer in [*tmp_path.glob("home-worktrees/*/.git"), *tmp_path.glob("work/.git/worktrees/*/gitdir")]:
        pointer.write_text(pointer.read_text().replace("/tmp/sample", str(tmp_path.resolve())))
    server.script(worker=nights.worker, judge=nights.judge)
    goals = cli.json("answer", "First", "-C", tmp_path / "work")["goals"]
    assert [attempt["value"] for attempt in goals["number"]["metric"]["tries"]] == [1]
    assert "max_tokens=500,000" in cli("status", "-C", tmp_path / "work").stdout
    cli("apply", "-C", tmp_path / "work")
    assert (tmp_path / "work" / "last").read_text() == "1\nrace\nFirst"


def test_postgres_of_format_3_gets_the_tables_of_groups(postgres, thread, cli):
    thread.run(checks=["true"])
    with psycopg.connect(postgres) as connection:
        connection.execute("DROP TABLE journal_groups, journal_members; UPDATE journal_format SET version = 3")
    assert "achieved" in cli("list").stdout
