import compileall
import gc
import itertools
import json
import os
import re
import signal
import subprocess
import sys
import tempfile
import time
import uuid
from pathlib import Path

import psutil
import psycopg
import pytest
from hypothesis import settings

from goalgraph import build_graph
from goalgraph.models.messages import origin_of
from goalgraph.rules.commands import Order
from goalgraph.service import Service
from tests import nights
from tests.databases import postgres_server
from tests.forking import Forks
from tests.homes import home, registry  # noqa: F401
from tests.hosts import Hosts
from tests.scripted import ScriptedServer, say

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

KEY = "sk-scripted-0123456789abcdef"
CONFIG = {"configurable": {"thread_id": "t"}}
SETTINGS_AND_KEYS = tuple(
    f"{prefix}_" for prefix in "GOALGRAPH OPENAI ANTHROPIC AZURE OPENROUTER TAVILY LANGSMITH LANGCHAIN PYTEST".split()
)
BIN = Path(sys.executable).parent
ROOT = Path(__file__).parent.parent
TESTS_ON_A_SHELF = 40
_test_numbers = itertools.count()


def pytest_configure():
    """A run in the background or under nohup ignores these, and so would the programs that tests send them to."""
    signal.signal(signal.SIGINT, signal.default_int_handler)
    if signal.getsignal(signal.SIGHUP) is signal.SIG_IGN:
        signal.signal(signal.SIGHUP, lambda *_: None)  # a handler, unlike SIG_IGN, is not inherited


def pytest_sessionstart():
    """Where Python is told not to write bytecode, each of the many processes would compile the package anew."""
    compileall.compile_dir(ROOT / "goalgraph", quiet=1)


def pytest_collection_finish():
    """All that was imported stays, so the collector need not walk it again and again."""
    gc.freeze()


@pytest.fixture
def tmp_path(request, tmp_path_factory):
    """Unlike pytest's own, it has few neighbours: the sandbox lists each folder above a home for every command."""
    shelf, place = divmod(next(_test_numbers), TESTS_ON_A_SHELF)
    name = re.sub(r"\W", "_", request.node.name)[:25]
    (folder := tmp_path_factory.getbasetemp() / str(shelf) / f"{name}-{place}").mkdir(mode=0o700, parents=True)
    return folder


def forget_settings_and_keys(monkeypatch):
    for name in os.environ:
        if name.startswith(SETTINGS_AND_KEYS):
            monkeypatch.delenv(name)


def isolate_git(monkeypatch):
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", os.devnull)
    for name in ("AUTHOR_NAME", "AUTHOR_EMAIL", "COMMITTER_NAME", "COMMITTER_EMAIL"):
        monkeypatch.setenv(f"GIT_{name}", "test")


@pytest.fixture(autouse=True)
def environment(tmp_path, monkeypatch):
    """Nothing of the developer's own settings, keys or state reaches a test."""
    forget_settings_and_keys(monkeypatch)
    isolate_git(monkeypatch)
    (temp := tmp_path / "tmp").mkdir()
    put(tmp_path, {"config/config.toml": ""})
    monkeypatch.setattr(tempfile, "tempdir", None)
    for name, value in {
        "HOME": tmp_path / "user",
        "GOALGRAPH_HOME": tmp_path / "home",
        "GOALGRAPH_CONFIG": tmp_path / "config" / "config.toml",
        "TMPDIR": temp,
        "PATH": f"{BIN}{os.pathsep}{os.environ['PATH']}",
        "PYTEST_DISABLE_PLUGIN_AUTOLOAD": 1,
    }.items():
        monkeypatch.setenv(name, str(value))


@pytest.fixture
def server(monkeypatch, environment):
    scripted = ScriptedServer()
    monkeypatch.setenv("OPENAI_BASE_URL", scripted.url)
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    monkeypatch.setenv("GOALGRAPH_MODEL", "scripted")
    yield scripted
    scripted.close()
    assert not scripted.violations


@pytest.fixture
def hosts(server, monkeypatch):
    """The providers' own hosts lead to the scripted server, for the processes that a test starts. No key is set."""
    proxy = Hosts(server)
    for name in ("OPENAI_BASE_URL", "OPENAI_API_KEY", "GOALGRAPH_MODEL"):
        monkeypatch.delenv(name)
    for name, value in proxy.environment.items():
        monkeypatch.setenv(name, value)
    yield proxy
    proxy.close()


def speak(api, server, monkeypatch, **table):
    """Make every role use this wire format, with a model that has a list price."""
    model = "claude-sonnet-5-6" if api == "messages" else "gpt-6.2-sol"
    monkeypatch.setenv("GOALGRAPH_MODEL", "main")
    tables = {"main": {"model": model, "base_url": server.url, "api": api, **table}}
    monkeypatch.setenv("GOALGRAPH_MODELS", json.dumps(tables))
    return api


@pytest.fixture(params=["chat", "responses", "messages"])
def api(request, server, monkeypatch):
    return speak(request.param, server, monkeypatch)


