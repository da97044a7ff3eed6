"""What the workloads share: a server that plays every role for every contestant, and bills their requests."""

import json
import os
import time
from statistics import median

from tests.scripted import Loopback, ScriptedServer, call, say, spec, tick

_SCORED_VERDICT = ('"score"', '"complete"', '"missing"')
_SUMMARY_IN_PLACE = "Pause the task for this one reply"
"""deepagents asks for a summary at the end of a worker's request, tools and all, so that the cache serves it."""


class BillingServer(Loopback):
    """Keeps figures instead of requests. A workload gives the goal's words, `_worker`, `_shortfall` and `_summary`."""

    objective: str
    spec_text: str
    item: str
    achieved: str
    window = 0
    """In tokens, as told to every contestant. 0 leaves each to its default."""

    def __init__(self, turns):
        super().__init__()
        self.url, self.turns = f"{self.origin}/v1", turns
        self.requests = self.verdicts = 0
        self.billed_bytes, self.first_request_bytes, self.first_request_at = 0, None, None
        self.gaps, self.billed = [], []
        self._previous, self._replied_at = {}, None

    completion = ScriptedServer.completion

    def prepare(self, workspace):
        """Put there what the goal starts from."""

    def faults(self, workspace):
        """After the run, whatever makes its figures void."""
        raise NotImplementedError

    def figures(self):
        return {"billed, MB": self.billed_bytes / 1e6}

    def gap_ms(self, tenth):
        size = max(1, len(self.gaps) // 10)
        return 1000 * median(self.gaps[:size] if tenth == "first" else self.gaps[-size:])

    def answer(self, handler, request):
        role = self._role(request)
        self.requests += 1
        self.first_request_at = self.first_request_at or request.at
        if role != "refiner" and self._replied_at:
            self.gaps.append(request.at - self._replied_at)
        self._bill(role, request, int(request.headers["content-length"]))
        if role == "worker" and request.last.startswith(_SUMMARY_IN_PLACE):
            role = "summary"
        body = self.completion(request, getattr(self, f"_{role}")(request))
        if role != "refiner":
            self._replied_at = time.perf_counter()
        self.send(handler, 200, body)

    def _role(self, request):
        if request.tools:
            return "judge" if "GraderResponse" in request.tools else request.role
        text = request.text.replace("\\", "")
        return "judge" if all(field in text for field in _SCORED_VERDICT) else request.role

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

    def _shortfall(self):
        """Why the goal is not met yet, or None."""
        raise NotImplementedError

    def _judge(self, request):
        shortfall = self._shortfall()
        is_met, reason = not shortfall, shortfall or self.achieved
        if is_met and "submit_verdict" in request.tools and not request.results:
            return call("list")
        self.verdicts += 1
        if "submit_verdict" in request.tools:
            return call("submit_verdict", met=is_met, reason=reason, checklist=[tick(1, ".")] * is_met)
        if request.tools:
            criterion = {"name": self.item, "passed": is_met} | ({} if is_met else {"gap": reason})
            result = "satisfied" if is_met else "needs_revision"
            return call("GraderResponse", result=result, explanation=reason, criteria=[criterion])
        return say(json.dumps({"score": float(is_met), "complete": is_met, "missing": "" if is_met else reason}))

    def _refiner(self, request):
        return spec(self.item, text=self.spec_text)
