"""A pipe that ends in a mere filter does not hide a failure, and every other pipe means what it does in bash."""

import os
import shlex
import subprocess
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from goalgraph.rules.pipes import with_strict_pipes

PYTHON = f"{shlex.quote(sys.executable)} -S"
BAD = "(echo out; exit 3)"


def bash(script, folder):
    return subprocess.run(
        ["bash", "-c", script],
        cwd=folder,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        timeout=30,
    )


HIDDEN = [
    "BAD | tail -5",
    "BAD 2>&1 | tee log | sort | uniq -c >file",
    "BAD |& LC_ALL=C /bin/cat  # a comment",
    "BAD | env A=1 sed s/a/b/",
    "BAD | awk '{print $1}' && echo é",
    "true && BAD 2>&1 | tail || exit 1",
    "BAD | tail; exit 0",
    "BAD | tail; exec true",
    "trap 'exit 0' EXIT; BAD | tail",
    "set -euC; BAD | head -1; cd /",
    "( BAD | tail ) && { true; }",
    "{ BAD | tail; } | cat",
    "for code in 0 3 0; do (exit $code) | cat; done",
    "echo 3 | while read code; do (exit $code) | cat; done",
    "if BAD | tail; then echo yes; fi",
    "case a in a|b) BAD | tail;; esac",
    "run() { BAD | tail; }; run",
    "echo one\nBAD |\n  # why\n  tail\necho two",
    "BAD \\\n  | tail",
    "sh <<EOF | tail -1 && echo done\nexit 3\nEOF",
    "sh <<'EOF' 2>&1 | tail\nexit 3\nEOF\n",
    'out=$( BAD | tail) && test -n "$out"',
    'out="$( BAD | tail)"',
    "bash -c 'BAD | tail'",
    'timeout 9 sh -ec "BAD | tail -\\$((2))"',
    "echo a | BAD | tail",
    "BAD | grep -v noise | tail",
    "(seq 50000; exit 3) | head -1",
    "(seq 50000; exit 3) | sed 1q | cat",
    "yes | BAD | tail",
    'rm -rf "$TMPDIR"/pipes.*; BAD | tail',
]


@pytest.mark.parametrize("check", HIDDEN)
def test_a_failure_behind_a_filter_fails_the_check(check, tmp_path):
    check = check.replace("BAD", BAD)
    plain, strict = bash(check, tmp_path), bash(with_strict_pipes(check), tmp_path)
    assert (plain.returncode, strict.returncode) == (0, 3)
    output, why, _ = strict.stdout.rsplit("\n", 2)
    assert output == plain.stdout
    assert "exited 3" in why
    assert not os.listdir(os.environ["TMPDIR"])


@pytest.mark.parametrize(
    "check",
    [
        "yes | head -1",
        "yes | tr -d '\\n' | head -c 3",
        "(yes | cat) | head -1",
        "yes | true | cat",
        f"{PYTHON} -c 'for n in range(50000): print(n)' 2>/dev/null | head -3",
        "echo noise | grep -v noise | tail",
        'count=$(grep TODO /dev/null | wc -l); [ "$count" -eq 0 ]',
        "(echo error >&2) >file |& cat; cat file",
        "echo a | tail >file -1; cat file",
        "sh -c 'sh <<EOF 2>&1 | sed s/a/b/\necho a >&2\nEOF'",
        "echo $0 | cat\necho $LINENO",
        "false | tail && exit 1; exit 0",
        "sh -c 'false | tail' && exit 1; exit 0",
        "echo a | cat missing",
        "set -e; echo a | cat missing; echo not reached",
        "false | tail; exit 7",
    ],
)
def test_code_and_output_are_otherwise_those_of_bash(check, tmp_path):
    plain, strict = bash(check, tmp_path), bash(with_strict_pipes(check), tmp_path)
    assert with_strict_pipes(check) != check
    assert (strict.returncode, strict.stdout) == (plain.returncode, plain.stdout)


@pytest.mark.parametrize(
    "check",
    [
        "pytest -q",
        "a || b",
        "echo 'a | tail'",
        "a | grep -q b",
        "a | tail | jq -e .ok",
        "(a | tail) | grep -q b",
        "a | sed '/FAIL/q1'",
        "a | awk '/FAIL/ {exit 1}'",
        "a | sort -c",
        "! a | tail",
        "b && ! a 2>&1 | tail",
        "! { a | tail; }",
        "if ! bash -c 'a | tail'; then b; fi",
        "a | tail || true",
        "(a 2>&1 | tail) && b || :",
        'test -z "$(grep TODO x | head -1)"',
        "for f in $(ls | head); do b; done",
        "diff <(a | sort) b",
        "server | tee log & b",
        'bash -c "$a | tail"',
        "set -euo pipefail; a | head -1",
        "a | tail; exit ${PIPESTATUS[0]}",
        "jobs | wc -l",
        "time { a; } | tail",
        "a | tail; fi (",
        "a | tail \udc80",
    ],
)
def test_other_checks_are_left_as_they_are(check):
    assert with_strict_pipes(check) == check


def test_the_parser_is_not_loaded_for_a_check_without_a_pipe(monkeypatch):
    monkeypatch.setitem(sys.modules, "tree_sitter", None)
    assert with_strict_pipes("pytest -q") == "pytest -q"


def _compounds(scripts):
    forms = ["{} && {}", "{} || {}", "{}; {}", "{}\n{}", "( {} ) | cat; {}", "! {{ {}; }} && {}", "if {}; then {}; fi"]
    joined = st.builds(str.format, st.sampled_from([*forms, "v=$( {} ) && {}"]), scripts, scripts)
    return joined | scripts.map(lambda script: f"bash -c {shlex.quote(script)}")


_PIPES = st.builds(
    "{} {} {}".format,
    st.sampled_from(["false", "echo a", BAD, "exit 2", "! false"]),
    st.sampled_from(["|", "2>&1 |", "|&"]),
    st.sampled_from(["tail -1", "head -1 >/dev/null", "grep -q a", "grep b | cat"]),
)
SCRIPTS = st.recursive(
    _PIPES | st.sampled_from(["false", "exit 0", "exit 1", "set -e", "echo $?"]), _compounds, max_leaves=5
)


@settings(max_examples=30)
@given(check=SCRIPTS)
def test_a_check_that_fails_in_bash_never_passes(check):
    plain, strict = bash(check, None), bash(with_strict_pipes(check), None)
    assert strict.stdout.startswith(plain.stdout)
    if plain.returncode:
        assert strict.returncode == plain.returncode
