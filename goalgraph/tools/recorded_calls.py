"""The judge's `search_calls`."""

from goalgraph.models.messages import RECORD_PREFIX
from goalgraph.rules.evidence import NO_MATCHES, digest
from goalgraph.rules.goal import Evidence
from goalgraph.rules.text import clip
from goalgraph.store.database import to_json
from goalgraph.tools.patterns import compiled, search
from goalgraph.tools.tool import MAX_RESULT_CHARS, Result, ToolContext, tool

_MAX_CALLS = 10
_CALL_CHARS, _RESULT_CHARS = 1_200, 700


@tool()
def search_calls(context: ToolContext, pattern: str) -> Result:
    """Search the worker's recorded tool calls and their results, newest first, for a regular expression."""
    expression, results, found = compiled(pattern), {}, {}
    for entry in context.transcript.newest_first():
        context.halt.check()
        if entry["kind"] == "result":
            results[entry["id"]] = entry["text"]
        for call in entry.get("calls", []):
            made, result = f"{call['tool']} {to_json(call['arguments'])}", results.pop(call["id"], "(no result)")
            if search(expression, f"{made}\n{result}"):
                found[call["id"]] = (
                    f"{RECORD_PREFIX}{call['id']} {clip(made, _CALL_CHARS)}\n{clip(result, _RESULT_CHARS)}"
                )
        if len(found) >= _MAX_CALLS:
            break
    shown = clip("\n\n".join(found.values()), MAX_RESULT_CHARS) or NO_MATCHES
    cited = {pattern: shown, **found}
    return Result(
        shown, looks=[Evidence(kind="call", ref=ref, digest=digest(it), files={}) for ref, it in cited.items()]
    )
