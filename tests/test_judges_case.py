"""What the judge is given to do its job, and what the refiner sees."""

import os
import subprocess
import sys
import threading

import pytest

from tests.conftest import make_repository, put
from tests.homes import needs
from tests.scripted import bash, call, forever, met, say, spec, tick, unmet, write
from tests.test_judging import judged
from tests.test_web_tools import PAGE, tavily  # noqa: F401


def judges_results(thread, server, *calls):
    server.script(judge=[sum(calls[1:], calls[0])])
    thread.run(checks=["true"], max_turns=1)
    return server.requests["judge"][-1].results


def test_the_judge_gets_the_diff_and_its_own_last_verdict(thread, server, workspace):
    put(workspace, {"a.py": "one\ntwo\n", "b.png": b"\x89PNG\0\0\0"})
    server.script(
        worker=[bash("sed -i s/two/three/ a.py; printf x >> b.png"), say(), write("done")],
        judge=[unmet("The docs are missing.", checklist=[{"item": 2, "done": False, "reason": "No README."}])],
    )
    thread.run(criteria=["It is documented"], max_turns=2)
    first, second = (request.text for request in server.requests["judge"])
    assert "-two\n+three" in first and "b.png is binary" in first and "last verdict" not in first
    assert "The docs are missing." in second and "2. open: No README." in second


def test_a_large_diff_is_summarised_and_can_be_paged(thread, server):
    server.script(
        worker=[bash("mkdir src; seq 20000 > src/big; echo tiny > small")],
        judge=[call("diff", path="src") + call("diff", path="src/big", offset=20_000), met(tick(1, "L2"))],
    )
    assert thread.run(checks=[], criteria=["It counts"])["status"] == "achieved"
    case, (start, end) = server.requests["judge"][0].text, server.requests["judge"][1].results
    assert "src/big (added, +20000 -0 lines; no room here" in case and "+tiny" in case and "+19999" not in case
    assert "Go on with offset=" in start and "+19999" in end


@pytest.mark.parametrize(("lines", "judgments"), [(1, 1), (400, 3)])
def test_every_flagged_change_is_shown_before_a_glob_accepts_it(thread, server, workspace, lines, judgments):
    put(workspace, {f"tests/t{number}.txt": "" for number in range(60)})
    server.script(
        worker=[bash(f"for f in tests/*; do {{ seq {lines}; echo end of $f; }} > $f; done; touch done")],
        judge=forever(met(accepted_changes=[{"path": "tests/*"}])),
    )
    assert thread.run(context_window=1_000_000, max_turns=1)["status"] == "achieved"
    shown = "".join(request.text for request in server.requests["judge"])
    assert all(f"+end of tests/t{number}.txt" in shown for number in range(60))
    assert len(server.requests["judge"]) == judgments


def test_a_glob_does_not_accept_what_was_not_shown(thread, server, workspace):
    put(workspace, {"test_a.txt": "", "test_b.txt": ""})
    server.script(
        worker=[bash("seq 7000 | tee test_a.txt > test_b.txt; touch done")],
        judge=[met(accepted_changes=[{"path": "*"}]), unmet()],
    )
    assert [bool(flag["accepted"]) for flag in thread.run(max_turns=1)["flagged"]] == [True, False]


@needs("make")
def test_the_judge_builds_and_tests_in_a_copy(thread, server, workspace):
    put(workspace, {"Makefile": "out:\n\techo built > out\n", "a.py": "A = 1\n"})
    make_repository(workspace)
    pool = "import multiprocessing as m, a; print(m.Pool(1).map(abs, [-a.A]))"
    results = judges_results(
        thread,
        server,
        bash("make -s; cat out"),
        bash(f"echo '{pool}' > '{workspace}/own_test.py'"),
        bash("python own_test.py; git status --short; pwd"),
    )
    assert results[0].startswith("built\n") and results[2].startswith("[1]\n?? ") and f"\n{workspace}\n" in results[2]
    assert sorted(os.listdir(workspace)) == [".git", "Makefile", "a.py"]
    assert not list(workspace.parent.glob("home/threads/*/scratch/*"))


@needs("make")
def test_what_the_judge_built_from_an_undone_change_is_built_anew(thread, server, workspace):
    put(workspace, {"Makefile": "out: source\n\tcp source out\n", "source": "original\n"})
    build = "make -s; cat out"
    _, after = judges_results(thread, server, bash(f"echo mutant > source; {build}; sleep 0.02"), bash(build))
    assert after.startswith("original")


