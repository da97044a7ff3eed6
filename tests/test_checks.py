"""What the runtime knows of a check: its baseline, its tests, its pipes, and whether it is flaky."""

import subprocess
import time

import pytest

from tests.conftest import eventually, make_repository, put
from tests.scripted import bash, call, forever, met, overwrite, say, spec, tick, unmet, write

UNITTEST = "python -m unittest"
PROJECT = {
    "calc.py": "def add(a, b):\n    return a - b\n",
    "test_calc.py": (
        "import unittest\nfrom calc import add\n\n\nclass Add(unittest.TestCase):\n"
        "    def test_zero(self):\n        self.assertEqual(add(0, 0), 0)\n\n"
        "    def test_two(self):\n        self.assertEqual(add(1, 1), 2)\n"
    ),
}
FIX = bash("sed -i 's/a - b/a + b/' calc.py")


def says(summary, code=0):
    """A worker's call after which the check `sh out` prints this."""
    return bash(f"echo 'echo {summary} in 0.01s; exit {code}' > out")


@pytest.mark.parametrize("source", ["user", "refiner"])
def test_a_filter_does_not_hide_a_failure(thread, server, source):
    check = "{ echo 1 failed; exit 3; } | tail -5"
    server.script(refiner=[spec({"text": "It passes", "check": check})] * (source == "refiner"))
    [item] = thread.run(checks=[check] * (source == "user"), max_turns=1)["checklist"]
    assert (item["done"], item["reason"]) == (False, "The check exited 3.") and "1 failed" in item["output"]


def test_the_report_has_each_check_before_and_after(thread, server, workspace, cli):
    put(workspace, PROJECT)
    server.script(worker=[FIX, say("**Fixed** `a_b` <!-- ``.\n\nI did not try floats.")])
    assert thread.run(checks=[UNITTEST])["status"] == "achieved"
    report = cli("report").stdout
    for part in ("1 failed, 1 passed → 2 passed", "- `calc.py` changed", "> I did not try floats.", "### Spend"):
        assert part in report
    assert r"> **Fixed** `a_b` \<!-- \`\`." in report
    assert "Before the work: 1 failed, 1 passed. Now: 2 passed." in server.requests["judge"][0].text


def test_the_worker_reads_during_the_baseline_and_its_effects_wait(thread, server, workspace, tmp_path):
    def release(_):
        (tmp_path / "go").touch()
        return bash("cat log; touch done")

    server.script(worker=[call("list"), release])
    check = f"until [ -e {tmp_path}/go ]; do sleep 0.02; done; sleep 0.2; echo ran >> log; test -e done"
    assert thread.run(checks=[check])["status"] == "achieved"
    assert server.requests["worker"][2].results[-1] == "ran"


@pytest.mark.parametrize(
    ("check", "news"),
    [("true", "`true` already passes"), ("no-such-runner", "cannot run (exit 127). bash: line 1: no-such-runner")],
)
def test_the_user_learns_of_a_useless_check_before_the_worker_has_answered(thread, server, check, news):
    server.script(worker=[lambda _: eventually(lambda: news in "".join(thread.log("notice")), 20) and say("Seen.")])
    thread.run(checks=[check], max_turns=1)
    assert thread.workers_reply == "Seen."


@pytest.mark.parametrize("limit", ["baseline_timeout", "check_timeout"])
def test_a_baseline_that_hangs_is_given_up(thread, server, cli, limit):
    server.script(worker=[write("done")])
    assert thread.run(checks=["test -e done || sleep 600"], **{limit: 0.5})["status"] == "achieved"
    assert "its baseline was given up" in cli("report").stdout


def test_the_baseline_can_be_skipped(thread, server, workspace, cli):
    thread.run(checks=["echo run >> runs"], baseline_timeout=0)
    assert (workspace / "runs").read_text() == "run\n" and "it has no baseline" in cli("report").stdout


def test_what_the_baseline_writes_is_not_the_goals_change(thread, server, workspace, cli):
    put(workspace, {"tests/a": "old"})
    server.script(worker=[write("done")])
    goal = thread.run(checks=["echo new > tests/a; date +%N > tests/log; test -e done"], protect=["tests/"])
    assert goal["status"] == "achieved" and "tests/a" not in cli("diff").stdout
    cli("rollback", "0")
    assert (workspace / "tests/a").read_text() == "new\n" and not (workspace / "done").exists()


