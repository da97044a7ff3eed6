"""`goalgraph doctor`: each part is really tried, in a scratch folder."""

import tempfile
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from langchain_core.messages import HumanMessage

from goalgraph.cli.printing import say
from goalgraph.halt import Halt
from goalgraph.models.messages import calls_of
from goalgraph.models.meter import Meter
from goalgraph.models.model import Caller, Model
from goalgraph.models.naming import provider_for
from goalgraph.redaction import Redactor
from goalgraph.rules.errors import GoalError
from goalgraph.settings import ROLE_MODELS, Settings, parsed, resolve
from goalgraph.store.checkpointer import checkpointer_on
from goalgraph.store.ledger import Ledger
from goalgraph.store.opening import open_database
from goalgraph.store.sqlite import SqliteDatabase
from goalgraph.tools import reading, web
from goalgraph.workspace.git import run_git
from goalgraph.workspace.output import Output
from goalgraph.workspace.sandbox import Sandbox
from goalgraph.workspace.shell import Shell


def examine(given: Mapping[str, Any]) -> int:
    settings = replace(resolve(parsed(given))[0], retry_for=0)
    models = dict.fromkeys(getattr(settings, name) or settings.model for name in ROLE_MODELS.values())
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder).resolve()
        results = [
            _report("storage", lambda: _try_storage(settings)),
            _report("git", lambda: run_git("--version", cwd=scratch).decode().strip()),
            _report("sandbox", lambda: _try_sandbox(settings, scratch)),
            _report("search", lambda: _try_search(settings)),
            *(_report("model", partial(_try_model, name, settings, scratch)) for name in models),
        ]
    return int(not all(results))


def _report(part: str, attempt: Callable[[], str]) -> bool:
    try:
        say(f"ok    {part}: {attempt()}", fg="green")
    except (GoalError, OSError) as failure:
        say(f"FAIL  {part}: {Redactor()(str(failure))}", fg="red")
        return False
    return True


def _try_storage(settings: Settings) -> str:
    database = open_database(settings)
    checkpointer_on(database)
    with database.transaction(durable=True):
        database.execute("UPDATE journal_format SET version = version")
    if isinstance(database, SqliteDatabase) and database.execute("PRAGMA quick_check") != [("ok",)]:
        raise GoalError(f"{database.location} is damaged. Restore it from a backup, or set another `home`.")
    return f"{database.location} can be written"


def _try_sandbox(settings: Settings, scratch: Path) -> str:
    if not settings.sandbox:
        return "off, so commands run unconfined and the judge has no shell"
    (inside := scratch / "workspace").mkdir()
    shell = Shell(Sandbox(str(inside), str(inside), []))
    try:
        shell.run("touch allowed ../denied", 30, Halt(), Output())
    finally:
        shell.close()
    if not (inside / "allowed").exists() or (scratch / "denied").exists():
        raise GoalError("It does not confine writes. Use Linux 5.13 or later with Landlock, or set sandbox=off.")
    return "a write inside the workspace worked, and one outside was denied"


def _try_search(settings: Settings) -> str:
    if not web.has_web(settings):
        return "off; it needs TAVILY_API_KEY and web=on"
    try:
        web.call_tavily(settings, Halt(), lambda client: client.search("LangGraph", max_results=1))
    except GoalError as failure:
        raise GoalError(f"{failure} Check TAVILY_API_KEY, or set web=off.") from None
    return "Tavily answered"


def _try_model(name: str | None, settings: Settings, scratch: Path) -> str:
    model = Model("worker", provider_for(name, settings), settings, Redactor())
    meter, halt = Meter(Ledger(SqliteDatabase(scratch), "", name or "")), Halt()
    caller = Caller(meter, halt, back_off=lambda seconds, _: halt.sleep(min(seconds, 5)))
    try:
        reply = model.ask([HumanMessage("Use your tool to read the file notes.txt")], [reading.read.schema], caller)
    except GoalError as failure:
        raise GoalError(f"{str(failure).rstrip('.')}. Check the model's name, the key and OPENAI_BASE_URL.") from None
    if not any(call.name == "read" and not call.flaw for call in calls_of(reply)):
        raise GoalError(f"{name} answered without calling a tool. Use a model and a server that support tool calls.")
    notes = [f"{name} calls tools; its window is taken as {model.window:,} tokens"]
    notes += ["it reports no usage, so budgets count the most that each request could cost"] * bool(
        meter.by_role["worker"]["unknown_requests"]
    )
    return "; ".join([*notes, *(f"no {limit}: {why}" for limit, why in model.unenforceable().items())])
