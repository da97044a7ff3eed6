"""W(R): a goal of R turns, each of five shell calls that print 2,000 different bytes. The judge says met at turn R."""

import json
import os
import time
import uuid
from statistics import median

from tests.scripted import Loopback, ScriptedServer, call, say, spec, tick

OBJECTIVE = "Print every block of the survey, and report when all of them are done."
SPEC, ITEM = "Every block has been printed once.", "No block of the survey is missing"
CALLS_A_TURN, OUTPUT_BYTES = 5, 2000
SHELL_TOOLS = ("bash", "execute", "terminal")


class Workload(Loopback):
    """Plays every role for every contestant, and keeps figures instead of requests."""

    def __init__(self, turns, check_requests=False):
        super().__init__()
        self.url, self.turns = f"{self.origin}/v1", turns
        self.steps = self.verdicts = 0
        self.billed_bytes, self.first_request_bytes, self.first_request_at = 0, None, None
        self.gaps, self.starved = [], []
        self.billed = []
        self._check_requests = check_requests
        self._previous, self._replied_at = {}, None

    completion = ScriptedServer.completion

    def answer(self, handler, request):
        role = self._role(request)
        self.first_request_at = self.first_request_at or request.at
        if role != "refiner" and self._replied_at:
            self.gaps.append(request.at - self._replied_at)
        self._bill(role, request, int(request.headers["content-length"]))
        body = self.completion(request, getattr(self, f"_{role}")(request))
        if role != "refiner":
            self._replied_at = time.perf_counter()
        self.send(handler, 200, body)

    def _role(self, request):
        if "GraderResponse" in request.tools or (not request.tools and '"score"' in request.text.replace("\\", "")):
            return "judge"
        return request.role

    def _bill(self, role, request, size):
        """As a provider with a prompt cache charges: a tenth for the prefix that the role's last request had too."""
        parts = [json.dumps(part).encode() for part in [request.body.get("tools"), *request.messages]]
        shared = 0
        for part, earlier in zip(parts, self._previous.get(role, []), strict=False):
            shared += len(part) if part == earlier else len(os.path.commonprefix([part, earlier]))  # noqa: RUF071
            if part != earlier:
                break
        self._previous[role] = parts
        self.billed_bytes += sum(map(len, parts)) - 0.9 * shared
        if role == "worker":
            self.first_request_bytes = self.first_request_bytes or size

    def _worker(self, request):
        turn, step = divmod(self.steps, CALLS_A_TURN + 1)
        if self._check_requests:
            self._check(request, turn, turn * CALLS_A_TURN + step)
        self.steps += 1
        if step == CALLS_A_TURN:
            return say("I am done.")
        shell = next(name for name in SHELL_TOOLS if name in request.tools)
        return call(
            shell, command=f"head -c {OUTPUT_BYTES * 3 // 4} /dev/urandom | base64 -w0 # {uuid.uuid4().hex[:8]}"
        )

    def _check(self, request, turn, results):
        """The saving must not starve the worker."""
        text, whole = request.text, [len(result) >= OUTPUT_BYTES for result in request.results[-10:]]
        needed = [OBJECTIVE, *([SPEC, ITEM] if turn else [])]
        if not all(part in text for part in needed) or whole != [True] * min(results, 10):
            self.starved.append(self.steps)

    def _judge(self, request):
        is_met = self.steps >= self.turns * (CALLS_A_TURN + 1)
        if is_met and "submit_verdict" in request.tools and not request.results:
            return call("list")
        self.verdicts += 1
        reason = (
            "Every block is there." if is_met else f"Blocks after number {self.verdicts * CALLS_A_TURN} are missing."
        )
        if "submit_verdict" in request.tools:
            return call("submit_verdict", met=is_met, reason=reason, checklist=[tick(1, ".")] * is_met)
        if request.tools:
            criterion = {"name": ITEM, "passed": is_met} | ({} if is_met else {"gap": reason})
            result = "satisfied" if is_met else "needs_revision"
            return call("GraderResponse", result=result, explanation=reason, criteria=[criterion])
        return say(json.dumps({"score": float(is_met), "complete": is_met, "missing": "" if is_met else reason}))

    def _refiner(self, request):
        return spec(ITEM, text=SPEC)

    def _summary(self, request):
        return say(f"Up to step {self.steps}: " + "the blocks so far were printed and looked right. " * 20)

    def gap_ms(self, tenth):
        size = max(1, len(self.gaps) // 10)
        return 1000 * median(self.gaps[:size] if tenth == "first" else self.gaps[-size:])
