"""No secret reaches a request, an event, a log or the database, and ordinary values stay. All values are made up."""

import json
import os
import random
import re
import string
import time

import pytest

from goalgraph import build_graph
from goalgraph.rules.errors import Refused
from goalgraph.rules.markers import SECRET
from tests.conftest import CONFIG, KEY, git, make_repository, put
from tests.documents import numbered
from tests.scripted import bash, call, forever, met, say, unmet, write

PASSWORD = "c0rrect-h0rse-battery"


def letters(rng, count, alphabet=string.ascii_letters + string.digits):
    return "".join(rng.choices(alphabet, k=count))


TOKEN_SHAPES = [
    lambda rng: "ghp_" + letters(rng, 36),
    lambda rng: "github_pat_" + letters(rng, 60),
    lambda rng: "glpat-" + letters(rng, 20),
    lambda rng: "AKIA" + letters(rng, 16, string.ascii_uppercase),
    lambda rng: "sk-ant-api03-" + letters(rng, 60),
    lambda rng: "sk_live_" + letters(rng, 24),
    lambda rng: "xoxb-" + letters(rng, 40),
    lambda rng: "npm_" + letters(rng, 36),
    lambda rng: f"eyJ{letters(rng, 17)}.eyJ{letters(rng, 30)}.{letters(rng, 43)}",
]
HIDING_PLACES = [
    (".env", "DB_PASSWORD={}\n"),
    (".env", 'export STRIPE_SECRET="{}"  # live\n'),
    (".env.local", "apiKey = '{}'\r\n"),
    ("services/api/.env.production", "DATABASE_URL=postgres://app:{}@db.example/app\n"),
    (".npmrc", "//registry.example/:_authToken={}\n"),
    (".pypirc", "[private]\npassword = {}\n"),
    ("config/secrets.yml", "mail:\n  smtp_password: {}\n"),
    ("credentials.json", '{{"client_secret": "{}"}}\n'),
    (".git/config", '[remote "origin"]\n\turl = https://me:{}@git.example/a.git\n'),
]
VARIABLES = ["GH_TOKEN", "AWS_SECRET_ACCESS_KEY", "PGPASSWORD", "MY_APP_API_KEY"]


def plant(rng, workspace, monkeypatch):
    """Secrets in files, in variables and by their shape. Returns them, and the files that hold them."""
    secrets, files = [], {}
    for name, line in rng.sample(HIDING_PLACES, 6):
        secrets.append(letters(rng, rng.randint(12, 48)))
        old = (workspace / name).read_text() if (workspace / name).exists() else ""
        files[name] = files.get(name, old) + line.format(secrets[-1])
    for name in VARIABLES:
        secrets.append(letters(rng, 6) + rng.choice("/+&=-") + letters(rng, rng.randint(12, 30)))
        monkeypatch.setenv(name, secrets[-1])
    tokens = [shape(rng) for shape in rng.sample(TOKEN_SHAPES, 4)]
    files["scratch.txt"] = "".join(f"try {token} next\n" for token in tokens)
    put(workspace, files)
    return [*secrets, *tokens, KEY], list(files)


def ways_to_look(rng, files):
    everything = f"cat {' '.join(files)}; env"
    ways = [
        *(call("read", path=name) for name in files),
        call("grep", pattern="."),
        bash(everything),
        bash(f"({everything}) >&2; exit 1"),
        bash(f"seq {rng.randint(1, 3000)}; {everything}; seq {rng.randint(3000, 30000)}"),
        bash(f"({everything}) | tr '\\n' ' ' | tee tests/copied.txt"),
        bash("env | cut -d= -f2-; git remote -v"),
        bash("python -c 'import json, os; print(json.dumps(dict(os.environ)))'"),
        bash(everything, background=True),
        bash(f"for file in {' '.join(files)}; do echo '# touched' >> $file; done"),
    ]
    return rng.sample(ways, len(ways))


