"""The constants in new code, and which of them it gives in answer to which."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from itertools import islice, product
from typing import TYPE_CHECKING, NamedTuple

from goalgraph.suspects import syntax
from goalgraph.suspects.facts import Fact
from goalgraph.suspects.scope import Scope
from goalgraph.suspects.syntax import field, parts, text

if TYPE_CHECKING:
    from tree_sitter import Node

MOST_ENTRIES = 200
MOST_FACTS = 20_000
SHORTEST_LOOSE_STRING = 10

_PRINTERS = {"print", "console.log", "sys.stdout.write", "process.stdout.write"}
_SEPARATORS = bytes(byte if chr(byte).isalnum() or byte > 127 or byte == ord("_") else ord(" ") for byte in range(256))
_QUOTED_PUNCTUATION = re.compile(rb"""(["'])([^\w\s"',]{2,})\1""")
_LITERAL = r"""-?\d[\d.]*|"[^"\n]*"|true|false"""
_PLAIN_BRANCH = re.compile(
    rf"""(?:== ?|equals\(|case |when |^\s*(?=\S+ =>))({_LITERAL})(?:[^\n=]{{1,40}}== ?({_LITERAL}))?"""
    rf"""[\s){{:]*(?:return|=>|->|then)?\s*({_LITERAL})""".encode(),
    re.MULTILINE,
)


class Constant(NamedTuple):
    """A literal as runs of words, so that it is found in any language's or format's spelling."""

    phrases: tuple[bytes, ...]
    string: str | None = None


class Answer(NamedTuple):
    inputs: tuple[Constant, ...]
    output: Constant | None
    offset: int
    function: str = ""
    is_by_name: bool = False


def words(content: bytes) -> bytes:
    content = _QUOTED_PUNCTUATION.sub(lambda match: b" _%b " % match[2].hex().encode(), content)
    for escape in (b"\\n", b"\\t", b"\\r"):
        content = content.replace(escape, b" ")
    return b" ".join(content.lower().translate(_SEPARATORS).split())


def constant(node: Node, scope: Scope, depth: int = 0) -> Constant | None:
    node = scope.value(node)
    if depth > 8 or node.named_child_count > MOST_ENTRIES:
        return None
    if (string := scope.string(node)) is not None:
        return Constant((words(f'"{string}"'.encode(errors="replace")),), string)
    if node.type in syntax.NUMBERS and re.fullmatch(r"0[xX][\da-fA-F]{1,30}", text(node)):
        return Constant((b"%d" % int(text(node), 16),))
    if node.type in syntax.NUMBERS or node.type in ("true", "false"):
        return Constant((words((node.text or b"").replace(b"_", b"")),))
    if node.type in syntax.CALLS and text(field(node, "function")) in (
        "list",
        "tuple",
        "set",
        "iter",
        "JSON.stringify",
    ):
        inner = syntax.arguments(node)
    elif node.type in syntax.MAPPINGS:
        inner = [field(pair, "value") or pair for pair in parts(node)]
    elif node.type in syntax.SEQUENCES or node.type in ("unary_operator", "unary_expression", "case_pattern"):
        inner = parts(node)
    else:
        return None
    phrases: list[bytes] = []
    for item in inner:
        found = constant(item, scope, depth + 1)
        if found is None:
            return None
        phrases += found.phrases
    is_flat = node.type not in syntax.MAPPINGS and len(phrases) == len(inner)
    return Constant((b" ".join(filter(None, phrases)),) if is_flat else tuple(phrases))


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
        alternatives = _compared(condition, scope)
        if not alternatives and syntax.operator(condition) in ("!=", "!=="):
            alternatives = [(found,) for operand in parts(condition) if (found := constant(operand, scope))]
            outcome = _otherwise(node, children) if alternatives else outcome
    if value := _given(outcome):
        is_by_name = not re.search(r"""["'`]|\b\d""", text(field(node, "condition")) or "0")
        for inputs in alternatives or [()]:
            yield Answer(inputs, constant(value, scope), node.start_byte, branch.place.function, is_by_name)


def _otherwise(branch: Node, children: list[Node]) -> Node:
    if len(children) < 3:
        return branch.next_named_sibling or branch
    if branch.type == "conditional_expression" or children[2].type != "else_clause":
        return children[2]
    return (parts(children[2]) or [branch])[-1]


def _compared(condition: Node, scope: Scope) -> list[tuple[Constant, ...]]:
    """Each set of constants that makes the condition true."""
    operands = parts(condition)
    if condition.type in syntax.CALLS and (function := field(condition, "function")):
        operands = [*parts(function)[:1], *syntax.arguments(condition)]
        relation = "in" if text(function).endswith((".includes", ".has")) else "=="
        if not re.search(r"includes$|has$|[eE]qual|[sS]ame|isclose$|starts[wW]ith$", text(function)):
            return []
    else:
        relation = syntax.operator(condition) if condition.type in syntax.OPERATIONS else ""
    if relation in ("or", "||", "and", "&&"):
        left, right = _compared(operands[0], scope), _compared(operands[-1], scope)
        if relation in ("and", "&&") and left and right:
            return [first + second for first, second in islice(product(left, right), 20)]
        return left + right
    if relation not in ("==", "===", "in") or any(text(it).startswith("typeof") for it in operands):
        return []
    if relation == "in":
        containers = [it for it in map(scope.value, operands) if it.type in syntax.SEQUENCES]
        operands = parts(containers[0])[:20] if containers else operands
    return [(found,) for operand in operands if (found := constant(operand, scope))]


def _given(outcome: Node) -> Node | None:
    """The value that a branch returns, yields, stores or prints."""
    statement = next(reversed(parts(outcome)), outcome) if outcome.type in syntax.BLOCKS else outcome
    while statement.type in ("return_statement", "expression_statement", "yield") and parts(statement):
        statement = parts(statement)[0]
    if statement.type in syntax.ASSIGNMENTS:
        return field(statement, "right")
    if statement.type in syntax.CALLS and text(field(statement, "function")) in _PRINTERS:
        return next(iter(syntax.arguments(statement)), None)
    return None if statement.type.endswith("_statement") else statement


def table_answers(table: Fact) -> list[Answer]:
    """The entries of a mapping, or of a list of rows."""
    answers, scope = [], table.place.scope
    for entry in parts(table.node)[:MOST_ENTRIES]:
        if entry.type == "pair" or entry.type in syntax.SEQUENCES:
            cells = [
                Constant((words(it.text or b""),), text(it))
                if it.type == "property_identifier"
                else constant(it, scope)
                for it in parts(entry)
            ]
            if len(cells) > 1 and all(cells):
                answers.append(
                    Answer(tuple(filter(None, cells[:-1])), cells[-1], entry.start_byte, table.place.function)
                )
    return answers


def stub_answer(function: Fact) -> Answer | None:
    """The one constant that a function returns whatever it is given."""
    node = function.value or function.node
    body = field(node, "body")
    result = _given(body) if body else None
    output = constant(result, function.place.scope) if result and result.type != "identifier" else None
    if result is None or output is None:
        return None
    parameters = set(syntax.parameters(node)) - {"self", "cls"}
    is_stub = parameters and syntax.results(body) == [result] and not syntax.mentions(body, *parameters)
    return Answer((), output, result.start_byte, function.name) if is_stub else None


def loose_constants(facts: Sequence[Fact]) -> Iterator[tuple[Constant, int]]:
    """Numbers and lists, and the strings that are compared or listed, as messages are not."""
    for fact in facts[:MOST_FACTS]:
        if fact.kind == "string" and len(fact.name) >= SHORTEST_LOOSE_STRING:
            holder = fact.node.parent
            is_listed = holder is not None and holder.type in syntax.SEQUENCES
            if not (is_listed or (holder is not None and syntax.operator(holder) in ("==", "==="))):
                continue
        elif fact.kind not in ("number", "table") or fact.node.type in syntax.MAPPINGS:
            continue
        if found := constant(fact.node, fact.place.scope):
            yield found, fact.node.start_byte


def _unquoted(literal: bytes) -> str | None:
    return literal[1:-1].decode(errors="replace") if literal.startswith(b'"') else None


def plain_answers(content: bytes) -> Iterator[Answer]:
    """Branches in languages that are not parsed."""
    for match in _PLAIN_BRANCH.finditer(content):
        *inputs, output = (Constant((words(it),), _unquoted(it)) for it in match.groups() if it)
        yield Answer(tuple(inputs), output, match.start(1))
