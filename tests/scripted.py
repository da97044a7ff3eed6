"""An OpenAI-compatible server on loopback that follows a script, and is as strict about requests as a real one."""

import json
import socket
import threading
import time
import uuid
from collections import defaultdict
from dataclasses import dataclass, field, replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

PARAMETERS = {"model", "messages", "tools", "stream", "stream_options", "max_tokens", "max_completion_tokens"}


@dataclass(frozen=True)
class Reply:
    text: str = ""
    calls: tuple = ()
    finish: str | None = None
    delay: float = 0
    status: int = 200
    headers: dict = field(default_factory=dict)
    body: object = None
    """Sent as it is, in place of a completion. A list is a stream of chunks."""
    receipt: bool = True
    drop: bool = False
    reasoning: str = ""

    def but(self, **changes):
        return replace(self, **changes)

    def __add__(self, other):
        return replace(self, calls=self.calls + other.calls)


def say(text="Done."):
    return Reply(text)


def call(tool, **arguments):
    return Reply(calls=((tool, json.dumps(arguments)),))


def raw_call(tool, arguments):
    return Reply(calls=((tool, arguments),))


def bash(command, **more):
    return call("bash", command=command, **more)


def write(path, content="x"):
    return call("write", path=path, content=content)


def spec(*checklist, text="The spec.", **more):
    return call("submit_spec", spec=text, checklist=list(checklist), **more)


def tick(item, *evidence, **more):
    return {"item": item, "done": True, "evidence": list(evidence), **more}


def met(*ticks, **more):
    return call("submit_verdict", **{"met": True, "reason": "All is there.", "checklist": list(ticks), **more})


def unmet(reason="Not yet.", **more):
    return call("submit_verdict", met=False, reason=reason, **more)


def question(text="Which one?", options=("First", "Second"), **more):
    return unmet(need_user=True, question=text, options=[{"label": it, "description": it} for it in options], **more)


def failure(status, message="It failed.", headers=None, **error):
    return Reply(status=status, headers=headers or {}, body={"error": {"message": message, **error}})


def forever(*replies):
    """A script that starts over when it ends."""
    count = iter(range(10**9))
    return lambda request: replies[next(count) % len(replies)]


@dataclass
class Request:
    path: str
    headers: dict
    body: dict
    at: float

    @property
    def messages(self):
        return self.body["messages"]

    @property
    def tools(self):
        return [tool["function"]["name"] for tool in self.body.get("tools", [])]

    @property
    def role(self):
        roles = {"submit_verdict": "judge", "submit_spec": "refiner"}
        return next((roles[name] for name in self.tools if name in roles), "worker" if self.tools else "summary")

    @property
    def text(self):
        return "\n".join(str(message.get("content") or "") for message in self.messages)

    @property
    def last(self):
        return self.messages[-1]["content"]

    @property
    def results(self):
        return [message["content"] for message in self.messages if message["role"] == "tool"]

    @property
    def cap(self):
        return self.body.get("max_tokens") or self.body.get("max_completion_tokens")

    @property
    def tokens(self):
        return len(json.dumps([self.body.get("tools"), self.messages], ensure_ascii=False).encode()) // 4


def violation_in(body):
    if unknown := body.keys() - PARAMETERS:
        return f"unknown parameters {unknown}"
    if body.get("tools") == [] or ("stream_options" in body and not body.get("stream")):
        return "empty tools, or stream_options without stream"
    waiting = []
    for place, message in enumerate(body["messages"]):
        role, calls = message["role"], message.get("tool_calls", [])
        if role == "tool":
            if message["tool_call_id"] not in waiting:
                return f"message {place} answers no call"
            waiting.remove(message["tool_call_id"])
        elif waiting:
            return f"calls {waiting} have no result"
        elif role == "system" and place:
            return "a system message is not first"
        elif not (message.get("content") or calls):
            return f"message {place} is empty"
        for made in calls:
            try:
                assert isinstance(json.loads(made["function"]["arguments"]), dict)
                assert made["id"] and made["id"] not in waiting and made["function"]["name"]
            except (ValueError, AssertionError):
                return f"message {place} has a malformed call"
            waiting.append(made["id"])
    if waiting or body["messages"][-1]["role"] == "assistant":
        return "the history does not end with a user's message or a result"
    return None