@pytest.mark.parametrize("seed", range(4))
def test_planted_secrets_are_found_nowhere(server, workspace, cli, tmp_path, monkeypatch, seed):
    rng = random.Random(seed)
    put(workspace, {".gitignore": rng.choice(["", ".env*\n.npmrc\n"]), "tests/test_a.py": ""})
    make_repository(workspace)
    secrets, files = plant(rng, workspace, monkeypatch)
    server.script(
        worker=[*ways_to_look(rng, files), say(), say()],
        judge=forever(call("grep", pattern=".") + call("read", path=files[0]), unmet()),
    )
    graph = build_graph(workspace=workspace, pass_env=rng.sample(VARIABLES, 3))
    given = {"objective": f"Log in with {secrets[0]}", "checks": [f"cat {' '.join(files)}; env; false"], "max_turns": 2}
    events = list(graph.stream(given, CONFIG, stream_mode=["values", "updates", "messages", "custom"]))
    cli("say", "t", f"Or with {secrets[1]} or {secrets[6]}")
    events += graph.stream({"messages": f"Or {secrets[2]}"}, CONFIG, stream_mode=["values", "custom"])

    stored = [file for file in (tmp_path / "home").rglob("*") if file.is_file()]
    places = {
        "requests": json.dumps([request.body for requests in server.requests.values() for request in requests]),
        "events": repr(events),
        **{command: cli(command, "t", code=None).stdout for command in ("status", "log", "report")},
        **{str(file): file.read_bytes().decode("latin-1") for file in stored if "snapshots.git" not in file.parts},
    }
    assert all(SECRET in places[name] for name in ("requests", "events", "log"))
    assert [(place, secret) for place, text in places.items() for secret in secrets if secret in text] == []


def test_a_providers_key_reaches_no_command(use):
    [result] = use(bash(f"env; cat /proc/{os.getpid()}/environ"))
    assert "OPENAI_API_KEY=" not in result and "environ: Permission denied" in result


def test_ordinary_values_stay(use, workspace):
    ordinary = [
        "DEBUG=true",
        "SITE_URL=https://example.org/some/long/path",
        "TOKEN_LIMIT=100000000000000",
        "TOKEN_MAX_AGE=30",
        "JWT_EXPIRES_IN=15m",
        "PASSWORD_RETRIES=5",
        "SESSION_COOKIE_SAMESITE=Lax",
        "COREPACK_INTEGRITY_KEYS=keys-that-are-published",
        "REQUIRE_AUTH=false",
        "TLS_KEY=./certs/server.key",
        "API_KEY=${FROM_THE_VAULT}",
        "# as in postgres://user:password@host",
        "QUEUE=amqp://${USER}:${PASSWORD}@queue",
    ]
    files = {".env": "\n".join(ordinary), "a.py": "password = input()\ntoken = next(tokens)"}
    put(workspace, files)
    assert use(*(call("read", path=name) for name in files)) == list(map(numbered, files.values()))


def test_the_projects_commands_still_get_their_secrets(use, workspace):
    put(workspace, {".env": f"DB_PASSWORD={PASSWORD}\n"})
    [result] = use(bash('. ./.env; echo "$DB_PASSWORD has ${#DB_PASSWORD} letters"'))
    assert f"{SECRET} has {len(PASSWORD)} letters" in result


@pytest.mark.parametrize("value", ["postgres", "123456", "local-development"])
def test_a_short_or_tracked_secret_is_replaced_only_in_its_own_line_or_url(use, workspace, value):
    put(workspace, {"compose.yml": f"image: {value}\n"})
    make_repository(workspace)
    put(workspace, {".env": f"POSTGRES_PASSWORD={value}\nDB=pg://me:{value}@db/app\nIMAGE={value}\n"})
    assert use(call("read", path=".env"), call("read", path="compose.yml")) == [
        numbered(f"POSTGRES_PASSWORD={SECRET}\nDB=pg://me:{SECRET}@db/app\nIMAGE={value}"),
        numbered(f"image: {value}"),
    ]


def test_staging_a_copy_of_a_secret_does_not_make_it_public(use, workspace):
    make_repository(workspace)
    put(workspace, {".env": f"DB_PASSWORD={PASSWORD}\n"})
    [result] = use(bash("cut -d= -f2 .env > copy; git add -A; git commit -qm copy; cat copy"))
    assert SECRET in result and PASSWORD not in result


def test_a_secret_that_appears_during_the_run_is_known_at_once(use):
    [result] = use(bash("value=$(date +%s%N); echo API_TOKEN=$value > .env; echo made $value"))
    assert f"made {SECRET}" in result


@pytest.mark.parametrize(("encoding", "end"), [("utf-8-sig", "\r\n"), ("utf-16", "\r\n"), ("utf-8", "\r")])
def test_a_secret_is_known_however_its_file_was_saved(use, workspace, encoding, end):
    put(workspace, {".env": f"DEBUG=true{end}DB_PASSWORD={PASSWORD}{end}".encode(encoding), "notes": PASSWORD})
    assert use(call("read", path="notes")) == [numbered(SECRET)]
    assert PASSWORD not in use(bash("cat .env"))[0].replace("\0", "")


