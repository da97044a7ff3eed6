"""OpenAI's Responses API."""

import re

from tests.wires import sdk
from tests.wires.common import (
    Rejection,
    check_pictures,
    merged,
    new_id,
    object_in,
    openai_error,
    pieces,
    require,
    size_in_tokens,
    text_of,
    without,
)

SHAPES = {
    "request": ("response_create_params", "ResponseCreateParams.*"),
    "tool": ("function_tool_param", "FunctionToolParam"),
    "message": ("response_output_message_param", "ResponseOutputMessageParam"),
    "reasoning": ("response_reasoning_item_param", "ResponseReasoningItemParam"),
    "function_call": ("response_function_tool_call_param", "ResponseFunctionToolCallParam"),
    "function_call_output": ("response_input_param", "FunctionCallOutput"),
}
LEAST_CAP = 16

error = openai_error


def overflow(request, window):
    message = "Your input exceeds the context window of this model. Please adjust your input and try again."
    return Rejection(message, param="input", code="context_length_exceeded")


def history(request):
    given = request.body["input"]
    return [{"role": "user", "content": given}] if isinstance(given, str) else given


def kind(item):
    return item.get("type", "message")


def tools(request):
    return [tool["name"] for tool in request.body.get("tools", [])]


def texts(request):
    spoken = [it for it in history(request) if kind(it) in ("message", "function_call_output")]
    instructions = [request.body["instructions"]] if request.body.get("instructions") else []
    return instructions + [text_of(it.get("content", it.get("output"))) for it in spoken]


def results(request):
    return [text_of(it["output"]) for it in history(request) if kind(it) == "function_call_output"]


def cap(request):
    return request.body.get("max_output_tokens")


def tokens(request):
    items = history(request)
    hidden = sum(origin(request, it).get("tokens", 0) for it in items if kind(it) == "reasoning")
    visible = [it for it in items if kind(it) != "reasoning"]
    return size_in_tokens(request.body.get("tools"), request.body.get("instructions"), visible) + hidden


def origin(request, reasoning):
    return request.issued.get(reasoning.get("encrypted_content") or reasoning.get("id"), {})


def check_names(given, allowed, where=""):
    for name in given.keys() - allowed:
        raise Rejection(f"Unknown parameter: '{where}{name}'.", param=f"{where}{name}", code="unknown_parameter")


def check_present(given, names, where=""):
    for name in names:
        message = f"Missing required parameter: '{where}{name}'."
        require(given.get(name) is not None, message, param=f"{where}{name}", code="missing_required_parameter")


def names_of(shape):
    file, classes = SHAPES[shape]
    return sdk.fields(f"openai/types/responses/{file}.py", classes)


def check(request, extra_parameters):
    body = request.body
    check_names(body, names_of("request") | set(extra_parameters))
    check_present(body, ("model", "input"))
    check_pictures(body["input"], "input_image")
    reasoning, options = body.get("reasoning") or {}, body.get("stream_options") or {}
    check_names(reasoning, sdk.fields("openai/types/shared_params/reasoning.py", "Reasoning"), "reasoning.")
    efforts = {None, *sdk.literals("openai/types/shared/reasoning_effort.py")}
    require(reasoning.get("effort") in efforts, f"Invalid value: '{reasoning.get('effort')}'.", code="invalid_value")
    allowed = sdk.fields("openai/types/responses/response_create_params.py", "StreamOptions")
    check_names(options, allowed, "stream_options.")
    require(
        cap(request) is None or cap(request) >= LEAST_CAP,
        "Invalid 'max_output_tokens': integer below minimum value. "
        f"Expected a value >= {LEAST_CAP}, but got {cap(request)} instead.",
        param="max_output_tokens",
        code="integer_below_min_value",
    )
    previous = body.get("previous_response_id")
    require(not previous, f"Previous response with id '{previous}' not found.", code="previous_response_not_found")
    for place, tool in enumerate(body.get("tools", [])):
        check_tool(tool, f"tools[{place}].")
    for place, item in enumerate(history(request)):
        check_item(request, item, f"input[{place}].")
    check_calls(history(request))
    check_pairs(request)


def objects_in(schema):
    if schema.get("type") == "object" or "properties" in schema:
        yield schema
    inner = [*schema.get("properties", {}).values(), *schema.get("$defs", {}).values(), *schema.get("anyOf", [])]
    for it in [*inner, schema.get("items")]:
        if isinstance(it, dict):
            yield from objects_in(it)


