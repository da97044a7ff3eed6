"""Chat Completions, as the strictest of the servers that speak it."""

from tests.wires.common import (
    Rejection,
    check_pictures,
    merged,
    new_id,
    object_in,
    openai_error,
    require,
    size_in_tokens,
    text_of,
)
from tests.wires.pictures import blocks_in

PARAMETERS = {
    *("model", "messages", "tools", "stream", "stream_options", "max_tokens", "max_completion_tokens"),
    *("reasoning_effort", "service_tier", "store", "cache_control"),
}
CARRIED = ("reasoning_content", "reasoning_details", "extra_content")
MAY_FOLLOW = {
    "system": {None},
    "user": {None, "system", "assistant"},
    "assistant": {"user", "tool"},
    "tool": {"assistant", "tool"},
}

error = openai_error


def overflow(request, window):
    return Rejection("the request exceeds the available context size", type="exceed_context_size_error", n_ctx=window)


def history(request):
    return request.body["messages"]


def tools(request):
    return [tool["function"]["name"] for tool in request.body.get("tools", [])]


def texts(request):
    return [text_of(message.get("content")) for message in history(request)]


def results(request):
    return [text_of(message["content"]) for message in history(request) if message["role"] == "tool"]


def cap(request):
    return request.body.get("max_tokens") or request.body.get("max_completion_tokens")


def tokens(request):
    hidden = sum(hidden_tokens(request, message) for message in history(request)) if request.issued else 0
    return size_in_tokens(request.body.get("tools"), history(request)) + hidden


def carried(message):
    """The fields that a server put on its message and on the message's calls."""
    on_calls = {
        ("call", it["id"]): it["extra_content"] for it in message.get("tool_calls", []) if "extra_content" in it
    }
    return {name: message[name] for name in CARRIED if name in message} | on_calls


def identity(message):
    """A message is known by its first call. Its text is a weaker mark, which several replies may share."""
    calls = message.get("tool_calls")
    return ("call", calls[0]["id"]) if calls else ("text", text_of(message.get("content")))


def hidden_tokens(request, message):
    if not (sent := carried(message)):
        return 0
    return max((count for _, fields, count in request.issued.get(identity(message), []) if fields == sent), default=0)


def check(request, extra_parameters):
    check_body(request.body, extra_parameters)
    for place, message in enumerate(history(request)):
        if message["role"] == "assistant":
            check_carried(request, place, message)


def check_carried(request, place, message):
    sent = carried(message)
    if origins := request.issued.get(identity(message)):
        allowed = [fields if model == request.model else {} for model, fields, _ in origins]
    elif sent and request.issued:
        replies = [it for key, group in list(request.issued.items()) if isinstance(key, tuple) for it in group]
        allowed = [fields for model, fields, _ in replies if model == request.model]
    else:
        return
    require(sent in allowed, f"message {place} must carry what {request.model} put on it, and no more: it has {sent}")


def check_body(body, extra_parameters=frozenset()):
    unknown = body.keys() - PARAMETERS - set(extra_parameters)
    require(not unknown, f"Unrecognized request argument supplied: {', '.join(sorted(unknown))}")
    require(body.get("tools") != [], "Invalid 'tools': empty array.", param="tools", code="empty_array")
    require(body.get("stream") or "stream_options" not in body, "'stream_options' is only allowed with 'stream'.")
    check_pictures(body["messages"], "image_url")
    others = [message for message in body["messages"] if message["role"] != "user"]
    require(not blocks_in(others), "Image URLs are only allowed for messages with role 'user'.")
    waiting, previous = [], None
    for place, message in enumerate(body["messages"]):
        role, calls = message["role"].replace("developer", "system"), message.get("tool_calls", [])
        if role == "tool":
            require(message["tool_call_id"] in waiting, f"message {place} answers no call")
            waiting.remove(message["tool_call_id"])
        else:
            require(not waiting, f"calls {waiting} have no result")
            require(message.get("content") or calls, f"message {place} is empty")
        require(previous in MAY_FOLLOW[role], f"Unexpected role '{role}' after role '{previous}' (message {place})")
        for made in calls:
            is_named = made["id"] and made["id"] not in waiting and made["function"]["name"]
            is_whole = object_in(made["function"]["arguments"]) is not None
            require(is_named and is_whole, f"message {place} has a malformed call")
            waiting.append(made["id"])
        previous = role
    require(not waiting, f"calls {waiting} have no result")
    require(previous in ("user", "tool"), "the history does not end with a user's message or a result")


def render(request, reply, output):
    calls = [
        {"index": n, "id": new_id("call_"), "type": "function", "function": {"name": name, "arguments": it}}
        for n, (name, it) in enumerate(reply.calls)
    ]
    extras = ({"reasoning_content": reply.reasoning} if reply.reasoning else {}) | reply.extras
    if calls and "extra_content" in extras:
        calls[0]["extra_content"] = extras.pop("extra_content")
    if reply.refusal:
        extras["refusal"] = reply.refusal
    content = reply.text or (None if reply.refusal else "")
    message = {"role": "assistant", "content": content, **extras, **({"tool_calls": calls} if calls else {})}
    origin = (request.model, carried(message), reply.reasoning_tokens)
    request.issued.setdefault(identity(message), []).append(origin)

    usage = {"prompt_tokens": request.tokens, "completion_tokens": output, "total_tokens": request.tokens + output}
    if reply.reasoning_tokens:
        usage["completion_tokens_details"] = {"reasoning_tokens": reply.reasoning_tokens}
    receipt = {"usage": merged(usage, reply.usage)} if reply.receipt else {}
    finish = reply.finish or ("tool_calls" if calls else "stop")
    head = {"id": new_id("chatcmpl-"), "created": 1, "model": request.model}
    if not request.body.get("stream"):
        choices = [{"index": 0, "message": message, "finish_reason": finish}]
        return head | {"object": "chat.completion", "choices": choices} | receipt
    choices = [{"delta": it, "finish_reason": None} for it in deltas(reply.text, extras, calls)]
    chunks = [{"choices": [{"index": 0, **it}]} for it in [*choices, {"delta": {}, "finish_reason": finish}]]
    if receipt and request.body.get("stream_options", {}).get("include_usage"):
        chunks.append({"choices": [], **receipt})
    return [*(head | {"object": "chat.completion.chunk"} | chunk for chunk in chunks), "[DONE]"]


def deltas(text, extras, calls):
    middle = len(text) // 2
    yield {"role": "assistant", "content": text[:middle], **extras}
    yield {"content": text[middle:]}
    for made in calls:
        name, arguments = made["function"].values()
        yield {"tool_calls": [made | {"function": {"name": name, "arguments": arguments[:7]}}]}
        yield {"tool_calls": [{"index": made["index"], "function": {"arguments": arguments[7:]}}]}
