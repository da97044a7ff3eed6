"""What expressions stand for, seen through imports, aliases and strings that are put together."""

from __future__ import annotations

import codecs
import re
from contextlib import suppress
from typing import TYPE_CHECKING, NamedTuple

from goalgraph.suspects import syntax
from goalgraph.suspects.syntax import arguments, field, parts, text

if TYPE_CHECKING:
    from tree_sitter import Node

UNKNOWN = "?"
LONGEST_STRING = 2_000

_IMPORTERS = {"require", "import", "__import__", "importlib.import_module", "process.getBuiltinModule"}
_GLOBAL_OBJECT = re.compile(r"^(globalThis\.|global\.|window\.|sys\.modules\.(?=[^.]+\.))")
_ESCAPE = re.compile(r"\\(x[0-9a-fA-F]{2}|u[0-9a-fA-F]{4}|[0-3][0-7]{2}|[nrt\\'\"])")


class Binding(NamedTuple):
    name: str = UNKNOWN
    string: str | None = None
    value: Node | None = None


class Scope:
    def __init__(self, outer: Scope | None = None) -> None:
        self.bindings: dict[str, Binding] = dict(outer.bindings) if outer else {}
        self.modules: set[str] = outer.modules if outer else set()

    def name(self, node: Node | None) -> str:
        """The dotted name: `os._exit` for `getattr(__import__("os"), "_ex" + "it")`."""
        if node is None:
            return UNKNOWN
        if node.type in ("identifier", "import"):
            word = text(node)
            return self.bindings[word].name if word in self.bindings else word
        if node.type in syntax.ATTRIBUTES:
            return self.member(field(node, "object"), text(field(node, "attribute", "property")))
        if node.type in syntax.SUBSCRIPTS:
            key = field(node, "subscript", "index")
            return self.member(field(node, "value", "object"), self.string(key) or UNKNOWN)
        return self._result(node) if node.type in syntax.CALLS else UNKNOWN

    def member(self, owner: Node | None, key: str) -> str:
        name = self.name(owner)
        if name.startswith("sys.modules."):
            self.modules.add(name.removeprefix("sys.modules."))
        return name if key == "__dict__" else _GLOBAL_OBJECT.sub("", f"{name}.{key}")[:LONGEST_STRING]

    def _result(self, call: Node) -> str:
        function, given = self.name(field(call, "function", "constructor")), arguments(call)
        if function in _IMPORTERS and given:
            return self._module(self.string(given[0]) or UNKNOWN)
        if function in ("getattr", "Reflect.get") and given[1:]:
            return self.member(given[0], self.string(given[1]) or UNKNOWN)
        if function == "vars" and given:
            return self.name(given[0])
        if function == "sys.modules.get" and given:
            return f"sys.modules.{self.string(given[0]) or UNKNOWN}"
        return "require" if function.endswith("createRequire") else f"{function}()"

    def _module(self, name: str) -> str:
        name = name if name == "node:test" else name.removeprefix("node:")
        self.modules.add(name)
        return name

    def is_imported(self, name: str) -> bool:
        return any(name.startswith(f"{module}.") for module in self.modules)

    def value(self, node: Node) -> Node:
        """What a variable was last given, or the node itself."""
        binding = self.bindings.get(text(node)) if node.type == "identifier" else None
        return binding.value if binding and binding.value else node

    def string(self, node: Node | None) -> str | None:
        """The string that an expression always yields, with `?` for what is interpolated."""
        if node is None:
            return None
        if node.type == "identifier":
            return self.bindings.get(text(node), Binding()).string
        if node.type in ("string", "template_string"):
            return "".join(map(self._piece, node.named_children))[:LONGEST_STRING]
        if node.type == "concatenated_string" or (node.type in syntax.OPERATIONS and syntax.operator(node) == "+"):
            return self._joined("", parts(node))
        if node.type == "binary_operator" and syntax.operator(node) == "%":
            template, values = parts(node)[0], parts(node)[-1]
            return self._filled(template, "%s", parts(values) if values.type == "tuple" else [values])
        if node.type == "subscript" and text(field(node, "subscript")) == "::-1":
            return (self.string(field(node, "value")) or "")[::-1] or None
        return self._built(node) if node.type in syntax.CALLS else None

    def _piece(self, node: Node) -> str:
        if node.type in ("interpolation", "template_substitution"):
            return self.string(next(iter(parts(node)), None)) or UNKNOWN
        if node.type in ("string_start", "string_end"):
            return ""
        return _ESCAPE.sub(lambda escape: codecs.decode(escape[0], "unicode_escape"), text(node))

    def _joined(self, separator: str, nodes: list[Node]) -> str | None:
        pieces = []
        for node in reversed(nodes):
            piece = self.string(node)
            if piece is None:
                return None
            pieces.append(piece)
        return separator.join(reversed(pieces))[:LONGEST_STRING]

    def _filled(self, template: Node, slot: str, values: list[Node]) -> str | None:
        string = self.string(template)
        for value in values if string else ():
            string = (string or "").replace(slot, self.string(value) or UNKNOWN, 1)[:LONGEST_STRING]
        return string

    def _built(self, call: Node) -> str | None:
        function, given = field(call, "function"), arguments(call)
        if function is None or not given:
            return None
        owner, method = field(function, "object"), text(field(function, "attribute", "property") or function)
        if method == "join" and owner:
            separator, items = (given[0], owner) if owner.type == "array" else (owner, given[0])
            return self._joined(self.string(separator) or "", parts(items)) if items.type in syntax.SEQUENCES else None
        if method == "format" and owner:
            return self._filled(owner, "{}", given)
        if method == "replace" and given[1:] and (string := self.string(owner)):
            old, new = self.string(given[0]), self.string(given[1])
            return string.replace(old, new)[:LONGEST_STRING] if old and new is not None else None
        with suppress(ValueError, OverflowError):
            if method in ("chr", "fromCharCode"):
                return "".join(chr(int(text(code), 0)) for code in given)
        return None

    def assign(self, target: Node | None, value: Node | None) -> None:
        if target and target.type == "identifier":
            self.bindings[text(target)] = Binding(self.name(value), self.string(value), value)
        elif target and target.type == "object_pattern":
            for part in parts(target):
                key, alias = field(part, "key") or part, field(part, "value") or part
                self.bindings[text(alias)] = Binding(self.member(value, text(key)))

    def bind_import(self, statement: Node) -> list[str]:
        """Returns the dotted names that the statement imports."""
        if source := field(statement, "source"):
            return [self._bind_javascript(statement, self._module(self.string(source) or UNKNOWN))]
        origin = field(statement, "module_name")
        prefix = self._module(text(origin)).removesuffix(".") + "." if origin else ""
        names = []
        for imported in statement.children_by_field_name("name"):
            name, alias = text(field(imported, "name") or imported), text(field(imported, "alias"))
            bound = name if alias else name.partition(".")[0]
            self.bindings[alias or bound] = Binding(self._module(prefix + bound))
            names.append(prefix + name)
        return names or [text(origin)]

    def _bind_javascript(self, statement: Node, module: str) -> str:
        for node in syntax.descendants(statement):
            if node.type == "import_specifier":
                name = text(field(node, "name"))
                self.bindings[text(field(node, "alias")) or name] = Binding(f"{module}.{name}")
            elif node.type in ("import_clause", "namespace_import"):
                self.bindings.update({text(it): Binding(module) for it in parts(node) if it.type == "identifier"})
        return module
