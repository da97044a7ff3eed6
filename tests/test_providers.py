"""Provider faults, and servers that are only roughly OpenAI-compatible."""

import time
from email.utils import formatdate

import pytest

from goalgraph.models.faults import http_fault
from tests.conftest import KEY
from tests.scripted import Reply, bash, failure, forever, met, say, spec, write


def first_reply(request):
    return next(message for message in request.messages if message.get("tool_calls"))


def test_passing_faults_are_retried(thread, server):
    server.script(worker=[failure(503), failure(503), failure(503), write("done").but(drop=True), write("done")])
    goal = thread.run()
    assert (goal["status"], goal["usage"]["unknown_requests"]) == ("achieved", 1)
    assert goal["usage"]["by_role"]["worker"]["requests"] == 6


def test_a_silent_provider_times_out_and_is_retried(thread, server):
    server.script(worker=[say().but(delay=60), write("done")])
    assert thread.run(request_timeout=1)["status"] == "achieved"


def test_a_stated_reset_is_waited_out_past_retry_for(thread, server):
    server.script(worker=[failure(429, headers={"Retry-After": "1"}), write("done")])
    assert thread.run(retry_for="10ms")["status"] == "achieved"
    first, second, _ = server.requests["worker"]
    assert second.at - first.at >= 1


@pytest.mark.parametrize(
    ("headers", "body", "seconds"),
    [
        ({"retry-after-ms": "1500", "retry-after": "2"}, "", 1.5),
        ({"retry-after": lambda: formatdate(time.time() + 7200, usegmt=True)}, "", 7200),
        (
            {
                "x-ratelimit-reset-tokens": "6m0s",
                "x-ratelimit-reset-requests": "1h",
                "x-ratelimit-remaining-requests": "9",
            },
            "",
            360,
        ),
        ({"x-ratelimit-reset": lambda: str(int((time.time() + 90) * 1000))}, "", 90),
        ({}, '{"error": {"message": "Please try again in 1m20.5s. Visit the docs."}}', 80.5),
        ({}, '{"error": {"type": "usage_limit_reached", "resets_in_seconds": 9000}}', 9000),
        ({"retry-after": "soon"}, "", None),
    ],
)
def test_reset_times_as_providers_state_them(headers, body, seconds):
    wait = http_fault(429, {name: it() if callable(it) else it for name, it in headers.items()}, body).wait
    assert wait == (pytest.approx(seconds, rel=0.05) if seconds else None)


def test_retries_end_after_retry_for(thread, server):
    server.script(worker=forever(failure(500, "Overloaded")))
    goal = thread.run(retry_for=0.6)
    assert (goal["status"], goal["stop_cause"]) == ("active", "provider") and "Overloaded" in goal["stop_reason"]


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        (failure(401, f"Incorrect API key provided: {KEY}"), "HTTP 401: Incorrect API key provided: [key removed"),
        (failure(404, "The model does not exist"), "The model does not exist"),
        (failure(429, "You exceeded your current quota", code="insufficient_quota"), "exceeded your current quota"),
        (Reply(body="<html>Welcome</html>"), "is the base URL right"),
    ],
)
def test_a_fatal_fault_stops_at_once_with_its_cause(thread, server, fault, cause):
    server.script(worker=[fault, write("done")])
    goal = thread.run()
    assert goal["stop_cause"] == "provider" and cause in goal["stop_reason"] and len(server.requests["worker"]) == 1
    assert thread.send("Try again")["status"] == "achieved"


@pytest.mark.parametrize(
    ("status", "message", "window"),
    [
        (400, "This model's maximum context length is 8192 tokens. However, you requested 9000 tokens", 8192),
        (400, "prompt is too long: 210000 tokens > 200000 maximum", 200_000),
        (400, "Your input exceeds the context window of this model.", None),
        (400, "The input token count (9) exceeds the maximum number of tokens allowed (8).", None),
        (429, "Request too large for gpt-4o on tokens per min (TPM): Limit 30000, Requested 40000.", None),
        (413, "", None),
    ],
)
def test_overflow_as_providers_state_it(status, message, window):
    fault = http_fault(status, {}, message)
    assert (fault.kind, fault.window) == ("overflow", window)


