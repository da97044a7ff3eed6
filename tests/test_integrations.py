"""Models behind LangChain's integrations, each against a loopback server that speaks its API."""

import json

import pytest
from langchain_openai import ChatOpenAI

from goalgraph import Refused
from goalgraph.models.chat_completions import tier_options
from goalgraph.settings import Settings
from tests.scripted import Loopback, failure, raw_call, write


class Api(Loopback):
    """A worker that writes `done` and a judge that agrees; a subclass gives the wire format."""

    def __init__(self):
        super().__init__()
        self.requests, self.failures = [], []

    def next_call(self, request, has_result):
        self.requests.append(request)
        if "submit_verdict" in json.dumps(request.body["tools"]):
            return "submit_verdict", {"met": True, "reason": "Fine."}
        return None if has_result else ("write", {"path": "done", "content": "x"})


class Anthropic(Api):
    def answer(self, handler, request):
        if self.failures:
            status, message = self.failures.pop(0)
            return self.send(handler, status, {"type": "error", "error": {"type": "error", "message": message}})
        body, blocks = (
            request.body,
            [it for message in request.body["messages"] for it in message["content"] if isinstance(it, dict)],
        )
        uses, results = ([it[key] for it in blocks if key in it] for key in ("id", "tool_use_id"))
        if (
            request.path != "/v1/messages"
            or uses != results
            or not body["max_tokens"]
            or body["messages"][0]["role"] != "user"
        ):
            return self.send(handler, 400, {"type": "error", "error": {"message": "malformed"}})
        made = self.next_call(request, results)
        content = (
            [{"type": "tool_use", "id": "toolu_1", "name": made[0], "input": made[1]}]
            if made
            else [{"type": "text", "text": "Done."}]
        )
        usage = {
            "input_tokens": 10,
            "cache_read_input_tokens": 1000,
            "cache_creation_input_tokens": 100,
            "output_tokens": 20,
        }
        thinking = {"type": "thinking", "thinking": "Hm.", "signature": "signed"}
        reply = {
            "id": "msg_1",
            "type": "message",
            "role": "assistant",
            "model": body["model"],
            "content": [thinking, *content],
        }
        return self.send(handler, 200, reply | {"stop_reason": "tool_use" if made else "end_turn", "usage": usage})


class Responses(Api):
    def answer(self, handler, request):
        if request.path != "/v1/responses":
            return self.send(handler, 404, {"error": {"message": "This model is only supported in v1/responses."}})
        calls, results = (
            [it["call_id"] for it in request.body["input"] if it.get("type") == kind]
            for kind in ("function_call", "function_call_output")
        )
        if calls != results:
            return self.send(handler, 400, {"error": {"message": "No tool output found for function call"}})
        made = self.next_call(request, results)
        text = {
            "type": "message",
            "id": "msg_1",
            "role": "assistant",
            "content": [{"type": "output_text", "text": "Done.", "annotations": []}],
        }
        output = (
            {
                "type": "function_call",
                "id": "fc_1",
                "call_id": "call_1",
                "name": made[0],
                "arguments": json.dumps(made[1]),
            }
            if made
            else text
        )
        details = {"input_tokens_details": {"cached_tokens": 40}, "output_tokens_details": {"reasoning_tokens": 5}}
        reply = {
            "id": "resp_1",
            "object": "response",
            "created_at": 1,
            "model": "m",
            "status": "completed",
            "output": [output],
        }
        return self.send(
            handler, 200, reply | {"usage": {"input_tokens": 100, "output_tokens": 20, "total_tokens": 120, **details}}
        )


