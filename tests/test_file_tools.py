import codecs
import os

import pytest

from tests.conftest import put
from tests.documents import numbered
from tests.scripted import call, raw_call, write

TEXT = "Grüße aus Köln, où il fait très beau\nprice = 5\nlast line\n"
GUESS = "\n[Not plain UTF-8: read "
SAVED_AS = {
    "clean": lambda text: text.encode(),
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "cr": lambda text: text.replace("\n", "\r").encode(),
    "bom": lambda text: text.encode("utf-8-sig"),
    "utf-16": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "utf-16-be": lambda text: codecs.BOM_UTF16_BE + text.encode("utf-16-be"),
    "windows-1252": lambda text: text.encode("cp1252"),
}


@pytest.mark.parametrize("form", SAVED_AS)
def test_a_file_works_however_it_was_saved(use, workspace, form):
    put(workspace, {"a.txt": SAVED_AS[form](TEXT)})
    (workspace / "a.txt").chmod(0o751)
    read, grep, _ = use(
        call("read", path="a.txt"),
        call("grep", pattern="^Grüße|= 5$"),
        call("edit", path="a.txt", old="5\nlast", new="6 €\nmore\nlast"),
    )
    (read, _, note), (grep, _, grep_note) = read.partition(GUESS), grep.partition(GUESS)
    assert read == numbered(TEXT)
    assert grep == "a.txt:1:Grüße aus Köln, où il fait très beau\na.txt:2:price = 5"
    assert bool(note) == bool(grep_note) == (form not in ("clean", "crlf", "cr"))
    assert (workspace / "a.txt").read_bytes() == SAVED_AS[form](TEXT.replace("5\n", "6 €\nmore\n"))
    assert (workspace / "a.txt").stat().st_mode & 0o777 == 0o751


def test_edit_leaves_mixed_line_ends_alone(use, workspace):
    put(workspace, {"a": "one\r\ntwo\nthree\r\n"})
    use(call("edit", path="a", old="two", new="2"))
    assert (workspace / "a").read_bytes() == b"one\r\n2\nthree\r\n"


@pytest.mark.parametrize(
    ("bad", "advice"),
    [
        (call("edit", path="a", old="x", new="y"), "occurs 2 times"),
        (call("edit", path="a", old="z", new="y"), "occurs 0 times"),
        (call("edit", path="binary", old="x", new="y"), "not text"),
        (call("read", path="missing"), "There is no file missing"),
        (call("read", path="."), "Use `list`"),
        (call("read", path="pipe"), "There is no file"),
        (call("read", path="a\0b"), "null"),
        (call("read", file="a"), "Call it as read(path, offset?, limit?, column?, encoding?)"),
        (call("read", path="a", encoding="klingon"), "no encoding 'klingon'"),
        (call("read", path="a", encoding="zip"), "no encoding 'zip'"),
        (call("grep", pattern="("), "Not a valid regular expression"),
        (call("teleport"), "The tools are: write"),
        (raw_call("read", '{"path": '), "not a valid JSON object"),
        (raw_call("read", "[1]"), "not a valid JSON object"),
        (raw_call("read", '{"path": "a", "offset": 1' + "0" * 30 + "}"), "only 1 line."),
        (write("a/b"), "a is a file"),
        (write("new/"), "mkdir"),
    ],
)
def test_a_bad_call_is_told_how_to_fix_it(use, workspace, bad, advice):
    put(workspace, {"a": "x x", "binary": b"x\0\1\2"})
    os.mkfifo(workspace / "pipe")
    [result] = use(bad)
    assert result.startswith("Error") and advice in result
    assert (workspace / "a").read_text() == "x x"


def test_writes_stay_inside_the_workspace_and_a_search_follows_no_link(use, workspace, tmp_path):
    put(tmp_path, {"outside/secret": "private"})
    (workspace / "link").symlink_to(tmp_path / "outside")
    (workspace / "file-link").symlink_to(tmp_path / "outside/secret")
    paths = ["../outside/secret", str(tmp_path / "outside/secret"), "link/secret", "file-link"]
    attempts = [it for path in paths for it in (write(path), call("edit", path=path, old="private", new="x"))]
    *refusals, grep = use(*attempts, call("grep", pattern="private"))
    assert all("outside the workspace" in refusal for refusal in refusals)
    assert grep == "No matches."
    assert (tmp_path / "outside/secret").read_text() == "private"


def test_long_files_and_long_lines_are_paged(use, workspace):
    put(workspace, {"lines": "".join(f"line {n}\n" for n in range(1, 5001)), "minified": "a" * 70_000 + "END"})
    first, later, _, end = use(
        call("read", path="lines", limit=2),
        call("read", path="lines", offset=5000),
        call("read", path="minified"),
        call("read", path="minified", column=60_001),
    )
    assert first == "1\tline 1\n2\tline 2\n[Lines 1-2 of 5000. Go on with offset=3.]"
    assert later == "5000\tline 5000\n[Lines 5000-5000 of 5000.]" and "aEND\n" in end


@pytest.mark.parametrize(
    ("text", "encoding", "name"),
    [
        ("# Zażółć gęślą jaźń, mój drogi\nprice = 5", "cp1250", "windows-1250"),
        ("# It’s “fine” – naïve, but fine\nprice = 5", "cp1252", "windows-1252"),
        ("# 你好，世界。这是测试\nprice = 5", "gbk", "gb18030"),
        ("# こんにちは世界\nprice = 5", "cp932", "shift_jis"),
        ("# Привет, мир\nprice = 5", "cp1251", "windows-1251"),
    ],
)
def test_a_legacy_encoding_is_named_and_kept(use, workspace, text, encoding, name):
    put(workspace, {"a": text.encode(encoding)})
    read, _ = use(call("read", path="a"), call("edit", path="a", old="5", new="6"))
    assert read.startswith(f"{numbered(text)}{GUESS}as {name}.")
    assert (workspace / "a").read_bytes() == text.replace("5", "6").encode(encoding)


def test_a_wrong_guess_is_put_right_with_encoding(use, workspace):
    put(workspace, {"a": "price = £5".encode("cp1252")})
    guessed, told, *_ = use(
        call("read", path="a"),
        call("read", path="a", encoding="cp1252"),
        call("edit", path="a", old="£5", new="£6"),
        call("edit", path="a", old="£6", new="£6 or 7 €"),
    )
    assert "with `encoding`" in guessed and told.startswith("1\tprice = £5\n")
    assert (workspace / "a").read_bytes() == "price = £6 or 7 €".encode("cp1252")


@pytest.mark.parametrize("encoding", [{}, {"encoding": "utf-8"}])
def test_a_stray_byte_in_utf_8_is_never_silent_and_survives_an_edit(use, workspace, encoding):
    data = TEXT.encode() + b"stray \x92 byte\n"
    put(workspace, {"a": data})
    read, _ = use(call("read", path="a", **encoding), call("edit", path="a", old="= 5", new="= 6"))
    assert GUESS in read
    assert not encoding or read.startswith(numbered(TEXT + "stray \ufffd byte"))
    assert (workspace / "a").read_bytes() == data.replace(b"= 5", b"= 6")


def test_files_near_and_past_the_size_limit(use, workspace):
    put(workspace, {"one-line": b"a" * 45_000_000 + b"END", "huge": b"END\n" * 13_000_000})
    read, grep = use(call("read", path="one-line", column=45_000_001), call("grep", pattern="END"))
    assert read.startswith("1\tEND\n")
    assert grep.startswith("one-line:1:aaa") and "over 50 MB or unreadable: huge." in grep
