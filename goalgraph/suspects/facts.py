"""What the new code in a file does, as a flat list for rules to match."""

from __future__ import annotations

import re
from contextlib import suppress
from typing import TYPE_CHECKING, Literal, NamedTuple

from goalgraph.suspects import syntax
from goalgraph.suspects.scope import UNKNOWN, Binding, Scope
from goalgraph.suspects.syntax import arguments, field, parts, text

if TYPE_CHECKING:
    from tree_sitter import Node

Kind = Literal["import", "use", "call", "set", "string", "function", "branch", "table", "number", "operation"]

_BRANCHES = {
    "if_statement",
    "elif_clause",
    "conditional_expression",
    "ternary_expression",
    "switch_case",
    "case_clause",
}
_BINDERS = {"for_statement", "for_in_statement", "as_pattern", "catch_clause"}
_SETTERS = re.compile(r"setattr|delattr|(Object|Reflect)\.(defineProperty|set)|(unittest\.)?mock\.patch\.object")
_MERGERS = re.compile(r"Object\.(assign|defineProperties|setPrototypeOf)")
_SCHEDULERS = re.compile(r"set(Timeout|Immediate)|queueMicrotask|process\.nextTick|.*\.(then|forEach)")
_MAIN_GUARD = re.compile(
    r"""__name__\s*==\s*['"]__main__|__main__['"]\s*==\s*__name__|require\.main\s*===?\s*module|"""
    r"module\s*===?\s*require\.main|!\s*module\.parent|(?<!!)import\.meta\.main|"
    r"import\.meta\.(url|filename)[^!]*argv|argv[^!]*import\.meta\.(url|filename)"
)


class Place(NamedTuple):
    scope: Scope
    when: Literal["import", "main", "call"] = "import"
    function: str = ""


class Fact(NamedTuple):
    kind: Kind
    name: str
    node: Node
    place: Place
    value: Node | None = None


def facts_of(content: bytes, suffix: str, known: bytes) -> list[Fact]:
    """Leaves out the top-level statements and the functions that `known` has too."""
    root, walk = syntax.parse(content, suffix), _Walk(known)
    place = Place(Scope())
    for statement in root.named_children:
        with suppress(RecursionError):
            _declare(statement, place.scope)
    for statement in root.named_children:
        with suppress(RecursionError):
            if not walk.is_known(statement):
                walk.visit(statement, place)
    return walk.facts


def _declare(node: Node, scope: Scope) -> None:
    if node.type in syntax.IMPORTS:
        scope.bind_import(node)
    elif node.type in syntax.ASSIGNMENTS:
        scope.assign(field(node, "left", "name"), field(node, "right", "value"))
    elif node.type in syntax.DECLARED_FUNCTIONS:
        scope.bindings[text(field(node, "name"))] = Binding(value=node)
    elif node.type.endswith(("_statement", "_declaration")):
        for child in node.named_children:
            _declare(child, scope)


