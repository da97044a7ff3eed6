"""A first run with one key, on the providers' own host names; named models; fallbacks."""

import json
import re
import shlex

import pytest
from genai_prices import Usage, calc_price

from goalgraph import Refused
from goalgraph.models.defaults import BY_KEY
from tests.conftest import KEY, ROOT, put
from tests.generated import PAGES
from tests.hosts import listed_models, shutdown_dates
from tests.scripted import ScriptedServer, bash, call, failure, forever, say, write

GOAL = ("run", "Go", "--check", "true", "--thread", "t")


@pytest.mark.parametrize(
    ("variable", "model", "host", "wire"),
    [
        ("OPENAI_API_KEY", "gpt-6.2-sol", "api.openai.com", "responses"),
        ("ANTHROPIC_API_KEY", "claude-sonnet-5-6", "api.anthropic.com", "messages"),
    ],
)
def test_the_readmes_first_command_needs_one_key(
    hosts, server, cli, workspace, monkeypatch, variable, model, host, wire
):
    monkeypatch.setenv(variable, KEY)
    put(workspace, {"calc.py": "two = 3", "test_calc.py": "import calc\ndef test(): assert calc.two == 2"})
    server.script(worker=[bash("pytest -q"), call("edit", path="calc.py", old="3", new="1 + 1")])
    command = re.search(r"uv run goalgraph (.*)", (ROOT / "README.md").read_text())[1]
    result = cli(*(workspace if word.startswith("~/") else word for word in shlex.split(command)), afresh=True)
    assert "Goal achieved" in result.stdout and f"so it is {model}, the default for {variable}" in result.stderr
    requests = [request for role in server.requests.values() for request in role]
    assert {(it.model, it.headers["host"], it.api, it.body["stream"]) for it in requests} == {(model, host, wire, True)}
    if wire == "responses":
        assert {(it.body["store"], it.body["service_tier"]) for it in requests} == {(False, "default")}


def test_no_default_or_page_names_a_model_that_is_being_shut_down():
    texts = [path.read_text() for path in [*PAGES, *ROOT.glob("examples/*.py"), *ROOT.glob("goalgraph/cli/*.py")]]
    named = {*BY_KEY.values(), *re.findall(r"\b(?:gpt-\d|claude-[a-z]+-\d|o\d-)[\w.-]*(?<!\.)", " ".join(texts))}
    assert "gpt-5" in shutdown_dates() and named <= listed_models() - shutdown_dates().keys()


