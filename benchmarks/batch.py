"""How close a batch comes to the time that its model takes: `uv run python -m benchmarks.batch`."""

import math
import os
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from tests.conftest import make_repository, put
from tests.nights import table
from tests.scripted import ScriptedServer, bash, call, met, say, spec

GOALS, JOBS, REQUESTS, SECONDS_A_REQUEST = 20, 10, 20, 1.0
_CALLS = REQUESTS - 2
"""The worker's closing reply and the verdict are the other two. The refiner's request runs beside them."""


def work(request):
    done = sum(message["role"] == "tool" for message in request.messages)
    if done == _CALLS:
        return say()
    return bash(f"echo {done} >> done") if done % 2 else call("read", path=f"src/module_{done}.py")


def slow(script):
    return lambda request: script(request).but(delay=SECONDS_A_REQUEST)


def main():
    server = ScriptedServer()
    server.script(worker=slow(work), judge=slow(lambda _: met()), refiner=slow(lambda _: spec()))
    with tempfile.TemporaryDirectory() as folder:
        project, file = Path(folder, "project"), Path(folder, "night.toml")
        put(project, {f"src/module_{number}.py": f"VALUE = {number}\n" * 50 for number in range(200)})
        make_repository(project)
        file.write_text("\n".join(table(f"goal-{number}", check="test -s done") for number in range(GOALS)))
        settings = {"HOME": f"{folder}/home", "BASE_URL": server.url, "MODEL": "scripted", "CONFIG": os.devnull}
        environment = {"PATH": os.environ["PATH"]} | {f"GOALGRAPH_{name}": it for name, it in settings.items()}
        command = [sys.executable, "-m", "goalgraph", "batch", file, "--jobs", str(JOBS), "--quiet", "-C", project]
        began = time.monotonic()
        subprocess.run([*command, *sys.argv[1:]], env=environment, check=True, stdout=subprocess.DEVNULL)
        took = time.monotonic() - began
    server.close()
    assert len(server.requests["worker"]) + len(server.requests["judge"]) == GOALS * REQUESTS
    ideal, used = math.ceil(GOALS / JOBS) * REQUESTS * SECONDS_A_REQUEST, resource.getrusage(resource.RUSAGE_CHILDREN)
    print(f"{GOALS} goals of {REQUESTS} requests, {JOBS} at once: {took:.1f} s, {took / ideal:.2f} times the ideal")
    print(f"CPU {used.ru_utime + used.ru_stime:.1f} s, peak memory {used.ru_maxrss / 1024:.0f} MB")


if __name__ == "__main__":
    main()