class Ollama(Api):
    def answer(self, handler, request):
        if request.body.get("model") != "qwen3:8b":
            return self.send(handler, 404, {"error": "model not found"})
        if request.path == "/api/show":
            return self.send(handler, 200, {"model_info": {"qwen3.context_length": 16_000}})
        made = self.next_call(request, any(message["role"] == "tool" for message in request.body["messages"]))
        message = (
            {"tool_calls": [{"function": {"name": made[0], "arguments": made[1]}}]} if made else {"content": "Done."}
        )
        reply = {
            "model": "qwen3:8b",
            "message": {"role": "assistant", "content": "", **message},
            "done": True,
            "done_reason": "stop",
        }
        return self.send(handler, 200, reply | {"prompt_eval_count": 100, "eval_count": 20})


@pytest.fixture
def api(request, monkeypatch, server):
    served = request.param()
    monkeypatch.setenv("ANTHROPIC_API_KEY", "sk-ant-0123456789abcdef")
    for name in ("ANTHROPIC_BASE_URL", "OLLAMA_HOST"):
        monkeypatch.setenv(name, served.origin)
    yield served
    served.close()


@pytest.mark.parametrize("api", [Anthropic], indirect=True)
def test_anthropic_with_prompt_caching(thread, api):
    api.failures = [(529, "Overloaded")]
    goal = thread.run(model="anthropic:claude-sonnet-4-5", refine="off", max_cost=1)
    worker = goal["usage"]["by_role"]["worker"]
    assert (goal["status"], worker["requests"], worker["input_tokens"], worker["cached_tokens"]) == (
        "achieved",
        3,
        2220,
        2000,
    )
    assert worker["cost"] == pytest.approx(2 * (10 * 3 + 1000 * 0.3 + 100 * 3.75 + 20 * 15) / 1e6)
    assert all("cache_control" in json.dumps(request.body) and request.cap <= 16_384 for request in api.requests)
    assert api.requests[1].messages[1]["content"][0]["signature"] == "signed"
    api.failures = [(400, "Your credit balance is too low")]
    assert "credit balance" in thread.run(model="anthropic:claude-sonnet-4-5")["stop_reason"]


@pytest.mark.parametrize("api", [Responses], indirect=True)
def test_the_responses_api_where_a_model_needs_it(thread, api):
    goal = thread.run(base_url=f"{api.origin}/v1", refine="off", max_tokens="100k")
    assert (goal["status"], goal["usage"]["cached_tokens"], goal["usage"]["reasoning_tokens"]) == ("achieved", 120, 15)
    assert all(request.body["max_output_tokens"] for request in api.requests)


@pytest.mark.parametrize("api", [Ollama], indirect=True)
def test_ollama_with_its_window_discovered(thread, api):
    assert thread.run(model="ollama:qwen3:8b", refine="off", max_tokens="100k")["status"] == "achieved"
    assert all(it.body["options"]["num_ctx"] == 16_000 > it.body["options"]["num_predict"] for it in api.requests)
    with pytest.raises(Refused, match="ollama pull other"):
        thread.run(model="ollama:other")


def test_a_model_object_has_every_attempt_in_the_ledger_and_no_cut_off_call_run(thread, server, workspace):
    cut_off = raw_call("bash", '{"command": "touch ran').but(finish="length")
    server.script(worker=[failure(500), cut_off, write("done")])
    goal = thread.run(model=ChatOpenAI(model="theirs", streaming=True))
    assert (goal["status"], goal["usage"]["by_role"]["worker"]["requests"]) == ("achieved", 4), goal["stop_reason"]
    assert not (workspace / "ran").exists()


def test_a_service_tier_of_unknown_price_refuses_max_cost(thread):
    with pytest.raises(Refused, match="`price`"):
        thread.run(model=ChatOpenAI(model="gpt-4o", service_tier="priority"), max_cost=1)


@pytest.mark.parametrize(
    ("settings", "tier"),
    [
        ({}, "default"),
        ({"base_url": "https://eu.api.openai.com/v1"}, "default"),
        ({"price": (2.5, 20)}, None),
        ({"base_url": "http://127.0.0.1:8000/v1"}, None),
    ],
)
def test_openai_is_asked_for_the_tier_whose_price_is_used(settings, tier):
    assert tier_options(Settings(**settings)).get("service_tier") == tier
