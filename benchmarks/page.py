"""How fast the page opens a long thread and a large diff: `uv run python -m benchmarks.page`.

Each time is taken in the browser, up to the frame after the content is in place, and is the median of seven.
The server's CPU time is then read from /proc, while a tab is open on a long list and nothing runs.
"""

import os
import subprocess
import sys
import tempfile
import time
from contextlib import closing, contextmanager
from pathlib import Path
from statistics import median

from playwright.sync_api import sync_playwright

from benchmarks.measure import CHECKOUT, environment_for
from goalgraph import batch, build_graph
from goalgraph.service import Service
from goalgraph.store.groups import StoredGroup
from goalgraph.store.journal import Journal
from tests import nights
from tests.conftest import BIN, make_repository, put
from tests.page.browsing import start_browser
from tests.scripted import ScriptedServer, bash

MESSAGES = 12_000
FILES = 500
BATCHES = 200
IDLE_SECONDS = 10
REPLY = "I changed `parse()`, and **the tests pass**.\n\n- one point\n- another\n\n```python\nparse('1,2,')\n```"
NOTE_WHEN_SHOWN = """window.shown = (selector) => new Promise((resolve) => {
    const look = () => document.querySelector(selector)
        ? requestAnimationFrame(() => setTimeout(() => resolve(performance.now()))) : setTimeout(look, 2);
    look();
});
window.loaded = shown(location.hash.includes("changes") ? "#diff .file" : "#conversation .entry");"""


@contextmanager
def scratch_home():
    with tempfile.TemporaryDirectory(prefix="") as folder, closing(ScriptedServer()) as server:
        scratch = Path(folder).resolve()
        os.environ |= environment_for(server.url, scratch / "state")
        os.environ["PATH"] = f"{BIN}{os.pathsep}{os.environ['PATH']}"
        os.environ |= {f"GIT_{who}_{what}": "test" for who in ("AUTHOR", "COMMITTER") for what in ("NAME", "EMAIL")}
        yield server, scratch


@contextmanager
def served_page():
    command = [sys.executable, "-m", "goalgraph", "serve", "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, cwd=CHECKOUT) as serving:
        try:
            with sync_playwright() as playwright:
                yield start_browser(playwright), serving.stdout.readline().split()[-1], serving.pid
        finally:
            serving.terminate()


def run_goal(thread, folder):
    folder.mkdir(exist_ok=True)
    build_graph(workspace=folder).invoke(
        {"objective": "Go", "checks": ["true"]}, {"configurable": {"thread_id": thread}}
    )
    return Service({}).find(thread)


def long_thread(folder):
    """Replies in Markdown, each with a call and its result."""
    journal = run_goal("long", folder)
    with journal.database.transaction():
        for number in range(MESSAGES // 2):
            calls = [{"id": f"c{number}", "tool": "bash", "arguments": {"command": f"pytest -q tests/{number}.py"}}]
            journal.transcript.append(
                {"id": f"a{number}", "kind": "assistant", "text": f"{number}. {REPLY}", "calls": calls}
            )
            journal.transcript.append({"id": f"c{number}", "kind": "result", "text": "a line of output\n" * 40})
    return journal


def large_diff(server, folder):
    """Every file has 200 lines, of which 20 change."""
    put(folder, {f"src/{file}.py": "".join(f"a{line} = {file}\n" for line in range(200)) for file in range(FILES)})
    make_repository(folder)
    server.script(worker=[bash("sed -i '/0 =/s/$/ + 1/' src/*.py")])
    run_goal("wide", folder)


def finished_batches(server, folder):
    """One of five goals is run, and its records are copied."""
    put(folder, {"night.toml": "".join(nights.table(name) for name in "abcde")})
    make_repository(folder)
    server.script(worker=nights.worker, judge=nights.judge)
    database = Service({}).database
    original = StoredGroup(database, batch(folder / "night.toml", workspace=folder).name)
    group, records = original.read(), original.view().records
    for number in range(1, BATCHES):
        copy = StoredGroup(database, f"night-{number}")
        members = [
            it | {"key": f"{number}{it['key']}", "thread_id": f"{copy.name}-{it['name']}"} for it in group["members"]
        ]
        with database.transaction():
            copy.create(group | {"name": copy.name, "members": members}, original.limits)
            for member, first in zip(members, group["members"], strict=True):
                key, thread_id = member["key"], member["thread_id"]
                journal = Journal(database, key, thread_id, str(folder), original.journal_of(first).details)
                journal.save()
                journal.publish(records[member["name"]] | {"id": key, "thread_id": thread_id}, None)
                copy.enrol(key)


def cpu_seconds(pid):
    user, system = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:13]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")


def show_idle_cost(page, url, pid):
    page.goto(f"{url}#@night-1")
    page.get_by_text(f"Finished {BATCHES + 2}").wait_for()
    page.wait_for_timeout(5000)
    before = cpu_seconds(pid)
    page.wait_for_timeout(IDLE_SECONDS * 1000)
    share = (cpu_seconds(pid) - before) / IDLE_SECONDS
    print(f"| {BATCHES} finished batches of 5 goals: the idle server | {share:.1%} of a core |")


def show(what, once):
    print(f"| {what} | {median(once() for _ in range(7)):,.0f} ms |", flush=True)


def main():
    with scratch_home() as (server, scratch):
        journal = long_thread(scratch / "long")
        large_diff(server, scratch / "wide")
        with served_page() as (browser, url, pid):
            page = browser.new_page()
            page.add_init_script(NOTE_WHEN_SHOWN)

            def load(place):
                page.goto("about:blank")
                page.goto(f"{url}#{place}")
                return page.evaluate("loaded")

            def switch():
                page.evaluate("location.hash = ''; shown('#welcome')")
                return page.evaluate("""async () => {
                    const started = performance.now();
                    location.hash = "long";
                    return await shown("#conversation .entry") - started;
                }""")

            def append_and_see():
                name, started = f"n{time.time_ns()}", time.perf_counter()
                journal.transcript.append({"id": name, "kind": "assistant", "text": f"[a](http://127.0.0.1/{name})"})
                page.evaluate("shown", f"[href$={name}]")
                return (time.perf_counter() - started) * 1000

            print("| Case | Time |\n|---|--:|")
            show(f"{MESSAGES:,} messages: loading the page on that thread", lambda: load("long"))
            show(f"{MESSAGES:,} messages: opening the thread on the loaded page", switch)
            show("from the journal to the page, for one event", append_and_see)
            show(f"{FILES} changed files: loading the page on their diff", lambda: load("wide/changes"))
            assert page.locator("#diff .file").count() == FILES
            finished_batches(server, scratch / "nights")
            show_idle_cost(page, url, pid)


if __name__ == "__main__":
    main()
