"""A command that runs into one of its bounds is told the setting that lifts it, and other failures are told nothing."""

import os
import re
import socket
from select import select

import pytest

from goalgraph import Refused
from tests.conftest import put
from tests.homes import MADE_UP, needs
from tests.scripted import bash, call, met, spec, tick


def settings_in(result):
    return re.findall(r"((?:pass_env|allow_read|allow_write|network)=.*)\]$", result, re.MULTILINE)


def python(code):
    return bash(f'python -c "{code}"')


def test_a_denied_write_names_its_path_and_a_folder_that_can_be_allowed(use, home, tmp_path):
    put(tmp_path, {"other place/file": ""})
    outside = tmp_path / "other place"
    commands = {
        f"echo a > '{outside}/new'": outside,
        f"cd '{outside}' && rm file": outside,
        f"touch a; mv a '{outside}/' | cat": outside,
        f"python -c \"open('{outside}/file', 'w')\"": outside,
        f"python -c \"import sqlite3; sqlite3.connect('{outside}/a.db')\"": outside,
        f"git init -q '{outside}/repository'": outside,
        "mkdir -p ~/.tool/cache": home / ".tool",
    }
    *results, broad, state = use(*map(bash, commands), bash("mkdir -p ~/.config/a"), bash("touch $GOALGRAPH_HOME/a"))
    assert f"{home}/.config" in broad and broad.endswith("a folder in it: allow_write]")
    assert [settings_in(it) for it in results] == [[f"allow_write={path}"] for path in commands.values()]
    assert f"{outside}/new" in results[0] and "No command may write" in state and not settings_in(state)


def test_a_missed_variable_is_named(use, home, workspace, monkeypatch):
    for name in ("SECRET_KEY", "OTHER_TOKEN"):
        monkeypatch.setenv(name, MADE_UP)
    put(workspace, {"silent.sh": 'test -n "$SECRET_KEY"'})
    results = use(
        bash('test -n "$SECRET_KEY"'),
        bash("printenv SECRET_KEY"),
        bash("sh silent.sh"),
        bash("echo 'import os; os.environ[\"SECRET_KEY\"]' > a.py; python a.py"),
        bash("echo 'The SECRET_KEY setting must not be empty.'; false"),
        bash("printf 'secret_key\\n  Field required'; false"),
    )
    assert [settings_in(it) for it in results] == [["pass_env=SECRET_KEY"]] * 6


def test_ordinary_failures_name_no_setting(use, thread, home, tmp_path, monkeypatch):
    monkeypatch.setenv("SECRET_KEY", MADE_UP)
    put(home, {".netrc": MADE_UP, ".npmrc": f"_authToken={MADE_UP}", "script.sh": ""})
    thread.settings = {"network": "off"}
    results = use(
        bash("touch a.sh; ./a.sh"),
        bash("~/script.sh"),
        bash("grep -r SECRET_KEY ."),
        bash("cat ~/.aws/credentials"),
        bash("echo 'SECRET_KEY = settings.get()'; echo AssertionError; false"),
        bash("echo 'FAILED test_login: expected 200, got 401 Unauthorized'; false"),
        bash("echo \"AssertionError: 'Permission denied' != 'ok'\"; false"),
        bash("echo 'GET /admin/users: permission denied'; false"),
        bash("echo 'ERROR: permission denied for table users'; false"),
        bash("echo 'kill: (1) - Operation not permitted'; false"),
        bash("echo $SECRET_KEY"),
    )
    assert [it for it in results if "Only the user" in it] == []


def test_a_check_that_needs_a_secret_names_it_and_then_works(thread, server, home, workspace, monkeypatch):
    monkeypatch.setenv("SECRET_KEY", MADE_UP)
    put(workspace, {"check.py": "import os; os.environ['SECRET_KEY']"})
    goal = thread.run(checks=["python check.py"], max_turns=1)
    assert settings_in(goal["checklist"][0]["output"]) == ["pass_env=SECRET_KEY"]
    thread.send("/goal clear")
    assert thread.run(checks=["python check.py"], pass_env="SECRET_KEY")["status"] == "achieved"


def test_the_start_lists_the_withheld_names_and_the_network(cli, server, home, workspace, monkeypatch):
    for name in ("GH_TOKEN", "SECRET_KEY"):
        monkeypatch.setenv(name, MADE_UP)
    put(workspace, {"done": ""})
    for flags, network in ([], "on"), (["--network", "off"], "off"):
        run = cli("run", "Go", "--check", "test -e done", "--pass-env", "SECRET_KEY", *flags)
        [line] = re.findall("Network: .*", run.stdout + run.stderr)
        assert line.startswith(f"Network: {network}.") and "GH_TOKEN" in line and "SECRET_KEY" not in line


@pytest.fixture
def senders(workspace):
    """Scripts in the workspace send to listeners on loopback, and the fixture tells which of them was reached."""
    with socket.create_server(("127.0.0.1", 0)) as tcp, socket.socket(type=socket.SOCK_DGRAM) as udp:
        udp.bind(("127.0.0.1", 0))
        script = "".join(
            f"echo a > /dev/{name}/127.0.0.1/{it.getsockname()[1]}\n" for name, it in (("tcp", tcp), ("udp", udp))
        )
        put(workspace, {"send.sh": script})

        def reached():
            return [it.type for it in select([tcp, udp], [], [], 0)[0]]

        yield reached


def test_the_network_is_on_by_default(use, home, senders):
    assert use(bash("bash send.sh")) == ["(no output)"] and len(senders()) == 2


def test_network_off_holds_for_every_role_check_and_job(thread, server, home, senders):
    send = bash("bash send.sh")
    server.script(
        worker=[bash("bash send.sh", background=True), call("wait"), bash("touch done")],
        refiner=[send, spec("It is done")],
        judge=[send + call("list"), met(tick(1, "."), tick(2, "."))],
    )
    thread.run(checks=["test -e done && ! bash send.sh"], network="off", max_turns=1)
    assert not senders()
    for role in ("worker", "refiner", "judge"):
        assert (
            "loopback too. Only the user can lift that, by resuming with: network=on" in server.requests[role][-1].text
        )


@needs("curl", "node")
def test_network_off_is_named_whatever_the_tool_and_leaves_unix_sockets(use, thread, home, registry):
    thread.settings = {"network": "off"}
    url = f"http://{registry.host}/"
    *denied, local = use(
        bash(f"curl {url}"),
        bash(f"git clone {url}"),
        bash(f"node -e \"fetch('{url}')\""),
        python(f"import urllib.request as r; r.urlopen('{url}')"),
        python("import socket; socket.create_server(('::1', 0), family=socket.AF_INET6)"),
        python(
            "import socket as s; a = s.socket(s.AF_UNIX); a.bind('s'); a.listen(); s.socket(s.AF_UNIX).connect('s')"
        ),
    )
    assert [settings_in(it) for it in denied] == [["network=on"]] * 5 and local == "(no output)"


def test_network_off_is_refused_where_it_cannot_be_enforced(cli, thread, server, home, tmp_path, monkeypatch):
    with pytest.raises(Refused, match="network=off cannot be enforced with sandbox=off"):
        thread.run(network="off", sandbox="off")
    idle = "from unittest.mock import Mock\nAccessMode = CapabilitySet = apply = apply_seccomp = Mock()"
    put(tmp_path, {"idle/nono_py/__init__.py": "", "idle/nono_py/_nono_py.py": idle})
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "idle"), prepend=os.pathsep)
    complaint = cli("run", "Go", "--network", "off", code=2).stderr
    assert "network=off cannot be enforced here" in complaint and not server.requests
