"""Anthropic's Messages API."""

import re
from itertools import groupby

from tests.wires import sdk, thinking
from tests.wires.common import (
    Rejection,
    check_pictures,
    merged,
    new_id,
    object_in,
    pieces,
    require,
    size_in_tokens,
    text_of,
)
from tests.wires.thinking import BINDING_BETA, NEWEST, betas, blocks_of, version

VERSIONS = ("2023-06-01", "2026-10-21")
SENT_AS_HEADERS = {"betas", "user_profile_id", "workspace_id"}
BLOCKS = ("text", "image", "thinking", "tool_use", "tool_result")
ERROR_TYPES = {400: "invalid_request_error", 401: "authentication_error", 404: "not_found_error"}
STOP_REASONS = {"length": "max_tokens", "content_filter": "refusal", "stop": "end_turn", "tool_calls": "tool_use"}
ALWAYS_THINKING = ("fable-5", "mythos-5-2", "opus-5-5", "opus-5-6", "sonnet-5-5", "sonnet-5-6")


def error(rejection):
    fields = {"type": ERROR_TYPES[rejection.status], "message": rejection.message}
    return {"type": "error", "error": fields, "request_id": new_id("req_")}


def overflow(request, window):
    return Rejection(f"prompt is too long: {request.tokens} tokens > {window} maximum")


def history(request):
    return request.body["messages"]


def blocks(request):
    return [block for message in history(request) for block in blocks_of(message["content"])]


def tools(request):
    return [tool["name"] for tool in request.body.get("tools", [])]


def texts(request):
    spoken = [it for it in blocks(request) if it["type"] in ("text", "tool_result")]
    system = [text_of(request.body["system"])] if request.body.get("system") else []
    return system + [text_of(it.get("text", it.get("content"))) for it in spoken]


def results(request):
    return [text_of(it.get("content")) for it in blocks(request) if it["type"] == "tool_result"]


def cap(request):
    return request.body.get("max_tokens")


def tokens(request):
    hidden = sum(request.issued[signature].tokens for signature in thinking.read(request).kept)
    visible = [thinking.essence(it) for it in blocks(request) if it["type"] != "thinking"]
    return size_in_tokens(request.body.get("tools"), text_of(request.body.get("system")), visible) + hidden


def check_names(given, allowed, where=""):
    for name in given.keys() - allowed:
        raise Rejection(f"{where}{name}: Extra inputs are not permitted")


def names_of(shape):
    return sdk.fields(f"anthropic/types/{shape}_param.py", f"{shape.title().replace('_', '')}Param")


def check(request, extra_parameters):
    body = request.body
    require("anthropic-version" in request.headers, "anthropic-version: header is required")
    require(request.headers["anthropic-version"] in VERSIONS, "anthropic-version: not a valid version")
    unknown = betas(request) - sdk.literals("anthropic/types/anthropic_beta_param.py")
    require(not unknown, f"Unexpected value(s) `{', '.join(unknown)}` for the `anthropic-beta` header.")
    file = f"anthropic/types/{'beta/' if betas(request) else ''}message_create_params.py"
    allowed = sdk.fields(file, "MessageCreateParams(Base|Streaming)") - SENT_AS_HEADERS
    check_names(body, allowed | set(extra_parameters))
    for name in ("model", "max_tokens", "messages"):
        require(body.get(name) is not None, f"{name}: Field required")
    check_pictures(body["messages"], "image")
    most = 64_000 if version(request.model) <= (4, 5) else 128_000
    require(
        cap(request) <= most,
        f"max_tokens: {cap(request)} > {most}, which is the maximum allowed number of output tokens "
        f"for {request.model}",
    )
    efforts = {None, *sdk.literals("anthropic/types/output_config_param.py")}
    require((body.get("output_config") or {}).get("effort") in efforts, "output_config.effort: Input is not a level")
    for place, tool in enumerate(body.get("tools", [])):
        check_names(tool, names_of("tool"), f"tools.{place}.custom.")
        require(tool["input_schema"]["type"] == "object", f"tools.{place}.custom.input_schema.type: must be 'object'")
    check_thinking(request)
    check_contents(request)
    check_turns(history(request))
    marked = [body, *body.get("tools", []), *blocks_of(body.get("system", [])), *blocks(request)]
    marked += [part for it in blocks(request) for part in blocks_of(it.get("content", []))]
    count = sum(bool(it.get("cache_control")) for it in marked)
    require(count <= 4, f"A maximum of 4 blocks with cache_control may be provided. Found {count}.")
    thinking.check_binding(request)


def check_thinking(request):
    model, given = request.model, thinking.settings(request)
    is_always_on = any(name in model for name in ALWAYS_THINKING)
    if is_always_on and version(model) >= (5, 1):
        choice = (request.body.get("tool_choice") or {}).get("type")
        require(choice not in ("any", "tool"), f'tool_choice: type "{choice}" is not supported for this model.')
    if not given:
        return
    is_supported = {
        "adaptive": version(model) >= (4, 6),
        "enabled": not (5, 0) <= version(model) < NEWEST,
        "disabled": not is_always_on,
        "between_tools": version(model) >= (5, 5),
    }
    require(is_supported.get(given["type"]), f'"thinking.type.{given["type"]}" is not supported for this model.')
    allowed = names_of(f"thinking_config_{given['type']}")
    if BINDING_BETA in betas(request) and given["type"] in ("adaptive", "enabled"):
        allowed = allowed | {"block_binding"}
    check_names(given, allowed, f"thinking.{given['type']}.")
    if given["type"] == "enabled":
        require(
            1024 <= given["budget_tokens"] < cap(request), "`budget_tokens` must be from 1024 to below `max_tokens`"
        )


