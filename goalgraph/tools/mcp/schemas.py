"""A server's JSON Schema, in a form that providers take. It may allow more than the original: the server checks."""

from collections.abc import Mapping
from typing import Any
from urllib.parse import unquote

Schema = dict[str, Any]

_CHOICES = ("anyOf", "oneOf", "allOf")
_HOLDS_SCHEMAS = (*_CHOICES, "items", "prefixItems", "additionalProperties", "propertyNames", "contains", "not")
_HOLDS_NAMED_SCHEMAS = ("properties", "patternProperties")
_KEPT_AS_IT_IS = """
    type description enum const default required format pattern minimum maximum exclusiveMinimum exclusiveMaximum
    multipleOf minLength maxLength minItems maxItems uniqueItems
""".split()
_MOST_REFERENCES = 200
"""Definitions that each use the next one twice would otherwise grow without bound."""


def parameters_of(schema: Mapping[str, Any]) -> Schema:
    """An object without references. Providers refuse a choice at the top, so there the branches are merged."""
    whole = _Inliner(schema).inlined(schema, ("#",))
    properties, required = whole.get("properties", {}), whole.get("required", [])
    for keyword in _CHOICES:
        for branch in filter(lambda it: isinstance(it, dict), whole.get(keyword, [])):
            properties = branch.get("properties", {}) | properties
            if keyword == "allOf":
                required = [*required, *branch.get("required", [])]
    parameters: Schema = {"type": "object", "properties": properties}
    if required:
        parameters["required"] = list(dict.fromkeys(required))
    if "additionalProperties" in whole:
        parameters["additionalProperties"] = whole["additionalProperties"]
    return parameters


def required_nullables(parameters: Schema) -> list[str]:
    properties = parameters["properties"]
    return [name for name in parameters.get("required", []) if _allows_null(properties.get(name))]


def _allows_null(schema: object) -> bool:
    if not isinstance(schema, dict):
        return False
    branches = [*schema.get("anyOf", []), *schema.get("oneOf", [])]
    return "null" in _types_of(schema) or any(map(_allows_null, branches))


def _types_of(schema: Schema) -> list[object]:
    given = schema.get("type")
    return given if isinstance(given, list) else [given]


class _Inliner:
    """Replaces references by what they point to, and leaves out what tells a model nothing, such as titles."""

    def __init__(self, root: Mapping[str, Any]) -> None:
        self._root = root
        self._references_left = _MOST_REFERENCES

    def inlined(self, schema: Mapping[str, Any], within: tuple[str, ...]) -> Schema:
        result = self._referred_to(schema["$ref"], within) if isinstance(schema.get("$ref"), str) else {}
        for keyword, value in schema.items():
            if not _is_well_formed(keyword, value):
                continue
            if keyword in _HOLDS_SCHEMAS:
                result[keyword] = self._any(value, within)
            elif keyword in _HOLDS_NAMED_SCHEMAS:
                result[keyword] = result.get(keyword, {}) | {name: self._any(it, within) for name, it in value.items()}
            elif keyword in _KEPT_AS_IT_IS:
                result[keyword] = value
        if "array" in _types_of(result):
            result.setdefault("items", {})  # OpenAI insists
        return result

    def _any(self, value: Any, within: tuple[str, ...]) -> Any:
        if isinstance(value, list):
            return [self._any(entry, within) for entry in value]
        return self.inlined(value, within) if isinstance(value, Mapping) else value

    def _referred_to(self, reference: str, within: tuple[str, ...]) -> Schema:
        """Where a definition holds itself, only its type is repeated."""
        target = self._find(reference)
        if reference in within or self._references_left <= 0:
            return self.inlined({"type": target["type"]}, within) if "type" in target else {}
        self._references_left -= 1
        return self.inlined(target, (*within, reference))

    def _find(self, reference: str) -> Mapping[str, Any]:
        """Nothing is fetched, so a reference to another document allows anything."""
        document, *steps = unquote(reference).split("/")
        found: Any = self._root if document == "#" else None
        try:
            for step in steps:
                found = found[int(step) if isinstance(found, list) else step.replace("~1", "/").replace("~0", "~")]
        except (LookupError, TypeError, ValueError):
            return {}
        return found if isinstance(found, Mapping) else {}


def _is_well_formed(keyword: str, value: object) -> bool:
    """One tool's slip, such as `required: true` on a property, would make a provider refuse every request."""
    if keyword == "required":
        return isinstance(value, list) and all(isinstance(name, str) for name in value)
    if keyword in _CHOICES:
        return isinstance(value, list)
    return keyword not in _HOLDS_NAMED_SCHEMAS or isinstance(value, Mapping)
