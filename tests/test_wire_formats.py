"""What holds in all three wire formats: Chat Completions, Responses and Messages."""

import threading

import pytest

from goalgraph import build_graph
from goalgraph.halt import in_background
from goalgraph.rules.commands import Order
from tests.conftest import CONFIG, KEY, eventually, speak
from tests.scripted import Loopback, bash, event, failure, met, raw_call, say, spec, unmet, write

both_ways = pytest.mark.parametrize("stream", ["on", "off"])


@both_ways
def test_a_goal_is_achieved_and_the_ledger_equals_the_servers_counts(thread, server, api, stream):
    server.script(worker=[write("a") + bash("true"), say(), write("done")], judge=[unmet(), bash("ls"), met()])
    goal = thread.run(stream=stream)
    billed = [sum(counts) for counts in zip(*server.billed, strict=True)]
    assert [goal["status"], goal["usage"]["input_tokens"], goal["usage"]["output_tokens"]] == ["achieved", *billed[:2]]
    assert {request.api for requests in server.requests.values() for request in requests} == {api}


def test_a_reply_arrives_in_pieces(server, workspace, api):
    server.script(worker=[say("A long reply is no silent wait.")])
    events = build_graph().stream({"messages": "Hello"}, CONFIG, stream_mode="custom")
    pieces = [it["text"] for it in events if it["type"] == "text"]
    assert len(pieces) > 1 and "".join(pieces) == "A long reply is no silent wait."


@both_ways
@pytest.mark.parametrize("arguments", ['{"command": "touch ran; echo more', '{"command": "touch ran"}'])
def test_a_call_in_a_reply_that_was_cut_off_never_runs(thread, server, workspace, api, stream, arguments):
    server.script(worker=[raw_call("bash", arguments).but(finish="length"), write("done")])
    assert thread.run(stream=stream)["status"] == "achieved" and not (workspace / "ran").exists()
    assert "cut off" in server.requests["worker"][1].results[-1]


def test_half_a_call_never_runs_whatever_the_finish_reason(thread, server, workspace, api):
    server.script(worker=[raw_call("bash", '{"command": "touch ran'), write("done")])
    assert thread.run()["status"] == "achieved" and not (workspace / "ran").exists()
    assert "not a valid JSON object" in server.requests["worker"][1].results[-1]


def test_a_stream_that_ends_early_is_not_acted_on(thread, server, workspace, api):
    def without_its_end(request):
        reply = bash("touch ran")
        return reply.but(body=server.completion(request, reply)[: {"chat": -3, "responses": -1, "messages": -2}[api]])

    server.script(worker=[without_its_end, write("done")])
    assert thread.run()["status"] == "achieved" and not (workspace / "ran").exists()


@both_ways
def test_a_refusal_stops_the_run_with_the_providers_explanation(thread, server, api, stream):
    server.script(worker=[say("").but(refusal="This could enable harm."), write("done")])
    goal = thread.run(stream=stream)
    assert goal["stop_cause"] == "provider" and "refused the request: This could enable harm." in goal["stop_reason"]
    assert goal["usage"]["by_role"]["worker"]["input_tokens"] == server.requests["worker"][0].tokens
    assert thread.send("It is my own test server")["status"] == "achieved"


def test_a_content_filter_stops_the_run_and_its_calls_never_run(thread, server, workspace, api):
    server.script(worker=[bash("touch ran").but(finish="content_filter")])
    assert "refused the request" in thread.run()["stop_reason"] and not (workspace / "ran").exists()


def test_without_a_budget_a_model_gets_its_own_maximum(thread, server, api):
    server.script(judge=[met().but(reasoning_tokens=60_000)])
    assert thread.run(checks=["true"])["status"] == "achieved"
    assert [request.cap for request in server.requests["judge"]] == [128_000 if api == "messages" else None]


@pytest.mark.parametrize(("budget", "first_cap"), [({"max_cost": 20}, 32_768), ({"max_tokens": 150_000}, 15_000)])
def test_under_a_budget_a_reply_that_was_cut_off_gets_more_room(thread, server, api, budget, first_cap):
    thoughtful = write("done").but(reasoning_tokens=40_000)
    server.script(worker=[thoughtful, thoughtful])
    assert thread.run(refine="off", **budget)["status"] == "achieved"
    first, second, _ = server.requests["worker"]
    assert first.cap == first_cap and second.cap > 40_000 and second.messages == first.messages


def reasoning_in(request):
    blocks = [
        it for message in request.messages if isinstance(message.get("content"), list) for it in message["content"]
    ]
    kinds = ("reasoning", "thinking")
    return [it for it in [*request.messages, *blocks] if it.get("type") in kinds or "reasoning_content" in it]


