"""Everything but W(R) that users wait for: `uv run python -m benchmarks.wide [NAME…]`."""

import asyncio
import gc
import os
import subprocess
import sys
import tempfile
import time
from functools import partial
from itertools import pairwise
from pathlib import Path
from statistics import median

from benchmarks.measure import environment_for, measure
from benchmarks.workload import OBJECTIVE, Workload
from goalgraph import build_graph
from goalgraph.halt import Halt, in_background
from goalgraph.rules.commands import Order
from goalgraph.rules.goal import new_goal
from goalgraph.rules.limits import NO_LIMITS
from goalgraph.rules.tamper import review_changes
from goalgraph.service import Service
from goalgraph.store.journal import Journal
from goalgraph.tracking.history import History, fingerprint
from tests.conftest import CONFIG, eventually
from tests.scripted import ScriptedServer, bash, call, say
from tests.test_studio import DevServer

COMMAND = [sys.executable, "-P", "-m", "goalgraph"]


def show(what, seconds):
    print(f"| {what} | {seconds * 1000:,.0f} ms |", flush=True)


def timed(work, times=5):
    def once():
        started = time.perf_counter()
        work()
        return time.perf_counter() - started

    return median(once() for _ in range(times))


def cpu_seconds():
    """Of this process and the children that have ended."""
    return sum(os.times()[:4])


def show_with_cpu(what, work, times):
    started = cpu_seconds()
    seconds = timed(work, times)
    show(f"{what} ({(cpu_seconds() - started) / times * 1000:,.0f} ms of CPU)", seconds)


def command(*arguments):
    return timed(lambda: subprocess.run([*COMMAND, *arguments], stdout=subprocess.DEVNULL, check=True))


def plant_tree(files):
    for number in range(files):
        (folder := Path(f"package{number // 1000}/module{number // 20}")).mkdir(parents=True, exist_ok=True)
        (folder / f"file{number}.py").write_text(
            "".join(f"def name_{number}_{n}():\n    return {n}\n" for n in range(30))
        )
    time.sleep(2)  # a file that has only just changed is read again at the next scan


def step_time(server, reply, times=5):
    """From the reply that asks for these calls to the request with their results."""
    server.script(worker=[it for _ in range(times) for it in (reply, call("list"))])
    build_graph().invoke({"messages": "Go"}, CONFIG)
    requests = server.requests.pop("worker")
    return median(after.at - before.at for before, after in zip(requests[::2], requests[1::2], strict=False))


def snapshot(server, scratch):
    plant_tree(20_000)
    history = History(os.getcwd(), [], scratch)
    goal = new_goal("Go", id="g", thread_id="t", now=0, limits=NO_LIMITS, checks=["true"], protect=["package1/"])
    show("20,000 files: the baseline, once a goal", timed(lambda: history.begin(goal, Halt()), 1))

    def turn():
        Path("package0/module0/file0.py").write_text(str(time.time()))
        fingerprint(manifest := history.record(goal, Halt()).manifest)
        assert review_changes(goal, changes := history.changes(goal, manifest)) and len(changes) == 1

    show("20,000 files: snapshot and tamper scan of a turn that changed one", timed(turn, 9))

    def before_an_effect():
        history.repositories.keep(history.record(goal, Halt()).listings, Halt())

    def after_the_users_edit():
        Path("package0/module0/file0.py").write_text(str(time.time()))
        before_an_effect()

    show_with_cpu("20,000 files: the snapshot before an effect, with one changed", after_the_users_edit, 9)
    show_with_cpu("20,000 files: the same with none changed", before_an_effect, 9)


def ignored(server, scratch):
    for number in range(200_000):
        if not number % 100:
            (folder := Path(f"data/part{number // 10_000}/batch{number // 100}")).mkdir(parents=True)
        (folder / f"sample{number}.json").write_text(str(number))
    plant_tree(200)
    for rule in ("data/", "*.json"):
        Path(".gitignore").write_text(rule)
        (state := scratch / str(len(rule))).mkdir()
        history = History(os.getcwd(), [], state)
        goal = new_goal("Go", id="g", thread_id="t", now=0, limits=NO_LIMITS, checks=["true"], protect=["package1/"])
        show_with_cpu(f"200,000 files ignored by `{rule}`: the baseline", partial(history.begin, goal, Halt()), 1)

    def goal_of(turns):
        edits = [it for number in range(turns) for it in (bash(f"echo {time.time()} {number} > work"), say())]
        server.script(worker=edits)
        build_graph(max_turns=turns).invoke(
            {"objective": "Go", "checks": ["false"]}, {"configurable": {"thread_id": str(turns)}}
        )
        return server.requests.pop("worker")

    started = cpu_seconds()
    goal_of(1)
    one = cpu_seconds() - started
    requests = goal_of(6)[::2]
    turn = median(after.at - before.at for before, after in pairwise(requests))
    cpu = (cpu_seconds() - started - 2 * one) / 5
    show(f"200,000 ignored files: a turn with a command, a check and a verdict ({cpu * 1000:,.0f} ms of CPU)", turn)


