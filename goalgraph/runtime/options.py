"""What a graph was built with."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from langchain_core.runnables import Runnable
from pydantic import SecretStr

from goalgraph.redaction import Redactor
from goalgraph.rules.errors import Refused
from goalgraph.rules.text import storable
from goalgraph.settings import ROLE_MODELS, Settings, parsed, resolve
from goalgraph.tools.custom import custom_tool
from goalgraph.tools.tool import Tool
from goalgraph.workspace.sandbox import refuse_exposed_state
from goalgraph.workspace.secret_files import redactor_for


@dataclass(frozen=True)
class GraphOptions:
    """The settings, and the Python objects that no setting can hold."""

    given: Mapping[str, Any]
    defaults: Mapping[str, Any] = field(default_factory=dict)
    """Below every other source, and not remembered."""
    models: Mapping[str, Any] = field(default_factory=dict)
    """Chat model objects, by the setting that they stand in for."""
    tools: Sequence[Tool] = ()
    worker: Runnable[Any, Any] | None = None
    served: bool = False
    """A LangGraph server supplies the checkpointer."""
    journal_key: str | None = None
    """For one run: the journal to go on in if the state names none, as after a rollback of the thread's first run."""
    goal_id: str | None = None
    """For the run that starts a group's member: the id under which the group's budget knows its goal."""
    starts_from: Sequence[str] = ()
    """For a new thread: the threads whose proven work its worktree begins with, in the order in which it is merged."""

    @classmethod
    def of(
        cls,
        settings: Mapping[str, Any],
        tools: Sequence[Any] = (),
        worker: Runnable[Any, Any] | None = None,
        defaults: Mapping[str, Any] | None = None,
    ) -> "GraphOptions":
        model_settings = (*ROLE_MODELS.values(), "fallback_model")
        models = {name: settings[name] for name in model_settings if isinstance(settings.get(name), Runnable)}
        for name, model in models.items():
            _chat_models(name, model)
        if worker is not None and not isinstance(worker, Runnable):
            raise Refused("worker must be a LangGraph graph or another LangChain runnable.")
        custom = [custom_tool(tool) for tool in tools]
        given = parsed({name: it for name, it in settings.items() if name not in models})
        options = cls(given, defaults or {}, models, custom, worker)
        if "workspace" in given:
            checked_workspace(options.settings(), given["workspace"])
        return options

    @property
    def has_python_objects(self) -> bool:
        return bool(self.models or self.tools or self.worker)

    def settings(self) -> Settings:
        """As they are for a new thread."""
        return resolve(self.given, defaults=self.defaults)[0]

    def redactor(self, settings: Settings | None = None, workspace: str | None = None) -> Redactor:
        """For a thread with these settings, or a new one."""
        objects = [model for name, given in self.models.items() for model in _chat_models(name, given)]
        values = [value for model in objects for value in vars(model).values()]
        keys = [value.get_secret_value() for value in values if isinstance(value, SecretStr)]
        return redactor_for(settings or self.settings(), workspace, keys)


def _chat_models(setting: str, given: Runnable[Any, Any]) -> list[Runnable[Any, Any]]:
    """Raises Refused if it is no chat model."""
    from goalgraph.models.wrappers import unwrap  # slow to import

    return [unwrapped.model for unwrapped in unwrap(given, setting)]


def checked_workspace(settings: Settings, folder: str) -> str:
    if not os.path.isdir(folder):
        raise Refused(f"The workspace {folder} {'is not a folder' if os.path.exists(folder) else 'does not exist'}.")
    if folder != storable(folder):
        raise Refused(f"The workspace's path {folder} is not valid UTF-8. Rename it.")
    refuse_exposed_state(settings, [folder])
    return folder
