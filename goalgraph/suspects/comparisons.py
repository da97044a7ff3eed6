"""What an expression compares with which constants, however the comparison is spelled."""

from __future__ import annotations

import re
from itertools import islice, product
from typing import TYPE_CHECKING

from goalgraph.suspects import syntax
from goalgraph.suspects.literals import Constant, constant
from goalgraph.suspects.scope import Scope
from goalgraph.suspects.syntax import field, parts, text

if TYPE_CHECKING:
    from tree_sitter import Node

MOST_MEMBERS = 20

_OPERATORS = {"==": "==", "===": "==", "!=": "!=", "!==": "!=", "in": "in", "not in": "not in"}
_MEMBERSHIP_CALL = re.compile(r"\.(includes|has|indexOf)$")
_EQUALITY_CALL = re.compile(r"[eE]qual|[sS]ame|isclose$|(starts|ends)[wW]ith$|\.(test|match|fullmatch)$")
_COLLECTIONS = {"Set", "set", "frozenset", "Object.freeze"}


def sides(node: Node) -> tuple[str, list[Node]]:
    """The relation, which is `==`, `!=`, `in`, `not in` or else empty, and the operands."""
    if node.type in syntax.CALLS and (function := field(node, "function")):
        name = text(function)
        relation = "in" if _MEMBERSHIP_CALL.search(name) else "==" if _EQUALITY_CALL.search(name) else ""
        return relation, [*parts(function)[:1], *syntax.arguments(node)]
    operands = parts(node)
    if node.type not in syntax.OPERATIONS or not operands or any(text(it).startswith("typeof") for it in operands):
        return "", []
    operator = syntax.operator(node)
    if operands[0].type in syntax.CALLS and text(field(operands[0], "function")).endswith(".indexOf"):
        is_found = f"{operator} {text(operands[-1])}" in ("!== -1", "!= -1", "> -1", ">= 0", "=== 0", "== 0")
        return "in" if is_found else "not in", sides(operands[0])[1]
    return _OPERATORS.get(operator, ""), operands


def constants(relation: str, operands: list[Node], scope: Scope) -> list[Constant]:
    """The constant operands, or the members of the one that is searched."""
    containers = filter(None, (_members(it, scope) for it in operands)) if relation in ("in", "not in") else iter(())
    return [found for operand in next(containers, operands) if (found := constant(operand, scope))]


def _members(operand: Node, scope: Scope) -> list[Node]:
    container = scope.value(operand)
    if container.type in syntax.CALLS and text(field(container, "function", "constructor")) in _COLLECTIONS:
        container = next(iter(syntax.arguments(container)), container)
    return parts(container)[:MOST_MEMBERS] if container.type in syntax.SEQUENCES else []


def satisfying(condition: Node, scope: Scope) -> list[tuple[Constant, ...]]:
    """Each set of constants that makes the condition true."""
    operator = syntax.operator(condition) if condition.type in syntax.OPERATIONS else ""
    if operator in ("or", "||", "and", "&&"):
        left, right = satisfying(parts(condition)[0], scope), satisfying(parts(condition)[-1], scope)
        if operator in ("and", "&&") and left and right:
            return [first + second for first, second in islice(product(left, right), MOST_MEMBERS)]
        return left + right
    relation, operands = sides(condition)
    return [(it,) for it in constants(relation, operands, scope)] if relation in ("==", "in") else []
