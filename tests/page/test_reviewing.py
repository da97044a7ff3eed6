"""Steering a stopped goal from its details, and reviewing what it did."""

from playwright.sync_api import expect

from tests.conftest import eventually, make_repository, put
from tests.scripted import bash, forever, met, say, unmet, write

FILES = {"guarded": "1\n", "tests/test_a.py": "def test_a():\n    assert 1\n", "notes": "one\ntwo\n"}
FIRST_TURN = "echo 2 > guarded; rm tests/test_a.py; sed -i s/two/three/ notes; seq 2000 > long"


def test_steering_and_reviewing(site, server, thread, workspace):
    put(workspace, FILES)
    make_repository(workspace)
    server.script(worker=[bash(FIRST_TURN), say(), write("done")], judge=[unmet()])
    thread.run(protect=["guarded"], max_turns=1, price=(1, 1))
    tab = site.open("t")
    tab("#chip").click()

    def goal():
        return thread.journal.view().goal

    a_bad_budget_changes_nothing(tab, goal)
    edit_starts_from_the_text(tab, goal)
    items_are_added_and_waived(tab)
    the_model_is_changed(tab)
    the_diff_is_a_list_of_marked_files(tab)
    server.script(judge=[met(accepted_changes=[{"path": "tests/test_a.py", "reason": "It was asked for."}])])
    waived_files_are_marked(tab)
    tab.follow("Details")
    tab.press("Resume")
    expect(tab("#details-title")).to_have_text("Goal: achieved")
    assert server.requests["worker"][-1].model == "other"

    eventually(lambda: not thread.journal.is_running())
    the_diff_is_shown_by_turn(tab)
    the_report_is_read_copied_and_downloaded(tab)
    a_rollback_has_a_preview_and_an_undo(tab, workspace)
    tab.follow("Details")
    tab.press("Verify")
    tab.shows("#conversation", "The proof still holds")

    server.script(judge=forever(unmet()))
    a_stale_view_cannot_act_on_the_next_goal(tab, thread)
    what_cannot_be_undone_asks_first(tab, goal)


def a_bad_budget_changes_nothing(tab, goal):
    expect(tab("#buttons").get_by_role("button", name="Resume")).to_be_disabled()
    tab.shows("#buttons", "max_turns=1 is used up")
    tab.press("Set budget")
    expect(tab.field("Max turns")).to_have_value("1")
    tab.fill({"Max turns": "10", "Max cost": "lots"})
    tab.press("Save")
    tab.shows("dialog[open]", "max_cost must be")
    assert (goal()["status"], goal()["max_turns"]) == ("capped", 1)
    tab.fill({"Max cost": "$5"})
    tab.confirm("Save")
    assert (goal()["max_turns"], goal()["max_cost"]) == (10, 5)


def edit_starts_from_the_text(tab, goal):
    tab.press("Edit goal")
    expect(tab.field("Wording")).to_have_value("Do the work")
    tab.fill({"Wording": "Do the work\nwell"})
    tab.confirm("Save")
    assert goal()["text"] == "Do the work\nwell"


def items_are_added_and_waived(tab):
    tab.press("Add")
    tab.field("Kind").select_option("--check")
    tab.fill({"Text": "test -e never"})
    tab.confirm("Add item")
    tab.press("Waive item 2")
    tab.confirm("Waive")
    tab.shows(".item.waived", "test -e never")


def the_model_is_changed(tab):
    tab.press("Change model")
    expect(tab.field("Model")).to_have_value("scripted")
    tab.fill({"Model": "other"})
    tab.confirm("Save")


def file_named(tab, path):
    return tab("#diff .file").filter(has=tab(".path").get_by_text(path, exact=True))


def the_diff_is_a_list_of_marked_files(tab):
    tab.follow("Changes")
    tab.shows(".total", "4 files +2,002 −4")
    expect(file_named(tab, "guarded").locator(".badge")).to_have_text(["protected"])
    expect(file_named(tab, "notes").locator(".removed, .added")).to_have_text(["-two", "+three"])
    file_named(tab, "notes").locator("summary").click()
    expect(file_named(tab, "notes").locator(".added")).to_be_hidden()
    file_named(tab, "long").locator("summary").click()
    file_named(tab, "long").get_by_role("button").click()
    expect(file_named(tab, "long").locator(".hunks .added").last).to_have_text("+2000")


def waived_files_are_marked(tab):
    tab.follow("Details")
    tab.press("Waive guarded")
    tab.confirm("Waive")
    tab.follow("Changes")
    expect(file_named(tab, "guarded").locator(".badge")).to_have_text(["waived"])


def the_diff_is_shown_by_turn(tab):
    tab.follow("Changes")
    expect(file_named(tab, "tests/test_a.py").locator(".badge")).to_have_text(["deleted", "flagged", "accepted"])
    tab.field("Show").select_option("2")
    expect(tab("#diff .path")).to_have_text(["done"])


def the_report_is_read_copied_and_downloaded(tab):
    tab.follow("Report")
    expect(tab("#report h3")).to_have_text("Goal achieved")
    tab.press("Copy")
    tab.shows(".toolbar", "Copied")
    with tab.page.expect_download() as download:
        tab.press("Download")
    text = download.value.path().read_text()
    assert text.startswith("## Goal achieved") and text == tab.page.evaluate("navigator.clipboard.readText()")


def a_rollback_has_a_preview_and_an_undo(tab, workspace):
    tab.follow("Changes")
    tab.press("Roll back…")
    tab.shows("#plan", "Would restore 3 files", "Would remove 2 files")
    assert (workspace / "done").exists()
    tab.confirm("Roll back")
    assert not (workspace / "done").exists() and (workspace / "notes").read_text() == FILES["notes"]
    tab.press("Undo")
    tab.shows(".outcome", "undone")
    assert (workspace / "done").exists()


def a_stale_view_cannot_act_on_the_next_goal(tab, thread):
    tab.follow("Details")
    expect(tab.button("Verify")).to_be_visible()
    tab.set_hidden(True)
    eventually(lambda: not thread.journal.is_running())
    thread.run("Another one", checks=["false"], max_turns=1)
    tab.press("Verify")
    tab.shows("#details-error", "replaced by another")
    tab.set_hidden(False)
    tab.shows("#details", "Another one", "Other goals of this thread")


def what_cannot_be_undone_asks_first(tab, goal):
    tab.follow("Conversation")
    tab.send("/goal set the budget to 10")
    tab.shows("dialog[open]", "Replace the open goal?")
    tab.confirm("Cancel")
    expect(tab.field("Message")).to_have_value("/goal set the budget to 10")
    tab.follow("Details")
    tab.press("Clear")
    tab.page.keyboard.press("Enter")
    expect(tab.dialog).to_have_count(0)
    assert goal()["status"] != "cleared"
    tab.press("Clear")
    tab.confirm("Clear goal")
    expect(tab("#details-title")).to_have_text("Goal: cleared")
    tab.press("Delete thread")
    tab.confirm("Delete")
    tab.shows("#threads", "No threads yet")
