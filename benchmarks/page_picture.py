"""Retakes docs/page.png: `uv run python -m benchmarks.page_picture [FOLDER]`.

With FOLDER, it takes every view there instead: on a desktop, in dark mode, and at a phone's width.
"""

import sys
from pathlib import Path

from playwright.sync_api import expect

from benchmarks.measure import CHECKOUT
from benchmarks.page import scratch_home, served_page
from goalgraph import batch, build_graph, goal
from tests import nights
from tests.conftest import make_repository, put
from tests.page.browsing import Tab
from tests.scripted import bash, call, met, say, spec, tick, unmet, write

PARSER = '''def parse(text):
    """A list of whole numbers, with commas between them."""
    return [int(value) for value in text.split(",")]
'''
TESTS = """from parser import parse


def test_values():
    assert parse("1,2") == [1, 2]


def test_trailing_comma():
    assert parse("1,2,") == [1, 2]
"""
PROJECT = {"parser.py": PARSER, "tests/test_parser.py": TESTS, "bundle": "x" * 1200, ".gitignore": "__pycache__"}
PYTEST = "python -m pytest -q"
LOOKS = {
    "desktop": {"viewport": {"width": 1280, "height": 860}},
    "dark": {"viewport": {"width": 1280, "height": 860}, "color_scheme": "dark"},
    "phone": {"viewport": {"width": 375, "height": 740}},
}
VIEWS = {
    "home": "",
    "question": "commas",
    "approval": "errors",
    "details": "commas/details",
    "changes": "commas/changes",
    "report": "commas/report",
    "achieved": "usage",
    "capped": "hints/details",
    "tries": "size/details",
    "attempts": "@faster",
}
BATCH = [
    "max_turns = 40",
    nights.table("spaces"),
    nights.table("empty-values", "echo $ANSWER > chosen", "grep -q Second chosen"),
    nights.table("changelog", after=["spaces", "empty-values"]),
    nights.table("unicode", check="false", max_turns=1),
]


def play(server, scratch):
    """A night's work on a small project."""

    def run(thread, objective, request, script, **settings):
        folder = scratch / thread / "parser"
        put(folder, PROJECT)
        make_repository(folder)
        server.script(**script)
        graph = build_graph(workspace=folder, attended=True, **settings)
        graph.invoke({"objective": objective, **request}, {"configurable": {"thread_id": thread}})

    read = call("read", path="parser.py")
    usage = {"worker": [write("README.md", "# parser\n"), say("The README has a **Usage** section.")], "judge": [met()]}
    run("usage", "Document how to call parse()", {"checks": ["test -e README.md"]}, usage)
    hints = {"worker": [read, say("I have read it.")], "judge": [unmet("No function has hints yet.")]}
    run("hints", "Give every function type hints", {"checks": [PYTEST], "max_turns": 1}, hints)
    tries = [(900, "Dropped the tables."), (950, "Inlined them."), (640, "Shared the strings."), (410, "Packed it.")]
    steps = [step for size, note in tries for step in (bash(f"head -c {size} /dev/zero > bundle"), say(note))]
    number = {"minimize": "wc -c < bundle", "target": 500, "checks": ["true"]}
    run("size", "Make the bundle smaller", number, {"worker": steps, "judge": []})
    error = call(
        "edit",
        path="parser.py",
        old="    return [",
        new='    if not text:\n        raise ValueError("no values")\n    return [',
    )
    run("errors", "Raise a clear error for empty input", {}, {"worker": [read, error]}, permissions="ask")

    fix = call("edit", path="parser.py", old='text.split(",")', new='text.removesuffix(",").split(",")')
    closing = (
        "A trailing comma now parses, and **both tests pass**.\n\n"
        '- `parse("1,2,")` gives `[1, 2]`\n- `parse("1,,2")` still raises `ValueError`; the goal does not cover it'
    )
    options = [
        {"label": "Raise an error", "description": "As it does today"},
        {"label": "Skip the empty value", "description": "Gives [1, 2]"},
    ]
    verdict = unmet(
        "Empty values are undecided.",
        checklist=[tick(2, "parser.py")],
        need_user=True,
        question='What should "1,,2" do?',
        options=options,
    )
    items = ("A trailing comma is accepted after the last value", "An empty value between commas has a defined meaning")
    script = {
        "refiner": [
            spec(*items, text="`parse()` accepts one trailing comma. What parses today gives the same result.")
        ],
        "worker": [read.but(delay=1), fix, bash(PYTEST), say(closing)],
        "judge": [read, verdict],
    }
    request = {"checks": [PYTEST], "protect": ["tests/"], "max_turns": 10}
    run("commas", "Make the parser accept trailing commas", request, script)


def play_groups(server, scratch):
    """Returns the batch's name."""
    folder = scratch / "night" / "parser"
    put(folder, PROJECT | {"night.toml": "\n".join(BATCH)})
    make_repository(folder)
    server.script(worker=nights.worker, judge=nights.judge)
    task = nights.doing("echo $MODEL > fast")
    goal(task, checks=["grep large fast"], attempt_models=["small", "large"], workspace=folder, thread_id="faster")
    return batch(folder / "night.toml", workspace=folder, jobs=2).name


def take(page, address, file):
    page.goto("about:blank")
    page.goto(address)
    expect(page.locator("#threads a").first).to_be_attached()
    page.wait_for_load_state("networkidle")
    page.screenshot(path=file)


def take_all(browser, url, folder, night):
    views = VIEWS | {"batch": f"@{night}", "batch-report": f"@{night}/report", "member": f"{night}-empty-values"}
    dialogs = [
        ("start", "", "New goal"),
        ("start-batch", "", "Run a batch file"),
        ("rollback", "commas/changes", "Roll back…"),
        ("apply", f"@{night}", "Apply…"),
    ]
    for look, options in LOOKS.items():
        tab = Tab(browser.new_page(**options))
        for view, place in views.items():
            take(tab.page, f"{url}#{place}", folder / f"{view}-{look}.png")
        for view, place, button in dialogs:
            take(tab.page, f"{url}#{place}", None)
            tab.press(button)
            tab.lacks("body", "Planning")
            tab.page.screenshot(path=folder / f"{view}-{look}.png")


def main():
    folder = Path(sys.argv[1]).resolve() if sys.argv[1:] else None
    with scratch_home() as (server, scratch):
        night = folder and play_groups(server, scratch)
        play(server, scratch)
        with served_page() as (browser, url, _):
            if folder:
                take_all(browser, url, folder, night)
            else:
                take(browser.new_page(**LOOKS["desktop"]), f"{url}#commas", CHECKOUT / "docs/page.png")


if __name__ == "__main__":
    main()
