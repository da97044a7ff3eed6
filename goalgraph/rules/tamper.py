"""Which changes to the workspace block a goal, and which the judge must accept."""

import posixpath
import re
from collections.abc import Callable, Collection, Iterable, Sequence
from functools import lru_cache
from itertools import pairwise
from typing import Literal, NamedTuple

from pathspec import GitIgnoreSpec

from goalgraph.rules.checks import doubt_about
from goalgraph.rules.evidence import digest
from goalgraph.rules.goal import Flag, Goal, has_check

GUIDES = ["AGENTS.md", "CLAUDE.md"]
GIT_FILES = ["/.git/hooks", "/.git/config", "/.git/config.worktree"]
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
A_CHECKS_SCRIPT = "a script that a check runs"
THE_MEASURING_SCRIPT = "a script that measures the goal's number"

_RUNS_A_FILE = re.compile(
    r"(ba|z|da)?sh|python[\d.]*|node|deno|bun|tsx|ruby|perl|php|source|\.|run|exec|env|timeout|time|nice|nohup|xargs|"
    r"if|elif|then|else|while|until|do|\{"
)
_SHELL_SCRIPT = re.compile(r".*\.(ba)?sh")
_NAMES_NO_FILE = re.compile(r"(?<!\S)(-[a-z]*o [a-z]+|-[WX] \S+)(?!\S)|\$\{?PWD\}?/|\$\(pwd\)/")
_NAMED_LIKE_A_CHECK = re.compile(r"test|check|verif|valid|lint|\bci\b")
_NAMED_LIKE_A_MEASURE = re.compile(rf"{_NAMED_LIKE_A_CHECK.pattern}|bench|measur|metric|perf|eval|score|timeit")


class Change(NamedTuple):
    path: str
    kind: Literal["added", "changed", "deleted"]
    digest: str
    suspicion: str = ""
    """What the runtime found wrong with its content, if anything."""
    lines: Sequence[str] = ()
    """The lines that the suspicion rests on."""
    is_built: bool = False
    """It lies in an ignored build folder, where names such as `tests/` and `Makefile` mean nothing."""

    @property
    def version(self) -> tuple[str, str, str]:
        """What became of the file, apart from what is thought of that."""
        return self.path, self.kind, self.digest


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


def scripts_named(check: str, checkers: re.Pattern[str] = _NAMED_LIKE_A_CHECK) -> set[str]:
    """The files that a shell command runs, as opposed to those that it only reads."""
    scripts, folder = set[str](), ""
    check = re.sub(r"-l?c\s+['\"]", "; ", _NAMES_NO_FILE.sub("", check.replace("<", " ")))
    for command in re.split(r"[;&|()\n]", check):
        words = [word.strip("\"'") for word in re.findall(r"\"[^\"]*\"|'[^']*'|\S+", command)]
        if words[:1] == ["cd"] and words[1:]:
            folder = posixpath.join(folder, words[1])
            continue
        modules = {word for option, word in pairwise(words) if re.fullmatch(r"-[A-Za-z]*m", option)}
        words = [word for word in words if not re.match(r"-|\w+=|\d+\w?$|!$", word)]
        for previous, word in zip(["exec", *words], words, strict=False):
            if _RUNS_A_FILE.fullmatch(posixpath.basename(previous)) or _SHELL_SCRIPT.fullmatch(word):
                names = _files_of_a_checker(word, checkers) if word in modules else [word]
                scripts.update(posixpath.normpath(posixpath.join(folder, name)) for name in names)
    return scripts


def measuring_scripts(goal: Goal) -> set[str]:
    return scripts_named(goal["metric"]["command"], _NAMED_LIKE_A_MEASURE) if goal["metric"] else set()


def _files_of_a_checker(module: str, checkers: re.Pattern[str]) -> list[str]:
    """`python -m` usually runs the project's own code, which is the very thing to be changed."""
    path = module.replace(".", "/")
    return [f"{path}.py", f"{path}/__main__.py"] if checkers.search(module.rpartition(".")[2]) else []


def runs_as_a_script(checks: Iterable[str]) -> Callable[[Change], bool]:
    """A new `hello.py` under the check `python hello.py` is the work itself."""
    return _is_among({script for check in checks for script in scripts_named(check)}, _NAMED_LIKE_A_CHECK)


def _is_among(scripts: Collection[str], checkers: re.Pattern[str]) -> Callable[[Change], bool]:
    absolute = [script for script in scripts if script.startswith(("/", "~", "$"))]

    def is_script(change: Change) -> bool:
        is_named = change.path in scripts or any(script.endswith(f"/{change.path}") for script in absolute)
        return is_named and (change.kind != "added" or bool(checkers.search(change.path.lower())))

    return is_script


def review_changes(goal: Goal, changes: Sequence[Change]) -> Goal:
    """The goal with `tampered` and `flagged` as they stand for these changes since it began, and for its checks."""
    waived, protected, suspicion = waiver(goal, goal["waived_paths"]), matcher(goal["protect"]), _suspicion(goal)
    tampered, flagged = [], _doubtful_checks(goal)
    for change in changes:
        if protected(change.path) and not change.is_built:
            tampered.append(change.path)
        elif why := "; ".join(filter(None, [suspicion(change), change.suspicion])):
            flagged.append(Flag(path=change.path, change=change.kind, why=why, digest=change.digest, accepted=None))
    accepted = {(flag["path"], flag["digest"]): flag["accepted"] for flag in goal["flagged"]}
    flagged = [flag | {"accepted": accepted.get((flag["path"], flag["digest"]))} for flag in flagged]
    return goal | {
        "tampered": [path for path in tampered if not waived(path)],
        "flagged": [flag for flag in flagged if not waived(flag["path"])],
    }


def _doubtful_checks(goal: Goal) -> list[Flag]:
    """An acceptance holds for as long as the counts stay the same."""
    flags = []
    for number, item in enumerate(goal["checklist"], 1):
        if item["after"] and (why := doubt_about(item)):
            counts = str(item["after"]["tests"])
            flags.append(Flag(path=f"check {number}", change="changed", why=why, digest=digest(counts), accepted=None))
    return flags


def _suspicion(goal: Goal) -> Callable[[Change], str | None]:
    has_checks = any(map(has_check, goal["checklist"]))
    is_script = runs_as_a_script(item["check"] for item in goal["checklist"] if item["check"])
    measures = _is_among(measuring_scripts(goal), _NAMED_LIKE_A_MEASURE)
    watched, git, tests, config = map(matcher, (goal["watch"], GIT_FILES, TESTS, RUNNER_CONFIG))

    def why(change: Change) -> str | None:
        if git(change.path):
            return "git's hooks or config"
        if measures(change) and not change.is_built:
            return THE_MEASURING_SCRIPT
        if is_script(change):
            return A_CHECKS_SCRIPT
        if change.is_built:
            return None
        if posixpath.basename(change.path) in GUIDES:
            return "the project's instructions to agents"
        if has_checks and config(change.path):
            return "test-runner configuration"
        if has_checks and change.kind != "added" and tests(change.path):
            return "an existing test"
        return "the spec says to leave it alone" if watched(change.path) else None

    return why
