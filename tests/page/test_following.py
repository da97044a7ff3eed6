"""Following a goal as it runs, from its first words to its card."""

import io
import threading

from PIL import Image
from playwright.sync_api import expect

from tests.conftest import put
from tests.scripted import bash, call, event, met, question, say, spec, tick, unmet, write

MARKUP = '<img src="https://example.org/a.png" onerror="document.title=1"> ![b](https://example.org/b.png)'
SLOW = say(f"**Looking** at it. {'more words ' * 20}{MARKUP} [c](javascript:alert(1)) The end.").but(
    headers={"Slow": 1}
)
CHECK = "test -e done || { echo It is not done; false; }"


def until(name):
    return bash(f"until [ -e ../{name} ]; do sleep 0.05; done")


def stream_slowly(server):
    """A reply that is marked as slow stops halfway, until the event that this returns is set."""
    go_on, send = threading.Event(), server.send

    def send_in_halves(handler, status, body, headers=None, drop=False):
        if not (headers and headers.get("Slow")):
            return send(handler, status, body, headers, drop)
        handler.wfile.write(f"HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\n\r\n{event(body[0])}".encode())
        go_on.wait(60)
        handler.close_connection = True
        return handler.wfile.write("".join(map(event, body[1:])).encode())

    server.send = send_in_halves
    return go_on


def test_a_goal_from_its_first_words_to_its_card(site, server, workspace):
    Image.new("RGB", (30, 20), "teal").save(picture := io.BytesIO(), "PNG")
    put(workspace, {"shot.png": picture.getvalue()})
    go_on = stream_slowly(server)
    server.script(
        refiner=[spec("The notes are clear")],
        worker=[
            *(SLOW + call("read", path="shot.png"), write("notes", "Clear"), say("Which?")),
            *(say("And now?"), until("go"), write("done")),
        ],
        judge=[
            *(call("read", path="notes"), question(f"Which one? {MARKUP}", checklist=[tick(2, "notes")])),
            *(question("Sure?", only_user=True), met()),
        ],
    )
    tab = site.open()
    tab.press("New goal")
    tab.fill({"Goal": f"Write the notes {MARKUP}", "Checks": CHECK})
    tab.confirm("Start")

    words_stream_in_and_a_correction_waits(tab, go_on)
    markdown_is_rendered_and_inert(tab)
    checks_looks_and_pictures_show(tab)
    a_question_outlasts_a_reload_and_moves_nothing(tab, workspace)
    tab.page.get_by_role("button", name="Goal achieved").click()
    assert [request.last for request in server.requests["worker"][3:5]] == ["Second", "Quite sure"]
    tab.shows("#details", "file: notes", MARKUP)
    expect(tab("#controls")).to_be_hidden()

    server.script(worker=[until("never")], judge=[unmet()])
    a_follow_up_can_be_stopped(tab)


def words_stream_in_and_a_correction_waits(tab, go_on):
    expect(tab("#writing strong")).to_have_text("Looking")
    tab.lacks("#scroller", "The end.")
    tab.send("Keep it short")
    tab.shows("#waiting", "Keep it short", "Waiting for the worker")
    go_on.set()
    tab.shows("#conversation", "Keep it short")
    expect(tab("#waiting")).to_be_empty()


def markdown_is_rendered_and_inert(tab):
    reply = tab("#conversation .assistant").first
    expect(reply).to_contain_text('<img src="https://example.org/a.png"')
    expect(reply.locator("time")).to_be_visible()
    assert reply.locator("a").evaluate_all("all => all.map(it => it.href)") == ["https://example.org/b.png"]
    for place in ("#title", "#question-text", "#threads"):
        tab.shows(place, MARKUP)
    expect(tab("#writing")).to_be_empty()


def checks_looks_and_pictures_show(tab):
    expect(tab(".check_run.failed .failure")).to_have_text(["It is not done"] * 2)  # before the work, and at its end
    tab.shows(".judge_look", "read notes")
    tab("img").scroll_into_view_if_needed()
    expect(tab("img")).to_have_js_property("naturalWidth", 30)


def a_question_outlasts_a_reload_and_moves_nothing(tab, workspace):
    expect(tab("#chip")).to_have_text("◎ goal · 1/2")
    tab.field("Message").fill("A draft")
    tab.page.reload()
    tab.shows("#question-text", "Which one?")
    expect(tab.field("Message")).to_have_value("A draft")
    expect(tab("#conversation > :last-child")).to_be_in_viewport(ratio=1)
    parked_input = tab("#input").bounding_box()

    tab.option("Second").click()
    expect(tab("#question-text")).to_have_text("Sure?")
    expect(tab.option("First")).to_be_enabled()
    tab.send("Quite sure")
    expect(tab("#question")).to_be_hidden()
    assert tab("#input").bounding_box() == parked_input
    (workspace / "../go").touch()


def a_follow_up_can_be_stopped(tab):
    tab.follow("Conversation")
    tab.send("One more thing")
    tab.shows(".call.pending", "never")
    tab.press("Stop")
    expect(tab("#quick")).to_be_empty()
    expect(tab(".call.pending")).to_have_count(0)
