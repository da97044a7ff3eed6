"""What each worker request holds, however long the conversation."""

import itertools
import json
import re
import threading

import pytest

from tests.conftest import eventually, post, put, speak
from tests.scripted import bash, call, forever, met, say, spec, unmet, write

MANY_CALLS = sum((call("glob", pattern=str(number)) for number in range(400)), call("list"))


def numbered(count):
    return [bash(f"echo result-{n}; od -An -N1000 -tx1 /dev/urandom | tr -d ' \\n'") for n in range(count)]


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


def source(name, kilobytes):
    return "".join(f"line {number} of {name} {'x' * 80}\n" for number in range(kilobytes * 10))


def reads(*names):
    return [call("read", path=name) for name in names]


def holds(request, name):
    return f"line 3 of {name} " in request.text


def test_the_files_in_use_stay_while_old_output_and_superseded_reads_go(thread, server, workspace):
    put(workspace, {name: source(name, 8) for name in "ab"})
    edit = call("edit", path="b", old="line 1 of", new="the edited line of")
    server.script(worker=[*reads("a", "b"), edit, *numbered(30), *reads("./a"), *numbered(50)])
    thread.send("Go")
    for request in server.requests["worker"][3:]:
        assert holds(request, "a") and holds(request, "b") and "the edited line of" in json.dumps(request.messages)
    last = server.requests["worker"][-1]
    assert last.text.count("line 3 of a ") == 1 and "result-20" not in last.text and server.requests["summary"]


def test_the_pages_of_a_file_stay_together(thread, server, workspace):
    put(workspace, {"a": source("a", 8)})
    pages = [call("read", path="a", offset=start, limit=30) for start in (1, 31, 31)]
    server.script(worker=[*pages, *numbered(30)])
    thread.send("Go")
    assert [server.requests["worker"][-1].text.count(f"line {number} of a ") for number in (3, 40)] == [1, 1]


def test_a_large_window_is_not_filled_and_the_least_recently_used_files_go_first(thread, server, workspace):
    put(workspace, {f"f{number}": source(f"f{number}", 10) for number in range(70)})
    touch = [call("edit", path="f0", old=f"line {number} of", new="edited") for number in range(10, 17)]
    steps = [it for n in range(7) for it in (*reads(*(f"f{10 * n + k}" for k in range(10))), touch[n])]
    server.script(worker=steps)
    thread.settings = {"context_window": 1_000_000}
    thread.send("Go")
    requests = server.requests["worker"]
    assert max(len(request.text) for request in requests) < 300_000
    assert holds(requests[-1], "f0") and holds(requests[-1], "f69") and not holds(requests[-1], "f1")
    assert sum(b.messages[: len(a.messages)] != a.messages for a, b in itertools.pairwise(requests)) <= 7


@pytest.mark.parametrize(
    ("next_turn", "reason", "stays"),
    [(["a0", "b0"], "Go on.", True), (["b0", "b1", "b2"], "Go on.", False), (["b0", "b1", "b2"], "Mend a1.", True)],
)
def test_a_turns_files_stay_until_the_next_turn_has_moved_on(thread, server, workspace, next_turn, reason, stays):
    server.script(judge=[unmet(reason)])
    put(workspace, {f"{task}{n}": source(f"{task}{n}", 10) for task in "ab" for n in range(4)})
    server.script(worker=[*reads("a0", "a1", "a2", "a3"), say(), *reads(*next_turn), *numbered(25)])
    thread.run(max_turns=2)
    assert holds(server.requests["worker"][-1], "a1") == stays


def test_a_file_that_is_long_unused_goes(thread, server, workspace):
    put(workspace, {"a": source("a", 2)})
    output = sum([bash("seq 2500")] * 10, call("list"))
    server.script(worker=[*reads("a"), *(output + bash(f"echo {number}") for number in range(15))])
    thread.send("Go")
    assert holds(server.requests["worker"][10], "a") and not holds(server.requests["worker"][-1], "a")


def test_the_spec_lands_without_a_change_to_what_was_sent(thread, server):
    asked = threading.Event()
    server.script(
        refiner=[lambda _: asked.wait(30) and spec("Tidy", protect=["docs/"])],
        worker=[bash("true"), lambda _: asked.set() or (eventually(lambda: thread.log("spec")) and bash("sleep 0.1"))],
    )
    thread.run(max_turns=2)
    requests = server.requests["worker"]
    assert ["2. Tidy" in request.text for request in requests] == [False, False, True, True]
    assert all(b.messages[: len(a.messages)] == a.messages for a, b in itertools.pairwise(requests))


