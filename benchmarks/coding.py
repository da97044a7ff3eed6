"""C(N): a goal of N coding tasks, one a turn, each on files of its own. The judge says met after the last.

Before each edit, the worker looks for that line in its request. If the line is gone, it first reads the file again.
"""

import json
from collections import deque

from benchmarks.script import Script
from benchmarks.server import BillingServer
from tests.scripted import Reply, call, say

_GOALGRAPH_TOOLS = {"run": "bash", "read": "read", "write": "write", "edit": "edit"}
_DEEPAGENTS_TOOLS = {"run": "execute", "read": "read_file", "write": "write_file", "edit": "edit_file"}
_DEEPAGENTS_ARGUMENTS = {"path": "file_path", "old": "old_string", "new": "new_string"}


class Coding(BillingServer):
    objective = "Carry out every task of the migration, one after another, and report when all of them are done."
    spec_text = "The modules in each task's folder have been migrated."
    item = "Every task of the migration is done"
    achieved = "Every task is done."
    window = 200_000

    def __init__(self, shapes):
        self._script = Script(shapes)
        super().__init__(len(shapes))
        self.tasks_done = self.re_reads = 0
        self.failed_calls = []
        # An empty reply ends a task.
        self._replies = deque(reply for turn in self._script.turns for reply in [*turn, []])
        self._awaited, self._read_again = [], set()

    def prepare(self, workspace):
        for path, text in self._script.before.items():
            (workspace / path).parent.mkdir(exist_ok=True)
            (workspace / path).write_text(text)

    def faults(self, workspace):
        unfinished = [f"it did {self.tasks_done} of {self.turns} tasks"] if self._replies else []
        wrong = [
            f"{path} is not as the edits should have left it"
            for path, text in self._script.after.items()
            if not (workspace / path).is_file() or (workspace / path).read_text() != text
        ]
        return [*self.failed_calls, *unfinished, *wrong]

    def figures(self):
        counts = {"re-reads": self.re_reads, "requests": self.requests, "failed calls": len(self.failed_calls)}
        return super().figures() | counts

    def _worker(self, request):
        in_view = _all_text(request)
        self._check_results(request, in_view)
        self._awaited = self._next_calls(in_view) if self._replies else []
        if not self._awaited:
            return say(f"Task {self.tasks_done} is done.")
        in_its_words = _for_deepagents if "edit_file" in request.tools else _for_goalgraph
        return sum(map(in_its_words, self._awaited), Reply())

    def _next_calls(self, in_view):
        # A file is read again at most once for one reply, or two files could push each other out for ever.
        gone = [it for it in self._replies[0] if it.needs not in in_view and it.needs not in self._read_again]
        if gone:
            self.re_reads += len(gone)
            self._read_again |= {it.needs for it in gone}
            return [it.if_gone for it in gone]
        self._read_again.clear()
        calls = self._replies.popleft()
        self.tasks_done += not calls
        return calls

    def _check_results(self, request, in_view):
        results = _last_results(request) if self._awaited else []
        if len(results) != len(self._awaited):
            self.failed_calls.append(f"{len(self._awaited)} calls had {len(results)} results")
            return
        for made, result in zip(self._awaited, results, strict=True):
            lines = map(str.strip, made.shows.splitlines())
            is_whole = len(result) >= made.output and all(line in result or line in in_view for line in lines)
            if result.startswith("Error") or not is_whole:
                subject = made.arguments.get("path") or made.arguments["command"]
                self.failed_calls.append(f"{made.tool} {subject} failed or was cut short: {result[:200]!r}")

    def _shortfall(self):
        return f"The tasks after number {self.tasks_done} are still to do." if self._replies else None

    def _summary(self, request):
        return say(f"Up to request {self.requests}: " + "the modules so far were edited and the tests ran. " * 20)


def _for_goalgraph(made):
    return call(_GOALGRAPH_TOOLS[made.tool], **made.arguments)


def _for_deepagents(made):
    arguments = {_DEEPAGENTS_ARGUMENTS.get(name, name): value for name, value in made.arguments.items()}
    if "file_path" in arguments:
        arguments["file_path"] = f"/{arguments['file_path']}"
    return call(_DEEPAGENTS_TOOLS[made.tool], **arguments)


def _all_text(request):
    """With the arguments of earlier calls, since the worker also sees a line where it wrote it."""
    calls = [it["function"] for message in request.messages for it in message.get("tool_calls") or []]
    return "\n".join([request.text, *(str(value) for it in calls for value in json.loads(it["arguments"]).values())])


def _last_results(request):
    """Those of the last reply that made calls, in the order of its calls."""
    ids = [message["tool_call_id"] for message in request.messages if message["role"] == "tool"]
    results = dict(zip(ids, request.results, strict=True))
    calls = next((message["tool_calls"] for message in reversed(request.messages) if message.get("tool_calls")), [])
    return [results[it["id"]] for it in calls if it["id"] in results]
