"""The providers' documented errors in the shapes that they send, and what should be done about each.

A reply whose body is a list answers a streamed request. Where a provider documents a status or a code but no text,
the message is a paraphrase. Stated waits are shortened.
"""

import json
from typing import NamedTuple

from tests.scripted import Reply, failure


class Error(NamedTuple):
    provider: str
    name: str
    api: str
    reply: Reply
    expected: str
    """One of: retry, stop, shrink (the context overflowed), lower cap (the reply's cap is too large)."""
    shown: str


SOON = {"retry-after": "1"}
RESPONSE = {"id": "resp_1", "object": "response", "created_at": 1, "model": "scripted", "output": [], "usage": None}
CREATED = {"type": "response.created", "sequence_number": 0, "response": RESPONSE | {"status": "in_progress"}}
MESSAGE = {"id": "msg_1", "type": "message", "role": "assistant", "model": "scripted", "content": []}
STARTED = {"type": "message_start", "message": MESSAGE | {"usage": {"input_tokens": 9, "output_tokens": 1}}}
CHUNK = {"id": "chatcmpl-1", "object": "chat.completion.chunk", "created": 1, "model": "scripted"}
BEGUN = CHUNK | {"choices": [{"index": 0, "delta": {"role": "assistant", "content": "Let me"}, "finish_reason": None}]}


def openai(status, message, code=None, kind="invalid_request_error", param=None, headers=None, **more):
    return failure(status, message, headers, type=kind, param=param, code=code, **more)


def error_event(code, message):
    """As the SDK types it."""
    return Reply(
        body=[CREATED, {"type": "error", "sequence_number": 1, "code": code, "message": message, "param": None}]
    )


def nested_error_event(code, message, kind):
    """As the service has been seen to send it."""
    error = {"type": kind, "code": code, "message": message, "param": None}
    return Reply(body=[CREATED, {"type": "error", "sequence_number": 1, "error": error}])


def failed(code, message, **more):
    """A Responses stream that fails after its 200."""
    response = RESPONSE | {"status": "failed", "error": {"code": code, "message": message, **more}}
    return Reply(body=[CREATED, {"type": "response.failed", "sequence_number": 1, "response": response}])


def failed_whole(code, message):
    return Reply(body=failed(code, message).body[-1]["response"])


def anthropic(status, kind, message, error_code=None, headers=None):
    error = {"type": kind, "message": message, **({"details": {"error_code": error_code}} if error_code else {})}
    return Reply(status=status, headers=headers or {}, body={"type": "error", "error": error, "request_id": "req_1"})


def anthropic_event(kind, message):
    return Reply(body=[STARTED, {"type": "ping"}, {"type": "error", "error": {"type": kind, "message": message}}])


def router(status, message, headers=None, **metadata):
    return failure(status, message, headers, code=status, **({"metadata": metadata} if metadata else {}))


def upstream(status, raw):
    text = raw if isinstance(raw, str) else json.dumps(raw)
    return router(status, "Provider returned error", raw=text, provider_name="Upstream")


def ending(finish, **more):
    return Reply(
        body=[
            BEGUN,
            CHUNK | {"choices": [{"index": 0, "delta": {"content": ""}, "finish_reason": finish}], **more},
            "[DONE]",
        ]
    )


def in_stream(reply):
    return Reply(body=[BEGUN, reply.body])


def gemini(status, name, message):
    """Its OpenAI-compatible endpoint wraps the error in an array."""
    return Reply(status=status, body=json.dumps([{"error": {"code": status, "message": message, "status": name}}]))


def flat(status, message, kind, code):
    return Reply(status=status, body={"object": "error", "message": message, "type": kind, "param": None, "code": code})


def plain(status, message, **more):
    return Reply(status=status, body={**more, "error": message})


QUOTA = "You exceeded your current quota, please check your plan and billing details."
NO_CREDIT = "You have no credits remaining. Add credits to continue using the API."
WINDOW = "Your input exceeds the context window of this model. Please adjust your input and try again."
SERVER = "The server had an error while processing your request."
TOO_LONG = "prompt is too long: 210000 tokens > 200000 maximum"
XAI_SPENT = "Your team has either used all available credits or reached its monthly spending limit."
BAD_CALL = openai(
    400, "Failed to call a function. Please adjust your prompt.", "tool_use_failed", failed_generation="<function=bash>"
)

