"""The table of built-in tools: who has each, and when. What a call does to the world is declared on the tool."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from goalgraph.rules.goal import Goal
from goalgraph.settings import Settings
from goalgraph.tools import commands, diffing, grep, listing, plan, reading, recorded_calls, web, writing
from goalgraph.tools.tool import Tool

Toolset = dict[str, Tool]


class Condition(NamedTuple):
    """When a tool is offered, in words for the manual and as a test of the settings and the open goal."""

    words: str
    holds: Callable[[Settings, Goal | None], object]


class Listing(NamedTuple):
    """One row of the table."""

    tool: Tool
    roles: Sequence[str]
    when: Condition = Condition("", lambda settings, goal: True)


_WORKER, _INSPECTORS, _ALL = ["worker"], ["judge", "refiner"], ["worker", "judge", "refiner"]
_ONLINE = Condition("`TAVILY_API_KEY` is set", lambda settings, goal: web.has_web(settings))
_CONFINED = Condition("the sandbox is on", lambda settings, goal: settings.sandbox)
_GOAL = Condition("a goal is open", lambda settings, goal: goal)
_NO_GOAL = Condition("no goal is open", lambda settings, goal: not goal)
_ATTENDED = Condition("`attended`", lambda settings, goal: goal and settings.attended)
_ON_CLAIM = Condition("`judge_when=on_claim`", lambda settings, goal: goal and goal["judge_when"] == "on_claim")

CATALOG = (
    Listing(writing.write, _WORKER),
    Listing(writing.edit, _WORKER),
    Listing(commands.bash, _WORKER),
    Listing(reading.read, _ALL),
    Listing(listing.list_folder, _ALL),
    Listing(grep.grep, _ALL),
    Listing(listing.glob, _ALL),
    Listing(web.web_search, _ALL, _ONLINE),
    Listing(web.web_fetch, _ALL, _ONLINE),
    Listing(commands.inspecting_bash, _INSPECTORS, _CONFINED),
    Listing(diffing.diff, ["judge"]),
    Listing(recorded_calls.search_calls, ["judge"]),
    Listing(commands.wait, _WORKER),
    Listing(commands.kill, _WORKER),
    Listing(plan.update_goal, _WORKER, _GOAL),
    Listing(plan.create_goal, _WORKER, _NO_GOAL),
    Listing(plan.ask_user, _WORKER, _ATTENDED),
    Listing(plan.todo_create, _WORKER, _ON_CLAIM),
    Listing(plan.todo_update, _WORKER, _ON_CLAIM),
    Listing(plan.todo_list, _WORKER, _ON_CLAIM),
    Listing(plan.get_goal, _WORKER, _ON_CLAIM),
)


def tools_for(role: str, settings: Settings, goal: Goal | None = None, custom: Sequence[Tool] = ()) -> Toolset:
    """A custom tool replaces a built-in one of its name."""
    built_in = [row.tool for row in CATALOG if role in row.roles and row.when.holds(settings, goal)]
    return {tool.name: tool for tool in [*built_in, *custom]}
