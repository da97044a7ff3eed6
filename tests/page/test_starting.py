"""The form, by keyboard, on a phone and in dark mode. Every mistake can be put right on it."""

from playwright.sync_api import expect

from goalgraph.service import Service
from tests.conftest import put
from tests.scripted import bash, write
from tests.wires.common import require

RIGHT_KEY = "plain-words-that-open-the-door"


def test_the_form(site, server, workspace, tmp_path):
    def gate(request):
        require(request.headers["authorization"] == f"Bearer {RIGHT_KEY}", "Incorrect API key provided.", 401)
        require(request.model == "scripted", f"The model `{request.model}` does not exist.", 404)

    server.gate = gate
    server.script(worker=[bash("env; cat ../outside"), write("done")])
    put(workspace, {"a": "", "b": "", "c": "", "../outside": f"found {RIGHT_KEY}"})
    tab = site.open()
    tab.page.set_viewport_size({"width": 375, "height": 700})
    tab.page.emulate_media(color_scheme="dark")

    it_opens_by_keyboard_with_the_rare_fields_folded(tab)
    a_glob_that_matches_nothing_is_shown_before_the_start(tab)
    tab.fill({"Max cost": "$5"})
    for label, wrong, cause, right in [
        ("Folder", "missing", "missing does not exist", ""),
        ("Max turns", "many", "max_turns must be", "9"),
        ("API key", "", "Incorrect API key", RIGHT_KEY),
        ("Model", "unheard-of", "unheard-of", "scripted"),
        ("Price", "", "max_cost cannot be enforced", "1,2"),
    ]:
        a_mistake_is_named_at_its_field(tab, label, wrong, cause)
        tab.field(label).fill(right)
        assert not Service({}).threads()
    tab.confirm("Start")

    tab.shows(".card", "Goal achieved: Write the notes")
    expect(tab("main")).to_be_focused()
    ((_, view),) = Service({}).threads()
    assert (view.goal["protect"], view.goal["max_turns"]) == (["a", "b", "c"], 9)
    every_view_fits_and_is_reached_by_keyboard(tab)
    the_key_is_nowhere(site, tab, server, tmp_path)


def it_opens_by_keyboard_with_the_rare_fields_folded(tab):
    tab.tab_to(tab.button("New goal"))
    tab.page.keyboard.press("Enter")
    tab.page.keyboard.type("Write the notes")
    tab.page.keyboard.press("Tab")
    tab.page.keyboard.type("test -e done")
    for label in ("Folder", "Model", "Checks", "Protect", "Max cost"):
        expect(tab.field(label)).to_be_visible()
    for label in ("Hidden tests", "Work in a git worktree", "Measuring command", "API key"):
        expect(tab.field(label)).to_be_hidden()
        expect(tab.field(label)).to_be_attached()
    expect(tab("dialog [placeholder]")).to_have_count(0)
    expect(tab.dialog).to_have_css("background-color", "rgb(22, 25, 24)")
    assert tab.fits_its_window()


def a_glob_that_matches_nothing_is_shown_before_the_start(tab):
    tab.field("Protect").fill("a, b\ntset/")
    tab.page.keyboard.press("Control+Enter")
    expect(tab.button("Start anyway")).to_be_visible()
    expect(tab("#unmatched code")).to_have_text(["tset/"])
    tab.field("Protect").fill("a, b\nc")
    expect(tab("#unmatched")).to_be_hidden()


def a_mistake_is_named_at_its_field(tab, label, wrong, cause):
    if wrong:
        tab.field(label).fill(wrong)
    tab.press("Start")
    tab.shows("#start-error", cause)
    expect(tab.field(label)).to_be_focused()
    expect(tab.field("Checks")).to_have_value("test -e done")


def every_view_fits_and_is_reached_by_keyboard(tab):
    for view, part in (("Details", "#details"), ("Changes", "#diff"), ("Report", "#report"), ("Conversation", "#talk")):
        tab.tab_to(tab("#tabs").get_by_role("link", name=view))
        tab.page.keyboard.press("Enter")
        tab.shows(part, "done")
        assert tab.fits_its_window(), view
    tab.press("Threads")
    tab.follow("Write the notes")
    expect(tab("#sidebar")).to_be_hidden()


def the_key_is_nowhere(site, tab, server, tmp_path):
    result = server.requests["worker"][1].last
    assert "found" in result and "OPENAI_API_KEY" not in result
    stored = [file.read_bytes().decode("latin-1") for file in (tmp_path / "home").rglob("*") if file.is_file()]
    shown = [tab.page.content(), tab.page.evaluate("JSON.stringify(localStorage)"), *site.printed()]
    assert not any(RIGHT_KEY in text for text in [result, *stored, *shown])