# fmt: off
OPENAI_STATUSES = [
    ("wrong key", openai(401, "Incorrect API key provided.", "invalid_api_key"), "stop", "Incorrect API key"),
    ("no organization", openai(401, "You must be a member of an organization to use the API."), "stop", "member of an organization"),
    ("address not allowed", openai(401, "IP not authorized."), "stop", "IP not authorized"),
    ("region", openai(403, "Country, region, or territory not supported"), "stop", "territory not supported"),
    ("unknown model", openai(404, "The model `scripted` does not exist or you do not have access to it.", "model_not_found"), "stop", "does not exist"),
    ("tier not allowed", openai(400, "Invalid service_tier argument: The requested service tier is not allowed for this project.", param="service_tier"), "stop", "service tier is not allowed"),
    ("rate limit", openai(429, "Rate limit reached for requests. Please try again in 20ms.", "rate_limit_exceeded", "requests"), "retry", "Rate limit reached"),
    ("slow down", openai(429, "Your request rate grew too quickly.", "slow_down", "rate_limit_error", headers=SOON), "retry", "too quickly"),
    ("over a minute's tokens", openai(429, "Request too large for scripted on tokens per min (TPM): Limit 30000, Requested 40000. The input or output tokens must be reduced in order to run successfully.", "rate_limit_exceeded", "tokens"), "shrink", "Request too large"),
    ("quota", openai(429, QUOTA, "insufficient_quota", "insufficient_quota"), "stop", "exceeded your current quota"),
    ("no credit", openai(429, NO_CREDIT, "credit_balance_exhausted", "insufficient_quota"), "stop", "no credits remaining"),
    ("organization's spend limit", openai(429, "Your organization reached its spend limit.", "organization_spend_limit_exceeded", "insufficient_quota"), "stop", "spend limit"),
    ("project's spend limit", openai(429, "Your project reached its spend limit.", "project_spend_limit_exceeded", "insufficient_quota"), "stop", "spend limit"),
    ("usage limit", openai(429, "Your organization reached its usage limit.", "organization_usage_limit_exceeded", "insufficient_quota"), "stop", "usage limit"),
    ("server error", openai(500, SERVER, kind="server_error"), "retry", "had an error"),
    ("overloaded", openai(503, "The model is overloaded.", "server_is_overloaded", "service_unavailable_error"), "retry", "overloaded"),
]

