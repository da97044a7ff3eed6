"""A batch and a goal's attempts, from their forms to the user's own files."""

from playwright.sync_api import expect

from goalgraph.service import Service
from tests.conftest import put
from tests.nights import doing, table

OLD_KEY = "the-words-that-opened-it-before"


def test_a_batch_is_started_steered_and_applied(site, night, project):
    asking = table("a/b#c?%", "echo $ANSWER > chosen", "grep -q Second chosen")
    file = night(table("one", after=["none"]))
    tab = site.open()
    tab.press("Run a batch file")
    tab.fill({"Batch file": str(file), "Max turns": "1"})
    tab.press("Start")
    tab.shows("#batch-error", "no goal has that name")
    expect(tab.field("Batch file")).to_be_focused()
    night(table("one"), asking, table("last", after=["a/b#c?%"]))
    tab.confirm("Start")

    a_capped_goal_leads_to_the_shared_budget(tab)
    a_waiting_goal_comes_first_and_is_counted_once(tab)
    tab.press("Apply…")
    tab.shows("#plan", "Would add 1 file")
    the_rest_is_proven_in_another_tab(site, tab)
    only_what_was_planned_is_applied_or_undone(tab, project)

    tab.follow("Report")
    tab.shows("#report", "3 of 3 goals achieved")
    with tab.page.expect_download() as download:
        tab.press("Download")
    assert "### last" in download.value.path().read_text()
    tab.press("Delete")
    tab.confirm("Delete")
    tab.shows("#threads", "No threads yet")
    tab.page.go_back()
    tab.shows("#error", "may have been deleted")


def a_capped_goal_leads_to_the_shared_budget(tab):
    expect(tab("#details-title")).to_have_text("Batch: out of budget")
    tab.shows("#members", "Comes after a/b#c?%")
    tab("#members").get_by_role("link", name="a/b#c?%").click()
    tab.press("Raise the shared budget", "Set budget")
    tab.fill({"Max turns": "lots"})
    tab.press("Save")
    tab.shows("dialog[open]", "max_turns must be")
    tab.fill({"Max turns": "20"})
    tab.confirm("Save")
    tab.shows("#usage", "of 20")
    tab.button("Resume").dblclick()


def a_waiting_goal_comes_first_and_is_counted_once(tab):
    expect(tab("#details-title")).to_have_text("Batch: waiting for you")
    expect(tab.page).to_have_title("(1) goalgraph")
    expect(tab("#threads h2")).to_have_text(["Waiting for you 1"])
    expect(tab("#threads .name")).to_contain_text(["$ANSWER", "Batch of 3 goals", "one"])
    expect(tab("#threads a")).to_have_count(3)


def the_rest_is_proven_in_another_tab(site, tab):
    other = site.open(tab.page.url.partition("#")[2])
    other.page.set_viewport_size({"width": 375, "height": 700})
    other.shows("#questions", "Answer")
    assert other.fits_its_window()
    other("#questions a").click()
    other.option("Second").click()
    other("#place a").click()
    expect(other("#details-title")).to_have_text("Batch: achieved")
    expect(other("#threads h2")).to_have_text(["Finished 1"])
    other.page.close()


def only_what_was_planned_is_applied_or_undone(tab, project):
    def present():
        return [name for name in ("one", "chosen", "last") if (project / name).exists()]

    tab.confirm("Apply")
    assert present() == ["one"]
    tab.press("Apply…")
    tab.shows("#plan", "Would add 2 files")
    tab.confirm("Apply")
    assert present() == ["one", "chosen", "last"]
    tab.press("Undo")
    tab.shows(".outcome", "Taken back")
    assert present() == ["one"]


def test_attempts_with_a_typed_key(site, project, server, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", OLD_KEY)
    put(project, {"../outside": f"found {OLD_KEY}"})
    tab = site.open()
    tab.press("New goal")
    for fold in ("Worktree", "Several attempts", "Key"):
        tab.dialog.locator("summary", has_text=fold).click()
    tab.fill({"Goal": doing(f"env; cat {project.parent}/outside; touch done"), "Checks": "test -e done"})
    tab.fill({"Models to try": "first, second", "Setup command": "echo no such tool; false", "API key": "another-key"})
    tab.press("Start")
    tab.shows("#start-error", "exited 1", "no such tool")
    expect(tab.field("Setup command")).to_be_focused()
    assert not Service({}).threads()
    tab.fill({"Setup command": ""})
    tab.confirm("Start")

    tab.shows("#details-title", "of 2 won")
    tab.shows("#members", "first", "second")
    expect(tab("#members .won")).to_have_count(1)
    results = [request.last for request in server.requests["worker"] if request.messages[-1]["role"] == "tool"]
    assert "found" in results[0] and not any(OLD_KEY in it or "REPLACED" in it for it in results)