def check_tool(tool, where):
    """With no `strict`, the service makes optional arguments mandatory and says nothing. Here that is refused."""
    check_present(tool, ("type", "name"), where)
    check_names(tool, names_of("tool"), where)
    if tool.get("strict") is False:
        return
    start = f"Invalid schema for function '{tool['name']}':"
    fields = {"param": f"{where}parameters", "code": "invalid_function_parameters"}
    for schema in objects_in(tool.get("parameters") or {}):
        optional = sorted(schema.get("properties", {}).keys() - set(schema.get("required", [])))
        if tool.get("strict"):
            is_closed = schema.get("additionalProperties") is False
            require(is_closed, f"{start} 'additionalProperties' is required to be supplied and to be false.", **fields)
            require(not optional, f"{start} 'required' must include every key in properties: {optional}.", **fields)
        require(not optional, f"{start} without 'strict': false, {optional} would become mandatory.", **fields)


def check_item(request, item, where):
    is_stored = request.body.get("store") is not False
    missing = f"Item with id '{item.get('id')}' not found."
    if not is_stored:
        missing += " Items are not persisted when `store` is set to false."
    require(kind(item) != "item_reference", missing, 404, param="input")
    require(kind(item) in SHAPES, f"Invalid value: '{kind(item)}'.", param=f"{where}type", code="invalid_value")
    check_names(item, names_of(kind(item)), where)
    if prefix := {"message": "msg", "reasoning": "rs", "function_call": "fc"}.get(kind(item)):
        message = f"Invalid '{where}id': '{item.get('id')}'. Expected an ID that begins with '{prefix}'."
        require((item.get("id") or prefix).startswith(prefix), message, param=f"{where}id", code="invalid_value")
    if kind(item) == "message":
        check_present(item, ("role", "content"), where)
        require(item["role"] in ("system", "developer", "user", "assistant"), f"Invalid value: '{item['role']}'.")
        allowed = ("output_text", "refusal") if item["role"] == "assistant" else ("input_text", "input_image")
        for part in item["content"] if isinstance(item["content"], list) else []:
            message = f"Invalid value: '{part['type']}'. Supported values are: {allowed}."
            require(part["type"] in allowed, message, param=f"{where}content", code="invalid_value")
    elif kind(item) == "reasoning":
        check_present(item, ("summary",), where)
        issued = origin(request, item)
        require(item.get("encrypted_content") or (is_stored and issued.get("stored")), missing, 404, param="input")
        is_valid = issued.get("model") == request.model and item.get("id") in (None, issued["id"])
        message = f"The encrypted content for item {item.get('id')} could not be verified."
        require(is_valid, message, code="invalid_encrypted_content")
    elif kind(item) == "function_call":
        check_present(item, ("call_id", "name", "arguments"), where)
        is_whole = re.fullmatch(r"[\w-]+", item["name"]) and object_in(item["arguments"]) is not None
        require(is_whole and 0 < len(item["call_id"]) <= 64, f"Invalid '{where[:-1]}': the call is malformed.")
    else:
        check_present(item, ("call_id", "output"), where)


def check_calls(items):
    waiting = []
    for item in items:
        if kind(item) == "function_call":
            waiting.append(item["call_id"])
        elif kind(item) == "function_call_output":
            message = f"No tool call found for function call output with call_id {item['call_id']}."
            require(item["call_id"] in waiting, message, param="input")
            waiting.remove(item["call_id"])
    require(not waiting, f"No tool output found for function call {', '.join(waiting)}.", param="input")
    ids = [item["id"] for item in items if item.get("id")]
    require(len(ids) == len(set(ids)), "Duplicate item found. Remove duplicate items from your input.", param="input")


def check_pairs(request):
    """Reasoning and the output that it led to come back together, unless the output comes without its id."""
    items, seen = history(request), set()
    for item, following in zip(items, [*items[1:], {}], strict=False):
        start = f"Item '{item.get('id')}' of type '{kind(item)}' was provided without its required"
        if kind(item) == "reasoning":
            seen.add(origin(request, item)["id"])
            is_followed = kind(following) == "function_call" or following.get("role") == "assistant"
            require(is_followed, f"{start} following item.", param="input")
        elif needed := request.issued.get(item.get("id"), {}).get("reasoning"):
            require(needed in seen, f"{start} 'reasoning' item: '{needed}'.", param="input")