def test_the_summariser_sees_decisions_and_failures_whole(thread, server):
    thinking = "First thoughts. " * 100 + "I decide on SQLite." + " More thoughts." * 100
    failing = bash("seq 200; echo the lock is held; seq 200; exit 1")
    server.script(worker=[failing.but(text=thinking), *numbered(50)])
    thread.send("Go")
    assert "I decide on SQLite." in server.requests["summary"][0].text
    assert "\n the lock is held" in server.requests["summary"][0].text


def test_after_a_summary_an_old_message_does_not_look_new(thread, server):
    thread.send("Delete the cache")
    server.script(worker=numbered(50))
    thread.run("Mend the house", max_turns=1)
    texts = [message["content"] for message in server.requests["worker"][-1].messages if message["role"] == "user"]
    [old], [notes] = ([text for text in texts if part in text] for part in ("Delete the cache", "Notes."))
    assert "not a new request" in old and texts.index(old) < texts.index("Mend the house") < texts.index(notes)


def test_a_file_that_a_command_printed_stays_once_it_is_edited(thread, server, workspace):
    put(workspace, {name: source(name, 3) for name in "ab"})
    edit = call("edit", path="a", old="line 20 of", new="edited")
    server.script(worker=[bash("ls; sed -n '1,30p' a"), bash("cat b"), edit, *numbered(30)])
    thread.send("Go")
    assert holds(server.requests["worker"][-1], "a") and not holds(server.requests["worker"][-1], "b")


def test_the_spec_costs_claude_no_thinking(thread, server, monkeypatch):
    speak("messages", server, monkeypatch)
    work = bash("sleep 0.1").but(reasoning="Let me see.")
    server.script(refiner=[lambda _: eventually(lambda: server.requests["worker"]) and spec()])
    server.script(worker=[lambda _: eventually(lambda: thread.log("spec")) and work])
    thread.run(max_turns=1)
    second = server.requests["worker"][1]
    assert "The spec." in second.text and second.messages[1]["content"][0]["type"] == "thinking"


def test_a_superseded_write_goes_though_another_call_of_its_reply_stays(thread, server, workspace):
    put(workspace, {"a": source("a", 2)})
    edits = [call("edit", path="a", old=f"line {n} of", new=f"edit {n} of") for n in range(12)]
    server.script(worker=[*reads("a"), *(write("b", source(f"b{n}", 10)) + edit for n, edit in enumerate(edits))])
    thread.send("Go")
    last = json.dumps(server.requests["worker"][-1].messages)
    assert "edit 0 of" in last and "line 50 of b0 " not in last and "line 50 of b11 " in last


def test_a_write_stays_though_earlier_calls_of_its_reply_are_masked(thread, server):
    output = bash("seq 3000") + bash("seq 3001") + bash("seq 3002")
    server.script(
        worker=[
            output + write("a", source("a", 5)),
            sum((call("glob", pattern=str(n)) for n in range(8)), call("list")),
        ]
    )
    thread.send("Go")
    last = server.requests["worker"][-1]
    assert "masked" in last.results[0] and "line 25 of a " in json.dumps(last.messages)


def test_in_a_full_window_output_goes_before_a_file_in_use(thread, server, workspace):
    put(workspace, {"a": source("a", 8)})
    server.script(worker=[*reads("a"), *(bash(f"seq {1000 + n}") for n in range(12))])
    thread.settings = {"context_window": 32_000}
    thread.send("Go")
    requests = server.requests["worker"][1:]
    assert all(holds(request, "a") for request in requests) and "masked" in requests[-1].text
    assert sum(b.messages[: len(a.messages)] != a.messages for a, b in itertools.pairwise(requests)) <= 3


def test_large_results_are_cut_before_the_spec_and_the_users_words(thread, server):
    items = [f"Item {n} {'must hold well ' * 12}to its end." for n in range(12)]
    wish = "Mind the roof. " * 80 + "Use tabs. " + "Mind the wall. " * 80
    output = sum((bash(f"seq {1500 + n}") for n in range(6)), call("list"))
    server.script(refiner=[spec(*items)], worker=[say(), post("say", wish, then=output)], judge=[unmet()])
    thread.run(context_window=12_000, max_turns=2)
    text = server.requests["worker"][-1].text
    assert all(it in text for it in (*items, wish.strip()))
