"""Checking a run's input before any of it is stored."""

import math
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from langchain_core.messages import BaseMessage, convert_to_messages
from langgraph.types import Command

from goalgraph.models.content import attachments_of, with_attachments
from goalgraph.redaction import Redactor
from goalgraph.rules.errors import Refused
from goalgraph.rules.goal import checked_text
from goalgraph.rules.limits import LIMITS, NO_LIMITS, with_limits
from goalgraph.rules.markers import SECRET_IN_A_CHECK
from goalgraph.rules.tamper import is_glob
from goalgraph.rules.text import storable
from goalgraph.settings.parsers import parse_path
from goalgraph.store.transcript import new_id
from goalgraph.workspace.shell import refuse_unrunnable

_LISTS = ("checks", "hidden_checks", "hide", "criteria", "protect")
_METRIC = ("minimize", "maximize", "target")


def checked_input(given: Any, redact: Redactor, *, nested: bool) -> dict[str, Any]:
    """A parent graph hands over its whole state, so only a caller's own unknown keys are mistakes."""
    if not isinstance(given, Mapping):
        raise Refused('The input must be {"objective": …} or {"messages": …}.')
    known = ("objective", "messages", *_LISTS, *_METRIC, *LIMITS)
    if not nested and (unknown := [name for name in given if name not in known]):
        raise Refused(f"Unknown input {unknown[0]!r}. The input takes {', '.join(known)}.")
    fields = {name: given[name] for name in known if given.get(name) is not None}
    checked: dict[str, Any] = {"messages": _messages(fields.get("messages", []), redact)}
    if not fields.get("objective") and (checked["messages"] or "objective" not in fields):
        if not nested and (stray := [name for name in (*_LISTS, *_METRIC, *LIMITS) if fields.get(name)]):
            raise Refused(f"{stray[0]} goes with `objective`. For an open goal's limits, send: /goal budget KEY=VALUE")
        return checked
    if not isinstance(fields["objective"], str):
        raise Refused("objective must be text.")
    checked["objective"] = redact(checked_text(fields["objective"]))
    lists = {name: _texts(name, fields[name]) for name in _LISTS if name in fields}
    checked |= redact.within(lists)
    for name in lists.keys() & {"checks", "hidden_checks"}:
        checked[name] = [_runnable(check, redact) for check in lists[name]]
    if "hide" in lists:
        checked["hide"] = [_absolute(path) for path in lists["hide"]]
    limits = with_limits(NO_LIMITS, {name: fields[name] for name in LIMITS if name in fields})
    if invalid := [glob for glob in checked.get("protect", ()) if not is_glob(glob)]:
        raise Refused(f"protect has {invalid[0]!r}, which is no valid glob. Put a backslash before a literal [.")
    checked |= _metric(fields, redact, nested=nested)
    return checked | {name: limits[name] or 0 for name in LIMITS if name in fields}


def _metric(fields: Mapping[str, Any], redact: Redactor, *, nested: bool) -> dict[str, Any]:
    """A parent graph's state may well have a `target` of its own."""
    directions = [name for name in ("minimize", "maximize") if name in fields]
    if len(directions) > 1:
        raise Refused("A goal has one number to improve: give minimize or maximize, not both.")
    if not directions:
        if "target" in fields and not nested:
            raise Refused("target needs the command that measures it: give minimize or maximize.")
        return {}
    direction, command = directions[0], fields[directions[0]]
    if not isinstance(command, str) or not command.strip():
        raise Refused(f"{direction} must be a command that prints a number.")
    if redact.finds_secret_in(command):
        raise Refused(SECRET_IN_A_CHECK.replace("A check", f"The command to {direction}"))
    metric = {direction: _runnable(command, redact)}
    return metric | {"target": _target(fields["target"])} if "target" in fields else metric


def _target(given: Any) -> float:
    with suppress(ValueError, TypeError, OverflowError):
        if not isinstance(given, bool) and math.isfinite(float(given)):
            return float(given)
    raise Refused(f"target must be a plain number, in the unit that the command prints, such as 0.5; got {given!r}.")


def _runnable(check: str, redact: Redactor) -> str:
    """A check runs as it was typed, so a secret in it cannot be replaced."""
    if redact.finds_secret_in(check):
        raise Refused(SECRET_IN_A_CHECK)
    refuse_unrunnable(storable(check))
    return storable(check)


def _absolute(path: str) -> str:
    if "\0" in path or path != storable(path):
        raise Refused(f"hide has {path!r}, which is no valid path.")
    return parse_path(path)


def checked_command(given: Command[Any], redact: Redactor) -> Command[Any]:
    """Anything but an answer would pass by `intake`, and could mark a goal as achieved."""
    for name in ("update", "goto"):
        if getattr(given, name):
            raise Refused(f"A Command may only resume, and this one has `{name}`. Send a message or a /goal command.")
    return Command(resume=redact.within(given.resume))


def _texts(name: str, value: Any) -> list[str]:
    texts = [value] if isinstance(value, str | Path) else value
    if isinstance(texts, list | tuple):
        texts = [str(text) if isinstance(text, Path) else text for text in texts]
    if not isinstance(texts, list | tuple) or not all(isinstance(text, str) and text.strip() for text in texts):
        raise Refused(f"{name} must be a list of texts, none of them blank.")
    return list(texts)


def _messages(given: Any, redact: Redactor) -> list[BaseMessage]:
    try:
        messages = convert_to_messages(given if isinstance(given, list) else [given])
    except (ValueError, NotImplementedError, KeyError, TypeError) as problem:
        raise Refused(f"messages must be LangChain messages: {str(problem).splitlines()[0]}") from None
    return [message.model_copy(update=_tidy_fields(message, redact)) for message in messages]


def _tidy_fields(message: BaseMessage, redact: Redactor) -> dict[str, Any]:
    """An id, and content without keys. The user's pictures become standard blocks, from any provider's form."""
    content = message.content
    if message.type == "human" and not isinstance(content, str):
        content = with_attachments(message.text, attachments_of(message))
    return {"id": message.id or new_id(), "content": redact.within(content)}
