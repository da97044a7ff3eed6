import itertools
import random
import threading

import pytest

from goalgraph import Refused, build_graph
from goalgraph.halt import in_background
from goalgraph.rules.commands import Order
from tests.conftest import CONFIG, eventually, is_alive, post
from tests.scripted import Reply, bash, call, failure, forever, met, say, spec, unmet, write

PATIENT = {"stall_turns": 0, "churn_turns": 0, "idle_turns": 0}


def busy_worker(first=None):
    numbers = itertools.count()
    steps = forever(*[lambda _: bash(f"seq {next(numbers)} 9999 | head -c 2000")] * 5, say())
    return lambda request: first if first and not request.results else steps(request)


def tokens(usage):
    return usage["input_tokens"] + usage["output_tokens"]


def billed(server):
    return sum(tokens_in + tokens_out for tokens_in, tokens_out, _ in server.billed)


@pytest.mark.parametrize("stream", ["on", "off"])
def test_the_ledger_equals_the_servers_count_by_role(thread, server, stream):
    server.script(worker=[failure(500), write("done")])
    usage = thread.run(price="2,10", stream=stream)["usage"]
    assert tokens(usage) == billed(server) and usage["unknown_requests"] == 0
    assert usage["cost"] == pytest.approx((2 * usage["input_tokens"] + 10 * usage["output_tokens"]) / 1e6)
    assert usage["by_role"]["judge"]["input_tokens"] == server.requests["judge"][0].tokens
    assert usage == thread.journal.view().goal["usage"]


def test_a_token_budget_is_mostly_used_and_never_passed(thread, server):
    server.script(worker=busy_worker())
    goal = thread.run(max_tokens="200k", **PATIENT)
    assert (goal["status"], goal["stop_cause"]) == ("capped", "max_tokens")
    assert 160_000 <= tokens(goal["usage"]) == billed(server) <= 200_000


def test_a_budget_leaves_room_for_a_last_judgment(thread, server):
    numbers = itertools.count()
    server.script(worker=lambda _: bash(f"touch done; seq {next(numbers)} 9999 | head -c 2000"))
    assert thread.run(max_tokens="200k")["status"] == "achieved"


def test_a_cost_budget_at_list_prices(thread, server):
    server.script(worker=busy_worker())
    goal = thread.run(model="gpt-4o", max_cost="$0.10", **PATIENT)
    cost = sum(2.5 * tokens_in + 10 * tokens_out for tokens_in, tokens_out, _ in server.billed) / 1e6
    assert goal["stop_cause"] == "max_cost" and 0.05 < cost <= 0.10 and goal["usage"]["cost"] == pytest.approx(cost)


def test_max_cost_needs_a_price(thread, server, cli):
    with pytest.raises(Refused, match="`price`"):
        thread.run(model="gpt-4o", judge_model="unheard-of", max_cost=1)
    assert not server.requests
    thread.run()
    assert "`price`" in cli("budget", "t", "max_cost=1", code=2).stderr
    assert thread.send("/goal budget max_cost=1")["max_cost"] is None and "`price`" in thread.reply


def test_what_cannot_fit_is_not_sent(thread, server):
    assert thread.run(max_tokens=500)["stop_cause"] == "max_tokens" and not server.requests


def test_a_spent_budget_is_raised_and_the_goal_resumed(thread, server, cli):
    server.script(worker=busy_worker())
    before = thread.run(max_tokens="30k", **PATIENT)
    sent = len(server.billed)
    assert "max_tokens=30,000 is used up" in cli("resume", "t", code=2).stderr
    assert cli.json("budget", "t", "max_tokens=1M")["status"] == "capped" and len(server.billed) == sent
    server.script(worker=[write("done")])
    after = cli.json("resume", "t")
    assert tokens(before["usage"]) < tokens(after["usage"]) == billed(server)


@pytest.mark.parametrize("role", ["worker", "judge"])
def test_a_budget_is_raised_on_a_running_goal(thread, server, role):
    scripts = {"worker": [say(), write("done")], "judge": [met()]}
    scripts[role][0] = post("budget", "max_turns=0", then=scripts[role][0])
    server.script(**scripts)
    assert thread.run(max_turns=1)["status"] == "achieved"


def test_a_budget_lowered_during_a_judgment_holds_at_once(thread, server):
    server.script(judge=[post("budget", "max_tokens=100", then=call("list").but(delay=1))])
    assert thread.run()["stop_cause"] == "max_tokens" and len(server.requests["judge"]) == 1


def test_writing_to_the_cache_is_paid_for(thread, server):
    def cost(**details):
        usage = {"prompt_tokens": 1000, "completion_tokens": 0, "prompt_tokens_details": details}
        server.script(worker=[Reply(body={"choices": [{"message": {"content": "Done."}}], "usage": usage})])
        return thread.run(checks=["true"], model="claude-sonnet-4-5")["usage"]["by_role"]["worker"]["cost"]

    assert (cost(), cost(cache_write_tokens=1000)) == (0.003, 0.00375)


def test_max_time_kills_a_running_command(thread, server, workspace):
    server.script(worker=[bash("echo $$ > pid; exec sleep 600")])
    goal = thread.run(max_time=2)
    assert goal["stop_cause"] == "max_time" and goal["usage"]["active_seconds"] >= 2 and not is_alive(workspace / "pid")
    assert thread.send("/goal resume")["usage"]["active_seconds"] == goal["usage"]["active_seconds"]


def test_missing_usage_is_unknown_and_keeps_its_reservation(thread, server, cli):
    server.script(worker=forever(call("list").but(receipt=False)))
    goal = thread.run(max_tokens="50k", refine="off")
    assert goal["stop_cause"] == "max_tokens" and goal["usage"]["unknown_requests"] == len(server.requests["worker"])
    assert goal["usage"]["cost"] is None
    for view in ("status", "report"):
        assert "usage unknown" in cli(view, "t").stdout


