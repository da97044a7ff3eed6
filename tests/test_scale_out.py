"""Two servers on one Postgres, of which one is killed."""

import os
import shutil
import subprocess

import httpx
import pytest
from langgraph_sdk import get_sync_client

from goalgraph.service import Service
from tests.conftest import ROOT, eventually
from tests.databases import free_port
from tests.scripted import bash, say

GOAL = {"objective": "Do the work", "checks": ["test -e done"]}


@pytest.fixture
def goals(postgres, server, tmp_path, monkeypatch):
    """Each goal has one effect, then hangs in a command until the test lets it go on."""
    monkeypatch.setenv("GOALGRAPH_ON_UNKNOWN", "notify")
    steps = [
        "echo 1 >> effects",
        "echo 2 >> effects; until [ -e ../go ]; do sleep 0.2; done",
        "echo 3 >> effects; touch done",
    ]
    server.script(worker=lambda request: bash(steps[len(request.results)]) if len(request.results) < 3 else say())

    def play(count, start_goal, kill_one):
        folders = [tmp_path / "goals" / str(number) for number in range(count)]
        for number, folder in enumerate(folders):
            folder.mkdir(parents=True)
            start_goal(number, str(folder))
        eventually(
            lambda: all((it / "effects").exists() and "2" in (it / "effects").read_text() for it in folders), 180
        )
        kill_one()
        (tmp_path / "goals/go").touch()
        service = Service({})
        eventually(lambda: [view.goal["status"] for _, view in service.threads()] == ["achieved"] * count, 180)
        assert [(folder / "effects").read_text() for folder in folders] == ["1\n2\n3\n"] * count
        assert all(len(journal.goals()) == 1 for journal, _ in service.threads())
        cut_off = sum(bool(view.goal["unknown_effects"]) for _, view in service.threads())
        assert 0 < cut_off < count, "the kill must hit some goals and spare others"

    return play


def test_serve_takes_up_the_goals_of_another_that_died(goals, cli):
    servers = [cli.start("serve", "--port", "0") for _ in range(2)]
    urls = [process.stdout.readline().split()[-1].replace("/?", "/api/threads?") for process in servers]

    def start_goal(number, folder):
        httpx.post(urls[number % 2], json=GOAL | {"workspace": folder}, timeout=60).raise_for_status()

    goals(6, start_goal, servers[0].kill)


@pytest.mark.opt_in
def test_killing_one_of_two_aegra_workers_loses_nothing(goals, postgres, tmp_path):
    """Needs uv, Python 3.12 and redis-server."""
    uv, python = shutil.which("uv"), tmp_path / "aegra/bin/python"
    subprocess.run([uv, "venv", "-q", "-p", "3.12", tmp_path / "aegra"], check=True)
    subprocess.run([uv, "pip", "install", "-q", "-p", python, "aegra-api>=0.11", "-e", f"{ROOT}[postgres]"], check=True)
    redis_port, *ports = (free_port() for _ in range(3))
    environment = os.environ | {
        "DATABASE_URL": postgres,
        "REDIS_URL": f"redis://127.0.0.1:{redis_port}/0",
        "REDIS_BROKER_ENABLED": "true",
        "WORKER_COUNT": "1",
        "N_JOBS_PER_WORKER": "12",
        "LEASE_DURATION_SECONDS": "10",
        "HEARTBEAT_INTERVAL_SECONDS": "2",
        "REAPER_INTERVAL_SECONDS": "2",
    }
    processes, log = [], (tmp_path / "log").open("w")

    def start(*command):
        processes.append(subprocess.Popen(list(map(str, command)), cwd=ROOT, env=environment, stdout=log, stderr=log))

    def is_up(port):
        try:
            return httpx.get(f"http://127.0.0.1:{port}/health").is_success
        except httpx.TransportError:
            return False

    try:
        start("redis-server", "--bind", "127.0.0.1", "--port", redis_port, "--save", "", "--dir", tmp_path)
        for port in ports:
            start(python, "-m", "uvicorn", "aegra_api.main:app", "--host", "127.0.0.1", "--port", port)
            eventually(lambda port=port: is_up(port), 120)
        client = get_sync_client(url=f"http://127.0.0.1:{ports[1]}", api_key=None)

        def start_goal(_, folder):
            client.runs.create(
                client.threads.create()["thread_id"], "goalgraph", input=GOAL, context={"workspace": folder}
            )

        goals(20, start_goal, processes[1].kill)
    finally:
        for process in processes:
            process.kill()
            process.wait()
        log.close()
