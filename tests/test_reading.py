"""What `read` shows of text, PDFs and notebooks, and where it may look."""

import os
import re
import sysconfig

import pytest

from tests.conftest import KEY, put
from tests.documents import cell, notebook, opened, pdf, picture, plot
from tests.homes import MADE_UP
from tests.scripted import bash, call, met, tick, write
from tests.test_judging import judged
from tests.wires.pictures import pictures_in

SECRET = "[key removed by goalgraph]"


def read(path, **more):
    return call("read", path=str(path), **more)


def test_lines_are_numbered_and_a_part_says_which_it_is(use, workspace):
    put(workspace, {"a": "one\r\n\r\n\tthree\f!\r\n", "empty": ""})
    assert use(read("a"), read("a", limit=1), read("a", offset=2), read("empty")) == [
        "1\tone\n2\t\n3\t\tthree\f!",
        "1\tone\n[Lines 1-1 of 3. Go on with offset=2.]",
        "2\t\n3\t\tthree\f!\n[Lines 2-3 of 3.]",
        "(empty)",
    ]


def test_a_page_ends_at_2000_lines_or_60_kilobytes(use, workspace):
    put(workspace, {"short": "x\n" * 2001, "wide": ("é" * 47 + "\n") * 700})
    short, wide = use(read("short"), read("wide"))
    assert short.endswith("\n2000\tx\n[Lines 1-2000 of 2001. Go on with offset=2001.]")
    assert wide.endswith("[Lines 1-600 of 700. Go on with offset=601.]")


def test_a_line_longer_than_a_page_keeps_its_number_and_is_seen_only_with_all_its_pieces(use, workspace):
    put(workspace, {"a": f"first\n{'a' * 60_000}END\nlast"})
    first, end, last = use(read("a"), read("a", offset=2, column=60_001), read("a", offset=3))
    assert first == "1\tfirst\n[Lines 1-1 of 3. Go on with offset=2.]"
    assert end == "2\tEND\n[Line 2 of 3, characters 60001-60003 of 60003. Go on with offset=3.]"
    assert last == "3\tlast\n[Lines 3-3 of 3.]"
    refused, start, *_ = use(write("a"), read("a", offset=2), read("a", offset=2, column=60_001), read("a", offset=3))
    assert "offset=2" in refused and start.endswith("1-60000 of 60003. Go on with offset=2, column=60001.]")
    assert use(write("a")) == ["Wrote a."]


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
def test_lines_keep_their_numbers_around_a_secret_of_several_lines(use, workspace, line_end):
    key = ["-----BEGIN PRIVATE KEY-----", *["QUJD" * 16] * 3, "-----END PRIVATE KEY-----"]
    put(workspace, {"a.txt": line_end.join(["#"] * 1000 + key + ["# end"])})
    [result] = use(read("a.txt", offset=1001))
    shown = [key[0], SECRET, SECRET, SECRET, key[-1], "# end"]
    assert result.split("\n")[:-1] == [f"{number}\t{line}" for number, line in enumerate(shown, 1001)]


def test_a_recorded_result_is_not_numbered(use):
    [output] = use(bash("seq 100000 120000"))
    record = re.search(r'"(call:.*?)"', output)[1]
    assert use(read(record, limit=2)) == ["100000\n100001\n[Lines 1-2 of 20001. Go on with offset=3.]"]


def test_a_pdf_is_read_by_its_pages(use, workspace):
    files = {"paper": pdf("One", f"Two {KEY}", ""), "restricted": pdf("Open", password="")}
    put(workspace, files | {"locked": pdf("Shut", password="pw"), "cut": pdf("One")[:200]})
    whole, second, restricted, locked, cut = use(
        read("paper"), read("paper", offset=2, limit=1), read("restricted"), read("locked"), read("cut")
    )
    assert whole.startswith("A PDF of 3 pages") and "--- Page 1 ---\nOne\n" in whole and "has no text" in whole
    assert second.endswith(f"--- Page 2 ---\nTwo {SECRET}\n[Pages 2-2 of 3. Go on with offset=3.]")
    assert restricted.endswith("Open") and "is encrypted" in locked and "is broken" in cut


def test_a_scanned_page_is_shown_as_a_picture(use, server, workspace):
    put(workspace, {"scan.pdf": picture(kind="PDF")})
    [result] = use(read("scan.pdf"))
    [sent] = pictures_in(server.requests["worker"][-1])
    assert "may be a scan" in result and opened(sent).size == (40, 20)


