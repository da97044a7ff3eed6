import os
import re
import shutil

import pytest
import regex
from hypothesis import given, settings
from hypothesis import strategies as st

from goalgraph.halt import Halt
from goalgraph.rules.evidence import found_nothing
from goalgraph.workspace.candidates import candidates
from goalgraph.workspace.prefilter import prefilter
from tests.conftest import git, make_repository, put
from tests.scripted import bash, call, forever, met, say, spec, tick

MORE = "[More matches follow. Narrow the pattern or the path.]"


def grep(pattern="hit", **arguments):
    return call("grep", pattern=pattern, **arguments)


def names(**arguments):
    return grep(names_only=True, **arguments)


def hits(*paths):
    return dict.fromkeys(paths, "hit")


def left_out(listed):
    return f"\n[Left out as ignored: {listed}. Set include_ignored, or give one as the path.]"


def test_list_glob_and_grep(use, workspace):
    put(
        workspace,
        {"src/a.py": "hit", "src/deep/b.py": "hit", "c.md": "hit", "node_modules/d.py": "hit", "e.bin": b"hit\0"},
    )
    put(workspace, {os.fsdecode(b"odd\xff.md"): "hit"})
    assert use(
        call("list", path="src"),
        call("glob", pattern="*.py"),
        call("glob", pattern="deep/*", path="src"),
        call("grep", pattern="hit"),
        call("read", path="e.bin"),
    ) == [
        "a.py\ndeep/",
        "src/a.py\nsrc/deep/b.py" + left_out("node_modules/"),
        "src/deep/b.py",
        "c.md:1:hit\nodd?.md:1:hit\nsrc/a.py:1:hit\nsrc/deep/b.py:1:hit" + left_out("node_modules/"),
        "A binary file of 4 bytes.",
    ]


@pytest.mark.parametrize("ending", ["", "\n"])
def test_grep_matches_line_by_line(use, workspace, ending):
    patterns = ["^$", "b$", r"a\s+b", "x*", r"\s", "^b", "[^a]", r"(?<!\s)b", r"a(?!\s)", r"\Ab", "(?i)B", r"(a) b|\1"]
    lines = ["a", "b", "", "a b", "", "", "b"]
    put(workspace, {"f": "\n".join(lines) + ending, "empty": ""})
    assert use(*map(grep, patterns)) == [
        "\n".join(f"f:{number}:{line}" for number, line in enumerate(lines, 1) if re.search(pattern, line))
        for pattern in patterns
    ]


def test_a_link_to_itself_is_listed(use, workspace):
    (workspace / "loop").symlink_to("loop")
    os.mkfifo(workspace / "pipe")
    assert use(call("list"), call("glob", pattern="l*"), grep(".")) == ["loop\npipe", "loop", "No matches."]


def test_context_case_and_names_only(use, server, workspace):
    put(workspace, {"a": "hit\nhit\n3\n4\nhit\n6\n7\n8\nhit\n", "b": "1\r\nHIT\r\n"})
    around, any_case, named = use(grep(context=1), grep(ignore_case=True, context=9, path="b"), names(ignore_case=True))
    assert around.split() == "a:1:hit a:2:hit a-3-3 a-4-4 a:5:hit a-6-6 -- a-8-8 a:9:hit".split()
    assert (any_case, named) == ("b-1-1\nb:2:HIT", "a\nb")


def test_the_file_filter(use, workspace):
    put(workspace, hits("a.py", "b.js", "src/c.ts", "src/deep/d.py"))
    assert use(
        names(glob="*.py"),
        names(glob="*.{js,ts}"),
        names(glob="!*.py"),
        names(glob="src/**/*.py"),
        names(glob="src/*.ts", path="src"),
        names(glob=f"{workspace}/src/*.ts"),
        names(glob="../*.py", path="src"),
    ) == ["a.py\nsrc/deep/d.py", "b.js\nsrc/c.ts", "b.js\nsrc/c.ts", "src/deep/d.py", *["src/c.ts"] * 2, "No matches."]


def test_a_result_ends_at_a_whole_match_and_says_that_more_follow(use, workspace):
    put(workspace, {f"many/{n:03}": "hit" for n in range(600)} | {"wide": f"hit\n{'-' * 400}\n" * 90, "z": "last"})
    lines, named, wide, last = use(grep(), names(), grep(path="wide", context=1), grep("last"))
    assert lines.endswith(f"many/099:1:hit\n{MORE}") and named.endswith(f"many/299\n{MORE}")
    assert wide.endswith(f"---\n{MORE}") and "left out" not in wide
    assert last == "z:1:last"