def check_contents(request):
    for index, block in enumerate(blocks_of(request.body.get("system") or [])):
        check_block(request, block, f"system.{index}")
    for place, message in enumerate(history(request)):
        check_names(message, {"role", "content"}, f"messages.{place}.")
        require(message["role"] in ("user", "assistant", "system"), f'messages: Unexpected role "{message["role"]}"')
        require(message["content"], f"messages.{place}: all messages must have non-empty content")
        for index, block in enumerate(blocks_of(message["content"])):
            check_block(request, block, f"messages.{place}.content.{index}")


def check_block(request, block, path):
    require(block["type"] in BLOCKS, f"{path}: Input tag '{block['type']}' does not match any of the expected tags")
    check_names(block, names_of(f"{block['type']}_block"), f"{path}.{block['type']}.")
    if block["type"] == "text":
        require(block["text"], f"{path}: text content blocks must be non-empty")
        require(block["text"].strip(), f"{path}: text content blocks must contain non-whitespace text")
    elif block["type"] == "thinking":
        thinking.check_block(request, block, path)
    elif block["type"] == "tool_use":
        pattern = "^[a-zA-Z0-9_-]+$"
        require(re.fullmatch(pattern, block["id"]), f"{path}.tool_use.id: String should match pattern '{pattern}'")
        require(isinstance(block["input"], dict), f"{path}.tool_use.input: Input should be a valid dictionary")
        require(block["name"], f"{path}.tool_use.name: String should have at least 1 character")
    elif block["type"] == "tool_result":
        content = block.get("content")
        require(content or not block.get("is_error"), f"{path}: content cannot be empty if `is_error` is true")
        for index, part in enumerate(content if isinstance(content, list) else []):
            check_block(request, part, f"{path}.content.{index}")


def check_turns(messages):
    """Messages of one role in a row are one turn. Results open the turn after their calls."""
    require(messages and messages[0]["role"] == "user", 'messages: first message must use the "user" role')
    require(messages[-1]["role"] != "assistant", "The conversation must end with a user message.")
    waiting, used = [], set()
    unanswered = "`tool_use` ids were found without `tool_result` blocks immediately after: {}"
    for role, turn in groupby(messages, lambda message: message["role"]):
        content = [block for message in turn for block in blocks_of(message["content"])]
        for block in content:
            if block["type"] == "tool_result":
                found = block["tool_use_id"]
                require(found in waiting, f"unexpected `tool_use_id` found in `tool_result` blocks: {found}")
                waiting.remove(found)
            else:
                require(not waiting, unanswered.format(", ".join(waiting)))
        require(not waiting, unanswered.format(", ".join(waiting)))
        require(content[-1]["type"] != "thinking", "The final block in an assistant message cannot be `thinking`.")
        for made in (block["id"] for block in content if block["type"] == "tool_use"):
            require(role == "assistant" and made not in used, "`tool_use` ids must be unique, and the assistant's")
            waiting.append(made)
            used.add(made)


def receipt(request, reply, output):
    cached = {name: reply.usage.get(name, 0) for name in ("cache_creation_input_tokens", "cache_read_input_tokens")}
    usage = {
        "input_tokens": max(0, request.tokens - sum(cached.values())),
        **cached,
        "output_tokens": output,
        "output_tokens_details": {"thinking_tokens": reply.reasoning_tokens},
    }
    return merged(usage, reply.usage)


def render(request, reply, output):
    content = [thinking.new_block(request, reply)] if thinking.is_on(request) else []
    content += [{"type": "text", "text": reply.text}] if reply.text else []
    content += [{"type": "tool_use", "id": new_id("toolu_"), "name": name, "input": it} for name, it in reply.calls]
    finish = "refusal" if reply.refusal else reply.finish or ("tool_calls" if reply.calls else "stop")
    reason = STOP_REASONS.get(finish, finish)
    details = {"type": "refusal", "category": "cyber" if reply.refusal else None, "explanation": reply.refusal or None}
    ending = {"stop_reason": reason, "stop_sequence": None, "stop_details": details if reason == "refusal" else None}
    head = {"id": new_id("msg_"), "type": "message", "role": "assistant", "model": request.model}
    if BINDING_BETA in betas(request):
        head["input_transformations"] = [
            {"type": "thinking_dropped", "path": path, "reason": why} for path, why in thinking.read(request).dropped
        ]
    usage = receipt(request, reply, output)
    first_count = usage | {"output_tokens": 1, "output_tokens_details": None}
    opening, closing = ({"usage": it} if reply.receipt else {} for it in (first_count, usage))
    if not request.body.get("stream"):
        parsed = [it | {"input": object_in(it["input"]) or {}} if "input" in it else it for it in content]
        return head | {"content": parsed} | ending | closing
    events = [{"type": "message_start", "message": head | {"content": []} | dict.fromkeys(ending) | opening}]
    for index, block in enumerate(content):
        empty, deltas = split(block)
        events += [{"type": "content_block_start", "index": index, "content_block": empty}, {"type": "ping"}]
        events += [{"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas]
        events.append({"type": "content_block_stop", "index": index})
    return [*events, {"type": "message_delta", "delta": ending, **closing}, {"type": "message_stop"}]


def split(block):
    """A block as it starts, and the deltas that complete it."""
    if block["type"] == "text":
        return block | {"text": ""}, [{"type": "text_delta", "text": it} for it in pieces(block["text"])]
    if block["type"] == "tool_use":
        parts = ["", *pieces(block["input"], 7)]
        return block | {"input": {}}, [{"type": "input_json_delta", "partial_json": it} for it in parts]
    deltas = [{"type": "thinking_delta", "thinking": it} for it in pieces(block["thinking"])]
    signature = {"type": "signature_delta", "signature": block["signature"]}
    return block | {"thinking": "", "signature": ""}, [*deltas, signature]
