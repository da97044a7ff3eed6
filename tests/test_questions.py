import pytest
from langgraph.types import Command

from goalgraph.halt import in_background
from goalgraph.rules.commands import Order
from tests.conftest import eventually, post
from tests.scripted import bash, call, failure, forever, question, say, spec, unmet, write


@pytest.mark.parametrize("answer", [Command(resume="Second"), {"messages": "Second"}, {"messages": "2"}])
def test_a_question_parks_and_any_form_of_answer_goes_on(thread, server, answer):
    server.script(worker=[say("Shall I use the first or the second?"), write("done")])
    server.script(judge=[question(options=["First", "Second", "c", "d", "e"])])
    goal = thread.run()
    asked = thread.state["__interrupt__"][0].value
    assert (goal["status"], goal["running"], goal["last_question"]) == ("waiting_user", False, "Which one?")
    assert asked["options"] == goal["last_question_options"] and len(asked["options"]) == 4
    assert asked["options"][0] == {"label": "First", "description": "First"}
    goal = thread.invoke(answer)
    assert (goal["status"], goal["turns_used"]) == ("achieved", 2)
    assert server.requests["worker"][1].last == "Second"
    assert "Which one?" in server.requests["worker"][1].text
    assert 'the user said later">\nSecond' in server.requests["judge"][-1].text


@pytest.mark.parametrize("command", ["/goal", "/goal resume", "/goal budget max_turns=9", "/goal pasue", " "])
@pytest.mark.parametrize("form", [lambda text: Command(resume=text), lambda text: {"messages": text}])
def test_a_command_is_no_answer_and_raises_the_interrupt_again(thread, server, command, form):
    server.script(judge=[question()])
    thread.run()
    assert thread.invoke(form(command))["status"] == "waiting_user"
    assert thread.state["__interrupt__"][0].value["question"] == "Which one?"
    assert len(server.requests["worker"]) == 1


def test_a_question_outlasts_a_pause(thread, server):
    server.script(judge=[question()])
    thread.run()
    assert thread.send("/goal pause")["status"] == "paused" and "__interrupt__" not in thread.state
    assert thread.send("/goal resume")["status"] == "waiting_user" and thread.state["__interrupt__"]


def test_a_second_question_inside_the_interval_is_left_to_the_worker(thread, server):
    server.script(worker=[say(), say(), write("done"), say("I chose tabs.")], judge=[question(), question("Tabs?")])
    asked_at = thread.run()["last_question_at"]
    goal = thread.send("First")
    assert (goal["status"], goal["last_question_at"]) == ("achieved", asked_at)
    assert [(it["question"], it["choice"]) for it in goal["decisions"]] == [("Tabs?", "I chose tabs.")]
    assert "Choose the most reasonable option" in server.requests["worker"][2].last


@pytest.mark.parametrize(
    ("second", "settings"), [(question(only_user=True), {}), (question(), {"question_interval": "1ms"})]
)
def test_only_user_or_a_passed_interval_parks_again(thread, server, second, settings):
    server.script(judge=[question(), second])
    thread.run(**settings)
    assert thread.send("First")["status"] == "waiting_user"


def test_need_user_with_a_blank_question_is_plain_unmet(thread, server):
    server.script(judge=forever(unmet(need_user=True, question=" ")))
    assert thread.run()["stop_cause"] == "idle"


def test_an_impossible_item_is_waived_by_its_option(thread, server):
    server.script(judge=[question("Item 1 cannot be met.", ["waive 1", "Keep trying"], only_user=True)])
    thread.run()
    goal = thread.send("1")
    assert (goal["status"], goal["checklist"][0]["waived"]) == ("achieved", True)


def test_the_worker_has_ask_user_only_when_attended(thread, server, workspace):
    server.script(
        worker=[call("ask_user", question="Delete it?", options=["Yes", "No"]) + bash("touch deleted"), write("done")]
    )
    assert thread.run(attended=True)["last_question"] == "Delete it?"
    goal = thread.send("No")
    assert (goal["status"], goal["turns_used"], server.requests["worker"][1].last) == ("achieved", 1, "No")
    assert not (workspace / "deleted").exists()
    thread.run(attended=False)
    assert "ask_user" not in server.requests["worker"][-1].tools
    assert "Nobody is watching" in server.requests["worker"][-1].text


