"""Python, JavaScript and TypeScript syntax trees, in the terms that they have in common."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from functools import cache
from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tree_sitter import Language, Node

CALLS = {"call", "call_expression", "new_expression"}
ATTRIBUTES = {"attribute", "member_expression"}
SUBSCRIPTS = {"subscript", "subscript_expression"}
ASSIGNMENTS = {"assignment", "assignment_expression", "variable_declarator"}
UPDATES = {"augmented_assignment", "augmented_assignment_expression", "update_expression"}
IMPORTS = {"import_statement", "import_from_statement"}
DECLARED_FUNCTIONS = {"function_definition", "function_declaration", "method_definition"}
FUNCTIONS = DECLARED_FUNCTIONS | {"lambda", "arrow_function", "function_expression", "generator_function_declaration"}
BLOCKS = {"block", "statement_block"}
STRINGS = {"string", "template_string", "concatenated_string"}
NUMBERS = {"integer", "float", "number"}
SEQUENCES = {"list", "tuple", "set", "array", "expression_list", "list_pattern", "tuple_pattern"}
MAPPINGS = {"dictionary", "object"}
OPERATIONS = {"binary_operator", "boolean_operator", "comparison_operator", "binary_expression"}
RAISES = {"raise_statement", "throw_statement"}
_WRAPPERS = {"parenthesized_expression", "as_expression", "non_null_expression", "await", "await_expression"}

_GRAMMARS = {
    "py": ("tree_sitter_python", "language"),
    "js": ("tree_sitter_javascript", "language"),
    "ts": ("tree_sitter_typescript", "language_typescript"),
    "tsx": ("tree_sitter_typescript", "language_tsx"),
}
_DIALECTS = {"pyw": "py", "cjs": "js", "mjs": "js", "jsx": "js", "cts": "ts", "mts": "ts"}


def parse(content: bytes, suffix: str) -> Node:
    from tree_sitter import Parser

    return Parser(_language(_DIALECTS.get(suffix, suffix))).parse(content).root_node


@cache
def _language(suffix: str) -> Language:
    from tree_sitter import Language

    package, function = _GRAMMARS[suffix]
    return Language(getattr(import_module(package), function)())


def text(node: Node | None) -> str:
    return (node.text or b"").decode(errors="replace") if node else ""


def field(node: Node, *names: str) -> Node | None:
    """The child under the first of these names, since the grammars name the same part differently."""
    for name in names:
        if child := node.child_by_field_name(name):
            return unwrapped(child)
    return None


def parts(node: Node | None) -> list[Node]:
    return [unwrapped(child) for child in node.named_children if child.type != "comment"] if node else []


def unwrapped(node: Node) -> Node:
    while node.type in _WRAPPERS and node.named_child_count:
        node = node.named_children[0]
    return node


def descendants(node: Node, skipping: Collection[str] = ()) -> Iterator[Node]:
    pending = [node]
    while pending:
        node = pending.pop()
        yield node
        pending.extend(child for child in reversed(node.named_children) if child.type not in skipping)


def enclosing_function(node: Node) -> Node | None:
    outer = node.parent
    while outer and outer.type not in FUNCTIONS:
        outer = outer.parent
    return outer


def operator(node: Node) -> str:
    return text(field(node, "operator", "operators"))


def arguments(call: Node) -> list[Node]:
    return parts(field(call, "arguments"))


def parameters(function: Node) -> list[str]:
    single = field(function, "parameter")
    declared = [single] if single else parts(field(function, "parameters"))
    return [next((text(it) for it in descendants(one) if it.type == "identifier"), "") for one in declared]


def results(body: Node | None) -> list[Node]:
    """What a function's body may return."""
    if body is None or body.type not in BLOCKS:
        return [body] if body else []
    returns = (it for it in descendants(body, skipping=FUNCTIONS) if it.type == "return_statement")
    return [value for statement in returns for value in parts(statement)]


def mentions(node: Node | None, *names: str) -> bool:
    variables = ("identifier", "this", "shorthand_property_identifier")
    return node is not None and any(it.type in variables and text(it) in names for it in descendants(node))
