import os
import re

import pytest

from tests.conftest import put
from tests.scripted import call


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
        "src/a.py\nsrc/deep/b.py",
        "src/deep/b.py",
        "c.md:1:hit\nodd?.md:1:hit\nsrc/a.py:1:hit\nsrc/deep/b.py:1:hit",
        "A binary file of 4 bytes.",
    ]


@pytest.mark.parametrize("ending", ["", "\n"])
@pytest.mark.parametrize("pattern", ["^$", "b$", r"a\s+b", "x*", r"\s", "^b", "[^a]", r"(?<!\s)b", r"a(?!\s)", r"\Ab"])
def test_grep_matches_line_by_line(use, workspace, pattern, ending):
    lines = ["a", "b", "", "a b", "", "", "b"]
    put(workspace, {"f": "\n".join(lines) + ending, "empty": ""})
    expected = [f"f:{number}:{line}" for number, line in enumerate(lines, 1) if re.search(pattern, line)]
    assert use(call("grep", pattern=pattern)) == ["\n".join(expected)]


def test_a_link_to_itself_is_listed(use, workspace):
    (workspace / "loop").symlink_to("loop")
    assert use(call("list")) == ["loop"]