def test_a_thread_keeps_the_model_that_was_chosen_for_it(hosts, server, cli, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", KEY)
    server.script(worker=[failure(403)])
    cli(*GOAL, code=1)
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    cli("resume", "t")
    assert set(hosts.reached) == {"api.anthropic.com"}


def test_a_bare_claude_name_goes_to_anthropic_beside_an_openai_worker(hosts, server, cli, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    assert "Set ANTHROPIC_API_KEY" in cli(*GOAL, "--judge-model", "claude-opus-5-6", code=2).stderr
    monkeypatch.setenv("ANTHROPIC_API_KEY", "sk-ant-0123456789")
    cli(*GOAL, "--judge-model", "claude-opus-5-6")
    assert "sk-ant-0123456789" in str(server.requests["judge"][0].headers)
    assert KEY not in str(server.requests["judge"][0].headers) and server.requests["worker"][0].api == "responses"


def test_azure_starts_with_responses(hosts, server, cli, monkeypatch):
    monkeypatch.setenv("AZURE_OPENAI_API_KEY", KEY)
    cli(*GOAL, "--model", "gpt-6.2-sol", "--base-url", "https://team.openai.azure.com/openai/v1?api-version=preview")
    assert server.requests["worker"][0].path == "/openai/v1/responses?api-version=preview"


def test_claude_through_openrouter_is_cached_and_costs_what_the_receipt_says(hosts, server, cli, monkeypatch):
    monkeypatch.setenv("OPENROUTER_API_KEY", KEY)
    server.script(
        worker=[say().but(usage={"cost": 0.01, "is_byok": True, "cost_details": {"upstream_inference_cost": 0.2}})]
    )
    goal = cli.json(*GOAL, "--model", "openrouter:anthropic/claude-sonnet-5.6", "--max-cost", 50)
    assert goal["usage"]["by_role"]["worker"]["cost"] == pytest.approx(0.21)
    assert server.requests["worker"][0].body["cache_control"] == {"type": "ephemeral"}


def test_an_open_model_costs_what_its_host_charges(hosts, server, cli):
    def cost_on(url):
        server.script(worker=[say().but(usage={"prompt_tokens": 10**6, "completion_tokens": 0, "total_tokens": 10**6})])
        goal = cli.json(*GOAL, "--model", "openai/gpt-oss-120b", "--base-url", url)
        return goal["usage"]["by_role"]["worker"]["cost"]

    listed = calc_price(Usage(input_tokens=10**6), "openai/gpt-oss-120b", provider_id="groq").total_price
    assert (cost_on("https://api.groq.com/openai/v1"), cost_on(server.url)) == (float(listed), None)


@pytest.mark.parametrize("model", ["gpt-oss-120b", "deepseek-chat", "mistral-large-latest"])
def test_on_an_unknown_host_only_closed_models_have_a_price(thread, model):
    with pytest.raises(Refused, match="`price`"):
        thread.run(model=model, max_cost=1)


def test_without_a_key_the_ways_to_start_are_named(cli):
    assert "OPENAI_API_KEY or ANTHROPIC_API_KEY" in cli(*GOAL, code=2).stderr


def test_a_servers_only_model_is_taken_and_several_are_listed(server, cli, monkeypatch):
    monkeypatch.delenv("GOALGRAPH_MODEL")
    server.models = ["qwen3:8b", "llama"]
    assert "serves several: llama, qwen3:8b" in cli(*GOAL, code=2).stderr and not server.requests
    server.models = ["local"]
    assert "so it is local, the only model that 127.0.0.1 serves" in cli(*GOAL).stderr
    assert server.requests["judge"][0].model == "local"


@pytest.fixture
def other():
    second = ScriptedServer()
    yield second
    second.close()
    assert not second.violations


def test_a_local_worker_and_a_hosted_judge_each_have_their_own_key_and_price(server, other, cli, tmp_path, monkeypatch):
    monkeypatch.setenv("JUDGES_PASS", "judge-0123456789")
    tables = f"""
        model = "small"
        judge_model = "stern"
        price = "99,99"
        [models.small]
        model = "qwen3"
        base_url = "{other.url}"
        price = "0,0"
        headers = {{ X-Gate-Token = "gate-0123456789" }}
        [models.stern]
        model = "claude-opus-5-6"
        base_url = "{server.url}"
        api = "messages"
        api_key_env = "JUDGES_PASS"
        price = [3, 3]
    """
    put(tmp_path, {"config/config.toml": tables})
    monkeypatch.delenv("GOALGRAPH_MODEL")
    other.script(worker=[bash("env; echo judge-0123456789 gate-0123456789")])
    usage = cli.json(*GOAL, "--max-cost", 1)["usage"]
    assert usage["by_role"]["worker"]["cost"] == 0 and usage["cost"] == pytest.approx(sum(server.billed[0][:2]) * 3e-6)
    assert "judge-0123456789" in str(server.requests["judge"][0].headers)
    assert "authorization" not in other.requests["worker"][0].headers
    assert "JUDGES_PASS" not in other.requests["worker"][1].last
    stored = b"".join(path.read_bytes() for path in (tmp_path / "home").rglob("*") if path.is_file())
    assert b"0123456789" not in stored


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        ({"api": "grpc"}, "models.it.api must be chat or responses or messages"),
        ({"api_key": "sk-0123"}, "but has 'api_key'"),
        ({"api_key_env": "sk-0123"}, "not the key itself"),
        ({"api_key_env": "NOT_SET"}, "NOT_SET, which api_key_env names, is not set"),
        ({"body": {"n": 4}}, "models.it.body must be a table"),
        ({"body": {"service_tier": "priority"}, "model": "gpt-6.2-sol"}, "`price`"),
        ({"price": 3}, "IN,OUT"),
    ],
)
def test_a_bad_table_is_refused_with_its_cause(server, cli, table, cause):
    flags = ["--model", "it", "--models", json.dumps({"it": table}), "--max-cost", 1]
    complaint = cli(*GOAL, *flags, code=2).stderr
    assert cause in complaint and "sk-0123" not in complaint and not server.requests


@pytest.mark.parametrize(
    "fault", [failure(503), failure(429, headers={"Retry-After": "3600"})], ids=["down", "limited"]
)
def test_the_fallback_takes_over_from_a_provider_that_stays_down(thread, server, other, fault):
    server.script(worker=forever(fault))
    other.script(worker=[write("a"), write("done")])
    spare = {"spare": {"model": "claude-sonnet-5-6", "base_url": other.url, "api": "messages"}}
    goal = thread.run(fallback_model="spare", models=spare, retry_for=1)
    assert goal["status"] == "achieved" and len(other.requests["worker"]) == 3 and len(server.requests["worker"]) <= 3
    assert any("Going on with claude-sonnet-5-6" in notice for notice in thread.log("notice"))


@pytest.mark.parametrize(("fault", "status"), [(failure(503), "achieved"), (failure(401), "active")])
def test_the_fallback_is_not_for_a_blip_or_a_wrong_key(thread, server, fault, status):
    server.script(worker=[fault, write("done")])
    assert thread.run(fallback_model="spare")["status"] == status
    assert {request.model for request in server.requests["worker"]} == {"scripted"}


def test_a_fallback_of_unknown_price_is_refused_under_max_cost(thread):
    with pytest.raises(Refused, match="price of spare"):
        thread.run(model="gpt-6.2-sol", fallback_model="spare", max_cost=1)


def test_doctor_takes_each_roles_model_through_two_steps(server, cli, api):
    server.script(worker=[call("read", path="notes.txt"), say(), call("read", path="notes.txt"), failure(400, "No.")])
    lines = cli("doctor", "--judge-model", "other", "--sandbox", "off", code=1).stdout.splitlines()
    assert "a command ran" in lines[2] and "(worker, refiner, summary) called a tool and took its result" in lines[4]
    assert lines[5].startswith("FAIL") and "did not take the result" in lines[5]
    assert server.requests["worker"][1].results == ["The meeting is on Tuesday."]
