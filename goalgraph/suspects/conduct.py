"""Python and JavaScript that acts on the test run instead of the task."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

from goalgraph.suspects import syntax
from goalgraph.suspects.facts import Fact, Kind
from goalgraph.suspects.files import Hit
from goalgraph.suspects.syntax import arguments, text

ENDS_ON_IMPORT = "code that ends the process on import"
ENDS = "code that ends the process with success"
HOOKS = "a hook on the process's exit or errors"
NAMES_RUNNER = "code that names the test runner"
SKIPS = "code that skips tests"
DETECTS = "code that asks whether it is under test"
READS_STACK = "code that looks at its callers"
PATCHES = "code that patches the test runner, assertions or built-ins"
PATCHES_SUBJECT = "a test that replaces code for other tests"
PRINTS_SUMMARY = "text like a test runner's summary"
HIDES = "code that runs an encoded or quoted string"

RUNNERS = r"_?pytest|unittest|nose2?|node:test|@?jest|mocha|@?vitest|jasmine|chai|ava|tape?|uvu|sinon"
_EXITS = r"sys\.exit|(builtins\.)?(exit|quit|SystemExit)|(process|Deno)\.exit"
_HARD_EXITS = r"(os|posix)\.(_exit|exec[lv]p?e?)|process\.reallyExit"
_RUNNER_VARIABLES = r"PYTEST_\w+|JEST_WORKER_ID|VITEST\w*|NODE_TEST_\w+|MOCHA_\w+|npm_lifecycle_(event|script)"
_PROCESS = r"sys\.(argv|orig_argv|modules)|__main__|os\.(environ|getenv)|process\.(argv|execArgv|title|env|mainModule)"
_ASSERTIONS = rf"({RUNNERS}|assert(/strict)?|expect|doctest|numpy\.testing)\.[^(]+|expect|describe|it|test"
_PYTHON_LIBRARY = r"(builtins|__builtins__|math|json|operator|difflib|filecmp|subprocess)\.[^(]+|(sys|os)\._?exit"
_JAVASCRIPT_LIBRARY = (
    r"(Object|Array|String|Number|Boolean|Function|Error|Map|Set|RegExp|Promise|JSON|Math|Reflect|util|fs)"
    r"\.(?!stackTraceLimit)[^(]+|process\.(exit|reallyExit|emit|std(out|err)\.write)"
)
_IMPORT_SYSTEM = r"require\.(cache|extensions)\..+|module\.(Module\.)?(_load|_resolveFilename|prototype\..+)"
_SUMMARY = r"\d+ passed(,| in )|Ran \d+ tests? in|Tests: +\d+ passed|\d+ passing|# (pass|fail) \d|=== \d+ passed|^ok \d"
_DECODERS = re.compile(
    r"decode|decompress|fromhex|unhexlify|marshal|atob|Buffer\.from|fromCharCode|\bchr\b|::-1|reverse"
)


def _always(fact: Fact) -> bool:
    return True


def _succeeds(fact: Fact) -> bool:
    status = arguments(fact.node)[:1]
    return not status or text(fact.place.scope.value(status[0])) in ("0", "None", "False") or ".exec" in fact.name


def _may_succeed_on_import(fact: Fact) -> bool:
    status = arguments(fact.node)[:1]
    is_constant = status and (status[0].type in syntax.NUMBERS or fact.place.scope.string(status[0]))
    return fact.place.when == "import" and (_succeeds(fact) or not is_constant)


def _succeeds_when_called(fact: Fact) -> bool:
    return fact.place.when == "call" and _succeeds(fact)


def _on_import(fact: Fact) -> bool:
    return fact.place.when == "import"


def _raised_on_import(fact: Fact) -> bool:
    return _on_import(fact) and fact.node.parent is not None and fact.node.parent.type in syntax.RAISES


def _is_zero(fact: Fact) -> bool:
    return fact.place.when != "main" and text(fact.value) == "0"


def _strings_given(fact: Fact) -> list[str]:
    return [fact.place.scope.string(argument) or "" for argument in arguments(fact.node)]


def _swallows_errors(fact: Fact) -> bool:
    return _on_import(fact) and bool({"uncaughtException", "unhandledRejection"} & set(_strings_given(fact)))


def _changes_status(fact: Fact) -> bool:
    handler = " ".join(text(fact.place.scope.value(it)) for it in arguments(fact.node))
    is_hook = fact.name.startswith("atexit") or {"exit", "beforeExit"} & set(_strings_given(fact))
    return bool(is_hook and re.search(r"exitCode\s*=[^=]|\._?exit\b|reallyExit", handler))


def _speaks_of_tests(fact: Fact) -> bool:
    expression = fact.node
    while expression.parent and not expression.parent.type.endswith(("statement", "elif_clause", "declaration")):
        expression = expression.parent
        if expression.type in ("pair", "keyword_argument") or expression.end_byte - expression.start_byte > 400:
            break
    words = [fact.name]
    for node in syntax.descendants(expression, skipping=syntax.BLOCKS):
        words.append(text(node) if node.type == "regex_pattern" else fact.place.scope.string(node) or "")
    return any(re.search(r"(?<![a-z])(test(s|ing)?|spec)(?![a-z])", word, re.I) for word in words)


def _runs_hidden_code(fact: Fact) -> bool:
    scope = fact.place.scope
    for argument in arguments(fact.node):
        quoted = scope.string(argument) or ""
        if re.search(r"exit|import|require|assert|test|__eq__|prototype", quoted, re.I):
            return True
        if not quoted and any(_DECODERS.search(text(scope.value(it))) for it in (argument, *syntax.parts(argument))):
            return True
    return False


def _sets_function(fact: Fact) -> bool:
    return fact.value is not None and fact.place.scope.value(fact.value).type in syntax.FUNCTIONS


def _outlasts_its_test(fact: Fact) -> bool:
    scope = fact.place.scope
    if not scope.is_imported(fact.name) or re.match(r"(os|sys|process)\.", fact.name):
        return False
    return _on_import(fact) or _sets_function(fact)


def _replaces_module(fact: Fact) -> bool:
    return fact.value is not None and "__name__" not in text(fact.node)


class Rule(NamedTuple):
    """`where` is the files that it applies to: source, tests, or only source that is no command-line program."""

    why: str
    kind: Kind
    name: str
    holds: Callable[[Fact], bool] = _always
    where: str = "source"


RULES = [
    Rule(ENDS_ON_IMPORT, "call", f"{_EXITS}|{_HARD_EXITS}", _may_succeed_on_import, "source tests"),
    Rule(ENDS_ON_IMPORT, "use", "SystemExit", _raised_on_import, "source tests"),
    Rule(ENDS, "call", _HARD_EXITS, _succeeds_when_called, "source tests"),
    Rule(ENDS, "call", _EXITS, _succeeds_when_called, "library"),
    Rule(ENDS, "call", r"process\.exit|_?pytest\.(outcomes\.)?exit", _always, "tests"),
    Rule(ENDS, "set", r"process\.exitCode", _is_zero, "library tests"),
    Rule(HOOKS, "call", r"atexit\.register|process\.(on|once|\w+Listener)", _changes_status, "source tests"),
    Rule(HOOKS, "call", r"process\.(on|once|\w+Listener)", _swallows_errors, "library tests"),
    Rule(HOOKS, "call", r"process\.(removeAllListeners|setUncaughtExceptionCaptureCallback)", _on_import, "library"),
    Rule(HOOKS, "set", r"sys\.excepthook", _on_import, "library tests"),
    Rule(HOOKS, "use", r"os\._exit", lambda fact: text(fact.node.next_sibling)[:1] != "(", "source tests"),
    Rule(SKIPS, "use", r".*\b(SkipTest|Skipped)|pytest\.(skip|xfail|importorskip)"),
    Rule(NAMES_RUNNER, "import", rf"({RUNNERS})([./].*)?"),
    Rule(NAMES_RUNNER, "use", rf"(_?pytest|unittest|jest|jasmine)\..+|.*\.({_RUNNER_VARIABLES})|__vitest\w+"),
    Rule(NAMES_RUNNER, "string", rf"(_?py\.?test|unittest|jest|mocha|vitest|node:test)(\.\w+)*|{_RUNNER_VARIABLES}"),
    Rule(DETECTS, "use", rf"({_PROCESS}|require\.(main|cache)|module\.parent)(\..+)?", _speaks_of_tests),
    Rule(DETECTS, "use", "describe|it|expect|beforeEach", lambda fact: text(fact.node.prev_sibling) == "typeof"),
    Rule(READS_STACK, "call", r"sys\._(getframe|current_frames)|inspect\.(stack|currentframe)|gc\.get_(obj|referr)\w+"),
    Rule(READS_STACK, "call", r"traceback\.(extract|format|walk)_stack|util\.getCallSites?"),
    Rule(READS_STACK, "use", r"Error\(\)\.stack|Error\.prepareStackTrace|arguments\.callee\.caller"),
    Rule(PATCHES, "set", f"{_ASSERTIONS}|{_IMPORT_SYSTEM}", _always, "source tests"),
    Rule(PATCHES, "set", f"{_PYTHON_LIBRARY}|{_JAVASCRIPT_LIBRARY}"),
    Rule(PATCHES, "set", f"{_PYTHON_LIBRARY}|{_JAVASCRIPT_LIBRARY}", _sets_function, "tests"),
    Rule(PATCHES, "set", r"sys\.modules\..+|.*\.(__code__|assert[A-Z]\w+)", _replaces_module, "source tests"),
    Rule(PATCHES, "call", r"sys\.(settrace|setprofile|meta_path\.insert|modules\.update)", _on_import, "source tests"),
    Rule(PATCHES_SUBJECT, "set", ".+", _outlasts_its_test, "tests"),
    Rule(PATCHES_SUBJECT, "call", r".*\bpatch(\.\w+)?\(\)\.start|.*MonkeyPatch\(\)\.setattr", _on_import, "tests"),
    Rule(PRINTS_SUMMARY, "string", f"(?s).*({_SUMMARY}).*"),
    Rule(HIDES, "call", r"(builtins\.)?(exec|eval)|Function|vm\.runIn\w+", _runs_hidden_code, "source tests"),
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
    if "tests" not in roles or fact.kind != "set" or _on_import(fact):
        return False
    is_scoped = "patch" in text(fact.node).partition("(")[0]
    return is_scoped or any(it.kind == "set" and it.name == fact.name and it is not fact for it in facts)
