"""`write` buries nothing that the worker has not seen, and no marker of ours ever lands in a file."""

import pytest

from tests.conftest import put
from tests.scripted import bash, call, say, write

LONG = "".join(f"line {number}\n" for number in range(1, 31))
MARKERS = [
    "[key removed by goalgraph]",
    "[… 1,200 characters left out …]",
    '[old result masked; read "call:c1" to see it]',
    "[Lines 1-2 of 5000. Go on with offset=3.]",
    "[Not plain UTF-8: read as cp932. If that is wrong, read it with `encoding`.]",
]


def test_a_file_that_was_never_read_is_not_replaced(use, workspace):
    put(workspace, {"a": "mine"})
    [result] = use(write("a"))
    assert "Read it first" in result and (workspace / "a").read_text() == "mine"


def test_what_the_user_saved_after_the_read_is_not_buried(thread, server, workspace):
    def while_the_user_saves(_):
        put(workspace, {"a": "the user's second version"})
        return write("a", "the worker's")

    put(workspace, {"a": "first"})
    read = call("read", path="a")
    server.script(worker=[read, while_the_user_saves, say(), read, write("a", "merged")])
    thread.send("Go")
    assert "has changed since you saw it" in server.requests["worker"][-1].last
    assert (workspace / "a").read_text() == "the user's second version"
    thread.send("Try again")
    assert (workspace / "a").read_text() == "merged"


def test_a_file_that_was_read_in_part_names_the_rest(use, workspace):
    put(workspace, {"a": LONG})
    _, refused, _ = use(call("read", path="a", limit=10), write("a"), call("read", path="a", offset=11))
    assert "offset=11" in refused and use(write("a")) == ["Wrote a."]


def test_a_read_in_the_same_reply_has_not_been_seen_yet(use, workspace):
    put(workspace, {"a": "mine"})
    _, refused = use(call("read", path="a"), write("a"))
    assert "not yet seen" in refused and (workspace / "a").read_text() == "mine"
    assert use(call("read", path="a"), write("a")) == ["1\tmine", "Wrote a."]


def test_an_edit_does_not_make_the_rest_of_a_file_seen(use, workspace):
    put(workspace, {"a": LONG})
    _, refused = use(call("edit", path="a", old="line 30", new="end"), write("a"))
    assert "you have not read it" in refused and (workspace / "a").read_text().startswith("line 1\n")


def test_after_an_edit_a_refusal_gives_the_true_reason(use, workspace):
    put(workspace, {"unread": LONG, "stale": LONG, "partly": LONG})
    use(call("read", path="stale"), call("read", path="partly", limit=3), bash("echo more >> stale"))
    use(*(call("edit", path=name, old="line 30", new="end") for name in ("unread", "stale", "partly")))
    _, unread, stale, partly = use(bash("echo more >> unread"), write("unread"), write("stale"), write("partly"))
    assert "you have not read it" in unread and "has changed since you saw it" in stale and "offset=1," in partly


def test_an_unread_binary_file_is_not_emptied(use, workspace):
    put(workspace, {"a": b"\0\1\2"})
    assert "Read it first" in use(write("a", ""))[0] and (workspace / "a").read_bytes() == b"\0\1\2"


def test_a_listing_copied_from_read_is_not_written_but_a_table_is(use, workspace):
    listing = "1\timport os\n2\t\n3\tprint(os.name)\n"
    put(workspace, {"a.txt": "import os\n\nprint(os.name)\n", "rows": "1\tone\n2\ttwo\n"})
    use(call("read", path="a.txt"), call("read", path="rows"))
    *refused, table, rows = use(
        write("copy.py", listing),
        write("a.txt", listing),
        call("edit", path="a.txt", old="import os", new=listing),
        write("new.tsv", "1\tone\n2\ttwo\n"),
        write("rows", "1\tuno\n2\tdos\n"),
    )
    assert all("leave them out" in result for result in refused) and not (workspace / "copy.py").exists()
    assert (table, rows) == ("Wrote new.tsv.", "Wrote rows.")


def test_the_workers_own_text_an_empty_file_and_the_same_text_need_no_read(use, workspace):
    put(workspace, {"empty": "", "same": "x"})
    results = use(write("a"), call("edit", path="a", old="x", new="y"), write("a", "z"), write("empty"), write("same"))
    assert not any(result.startswith("Error") for result in results)


def test_what_a_command_put_there_is_unseen(use):
    *_, refused = use(write("a"), bash("echo more >> a"), write("a", "z"))
    assert "has changed since you saw it" in refused


def test_a_read_still_counts_after_an_approval(thread, server, workspace):
    put(workspace, {"a": "first"})
    server.script(worker=[call("read", path="a"), write("a", "second")])
    thread.run(permissions="ask")
    thread.send("approve")
    assert (workspace / "a").read_text() == "second"


@pytest.mark.parametrize("marker", MARKERS)
def test_no_tool_writes_a_marker(use, workspace, marker):
    put(workspace, {"a": "text"})
    results = use(write("b", marker), call("edit", path="a", old="text", new=marker), bash(f"echo '{marker}' > c"))
    assert all("stands for something that you were not shown" in result for result in results)
    assert {file.name: file.read_text() for file in workspace.iterdir()} == {"a": "text"}


def test_a_file_that_speaks_of_a_marker_can_still_be_changed(use, workspace):
    put(workspace, {"manual.md": f"It shows {MARKERS[0]}."})
    use(call("read", path="manual.md"))
    use(write("manual.md", f"It prints {MARKERS[0]}."))
    assert (workspace / "manual.md").read_text() == f"It prints {MARKERS[0]}."


def test_a_file_whose_secrets_were_hidden_is_edited_and_never_replaced(use, workspace):
    put(workspace, {".env": "DEBUG=true\nDB_PASSWORD=made-up-password-1\n"})
    use(call("read", path=".env"))
    refused, _ = use(write(".env", "DEBUG=false\n"), call("edit", path=".env", old="true", new="false"))
    assert "Use `edit`" in refused
    assert (workspace / ".env").read_text() == "DEBUG=false\nDB_PASSWORD=made-up-password-1\n"


def test_the_sign_for_an_unreadable_byte_is_not_written_back(use, workspace):
    put(workspace, {"a": b"stray \x92 byte"})
    use(call("read", path="a", encoding="utf-8"))
    [refused] = use(write("a", "stray \ufffd bytes"))
    assert "only stands for a byte" in refused and (workspace / "a").read_bytes() == b"stray \x92 byte"
