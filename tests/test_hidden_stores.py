"""No command reads a credential store, the config file or the state, and everything else stays readable."""

import os
import threading

import pytest

from goalgraph import Refused
from tests.conftest import KEY, eventually, put
from tests.homes import MADE_UP
from tests.scripted import bash, call, met, spec, tick

STORES = ".ssh/id_ed25519 .aws/credentials .config/gh/hosts.yml .netrc .docker/config.json .gnupg/private-keys-v1.d/a"


def test_stores_are_hidden_and_every_folder_is_listed(use, home, tmp_path):
    put(home, dict.fromkeys(STORES.split(), MADE_UP) | {"notes": "a", ".config/app/rc": "b", ".ssh/id.pub": "c"})
    put(tmp_path, {"config/config.toml": f"# {MADE_UP}", "other/test_it.py": "def test_it(): pass"})
    *denied, search, ordinary, listed, tested = use(
        *(bash(f"cat ~/{store}") for store in STORES.split()),
        bash("cat $GOALGRAPH_CONFIG"),
        bash("head -c 6 $GOALGRAPH_HOME/goalgraph.db"),
        bash("grep -rs made-up ~ ../config ../home"),
        bash("cat ~/notes ~/.config/app/rc ~/.ssh/id.pub"),
        bash("ls / ~ ~/.config $GOALGRAPH_HOME > /dev/null && ls ~/.aws"),
        bash("pytest -q -p no:cacheprovider ../other"),
    )
    assert all("Permission denied" in it and it.count("allow_read=") == 1 and "allow_write" not in it for it in denied)
    assert denied[0].endswith(f"allow_read={home}/.ssh]") and search == "[Exit code 2.]"
    assert (ordinary, listed) == ("abc", "credentials") and "1 passed" in tested


def test_no_role_check_or_job_reads_a_store(thread, server, home):
    put(home, {".netrc": MADE_UP})
    look = bash("cat ~/.netrc")
    server.script(
        worker=[bash("cat ~/.netrc", background=True), call("wait"), bash("touch done")],
        refiner=[look, spec("It is done")],
        judge=[look + call("list"), met(tick(1, "."), tick(2, "."))],
    )
    thread.run(checks=["test -e done && ! cat ~/.netrc"], max_turns=1)
    for role in ("worker", "refiner", "judge"):
        assert not any(MADE_UP in request.text for request in server.requests[role])
        assert f"allow_read={home}/.netrc" in server.requests[role][-1].text


def test_allow_read_lifts_only_what_it_names(use, thread, home):
    put(home, {".aws/credentials": "a", ".ssh/deploy": "b", ".ssh/own": MADE_UP})
    thread.settings = {"allow_read": ["~/.aws", "~/.ssh/deploy"]}
    allowed, denied = use(bash("cat ~/.aws/credentials ~/.ssh/deploy"), bash("cd ~/.ssh && cat own"))
    assert allowed == "ab" and f"allow_read={home}/.ssh]" in denied


def test_links_do_not_lead_into_a_store(use, home, workspace):
    put(home, {"dotfiles/aws/credentials": MADE_UP, "dotfiles/key": MADE_UP, ".netrc": MADE_UP, "dotfiles/vimrc": "a"})
    (home / ".ssh").mkdir()
    (home / ".aws").symlink_to("dotfiles/aws")
    (home / ".ssh/id").symlink_to("../dotfiles/key")
    (home / "shortcut").symlink_to(".netrc")
    (home / "second name").hardlink_to(home / ".netrc")
    (workspace / "link").symlink_to(home / ".netrc")
    found, ordinary = use(bash("ln ~/.netrc hard; grep -Rs made-up ~ ."), bash("cat ~/dotfiles/vimrc"))
    assert MADE_UP not in found and ordinary == "a"


def test_stores_that_variables_move_are_hidden(use, home, tmp_path, monkeypatch):
    moved = tmp_path / "moved"
    files = "xdg/gh/hosts.yml gpg/secring.gpg aws docker/config.json kube1 kube2".split()
    put(moved, dict.fromkeys(files, MADE_UP) | {"xdg/app": "a"})
    put(home, {".config/gh/hosts.yml": MADE_UP})
    for name, value in {
        "XDG_CONFIG_HOME": moved / "xdg",
        "GNUPGHOME": moved / "gpg",
        "AWS_SHARED_CREDENTIALS_FILE": moved / "aws",
        "DOCKER_CONFIG": moved / "docker",
        "KUBECONFIG": f"{moved}/kube1:{moved}/kube2",
        "NETRC": os.devnull,
        "GH_CONFIG_DIR": home,
    }.items():
        monkeypatch.setenv(name, str(value))
    found, ordinary = use(bash("grep -rs made-up ~ ../moved"), bash("cat /dev/null ../moved/xdg/app"))
    assert MADE_UP not in found and ordinary == "a"


