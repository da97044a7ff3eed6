"""The read-only calls of one reply run at once, and keep their order with effects."""

import threading

from langchain_core.tools import tool

from tests.conftest import put
from tests.scripted import bash, call, say, write


def meeting_of(size):
    barrier = threading.Barrier(size, timeout=20)

    @tool
    def meet(name: str) -> str:
        """Returns once all have come."""
        barrier.wait()
        return name

    meet.metadata = {"read_only": True}
    return meet


def test_read_only_calls_run_at_once_and_answer_in_order(thread, use):
    thread.settings = {"tools": [meeting_of(3)], "permissions": "ask"}
    assert use(*(call("meet", name=name) for name in "abc")) == ["a", "b", "c"]


def test_an_effect_keeps_the_reads_around_it_apart(use, workspace):
    put(workspace, {"a": "old", "b": "old"})
    reads = [call("read", path="a"), call("read", path="b")]
    results = use(*reads, bash("sleep 0.1; echo new | tee a > b"), *reads)
    assert [result[-3:] for result in (*results[:2], *results[3:])] == ["old", "old", "new", "new"]


def test_the_pages_of_a_file_in_one_reply_count_as_seen(thread, server, workspace):
    put(workspace, {"a": "line\n" * 40})
    pages = [call("read", path="a", offset=start, limit=5) for start in range(1, 41, 5)]
    server.script(worker=[sum(pages[1:], pages[0]), write("a"), say()])
    thread.send("Go")
    assert (workspace / "a").read_text() == "x"