def test_context_lines_hold_no_secret(use, workspace):
    body, token = "MIIEvQIBADANBgkqhkiG9w0BAQEFAASC" * 2, "ghp_" + "a1" * 18
    key = f"-----BEGIN PRIVATE KEY-----\n{body}\n{body}\n-----END PRIVATE KEY-----\nhit\n{'.' * 280}{token}\n"
    put(workspace, {"notes": key})
    around, probe = use(grep(context=2), names(pattern="MIIEvQ"))
    assert "notes:5:hit" in around and "MIIE" not in around and "ghp_" not in around
    assert probe == "No matches."


@pytest.mark.parametrize("in_a_repository", [False, True])
def test_ignored_files_are_left_out_and_named(use, workspace, in_a_repository):
    put(workspace, {".gitignore": "build/\n*.log\n!keep.log\ndata/*\n", "src/.gitignore": "/gen\n"})
    put(workspace, hits("a.log", "keep.log", "build/x/out.js", "data/d", "src/build", "src/gen/g.py", "env/e.py"))
    put(workspace, {"env/pyvenv.cfg": ""})
    if in_a_repository:
        git(workspace, "init", "-q")
    everything = "a.log\nbuild/x/out.js\ndata/d\nenv/e.py\nkeep.log\nsrc/build\nsrc/gen/g.py"
    assert use(names(), names(include_ignored=True), call("glob", pattern="*.log"), call("list", path="src")) == [
        "keep.log\nsrc/build" + left_out("build/, env/, a.log, src/gen/, data/d"),
        everything,
        "keep.log" + left_out("build/, env/, a.log, src/gen/"),
        ".gitignore\nbuild" + left_out("src/gen/"),
    ]
    assert use(
        *(names(path=path) for path in ("a.log", "build", "data", "env")),
        call("glob", pattern="build/**/*.js"),
        call("list", path="build"),
        call("list", path="src", include_ignored=True),
    ) == ["a.log", "build/x/out.js", "data/d", "env/e.py", "build/x/out.js", "x/", ".gitignore\nbuild\ngen/"]


def test_a_tracked_file_is_never_left_out_and_git_starts_no_program(use, workspace, tmp_path):
    put(workspace, hits("build/kept", "node_modules/kept", "[inner]/kept.log"))
    make_repository(workspace / "[inner]")
    make_repository(workspace)
    put(workspace, {".gitignore": "build\n*.log\n", "[inner]/.git/info/exclude": "own", ".gitattributes": "* diff=x"})
    put(workspace, hits("build/new", "node_modules/new", "[inner]/own", "own"))
    for setting in ("core.fsmonitor", "core.pager", "diff.x.textconv"):
        git(workspace / "[inner]", "config", setting, f"touch {tmp_path}/ran")
        git(workspace, "config", setting, f"touch {tmp_path}/ran")
    found, listed = use(names(), call("list"))
    kept = "[inner]/kept.log\nbuild/kept\nnode_modules/kept\nown"
    assert found == kept + left_out("[inner]/own, build/new, node_modules/new")
    assert "build/" in listed.split() and "Left out" not in listed
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("ignores_the_workspace", [False, True])
def test_a_subfolder_goes_by_the_rules_above_it(use, workspace, tmp_path, ignores_the_workspace):
    git(tmp_path, "init", "-q")
    put(tmp_path, {".gitignore": "*" if ignores_the_workspace else "/work space/a", ".git/info/exclude": "b"})
    put(tmp_path, {"user/.config/git/ignore": "c"})
    put(workspace, hits("a", "b", "c", "d"))
    assert use(names()) == ["a\nd" + left_out("b, c") if ignores_the_workspace else "d" + left_out("a, b, c")]


def test_the_judge_and_the_refiner_go_by_the_rules_of_the_start(thread, server, workspace, tmp_path):
    git(tmp_path, "init", "-q")
    put(workspace, {".gitignore": "build/\nlib/*\n!lib/own/\n"} | hits("build/kept", "build/b", "lib/own/c", "lib/d"))
    git(workspace, "add", "-f", "build/kept")
    server.script(
        worker=[bash("echo new > .gitignore; echo hit > new"), say()],
        refiner=[names(context=1), spec()],
        judge=forever(names() + grep("TODO"), met(tick(1, "TODO"))),
    )
    goal = thread.run("Remove every TODO", checks=[], criteria=["No TODO is left"], max_turns=1, refine=True)
    note = left_out("build/b, lib/d")
    assert server.requests["refiner"][1].results == [f"build/kept\nlib/own/c{note}"]
    found, nothing = server.requests["judge"][1].results
    assert f"build/kept\nlib/own/c\nnew{note}" in found and f"No matches.{note}" in nothing
    assert [found_nothing(it) for it in goal["checklist"][0]["evidence"]] == [True]


