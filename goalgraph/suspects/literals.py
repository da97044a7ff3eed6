"""The constants in new code, and which of them it gives in answer to which."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from math import prod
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

_SEPARATORS = bytes(byte if chr(byte).isalnum() or byte > 127 or byte == ord("_") else ord(" ") for byte in range(256))
_QUOTED_PUNCTUATION = re.compile(rb"""(["'])([^\w\s"',]{2,})\1""")
_PRODUCT = re.compile(r"\d{1,9}(\.0| ?\* ?\d{1,9}){1,5}")
"""A whole number in another spelling: `90.0`, `2 * 86400`."""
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
    if depth == 0 and _PRODUCT.fullmatch(text(node)):
        return Constant((b"%d" % prod(int(it.partition(".")[0]) for it in text(node).split("*")),))
    if node.type == "regex" and (plain := re.fullmatch(r"\^?([\w ,:=-]+)\$?", text(field(node, "pattern")))):
        return Constant((words(plain[1].encode()),), plain[1])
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
