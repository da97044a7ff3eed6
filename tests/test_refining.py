import threading

from langgraph.types import Command

from tests.conftest import eventually
from tests.scripted import bash, call, failure, met, say, spec, tick, unmet, write


def texts(goal):
    return [item["text"] for item in goal["checklist"]]


def held_until(event, reply):
    return lambda _: event.wait(30) and reply


def test_the_checklist_is_the_users_checks_then_criteria_then_the_refiners_items(thread, server):
    server.script(
        refiner=[spec("Tidy", " ", {"text": "Builds", "check": "true"}, *map(str, range(30)), protect=["a/"])]
    )
    goal = thread.run(" Keep\tthis verbatim\n", criteria=["Short"], max_turns=1)
    assert texts(goal)[:4] == ["`test -e done` passes", "Short", "Tidy", "Builds"]
    assert (len(goal["checklist"]), goal["spec"], goal["text"]) == (22, "The spec.", " Keep\tthis verbatim\n")


def test_the_first_turn_does_not_wait_for_the_spec_and_the_first_judgment_does(thread, server):
    worked = threading.Event()
    server.script(worker=[write("done"), lambda _: worked.set() or say()], refiner=[held_until(worked, spec("Tidy"))])
    thread.run(max_turns=1)
    assert "The spec." not in server.requests["worker"][-1].text
    assert "Tidy" in server.requests["judge"][0].text


def test_the_user_sees_the_spec_at_once_and_the_worker_at_its_next_step(thread, server):
    server.script(
        worker=[lambda _: eventually(lambda: thread.log("spec")) and bash("sleep 0.1")], refiner=[spec("Tidy")]
    )
    thread.run(max_turns=1)
    assert "The spec." in server.requests["worker"][1].text and "2. Tidy" in server.requests["worker"][1].text


def test_a_late_spec_is_adopted_at_the_next_turn(thread, server):
    judged = threading.Event()
    server.script(
        refiner=[held_until(judged, spec("Tidy"))],
        judge=[lambda _: judged.set() or unmet()],
        worker=[say(), lambda _: eventually(lambda: thread.log("spec")) and bash("sleep 0.1")],
    )
    goal = thread.run(checks=[], refine_timeout=0.1, max_turns=2)
    assert "Tidy" not in server.requests["judge"][0].text
    assert texts(goal) == ["Tidy"]


def test_prose_is_a_spec_without_items(thread, server):
    server.script(refiner=[say("Just do it well.")])
    goal = thread.run(checks=[], max_turns=1)
    assert (goal["spec"], texts(goal)) == ("Just do it well.", ["Do the work"])


def test_a_json_reply_is_a_submission(thread, server):
    server.script(
        refiner=[say('```json\n{"spec": "S", "checklist": ["A"]}\n```')], judge=[say('{"met": false, "reason": "R"}')]
    )
    goal = thread.run(checks=[], max_turns=1)
    assert (goal["spec"], texts(goal), goal["last_reason"][:1]) == ("S", ["A"], "R")


def test_the_goal_goes_on_when_refining_fails(thread, server):
    server.script(refiner=[failure(404, "No such model")], worker=[write("done")])
    assert thread.run()["status"] == "achieved"
    assert any("Only your own words" in notice and "No such model" in notice for notice in thread.log("notice"))


def test_the_refiner_can_look_and_cannot_write(thread, server, workspace):
    server.script(refiner=[bash("touch planted") + write("planted"), spec()])
    thread.run(checks=["true"])
    assert set(server.requests["refiner"][0].tools) == {"read", "list", "grep", "glob", "bash", "submit_spec"}
    assert not (workspace / "planted").exists()


def test_a_spec_for_a_replaced_wording_is_discarded(thread, server, cli):
    edited = threading.Event()

    def edit(_):
        eventually(lambda: server.requests["refiner"])
        cli("edit", "t", "New wording")
        return edited.set() or say()

    server.script(worker=[edit], refiner=[held_until(edited, spec("Old item")), spec("New item")])
    assert thread.run(max_turns=1)["status"] == "paused"
    eventually(edited.is_set)
    assert texts(thread.send("/goal resume"))[1:] == ["New item"]


def test_review_parks_on_the_spec_before_any_work(thread, server):
    server.script(refiner=[spec("In red"), spec({"text": "In blue", "check": "true"})], worker=[write("done")])
    assert thread.run(review=True)["status"] == "waiting_user"
    assert "In red" in thread.state["__interrupt__"][0].value["question"]
    goal = thread.invoke(Command(resume="Blue, not red"))
    assert (goal["status"], texts(goal)[1:]) == ("waiting_user", ["In blue"])
    assert "Blue, not red" in server.requests["refiner"][1].text
    assert not server.requests["worker"]
    assert thread.send("approve")["status"] == "achieved"


def test_a_refiners_check_that_cannot_run_leaves_its_item_to_the_judge(thread, server):
    server.script(
        refiner=[spec({"text": "Lints", "check": "no-such-linter"})],
        worker=[write("done")],
        judge=[call("read", path="done"), met(tick(2, "done"))],
    )
    assert thread.run()["status"] == "achieved"


def test_a_users_check_that_cannot_run_fails(thread, server):
    server.script(judge=[call("list"), met(tick(1, "."))])
    assert thread.run(checks=["no-such-runner"], max_turns=1)["status"] == "capped"
