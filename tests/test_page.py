"""`goalgraph serve` without a browser. The journeys in one are in `tests/page`."""

import re
import signal
from typing import get_args

import httpx
import pytest
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

from goalgraph.models.endpoints import endpoint_for
from goalgraph.rules.goal import StopCause, new_goal
from goalgraph.rules.limits import NO_LIMITS
from goalgraph.settings import Settings, parsed
from goalgraph.web.keys import variable_for
from goalgraph.web.markdown import markdown
from goalgraph.web.patches import split_patch
from goalgraph.web.words import reworded
from tests.conftest import eventually, git, make_repository, put
from tests.scripted import forever, met, say, write

API = """threads defaults unmatched messages picture command budget models stop delete goal goals diff changes report
proof rollback apply overview events batches setup group/events group/proof group/command group/budget group/delete"""
NO_LINKS = [
    *("[a](javascript:alert(1))", "[a](JaVa&#115;cript:x)", "<javascript:x>", "[a](data:text/html,x)"),
    *("[a](/api/x)", "[a](//example.org)", "<a href=x>a</a>", "<script>x</script>", "![a](file:///x.png)"),
    *("> " * 5000, "*a " * 3000 + "b*" * 3000),
]


def test_serve_refuses_strangers_and_resumes_a_crashed_goal_but_no_stopped_one(cli, thread, server, tmp_path):
    server.script(worker=[say().but(delay=600)] * 2, judge=forever(met()))
    for number, (name, ending) in enumerate([("stopped", signal.SIGINT), ("t", signal.SIGKILL)], 1):
        process = cli.start_goal(thread=name, afresh=True)
        eventually(lambda number=number: len(server.requests["worker"]) == number)
        process.send_signal(ending)
        process.wait()
    server.script(worker=[write("done")])
    serving = cli.start("serve", "--port", "0")
    origin, _, token = serving.stdout.readline().split()[-1].partition("/?token=")
    refuses_strangers(origin, token)
    eventually(lambda: thread.journal.view().goal["status"] == "achieved")
    assert cli.json("status", "stopped")["stop_cause"] == "cancelled"
    assert not any(token.encode() in file.read_bytes() for file in tmp_path.rglob("*") if file.is_file())
    serving.terminate()
    assert "Traceback" not in serving.communicate(timeout=30)[1]


def refuses_strangers(origin, token):
    with httpx.Client(base_url=origin) as client:
        page = client.get(f"/?token={token}")
        assert "unsafe" not in page.headers["content-security-policy"]
        files = re.findall(r'"(/static/[^"]+)"', page.text)
        assert {client.get(file).status_code for file in files} == {200}
        others = [f"/{path}?token={token}" for path in ("", "none", *(f"api/{name}" for name in API.split()))]
        for path, method in ((path, method) for path in [*files[:2], files[-1], *others] for method in ("GET", "POST")):
            attempts = [
                (path.replace(token, ""), {}),
                (path.replace(token, "wrong"), {}),
                (path, {"Host": "example.org"}),
                (path, {"Origin": "http://localhost:1"}),
            ]
            statuses = [client.request(method, it, headers=headers).status_code for it, headers in attempts]
            assert statuses == [401, 401, 403, 403], path
    for shown, sender, status in (("wrong", origin, 401), (token, "http://localhost:1", 403)):
        with pytest.raises(InvalidStatus, match=str(status)):
            connect(f"{origin.replace('http', 'ws')}/api/overview?token={shown}", origin=sender, proxy=None)


@pytest.mark.parametrize("text", NO_LINKS, ids=lambda text: text[:20])
def test_markdown_stays_inert(text):
    assert not re.search(r"\('(a|img|script)',", repr(markdown(text))[:10_000])


def test_no_cause_of_a_stop_reaches_the_page_as_jargon():
    causes = [cause for literal in get_args(StopCause) for cause in get_args(literal)]
    for standing in ["waiting_user", *(f"active ({cause})" for cause in causes)]:
        assert re.fullmatch(r"Goal [a-z ,]+\. Why \(here\)\.", reworded(f"Goal {standing}. Why (here)."))


def test_a_patch_is_split_into_files_whatever_their_names(tmp_path):
    put(tmp_path, {"old name": "a\nb\nc\n", "gone": "-- x\n", "a b/c b/d": "1\n"})
    make_repository(tmp_path)
    (tmp_path / "old name").rename(tmp_path / 'new "name"')
    (tmp_path / "gone").unlink()
    put(tmp_path, {"a b/c b/d": "++ 2\ndiff --git a/x b/x\n", "é\ttab": "", "picture": b"\0\1"})
    git(tmp_path, "add", "-A")
    goal = new_goal("Go", id="g", thread_id="t", now=0, limits=NO_LIMITS)
    _, files = split_patch(git(tmp_path, "-c", "core.quotePath=false", "diff", "--cached"), goal)
    assert {it["path"]: (it["change"], it["added"], it["removed"]) for it in files} == {
        "a b/c b/d": ("changed", 2, 1),
        "gone": ("deleted", 0, 1),
        'new "name"': ("renamed", 0, 0),
        "picture": ("added", 0, 0),
        "é\ttab": ("added", 0, 0),
    }


@pytest.mark.parametrize(
    ("model", "settings"),
    [
        ("gpt-6.2-sol", {}),
        ("claude-sonnet-5-6", {}),
        ("anthropic:other", {"base_url": "http://127.0.0.1:1/v1"}),
        ("claude-by-proxy", {"base_url": "http://127.0.0.1:1/v1"}),
        ("openrouter:a/b", {}),
        ("mine", {"base_url": "https://mine.openai.azure.com/openai/v1"}),
        ("mine", {"models": {"mine": {"base_url": "http://127.0.0.1:1/v1", "api_key_env": "MINE"}}}),
    ],
)
@pytest.mark.parametrize("others_are_set", [False, True])
def test_a_typed_key_goes_where_its_model_looks_for_one(model, settings, others_are_set, monkeypatch):
    for provider in ("OPENAI", "ANTHROPIC", "OPENROUTER") * others_are_set:
        monkeypatch.setenv(f"{provider}_API_KEY", "another")
    settings = Settings(**parsed(settings))
    monkeypatch.setenv(variable_for(model, settings), "typed")
    assert endpoint_for(model, settings).key == "typed"