ERRORS = [
    *(Error("openai", name, api, *rest) for api in ("chat", "responses") for name, *rest in OPENAI_STATUSES),
    Error("openai", "overflow", "chat", openai(400, "This model's maximum context length is 128000 tokens. However, your messages resulted in 204308 tokens. Please reduce the length of the messages.", "context_length_exceeded", param="messages"), "shrink", "maximum context length"),
    Error("openai", "cap too large", "chat", openai(400, "max_tokens is too large: 32768. This model supports at most 4096 completion tokens, whereas you provided 32768.", param="max_tokens"), "lower cap", "at most 4096"),
    Error("openai", "server error in a stream", "chat", in_stream(openai(500, SERVER, kind="server_error")), "retry", "had an error"),
    Error("openai", "overflow", "responses", openai(400, WINDOW, "context_length_exceeded", param="input"), "shrink", "context window"),
    Error("openai", "event: server error", "responses", error_event("server_error", SERVER), "retry", "had an error"),
    Error("openai", "event: rate limit", "responses", error_event("rate_limit_exceeded", "Rate limit reached."), "retry", "Rate limit reached"),
    Error("openai", "event: invalid prompt", "responses", error_event("invalid_prompt", "Invalid prompt: it was flagged."), "stop", "flagged"),
    Error("openai", "nested event: no credit", "responses", nested_error_event("credit_balance_exhausted", NO_CREDIT, "insufficient_quota"), "stop", "no credits remaining"),
    Error("openai", "nested event: overflow", "responses", nested_error_event("context_length_exceeded", WINDOW, "invalid_request_error"), "shrink", "context window"),
    Error("openai", "nested event: too many requests", "responses", nested_error_event("too_many_requests", "Too Many Requests", "too_many_requests"), "retry", "Too Many Requests"),
    Error("openai", "failed: server error", "responses", failed("server_error", SERVER), "retry", "had an error"),
    Error("openai", "failed: rate limit", "responses", failed("rate_limit_exceeded", "Rate limit reached."), "retry", "Rate limit reached"),
    Error("openai", "failed: invalid prompt", "responses", failed("invalid_prompt", "Invalid prompt: it was flagged."), "stop", "flagged"),
    Error("openai", "failed: data residency", "responses", failed("data_residency_mismatch", "The project belongs to another region."), "stop", "another region"),
    Error("openai", "failed: biology policy", "responses", failed("bio_policy", "This was flagged for biological risk."), "stop", "biological risk"),
    Error("openai", "failed: misalignment", "responses", failed("misalignment_policy_violation", "The request was blocked.", misalignment={"error_type": "potentially_unintended_destructive_activity", "detailed_explanation": "It would delete data."}), "stop", "was blocked"),
    Error("openai", "failed, not streamed: server error", "responses", failed_whole("server_error", SERVER), "retry", "had an error"),
    Error("openai", "failed, not streamed: invalid prompt", "responses", failed_whole("invalid_prompt", "Invalid prompt: it was flagged."), "stop", "flagged"),

    Error("azure", "wrong key", "responses", failure(401, "Access denied due to invalid subscription key.", code="401"), "stop", "Access denied"),
    Error("azure", "no deployment", "responses", failure(404, "The API deployment for this resource does not exist.", code="DeploymentNotFound"), "stop", "deployment"),
    Error("azure", "content filter", "chat", openai(400, "The response was filtered due to the prompt triggering Azure OpenAI's content management policy.", "content_filter", None, "prompt", innererror={"code": "ResponsibleAIPolicyViolation"}), "stop", "content management policy"),
    Error("azure", "rate limit", "responses", failure(429, "Rate limit is exceeded.", SOON, code="429"), "retry", "Rate limit"),
    Error("azure", "failed: token rate limit", "responses", failed("rate_limit_exceeded", "Requests to the Responses Operation have exceeded token rate limit."), "retry", "token rate limit"),

    Error("anthropic", "invalid request", "messages", anthropic(400, "invalid_request_error", "messages: at least 1 message is required"), "stop", "at least 1 message"),
    Error("anthropic", "no credit", "messages", anthropic(400, "invalid_request_error", "Your credit balance is too low to access the Anthropic API."), "stop", "credit balance"),
    Error("anthropic", "own spend limit", "messages", anthropic(400, "invalid_request_error", "You have reached your specified API usage limits."), "stop", "usage limits"),
    Error("anthropic", "organization on hold", "messages", anthropic(400, "invalid_request_error", "This organization has been disabled.", "organization_on_hold"), "stop", "disabled"),
    Error("anthropic", "overflow", "messages", anthropic(400, "invalid_request_error", TOO_LONG), "shrink", "too long"),
    Error("anthropic", "cap too large", "messages", anthropic(400, "invalid_request_error", "max_tokens: 128000 > 4096, which is the maximum allowed number of output tokens for scripted"), "lower cap", "maximum allowed"),
    Error("anthropic", "cap passes the window", "messages", anthropic(400, "invalid_request_error", "input length and `max_tokens` exceed context limit: 3653 + 32768 > 32000, decrease input length or `max_tokens` and try again"), "lower cap", "context limit"),
    Error("anthropic", "wrong key", "messages", anthropic(401, "authentication_error", "invalid x-api-key"), "stop", "invalid x-api-key"),
    Error("anthropic", "billing", "messages", anthropic(402, "billing_error", "There is a problem with your payment."), "stop", "payment"),
    Error("anthropic", "permission", "messages", anthropic(403, "permission_error", "Your API key does not have permission."), "stop", "permission"),
    Error("anthropic", "unknown model", "messages", anthropic(404, "not_found_error", "model: scripted"), "stop", "model: scripted"),
    Error("anthropic", "too many bytes", "messages", anthropic(413, "request_too_large", "Request exceeds the maximum size"), "shrink", "maximum size"),
    Error("anthropic", "rate limit", "messages", anthropic(429, "rate_limit_error", "This request would exceed your organization's rate limit.", headers=SOON), "retry", "rate limit"),
    Error("anthropic", "ramp limit", "messages", anthropic(429, "rate_limit_error", "This request would exceed a ramp limit.", "ramp_limit_exceeded", SOON), "retry", "ramp limit"),
    Error("anthropic", "tier's spend limit", "messages", anthropic(429, "rate_limit_error", "You have reached your API usage limits: your organization has crossed its monthly API usage threshold.", "enforced_spend_limit_reached"), "stop", "usage limits"),
    Error("anthropic", "contract's spend limit", "messages", anthropic(429, "rate_limit_error", "Your organization has reached the limit of its contract.", "contract_spend_limit_reached"), "stop", "its contract"),
    Error("anthropic", "server error", "messages", anthropic(500, "api_error", "Internal server error"), "retry", "Internal server error"),
    Error("anthropic", "timeout", "messages", anthropic(504, "timeout_error", "Request timed out"), "retry", "timed out"),
    Error("anthropic", "overloaded", "messages", anthropic(529, "overloaded_error", "Overloaded"), "retry", "Overloaded"),
    Error("anthropic", "event: overloaded", "messages", anthropic_event("overloaded_error", "Overloaded"), "retry", "Overloaded"),
    Error("anthropic", "event: server error", "messages", anthropic_event("api_error", "Internal server error"), "retry", "Internal server error"),
    Error("anthropic", "event: rate limit", "messages", anthropic_event("rate_limit_error", "Rate limited"), "retry", "Rate limited"),
    Error("anthropic", "event: invalid request", "messages", anthropic_event("invalid_request_error", "Output blocked by content filtering policy"), "stop", "content filtering"),

    Error("openrouter", "wrong key", "chat", router(401, "Invalid credentials"), "stop", "Invalid credentials"),
    Error("openrouter", "no credit", "chat", router(402, "Insufficient credits.", limit_source="openrouter_credits"), "stop", "Insufficient credits"),
    Error("openrouter", "cap costs too much", "chat", router(402, "This request requires more credits, or fewer max_tokens. You requested up to 65536 tokens, but can only afford 4096."), "lower cap", "can only afford"),
    Error("openrouter", "credit held by other requests", "chat", router(402, "This request would exceed your available credits given your current in-flight requests. Retry after in-flight requests settle, or add credits.", SOON, reason="in_flight_budget_exhausted", limit_source="openrouter_in_flight_budget"), "retry", "in-flight"),
    Error("openrouter", "moderation", "chat", router(403, "Your input was flagged.", reasons=["violence"], flagged_input="Go"), "stop", "flagged"),
    Error("openrouter", "timeout", "chat", router(408, "Your request timed out"), "retry", "timed out"),
    Error("openrouter", "model down", "chat", router(502, "The model is down"), "retry", "is down"),
    Error("openrouter", "no provider", "chat", router(503, "No provider meets your routing requirements"), "retry", "routing requirements"),
    Error("openrouter", "upstream rate limit", "chat", upstream(429, "scripted is temporarily rate-limited upstream. Please retry shortly."), "retry", "rate-limited upstream"),
    Error("openrouter", "upstream refusal", "chat", upstream(400, anthropic(400, "invalid_request_error", "tools: Tool names must be unique.").body), "stop", "must be unique"),
    Error("openrouter", "upstream overflow", "chat", upstream(400, anthropic(400, "invalid_request_error", TOO_LONG).body), "shrink", "too long"),
    Error("openrouter", "in a 200: model down", "chat", upstream(502, "The upstream closed the connection").but(status=200), "retry", "closed the connection"),
    Error("openrouter", "in a 200: refusal", "chat", upstream(400, "The schema is not supported").but(status=200), "stop", "not supported"),
    Error("openrouter", "in a stream: string code", "chat", ending("error", error={"code": "server_error", "message": "Provider disconnected unexpectedly"}), "retry", "disconnected"),
    Error("openrouter", "in a stream: number code", "chat", ending("error", error={"code": 502, "message": "Provider disconnected unexpectedly"}), "retry", "disconnected"),
    Error("openrouter", "in a stream: invalid prompt", "chat", ending("error", error={"code": "invalid_prompt", "message": "A message is invalid"}), "stop", "is invalid"),

    Error("gemini", "overflow", "chat", gemini(400, "INVALID_ARGUMENT", "The input token count (1200000) exceeds the maximum number of tokens allowed (1048576)."), "shrink", "input token count"),
    Error("gemini", "no credit", "chat", gemini(402, "RESOURCE_EXHAUSTED", "Your prepayment credits are depleted."), "stop", "credits are depleted"),
    Error("gemini", "no credit, as a 429", "chat", gemini(429, "RESOURCE_EXHAUSTED", "Your prepayment credits are depleted."), "stop", "credits are depleted"),
    Error("gemini", "exhausted", "chat", gemini(429, "RESOURCE_EXHAUSTED", "Resource has been exhausted (e.g. check quota)."), "retry", "exhausted"),
    Error("gemini", "rate limit worded as a quota", "chat", gemini(429, "RESOURCE_EXHAUSTED", f"{QUOTA}\nPlease retry in 0.5s."), "retry", "current quota"),
    Error("gemini", "overloaded", "chat", gemini(503, "UNAVAILABLE", "The model is overloaded. Please try again later."), "retry", "overloaded"),

    Error("mistral", "overflow", "chat", flat(400, "Prompt contains 160907 tokens and 0 draft tokens, too large for model with 131072 maximum context length", "invalid_request_invalid_args", "3051"), "shrink", "too large for model"),
    Error("mistral", "invalid argument", "chat", flat(400, "Expected at most one leading ThinkChunk, got 2", "invalid_request_invalid_args", "3051"), "stop", "ThinkChunk"),
    Error("mistral", "rate limit", "chat", flat(429, "Rate limit exceeded", "rate_limited", "1300"), "retry", "Rate limit exceeded"),
    Error("mistral", "no capacity", "chat", flat(429, "Service tier capacity exceeded for this model.", "invalid_request_error", None), "retry", "capacity exceeded"),

    Error("groq", "malformed call", "chat", BAD_CALL, "retry", "Failed to call a function"),
    Error("groq", "malformed call in a stream", "chat", in_stream(BAD_CALL), "retry", "Failed to call a function"),
    Error("groq", "cap too large", "chat", openai(400, "`max_tokens` must be less than or equal to `4096`, the maximum value for `max_tokens` is less than the `context_window` for this model", param="max_tokens"), "lower cap", "less than or equal"),
    Error("groq", "over a minute's tokens", "chat", openai(413, "Request too large for model `scripted` on tokens per minute (TPM): Limit 6000, Requested 7400, please reduce your message size and try again.", "rate_limit_exceeded", "tokens"), "shrink", "Request too large"),
    Error("groq", "rate limit", "chat", openai(429, "Rate limit reached for model `scripted`: Limit 500000, Used 500370, Requested 252. Please try again in 0.5s.", "rate_limit_exceeded", "tokens"), "retry", "Rate limit reached"),
    Error("groq", "no flex capacity", "chat", failure(498, "Flex tier capacity exceeded"), "retry", "capacity exceeded"),

    Error("deepseek", "cap too large", "chat", openai(400, "Invalid max_tokens value, the valid range of max_tokens is [1, 4096]", "invalid_request_error"), "lower cap", "valid range"),
    Error("deepseek", "wrong key", "chat", failure(401, "Authentication Fails"), "stop", "Authentication Fails"),
    Error("deepseek", "no credit", "chat", failure(402, "Insufficient Balance"), "stop", "Insufficient Balance"),
    Error("deepseek", "invalid parameters", "chat", failure(422, "Invalid Parameters"), "stop", "Invalid Parameters"),
    Error("deepseek", "rate limit", "chat", failure(429, "Rate Limit Reached"), "retry", "Rate Limit"),
    Error("deepseek", "overloaded", "chat", failure(503, "Server Overloaded"), "retry", "Overloaded"),
    Error("deepseek", "out of resources mid-reply", "chat", ending("insufficient_system_resource"), "retry", "insufficient_system_resource"),

    Error("xai", "overflow", "chat", plain(400, "This model's maximum prompt length is 131072 but the request contains 136973 tokens.", code="invalid-argument"), "shrink", "maximum prompt length"),
    Error("xai", "no credit", "chat", plain(403, XAI_SPENT, code="permission-denied"), "stop", "spending limit"),
    Error("xai", "no credit, as a 429", "chat", plain(429, XAI_SPENT, code="resource-exhausted"), "stop", "spending limit"),

    Error("together", "spend limit", "chat", failure(402, "The account has reached its monthly spending limit."), "stop", "spending limit"),
    Error("together", "overflow", "chat", failure(403, "Input validation error: `inputs` tokens + `max_new_tokens` must be <= 32768. Given: 40000 `inputs` tokens and 1024 `max_new_tokens`"), "shrink", "max_new_tokens"),
    Error("together", "cap passes the window", "chat", failure(400, "Input validation error: `inputs` tokens + `max_new_tokens` must be <= 8192. Given: 1200 `inputs` tokens and 16384 `max_new_tokens`"), "lower cap", "max_new_tokens"),
    Error("together", "rate limit", "chat", failure(429, "Too many requests"), "retry", "Too many requests"),
    Error("together", "overloaded", "chat", failure(503, "Engine overloaded"), "retry", "overloaded"),

    Error("ollama", "unknown model", "chat", plain(404, "model 'scripted' not found"), "stop", "not found"),
    Error("ollama", "malformed call", "chat", plain(500, "error parsing tool call: raw='{', err=unexpected end of JSON input"), "retry", "parsing tool call"),
    Error("ollama", "queue full", "chat", plain(503, "server busy, please try again.  maximum pending requests exceeded"), "retry", "server busy"),

    Error("llama.cpp", "overflow", "chat", failure(400, "the request exceeds the available context size", code=400, type="exceed_context_size_error", n_ctx=32768), "shrink", "context size"),
    Error("llama.cpp", "loading", "chat", failure(503, "Loading model", code=503, type="unavailable_error"), "retry", "Loading model"),

    Error("vllm", "overflow", "chat", flat(400, "This model's maximum context length is 32768 tokens. However, you requested 40512 tokens (40000 in the messages, 512 in the completion). Please reduce the length of the messages or completion.", "BadRequestError", 400), "shrink", "maximum context length"),
    Error("vllm", "cap passes the window", "chat", openai(400, "'max_tokens' or 'max_completion_tokens' is too large: 16000. This model's maximum context length is 16384 tokens and your request has 602 input tokens (16000 > 16384 - 602).", 400, "BadRequestError"), "lower cap", "is too large"),
]

