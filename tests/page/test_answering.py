"""Approvals: what is shown, what an answer does, and how a waiting thread is noticed."""

import os

from playwright.sync_api import expect

from tests.conftest import eventually, put
from tests.scripted import bash, call, write

NOTE_NOTIFICATIONS = """window.notified = [];
window.Notification = class {
    static permission = "granted";
    static requestPermission = async () => "granted";
    constructor(title, { body }) { notified.push(`${title}: ${body}`); }
};"""
EDIT = call("edit", path="notes", old="two", new='"three"')
CALLS = [bash("own-tool"), bash("rm kept && echo \u202egone"), EDIT, bash("ls"), bash("ls -l"), write("done")]


def test_approvals(site, server, cli, workspace, monkeypatch):
    put(workspace, {"notes": "one\ntwo\n", "kept": "", "../tools/own-tool": "#!/bin/sh\ntouch first\n"})
    (workspace / "../tools/own-tool").chmod(0o755)
    site.context.add_init_script(NOTE_NOTIFICATIONS)
    hidden = site.open()
    hidden.page.get_by_label("Notify me").check()
    hidden.shows("#threads", "No threads yet")
    hidden.set_hidden(True)

    server.script(worker=CALLS)
    monkeypatch.setenv("PATH", f"{workspace.parent / 'tools'}{os.pathsep}{os.environ['PATH']}")
    cli.start_goal("--permissions", "ask").wait(60)
    a_waiting_thread_is_hard_to_miss(hidden)

    tab = site.open("t")
    hidden.follow("Do the work")
    hidden.shows("#question .command", "own-tool")
    a_double_click_approves_one_call(tab, workspace)
    a_stale_tab_is_refused(hidden, workspace)
    a_compound_command_is_spelled_out_and_never_always_allowed(tab)
    an_edit_is_a_diff(tab, workspace)
    always_shows_its_rule_and_spares_the_next_question(tab)
    expect(hidden.page).to_have_title("goalgraph")
    assert (workspace / "kept").exists()


def a_waiting_thread_is_hard_to_miss(tab):
    expect(tab.page).to_have_title("(1) goalgraph")
    tab.shows("#threads h2", "Waiting for you")
    assert tab.page.evaluate("notified") == ["Do the work: Run this command?"]


def a_double_click_approves_one_call(tab, workspace):
    """Its second half is held back until the next question is there, which is the worst that can happen."""
    tab.option("approve").dblclick()
    tab.shows("#question .command", "rm kept")
    expect(tab.option("approve")).to_be_enabled()
    tab.option("approve").dispatch_event("click", {"detail": 2})
    expect(tab.option("approve")).to_be_enabled()
    assert (workspace / "first").exists(), "the goal goes on with its own PATH, which the server lacks"


def a_stale_tab_is_refused(tab, workspace):
    tab.option("approve").click()
    tab.shows("#error", "no longer waiting")
    tab.send("yes")
    tab.shows("#error", "no longer waiting")
    expect(tab.field("Message")).to_have_value("yes")
    tab.set_hidden(False)
    tab.shows("#question .command", "rm kept")
    tab.set_hidden(True)


def a_compound_command_is_spelled_out_and_never_always_allowed(tab):
    expect(tab("#question .command")).to_have_text("rm kept && echo ‹U+202E›gone")
    expect(tab("#options b")).to_have_text(["approve", "deny"])
    tab.option("deny").click()


def an_edit_is_a_diff(tab, workspace):
    expect(tab("#question :is(.removed, .added)")).to_have_text(["-two", '+"three"'])
    tab.shows("#question-text", "notes")
    tab.tab_to(tab.option("approve"))
    tab.page.keyboard.press("Enter")


def always_shows_its_rule_and_spares_the_next_question(tab):
    expect(tab("#question .command")).to_have_text("ls")
    expect(tab.option("always").locator("code").last).to_have_text("ls")
    tab.option("always").click()
    tab.shows("#question-text", "done")
    tab.option("approve").click()
    tab.shows(".card", "Goal achieved")


def test_a_lost_call_and_many_tabs(site, server, cli, thread, workspace):
    server.script(worker=[bash("touch began; sleep 600"), bash("touch done")])
    process = cli.start_goal()
    eventually((workspace / "began").exists)
    process.kill()
    process.wait()
    tabs = [site.open("t") for _ in range(7)]
    tab = tabs[-1]

    tab.shows("#question-text", "cut off")
    expect(tab.option("resolved")).to_contain_text("run")
    expect(tab.option("always")).to_have_count(0)
    assert all(tab("#options small").all_inner_texts()) and tab("#options small").count() == 3
    tabs[0].follow("Details")
    tabs[0].shows("#details", "Unknown effects", "touch began")
    tab.option("resolved").click()
    for other in tabs[1:]:
        other.shows(".card", "Goal achieved")
