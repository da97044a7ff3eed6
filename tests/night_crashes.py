"""Kill a night's work at random moments: a batch with worktrees, a number, attempts and a budget, and then `apply`.

Many rounds: `uv run python -m tests.night_crashes 50`
"""

import json
import os
import random
import subprocess
import sys
import tempfile
import threading
from collections import Counter
from itertools import pairwise
from pathlib import Path

from goalgraph.night.groups import Groups
from goalgraph.service import Service
from tests.conftest import ROOT, eventually, git, make_repository, put
from tests.crashes import play_rounds
from tests.nights import billed, command_in, table, worker
from tests.scripted import ScriptedServer, met, spec

BUDGET = 600_000
ONCE = "test -e {0} || {{ sleep 0.02; echo {0} >> {0}.log; sleep 0.02; cat {1} > {0}; }}"
BETTER_OR_WORSE = "echo $(( $(cat value) + (RANDOM % 3 ? -1 : 5) )) > next; sleep 0.02; mv next value"
BATCH = [
    f"max_tokens = {BUDGET}\njobs = 3\n",
    table(
        "first", ONCE.format("first", "prepared/it"), setup="mkdir -p prepared; sleep 0.02; echo ready > prepared/it"
    ),
    table("number", BETTER_OR_WORSE, "true", minimize="cat value", target=8),
    table("race", ONCE.format("race", "first"), after=["first"], attempts=2),
]


class NightRound:
    def __init__(self, server, project, file, seed):
        self.server, self.project, self.file = server, project, file
        self.chance = random.Random(seed)
        self.kills = Counter()
        self._kills_left = self.chance.randint(2, 4)
        self._fuse = None
        put(project, {"value": "10\n", "mine": "committed\n"})
        make_repository(project)
        put(project, {"mine": "not committed\n"})
        self._users_git = self._state_of_git()
        file.write_text("\n".join(BATCH))
        server.script(
            worker=self._fused(worker), judge=self._fused(lambda _: met()), refiner=self._fused(lambda _: spec())
        )

    def _fused(self, script):
        def reply(request):
            if fuse := self._fuse:
                fuse[0] -= 1
                if fuse[0] == 0:
                    threading.Timer(self.chance.random() * 0.3, fuse[1]).start()
            return script(request).but(delay=self.chance.random() * 0.03)

        return reply

    def drive(self, start, service):
        """`start(*arguments)` starts the command line."""
        self._start, self._groups = start, Groups(service)
        for _ in range(20):
            self._run("batch", self.file, "--quiet")
            view = self._at_rest()
            if all(goal["status"] == "achieved" for goal in view.records.values()):
                break
            for goal in view.records.values():
                assert goal["status"] in ("achieved", "active", "queued", "waiting_user") and not goal["stop_cause"], (
                    goal
                )
                if goal["status"] == "waiting_user":
                    self._run("answer", goal["thread_id"], "resolved", "--quiet")
                    self._at_rest()
        else:
            raise AssertionError("The batch never ended")
        self._check(view)
        self._apply(view)

    def _run(self, *arguments):
        process = self._start(*arguments)
        self._kills_left -= 1
        self._fuse = (
            [self.chance.randint(1, 7), lambda: self._kill(process, arguments[0])] if self._kills_left >= 0 else None
        )
        complaints = process.communicate(timeout=180)[1]
        assert "Traceback" not in complaints and "goalgraph:" not in complaints, complaints

    def _kill(self, process, command):
        if process.poll() is None:
            self.kills[command] += 1
            process.kill()

    def _at_rest(self):
        stored = self._groups.lookup(str(self.file))
        eventually(lambda: not stored.is_running() and not any(it.is_running() for it in stored.journals()), 10)
        return stored.view()

    def _check(self, view):
        metric = view.records["number"]["metric"]
        turns, kept = [it["turn"] for it in metric["tries"]], [it["value"] for it in metric["tries"] if it["kept"]]
        assert turns == sorted(set(turns)) and all(after < before for before, after in pairwise([10, *kept])), metric
        assert view.usage["requests"] >= len(self.server.billed) and billed(self.server) <= BUDGET
        assert len({command_in(request) for request in self.server.requests["worker"]}) == 3
        assert len(git(self.project, "worktree", "list").splitlines()) == 1 + len(
            self._groups.lookup(view.group["name"]).journals()
        )
        assert self._state_of_git() == self._users_git and not self.server.violations

    def _apply(self, view):
        process = self._start("apply", self.file)
        eventually(lambda: (self.project / "first").exists() or process.poll() is not None)
        self._kill(process, "apply")
        process.communicate()
        again = self._start("apply", self.file)
        assert again.wait(60) == 0, again.communicate()
        files = {path.name: path.read_text() for path in self.project.iterdir() if path.is_file()}
        for log in ("first.log", "race.log"):
            # A command that was cut off is known to be, and only then may the worker run it again.
            assert len(files.pop(log).split()) <= 1 + self.kills.total()
        best = int(view.records["number"]["metric"]["best"])
        assert files == {"mine": "not committed\n", "first": "ready\n", "race": "ready\n", "value": f"{best}\n"}, files
        assert self._state_of_git() == self._users_git

    def _state_of_git(self):
        refs = [line for line in git(self.project, "show-ref", "--head").splitlines() if "/goalgraph/" not in line]
        return json.dumps(refs), (self.project / ".git" / "index").read_bytes()


def play(seed):
    with tempfile.TemporaryDirectory() as folder:
        (project := Path(folder, "project")).mkdir()
        server = ScriptedServer()
        settings = {"HOME": f"{folder}/home", "BASE_URL": server.url, "MODEL": "scripted", "CONFIG": os.devnull}
        environment = {"PATH": os.environ["PATH"], "PYTHONPATH": str(ROOT)}
        environment |= {f"GOALGRAPH_{name}": it for name, it in settings.items()}

        def start(*arguments):
            command = [sys.executable, "-P", "-m", "goalgraph", *arguments]
            streams = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE, "text": True}
            return subprocess.Popen(command, cwd=project, env=environment, **streams)

        night = NightRound(server, project, Path(folder, "night.toml"), seed)
        try:
            night.drive(start, Service({"home": settings["HOME"], "workspace": project}))
        finally:
            server.close()
        return night.kills


if __name__ == "__main__":
    play_rounds(play)