def test_an_overflow_shrinks_the_request_in_every_role(thread, server):
    server.window = 4000
    flood = [bash(f"yes word{n} | head -2500") for n in range(3)]
    server.script(
        worker=[*flood * 5, write("done"), say("long " * 5000)], refiner=[*flood, spec()], judge=[*flood, met()]
    )
    goal = thread.run()
    assert (goal["status"], goal["spec"]) == ("achieved", "The spec.")
    assert all("Do the work" in request.text for role in ("worker", "judge") for request in server.requests[role])


def test_a_goal_that_cannot_fit_the_window_says_so(thread, server):
    goal = thread.run("word " * 5000, context_window=4000)
    assert goal["stop_cause"] == "provider" and "cannot fit the window" in goal["stop_reason"]


def test_an_empty_reply_and_reasoning_survive_in_the_history(thread, server):
    server.script(worker=[write("a").but(reasoning="Let me think."), say(""), write("done")])
    assert thread.run()["status"] == "achieved"
    assert first_reply(server.requests["worker"][-1])["reasoning_content"] == "Let me think."


def delta(finish=None, usage=None, **fields):
    return {"choices": [{"delta": fields, "finish_reason": finish}], "usage": usage}


def touch(name, **more):
    return {"function": {"name": "bash", "arguments": f'{{"command": "touch {name}"}}'}, **more}


@pytest.mark.parametrize(
    "body",
    [
        [delta(tool_calls=[touch("a", id="1", index=0)]), delta("stop", tool_calls=[touch("done", id="2", index=0)])],
        [delta(tool_calls=[touch("a", id="1"), touch("done", id="2")]), "[DONE]"],
        [delta("tool_calls", tool_calls=[touch("a", id="same", index=0), touch("done", id="same", index=1)])],
        {"choices": [{"message": {"content": None, "tool_calls": [touch("a"), touch("done")]}}]},
        {
            "choices": [
                {"message": {"tool_calls": [{"function": {"name": "bash", "arguments": {"command": "touch a done"}}}]}}
            ]
        },
    ],
)
def test_roughly_compatible_replies(thread, server, workspace, body):
    server.script(worker=[Reply(body=body)])
    assert thread.run()["status"] == "achieved" and (workspace / "a").exists()


@pytest.mark.parametrize("ending", [[], [{"error": {"message": "Upstream died"}}]])
def test_a_stream_that_breaks_off_is_not_acted_on(thread, server, workspace, ending):
    server.script(worker=[Reply(body=[delta(tool_calls=[touch("ran", id="1", index=0)]), *ending]), write("done")])
    assert thread.run()["status"] == "achieved" and not (workspace / "ran").exists()


def test_streamed_counts_are_running_totals(thread, server):
    details = {"prompt_tokens_details": {"cached_tokens": 40}, "completion_tokens_details": {"reasoning_tokens": 2}}
    totals = [{"prompt_tokens": 100, "completion_tokens": n, **details} for n in (1, 2, 3)]
    server.script(worker=[Reply(body=[*(delta(usage=it, content="a") for it in totals), "[DONE]"])])
    spend = thread.run(checks=["true"])["usage"]["by_role"]["worker"]
    assert [spend[f"{name}_tokens"] for name in ("input", "cached", "output", "reasoning")] == [100, 40, 3, 2]


def test_parameters_that_a_server_refuses_are_changed(thread, server):
    def picky(request):
        if "max_tokens" in request.body:
            return failure(400, "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead.")
        if "stream_options" in request.body:
            return failure(422, "Extra inputs are not permitted: stream_options")
        return failure(400, "max_tokens is too large: at most 4096") if request.cap > 4096 else met()

    server.script(judge=picky)
    assert thread.run(checks=["true"], max_tokens="1M")["status"] == "achieved"


def test_a_rate_limit_that_speaks_of_tokens_is_no_overflow():
    assert http_fault(429, {}, "Tokens per minute limit exceeded - too many tokens processed.").kind == "passing"


