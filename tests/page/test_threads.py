"""Moving between threads, and what happens to an open one elsewhere."""

from urllib.parse import quote, urlsplit

from playwright.sync_api import expect

from goalgraph.service import Service
from tests.scripted import bash, forever, question, unmet

ODD_NAME = "b/ü ?#"
SWITCH_QUICKLY = """async (places) => {
    for (const place of places) {
        location.hash = place;
        await new Promise((resolve) => addEventListener("hashchange", resolve, { once: true }));
    }
}"""


def test_a_view_belongs_to_one_thread(site, server, cli, workspace):
    server.script(judge=[question()])
    cli("run", "Goal B", "--thread", ODD_NAME, "--attended", code=3)
    server.script(worker=[bash("sleep 600")], judge=forever(unmet()))
    process = cli.start_goal()
    tab = site.open("t")
    tab.shows(".call", "sleep 600")
    expect(tab("#threads .name")).to_have_text(["Goal B", "Do the work"])
    tab.press("Pause")
    assert process.wait(30) == 5

    controls_end_with_their_view(tab)
    a_late_answer_stays_out_of_the_next_thread(tab)
    earlier_messages_neither_jump_nor_repeat(tab)
    a_restart_is_explained_and_keeps_the_draft(site, tab)
    a_deleted_thread_refuses_and_keeps_the_text(tab, cli)


def controls_end_with_their_view(tab):
    tab.follow("Goal B")
    tab.follow("Details")
    tab.press("Clear")
    tab.page.go_back()
    expect(tab.dialog).to_have_count(0)
    tab.page.go_back()
    expect(tab("#title")).to_have_text("Do the work")
    tab.follow("Details")
    tab.press("Set budget")
    tab.fill({"Max turns": "7"})
    tab.confirm("Save")
    assert {it.thread_id: view.goal["max_turns"] for it, view in Service({}).threads()} == {"t": 7, ODD_NAME: None}


def a_late_answer_stays_out_of_the_next_thread(tab):
    held = []
    tab.page.route("**/api/messages?*thread=b*", lambda route: held.append(route))
    with tab.page.expect_request("**/api/messages?*"):
        tab.follow("Goal B")
    tab.follow("Do the work")
    tab.shows("#conversation", "sleep 600")
    for route in held:
        route.continue_()
    tab.page.unroute_all()
    tab.page.evaluate(SWITCH_QUICKLY, [quote(ODD_NAME, safe=""), "t"] * 3)
    tab.shows("#conversation", "sleep 600")
    tab.lacks("main", "Goal B")


def earlier_messages_neither_jump_nor_repeat(tab):
    journal = Service({}).find("t")
    with journal.database.transaction():
        for number in range(320):
            journal.transcript.append({"id": f"n{number}", "kind": "user", "text": f"Line {number}"})
    tab.page.reload()
    tab("#earlier").scroll_into_view_if_needed()
    first = tab("#conversation > *").first.element_handle()
    before = first.bounding_box()["y"]
    tab("#earlier").evaluate("it => { it.click(); it.click(); }")
    expect(tab(".bubble")).to_have_count(300)
    assert abs(first.bounding_box()["y"] - before) <= 1
    tab("#earlier").click()
    expect(tab("#earlier")).to_be_hidden()
    assert tab(".bubble").all_text_contents()[-320:] == [f"Line {number}" for number in range(320)]


def a_restart_is_explained_and_keeps_the_draft(site, tab):
    tab.field("Message").fill("A draft")
    sockets = []
    tab.page.on("websocket", lambda socket: sockets.append(socket.url))
    site.process.kill()
    site.process.wait()
    tab.shows("#offline", "Run goalgraph serve again")
    site.serve(port=urlsplit(site.url).port)
    tab.shows("#offline", "has restarted", "draft is kept")
    assert not sockets, "Firefox would make the next server's page wait for each one that failed"
    tab.fill({"New address": site.url.replace("127.0.0.1", "localhost")})
    site.origins.append(site.origins[0].replace("127.0.0.1", "localhost"))
    tab.press("Open")
    expect(tab("#offline")).to_be_hidden()
    tab.shows("#conversation", "Line 319")
    expect(tab.field("Message")).to_have_value("A draft")


def a_deleted_thread_refuses_and_keeps_the_text(tab, cli):
    cli("delete", "t")
    tab.shows("#error", "There is no thread")
    expect(tab("#conversation")).to_be_empty()
    with tab.page.expect_response("**/api/messages?*") as sent:
        tab.send("Are you there?")
    assert sent.value.status == 400
    expect(tab.field("Message")).to_have_value("Are you there?")
    assert not Service({}).lookup("t")