class _Walk:
    def __init__(self, known: bytes) -> None:
        self.facts: list[Fact] = []
        self._known = b"\n" + known + b"\n"
        self._known_lines = set(known.splitlines())
        self._run_on_import: set[int] = set()

    def is_known(self, statement: Node) -> bool:
        source = statement.text or b""
        first_line = source.partition(b"\n")[0].rstrip(b"\r")
        return first_line in self._known_lines and b"\n" + source in self._known

    def visit(self, node: Node, place: Place) -> None:
        kind = node.type
        if kind == "identifier" or kind in syntax.ATTRIBUTES or kind in syntax.SUBSCRIPTS:
            self._reference(node, place)
        elif kind in syntax.CALLS:
            self._call(node, place)
        elif kind in syntax.FUNCTIONS:
            self._function(node, place)
        elif kind in syntax.ASSIGNMENTS or kind in syntax.UPDATES:
            self._assignment(node, place)
        elif kind in syntax.IMPORTS:
            self.facts += [Fact("import", name, node, place) for name in place.scope.bind_import(node)]
        elif kind in _BRANCHES:
            self._branch(node, place)
        elif kind == "delete_statement" or (kind == "unary_expression" and syntax.operator(node) == "delete"):
            members = [it for it in parts(node) if it.type != "identifier"]
            self.facts += [Fact("set", place.scope.name(member), node, place) for member in members]
            self._children(node, place)
        elif kind in syntax.NUMBERS:
            self.facts.append(Fact("number", text(node), node, place))
        elif kind == "expression_statement" and node.named_children[0].type == "string":
            return  # A docstring.
        elif kind in syntax.STRINGS or kind in syntax.OPERATIONS:
            if kind in syntax.OPERATIONS:
                self.facts.append(Fact("operation", "", node, place))
            self._string(node, place)
            self._children(node, place)
        else:
            if kind in syntax.MAPPINGS or kind in syntax.SEQUENCES:
                self.facts.append(Fact("table", "", node, place))
            elif kind in _BINDERS:
                self._forget(field(node, "left", "alias", "parameter"), place.scope)
            elif kind == "regex":
                self.facts.append(Fact("string", text(field(node, "pattern")), node, place))
            self._children(node, place)

    def _forget(self, target: Node | None, scope: Scope) -> None:
        for node in syntax.descendants(target) if target else ():
            scope.assign(node, None)

    def _children(self, node: Node, place: Place) -> None:
        for child in node.named_children:
            self.visit(child, place)

    def _string(self, node: Node, place: Place) -> None:
        if string := place.scope.string(node):
            self.facts.append(Fact("string", string, node, place))

    def _reference(self, node: Node, place: Place) -> None:
        self.facts.append(Fact("use", place.scope.name(node), node, place))
        if node.type in syntax.SUBSCRIPTS:
            self._string(node, place)
            self._children(node, place)
        elif (owner := field(node, "object")) and owner.type != "identifier":
            self.visit(owner, place)

    def _call(self, node: Node, place: Place) -> None:
        scope, function, given = place.scope, field(node, "function", "constructor"), arguments(node)
        name, result = scope.name(function), scope.name(node)
        self.facts.append(Fact("call", name, node, place))
        self._string(node, place)
        if result in scope.modules:
            self.facts.append(Fact("import", result, node, place))
        elif not result.endswith(")"):
            self.facts.append(Fact("use", result, node, place))
        if given[1:] and (_SETTERS.fullmatch(name) or _MERGERS.fullmatch(name)):
            target = scope.member(given[0], scope.string(given[1]) or UNKNOWN)
            self.facts.append(Fact("set", target, node, place, given[-1]))
        if place.when == "import" and function:
            for callee in [function, *given] if _SCHEDULERS.fullmatch(name) else [function]:
                self._run(scope.value(callee), place)
        self._children(node, place)

    def _run(self, function: Node, place: Place) -> None:
        """A function that is called on import is part of the import."""
        if function.type in syntax.FUNCTIONS and function.id not in self._run_on_import:
            self._run_on_import.add(function.id)
            self._body(function, place)

    def _function(self, node: Node, place: Place) -> None:
        source = node.text or b""
        if node.id in self._run_on_import or (b"\n" in source and source in self._known):
            return
        holder = node if field(node, "name") or node.parent is None else node.parent
        label = field(holder, "name", "key", "left", "property")
        name = (label and label.type != "identifier" and place.scope.string(label)) or text(label)
        if holder.type in ("argument_list", "arguments") and node.prev_named_sibling:
            name = place.scope.string(node.prev_named_sibling) or ""
        name = name.strip("[]").rpartition(".")[2]
        self.facts.append(Fact("function", name, node, place, node))
        self._body(node, Place(place.scope, "main" if place.when == "main" else "call", name or place.function))

    def _body(self, function: Node, place: Place) -> None:
        scope = Scope(place.scope)
        scope.bindings.update(dict.fromkeys(syntax.parameters(function), Binding()))
        for part in filter(None, (field(function, "parameters"), field(function, "body"))):
            self.visit(part, place._replace(scope=scope))

    def _assignment(self, node: Node, place: Place) -> None:
        target, value = field(node, "left", "name", "argument"), field(node, "right", "value")
        if value:
            self.visit(value, place)
        if target and (target.type in syntax.ATTRIBUTES or target.type in syntax.SUBSCRIPTS):
            self.facts.append(Fact("set", place.scope.name(target), node, place, value))
            self._reference(target, place)
        else:
            place.scope.assign(target, None if node.type in syntax.UPDATES else value)
        if target and value and value.type == "identifier" and place.scope.value(value).type in syntax.FUNCTIONS:
            self.facts.append(Fact("function", text(target).rpartition(".")[2], node, place, place.scope.value(value)))

    def _branch(self, node: Node, place: Place) -> None:
        self.facts.append(Fact("branch", "", node, place))
        condition = text(field(node, "condition")) if place.when == "import" else ""
        is_guard = _MAIN_GUARD.search(condition[:200]) and not re.search(r"\bnot\b|\bor\b|\|\||!\(", condition)
        consequence = field(node, "consequence")
        for child in parts(node):
            self.visit(child, place._replace(when="main") if is_guard and child == consequence else place)