def test_reasoning_is_carried_through_a_late_spec_masking_and_a_summary(thread, server, api):
    landed = threading.Event()
    steps = [bash(f"seq {number} 400").but(reasoning="Hm.") for number in range(50)]
    server.script(
        worker=[*steps[:3], lambda _: landed.set() or write("a", "x" * 900).but(delay=0.2), *steps[3:], write("done")],
        refiner=[lambda _: landed.wait(30) and spec()],
    )
    assert thread.run()["status"] == "achieved" and server.requests["summary"]
    carried = [len(reasoning_in(request)) for request in server.requests["worker"]]
    assert carried[:3] == [0, 1, 2] and sum(map(bool, carried)) > 40


@pytest.mark.parametrize("first", ["chat", "responses", "messages"])
def test_a_change_of_model_drops_the_other_models_reasoning(thread, server, monkeypatch, api, first):
    speak(first, server, monkeypatch, model="claude-opus-5-6" if first == "messages" else "gpt-6.1-sol")
    server.script(worker=[write("a").but(reasoning="Hm."), failure(401), write("done")])
    assert thread.run(refine="off")["stop_cause"] == "provider" and reasoning_in(server.requests["worker"][1])
    speak(api, server, monkeypatch)
    assert thread.send("/goal resume")["status"] == "achieved"
    request = server.requests["worker"][2]
    assert (request.api, request.results, reasoning_in(request)) == (api, ["Wrote a."], [])


@pytest.mark.parametrize(
    ("wire", "refusal"),
    [
        ("responses", failure(400, "It could not be verified.", code="invalid_encrypted_content")),
        ("messages", failure(400, "messages.1.content.0: Invalid `signature` in `thinking` block")),
    ],
)
def test_reasoning_that_a_server_no_longer_takes_is_left_out(thread, server, monkeypatch, wire, refusal):
    speak(wire, server, monkeypatch)
    server.script(worker=[write("done"), refusal])
    assert thread.run(refine="off")["status"] == "achieved"
    assert [len(reasoning_in(request)) for request in server.requests["worker"]] == [0, 1, 0]


def test_effort_headers_and_body_reach_the_server(thread, server, monkeypatch, api):
    speak(api, server, monkeypatch, headers={"X-Team": "search"}, body={"top_secret_sauce": 1, "max_tokens": 5000})
    server.extra_parameters = {"top_secret_sauce"}
    assert thread.run(checks=["true"], effort="high", max_tokens="1M")["status"] == "achieved"
    request = server.requests["judge"][0]
    effort = (request.body.get("reasoning") or request.body.get("output_config") or {}).get("effort")
    assert (effort or request.body["reasoning_effort"], request.cap) == ("high", 5000)
    assert (request.headers["x-team"], request.body["top_secret_sauce"]) == ("search", 1)


class Stalling(Loopback):
    """Begins a reply, and then sends only filler until the client hangs up."""

    def __init__(self, content_type, filler):
        super().__init__()
        self.url = f"{self.origin}/v1"
        self.head = f"HTTP/1.1 200 OK\r\nContent-Type: {content_type}\r\n\r\n".encode()
        self.filler = filler.encode()
        self.begun, self.hung_up = threading.Event(), threading.Event()

    def answer(self, handler, request):
        handler.wfile.write(self.head)
        self.begun.set()
        try:
            while not self.closed.wait(0.02):
                handler.wfile.write(self.filler)
        except ConnectionError:
            self.hung_up.set()


EMPTY_DELTAS = {
    "chat": {"choices": [{"delta": {"content": "", "reasoning_content": ""}}]},
    "responses": {"type": "response.output_text.delta", "delta": "", "output_index": 0, "content_index": 0},
    "messages": {"type": "content_block_delta", "index": 0, "delta": {"type": "text_delta", "text": ""}},
}


@pytest.mark.parametrize("filler", ["comments", "pings", "empty deltas", "blank lines"])
def test_filler_does_not_outlast_the_timeout(thread, monkeypatch, api, filler):
    events = {
        "comments": ": keep-alive\n\n",
        "pings": event({"type": "ping"}),
        "empty deltas": event(EMPTY_DELTAS[api]),
    }
    stalling = Stalling("text/event-stream", events[filler]) if filler in events else Stalling("application/json", "\n")
    speak(api, stalling, monkeypatch)
    goal = thread.run(request_timeout=0.5, retry_for=0, refine="off", stream=filler in events)
    assert "keep-alives" in goal["stop_reason"] and goal["usage"]["unknown_requests"] == 1
    assert stalling.hung_up.wait(10)
    stalling.close()


def test_a_pause_hangs_up(thread, monkeypatch, api):
    stalling = Stalling("text/event-stream", ": keep-alive\n\n")
    speak(api, stalling, monkeypatch)
    run = in_background(lambda: thread.run(refine="off"))
    eventually(stalling.begun.is_set)
    thread.journal.post(Order("pause"))
    assert run.result(30)["status"] == "paused" and stalling.hung_up.wait(10)
    stalling.close()


def test_input_counts_that_a_messages_stream_gives_only_at_its_start(thread, server, monkeypatch):
    def terse(request):
        events = server.completion(request, say())
        events[-2]["usage"] = {"output_tokens": 1}
        return say().but(body=events)

    speak("messages", server, monkeypatch)
    server.script(worker=[terse])
    usage = thread.run(checks=["true"])["usage"]["by_role"]["worker"]
    assert (usage["input_tokens"], usage["output_tokens"]) == (server.requests["worker"][0].tokens, 1)


