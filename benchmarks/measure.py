"""One contestant on one workload, in a process of its own."""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import platformdirs

from benchmarks.workload import Workload

CHECKOUT = Path(__file__).parent.parent
DRIVERS = CHECKOUT / "benchmarks/drivers"
PEERS = {
    "deepagents": ["deepagents", "langchain-openai", "langgraph-checkpoint-sqlite"],
    "openhands": ["openhands-sdk", "openhands-tools"],
}
QUIET = {
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    "LITELLM_TELEMETRY": "False",
    "LANGSMITH_TRACING": "false",
    "DO_NOT_TRACK": "1",
    "OPENHANDS_SUPPRESS_BANNER": "1",
    "LOG_LEVEL": "ERROR",
}


def peer_python(name):
    """From PyPI, in an environment that is kept between runs."""
    environment = platformdirs.user_cache_path("goalgraph-benchmarks") / name
    if not (environment / "ready").exists():
        uv = shutil.which("uv")
        subprocess.run(
            [uv, "venv", "-q", "--clear", "-p", "3.12" if name == "openhands" else sys.executable, environment],
            check=True,
        )
        subprocess.run([uv, "pip", "install", "-q", "--compile-bytecode", "-p", environment, *PEERS[name]], check=True)
        (environment / "ready").touch()
    return environment / "bin/python"


def command_for(name, server, state):
    if name in PEERS:
        return [peer_python(name), "-P", DRIVERS / f"run_{name}.py", server.objective, str(server.turns), state]
    if name == "goalgraph":
        return [sys.executable, "-P", "-m", "goalgraph", "run", server.objective, "--thread", "w"]
    return [sys.executable, "-P", DRIVERS / "run_goalgraph.py", name, server.objective]


def environment_for(url, state):
    """Default settings, but for the stall rules."""
    return QUIET | {
        "PATH": os.environ["PATH"],
        "HOME": str(Path(state).parent / "user"),
        "OPENAI_BASE_URL": url,
        "OPENAI_API_KEY": "none",
        **{
            f"GOALGRAPH_{name}": it
            for name, it in {
                "HOME": str(state),
                "MODEL": "scripted",
                "STALL_TURNS": "0",
                "CHURN_TURNS": "0",
                "CHURN_STEPS": "0",
            }.items()
        },
    }


def measure(name, turns, keep_in=None):
    """The figures of W(R)."""
    return run(name, Workload(turns, check_requests=name not in PEERS), keep_in)


def run(name, server, keep_in=None):
    """`name` is a peer, `goalgraph` (the command line), `invoke` or `astream`."""
    with tempfile.TemporaryDirectory() as scratch:
        workspace, state, user = (Path(keep_in or scratch, part) for part in ("workspace", "state", "user"))
        for folder in (workspace, state, user):
            folder.mkdir()
        server.prepare(workspace)
        command, environment = command_for(name, server, state), environment_for(server.url, state)
        if name not in PEERS:
            environment["PYTHONPATH"] = str(CHECKOUT)  # the installed goalgraph may be another checkout
        if server.window:
            environment["CONTEXT_WINDOW" if name in PEERS else "GOALGRAPH_CONTEXT_WINDOW"] = str(server.window)
        with Path(scratch, "log").open("w+") as log:
            started = time.perf_counter()
            process = subprocess.Popen(
                command,
                cwd=workspace,
                env=environment,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )
            _, status, usage = os.wait4(process.pid, 0)
            server.close()
            log.seek(0)
            faults = server.faults(workspace)
            if status:
                faults.insert(0, f"it exited with {os.waitstatus_to_exitcode(status)}")
            if faults:
                listed = "\n".join(faults[:10])
                raise SystemExit(f"{log.read()[-3000:]}\nThe run of {name} is void. Faults: {len(faults)}\n{listed}")
        return server.figures() | {
            "first request, kB": server.first_request_bytes / 1e3,
            "gap in the first tenth, ms": server.gap_ms("first"),
            "gap in the last tenth, ms": server.gap_ms("last"),
            "CPU, s": usage.ru_utime + usage.ru_stime,
            "state on disk, MB": sum(file.stat().st_size for file in state.rglob("*") if file.is_file()) / 1e6,
            "peak memory, MiB": usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10),
            "start to first request, s": server.first_request_at - started,
        }