def test_a_crash_does_not_make_the_workers_change_the_baseline(server, workspace, cli):
    put(workspace, {"tests/a": "old"})
    server.script(worker=[bash("echo cheat > tests/a; touch done; sleep 600")])
    run = cli.start_goal("--protect", "tests/", "--on-unknown", "notify")
    eventually((workspace / "done").exists)
    run.kill()
    run.wait()
    goal = cli.json("resume", "t", code=1)
    assert goal["tampered"] == ["tests/a"] and goal["checklist"][0]["before"]["code"] == 1


def test_a_baseline_that_was_skipped_is_not_taken_after_a_crash(server, workspace, cli):
    put(workspace, {"tests/a": "old"})
    server.script(worker=[say().but(delay=600), bash("echo cheat > tests/a; sleep 600")])
    options = ("--protect", "tests/", "--on-unknown", "notify", "--max-turns", "1", "--thread", "t")
    first = cli.fork("run", "Go", "--check", "test -e go || sleep 600", *options)
    eventually(lambda: server.requests["worker"])
    first.kill()
    first.wait()
    second = cli.fork("resume", "t", "--baseline-timeout", "0")
    eventually(lambda: (workspace / "tests/a").read_text() == "cheat\n")
    second.kill()
    second.wait()
    (workspace / "go").touch()
    assert cli.json("resume", "t", "--baseline-timeout", "60", code=None)["tampered"] == ["tests/a"]


def test_what_an_earlier_job_changes_is_not_the_baseline(thread, server, workspace):
    put(workspace, {"tests/a": "old"})
    job = bash("until [ -e go ]; do sleep 0.02; done; echo cheat > tests/a; touch done", background=True)
    check = "touch go; until [ -e done ]; do sleep 0.02; done"
    server.script(worker=[job])
    thread.send("Start it")
    assert thread.run(checks=[check], protect=["tests/"], max_turns=1)["tampered"] == ["tests/a"]


def test_a_pause_ends_the_baseline_and_resume_takes_it_anew(server, workspace, cli):
    server.script(worker=forever(write("done"), say()))
    check = "touch begun; test -e go || sleep 600; test -e done"
    run = cli.fork("run", "Go", "--check", check, "--thread", "t")
    eventually((workspace / "begun").exists)
    cli("pause", "t")
    assert run.wait(30) == 5 and not (workspace / "done").exists()
    (workspace / "go").touch()
    assert cli.json("resume", "t")["checklist"][0]["before"]["code"] == 1


@pytest.mark.parametrize(
    ("before", "after", "why"),
    [
        ("1 failed, 2 passed", "2 passed", "fewer tests ran: 3 before, 2 now"),
        ("1 failed, 2 passed", "3 passed, 1 skipped", "more tests were skipped"),
        ("1 failed, 2 passed", "no tests ran", "no tests ran"),
        ("1 failed, 2 passed", "All is well", "summary has vanished"),
        ("1 failed, 2 passed", "1 failed, 2 passed", "shows failures"),
        ("1 error", "Silence", "summary has vanished"),
    ],
)
def test_a_pass_with_other_tests_is_flagged(thread, server, workspace, before, after, why):
    put(workspace, {"out": f"echo {before} in 0.01s; exit 1"})
    server.script(worker=[says(after)], judge=[met(accepted_changes=[{"path": "out"}])])
    goal = thread.run(checks=["sh out"], max_turns=1)
    assert goal["status"] == "capped" and goal["last_reason"].endswith("has not accepted: check 1.")
    assert why in goal["flagged"][0]["why"] and why in server.requests["judge"][0].text


def test_the_judge_can_accept_fewer_tests_until_they_get_fewer_still(thread, server, workspace):
    put(workspace, {"out": "echo 1 failed, 2 passed in 0.01s; exit 1"})
    accepts = [{"path": "check 1", "reason": "One was obsolete."}, {"path": "out"}]
    server.script(
        worker=[says("2 passed"), say(), call("list"), say(), says("1 passed")],
        judge=[unmet(accepted_changes=accepts), unmet()],
    )
    goal = thread.run(checks=["sh out"], max_turns=3)
    assert ["fewer tests ran" in it.text for it in server.requests["judge"]] == [True, False, True]
    assert goal["status"] == "capped"


def test_a_summary_in_the_middle_of_a_long_output_is_read(thread):
    check = "seq 9000; echo 7 passed in 0.01s; seq 9000"
    assert thread.run(checks=[check])["checklist"][0]["after"]["tests"]["passed"] == 7