def test_a_notebook_is_its_cells_and_their_outputs(use, server, workspace):
    printed = {"output_type": "stream", "name": "stdout", "text": ["10%\r100%\n", KEY]}
    failed = {"output_type": "error", "traceback": ["\x1b[31mZeroDivisionError\x1b[0m"]}
    prose = {"cell_type": "markdown", "source": f"![](data:image/png;base64,{'A' * 400})"}
    put(workspace, {"a.ipynb": notebook(cell("import x\nx.go()", printed, plot(), failed), prose)})
    [result] = use(read("a.ipynb"))
    assert re.sub(r", JSON line \d+", "", result).split("\n")[2:] == [
        *("--- Cell 1: code, run as [1] ---", "import x", "x.go()", "[stdout]", "100%", SECRET),
        *("[output] A picture of 40x20 pixels.", "[error]", "ZeroDivisionError", ""),
        *("--- Cell 2: markdown ---", "![](data:image/png;base64,…)"),
    ]
    assert len(pictures_in(server.requests["worker"][-1])) == 1
    line = int(re.search(r"JSON line (\d+)", result)[1])
    [raw] = use(read("a.ipynb", encoding="utf-8", offset=line + 1, limit=1))
    assert raw.startswith(f'{line + 1}\t    "import x\\n",')


def test_a_notebook_is_paged_by_its_pictures_and_a_broken_one_is_text(use, workspace):
    put(workspace, {"a.ipynb": notebook(*[cell("plot()", plot(), plot())] * 3), "b.ipynb": "<<<<<<< HEAD"})
    paged, broken = use(read("a.ipynb"), read("b.ipynb"))
    assert paged.endswith("[Cells 1-2 of 3. Go on with offset=3.]") and broken == "1\t<<<<<<< HEAD"


def test_only_a_read_of_its_own_text_lets_a_document_be_replaced(use, workspace):
    files = {"a.ipynb": notebook(cell("x")), "a.pdf": pdf("One"), "a.png": picture()}
    put(workspace, files)
    use(*map(read, files))
    assert all("Read it first" in result for result in use(*map(write, files)))
    use(read("a.ipynb", encoding="utf-8"))
    assert use(write("a.ipynb")) == ["Wrote a.ipynb."]


def test_it_reads_what_the_shell_may(use, home, workspace):
    put(home, {"notes": "mine", ".ssh/id.pub": "public"})
    library = f"{sysconfig.get_path('stdlib')}/this.py"
    _, *results, installed = use(
        bash("echo made > $TMPDIR/a"),
        *map(read, ["$TMPDIR/a", "${TMPDIR}/a", "~/notes", "$HOME/notes", "../person/.ssh/id.pub", library]),
    )
    assert results == ["1\tmade", "1\tmade", "1\tmine", "1\tmine", "1\tpublic"] and installed.startswith("1\ts = ")


@pytest.mark.parametrize("sandbox", ["on", "off"])
def test_it_reads_nothing_that_the_sandbox_hides(use, thread, home, workspace, tmp_path, sandbox):
    put(home, {".aws/credentials": MADE_UP, ".netrc": "opened"})
    (workspace / "store").symlink_to(home / ".aws")
    (workspace / "own").symlink_to("/proc/self/status")
    os.mkfifo(tmp_path / "pipe")
    thread.settings = {"sandbox": sandbox, "allow_read": [home / ".netrc"]}
    stores = ["~/.aws/credentials", "store/credentials", "~/.aws/absent", "../config/config.toml", "../home/any"]
    system = ["/proc/self/status", "own", "/dev/zero", "/sys/kernel"]
    *results, pipe, allowed = use(*map(read, [*stores, *system, "../pipe", "~/.netrc"]))
    assert all("allow_read=" in result for result in results[: len(stores)])
    assert all("only a command can read" in result for result in results[len(stores) :])
    assert "it is a pipe" in pipe and allowed == "1\topened"


def test_no_role_reads_what_the_goal_hides(thread, server, workspace, tmp_path):
    put(tmp_path, {"vault/answers": MADE_UP})
    (workspace / "link").symlink_to(tmp_path / "vault")
    looking = read(tmp_path / "vault/answers") + read("../vault/answers") + read("link/answers")
    server.script(worker=[looking], judge=[looking], refiner=[looking])
    thread.settings = {"max_turns": 1}
    thread.invoke({"objective": "Do the work", "hidden_checks": ["true"], "hide": [tmp_path / "vault"]})
    for role in ("worker", "judge", "refiner"):
        assert ["hidden from you for this goal" in it for it in server.requests[role][1].results] == [True] * 3


@pytest.mark.parametrize("path", ["$TMPDIR/out.txt", "out.txt"])
def test_what_the_judges_command_made_is_evidence_that_does_not_go_stale(thread, server, path):
    goal = judged(thread, server, bash(f"cp report.md {path}"), read(path), met(tick(1, "L2")))
    assert "1\tFindings" in server.requests["judge"][-1].last
    assert goal["status"] == "achieved" and goal["checklist"][0]["evidence"][0]["ref"] == f"read {path}"


def test_a_lasting_file_outside_the_workspace_goes_stale_when_it_changes(thread, server, tmp_path):
    def while_it_changes(_):
        put(tmp_path, {"outside": "second"})
        return met(tick(1, "../outside"))

    put(tmp_path, {"outside": "first"})
    goal = judged(thread, server, read("../outside"), while_it_changes)
    assert goal["checklist"][0]["reason"].endswith("/outside changed after the judge read it.")
