"""Reading a batch file. Everything that is wrong with one is refused here, before any work."""

import hashlib
import json
import os
import tomllib
from collections.abc import Mapping, Sequence
from difflib import get_close_matches
from graphlib import CycleError
from pathlib import Path
from typing import Any, NamedTuple

from goalgraph.night.tasks import GOAL_KEYS, MOST_AT_ONCE, count_of, new_task
from goalgraph.redaction import Redactor
from goalgraph.rules.errors import Refused
from goalgraph.rules.groups import Task, in_order
from goalgraph.rules.limits import LIMITS, NO_LIMITS, limits_among, with_limits
from goalgraph.settings import FIELDS, parsed
from goalgraph.workspace.files import decode
from goalgraph.workspace.folders import top_of

MOST_GOALS = 200
_MOST_BYTES = 2_000_000
_LONGEST_NAME = 60

_SETTINGS = ("setup", "copy", "measure_repeats")
"""The only ones that a file may hold. It often comes with the project, so it must not widen what a goal may touch."""
_FILE_KEYS = ("goal", "jobs", *_SETTINGS, *LIMITS)
_TABLE_KEYS = ("name", "text", "after", "worktree", "attempts", "attempt_models", *GOAL_KEYS, *_SETTINGS, *LIMITS)


class BatchFile(NamedTuple):
    """What a file asks for."""

    tasks: list[Task]
    """Each behind those that it comes after."""
    limits: dict[str, Any]
    jobs: int | None


def read_batch(path: str, workspace: str, redact: Redactor) -> BatchFile:
    document = _document(path)
    try:
        _refuse_unknown(document, _FILE_KEYS)
        tables = _by_name(document.get("goal"))
        shared = _settings_in(document)
        tasks = {name: _task(table, shared, Path(path).parent, redact) for name, table in tables.items()}
        limits = limits_among(document)
        with_limits(NO_LIMITS, limits)
        jobs = count_of("jobs", document["jobs"], MOST_AT_ONCE) if "jobs" in document else None
        return BatchFile(_hiding_together(_ordered(tasks), path, workspace), limits, jobs)
    except Refused as refusal:
        raise Refused(f"{path}: {refusal}") from None


def _document(path: str) -> dict[str, Any]:
    if not os.path.isfile(path):
        raise Refused(f"The batch file {path} {'is not a file' if os.path.exists(path) else 'does not exist'}.")
    if os.path.getsize(path) > _MOST_BYTES:
        raise Refused(f"The batch file {path} is over the limit of 2 MB.")
    try:
        return tomllib.loads(decode(Path(path).read_bytes()).content)
    except (OSError, ValueError, RecursionError) as problem:
        raise Refused(f"Cannot read {path} as TOML: {problem}") from None


def _refuse_unknown(table: Mapping[str, Any], known: Sequence[str]) -> None:
    for key in table:
        if key in known:
            continue
        if key.replace("-", "_") in FIELDS.keys() - known:
            raise Refused(f"{key} cannot be set in a batch file. Give it as a flag, or in your config file.")
        if key in _TABLE_KEYS:
            raise Refused(f"{key} belongs in a [[goal]] table.")
        hint = "".join(f" Did you mean {match}?" for match in get_close_matches(key, known, 1))
        raise Refused(f"Unknown key {key!r}.{hint}")


def _by_name(tables: object) -> dict[str, dict[str, Any]]:
    if not (isinstance(tables, list) and tables and all(isinstance(table, dict) for table in tables)):
        raise Refused("Give each goal as a [[goal]] table, with `name` and `text`.")
    if len(tables) > MOST_GOALS:
        raise Refused(f"It has {len(tables):,} goals, and the limit is {MOST_GOALS}.")
    named: dict[str, dict[str, Any]] = {}
    for number, table in enumerate(tables, 1):
        name = table.get("name")
        if not (isinstance(name, str) and name.strip() and name.isprintable() and len(name) <= _LONGEST_NAME):
            raise Refused(f"Goal {number} needs a `name`: one line of at most {_LONGEST_NAME} characters.")
        if name in named:
            raise Refused(f"Two goals are named {name!r}.")
        named[name] = table
    return named


def _settings_in(table: Mapping[str, Any]) -> dict[str, Any]:
    return parsed({name: table[name] for name in _SETTINGS if name in table})


def _task(table: Mapping[str, Any], shared: Mapping[str, Any], folder: Path, redact: Redactor) -> Task:
    try:
        _refuse_unknown(table, _TABLE_KEYS)
        if not isinstance(table.get("text"), str):
            raise Refused("It needs a `text`.")
        if table.get("worktree", True) is not True:
            raise Refused("Every goal of a batch works in a worktree, so `worktree` can only be true.")
        given = {**table, "objective": table["text"].strip()}
        if "hide" in table:
            given["hide"] = [str(folder / os.path.expanduser(path)) for path in _texts(table, "hide")]
        return new_task(table["name"], given, redact) | {
            "settings": {**shared, **_settings_in(table)},
            "after": list(dict.fromkeys(_texts(table, "after"))),
            "digest": hashlib.sha256(json.dumps(table, sort_keys=True, default=str).encode()).hexdigest()[:16],
        }
    except Refused as refusal:
        raise Refused(f"goal {table['name']!r}: {refusal}") from None


def _texts(table: Mapping[str, Any], key: str) -> list[str]:
    value = table.get(key, [])
    texts = [value] if isinstance(value, str) else value
    if not (isinstance(texts, list) and all(isinstance(text, str) and text for text in texts)):
        raise Refused(f"{key} must be a list of texts, none of them blank.")
    return texts


def _ordered(tasks: Mapping[str, Task]) -> list[Task]:
    for task in tasks.values():
        if unknown := [name for name in task["after"] if name not in tasks]:
            hint = "".join(f" Did you mean {match!r}?" for match in get_close_matches(unknown[0], tasks, 1))
            raise Refused(f"goal {task['name']!r} comes after {unknown[0]!r}, but no goal has that name.{hint}")
    try:
        return [tasks[name] for name in in_order({name: task["after"] for name, task in tasks.items()})]
    except CycleError as cycle:
        raise Refused(f"`after` makes a cycle: {' → '.join(cycle.args[1])}.") from None


def _hiding_together(tasks: list[Task], path: str, workspace: str) -> list[Task]:
    """One goal's worker could pass on what is hidden from another's, and the file itself spells out hidden checks."""
    hidden = [it for task in tasks for it in task["input"].get("hide", ())]
    if any(task["input"].get("hidden_checks") for task in tasks):
        if Path(path).is_relative_to(top_of(workspace)):
            raise Refused("Workers could read its hidden_checks, since it is in the project. Move it out of there.")
        hidden.append(path)
    if not hidden:
        return tasks
    return [task | {"input": task["input"] | {"hide": list(dict.fromkeys(hidden))}} for task in tasks]
