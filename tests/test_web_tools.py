"""`web_search` and `web_fetch`, against a loopback server with Tavily's documented API."""

import json

import pytest

from goalgraph.halt import Halt
from tests.conftest import eventually
from tests.scripted import Loopback, call, met, tick

TAVILY_KEY = "tvly-0123456789abcdef"
PAGE = "https://example.org/herons"


class Tavily(Loopback):
    def __init__(self):
        super().__init__()
        self.requests, self.failures = [], []
        self.headers = {}

    def answer(self, handler, request):
        self.requests.append(request)
        if request.headers.get("authorization") != f"Bearer {TAVILY_KEY}":
            return self.send(handler, 401, {"detail": {"error": "Unauthorized: missing or invalid API key."}})
        if self.failures:
            body = {"detail": {"error": "The plan's limit is reached."}}
            return self.send(handler, self.failures.pop(0), body, self.headers)
        if request.path == "/search":
            hit = {"title": "Herons", "url": PAGE, "content": "They wade.", "score": 0.9}
            return self.send(handler, 200, {"query": request.body["query"], "results": [hit], "response_time": 0.1})
        if request.body["urls"] == PAGE:
            return self.send(
                handler, 200, {"results": [{"url": PAGE, "raw_content": "Herons wade."}], "failed_results": []}
            )
        return self.send(
            handler, 200, {"results": [], "failed_results": [{"url": request.body["urls"], "error": "404"}]}
        )


@pytest.fixture
def tavily(monkeypatch):
    service = Tavily()
    monkeypatch.setenv("TAVILY_API_KEY", TAVILY_KEY)
    monkeypatch.setenv("GOALGRAPH_TAVILY_URL", service.origin)
    yield service
    service.close()


def test_search_and_fetch(use, tavily):
    found, page, missing, long = use(
        call("web_search", query="herons"),
        call("web_fetch", url=PAGE),
        call("web_fetch", url=f"{PAGE}/none"),
        call("web_search", query="x" * 401),
    )
    assert (found, page) == (f"Herons\n{PAGE}\nThey wade.", "Herons wade.")
    assert "404" in missing and "400 characters" in long and len(tavily.requests) == 3


@pytest.mark.parametrize(
    ("status", "result"),
    [(400, "limit"), (401, "limit"), (432, "limit"), (433, "limit"), (429, "Herons"), (500, "Herons")],
)
def test_passing_errors_are_retried_and_the_rest_are_told(use, tavily, status, result):
    tavily.failures = [status]
    assert result in use(call("web_search", query="herons"))[0]


@pytest.mark.parametrize("status", [429, 503])
def test_the_wait_that_tavily_asks_for_is_kept(use, tavily, monkeypatch, status):
    waits = []
    monkeypatch.setattr(Halt, "sleep", lambda _, seconds: waits.append(seconds))
    tavily.failures, tavily.headers = [status], {"Retry-After": "60"}
    assert "Herons" in use(call("web_search", query="herons"))[0] and waits == [60]


@pytest.mark.parametrize("moment", ["3600", "Fri, 01 Jan 2100 00:00:00 GMT"])
def test_a_wait_too_long_for_a_call_is_told_to_the_model(use, tavily, moment):
    tavily.failures, tavily.headers = [429], {"Retry-After": moment}
    assert "asks for a wait of" in use(call("web_fetch", url=PAGE))[0] and len(tavily.requests) == 1


def test_a_pause_ends_the_wait_for_tavily(cli, server, tavily):
    tavily.failures, tavily.headers = [429], {"Retry-After": "60"}
    server.script(worker=[call("web_search", query="herons")])
    runner = cli.start_goal()
    eventually(lambda: tavily.requests)
    cli("pause", "t")
    assert json.loads(runner.communicate()[0])["status"] == "paused" and len(tavily.requests) == 1


def test_a_fetched_source_is_evidence_and_a_dead_one_is_not(thread, server, tavily):
    dead = f"{PAGE}/none"
    server.script(
        judge=[call("web_fetch", url=PAGE) + call("web_fetch", url=dead), met(tick(1, dead)), met(tick(1, PAGE))]
    )
    goal = thread.run(checks=[])
    assert [it["ref"] for it in goal["checklist"][0]["evidence"]] == [PAGE]
    assert all("web_search" in server.requests[role][0].tools for role in ("worker", "judge", "refiner"))
    assert "Web: on" in thread.log("notice")[0]


def test_web_is_off_without_a_key_or_by_its_setting(thread, server, tavily, monkeypatch):
    thread.run(checks=["true"], web="off")
    monkeypatch.delenv("TAVILY_API_KEY")
    thread.run(checks=["true"], web="on")
    assert not any("web_search" in request.tools for request in server.requests["worker"])
    assert "no TAVILY_API_KEY" in thread.log("notice")[-2]