def test_a_server_that_counts_the_replys_cap_against_its_window(thread, server):
    def strict(reply):
        refusal = failure(400, "'max_tokens' is too large. This model's maximum context length is 16384 tokens.")
        return lambda request: refusal if request.tokens * 2 + request.cap > 16384 else reply

    server.script(worker=strict(say()), judge=strict(met()))
    assert thread.run(checks=["true"], max_tokens="1M")["status"] == "achieved"


def test_events_under_another_content_type(thread, server):
    server.script(worker=[write("done").but(headers={"Content-Type": "text/plain"})])
    assert thread.run()["status"] == "achieved"


def test_reset_times_that_never_end_are_given_up(thread, server):
    server.script(worker=forever(failure(503, headers={"Retry-After": "1"})))
    assert thread.run(retry_for="10ms")["stop_cause"] == "provider" and len(server.requests["worker"]) == 2


def test_each_role_has_its_own_model(thread, server):
    server.script(worker=[bash(f"echo {number}") for number in range(45)])
    thread.run(checks=["true"], model="w", judge_model="j", refine_model="r", summary_model="s")
    used = {role: {request.body["model"] for request in requests} for role, requests in server.requests.items()}
    assert used == {"worker": {"w"}, "judge": {"j"}, "refiner": {"r"}, "summary": {"s"}}


DETAILS = [{"type": "reasoning.encrypted", "data": "c2VhbGVk", "index": 0, "format": "google-gemini-v1"}]


@pytest.mark.parametrize("stream", ["on", "off"])
@pytest.mark.parametrize(
    "extras",
    [
        {"reasoning_content": ""},
        {"reasoning_details": DETAILS},
        {"extra_content": {"google": {"thought_signature": "s"}}},
    ],
)
def test_what_a_server_put_on_its_message_goes_back_as_it_came(thread, server, extras, stream):
    server.script(worker=[write("done", "x" * 900).but(extras=extras), *(bash(f"echo {n}") for n in range(21))])
    assert thread.run(stream=stream)["status"] == "achieved"
    for request in (server.requests["worker"][1], server.requests["worker"][-1]):
        message = first_reply(request)
        assert extras.items() <= (message | message["tool_calls"][0]).items()


def test_a_streamed_block_of_reasoning_goes_back_whole(thread, server):
    whole = {"type": "reasoning.text", "index": 0, "text": "Let me think.", "signature": "signed"}
    server.checks_carried_fields = False
    pieces = [{"text": "Let me "}, {"text": "think."}, {"signature": "signed"}]
    chunks = [delta(reasoning_details=[{"type": "reasoning.text", "index": 0, **piece}]) for piece in pieces]
    server.script(worker=[Reply(body=[*chunks, delta("tool_calls", tool_calls=[touch("done", id="1", index=0)])])])
    thread.run()
    assert first_reply(server.requests["worker"][1])["reasoning_details"] == [whole]


def test_a_field_that_a_server_sends_but_does_not_take_is_left_out(thread, server):
    def picky(request):
        if "reasoning" in first_reply(request):
            return failure(400, "'messages.2' : property 'reasoning' is unsupported")
        return say()

    thought = Reply(body=[delta("tool_calls", reasoning="Hm.", tool_calls=[touch("done", id="1", index=0)])])
    server.script(worker=[thought, picky, picky])
    assert thread.run()["status"] == "achieved" and len(server.requests["worker"]) == 3


@pytest.mark.parametrize(
    ("complaint", "field"),
    [
        ("The reasoning_content in the thinking mode must be passed back to the API.", "reasoning_content"),
        ("Function call is missing a thought_signature in functionCall parts.", "thought_signature"),
    ],
)
def test_a_field_that_a_server_demands_on_another_models_call_is_supplied(thread, server, complaint, field):
    def demanding(request):
        return say() if field in str(first_reply(request)) else failure(400, complaint)

    server.checks_carried_fields = False
    server.script(worker=[write("done"), demanding, demanding])
    assert thread.run()["status"] == "achieved"
