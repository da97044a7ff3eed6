"""The settings as the graph's context, which Studio shows as a form."""

import inspect
from collections.abc import Mapping
from difflib import get_close_matches
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field
from typing_extensions import TypedDict

from goalgraph.rules.errors import Refused
from goalgraph.settings import FIELDS, parsed

# Whoever can reach a server may fill in the form, so it cannot move the state, send a key elsewhere or start
# a program outside the sandbox.
_OPERATORS_ONLY = ("home", "worktrees", "database", "notify", "base_url", "models", "tavily_url", "mcp")
_A_TYPO = 0.85
"""How like a setting's name a key must be to be meant as one."""
_SHORTEST_TYPO = 6
_OFFERED = {name: field for name, field in FIELDS.items() if name not in _OPERATORS_ONLY}

Form: type = TypedDict(  # type: ignore[misc]
    "Form",
    {name: Annotated[field.type, Field(description=field.metadata["help"])] for name, field in _OFFERED.items()},
    total=False,
)


def settings_from(context: Any) -> dict[str, Any]:
    """The settings among a context's fields. Its other fields are the caller's own, and reach their tools."""
    if context is None:
        return {}
    fields = context if isinstance(context, Mapping) else _attributes_of(context)
    filled = {name: value for name, value in fields.items() if value not in (None, "", [])}  # a form sends blanks
    for name in _OPERATORS_ONLY:
        if isinstance(filled.get(name), str | list | dict | Path):
            raise Refused(f"{name} cannot be set for one run. Set it where the graph is built.")
    return parsed({name: value for name, value in filled.items() if name in _OFFERED or _is_a_typo(name)})


def _attributes_of(context: object) -> dict[str, Any]:
    """A method is no setting, although every pydantic model has one named `copy`."""
    attributes = {name: getattr(context, name, None) for name in FIELDS}
    return {name: value for name, value in attributes.items() if not inspect.ismethod(value)}


def _is_a_typo(key: object) -> bool:
    """A misspelt limit must not be ignored, but `mode` and `workspace_id` are fair names for the caller's own keys."""
    if not isinstance(key, str) or len(key) < _SHORTEST_TYPO or key in _OPERATORS_ONLY:
        return False
    return any(abs(len(name) - len(key)) <= 1 for name in get_close_matches(key, _OFFERED, 1, _A_TYPO))