class Loopback:
    """A JSON server whose subclass gives `answer`."""

    def __init__(self):
        outer = self

        class Handler(BaseHTTPRequestHandler):
            protocol_version = "HTTP/1.1"

            def handle(self):
                self.connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                try:
                    super().handle()
                except ConnectionError:
                    return

            def do_POST(self):
                arrived, size = time.perf_counter(), int(self.headers.get("Content-Length", 0))
                if len(data := self.rfile.read(size)) == size:
                    headers = {name.lower(): value for name, value in self.headers.items()}
                    outer.answer(self, Request(self.path, headers, json.loads(data or "{}"), arrived))

            do_GET = do_POST

            def log_message(self, *_):
                pass

        class Server(ThreadingHTTPServer):
            request_queue_size = 256

        self.closed = threading.Event()
        self._server = Server(("127.0.0.1", 0), Handler)
        self.origin = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()

    def close(self):
        self.closed.set()
        self._server.shutdown()
        self._server.server_close()

    def send(self, handler, status, body, headers=None, drop=False):
        is_stream = isinstance(body, list)
        events = (f"data: {it if isinstance(it, str) else json.dumps(it)}\n\n" for it in body) if is_stream else ()
        data = ("".join(events) if is_stream else body if isinstance(body, str) else json.dumps(body)).encode()
        fields = {
            "Content-Type": "text/event-stream" if is_stream else "application/json",
            "Content-Length": len(data),
            **(headers or {}),
        }
        head = f"HTTP/1.1 {status} Scripted\r\n" + "".join(f"{name}: {it}\r\n" for name, it in fields.items())
        handler.wfile.write(f"{head}\r\n".encode() + (data[: len(data) * 2 // 3] if drop else data))
        handler.close_connection = drop


class ScriptedServer(Loopback):
    """Each role's script is a list of replies or a function of the request; a reply may be such a function too."""

    def __init__(self):
        super().__init__()
        self.url = f"{self.origin}/v1"
        self.scripts = {}
        self.defaults = {"worker": say(), "judge": met(), "refiner": spec(), "summary": say("Notes.")}
        self.requests = defaultdict(list)
        self.violations = []
        self.billed = []
        """Input tokens, output tokens, and whether a receipt was sent."""
        self.window = None
        self._lock = threading.Lock()

    def script(self, **scripts):
        self.scripts |= {role: it if callable(it) else list(it) for role, it in scripts.items()}

    def answer(self, handler, request):
        problem = violation_in(request.body) if request.path == "/v1/chat/completions" else f"path {request.path}"
        if problem:
            self.violations.append(problem)
            return self.send(handler, 400, {"error": {"message": problem}})
        if self.window and request.tokens > self.window:
            error = {"message": "the request exceeds the available context size", "n_ctx": self.window}
            return self.send(handler, 400, {"error": error | {"type": "exceed_context_size_error"}})
        with self._lock:
            self.requests[request.role].append(request)
            script = self.scripts.get(request.role, [])
            reply = script if callable(script) else script.pop(0) if script else self.defaults[request.role]
        while callable(reply):
            reply = reply(request)
        body = self.completion(request, reply) if reply.body is None else reply.body
        self.closed.wait(reply.delay)
        return self.send(handler, reply.status, body, reply.headers, reply.drop)

    def completion(self, request, reply):
        output = max(1, len(reply.text + "".join(arguments for _, arguments in reply.calls)) // 4)
        if request.cap and output > request.cap:
            output, reply = request.cap, reply.but(text=reply.text[: request.cap * 4], finish="length")
        self.billed.append((request.tokens, output, reply.receipt and not reply.drop))
        usage = {"prompt_tokens": request.tokens, "completion_tokens": output, "total_tokens": request.tokens + output}
        calls = [
            {
                "index": n,
                "id": f"call_{uuid.uuid4().hex[:24]}",
                "type": "function",
                "function": {"name": name, "arguments": it},
            }
            for n, (name, it) in enumerate(reply.calls)
        ]
        finish = reply.finish or ("tool_calls" if calls else "stop")
        head = {"id": f"chatcmpl-{uuid.uuid4().hex}", "created": 1, "model": request.body["model"]}
        thought = {"reasoning_content": reply.reasoning} if reply.reasoning else {}
        if not request.body.get("stream"):
            message = {
                "role": "assistant",
                "content": reply.text,
                **thought,
                **({"tool_calls": calls} if calls else {}),
            }
            choices = [{"index": 0, "message": message, "finish_reason": finish}]
            return (
                head | {"object": "chat.completion", "choices": choices} | ({"usage": usage} if reply.receipt else {})
            )
        middle = len(reply.text) // 2
        deltas = [{"role": "assistant", "content": reply.text[:middle], **thought}, {"content": reply.text[middle:]}]
        for made in calls:
            name, arguments = made["function"].values()
            deltas.append({"tool_calls": [made | {"function": {"name": name, "arguments": arguments[:7]}}]})
            deltas.append({"tool_calls": [{"index": made["index"], "function": {"arguments": arguments[7:]}}]})
        choices = [
            *({"delta": delta, "finish_reason": None} for delta in deltas),
            {"delta": {}, "finish_reason": finish},
        ]
        chunks = [{"choices": [{"index": 0, **choice}]} for choice in choices]
        if reply.receipt and request.body.get("stream_options", {}).get("include_usage"):
            chunks.append({"choices": [], "usage": usage})
        return [*(head | {"object": "chat.completion.chunk"} | chunk for chunk in chunks), "[DONE]"]