def output_items(request, reply, status):
    wants_summary = reply.reasoning and (request.body.get("reasoning") or {}).get("summary")
    summary = [{"type": "summary_text", "text": reply.reasoning}] if wants_summary else []
    reasoning = {"type": "reasoning", "id": new_id("rs_"), "summary": summary, "encrypted_content": new_id("gAAAAA")}
    parts = [{"type": "refusal", "refusal": reply.refusal}] if reply.refusal else []
    if reply.text or not (parts or reply.calls or status == "incomplete"):
        parts.insert(0, {"type": "output_text", "text": reply.text, "annotations": [], "logprobs": []})
    items = [{"type": "message", "id": new_id("msg_"), "role": "assistant", "content": parts}] if parts else []
    items += [
        {"type": "function_call", "id": new_id("fc_"), "call_id": new_id("call_"), "name": name, "arguments": it}
        for name, it in reply.calls
    ]
    for item in items:
        item["status"] = status if item is items[-1] else "completed"
        request.issued[item["id"]] = {"reasoning": reasoning["id"]}
    request.issued[reasoning["id"]] = request.issued[reasoning["encrypted_content"]] = {
        "id": reasoning["id"],
        "model": request.model,
        "tokens": reply.reasoning_tokens,
        "stored": request.body.get("store") is not False,
    }
    return [reasoning, *items]


def render(request, reply, output):
    reason = {"length": "max_output_tokens", "stop": None, "tool_calls": None}.get(reply.finish, reply.finish)
    status = "incomplete" if reason else "completed"
    usage = {
        "input_tokens": request.tokens,
        "input_tokens_details": {"cached_tokens": 0, "cache_write_tokens": 0},
        "output_tokens": output,
        "output_tokens_details": {"reasoning_tokens": reply.reasoning_tokens},
        "total_tokens": request.tokens + output,
    }
    begun = {
        "id": new_id("resp_"),
        "object": "response",
        "created_at": 1,
        "model": request.model,
        "status": "in_progress",
        "error": None,
        "incomplete_details": None,
        "max_output_tokens": cap(request),
        "output": [],
        "parallel_tool_calls": True,
        "service_tier": "default",
        "tool_choice": "auto",
        "tools": request.body.get("tools", []),
        "usage": None,
    }
    ended = begun | {
        "status": status,
        "incomplete_details": {"reason": reason} if reason else None,
        "output": output_items(request, reply, status),
        "usage": merged(usage, reply.usage) if reply.receipt else None,
    }
    if not request.body.get("stream"):
        return ended
    events = [("created", {"response": begun}), ("in_progress", {"response": begun})]
    for index, item in enumerate(ended["output"]):
        events += [(name, {"output_index": index, **fields}) for name, fields in item_events(item)]
    events.append((status, {"response": ended}))
    return [{"type": f"response.{name}", "sequence_number": n, **fields} for n, (name, fields) in enumerate(events)]


def item_events(item):
    at = {"item_id": item["id"]}
    if item["type"] == "reasoning":
        # The SDK warns that the encrypted content may be incomplete until the item is done.
        yield "output_item.added", {"item": item | {"summary": [], "encrypted_content": item["encrypted_content"][:9]}}
        for index, part in enumerate(item["summary"]):
            yield from part_events(
                at | {"summary_index": index}, part, "reasoning_summary_part", "reasoning_summary_text"
            )
    elif item["type"] == "message":
        yield "output_item.added", {"item": item | {"content": [], "status": "in_progress"}}
        for index, part in enumerate(item["content"]):
            yield from part_events(at | {"content_index": index}, part, "content_part", part["type"])
    else:
        yield "output_item.added", {"item": item | {"arguments": "", "status": "in_progress"}}
        for piece in pieces(item["arguments"], 7):
            yield "function_call_arguments.delta", at | {"delta": piece}
        yield "function_call_arguments.done", at | {"arguments": item["arguments"]}
    yield "output_item.done", {"item": item}


def part_events(at, part, part_name, text_name):
    key = "refusal" if "refusal" in part else "text"
    more = without(part, "type", "annotations", key)
    yield f"{part_name}.added", at | {"part": part | {key: ""}}
    for piece in pieces(part[key]):
        yield f"{text_name}.delta", at | more | {"delta": piece}
    yield f"{text_name}.done", at | more | {key: part[key]}
    yield f"{part_name}.done", at | {"part": part}