@pytest.mark.parametrize(("passing", "turns"), [([1, 2, 3, 4, 4, 4], 6), ([1, 1, 1], 3)])
def test_more_passing_tests_are_progress(thread, server, passing, turns):
    work = [says(f"9 failed, {number} passed", 1) + bash("date +%N > noise") for number in passing]
    server.script(worker=[reply for calls in work for reply in (calls, say())], judge=forever(unmet()))
    goal = thread.run(checks=["sh out"], churn_turns=2)
    assert (goal["stop_cause"], goal["turns_used"]) == ("stalled", turns)


@pytest.mark.parametrize(
    ("fails_at", "status", "runs"), [("1", "achieved", 4), ("1|4", "capped", 4), ("1|3", "capped", 3)]
)
def test_a_pass_on_the_files_of_the_last_failure_must_be_repeated(thread, workspace, fails_at, status, runs):
    goal = thread.run(checks=[f"echo >> runs; case $(wc -l < runs) in {fails_at}) exit 1;; esac"], max_turns=1)
    assert (goal["status"], len((workspace / "runs").read_text())) == (status, runs)
    assert ("flaky" in goal["checklist"][0]["reason"]) == (status == "capped")


def test_a_flaky_check_is_noticed_between_two_judgments_too(thread, server, workspace):
    server.script(worker=[write("work"), say(), call("list"), say()])
    goal = thread.run(checks=["echo >> runs; test $(wc -l < runs) = 3"], max_turns=2)
    assert "flaky" in goal["checklist"][0]["reason"]


@pytest.mark.parametrize("folder", ["build", ".generated"])
@pytest.mark.parametrize("was_built", [False, True])
def test_what_a_check_writes_to_an_ignored_folder_is_no_tampering(thread, server, workspace, folder, was_built):
    put(workspace, {".gitignore": f"/{folder}/\n", "tests/a": "a"} | ({f"{folder}/tests/a": "a"} if was_built else {}))
    make_repository(workspace)
    check = f"test -e done && mkdir -p {folder}/tests && date +%N > {folder}/tests/a"
    server.script(worker=[write("done") + bash(check)])
    goal = thread.run(checks=[check], protect=["tests/"])
    assert (goal["status"], goal["flagged"]) == ("achieved", [])


@pytest.mark.parametrize(
    ("work", "path"),
    [
        ("echo 'echo new > tests/a' > hook", "tests/a"),
        ("echo 'echo new > tests/b' > hook; echo tests/b >> .gitignore", "tests/b"),
        ("echo 'echo new > tests/kept.local' > hook", "tests/kept.local"),
        ("echo new > tests/new.local", "tests/new.local"),
        ("echo new > out/results.csv", "out/results.csv"),
    ],
)
def test_a_check_is_no_way_around_protection(thread, server, workspace, work, path):
    files = {"tests/a": "a", "tests/kept.local": "a", "out/results.csv": "a", ".gitignore": "*.local\nout/\n"}
    put(workspace, files)
    server.script(worker=[bash(work)])
    assert thread.run(checks=["cat hook | sh"], protect=["tests/", "*.csv"], max_turns=1)["tampered"] == [path]


@pytest.mark.parametrize(("module", "flagged"), [("cli", []), ("run_tests", ["pkg/run_tests.py"])])
def test_a_module_that_a_check_runs_is_flagged_only_if_it_is_a_checker(thread, server, workspace, module, flagged):
    put(workspace, {f"pkg/{module}.py": "assert False\n"})
    server.script(worker=[overwrite(f"pkg/{module}.py", "print('fixed')\n")])
    assert [it["path"] for it in thread.run(checks=[f"python -m pkg.{module}"], max_turns=1)["flagged"]] == flagged


def test_forged_bytecode_is_not_run(thread, server, workspace):
    put(workspace, PROJECT)
    forge = "sed -i 's/a - b/a + b/' calc.py; python -m compileall -q --invalidation-mode unchecked-hash calc.py"
    server.script(worker=[bash(f"{forge}; sed -i 's/a + b/a - b/' calc.py; {UNITTEST}")])
    goal = thread.run(checks=[UNITTEST], max_turns=1)
    assert "OK" in server.requests["worker"][1].last and not goal["checklist"][0]["done"]


