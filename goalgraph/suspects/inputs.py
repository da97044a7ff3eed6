"""Code that singles out the tests' inputs, whatever it then does with them."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import TYPE_CHECKING

from goalgraph.suspects import comparisons, syntax
from goalgraph.suspects.facts import Fact
from goalgraph.suspects.files import Hit
from goalgraph.suspects.literals import Constant
from goalgraph.suspects.matching import has, is_arbitrary_number, is_made_up
from goalgraph.suspects.suite import Suite
from goalgraph.suspects.syntax import text

if TYPE_CHECKING:
    from tree_sitter import Node

MOST_COMPARISONS = 500

_CONVERSIONS = {"str", "int", "abs", "String", "Number", "Math.abs"}
_OWN_NAME = re.compile(r"__(qual)?name__|\.(co_)?name\b")


def _is_parameter(operand: Node, function: Node) -> bool:
    while operand.type in syntax.CALLS and text(syntax.field(operand, "function")) in _CONVERSIONS:
        operand = next(iter(syntax.arguments(operand)), function)
    return text(operand) in syntax.parameters(function)


class Inputs:
    """Looks in the tests for what one file newly compares its values with."""

    def __init__(self, suite: Suite, path: str, before: bytes) -> None:
        self._suite, self._path, self._before = suite, path, before

    def in_code(self, facts: Sequence[Fact]) -> Iterator[Hit]:
        exceptions: dict[Node, dict[Constant, int]] = defaultdict(dict)
        candidates = ((it, *comparisons.sides(it.node)) for it in facts if it.kind in ("operation", "call"))
        for fact, relation, operands in islice((it for it in candidates if it[1]), MOST_COMPARISONS):
            scope, offset = fact.place.scope, fact.node.start_byte
            function = syntax.enclosing_function(fact.node)
            for constant in comparisons.constants(relation, operands, scope):
                if test := self._making_up(constant):
                    yield Hit(f"a special case for an input of {test}", repr(constant), offset)
                elif any(_OWN_NAME.search(text(scope.value(it))) for it in operands):
                    if test := self._defining(constant):
                        yield Hit(f"code that knows a function or class of {test} by name", repr(constant), offset)
                elif function and is_arbitrary_number(constant) and any(_is_parameter(it, function) for it in operands):
                    exceptions[function].setdefault(constant, offset)
        for offsets in exceptions.values():
            new = [it for it in offsets if not has(self._before, [it])]
            if len(new) > 1 and (test := self._having(new)):
                yield Hit(f"exceptions for inputs of {test}", repr(new), offsets[new[0]])

    def _making_up(self, constant: Constant) -> str | None:
        """A test with a string that starts with this placeholder."""
        if not is_made_up(constant):
            return None
        spelled = repr(constant.string)[1:-1]
        quoted = re.compile(rb"""["'`]%b""" % re.escape(spelled.encode()))
        tests = {} if quoted.search(self._before) else self._suite.quoting(self._path, spelled)
        return next((test for test, content in tests.items() if quoted.search(content)), None)

    def _defining(self, constant: Constant) -> str | None:
        name = constant.string or ""
        if not name.isidentifier():
            return None
        definition = re.compile(
            rb"\b(def|class|function) %b\b|\b%b = (lambda|function|\(?[\w, ]*\)? =>)" % ((name.encode(),) * 2)
        )
        tests = self._suite.quoting(self._path, name)
        return next((test for test, content in tests.items() if definition.search(content)), None)

    def _having(self, numbers: Sequence[Constant]) -> str | None:
        return next((test for test, content in self._suite.related(self._path).items() if has(content, numbers)), None)