BLIND, FEWER = ("no pictures", "cannot see pictures"), ("fewer pictures", "takes fewer at once")
REFUSED_PICTURES = [
    Error("openai", "text only", "chat", openai(400, "Invalid content type. image_url is only supported by certain models.", param="messages.[1].content.[1].type"), *BLIND),
    Error("anthropic", "text only", "messages", anthropic(400, "invalid_request_error", "'claude-3-5-haiku-20241022' does not support image input."), *BLIND),
    Error("openrouter", "text only", "chat", router(404, "No endpoints found that support image input"), *BLIND),
    Error("openrouter", "text only", "responses", router(404, "No endpoints found that support image input"), *BLIND),
    Error("openrouter", "text only upstream", "chat", upstream(400, {"error": {"message": "Invalid content type. image_url is only supported by certain models."}}), *BLIND),
    Error("deepseek", "text only", "chat", openai(400, "Failed to deserialize the JSON body into the target type: messages[11]: unknown variant `image_url`, expected `text` at line 1 column 53929", "invalid_request_error"), *BLIND),
    Error("groq", "text only", "chat", openai(400, "message[4].content must be a string"), *BLIND),
    Error("groq", "too many", "chat", openai(400, "Too many images provided.  This model supports up to 1 images"), *FEWER),
    Error("ollama", "no vision weights", "chat", plain(500, "Failed to create new sequence: failed to process inputs: this model is missing data required for image input"), *BLIND),
    Error("ollama", "text only", "chat", openai(400, "Multimodal data provided, but model does not support multimodal requests.", 400), *BLIND),
    Error("ollama", "text only", "messages", anthropic(400, "invalid_request_error", "this model does not support image input"), *BLIND),
    Error("llama.cpp", "no projector", "chat", failure(500, "image input is not supported - hint: if this is unexpected, you may need to provide the mmproj", code=500, type="server_error"), *BLIND),
    Error("vllm", "text only", "chat", flat(400, "facebook/opt-125m is not a multimodal model None", "BadRequestError", 400), *BLIND),
    Error("vllm", "switched off", "chat", openai(400, "At most 0 image(s) may be provided in one prompt.", 400, "BadRequestError"), *BLIND),
    Error("vllm", "too many", "chat", openai(400, "At most 1 image(s) may be provided in one prompt.", 400, "BadRequestError"), *FEWER),
]
# fmt: on