def test_grep_works_with_a_git_that_has_no_pcre(use, workspace, tmp_path, monkeypatch):
    refusal = f'case "$*" in *--perl-regexp*) touch {tmp_path}/asked; exit 128;; esac'
    put(tmp_path, {"bin/git": f'#!/bin/sh\n{refusal}\nexec {shutil.which("git")} "$@"\n'})
    (tmp_path / "bin/git").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}/bin:{os.environ['PATH']}")
    put(workspace, {"a": "hit 1", "b": "hit"})
    assert use(grep(r"hit \d")) == ["a:1:hit 1"] and (tmp_path / "asked").exists()


def test_a_pattern_that_takes_too_long_is_refused(use, workspace, monkeypatch):
    monkeypatch.setattr("goalgraph.tools.patterns._MATCH_SECONDS", 0.05)
    put(workspace, {"a": "a" * 60 + "!"})
    assert "takes too long" in use(grep("(a|aa)+$"))[0]


def test_syntax_that_only_regex_knows(use, workspace):
    put(workspace, {"a": "Price 5"})
    assert use(*map(grep, [r"\p{Lu}rice", "[[:digit:]]", "(?:Prize){e<=1}", r"(?x) Price \s 5"])) == ["a:1:Price 5"] * 4


@pytest.fixture(scope="module")
def saved_lines(tmp_path_factory):
    """A folder with a file for each line in each encoding that can hold it, and the line of each file."""
    folder, lines = tmp_path_factory.mktemp("lines"), {}
    for number, line in enumerate(["ab 12", "aab", "B-a", "a\u00e9b", "a\u8868\u793ab 1", "\u0663b", "\u8868 a", "b"]):
        for encoding in "utf-8 utf-8-sig utf-16 utf-16-be utf-32 cp1252 shift_jis gb18030 iso2022_jp".split():
            if line.encode(encoding, "ignore").decode(encoding) == line:
                put(folder, {f"{number}-{encoding}": f"...\r{line}\r\n".encode(encoding)})
                lines[f"{number}-{encoding}"] = line
    return folder, lines


ATOMS = st.sampled_from([*"abB1 .\u00e9\u8868", r"\w", r"\d", r"\S", "[^a]", "[a-c]", r"[^\d ]", "(?i:b)"])
PATTERNS = st.recursive(
    ATOMS | st.sampled_from(["^", "$", r"\b", "(?<=a)", "(?!b)"]),
    lambda inner: (
        st.builds("{}{}".format, inner, inner)
        | st.builds("({}|{})".format, inner, inner)
        | st.builds("(?:{}){}".format, inner, st.sampled_from(["?", "*", "+", "{2}", "{1,2}?"]))
    ),
    max_leaves=6,
)


@settings(max_examples=30)
@given(st.lists(PATTERNS, min_size=1, max_size=3).map("".join), st.booleans())
def test_git_rules_out_no_file_that_matches(saved_lines, pattern, ignore_case):
    folder, lines = saved_lines
    kept = set(candidates(str(folder), sorted(lines), prefilter(pattern, ignore_case), 1000, Halt()))
    assert kept >= {name for name, line in lines.items() if regex.search(pattern, line, regex.I * ignore_case)}


def test_git_rules_out_files_that_do_not_match(saved_lines):
    folder, lines = saved_lines
    plain = sorted(name for name in lines if name.endswith("utf-8"))
    assert list(candidates(str(folder), plain, prefilter(r"^\w+B \d{2}$", True), 1000, Halt())) == ["0-utf-8"]


def test_a_search_reaches_what_read_does_and_no_private_path(use, tmp_path):
    put(tmp_path, {"library/a.py": "hit", "user/.ssh/key": "hit", "user/notes": "hit"})
    library, home = tmp_path.resolve() / "library", tmp_path.resolve() / "user"
    found, names, listed, *refused = use(
        call("grep", pattern="hit", path=str(library)),
        call("glob", pattern="*.py", path="../library"),
        call("list", path="~"),
        *(call("grep", pattern="hit", path=path) for path in (str(home), "~/.ssh", "/", "/proc/self")),
    )
    assert (found, names) == (f"{library}/a.py:1:hit", f"{library}/a.py") and "notes" in listed
    assert all(result.startswith("Error") and ":hit" not in result for result in refused)


def test_no_line_of_a_secret_of_several_lines_is_shown(use, workspace):
    put(workspace, {".env": 'API_SECRET="first-half-4711\nsecond-half-0815"\nPORT=80\n'})
    [result] = use(call("grep", pattern="PORT", path=".env", context=2))
    assert "half" not in result and ".env:3:PORT=80" in result
