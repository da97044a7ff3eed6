"""`goalgraph doctor`: each part is really tried, in a scratch folder."""

import os
import secrets
import tempfile
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from langchain_core.messages import BaseMessage, HumanMessage, SystemMessage, ToolMessage

from goalgraph.cli.printing import say
from goalgraph.halt import Halt
from goalgraph.models.messages import calls_of
from goalgraph.models.model import Caller
from goalgraph.models.role import Role
from goalgraph.models.trial import on_trial, with_advice
from goalgraph.redaction import Redactor
from goalgraph.rules.errors import GoalError
from goalgraph.rules.text import some
from goalgraph.runtime.options import checked_workspace
from goalgraph.settings import ROLE_MODELS, Settings, parsed, resolve
from goalgraph.store.checkpointer import checkpointer_on
from goalgraph.store.opening import open_database
from goalgraph.store.sqlite import SqliteDatabase
from goalgraph.tools import reading, web
from goalgraph.workspace.git import find_git_dirs, run_git
from goalgraph.workspace.output import Output
from goalgraph.workspace.sandbox import Sandbox, refuse_unenforceable, temp_folder, workers_sandbox
from goalgraph.workspace.scratch import remove
from goalgraph.workspace.shell import Shell


def examine(given: Mapping[str, Any]) -> int:
    settings = resolve(parsed(given))[0]
    report = partial(_report, Redactor(settings.secrets()))
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder).resolve()
        results = [
            report("storage", lambda: _try_storage(settings)),
            report("git", lambda: run_git("--version", cwd=scratch).decode().strip()),
            report("sandbox", lambda: _try_commands(settings, scratch)),
            report("search", lambda: _try_search(settings)),
        ]
        for server in settings.mcp or {}:
            results.append(report("mcp", partial(_try_server, server, settings)))
        for name, roles in _roles_by_model(settings).items():
            results.append(report("model", partial(_try_model, name, roles, settings, scratch)))
    return int(not all(results))


def _roles_by_model(settings: Settings) -> dict[str | None, list[str]]:
    roles: dict[str | None, list[str]] = {}
    usual = settings.model or (settings.judge_model if settings.worker_command else None)
    for role, name in ROLE_MODELS.items():
        roles.setdefault(getattr(settings, name) or usual, []).append(role)
    if settings.fallback_model:
        roles.setdefault(settings.fallback_model, []).append("fallback")
    return roles


def _report(redact: Redactor, part: str, attempt: Callable[[], str]) -> bool:
    try:
        say(f"ok    {part}: {attempt()}", fg="green")
    except (GoalError, OSError) as failure:
        say(f"FAIL  {part}: {redact(str(failure))}", fg="red")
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


def _try_commands(settings: Settings, scratch: Path) -> str:
    refuse_unenforceable(settings)
    inside, state = scratch / "workspace", scratch / "state"
    inside.mkdir()
    state.mkdir()
    (state / "private").write_text("private")
    shell = Shell(Sandbox(str(inside), str(inside), replace(settings, home=str(state), allow_read=())))
    output = Output()
    try:
        shell.run("touch allowed ../denied; cat ../state/private > copy", 30, Halt(), output)
    finally:
        shell.close()
    if not (inside / "allowed").exists():
        raise GoalError(f"A command could not write to its workspace. {output.text(Redactor()).strip()}")
    if not settings.sandbox:
        return "off; a command ran, unconfined, and the judge has no shell"
    if (scratch / "denied").exists():
        raise GoalError("It does not confine writes. Use Linux 5.13 or later with Landlock, or set sandbox=off.")
    if (inside / "copy").read_text():
        raise GoalError("It does not hide credential stores. Run goalgraph in a container that holds none.")
    network = "on" if settings.network else "off"
    return f"a command wrote inside the workspace, and was denied outside and a hidden file; the network is {network}"


def _try_search(settings: Settings) -> str:
    if not web.has_web(settings):
        return "off; it needs TAVILY_API_KEY and web=on"
    try:
        web.call_tavily(settings, Halt(), lambda client: client.search("LangGraph", max_results=1))
    except GoalError as failure:
        raise GoalError(f"{failure} Check TAVILY_API_KEY, or set web=off.") from None
    return "Tavily answered"


def _try_server(name: str, settings: Settings) -> str:
    """In the workspace, where a run would start it, since it may need the project's files."""
    from goalgraph.tools.mcp.toolbox import Toolbox  # slow to import

    assert settings.mcp
    table, key = settings.mcp[name], f"doctor-{secrets.token_hex(4)}"
    with ExitStack() as cleanup:
        cleanup.callback(remove, temp_folder(key))
        if "url" in table:
            sandbox = Sandbox(os.getcwd(), str(temp_folder(key)), settings)  # nothing runs in it
        else:
            root = checked_workspace(settings, settings.workspace or os.getcwd())
            sandbox, _ = workers_sandbox(settings, root, find_git_dirs(root), key)
        toolbox = Toolbox({name: table}, sandbox, Redactor(settings.secrets()))
        cleanup.callback(toolbox.close)
        toolbox.start(Halt())
        return f"{toolbox.describe()[0]}: {some([tool.name for tool in toolbox.tools], 50)}"


def _try_model(name: str | None, roles: list[str], settings: Settings, scratch: Path) -> str:
    role, caller = on_trial(roles[0], name, settings, scratch)
    _exchange(role, caller)
    notes = [
        f"{role.model.provider.name} ({', '.join(roles)}) called a tool and took its result",
        f"its window is taken as {role.model.window:,} tokens",
    ]
    if caller.meter.by_role()[roles[0]]["unknown_requests"]:
        notes.append("it reports no usage, so budgets count the most that each request could cost")
    notes += [f"no {limit}: {why}" for limit, why in role.unenforceable().items()]
    return "; ".join(notes)


def _exchange(role: Role, caller: Caller) -> None:
    """Two steps, since most servers that refuse a history do so only once it holds their own reply."""
    tools = [reading.read.schema]
    messages: list[BaseMessage] = [
        SystemMessage("You do the user's work with tools."),
        HumanMessage("Use your tool to read the file notes.txt, and tell me what it says."),
    ]
    try:
        reply = role.ask(messages, tools, caller)
    except GoalError as failure:
        raise GoalError(with_advice(failure)) from None
    calls = calls_of(reply)
    if not any(call.name == "read" and not call.flaw for call in calls):
        name = role.model.provider.name
        raise GoalError(f"{name} answered without calling a tool. Use a model and a server that support tool calls.")
    results = [ToolMessage("The meeting is on Tuesday.", tool_call_id=call.id) for call in calls]
    try:
        role.ask([*messages, reply, *results], tools, caller)
    except GoalError as failure:
        raise GoalError(f"{str(failure).rstrip('.')}. It called a tool, but did not take the result.") from None
