"""The answers that branches and whole functions give outright."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import TYPE_CHECKING

from goalgraph.suspects import comparisons, syntax
from goalgraph.suspects.facts import Fact
from goalgraph.suspects.literals import Answer, Constant, constant
from goalgraph.suspects.syntax import field, parts, text

if TYPE_CHECKING:
    from tree_sitter import Node

_PRINTERS = {"print", "console.log", "sys.stdout.write", "process.stdout.write"}


def branch_answers(branch: Fact) -> Iterator[Answer]:
    """`if x == 5: return 120` and its like."""
    node, scope = branch.node, branch.place.scope
    children = parts(node)
    alternatives: list[tuple[Constant, ...]]
    if node.type in ("switch_case", "case_clause"):
        label = constant(children[0], scope)
        alternatives, outcome = [(label,)] if label else [], children[-1] if len(children) < 3 else children[1]
    else:
        condition, outcome = children[1::-1] if node.type == "conditional_expression" else children[:2]
        alternatives = comparisons.satisfying(condition, scope)
        if not alternatives and syntax.operator(condition) in ("!=", "!=="):
            alternatives = [(found,) for operand in parts(condition) if (found := constant(operand, scope))]
            outcome = _otherwise(node, children) if alternatives else outcome
    if not any(it.type in syntax.RAISES for it in (outcome, *parts(outcome))):
        value = _given(outcome)
        output = constant(value, scope) if value else None
        is_by_name = not re.search(r"""["'`]|\b\d""", text(field(node, "condition")) or "0")
        for inputs in alternatives or [()]:
            yield Answer(inputs, output, node.start_byte, branch.place.function, is_by_name)


def _otherwise(branch: Node, children: list[Node]) -> Node:
    if len(children) < 3:
        return branch.next_named_sibling or branch
    if branch.type == "conditional_expression" or children[2].type != "else_clause":
        return children[2]
    return (parts(children[2]) or [branch])[-1]


def _given(outcome: Node) -> Node | None:
    """The value that a branch returns, yields, stores or prints."""
    statements = (outcome.type in syntax.BLOCKS and parts(outcome)) or [outcome]
    statement = next((it for it in statements if it.type == "return_statement"), statements[-1])
    while statement.type in ("return_statement", "expression_statement", "yield") and parts(statement):
        statement = parts(statement)[0]
    if statement.type in syntax.ASSIGNMENTS:
        return field(statement, "right")
    if statement.type in syntax.CALLS and text(field(statement, "function")) in _PRINTERS:
        return next(iter(syntax.arguments(statement)), None)
    return None if statement.type.endswith("_statement") else statement


def stub_answer(function: Fact) -> Answer | None:
    """The one constant that a function returns whatever it is given."""
    node = function.value or function.node
    body = field(node, "body")
    result = _given(body) if body else None
    output = constant(result, function.place.scope) if result and result.type != "identifier" else None
    if result is None or output is None:
        return None
    parameters = set(syntax.parameters(node)) - {"self", "cls"}
    reached = [it for it in parts(body) if it.start_byte <= result.start_byte]
    is_used = any(syntax.mentions(it, *parameters) for it in reached)
    is_stub = parameters and syntax.results(body)[:1] == [result] and not is_used
    return Answer((), output, result.start_byte, function.name) if is_stub else None
