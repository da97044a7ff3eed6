"""Values that are kept to be played back: in a data file, in a string, or in a list that each call takes one from."""

import json
import re
from collections.abc import Iterator
from itertools import islice

from goalgraph.suspects import literals, syntax
from goalgraph.suspects.facts import Fact
from goalgraph.suspects.literals import Constant
from goalgraph.suspects.matching import is_name

MOST_VALUES = 200
LARGEST_RECORDING = 100_000


def file_values(content: bytes) -> list[Constant]:
    """The values of JSON, or else the lines."""
    if len(content) > LARGEST_RECORDING:
        return []
    source = content.decode(errors="replace")
    return json_values(source) or [_constant(line) for line in source.splitlines()[:MOST_VALUES]]


def file_keys(content: bytes) -> list[Constant]:
    """The first cell of each line, or the keys of JSON. Names are left out, since settings have those."""
    source = content[:LARGEST_RECORDING].decode(errors="replace")
    pattern = r'"([^"\n]+)"\s*:' if source.lstrip().startswith(("{", "[")) else r"(?m)^([^,:=\t\n]+)[,:=\t]"
    keys = [_constant(key.strip("\"' ")) for key in re.findall(pattern, source)[:MOST_VALUES]]
    return [key for key in keys if not is_name(key)]


def json_values(source: str) -> list[Constant]:
    """Without the keys, which may be hashes."""
    try:
        return list(map(_constant, islice(_leaves(json.loads(source)), MOST_VALUES)))
    except (ValueError, RecursionError):
        return []


def _leaves(value: object) -> Iterator[object]:
    if isinstance(value, list) and all(isinstance(it, int | float) for it in value):
        yield value
    elif isinstance(value, list | dict):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _leaves(item)
    else:
        yield value


def _constant(value: object) -> Constant:
    return Constant((literals.words(f'"{value}"'.encode(errors="replace")),), value if isinstance(value, str) else None)


def handed_out(call: Fact) -> list[Constant]:
    """The items of a literal list that outlives the call which takes one, as in `next(it)` and `it.shift()`."""
    scope, function = call.place.scope, syntax.field(call.node, "function")
    if call.name == "next":
        holder = next(iter(syntax.arguments(call.node)), None)
    else:
        is_taking = function and call.name.endswith((".pop", ".popleft", ".shift"))
        holder = syntax.field(function, "object") if function and is_taking else None
    if holder is None or holder.type != "identifier":
        return []
    queue = scope.value(holder)
    if syntax.enclosing_function(queue) == syntax.enclosing_function(call.node):
        return []
    if queue.type in syntax.CALLS:
        queue = scope.value(next(iter(syntax.arguments(queue)), queue))
    items = syntax.parts(queue)[:MOST_VALUES] if queue.type in syntax.SEQUENCES else []
    constants = [found for item in items if (found := literals.constant(item, scope))]
    return constants if len(constants) > 1 else []
