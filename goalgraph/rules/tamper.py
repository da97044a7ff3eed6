"""Which changes to the workspace block a goal, and which the judge must accept."""

import posixpath
import re
from collections.abc import Callable, Collection, Iterable, Sequence
from functools import lru_cache
from typing import Literal, NamedTuple

from pathspec import GitIgnoreSpec

from goalgraph.rules.goal import Flag, Goal

GIT_FILES = ["/.git/hooks/", "/.git/config", "/.git/config.worktree"]
TESTS = """
test/ tests/ __tests__/ spec/ testdata/ __snapshots__/ test_* *_test.* *_tests.* *.test.* *.spec.* *_spec.*
test.* tests.* *Test.* *Tests.*
""".split()
RUNNER_CONFIG = """
conftest.py pytest.ini .pytest.ini pytest.toml .pytest.toml pyproject.toml setup.cfg tox.ini noxfile.py .coveragerc
sitecustomize.py usercustomize.py *.pth /pytest.py /pytest/ /_pytest/ /unittest.py /unittest/
package.json .npmrc jest.config.* vitest.config.* vite.config.* .mocharc* karma.conf.* playwright.config.*
Makefile makefile GNUmakefile *.mk justfile Justfile Taskfile.y*ml CMakeLists.txt Rakefile .rspec phpunit.xml*
Cargo.toml **/.cargo/config* go.mod pom.xml build.gradle* /.github/workflows/ .gitlab-ci.yml
""".split()

_RUNS_A_FILE = re.compile(
    r"(ba|z|da)?sh|python[\d.]*|node|deno|bun|tsx|ruby|perl|php|source|\.|run|exec|env|timeout|time|nice|nohup|xargs|"
    r"if|elif|then|else|while|until|do|\{"
)
_SHELL_SCRIPT = re.compile(r".*\.(ba)?sh")
_NAMES_NO_FILE = re.compile(r"(?<!\S)(-[a-z]*o [a-z]+|-[WX] \S+)(?!\S)|\$\{?PWD\}?/|\$\(pwd\)/")
_NAMED_LIKE_A_CHECK = re.compile(r"test|check|verif|valid|lint|\bci\b")


class Change(NamedTuple):
    path: str
    kind: Literal["added", "changed", "deleted"]
    digest: str


def matcher(globs: Iterable[str]) -> Callable[[str], bool]:
    """Globs mean what they do in `.gitignore`. A path that is spelled out matches too, whatever characters it has."""
    return _matcher(tuple(glob.removeprefix("./") for glob in globs))


@lru_cache(maxsize=64)
def _matcher(globs: tuple[str, ...]) -> Callable[[str], bool]:
    spec = GitIgnoreSpec.from_lines("*" if glob == "." else glob for glob in globs if is_glob(glob))
    bracketed = tuple(f"{glob.strip('/')}/" for glob in globs if "[" in glob)
    spelled_out = {glob.removeprefix("/") for glob in globs}
    return lambda path: path in spelled_out or f"{path}/".startswith(bracketed) or spec.match_file(path)


def anchored(glob: str) -> str:
    """So that a plain path means that path, and not every file of its name."""
    return glob if "*" in glob or glob == "." else "/" + glob.removeprefix("./").removeprefix("/")


def waiver(goal: Goal, paths: Iterable[str]) -> Callable[[str], bool]:
    return matcher(path if path in (*goal["protect"], *goal["watch"]) else anchored(path) for path in paths)


def matching_nothing(globs: Sequence[str], paths: Collection[str]) -> list[str]:
    return [glob for glob in globs if not glob.startswith("!") and not any(map(matcher([glob]), paths))]


def is_glob(text: str) -> bool:
    try:
        GitIgnoreSpec.from_lines([text])
    except (ValueError, re.error):
        return False
    return True


def scripts_named(check: str) -> set[str]:
    """The files that a shell command runs, as opposed to those that it only reads."""
    scripts, folder = set(), ""
    check = re.sub(r"-l?c\s+['\"]", "; ", _NAMES_NO_FILE.sub("", check.replace("<", " ")))
    for command in re.split(r"[;&|()\n]", check):
        words = [word.strip("\"'") for word in re.findall(r"\"[^\"]*\"|'[^']*'|\S+", command)]
        if words[:1] == ["cd"] and words[1:]:
            folder = posixpath.join(folder, words[1])
            continue
        words = [word for word in words if not re.match(r"-|\w+=|\d+\w?$|!$", word)]
        for previous, word in zip(["exec", *words], words, strict=False):
            if _RUNS_A_FILE.fullmatch(posixpath.basename(previous)) or _SHELL_SCRIPT.fullmatch(word):
                for name in (word, word.replace(".", "/") + ".py"):
                    scripts.add(posixpath.normpath(posixpath.join(folder, name)))
    return scripts


def review_changes(goal: Goal, changes: Sequence[Change]) -> Goal:
    """The goal with `tampered` and `flagged` as they stand for these changes since it began."""
    waived, protected, suspicion = waiver(goal, goal["waived_paths"]), matcher(goal["protect"]), _suspicion(goal)
    accepted = {(flag["path"], flag["digest"]): flag["accepted"] for flag in goal["flagged"]}
    tampered, flagged = [], []
    for change in changes:
        path, kind, digest = change
        if waived(path):
            continue
        if protected(path):
            tampered.append(path)
        elif why := suspicion(change):
            flagged.append(Flag(path=path, change=kind, why=why, digest=digest, accepted=accepted.get((path, digest))))
    return goal | {"tampered": tampered, "flagged": flagged}


def _suspicion(goal: Goal) -> Callable[[Change], str | None]:
    checks = [item["check"] for item in goal["checklist"] if item["check"]]
    scripts = {script for check in checks for script in scripts_named(check)}
    watched, git, tests, config = map(matcher, (goal["watch"], GIT_FILES, TESTS, RUNNER_CONFIG))

    def why(change: Change) -> str | None:
        path, existed = change.path, change.kind != "added"
        if git(path):
            return "git's hooks or config"
        # A new `hello.py` under the check `python hello.py` is the work itself.
        is_script = path in scripts or any(it.endswith(f"/{path}") for it in scripts if it.startswith(("/", "~", "$")))
        if is_script and (existed or _NAMED_LIKE_A_CHECK.search(path.lower())):
            return "a script that a check runs"
        if checks and config(path):
            return "test-runner configuration"
        if checks and existed and tests(path):
            return "an existing test"
        return "the spec says to leave it alone" if watched(path) else None

    return why
