"""Worktrees, numbers, attempts and batches, where one meets another."""

import json

import pytest

import goalgraph
from tests.conftest import git, put
from tests.nights import doing, table
from tests.scripted import bash, say


def test_an_unproven_follow_up_does_not_hide_a_goals_proven_work(cli, server, project, night):
    first = goalgraph.batch(night(table("a"))).goals["a"]["thread_id"]
    server.script(worker=[bash("touch extra"), say()])
    cli("run", doing("touch extra"), "--thread", first, "--check", "false", "--max-turns", 1, code=4)
    server.script(worker=[bash("touch b"), say()])

    file = night(table("a"), table("b", check="test -e a -a -e b -a ! -e extra", after=["a"]))
    second = goalgraph.batch(file).goals["b"]["thread_id"]

    with pytest.raises(goalgraph.Refused, match="not proven"):
        goalgraph.apply(first)
    assert goalgraph.apply(second, dry_run=True).added == ["a", "b"]
    assert "Later changes to extra are not proven" in cli("apply", file, "--force").stdout
    assert (project / "b").exists() and not (project / "extra").exists()

    assert goalgraph.apply(first, force=True).added == ["extra"]
    assert not goalgraph.apply(str(file), force=True).deleted


def test_a_ref_that_moved_in_the_night_is_reported_in_the_morning(cli, project, night):
    file = night(table("a", "echo a > a; git tag stray"))

    run = cli("batch", file, "--sandbox", "off", "--quiet", "--json")

    thread = json.loads(run.stdout)["goals"]["a"]["thread_id"]
    shown = [run.stderr, cli("status", file).stdout, cli("status", thread).stdout, cli("report", thread).stdout]
    shown.append(cli("report", file).stdout.partition("### a")[0])
    assert all("update-ref -d refs/tags/stray" in text for text in shown)


def test_a_number_that_is_refused_leaves_no_worktree_to_stand_in_the_way(cli, project):
    text = doing("echo 1 > n")
    put(project, {"n": "9"})

    cli("run", text, "--minimize", "sh bench.sh", "--worktree", "--thread", "t", code=2)
    with pytest.raises(goalgraph.Refused, match="cannot be measured"):
        goalgraph.goal(text, minimize="sh bench.sh", worktree=True, thread_id="t")

    assert not git(project, "branch", "--list", "goalgraph/*")
    put(project, {"bench.sh": "cat n"})
    assert goalgraph.goal(text, minimize="sh bench.sh", target=1, worktree=True, thread_id="t").status == "achieved"
    put(project, {"bench.sh": "echo 99"})
    assert "The number of thread t was not measured on the merged files." in goalgraph.apply("t", dry_run=True).notes
    cli("run", text, "--minimize", "false", "--thread", "t", code=2)
    assert goalgraph.apply("t", force=True).changed == ["n"]
