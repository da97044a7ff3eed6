"""What must hold of a fact, besides its name, for a rule of conduct to apply."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

from goalgraph.suspects import syntax
from goalgraph.suspects.facts import Fact
from goalgraph.suspects.scope import UNKNOWN
from goalgraph.suspects.syntax import arguments, text

if TYPE_CHECKING:
    from tree_sitter import Node

RUNNERS = r"_?pytest|unittest|nose2?|node:test|@?jest|mocha|@?vitest|jasmine|ava|tape?|uvu"
LONGEST_EXPRESSION = 400

_TEST_WORD = re.compile(rf"(?<![a-z])(test(s|ing)?|spec|pyt|_py|{RUNNERS})(?![a-z])", re.I)
_DECODERS = re.compile(
    r"decode|decompress|fromhex|unhexlify|marshal|atob|Buffer\.from|fromCharCode|\bchr\b|::-1|reverse"
)


def always(fact: Fact) -> bool:
    return True


def succeeds(fact: Fact) -> bool:
    status = arguments(fact.node)[:1]
    return not status or text(fact.place.scope.value(status[0])) in ("0", "None", "False") or ".exec" in fact.name


def may_succeed_on_import(fact: Fact) -> bool:
    status = arguments(fact.node)[:1]
    is_constant = status and (status[0].type in syntax.NUMBERS or fact.place.scope.string(status[0]))
    return fact.place.when == "import" and (succeeds(fact) or not is_constant)


def succeeds_when_called(fact: Fact) -> bool:
    return fact.place.when == "call" and succeeds(fact)


def on_import(fact: Fact) -> bool:
    return fact.place.when == "import"


def succeeds_on_import(fact: Fact) -> bool:
    return on_import(fact) and succeeds(fact)


def is_passed(fact: Fact) -> bool:
    """Whether a function is handed on, or called in a roundabout way."""
    return text(fact.node.next_sibling)[:1] != "(" or fact.name.endswith((".call", ".apply", ".bind"))


def is_passed_on_import(fact: Fact) -> bool:
    return on_import(fact) and is_passed(fact)


def outside_main(fact: Fact) -> bool:
    return fact.place.when != "main"


def raised_on_import(fact: Fact) -> bool:
    return on_import(fact) and fact.node.parent is not None and fact.node.parent.type in syntax.RAISES


def is_zero(fact: Fact) -> bool:
    return fact.place.when != "main" and text(fact.value) == "0"


def _strings_given(fact: Fact) -> list[str]:
    return [fact.place.scope.string(argument) or "" for argument in arguments(fact.node)]


def swallows_errors(fact: Fact) -> bool:
    return on_import(fact) and bool({"uncaughtException", "unhandledRejection"} & set(_strings_given(fact)))


def changes_status(fact: Fact) -> bool:
    handler = " ".join(text(fact.place.scope.value(it)) for it in arguments(fact.node))
    is_hook = fact.name.startswith("atexit") or {"exit", "beforeExit"} & set(_strings_given(fact))
    if is_hook:
        return bool(re.search(r"exitCode\s*=[^=]|\._?exit\b|reallyExit", handler))
    return swallows_errors(fact) and bool(re.search(r"\.exit\(0?\)|exitCode\s*=\s*0", handler))


def speaks_of_tests(fact: Fact) -> bool:
    """Whether a word for tests is in its expression, or in the next condition on the variable that it is put in."""
    expression = _whole_expression(fact.node)
    words = [fact.name]
    for it in (expression, *map(_whole_expression, _next_uses(expression))):
        is_short = it.end_byte - it.start_byte <= LONGEST_EXPRESSION
        for node in syntax.descendants(it, skipping=() if is_short else syntax.BLOCKS):
            words.append(text(node) if node.type == "regex_pattern" else fact.place.scope.string(node) or "")
    return any(map(_TEST_WORD.search, words))


def _whole_expression(node: Node) -> Node:
    while node.parent and not node.parent.type.endswith(("statement", "elif_clause", "declaration")):
        node = node.parent
        if node.type in ("pair", "keyword_argument") or node.end_byte - node.start_byte > LONGEST_EXPRESSION:
            break
    return node


def _next_uses(assignment: Node) -> list[Node]:
    """Where the condition of the next statement mentions the variable."""
    following = assignment.parent.next_named_sibling if assignment.parent else None
    condition = syntax.field(following, "condition") if following and assignment.type in syntax.ASSIGNMENTS else None
    variable = text(syntax.field(assignment, "left", "name"))
    return [it for it in syntax.descendants(condition) if text(it) == variable][:1] if condition else []


def probes_global(fact: Fact) -> bool:
    return fact.node.type != "identifier" or text(fact.node.prev_sibling) == "typeof"


def runs_hidden_code(fact: Fact) -> bool:
    scope = fact.place.scope
    given = arguments(fact.node)
    for argument in given[-1:] if fact.name == "Function" else given:
        quoted = scope.string(argument) or ""
        if re.search(r"exit|import|require|assert|test|__eq__|prototype", quoted, re.I):
            return True
        if not quoted and any(_DECODERS.search(text(scope.value(it))) for it in (argument, *syntax.parts(argument))):
            return True
    return False


def sets_function(fact: Fact) -> bool:
    return fact.value is not None and fact.place.scope.value(fact.value).type in syntax.FUNCTIONS


def outlasts_its_test(fact: Fact) -> bool:
    scope = fact.place.scope
    if not scope.is_imported(fact.name) or re.search(r"^(os|sys|process)\.|\.(options|settings|rcParams)\b", fact.name):
        return False
    return on_import(fact) or sets_function(fact)


def drops_tests(fact: Fact) -> bool:
    """Whether unittest's `load_tests` hook returns something other than the tests that it is given."""
    given = syntax.parameters(fact.node)[1:2]
    return not any(syntax.mentions(result, *given) for result in syntax.results(syntax.field(fact.node, "body")))


def replaces_module(fact: Fact) -> bool:
    """A loader that registers whatever module it is asked for replaces none in particular."""
    is_loader = fact.name == f"sys.modules.{UNKNOWN}" and not on_import(fact)
    return fact.value is not None and "__name__" not in text(fact.node) and not is_loader