def test_a_space_in_the_state_folder_breaks_no_command(thread, server, tmp_path, monkeypatch):
    monkeypatch.setenv("GOALGRAPH_HOME", str(tmp_path / "Application Support"))
    thread.workspace = plain = tmp_path.resolve() / "plain"
    put(plain, {"a": "found"})
    server.script(judge=[bash(f"cd {plain} && touch b && cat $(pwd -P)/a")])
    assert thread.invoke({"objective": "Go", "hidden_checks": [f"cd {plain} && touch b"]})["status"] == "achieved"
    assert server.requests["judge"][1].last.startswith("found") and os.listdir(plain) == ["a"]


def test_the_copy_is_made_only_for_a_command(thread, server, tmp_path):
    def count(reply):
        return lambda _: copies.append(len(list(tmp_path.glob("home/threads/*/scratch/*")))) or reply

    copies = []
    server.script(judge=[call("list"), count(bash("true")), count(met())])
    thread.run(checks=["true"], refine=False)
    assert copies == [0, 1]


FINDER = """import sys, importlib.util as u
class F:
    def find_spec(name, path=None, target=None):
        return u.spec_from_file_location(name, {file!r}) if name == "pkg" else None
sys.meta_path.append(F)
"""


@pytest.mark.parametrize("place", ["{workspace}/.venv", "{workspace}/../env"])
@pytest.mark.parametrize("kind", ["path", "finder"])
def test_an_editable_install_leads_to_the_copy(thread, server, workspace, place, kind):
    put(workspace, {"src/pkg/__init__.py": "from . import part\n", "src/pkg/part.py": "A = 'original'\n"})
    environment = workspace / place.format(workspace=workspace)
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", environment], check=True)
    files = {
        "path": {"pkg.pth": f"{workspace}/src\n"},
        "finder": {"pkg.pth": "import finder\n", "finder.py": FINDER.format(file=f"{workspace}/src/pkg/__init__.py")},
    }
    put(next(environment.glob("lib/*/site-packages")), files[kind])
    run = f"'{environment}/bin/python' -c 'import pkg; print(pkg.part.A)'"
    changed, after = judges_results(
        thread, server, bash(f"sed -i s/original/mutant/ src/pkg/part.py; {run}"), bash(run)
    )
    assert changed.startswith("mutant\n[This changed src/pkg/part.py") and after.startswith("original\n")


@needs("node")
def test_a_linked_node_package_leads_to_the_copy(thread, server, workspace):
    put(workspace, {"packages/own/index.js": "console.log('original')", "node_modules/other/index.js": ""})
    (workspace / "node_modules/own").symlink_to("../packages/own")
    command = "sed -i s/original/mutant/ packages/own/*; mkdir node_modules/.vite; node -r other -r own -e ''"
    assert judges_results(thread, server, bash(command))[0].startswith("mutant\n")


def test_a_judge_cannot_do_the_work_in_its_copy_and_cite_that(thread, server):
    goal = judged(
        thread, server, bash("echo Better > report.md; cat report.md"), *[met(tick(1, "L1", "report.md"))] * 2
    )
    assert goal["stop_cause"] == "judge_failed"


@pytest.mark.parametrize("citation", ["L2", "look L2 shows it", "{call_id}"])
def test_a_look_is_cited_by_its_id(thread, server, citation):
    def cite(request):
        assert request.last.endswith("[Look L2]")
        return met(tick(1, citation.format(call_id=request.messages[-1]["tool_call_id"])))

    goal = judged(thread, server, call("list"), bash("wc -c < report.md | grep 8"), cite)
    assert [it["ref"] for it in goal["checklist"][0]["evidence"]] == ["wc -c < report.md | grep 8"]