def test_a_late_receipt_goes_to_the_goal_that_sent_it(thread, server):
    replaced = threading.Event()
    server.script(worker=[lambda _: replaced.wait(30) and say()])
    run = in_background(lambda: thread.run(refine="off"))
    eventually(lambda: server.requests["worker"])
    thread.journal.post(Order("clear"))
    assert run.result(30)["usage"]["unknown_requests"] == 1
    second = thread.run(checks=["true"])
    replaced.set()
    eventually(lambda: thread.journal.goals()[0]["usage"]["unknown_requests"] == 0)
    first, again = thread.journal.goals()
    assert first["usage"]["input_tokens"] == server.requests["worker"][0].tokens and again["usage"] == second["usage"]


@pytest.mark.parametrize("seed", range(10))
def test_no_mix_of_faults_pauses_and_crashes_overspends(thread, server, cli, seed):
    chance, crashes = random.Random(seed), seed % 5 == 0
    limit, by_cost = chance.choice([9_000, 25_000, 60_000]), chance.random() < 0.4

    def unreliable(*replies):
        def reply(request):
            roll = chance.random()
            if roll < 0.06:
                thread.journal.post(Order("pause"))
            elif roll < 0.2 and crashes:
                cli.started[-1].kill()
            good = chance.choice(replies).but(delay=chance.random() / 50)
            faults = [failure(503), good.but(receipt=False), good.but(drop=True), say("word " * 20_000)]
            return chance.choice(faults) if chance.random() < 0.15 else good

        return reply

    looking = bash("seq $RANDOM 99999 | head -c 1500")
    server.script(
        worker=unreliable(looking, looking, say()),
        judge=unreliable(looking, met()),
        refiner=unreliable(looking, spec()),
    )
    budget = {"max_cost": limit * 3 / 1e6, "price": "3,3"} if by_cost else {"max_tokens": limit}
    if crashes:
        cli.start_goal(*(f"--{name.replace('_', '-')}={it}" for name, it in (budget | PATIENT).items())).wait()
    else:
        thread.run(**budget, **PATIENT)
    while thread.journal.view().goal["status"] != "capped":
        cli("resume", "t", code=None) if crashes else thread.send("/goal resume")
    usage = thread.journal.view().goal["usage"]
    receipts = sum(tokens_in + tokens_out for tokens_in, tokens_out, was_sent in server.billed if was_sent)
    assert billed(server) <= limit
    assert tokens(usage) <= receipts
    assert tokens(usage) == receipts or usage["unknown_requests"] > sum(not was_sent for *_, was_sent in server.billed)


@pytest.mark.parametrize("limit", ["1M", "0"])
def test_a_budget_raised_during_the_last_judgment_lets_the_work_go_on(thread, server, limit):
    def work(_):
        return say() if server.requests["judge"] else bash(f"touch done; echo {len(server.requests['worker'])}")

    server.script(worker=work, judge=[post("budget", f"max_tokens={limit}", then=unmet())])
    assert thread.run(max_tokens=60_000)["status"] == "achieved"


def test_a_misspelled_limit_in_a_runs_context_is_refused(thread):
    with pytest.raises(Refused, match="Did you mean max_cost"):
        build_graph().invoke({"objective": "Go"}, CONFIG, context={"user_id": "1", "max_kost": 1})


@pytest.mark.parametrize("budget", [{"max_tokens": 200_000}, {"max_cost": 2}], ids=["tokens", "cost"])
def test_earlier_reasoning_counts_in_the_bound_also_after_a_restart(thread, server, api, budget):
    def think(request):
        if len(server.requests["worker"]) % 3 == 0:
            thread.journal.post(Order("pause"))
        reply = bash(f"echo {len(server.requests['worker'])}")
        return reply.but(reasoning_tokens=min(30_000, request.cap - 50), extras={"reasoning_content": "Hm."})

    server.script(worker=think)
    goal = thread.run(refine="off", **budget)
    while goal["status"] == "paused":
        goal = thread.send("/goal resume")
    assert goal["status"] == "capped" and max(tokens_in for tokens_in, _, _ in server.billed) > 25_000
    cost = sum(2 * tokens_in + 10 * tokens_out for tokens_in, tokens_out, _ in server.billed) / 1e6
    assert billed(server) <= 200_000 if "max_tokens" in budget else cost <= 2


def test_a_stated_cost_stands_and_raises_what_is_reserved(thread, server):
    def charge(request):
        return bash(f"echo {len(server.billed)}").but(usage={"cost": request.tokens * 30 / 1e6})

    server.script(worker=charge, judge=forever(unmet().but(usage={"cost": 0})))
    goal = thread.run(price="1,1", max_cost=0.2, refine="off")
    charged = sum(request.tokens for request in server.requests["worker"]) * 30 / 1e6
    assert goal["stop_cause"] == "max_cost" and goal["usage"]["cost"] == pytest.approx(charged) and charged <= 0.2


def test_a_receipt_that_arrives_after_a_pause_reaches_the_goal_record(thread, server, api):
    paused = threading.Event()
    server.script(worker=[lambda _: thread.journal.post(Order("pause")) and paused.wait(30) and say()])
    assert thread.run(refine="off")["usage"]["unknown_requests"] == 1
    paused.set()
    eventually(lambda: not thread.journal.view().goal["usage"]["unknown_requests"])
    for goal in (build_graph().get_state(CONFIG).values["goal"], thread.send("/goal status")):
        assert (tokens(goal["usage"]), goal["usage"]["unknown_requests"]) == (billed(server), 0)
