"""The compiled goal graph."""

import asyncio
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, cast

from langchain_core.runnables import RunnableConfig
from langgraph.types import GraphOutput, StateSnapshot

from goalgraph.graph.launch import launch
from goalgraph.graph.supervised import Config, Launched, SupervisedGraph
from goalgraph.rules.goal import Goal
from goalgraph.runtime.run import CURRENT_RUN, Run
from goalgraph.store.journal import Journal
from goalgraph.store.opening import open_database
from goalgraph.tools.event_loop import EventLoop

_ONLY_IN_THE_JOURNAL = ("running", "phase", "stop_cause", "stop_reason", "usage")


class GoalGraph(SupervisedGraph[Run]):
    """Its states show what has happened since the last checkpoint too."""

    def launch(self, given: Any, callers_config: Any, keywords: dict[str, Any]) -> Launched[Run]:
        return launch(self, self.graph_options, given, callers_config, keywords)

    def enter(self, run: Run, loop: asyncio.AbstractEventLoop | None) -> None:
        CURRENT_RUN.set(run)
        if loop:
            run.event_loop = EventLoop(loop)

    def invoke(self, input: Any, config: Config | None = None, **options: Any) -> Any:
        return self._up_to_date(super().invoke(input, cast(RunnableConfig, config), **options))

    async def ainvoke(self, input: Any, config: Config | None = None, **options: Any) -> Any:
        output = await super().ainvoke(input, cast(RunnableConfig, config), **options)
        return await asyncio.to_thread(self._up_to_date, output)

    def get_state(self, config: Config, *, subgraphs: bool = False) -> StateSnapshot:
        return self._latest(super().get_state(cast(RunnableConfig, config), subgraphs=subgraphs), config)

    async def aget_state(self, config: Config, *, subgraphs: bool = False) -> StateSnapshot:
        snapshot = await super().aget_state(cast(RunnableConfig, config), subgraphs=subgraphs)
        return await asyncio.to_thread(self._latest, snapshot, config)

    def _latest(self, snapshot: StateSnapshot, config: Config) -> StateSnapshot:
        if config["configurable"].get("checkpoint_id"):
            return snapshot  # one from the past stays as it was
        return snapshot._replace(values=self._up_to_date(snapshot.values))

    def _up_to_date(self, values: Any) -> Any:
        """No checkpoint follows a breakpoint, a crash or a late receipt, so only the journal knows of those."""
        if isinstance(values, GraphOutput):
            return replace(values, value=self._up_to_date(values.value))
        goal: Goal | None = values.get("goal") if isinstance(values, dict) else None
        if not goal or not (goal["running"] or goal["usage"]["unknown_requests"]):
            return values
        database = open_database(self.graph_options.settings())
        for journal in Journal.select(database, "thread_id = ? AND goal_id = ?", goal["thread_id"], goal["id"]):
            known: Mapping[str, Any] = journal.view().goal or goal
            if known["status"] == goal["status"]:
                return values | {"goal": {**goal, **{name: known[name] for name in _ONLY_IN_THE_JOURNAL}}}
        return values