def test_no_line_of_a_private_key_is_shown(use, workspace):
    lines = [letters(random.Random(seed), 64) for seed in range(5)]
    key = "\n".join(["-----BEGIN PRIVATE KEY-----", *lines, "-----END PRIVATE KEY-----"])
    put(workspace, {"server.key": key})
    results = use(bash("cat server.key"), bash("tail -3 server.key"), call("grep", pattern="."))
    assert not any(line in result for line in lines for result in results)


def test_the_judge_is_not_sent_the_tokens_in_a_flagged_file(thread, server, workspace):
    make_repository(workspace)
    git(workspace, "remote", "add", "origin", f"https://me:{PASSWORD}@git.example/a.git")
    put(workspace, {".npmrc": "//registry.example/:_authToken=short-1\n"})
    server.script(worker=[bash("git config user.name me; echo fund=false >> .npmrc; touch done")], judge=[met()])
    thread.run(max_turns=1)
    facts = server.requests["judge"][0].text
    assert ".npmrc" in facts and PASSWORD not in facts and "short-1" not in facts


def test_the_log_of_a_job_that_outlives_the_run_is_cleaned(use, thread, cli, workspace, tmp_path):
    put(workspace, {".env": f"DB_PASSWORD={PASSWORD}\n"})
    use(bash("cat .env; touch printed; sleep 600", background=True), bash("until test -e printed; do sleep 0.05; done"))
    logs = [file.read_text() for file in (tmp_path / "home").glob("threads/*/jobs/**/*log")]
    cli("delete", "t")
    assert len(logs) == 1 and SECRET in logs[0] and PASSWORD not in logs[0]


def test_a_model_may_write_a_token_that_it_made_up(use, workspace):
    fixture = 'URL = "postgres://test:test@localhost/test"\nTOKEN = "ghp_' + "a" * 36 + '"\n'
    use(write("fixture.py", fixture))
    assert (workspace / "fixture.py").read_text() == fixture


def test_a_check_is_run_as_it_was_typed_or_refused(thread, workspace):
    put(workspace, {".env": f"DB_PASSWORD={PASSWORD}\n"})
    with pytest.raises(Refused, match="pass_env"):
        thread.run(checks=[f"login {PASSWORD}"])
    check = "DB=postgres://test:test@localhost; test ${#DB} = 30"
    assert thread.run(checks=[check])["status"] == "achieved"


@pytest.mark.parametrize("place", ["\x1b[31m{}\x1b[0m", "+{}", '"a\\n{}"', "https://a.example/bot/{}", "next%3D{}"])
def test_a_token_is_replaced_in_colour_in_a_diff_and_behind_an_escape(use, workspace, place):
    put(workspace, {"notes": place.format(TOKEN_SHAPES[0](random.Random(0)))})
    assert use(bash("cat notes")) == [re.sub(r"\x1b\[\d+m", "", place).format(SECRET)]


def holds_part_of(secret, text):
    return any(secret[start : start + 8] in text for start in range(len(secret) - 7))


def test_no_part_of_a_secret_is_left_where_a_result_is_cut(use, workspace):
    head, tail = "." * 7990 + PASSWORD + "." * 20_000, "." * 20_000 + PASSWORD + "." * 7990
    put(workspace, {".env": f"DB_PASSWORD={PASSWORD}\n", "head": head, "tail": tail, "job": tail[:-4000]})
    results = use(
        bash("cat head"),
        bash("cat tail"),
        call("read", path="head", limit=2),
        bash("cat job", background=True),
        call("wait"),
    )
    assert [result for result in results if holds_part_of(PASSWORD, result)] == []


def test_no_part_of_a_secret_is_left_where_a_diff_or_a_checks_output_is_cut(thread, server, workspace):
    secret = letters(random.Random(0), 200)
    put(workspace, {".env": f"API_TOKEN={secret}\n", "tests/test_a.py": "a\n"})
    server.script(worker=[bash("yes $(cut -d= -f2 .env) | head -3000 > tests/test_a.py")])
    thread.run(checks=["cat tests/test_a.py; false"], max_turns=1)
    thread.send("/goal diff")
    for text in (server.requests["judge"][0].text, thread.reply):
        assert SECRET in text and not holds_part_of(secret, text)