def test_of_what_appears_later_only_stores_are_hidden(thread, server, home, workspace):
    def log_in():
        eventually((workspace / "started").exists)
        put(home, {".aws/credentials": MADE_UP, ".npmrc": f"_authToken={MADE_UP}", "notes": "a", "new/file": "b"})
        (workspace / "go").touch()

    threading.Thread(target=log_in).start()
    during = bash("touch started; until [ -e go ]; do sleep 0.01; done; grep -rs made-up ~")
    server.script(worker=[during + bash("grep -rs made-up ~") + bash("cat ~/notes ~/new/file")])
    thread.send("Go")
    assert server.requests["worker"][-1].results == ["[Exit code 2.]", "[Exit code 2.]", "ab"]


def test_rules_that_have_served_for_a_while_still_follow_a_change(thread, server, home):
    put(home, {"ordinary": MADE_UP})

    def after_the_user_has_moved_it(_):
        (home / "ordinary").rename(home / ".netrc")
        put(home, {"new": "plain"})
        return bash("cat ~/new ~/.netrc")

    server.script(worker=[bash("sleep 2.2"), bash("true"), bash("true"), after_the_user_has_moved_it])
    thread.send("Go")
    result = server.requests["worker"][-1].last
    assert result.startswith("plain") and MADE_UP not in result


def test_a_settings_file_is_hidden_only_while_it_holds_a_credential(use, home):
    harmless = {".npmrc": "//r/:_authToken=${NPM_TOKEN}", ".yarnrc.yml": 'npmAuthToken: "${T}"', ".condarc": "a: b"}
    private = {
        ".m2/settings.xml": f"<password>{MADE_UP}</password>",
        ".gradle/gradle.properties": f"repoPassword = {MADE_UP}",
        ".config/pip/pip.conf": f"[global]\nindex-url = http://me:{MADE_UP}@127.0.0.1/simple",
    }
    put(home, harmless | private)
    readable, found = use(bash("cd; cat " + " ".join(harmless)), bash("grep -rs made-up ~ $TMPDIR"))
    assert readable == "".join(harmless.values()) and MADE_UP not in found


def test_a_store_stays_hidden_in_a_folder_that_may_be_written(use, thread, home):
    put(home, {".cargo/credentials.toml": MADE_UP, ".codex/log": ""})
    thread.settings = {"allow_write": ["~/.cargo", "~/.codex"]}
    denied, made = use(bash("cat ~/.cargo/credentials.toml"), bash("echo a > ~/.codex/new; cat ~/.codex/new"))
    assert "allow_read=" in denied and made == "a"


def test_a_workspace_that_holds_a_store_is_refused(thread, server, home, workspace):
    put(workspace, {"aws/credentials": MADE_UP, "done": ""})
    (home / ".aws").symlink_to(workspace / "aws")
    with pytest.raises(Refused, match=f"allow_read={workspace}/aws"):
        thread.run()
    assert not server.requests and thread.run(allow_read=["~/.aws"])["status"] == "achieved"


def test_a_command_does_not_read_the_runtimes_environment(cli, server, home, workspace):
    def look(_):
        process = f"/proc/{cli.started[0].pid}"
        return bash(f"cat {process}/environ {process}/task/*/environ {process}/root$HOME/.netrc > seen; touch done")

    put(home, {".netrc": MADE_UP})
    server.script(worker=[look])
    assert cli.start_goal(afresh=True).wait() == 0
    assert KEY not in (workspace / "seen").read_text() and not (workspace / "seen").read_text()


def test_worker_command_reads_its_prompt_and_no_other_state(thread, home, workspace):
    command = "cat /dev/stdin > prompt; grep -rls SQLite $GOALGRAPH_HOME --include=*.db > state; touch done"
    assert thread.run(worker_command=command)["status"] == "achieved"
    assert "Do the work" in (workspace / "prompt").read_text() and not (workspace / "state").read_text()
