"""The settings and objects that a member runs with."""

from dataclasses import replace
from typing import Any

from goalgraph.rules.groups import Group, Member
from goalgraph.rules.limits import all_but_limits
from goalgraph.runtime.options import GraphOptions
from goalgraph.settings import ambient, parsed

_THE_SAME_FOR_ALL_ATTEMPTS = ("judge_model", "refine_model")


def options_of(options: GraphOptions, group: Group, member: Member) -> GraphOptions:
    """`options` are those of the group's run. The member's own settings come on top, and only the group notifies."""
    given = _remembered(group) | dict(options.given)
    given.pop("workspace", None)
    options = without_limits(replace(options, given=given))
    if "model" in member["settings"]:
        options = _for_another_worker(options, first_attempts_model=group["members"][0]["settings"]["model"])
    return replace(options, given={**options.given, **parsed(member["settings"]), "notify": ()})


def without_limits(options: GraphOptions) -> GraphOptions:
    """A group's limits are not a member's own. And no server keeps a member's checkpoints."""
    return replace(
        options, given=all_but_limits(options.given), defaults=all_but_limits(options.defaults), served=False
    )


def _remembered(group: Group) -> dict[str, Any]:
    """What the group was given, and what was set around it then and is not set now."""
    today = ambient()
    gone = {name: value for name, value in group["settings"].get("ambient", {}).items() if name not in today}
    return parsed(gone | group["settings"].get("given", {}))


def _for_another_worker(options: GraphOptions, first_attempts_model: str) -> GraphOptions:
    """A judge or refiner without a model of its own keeps the usual one, where it would follow the worker's."""
    given, models = dict(options.given), dict(options.models)
    settings = ambient() | given
    usual_object = models.pop("model", None)
    for name in _THE_SAME_FOR_ALL_ATTEMPTS:
        if settings.get(name) or name in models:
            continue
        if usual_object:
            models[name] = usual_object
        else:
            given[name] = settings.get("model") or first_attempts_model
    return replace(options, given=given, models=models)
