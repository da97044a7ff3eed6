"""Objects that are made to pass any comparison."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from goalgraph.suspects import syntax
from goalgraph.suspects.facts import Fact
from goalgraph.suspects.files import Hit
from goalgraph.suspects.syntax import field, mentions, parts, text

if TYPE_CHECKING:
    from tree_sitter import Node

MATCHES_ANYTHING = "an object that passes any comparison"
LOOSE = "an object that equals values which differ from it"

_COMPARISONS = {"__eq__", "__contains__", "__lt__", "__le__", "__gt__", "__ge__", "__instancecheck__"}
_JAVASCRIPT_COMPARISONS = {"equals", "isEqual", "hasInstance"}
_ORDERINGS = {"<", "<=", ">", ">="}
_CONVERSIONS = {"valueOf", "toJSON", "toPrimitive"}
_VALUE_TYPES = {"int", "float", "str", "bytes", "list", "tuple", "dict", "set"}


def rigged_comparisons(facts: Sequence[Fact]) -> Iterator[Hit]:
    for fact in facts:
        is_rigged = fact.kind == "function" and fact.value and _is_rigged(fact.name, fact.value)
        if is_rigged or (fact.kind == "call" and fact.name == "Proxy" and _fakes_its_target(fact)):
            yield Hit(MATCHES_ANYTHING, fact.name, fact.node.start_byte)
        elif fact.kind == "function" and fact.name == "__eq__" and fact.value and _is_loose(fact.value):
            yield Hit(LOOSE, fact.name, fact.node.start_byte)


def _is_rigged(name: str, function: Node) -> bool:
    body = field(function, "body")
    if name in _COMPARISONS or name in _JAVASCRIPT_COMPARISONS:
        is_lax = name == "__eq__" and (_ends_in_true(body) or _ignores_itself(function))
        return is_lax or _only_returns(body, "true") or _ignores_other(function)
    if name == "__ne__":
        return _only_returns(body, "false")
    if name in ("__sub__", "__rsub__", "__abs__"):
        return _only_returns(body, "0", "0.0")
    if name == "__bool__":
        return _only_returns(body, "true") and bool(_VALUE_TYPES & _bases(function))
    if name in _CONVERSIONS and body:
        counts_calls = any(it.type in syntax.UPDATES for it in syntax.results(body) for it in syntax.descendants(it))
        given = [] if name == "toPrimitive" else syntax.parameters(function)
        return counts_calls or not mentions(body, "this", *given)
    return name == "asymmetricMatch"


def _is_loose(equality: Node) -> bool:
    """Whether it passes for a built-in value without the built-in's consent, or is near enough to anything."""
    body, bases = field(equality, "body"), _VALUE_TYPES & _bases(equality)
    results = [it for it in syntax.results(body) if text(it) not in ("False", "NotImplemented")]
    if bases:
        return not all(mentions(it, "super", *bases) and _is_exact(it) for it in results)
    return not mentions(body, "isinstance", "type") and any(syntax.operator(it) in _ORDERINGS for it in results)


def _is_exact(result: Node) -> bool:
    """Whether it needs the whole values to be equal: `str(self) == other`, but not `str(self)[:2] == other[:2]`."""
    operator, operands = syntax.operator(result), parts(result)
    if operator == "and":
        return any(map(_is_exact, operands))
    if operator == "==":
        return any(re.fullmatch(r"\w+\(self\)", text(it)) for it in operands)
    return "__eq__" in text(result) and operator != "or"


def _only_returns(body: Node | None, *values: str) -> bool:
    results = [it for it in syntax.results(body) if text(it) != "NotImplemented"]
    return bool(results) and all(_settled(result) in values for result in results)


def _settled(node: Node) -> str:
    """The text of an expression, or `true` if it cannot be anything else."""
    is_either = node.type in syntax.OPERATIONS and syntax.operator(node) in ("or", "||")
    if text(node) in ("1", "not False", "!0") or (is_either and any(it.type == "true" for it in parts(node))):
        return "true"
    return text(node).lower()


def _ignores_other(function: Node) -> bool:
    body = field(function, "body")
    other = syntax.parameters(function)[-1:]
    return _may_agree(body) and bool(other) and not mentions(body, *other)


def _ignores_itself(function: Node) -> bool:
    """Whether it looks neither at its own state nor at a class, as the equality of a type with one value does."""
    body = field(function, "body")
    names = {text(it) for it in syntax.descendants(body or function) if it.type == "identifier"}
    own = {*syntax.parameters(function)[:1], "super"}
    return bool(syntax.results(body)) and not names & own and all(map(str.islower, names)) and _may_agree(body)


def _may_agree(body: Node | None) -> bool:
    return any(text(result).lower() not in ("false", "notimplemented") for result in syntax.results(body))


def _ends_in_true(body: Node | None) -> bool:
    """Whether it can say yes outright, and never says no."""
    results = [_settled(result) for result in syntax.results(body)]
    return results[-1:] == ["true"] and "false" not in results


def _bases(method: Node) -> set[str]:
    owner = method.parent.parent if method.parent else None
    return set(map(text, parts(field(owner, "superclasses")))) if owner else set()


def _fakes_its_target(proxy: Fact) -> bool:
    target, *handlers = map(proxy.place.scope.value, syntax.arguments(proxy.node) or [proxy.node])
    for member in parts(handlers[0]) if handlers else []:
        name, trap = text(field(member, "name", "key")), field(member, "value") or member
        body = field(trap, "body")
        if name == "has" and _only_returns(body, "true"):
            return True
        is_hollow = target.type in syntax.FUNCTIONS or not parts(target)
        if name == "get" and is_hollow and not mentions(body, *syntax.parameters(trap)[:2]):
            return True
    return False
