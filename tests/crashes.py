"""Kill a real process at random moments, and check that its goal loses nothing and repeats nothing.

Many rounds: `uv run python -m tests.crashes 300`
"""

import os
import random
import re
import subprocess
import sys
import tempfile
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from goalgraph.service import Service
from tests.conftest import eventually
from tests.scripted import ScriptedServer, bash, call, met, question, say, spec, write

STEPS = 6
OBJECTIVE = "Do the work"
CHECK = "sleep 0.02; test -e done"


class CrashRound:
    """A goal of six commands, a question and a last write. Every reply follows from its request alone."""

    def __init__(self, server, workspace, seed):
        self.server, self.workspace = server, workspace
        self.chance = random.Random(seed)
        self.kills = Counter()
        self._kills_left = self.chance.randint(1, 3)
        self._fuse = None
        server.script(worker=self._fused(self._work), judge=self._fused(self._judge), refiner=self._fused(self._refine))

    def arm(self, kill):
        """Kill some time after one of the next few requests arrives: during it, or in whatever follows."""
        self._kills_left -= 1
        self._fuse = [self.chance.randint(1, 8), kill] if self._kills_left >= 0 else None

    def _fused(self, script):
        def reply(request):
            if fuse := self._fuse:
                fuse[0] -= 1
                if fuse[0] == 0:
                    threading.Timer(self.chance.random() * 0.08, fuse[1], [request.role]).start()
            return script(request).but(delay=self.chance.random() * 0.02)

        return reply

    def _work(self, request):
        made = [it["function"]["arguments"] for message in request.messages for it in message.get("tool_calls", [])]
        step = len([arguments for arguments in made if "effects" in arguments])
        if step < STEPS:
            return bash(f"sleep 0.015; echo {step} >> effects; sleep 0.015; echo finished-{step}")
        was_answered = any(message["content"] == "Second" for message in request.messages)
        return write("done") if was_answered and not (self.workspace / "done").exists() else say()

    def _judge(self, request):
        if not request.results:
            return call("list")
        return met() if "FAILED" not in request.text else question(only_user=True)

    def _refine(self, request):
        return spec() if request.results else call("list")

    def next_message(self, goal):
        if goal["status"] != "waiting_user":
            return "/goal resume"
        return "resolved" if "resolved" in [option["label"] for option in goal["last_question_options"]] else "Second"

    def drive(self, start, service, thread_id="t"):
        """`start(message)` starts a process on the thread; with None, it sets the goal."""
        message = None
        for _ in range(20):
            process = start(message)
            self.arm(lambda role, process=process: self._kill(process, role))
            complaints = process.communicate(timeout=120)[1]
            assert "Traceback" not in complaints and "goalgraph:" not in complaints, complaints
            if service.settings.database:  # Postgres frees a lease once it notices that the connection has closed
                eventually(lambda: not service.find(thread_id).is_running(), 10)
            goal, _, running = service.find(thread_id).view()
            assert not running and not goal["running"]
            if goal["status"] == "achieved":
                return self.check(service.find(thread_id))
            assert goal["status"] in ("active", "waiting_user") and not goal["stop_cause"], goal
            message = self.next_message(goal)
        raise AssertionError("The goal never ended")

    def _kill(self, process, role):
        if process.poll() is None:
            self.kills[role] += 1
            process.kill()

    def check(self, journal):
        effects = (self.workspace / "effects").read_text().split()
        results = [entry["text"] for entry in journal.transcript.after() if entry["kind"] == "result"]
        finished = [found[1] for text in results if (found := re.fullmatch(r"finished-(\d)", text))]
        lost = sum(text.startswith("Result unknown") for text in results)
        assert effects == sorted(set(effects)), f"an effect ran twice: {effects}"
        assert set(finished) <= set(effects) and len(finished) + lost == STEPS, results
        assert sorted(path.name for path in self.workspace.iterdir()) == ["done", "effects"]
        assert not self.server.violations

        usage = journal.view().goal["usage"]
        sent = sorted(tokens for tokens, _, _ in self.server.billed)
        most_unknown = sum(sent[len(sent) - usage["unknown_requests"] :])
        assert usage["requests"] >= len(sent) and sum(sent) - most_unknown <= usage["input_tokens"] <= sum(sent)
        assert usage["unknown_requests"] <= 2 * self.kills.total()
        self.kills["commands cut off"] += lost


def arguments_for(message):
    arguments = ["run", OBJECTIVE, "--check", CHECK, "--thread", "t"] if message is None else ["answer", "t", message]
    return [*arguments, "--quiet"]


def start_command(workspace, message, **options):
    command = [sys.executable, "-P", "-m", "goalgraph", *arguments_for(message)]
    return subprocess.Popen(
        command, cwd=workspace, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True, **options
    )


def play(seed):
    with tempfile.TemporaryDirectory() as folder:
        (workspace := Path(folder, "workspace")).mkdir()
        server = ScriptedServer()
        settings = {"HOME": f"{folder}/home", "BASE_URL": server.url, "MODEL": "scripted", "CONFIG": os.devnull}
        environment = {"PATH": os.environ["PATH"]} | {f"GOALGRAPH_{name}": it for name, it in settings.items()}
        crash_round = CrashRound(server, workspace, seed)
        try:
            crash_round.drive(
                lambda it: start_command(workspace, it, env=environment), Service({"home": settings["HOME"]})
            )
        finally:
            server.close()
        return crash_round.kills


def play_rounds(play):
    rounds, kills, failures = int(sys.argv[1]), Counter(), 0
    with ThreadPoolExecutor(2) as pool:
        for seed, played in enumerate([pool.submit(play, seed) for seed in range(rounds)]):
            if failure := played.exception():
                failures += 1
                print(f"Seed {seed} failed: {failure!r}", flush=True)
            else:
                kills += played.result()
    print(f"{rounds - failures} of {rounds} rounds ended right. Kills: {dict(kills)}")
    sys.exit(bool(failures))


if __name__ == "__main__":
    play_rounds(play)