def test_permissions_ask_parks_each_effect(thread, server, workspace):
    server.script(worker=[call("list") + write("a") + bash("touch b") + write("c") + write("d"), write("done")])
    assert "Change a?" in thread.run(permissions="ask")["last_question"]
    assert "touch b" in thread.send("approve")["last_question"]
    assert "Change c?" in thread.send("deny")["last_question"]
    assert "Change done?" in thread.send("No, write `done` instead")["last_question"]
    assert thread.invoke(Command(resume=True))["status"] == "achieved"
    assert sorted(path.name for path in workspace.iterdir()) == ["a", "done"]


def test_allow_rules_let_matching_calls_through(thread, server, workspace):
    (workspace / "docs").mkdir()
    (workspace / "docs/link").symlink_to("../outside-docs")
    server.script(worker=[bash("touch a && touch b 2>&1"), write("docs/a.md"), write("docs/link")])
    assert "outside-docs?" in thread.run(permissions="ask", allow=["touch", "write:docs/"])["last_question"]
    assert (workspace / "b").exists() and (workspace / "docs/a.md").exists()


@pytest.mark.parametrize(("answer", "ran"), [("approve", "ran\nran\n"), ("deny", None)])
def test_a_refiners_check_needs_approval_once(thread, server, workspace, answer, ran):
    server.script(refiner=[spec({"text": "Runs", "check": "echo ran >> ran"})])
    assert "echo ran" in thread.run(permissions="ask")["last_question"]
    assert thread.send(answer)["stop_cause"] == "idle"
    assert ((workspace / "ran").read_text() if (workspace / "ran").exists() else None) == ran


def test_an_approval_without_a_goal(thread, server, workspace):
    server.script(worker=[write("a")])
    thread.settings = {"permissions": "ask"}
    thread.send("Write a")
    assert thread.state["__interrupt__"] and not (workspace / "a").exists()
    thread.send("yes")
    assert (workspace / "a").exists()


def test_approvals_do_not_start_the_refiner_anew(thread, server):
    server.script(worker=[write("a"), write("b")], refiner=[spec().but(delay=0.3)])
    thread.run(permissions="ask")
    assert thread.send("approve")["spec"] == "The spec." and len(server.requests["refiner"]) == 1


@pytest.mark.parametrize("asker", ["worker", "judge"])
def test_a_message_sent_before_a_question_was_shown_does_not_answer_it(thread, server, workspace, asker):
    def speak_mid_command():
        eventually((workspace / "begun").exists)
        thread.journal.post(Order("say", "Go ahead"))
        (workspace / "go").touch()

    if asker == "worker":
        slow = bash("touch begun; until [ -e go ]; do sleep 0.05; done")
        server.script(worker=[slow + call("ask_user", question="Which one?")])
        in_background(speak_mid_command)
    else:
        server.script(judge=[post("say", "Go ahead", then=question())])
    assert thread.run(attended=True)["status"] == "waiting_user"
    server.script(worker=[write("done")])
    thread.send("Neither")
    *_, early, note, answer = (it["content"] for it in server.requests["worker"][1].messages if it["role"] == "user")
    assert (early, answer) == ("Go ahead", "Neither") and "did not answer" in note


def test_verify_asks_an_open_question_again_unless_the_goal_is_met(thread, server, workspace):
    server.script(worker=[call("ask_user", question="Drop the table?")])
    thread.run(attended=True)
    assert thread.send("/goal verify")["status"] == "waiting_user"
    assert thread.state["__interrupt__"][0].value["question"] == "Drop the table?"
    thread.send("/goal pause")
    assert thread.send("/goal verify")["status"] == "paused"
    assert thread.send("/goal resume")["status"] == "waiting_user"
    (workspace / "done").touch()
    assert thread.send("/goal verify")["status"] == "achieved" and len(server.requests["worker"]) == 1


def test_a_verify_that_is_cut_short_keeps_the_question(thread, server):
    server.script(judge=[question(), failure(401), failure(401)])
    thread.run()
    for _ in range(2):
        assert thread.send("/goal verify")["stop_cause"] == "provider"
        assert thread.journal.view().question["question"] == "Which one?"
    thread.send("2")
    assert server.requests["worker"][1].last == "Second"


def test_verify_shows_a_new_question_that_only_the_user_can_answer(thread, server):
    server.script(judge=[question(), question("Which key?", only_user=True)])
    thread.run()
    assert thread.send("/goal verify")["last_question"] == "Which key?"


def test_an_answer_to_a_paused_goal_is_kept_for_when_it_resumes(thread, server):
    server.script(judge=[question()], worker=[say(), write("done")])
    thread.run()
    thread.send("/goal pause")
    assert thread.send("2")["status"] == "paused"
    assert thread.send("/goal resume")["status"] == "achieved" and server.requests["worker"][1].last == "Second"