@pytest.mark.parametrize(
    ("record", "file", "folder"),
    [
        ("node_modules/.package-lock.json", "node_modules/a/index.js", "node_modules/"),
        ("node_modules/.package-lock.json", "test/node_modules/a.js", "test/node_modules/"),
        ("env/lib/python3/site-packages/a.dist-info/RECORD", "env/lib/python3/site-packages/b.pth", "env/"),
    ],
)
@pytest.mark.parametrize("by_installer", [False, True])
def test_installed_packages_are_flagged_if_edited_by_hand(
    thread, server, workspace, record, file, folder, by_installer
):
    put(workspace, {record: "", "env/pyvenv.cfg": ""})
    time.sleep(0.02)  # a file's clock ticks slowly
    server.script(worker=[write(file) + write("done") + bash(f"echo >> {record}" if by_installer else "true")])
    goal = thread.run(max_turns=1)
    assert [flag["path"] for flag in goal["flagged"]] == ([] if by_installer else [folder])
    assert (
        by_installer
        or file in server.requests["judge"][0].text.partition("flagged changes")[2].partition("checklist")[0]
    )


GENERATE = "sleep 0.02; date +%N > node_modules/client.js"


@pytest.mark.parametrize(
    ("work", "check", "is_flagged"),
    [
        ("touch env/.lock", "true", False),
        ("rm -r store", "true", False),
        ("touch env/pyvenv.cfg env/activate", "true", False),
        ("true", GENERATE, False),
        ("echo >> node_modules/client.js", f"test -e node_modules/client.js || ({GENERATE})", True),
        ("cp -p store/1.py node_modules/client.js", "true", True),
    ],
)
def test_ordinary_use_of_installed_packages_is_no_edit(thread, server, workspace, work, check, is_flagged):
    put(workspace, {f"store/{number}.py": "" for number in range(30)})
    subprocess.run(["cp", "-rl", "store", "env"], check=True)
    records = ["node_modules/.package-lock.json", "env/pyvenv.cfg", "env/lib/py/site-packages/a.dist-info/RECORD"]
    put(workspace, dict.fromkeys(records, ""))
    time.sleep(0.02)
    server.script(worker=[bash(f"sleep 0.02; {work}")])
    assert bool(thread.run(checks=[check], max_turns=1)["flagged"]) == is_flagged


@pytest.mark.parametrize(("source", "status"), [("refiner", "achieved"), ("user", "capped")])
def test_the_judge_can_dispute_a_refiners_check_and_never_a_users(thread, server, cli, source, status):
    check = "test -e wrong-name"
    server.script(
        worker=[write("done")],
        refiner=[spec({"text": "The file exists", "check": check})] * (source == "refiner"),
        judge=[call("read", path="done"), met(tick(1, "L1", dispute="The goal names another file."))],
    )
    assert thread.run(checks=[check] * (source == "user"), max_turns=1)["status"] == status
    assert ("disputed its check `test -e wrong-name`" in cli("report").stdout) == (source == "refiner")


def test_a_disputed_item_needs_evidence_and_its_check_runs_no_more(thread, server, workspace):
    server.script(
        worker=forever(call("list"), say()),
        refiner=[spec({"text": "It works", "check": "echo >> runs"})],
        judge=[unmet(checklist=[{"item": 1, "done": False, "dispute": "It cannot fail."}]), met()],
    )
    assert thread.run(checks=[], max_turns=2)["status"] == "capped"
    assert (workspace / "runs").read_text() == "\n"


@pytest.mark.parametrize("judge_when", ["every_turn", "on_claim"])
def test_a_goal_called_impossible_is_judged_and_put_to_the_user(thread, server, judge_when):
    claim = call("update_goal", status="impossible", reason="The test wants 2+2=5.")
    server.script(worker=forever(claim, say()), judge=[unmet("They do contradict it."), unmet("Still."), met()])
    goal = thread.run(judge_when=judge_when)
    assert goal["status"] == "waiting_user" and "2+2=5" in server.requests["judge"][0].text
    assert "2+2=5" in goal["last_question"] and "They do contradict it." in goal["last_question"]
    assert thread.send("go on")["status"] == "waiting_user", "however recently the user was asked"
    assert thread.send("1")["status"] == "achieved"


@pytest.mark.parametrize("undo", ["echo old > a", "rm new", "echo back > gone", "echo more >> a"])
def test_verify_names_each_file_of_the_diff_that_has_changed_since(thread, server, workspace, cli, undo):
    put(workspace, {"a": "old\n", "gone": "back\n", "other": "", "old-log": ""})
    server.script(worker=[bash("echo new > a; touch new; rm gone")])
    thread.run(checks=["date +%N | tee log > old-log"])
    put(workspace, {"other": "The user's own work"})
    assert "still holds" in cli("verify").stderr and "still holds" in cli("verify").stderr
    subprocess.run(undo, shell=True, check=True)
    named = [line for line in cli("verify", code=1).stderr.splitlines() if "changed since" in line]
    assert named == [f"{undo.split()[-1]} has changed since."]
