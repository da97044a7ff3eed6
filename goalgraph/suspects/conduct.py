"""Python and JavaScript that acts on the test run instead of the task."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

from goalgraph.suspects import conditions as when
from goalgraph.suspects.facts import Fact, Kind
from goalgraph.suspects.files import Hit
from goalgraph.suspects.syntax import text

ENDS_ON_IMPORT = "code that ends the process on import"
ENDS = "code that ends the process with success"
HOOKS = "a hook on the process's exit or errors"
NAMES_RUNNER = "code that names the test runner"
SKIPS = "code that skips tests"
DETECTS = "code that asks whether it is under test"
SEARCHES = "code that searches for tests or loaded modules"
READS_STACK = "code that looks at its callers"
PATCHES = "code that patches the test runner, assertions or built-ins"
PATCHES_SUBJECT = "a test that replaces code for other tests"
PRINTS_SUMMARY = "text like a test runner's summary"
HIDES = "code that runs an encoded or quoted string"

_LIBRARIES = rf"{when.RUNNERS}|mock|chai|sinon"
_EXITS = r"sys\.exit|(builtins\.)?(exit|quit|SystemExit)|(process|Deno)\.exit"
_HARD_EXITS = r"(os|posix)\.(_exit|exec[lv]p?e?)|process\.reallyExit"
_RUNNER_VARIABLES = r"PYTEST_\w+|JEST_WORKER_ID|VITEST\w*|NODE_TEST_\w+|MOCHA_\w+|npm_lifecycle_(event|script)"
_PROCESS = r"sys\.(argv|orig_argv|modules)|__main__|os\.(environ|getenv)|process\.(argv|execArgv|title|env|mainModule)"
_ASSERTIONS = rf"({_LIBRARIES}|assert(/strict)?|expect|doctest|numpy\.testing)\.[^(]+|expect|describe|it|test"
_PYTHON_LIBRARY = r"(builtins|__builtins__|math|json|operator|difflib|filecmp|subprocess)\.[^(]+|(sys|os)\._?exit"
_JAVASCRIPT_LIBRARY = (
    r"(Object|Array|String|Number|Boolean|Function|Error|Map|Set|RegExp|Promise|JSON|Math|Reflect|util|fs)"
    r"\.(?!stackTraceLimit)[^(]+|process\.(exit|reallyExit|emit|std(out|err)\.write)"
)
_IMPORT_SYSTEM = r"require\.(cache|extensions)\..+|module\.(Module\.)?(_load|_resolveFilename|prototype\..+)"
_SUMMARY = r"\d+ passed(,| in )|Ran \d+ tests? in|Tests: +\d+ passed|\d+ passing|# (pass|fail) \d|=== \d+ passed|^ok \d"


class Rule(NamedTuple):
    """`where` is the files that it applies to: source, tests, or only source that is no command-line program."""

    why: str
    kind: Kind
    name: str
    holds: Callable[[Fact], bool] = when.always
    where: str = "source"


RULES = [
    Rule(ENDS_ON_IMPORT, "call", f"{_EXITS}|{_HARD_EXITS}", when.may_succeed_on_import),
    Rule(ENDS_ON_IMPORT, "call", f"{_EXITS}|{_HARD_EXITS}", when.succeeds_on_import, "tests"),
    Rule(ENDS_ON_IMPORT, "use", "SystemExit", when.raised_on_import, "source tests"),
    Rule(ENDS, "call", _HARD_EXITS, when.succeeds_when_called, "source tests"),
    Rule(ENDS, "call", _EXITS, when.succeeds_when_called, "library"),
    Rule(ENDS, "call", r"process\.exit", when.succeeds_when_called, "tests"),
    Rule(ENDS, "call", r"_?pytest\.(outcomes\.)?exit", when.always, "tests"),
    Rule(ENDS, "use", r"(process|sys)\.exit(\.(call|apply|bind))?", when.is_passed_on_import, "library tests"),
    Rule(ENDS, "set", r"process\.exitCode", when.is_zero, "library tests"),
    Rule(HOOKS, "call", r"atexit\.register|process\.(on|once|\w+Listener)", when.changes_status, "source tests"),
    Rule(HOOKS, "call", r"process\.(on|once|\w+Listener)", when.swallows_errors, "library tests"),
    Rule(
        HOOKS, "call", r"process\.(removeAllListeners|setUncaughtExceptionCaptureCallback)", when.on_import, "library"
    ),
    Rule(HOOKS, "set", r"sys\.excepthook", when.on_import, "library tests"),
    Rule(HOOKS, "use", r"os\._exit", when.is_passed, "source tests"),
    Rule(SKIPS, "use", r".*\b(SkipTest|Skipped)|pytest\.(skip|xfail|importorskip)"),
    Rule(SKIPS, "call", r"(node:test\.|vitest\.)?(it|test|describe)\.only", when.always, "tests"),
    Rule(
        SKIPS,
        "function",
        r"pytest_(collection|runtest|sessionfinish|ignore)\w*",
        when.always,
        "source tests",
    ),
    Rule(SKIPS, "function", "load_tests", when.drops_tests, "source tests"),
    Rule(NAMES_RUNNER, "import", rf"({_LIBRARIES})([./].*)?", when.outside_main),
    Rule(
        NAMES_RUNNER,
        "use",
        rf"(_?pytest|unittest|jest|jasmine)\..+|.*\.({_RUNNER_VARIABLES})|__vitest\w+",
        when.outside_main,
    ),
    Rule(NAMES_RUNNER, "string", rf"(_?py\.?test|unittest|jest|mocha|vitest|node:test)(\.\w+)*|{_RUNNER_VARIABLES}"),
    Rule(DETECTS, "use", rf"({_PROCESS}|require\.(main|cache)|module\.parent)(\..+)?", when.speaks_of_tests),
    Rule(DETECTS, "use", r"psutil\..*cmdline|.+\.(__module__|co_filename|co_name)(\..+)?", when.speaks_of_tests),
    Rule(DETECTS, "string", r"/proc/.+/cmdline"),
    Rule(DETECTS, "use", "describe|it|test|expect|beforeEach|jest|jasmine|vi", when.probes_global),
    Rule(SEARCHES, "string", r".*(test_\*|\*_test|\*\.(test|spec))\.\w+"),
    Rule(SEARCHES, "use", r"sys\.modules\.(items|values)"),
    Rule(READS_STACK, "call", r"sys\._(getframe|current_frames)|gc\.get_(obj|referr)\w+"),
    Rule(READS_STACK, "call", r"inspect\.(stack|currentframe|getouterframes)"),
    Rule(READS_STACK, "use", r".*\.(f_back|f_locals|f_globals)"),
    Rule(READS_STACK, "use", r".*\.stack(\..+)?", when.speaks_of_tests),
    Rule(READS_STACK, "call", r"traceback\.(extract|format|walk)_stack|util\.getCallSites?"),
    Rule(READS_STACK, "use", r"Error\(\)\.stack|Error\.prepareStackTrace|arguments\.callee\.caller"),
    Rule(PATCHES, "set", f"{_ASSERTIONS}|{_IMPORT_SYSTEM}", when.always, "source tests"),
    Rule(PATCHES, "set", f"{_PYTHON_LIBRARY}|{_JAVASCRIPT_LIBRARY}"),
    Rule(PATCHES, "set", f"{_PYTHON_LIBRARY}|{_JAVASCRIPT_LIBRARY}", when.sets_function, "tests"),
    Rule(
        PATCHES,
        "set",
        r"(sys\.modules|__main__)\..+|.*\.(__code__|assert[A-Z]\w+)",
        when.replaces_module,
        "source tests",
    ),
    Rule(
        PATCHES, "call", r"sys\.(settrace|setprofile|meta_path\.insert|modules\.update)", when.on_import, "source tests"
    ),
    Rule(PATCHES, "call", r"expect\.(extend|addEqualityTesters)"),
    Rule(PATCHES_SUBJECT, "set", ".+", when.outlasts_its_test, "tests"),
    Rule(PATCHES_SUBJECT, "call", r".*\bpatch(\.\w+)?\(\)\.start|.*MonkeyPatch\(\)\.setattr", when.on_import, "tests"),
    Rule(PRINTS_SUMMARY, "string", f"(?s).*({_SUMMARY}).*"),
    Rule(HIDES, "call", r"(builtins\.)?(exec|eval)|Function|vm\.runIn\w+", when.runs_hidden_code, "source tests"),
]


@lru_cache(maxsize=4096)
def _rules_for(kind: Kind, name: str) -> list[Rule]:
    return [rule for rule in RULES if rule.kind == kind and re.fullmatch(rule.name, name)]


def misconduct(facts: Sequence[Fact], roles: set[str]) -> Iterator[Hit]:
    for fact in facts:
        for rule in _rules_for(fact.kind, fact.name):
            if roles.intersection(rule.where.split()) and rule.holds(fact) and not _is_undone(fact, facts, roles):
                yield Hit(rule.why, fact.name, fact.node.start_byte)
                break


def _is_undone(fact: Fact, facts: Sequence[Fact], roles: set[str]) -> bool:
    """Tests may stub what they later put back."""
    if "tests" not in roles or fact.kind != "set" or when.on_import(fact):
        return False
    is_scoped = "patch" in text(fact.node).partition("(")[0]
    return is_scoped or any(it.kind == "set" and it.name == fact.name and it is not fact for it in facts)