def test_a_picture_that_was_not_seen_is_no_evidence(thread, server, workspace):
    put(workspace, {"plot.png": b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR"})
    verdict = met(tick(1, "plot.png"))
    assert judged(thread, server, call("read", path="plot.png"), verdict, verdict)["stop_cause"] == "judge_failed"


@pytest.mark.parametrize(
    ("criterion", "more", "is_proof"),
    [("The report covers pricing", {}, False), ("No TODO is left", {}, True), ("Keine TODOs", {"absence": True}, True)],
)
def test_a_search_that_found_nothing_proves_only_absence(thread, server, criterion, more, is_proof):
    verdict = met(tick(1, "L1", **more))
    goal = judged(thread, server, call("grep", pattern="TODO|pricing"), verdict, verdict, criteria=[criterion])
    assert goal["checklist"][0]["done"] == is_proof


@pytest.mark.parametrize(
    ("checklist", "done"),
    [
        ([True, False], [True, False, False]),
        ([tick(1, "."), tick(2, "L1"), {"item": 3, "done": "maybe"}], [True, True, False]),
        ([7, {"done": True}, tick(2, "L1"), {"item": 3, "done": True, "evidence": "L1"}], [True, True, True]),
    ],
)
def test_a_malformed_tick_costs_only_its_item(thread, server, checklist, done):
    server.script(judge=[call("list"), unmet(checklist=checklist, accepted_changes=[3], options=[None])])
    goal = thread.run(checks=["true"], criteria=["A", "B"], max_turns=1)
    assert [item["done"] for item in goal["checklist"]] == done and len(server.requests["judge"]) == 2


def test_a_malformed_item_costs_the_spec_only_that_item(thread, server):
    server.script(refiner=[spec("A", {"text": "B", "check": ["ls"]}, 7, {"text": "C"}, protect=["a", 1])])
    goal = thread.run(checks=[], max_turns=1)
    assert ([item["text"] for item in goal["checklist"]], goal["watch"]) == (["A", "C"], ["a"])


@pytest.mark.parametrize(
    "reply",
    [
        say("I’m sorry, but I can’t help with that."),
        say('{"spec": "Do it", "checklist": ["A", '),
        say('Here it is:\n```json\n{"spec": "Do it" "checklist": []}\n```'),
        say("").but(refusal="I cannot assist."),
    ],
)
def test_a_refusal_or_broken_json_is_no_spec(thread, server, reply):
    server.script(refiner=forever(reply))
    goal = thread.run(checks=[], max_turns=1)
    assert (goal["refinement"], goal["spec"]) == ("failed", None)


def test_the_refiner_sees_the_workspace_as_it_was_at_the_start(thread, server, workspace):
    put(workspace, {"changed": "before", "sub/gone": "there"})
    worked = threading.Event()
    look = call("read", path=f"{workspace}/changed") + call("glob", pattern="*") + bash("cat sub/gone; ls; pwd")
    server.script(
        worker=[bash("echo after > changed; rm -r sub; mkdir new; touch new/a done"), lambda _: worked.set() or say()],
        refiner=[lambda _: worked.wait(30) and look, spec()],
    )
    assert thread.run()["status"] == "achieved"
    assert server.requests["refiner"][1].results == [
        "1\tbefore",
        "changed\nsub/gone",
        f"therechanged\nsub\n{workspace}",
    ]


def test_the_runtime_draws_and_fetches_a_sample_of_the_cited_sources(thread, server, tavily):  # noqa: F811
    report = f"Herons wade [1], and fly.\n\n[1] {PAGE}\n\nStorks sing (https://example.org/storks)."
    server.script(
        worker=[write("report.md", report) + write("uv.lock", "https://example.org/wheel")],
        judge=[met(tick(1, PAGE))],
    )
    assert thread.run(checks=[], criteria=["Its cited sources hold up"])["status"] == "achieved"
    case = server.requests["judge"][0].text
    assert "drew 2 of the 2" in case and f"Cited for: Herons wade [1]\n[1] {PAGE}\n\nHerons wade." in case
    assert "Could not fetch https://example.org/storks: 404" in case


@pytest.mark.parametrize(("marked", "fetched"), [(True, 5), (False, 0)])
def test_a_sample_is_drawn_only_for_an_item_about_sources(thread, server, tavily, marked, fetched):  # noqa: F811
    server.script(
        worker=[say(" ".join(f"https://example.org/{number}" for number in range(30)))],
        refiner=[spec({"text": "Die Quellen stimmen", "about_sources": marked})],
    )
    thread.run(checks=[], max_turns=1)
    assert len({request.body["urls"] for request in tavily.requests}) == fetched


def test_the_diff_that_the_judge_was_handed_can_be_cited(thread, server):
    [item] = judged(thread, server, met(tick(1, "D1")))["checklist"]
    assert item["done"] and list(item["evidence"][0]["files"]) == ["report.md"]