def tools(server, scratch):
    plant_tree(50_000)
    show("50,000 files: a step with `read`", step_time(server, call("read", path="package7/module350/file7000.py")))
    show("50,000 files: a step with `glob`", step_time(server, call("glob", pattern="file4999*.py")))
    pattern = r"name_4999\d_7\b"
    show("50,000 files: a step with `grep`", step_time(server, call("grep", pattern=pattern)))
    git_grep = ["git", "grep", "--no-index", "--exclude-standard", "-nIP", pattern]
    show(
        "50,000 files: `git grep`, for scale", timed(lambda: subprocess.run(git_grep, capture_output=True, check=True))
    )
    show(
        "a step with 20 parallel `bash` calls",
        step_time(server, sum((bash(f"echo {n}") for n in range(19)), bash(":"))),
    )
    show("a step whose command prints 1 MB", step_time(server, bash("yes 0123456789 | head -c 1000000")))


def pause(server, scratch):
    def once(thread_id):
        server.script(worker=[bash("touch begun; sleep 600")])
        run = in_background(
            lambda: build_graph().invoke({"objective": "Go"}, {"configurable": {"thread_id": thread_id}})
        )
        eventually(Path("begun").exists)
        Path("begun").unlink()
        return timed(lambda: Service({}).find(thread_id).post(Order("pause")) and run.result(), 1)

    show("from `pause` to the end of the run, mid-command", median(map(once, "abcde")))


def many_threads(server, scratch):
    build_graph().invoke({"objective": "Go", "checks": ["true"]}, CONFIG)
    first = Service({}).find("t")
    for number in range(999):
        copy = Journal(first.database, f"key{number}", f"t{number}", first.workspace, first.details)
        copy.save()
        copy.copy_from(first)
        copy.publish(*first.published())
    show(
        "`import langgraph.graph`, for scale",
        timed(lambda: subprocess.run([sys.executable, "-c", "import langgraph.graph"])),
    )
    for arguments in (["--help"], ["status", "t"], ["list"], ["log", "t"], ["report", "t"]):
        show(f"1,000 threads: `{arguments[0]}`", command(*arguments))


def long_thread(server, scratch):
    (kept := scratch / "long").mkdir()
    measure("goalgraph", 1000, kept)
    os.environ["GOALGRAPH_HOME"] = str(kept / "state")
    for name in ("status", "log", "report"):
        show(f"1,000 turns: `{name}`", command(name, "w"))
    started = time.perf_counter()
    subprocess.run([*COMMAND, "run", "More", "--thread", "w", "--max-turns", "1"], capture_output=True)
    show("1,000 turns: from a new process to its first request", server.requests["worker"][0].at - started)


def many_goals(server, scratch):
    server.script(worker=lambda request: (say() if len(request.results) == 3 else bash("date +%N")).but(delay=1))
    graph = build_graph()

    async def run(count):
        configs = [{"configurable": {"thread_id": f"{count}-{number}"}} for number in range(count)]
        states = await asyncio.gather(*(graph.ainvoke({"objective": "Go", "checks": ["true"]}, it) for it in configs))
        assert {state["goal"]["status"] for state in states} == {"achieved"}

    for count in (1, 50):
        show(
            f"{count} at once under `ainvoke`, each goal with four 1 s requests",
            timed(lambda n=count: asyncio.run(run(n)), 1),
        )


def studio(server, scratch):
    workload = Workload(100, check_requests=True)
    os.environ["OPENAI_BASE_URL"] = workload.url
    dev = DevServer(scratch)
    try:
        client, form = dev.start(), {"workspace": os.getcwd()}
        state = client.runs.wait(
            client.threads.create()["thread_id"], "goalgraph", input={"objective": OBJECTIVE}, context=form
        )
    finally:
        dev.kill()
    assert state["goal"]["status"] == "achieved" and not workload.starved
    for tenth in ("first", "last"):
        show(f"W(100) under `langgraph dev`: gap in the {tenth} tenth", workload.gap_ms(tenth) / 1000)


def main():
    cases = (snapshot, ignored, tools, pause, many_threads, long_thread, many_goals, studio)
    scenarios = {it.__name__: it for it in cases}
    print("| Case | Time |\n|---|--:|")
    gc.freeze()  # as the command does after its imports
    for name in sys.argv[1:] or scenarios:
        with tempfile.TemporaryDirectory() as folder:
            scratch, server = Path(folder).resolve(), ScriptedServer()
            (scratch / "workspace").mkdir()
            os.chdir(scratch / "workspace")
            os.environ |= environment_for(server.url, scratch / "state")
            scenarios[name](server, scratch)
            server.close()


if __name__ == "__main__":
    main()
