"""The models that a thread remembers: which they are, and changing one."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from goalgraph.redaction import Redactor
from goalgraph.rules.errors import Refused
from goalgraph.rules.goal import is_open
from goalgraph.settings import ROLE_MODELS, Settings, parsed, resolve
from goalgraph.store.journal import Journal

_MODEL_SETTINGS = (*ROLE_MODELS.values(), "fallback_model")


def models_in(settings: Settings) -> dict[str, str | None]:
    """By setting. None is a model that is yet to be chosen by the key that is set, or no fallback."""
    usual = settings.model or (settings.judge_model if settings.worker_command else None)
    models = {name: getattr(settings, name) or usual for name in ROLE_MODELS.values()}
    return models | {"fallback_model": settings.fallback_model}


def checked_choice(model: str, role: str) -> dict[str, Any]:
    """As a setting. `role` is that setting's name, or the role's."""
    name = ROLE_MODELS.get(role, role)
    if name not in _MODEL_SETTINGS:
        raise Refused(f"There is no role {role!r}. The roles are {', '.join(ROLE_MODELS)} and fallback_model.")
    if len(model.split()) != 1 or not model.strip().isprintable():
        raise Refused("Give a model's name, as one word.")
    return parsed({name: model})


def unenforceable_with(settings: Settings, choice: Mapping[str, Any]) -> dict[str, str]:
    """The limits that the models could then not be held to. Raises Refused if the chosen one lacks a key or package."""
    from goalgraph.models.role import Role  # slow to import

    settings = replace(settings, **choice)
    limits: dict[str, str] = {}
    for name in filter(None, dict.fromkeys(models_in(settings).values())):
        try:
            limits |= Role("worker", name, None, settings, Redactor(settings.secrets())).unenforceable()
        except Refused:
            if name in choice.values():  # another role's model may be the next to be put right
                raise
    return limits


def remember_model(journal: Journal, choice: Mapping[str, Any]) -> None:
    """With the rank of a flag. The caller holds the lease."""
    if journal.details["python_objects"]:
        raise Refused("This thread was built on Python objects, so only that program can change its model.")
    changed = journal.reloaded()
    settings, _ = resolve({}, changed.details["settings"])
    unenforceable = unenforceable_with(settings, choice)
    if not settings.worker_command:
        changed.details["unenforceable"] = unenforceable
    goal = changed.view().goal
    if goal and is_open(goal):
        changed.refuse_unenforceable(goal)
    changed.details["settings"].setdefault("given", {}).update(choice)
    changed.save()
    journal.details = changed.details