@pytest.mark.parametrize("headers", [[], ["Proc-Type: 4,ENCRYPTED", "DEK-Info: AES-128-CBC,AB", ""]])
def test_a_private_key_in_an_ordinary_file_is_not_shown(use, workspace, headers):
    lines = [letters(random.Random(seed), 64) for seed in range(5)]
    key = ["-----BEGIN RSA PRIVATE KEY-----", *headers, *lines, "-----END RSA PRIVATE KEY-----", "last"]
    put(workspace, {"notes": "\n".join(key)})
    results = use(call("read", path="notes", offset=3), bash("cat -n notes"), call("grep", pattern="."))
    assert not any(line in result for line in lines for result in results)
    assert results[-1].endswith(f"notes:{len(key)}:last")


SPELLINGS = [
    ("credentials.json", '{"port": 5432, "password": "%s"}'),
    ("secrets.json", '{"db": {"password": "%s"}}'),
    ("secrets.toml", 'db = { user = "me", password = "%s" }'),
    ("secrets.yml", "password: >-\n  %s\n"),
    (".envrc", "export A=1 API_TOKEN=%s B=2"),
    (".envrc", "export API_TOKEN=%s; layout python"),
    (".env", "DB_PASSWORD=`%s`"),
    *((".env", f"{name}=%s") for name in ("SSHPASS", "DBPASS", "API_KEYS", "DB_CREDS", "MASTERKEY")),
]


def test_a_secret_is_known_however_its_setting_is_spelled(use, workspace):
    secrets = [letters(random.Random(seed), 20) for seed in range(len(SPELLINGS))]
    put(
        workspace,
        {f"{secret[:4]}/{name}": line % secret for secret, (name, line) in zip(secrets, SPELLINGS, strict=True)},
    )
    put(workspace, {"notes": "\n".join(secrets)})
    assert use(call("read", path="notes")) == [numbered("\n".join([SECRET] * len(secrets)))]


@pytest.mark.parametrize("password", ["$uper5ecret9word7", "*made-up-passwords", "%made-up(word)"])
def test_a_password_that_starts_with_a_sign_is_no_placeholder(use, workspace, password):
    put(workspace, {".env": f"DB_PASSWORD='{password}'"})
    assert use(call("read", path=".env")) == [numbered(f"DB_PASSWORD='{SECRET}'")]


@pytest.mark.parametrize("filling", ["    ", "a=b "])
def test_a_long_line_in_a_file_of_secrets_does_not_hold_up_the_run(use, workspace, filling):
    put(workspace, {".env": "A=x" + filling * 45_000 + "y"})
    started = time.process_time()
    use(call("list"))
    assert time.process_time() - started < 10


def test_a_diff_hides_secrets_on_a_terminal_and_is_exact_when_piped(thread, server, workspace, cli):
    put(workspace, {".env": f"DB_PASSWORD={PASSWORD}\n"})
    server.script(worker=[bash("cp .env done")])
    thread.run()
    screen, terminal = os.openpty()
    with open(screen, "rb", buffering=0) as shown, open(terminal, "wb"):
        cli("diff", stdout=terminal)
        assert f"DB_PASSWORD={SECRET}" in shown.read(4000).decode()
    assert f"+DB_PASSWORD={PASSWORD}" in cli("diff").stdout


def test_a_diff_does_not_show_a_secret_that_was_changed_between_runs(thread, server, workspace):
    put(workspace, {"tests/.env": f"DB_PASSWORD={PASSWORD}\n"})
    thread.run(max_turns=1)
    put(workspace, {"tests/.env": "DB_PASSWORD=another-made-up-one\n"})
    for command in ("budget max_turns=2", "resume", "diff"):
        thread.send(f"/goal {command}")
    for text in (server.requests["judge"][-1].text, thread.reply):
        assert f"-DB_PASSWORD={SECRET}" in text and PASSWORD not in text


def test_a_secret_in_the_standing_instructions_is_neither_sent_nor_stored(thread, server, workspace):
    put(workspace, {".env": f"DB_PASSWORD={PASSWORD}\n"})
    thread.run(instructions=f"Log in with {PASSWORD}", max_turns=1)
    for role in ("worker", "refiner", "judge"):
        assert f"Log in with {SECRET}" in server.requests[role][0].text
    assert PASSWORD not in json.dumps(thread.journal.details)
