"""`goalgraph serve`, and its page in headless Chromium."""

import os
import shutil
import signal

import httpx
import pytest
from playwright.sync_api import expect, sync_playwright

from tests.conftest import eventually
from tests.scripted import bash, call, forever, met, question, say, spec, tick, unmet, write

ROUTES = [
    "",
    "app.js",
    "app.css",
    "none",
    *(f"api/{it}" for it in ("threads", "messages", "events", "goal", "diff", "report")),
]
UNTIL_GO = bash("until [ -e go ]; do sleep 0.05; done; touch done")
MARKUP = (
    '<img src="https://example.org/a.png" onerror="document.title=1"> ![b](https://example.org/b.png) **c** \x1b[31m'
)

expect.set_options(timeout=30_000)


def start_browser(playwright):
    """Not in a test's own temp folder, whose path is too long for Chromium's socket."""
    program = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    return program and playwright.chromium.launch(executable_path=program, env=os.environ | {"TMPDIR": "/tmp"})


@pytest.fixture
def url(cli, server):
    return cli.start("serve", "--port", "0").stdout.readline().split()[-1]


@pytest.fixture
def page(url):
    with sync_playwright() as playwright:
        page = (start_browser(playwright) or pytest.skip("Chromium is not installed")).new_page()
        troubles = []
        page.on("pageerror", lambda error: troubles.append(error))
        page.on(
            "request", lambda request: request.url.startswith(url.partition("?")[0]) or troubles.append(request.url)
        )
        page.goto(url)
        yield page
        assert not troubles


def type_and_send(page, text):
    page.get_by_label("Message").fill(text)
    page.keyboard.press("Enter")


def test_a_goal_from_the_form_to_its_card(page, server, workspace):
    server.script(
        refiner=[spec("The notes are clear")],
        worker=[write("notes", "Clear"), say("Which?"), say("And now?"), UNTIL_GO],
        judge=[
            call("read", path="notes"),
            question(checklist=[tick(2, "notes")]),
            question("Sure?", only_user=True),
            met(),
        ],
    )
    page.get_by_role("button", name="New goal").click()
    page.get_by_label("Max turns").fill("many")
    page.locator("[name=objective]").fill("Write the notes")
    page.get_by_label("Checks").fill("test -e done")
    page.get_by_role("button", name="Start").click()
    expect(page.locator("#start-error")).to_contain_text("max_turns must be")
    page.get_by_label("Max turns").fill("9")
    page.get_by_role("button", name="Start").click()

    expect(page.locator("#chip")).to_have_text("◎ goal · 1/2")
    page.get_by_label("Message").fill("A draft")
    page.reload()
    expect(page.locator("#question-text")).to_have_text("Which one?")
    expect(page.get_by_label("Message")).to_have_value("A draft")
    parked_input, panel = (page.locator(it).bounding_box() for it in ("#input", "#question"))
    last_message = page.locator("#conversation > :last-child").bounding_box()
    assert last_message["y"] + last_message["height"] <= panel["y"]

    page.get_by_role("button", name="Second").click()
    expect(page.locator("#question-text")).to_have_text("Sure?")
    type_and_send(page, "Quite sure")
    expect(page.locator("#question")).to_be_hidden()
    assert page.locator("#input").bounding_box() == parked_input
    (workspace / "go").touch()

    page.get_by_role("button", name="Goal achieved").click()
    assert [request.last for request in server.requests["worker"][2:4]] == ["Second", "Quite sure"]
    expect(page.locator("#details")).to_contain_text("file: notes")
    expect(page.locator("#controls")).to_be_hidden()
    page.get_by_text("Changes to the workspace").click()
    expect(page.locator("#diff")).to_contain_text("+Clear")


def test_the_page_controls_a_goal_that_another_process_runs(page, server, cli, workspace):
    server.script(worker=[UNTIL_GO, say(), write("done")], judge=[unmet()])
    process = cli.start_goal("--max-turns", "1")
    page.get_by_role("link", name="Do the work").click()
    expect(page.locator(".call")).to_contain_text("until")
    page.get_by_role("button", name="Pause").click()
    assert process.wait(30) == 5
    page.get_by_role("button", name="Resume").click()
    expect(page.locator("#standing")).to_contain_text("capped")

    page.locator("#chip").click()
    resume = page.locator("#buttons").get_by_role("button", name="Resume")
    expect(resume).to_be_disabled()
    expect(page.locator("#buttons")).to_contain_text("max_turns=1 is used up")
    page.get_by_label("New limits").fill("max_turns=5")
    page.keyboard.press("Enter")
    resume.click()
    expect(page.locator("#details-title")).to_have_text("Goal: achieved")


def test_markup_stays_text_and_the_page_fits_a_phone(page, server):
    server.script(
        worker=[write(MARKUP[:9]) + bash(f"echo '{MARKUP}'"), say(MARKUP)], judge=[question(MARKUP, [MARKUP])]
    )
    page.set_viewport_size({"width": 375, "height": 700})
    type_and_send(page, f"/goal {MARKUP}")
    for place in ("#title", ".user", ".assistant", "#question-text", "#options"):
        expect(page.locator(place)).to_contain_text(MARKUP)
    page.locator("#chip").click()
    expect(page.locator(".goal-text")).to_have_text(MARKUP)
    assert page.locator("img").count() == 0
    assert page.evaluate("document.documentElement.scrollWidth") == 375


def test_every_route_refuses_strangers(url):
    origin, _, query = url.partition("/?")
    with httpx.Client(base_url=origin) as client:
        for route, method in ((route, method) for route in ROUTES for method in ("GET", "POST")):
            attempts = [
                ("", {}),
                ("token=wrong", {}),
                (query, {"Host": "example.org"}),
                (query, {"Origin": "http://localhost:1"}),
            ]
            statuses = [client.request(method, f"/{route}?{token}", headers=it).status_code for token, it in attempts]
            assert statuses == [401, 401, 403, 403], route
        assert client.get(f"/?{query}").status_code == 200


def test_serve_resumes_a_crashed_goal_and_no_stopped_one(cli, thread, server, tmp_path):
    server.script(worker=[say().but(delay=600)] * 2, judge=forever(met()))
    for number, (name, ending) in enumerate([("stopped", signal.SIGINT), ("t", signal.SIGKILL)], 1):
        process = cli.start_goal(thread=name, afresh=True)
        eventually(lambda number=number: len(server.requests["worker"]) == number)
        process.send_signal(ending)
        process.wait()
    server.script(worker=[write("done")])
    serving = cli.start("serve", "--port", "0")
    token = serving.stdout.readline().split("=")[-1].strip()
    eventually(lambda: thread.journal.view().goal["status"] == "achieved")
    assert cli.json("status", "stopped")["stop_cause"] == "cancelled"
    assert not any(token.encode() in file.read_bytes() for file in tmp_path.rglob("*") if file.is_file())
    serving.terminate()
    assert "Traceback" not in serving.communicate(timeout=30)[1]


def test_a_thread_that_is_deleted_elsewhere_leaves_the_page(page, url, thread, cli):
    thread.run("The old goal", checks=["true"])
    page.goto(f"{url}#t")
    expect(page.locator("#conversation")).to_contain_text("The old goal")
    cli("delete", "t")
    expect(page.locator("#error")).to_contain_text("There is no thread")
    expect(page.locator("#conversation")).to_be_empty()
