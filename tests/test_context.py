"""What each worker request holds, however long the conversation."""

import itertools
import re

import pytest

from tests.conftest import post
from tests.scripted import bash, call, forever, met, say, spec, unmet, write

MANY_CALLS = sum((call("glob", pattern=str(number)) for number in range(400)), call("list"))


def numbered(count):
    return [bash(f"echo result-{n}; head -c 1000 /dev/urandom | od -An -tx1 | tr -d ' \\n'") for n in range(count)]


def test_compaction_mid_turn_keeps_what_matters_and_storage_stays_whole(thread, server):
    thread.send("Never touch the cellar")
    server.script(
        refiner=[spec("The roof is tight")],
        judge=[unmet("The gutter leaks.")],
        worker=[say(), *numbered(90), write("done")],
        summary=lambda _: say(f"Notes number {len(server.requests['summary'])}."),
    )
    goal = thread.run("Mend the house", max_turns=2)
    summaries = server.requests["summary"]
    assert len(summaries) >= 3 and "Notes number 1." in summaries[1].text and goal["turns_used"] == 2
    for step, request in enumerate(server.requests["worker"][2:-1]):
        for part in ("Mend the house", "The spec.", "The roof is tight", "Never touch the cellar", "The gutter leaks."):
            assert part in request.text
        assert [len(result) > 2000 for result in request.results[-10:]] == [True] * min(step, 10)
        assert len(request.messages) < 90
    assert f"Notes number {len(summaries)}." in server.requests["judge"][-1].text
    assert len(thread.state["messages"]) < 90
    assert [text.split()[0] for text in thread.log("result")[:90]] == [f"result-{n}" for n in range(90)]
    assert goal["usage"]["by_role"]["summary"]["requests"] == len(summaries)


def test_between_batches_a_request_only_adds_to_the_last(thread, server):
    server.script(worker=numbered(60))
    thread.send("Go")
    requests = [request.messages for request in server.requests["worker"]]
    assert sum(later[: len(earlier)] != earlier for earlier, later in itertools.pairwise(requests)) == 5


def test_the_judges_requests_share_their_prefix(thread, server):
    server.script(worker=[say(), write("done")], judge=[unmet(), met()])
    thread.run()
    first, second = server.requests["judge"]
    assert first.body["tools"] == second.body["tools"]
    assert first.text.partition('name="files changed')[0] == second.text.partition('name="files changed')[0]


def test_a_masked_result_can_be_read_again(thread, server):
    server.script(worker=[*numbered(21), lambda request: call("read", path=re.search('"(.*)"', request.results[0])[1])])
    thread.send("Go")
    assert "masked" in server.requests["worker"][-1].results[0]
    assert server.requests["worker"][-1].last == server.requests["worker"][1].last


def test_results_that_the_worker_has_not_seen_are_never_masked(use):
    assert all(result.startswith("result-") for result in use(*numbered(25)))


def test_a_small_window_is_never_overrun(thread, server):
    server.script(worker=[*numbered(30), write("done")])
    assert thread.run(context_window=8000)["status"] == "achieved"
    assert max(request.tokens for requests in server.requests.values() for request in requests) < 8000
    assert all(len(request.last) > 2000 for request in server.requests["worker"][1:-1])


def test_turns_without_tools_are_summarised_too(thread, server):
    server.script(judge=forever(unmet()))
    thread.run(idle_turns=0, stall_turns=0, churn_turns=0, max_turns=60)
    assert len(server.requests["worker"][-1].messages) < 60


def test_a_thousand_steps_store_little(thread, server, tmp_path):
    server.script(worker=[*numbered(1000), write("done")])
    assert thread.run(max_turn_steps=0, churn_steps=0)["status"] == "achieved"
    assert sum(file.stat().st_size for file in (tmp_path / "home").rglob("*") if file.is_file()) < 15_000_000


def test_a_long_goal_is_sent_once(thread, server):
    thread.run("Mend the house. " * 1000 + "And the shed.", checks=["true"])
    assert server.requests["worker"][0].text.count("And the shed.") == 1


@pytest.mark.parametrize("step", [write("big", "x " * 100_000), MANY_CALLS])
def test_a_step_larger_than_the_window_does_not_stop_the_goal(thread, server, step):
    server.script(worker=[step, write("done")])
    assert thread.run(context_window=8000)["status"] == "achieved"


def test_the_worker_hears_of_an_oversized_step_when_a_message_follows_it(thread, server):
    server.script(worker=[post("say", "Use tabs", then=MANY_CALLS)])
    thread.run(context_window=8000, max_turns=1)
    assert "Your last step ran" in server.requests["worker"][1].text and server.requests["worker"][1].last == "Use tabs"
