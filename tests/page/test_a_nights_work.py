"""A number that is improved in a worktree, from the form to the user's own files."""

from playwright.sync_api import expect

from goalgraph.service import Service
from tests.conftest import eventually, make_repository, put
from tests.scripted import bash, say

TRIES = [("12", "A worse idea."), ("none", "A broken one."), ("4", "A better one.")]


def test_a_number_is_improved_in_a_worktree_and_applied(site, server, workspace):
    put(workspace, {"size": "9\n", ".gitignore": "local\nprepared\n", "local": "x"})
    make_repository(workspace)
    server.script(worker=[step for size, note in TRIES for step in (bash(f"echo {size} > size"), say(note))])
    tab = site.open()
    tab.press("New goal")
    for fold in ("Worktree", "A number to improve"):
        tab.dialog.locator("summary", has_text=fold).click()
    tab.field("Work in a git worktree").check()
    tab.fill({"Goal": "Shrink it", "Checks": "test -e local -a -e prepared", "Target": "5"})
    tab.fill({"Setup command": "touch prepared", "Files to copy": "local", "Measuring command": "echo nothing"})

    a_command_that_measures_nothing_keeps_the_form(tab)
    tab.page.get_by_role("button", name="Goal achieved").click()
    the_tries_are_plotted(tab)
    eventually(lambda: not Service({}).threads()[0][0].is_running())
    applying_has_a_preview_and_an_undo(tab, workspace / "size")


def a_command_that_measures_nothing_keeps_the_form(tab):
    tab.press("Start")
    tab.shows("#start-error", "cannot be measured")
    assert not Service({}).threads()
    tab.fill({"Measuring command": "cat size"})
    tab.confirm("Start")


def the_tries_are_plotted(tab):
    tab.shows("#place", "goalgraph/")
    expect(tab("#tries td:nth-child(2)")).to_have_text(["12", "–", "4"])
    expect(tab("#tries td:nth-child(3)")).to_have_text(["undone", "undone", "kept"])
    baseline, worse, better = (it.bounding_box()["y"] for it in tab(".plot circle").all())
    assert worse < baseline < better and tab(".plot .failed").count() == 1


def applying_has_a_preview_and_an_undo(tab, file):
    tab.follow("Changes")
    file.write_text("8\n")
    tab.press("Apply…")
    tab.shows("#plan", "conflicts with your files in size")
    expect(tab.button("Apply")).to_be_disabled()
    tab.confirm("Cancel")

    file.write_text("9\n")
    tab.press("Apply…")
    tab.shows("#plan", "Would change 1 file")
    assert file.read_text() == "9\n"
    tab.confirm("Apply")
    assert file.read_text() == "4\n"
    tab.press("Undo")
    tab.shows(".outcome", "Taken back")
    assert file.read_text() == "9\n"