@pytest.fixture
def workspace(tmp_path, monkeypatch):
    (folder := tmp_path.resolve() / "work space").mkdir()
    monkeypatch.chdir(folder)
    return folder


@pytest.fixture
def project(workspace, server):
    """A repository, with models that do what a goal's text says."""
    put(workspace, {"shared": "old\n"})
    make_repository(workspace)
    server.script(worker=nights.worker, judge=nights.judge)
    return workspace


@pytest.fixture
def night(project, tmp_path):
    """Writes the batch file, and returns its path."""

    def write(*parts):
        (file := tmp_path / "night.toml").write_text("\n".join(parts))
        return file

    return write


class Thread:
    """The thread `t`, driven from Python."""

    def __init__(self, workspace):
        self.workspace = workspace
        self.settings = {}
        self.state = {}

    def invoke(self, given):
        self.state = build_graph(workspace=self.workspace, **self.settings).invoke(given, CONFIG)
        return self.state["goal"]

    def run(self, objective="Do the work", checks=("test -e done",), criteria=(), protect=(), **settings):
        self.settings = settings
        return self.invoke({"objective": objective, "checks": checks, "criteria": criteria, "protect": protect})

    def send(self, text):
        return self.invoke({"messages": [{"role": "user", "content": text}]})

    @property
    def reply(self):
        return self.state["messages"][-1].text

    @property
    def workers_reply(self):
        return [it.text for it in self.state["messages"] if it.type == "ai" and not origin_of(it)][-1]

    @property
    def journal(self):
        return Service({}).find("t")

    def log(self, *kinds):
        return [entry["text"] for entry in self.journal.transcript.after() if entry["kind"] in kinds]


@pytest.fixture
def thread(server, workspace):
    return Thread(workspace)


@pytest.fixture
def use(thread, server):
    """Have the worker make these calls, and return their results."""

    def results(*calls):
        server.script(worker=[sum(calls[1:], calls[0])])
        thread.send("Go")
        return server.requests["worker"][-1].results[-len(calls) :]

    return results


class Cli:
    def __init__(self, forks):
        self._forks = forks
        self.started = []

    def start(self, *arguments, **options):
        """Start the installed program."""
        streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        self.started.append(subprocess.Popen([BIN / "goalgraph", *map(str, arguments)], **streams | options))
        return self.started[-1]

    def fork(self, *arguments, afresh=False, **options):
        """Start the command without waiting for its imports, unless it must start `afresh`, as for signals."""
        if afresh or not self._forks.can_stand_in(options):
            return self.start(*arguments, **options)
        self.started.append(process := self._forks.start(arguments, **options))
        return process

    def __call__(self, *arguments, code=0, **options):
        process = self.fork(*arguments, **options)
        out, err = process.communicate(timeout=120)
        assert "Traceback" not in err
        assert code in (None, process.returncode), err
        return subprocess.CompletedProcess(arguments, process.returncode, out, err)

    def json(self, *arguments, code=0):
        return json.loads(self(*arguments, "--json", code=code).stdout)

    def start_goal(self, *flags, thread="t", afresh=False):
        goal = ("run", "Do the work", "--check", "test -e done", "--thread", thread)
        return self.fork(*goal, "--quiet", "--json", *flags, afresh=afresh)


@pytest.fixture(scope="session")
def forks(tmp_path_factory):
    with pytest.MonkeyPatch.context() as monkeypatch:
        forget_settings_and_keys(monkeypatch)
        return Forks(tmp_path_factory.mktemp("forks"))


@pytest.fixture
def cli(workspace, forks):
    yield (runner := Cli(forks))
    for process in runner.started:
        process.kill()
        process.wait()


def eventually(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
    return result


def post(verb, text="", then=None):
    """A reply that first leaves a command for the run, as another process would."""
    return lambda _: Service({}).find("t").post(Order(verb, text)) and (then or say())


def put(folder, files):
    for name, content in files.items():
        (path := folder / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())


def git(folder, *arguments):
    return subprocess.run(["git", *map(str, arguments)], cwd=folder, check=True, capture_output=True, text=True).stdout


def make_repository(folder):
    git(folder, "init", "-q")
    git(folder, "add", "-A")
    git(folder, "-c", "user.name=test", "-c", "user.email=test", "commit", "-q", "--allow-empty", "-m", "First")


def is_alive(pid_file):
    try:
        return psutil.Process(int(pid_file.read_text())).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


@pytest.fixture(scope="session")
def postgres_url():
    with postgres_server() as url:
        yield url


@pytest.fixture
def postgres(postgres_url, monkeypatch, environment):
    name = f"test_{uuid.uuid4().hex}"
    with psycopg.connect(postgres_url, autocommit=True) as connection:
        connection.execute(f"CREATE DATABASE {name}")
    monkeypatch.setenv("GOALGRAPH_DATABASE", f"{postgres_url}/{name}")
    return f"{postgres_url}/{name}"


@pytest.fixture(params=["sqlite", "postgres"])
def either_database(request):
    if request.param == "postgres":
        request.getfixturevalue("postgres")
