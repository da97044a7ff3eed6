"""W(R): a goal of R turns, each of five shell calls that print 2,000 different bytes. The judge says met at turn R."""

import uuid

from benchmarks.server import BillingServer
from tests.scripted import call, say

OBJECTIVE = "Print every block of the survey, and report when all of them are done."
SPEC, ITEM = "Every block has been printed once.", "No block of the survey is missing"
CALLS_A_TURN, OUTPUT_BYTES = 5, 2000
SHELL_TOOLS = ("bash", "execute", "terminal")


class Workload(BillingServer):
    objective, spec_text, item, achieved = OBJECTIVE, SPEC, ITEM, "Every block is there."

    def __init__(self, turns, check_requests=False):
        super().__init__(turns)
        self.steps, self.starved = 0, []
        self._check_requests = check_requests

    def faults(self, workspace):
        miscount = [] if self.steps == self.turns * (CALLS_A_TURN + 1) else [f"it made {self.steps} steps"]
        return miscount + [f"the worker was starved at step {step}" for step in self.starved]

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

    def _shortfall(self):
        if self.steps >= self.turns * (CALLS_A_TURN + 1):
            return None
        return f"Blocks after number {(self.verdicts + 1) * CALLS_A_TURN} are missing."

    def _summary(self, request):
        return say(f"Up to step {self.steps}: " + "the blocks so far were printed and looked right. " * 20)