def test_another_host_is_asked_through_responses_once_it_says_so(thread, server):
    server.script(worker=[failure(404, "This model is only supported in v1/responses."), write("done")])
    assert thread.run(refine="off")["status"] == "achieved"
    assert [request.api for request in server.requests["worker"]] == ["chat", "responses", "responses"]


def ending_with(server, reply, **choice):
    def changed(request):
        events = server.completion(request, reply)
        for chunk in events[:-1]:
            if chunk["choices"] and chunk["choices"][0].get("finish_reason"):
                chunk["choices"][0] |= choice
        return reply.but(body=events)

    return changed


@pytest.mark.parametrize(
    ("choice", "outcome"),
    [
        ({"finish_reason": "model_length"}, "achieved"),
        ({"finish_reason": "MAX_TOKENS"}, "achieved"),
        ({"finish_reason": "tool_calls", "native_finish_reason": "max_output_tokens"}, "achieved"),
        ({"finish_reason": "abort"}, "achieved"),
        ({"finish_reason": "function_call_filter: MALFORMED_FUNCTION_CALL"}, "achieved"),
        ({"finish_reason": "stop", "native_finish_reason": "SAFETY"}, "refused the request"),
    ],
    ids=str,
)
def test_other_servers_words_for_an_unfinished_reply(thread, server, workspace, choice, outcome):
    server.script(worker=[ending_with(server, bash("touch ran"), **choice), write("done")])
    goal = thread.run(refine="off")
    assert not (workspace / "ran").exists()
    assert outcome in f"{goal['status']} {goal['stop_reason']}"


@pytest.mark.parametrize("then", ["stays open", "drops"])
def test_a_whole_reply_stands_whatever_its_connection_does_next(thread, server, monkeypatch, api, then):
    def send(handler, status, body, *_):
        data = "".join(map(event, body)).encode()
        head = b"HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\nTransfer-Encoding: chunked\r\n\r\n"
        handler.wfile.write(b"%b%x\r\n%b\r\n" % (head, len(data), data))
        handler.close_connection = then == "drops"

    monkeypatch.setattr(server, "send", send)
    goal = thread.run(checks=["true"], refine="off", request_timeout=5, retry_for=0)
    assert (goal["status"], goal["usage"]["unknown_requests"]) == ("achieved", 0), goal["stop_reason"]


def test_a_reply_that_runs_far_past_its_cap_is_hung_up_on(thread, monkeypatch, api):
    endless = Stalling("text/event-stream", event(EMPTY_DELTAS[api]).replace('""', '"la "') * 200)
    speak(api, endless, monkeypatch, body={"max_tokens": 200})
    goal = thread.run(refine="off", max_tokens="100k", max_time=30)
    assert "does not end" in goal["stop_reason"] and endless.hung_up.wait(10)
    endless.close()


def test_replies_that_are_billed_and_unusable_are_not_asked_for_without_end(thread, server):
    server.script(worker=ending_with(server, say(), finish_reason="error"))
    goal = thread.run(refine="off", retry_for=20)
    assert "broke off" in goal["stop_reason"] and len(server.requests["worker"]) == 4


def test_a_model_priced_as_free_that_states_a_cost_keeps_to_max_cost(thread, server):
    server.script(worker=lambda _: bash("date +%N").but(usage={"cost": 0.4}))
    assert 0 < thread.run(refine="off", price="0,0", max_cost=1)["usage"]["cost"] <= 1


def test_a_table_without_a_server_speaks_its_format_to_the_base_url(thread, server, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_BASE_URL", f"{server.origin}/not/here")
    tables = {"main": {"model": "claude-sonnet-5-6", "api": "messages"}}
    assert thread.run(checks=["true"], model="main", models=tables)["status"] == "achieved"
    assert server.requests["worker"][0].route == "/v1/messages"


@both_ways
def test_a_stated_cost_stands(thread, server, api, stream):
    server.script(worker=[say().but(usage={"cost": 0.5})])
    assert thread.run(checks=["true"], stream=stream)["usage"]["by_role"]["worker"]["cost"] == 0.5


def test_a_key_in_reasoning_is_not_kept(thread, server):
    server.checks_carried_fields = False
    server.script(worker=[write("done").but(reasoning=f"The key is {KEY}.")])
    assert thread.run()["status"] == "achieved" and KEY not in str(thread.state["messages"])


def test_a_reply_that_fills_its_cap_was_cut_off_whatever_the_server_says(thread, server, workspace, monkeypatch, api):
    speak(api, server, monkeypatch, body={"max_tokens": 5000})
    count = "completion_tokens" if api == "chat" else "output_tokens"
    server.script(worker=[bash("touch ran").but(usage={count: 5000}), write("done")])
    assert thread.run()["status"] == "achieved" and not (workspace / "ran").exists()
