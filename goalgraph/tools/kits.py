"""Which role has which tools."""

from collections.abc import Sequence

from goalgraph.rules.goal import Goal
from goalgraph.settings import Settings
from goalgraph.tools import commands, plan, reading, searching, web, writing
from goalgraph.tools.tool import Tool

Kit = dict[str, Tool]


def _looking(settings: Settings) -> list[Tool]:
    online = [web.web_search, web.web_fetch] if web.has_web(settings) else []
    return [reading.read, reading.list_folder, searching.grep, searching.glob, *online]


def inspection_kit(settings: Settings, *more: Tool) -> Kit:
    """Without a sandbox, nothing could keep their shell from writing."""
    shell = [commands.inspecting_bash] if settings.sandbox else []
    return {tool.name: tool for tool in [*_looking(settings), *shell, *more]}


def worker_kit(settings: Settings, goal: Goal | None, custom: Sequence[Tool]) -> Kit:
    tools = [writing.write, writing.edit, commands.bash, *_looking(settings), commands.wait, commands.kill]
    tools.append(plan.update_goal if goal else plan.create_goal)
    if goal and settings.attended:
        tools.append(plan.ask_user)
    if goal and goal["judge_when"] == "on_claim":
        tools += [plan.todo_create, plan.todo_update, plan.todo_list, plan.get_goal]
    return {tool.name: tool for tool in [*tools, *custom]}
