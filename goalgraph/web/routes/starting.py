"""The list of threads, and the form that starts a goal."""

import os
import re
import time
from concurrent.futures import Future, wait
from contextlib import suppress
from functools import partial

from pydantic import Field
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import BaseRoute, Route

from goalgraph.rules.errors import Refused
from goalgraph.rules.goal import checked_text, is_open
from goalgraph.rules.limits import LIMITS
from goalgraph.runtime.options import checked_workspace
from goalgraph.service import Service
from goalgraph.settings import parsed
from goalgraph.settings.parsers import parse_path
from goalgraph.store.journal import Journal
from goalgraph.store.transcript import new_id
from goalgraph.web.keys import try_model
from goalgraph.web.reading import Body, FieldRefused, Subject, blaming, post, read_limits
from goalgraph.web.showing import Json, show_threads

_PREPARING_SECONDS = 10
_RECENT_FOLDERS = 10
_FIELDS_BY_WORDS = {"cannot be measured": "measure", "Set `price`": "price", "worktree": "worktree"}
"""Where the form should lead after a run's own refusal, since these fields are folded away."""
_PATH = re.compile(r"(?:\\.|\[[^\]\n]*\]|[^,\n])+")
"""A comma or a line's end parts paths, unless it has a backslash before it or stands in brackets."""


class Protection(Body):
    workspace: str = ""
    protect: tuple[str, ...] = ()


class Start(Protection):
    objective: str
    checks: tuple[str, ...] = ()
    criteria: tuple[str, ...] = ()
    hidden_checks: tuple[str, ...] = ()
    hide: tuple[str, ...] = ()
    limits: dict[str, str] = Field(default_factory=dict)
    minimize: str = ""
    maximize: str = ""
    target: str = ""
    model: str = ""
    judge_model: str = ""
    key: str = ""
    price: str = ""
    permissions: str = ""
    worktree: bool | None = None
    setup: str = ""
    copied: tuple[str, ...] = ()


class Starting(Subject):
    def routes(self) -> list[BaseRoute]:
        return [
            Route("/threads", self.threads),
            Route("/defaults", self.defaults),
            post("/threads", Start, self.start),
            post("/unmatched", Protection, self.unmatched),
        ]

    def threads(self, _: Request) -> Response:
        return JSONResponse({"threads": show_threads(self.service), "workspace": self._default_folder()})

    def defaults(self, _: Request) -> Response:
        """What a field of the form stands for while it is blank, and the values that it offers."""
        settings = self.service.settings
        names = ("model", "worktree", *LIMITS)
        values = {name: getattr(settings, name) for name in names}
        folders = list(dict.fromkeys(journal.origin for journal in Journal.select(self.service.database)))
        offers = {"model": list(settings.models or {}), "workspace": folders[:_RECENT_FOLDERS]}
        return JSONResponse(values | {"workspace": self._default_folder(), "offers": offers})

    def unmatched(self, _: Request, form: Protection) -> list[str]:
        folder = self._folder(form)
        with blaming("protect"):
            return self.service.unmatched_globs(folder, _paths(form.protect))

    def start(self, _: Request, form: Start) -> Json:
        """All that can be wrong is tried before there is a thread, the model last, since that costs a request."""
        given = _input(form)
        service = Service(self.service.given | _settings(form) | {"workspace": self._folder(form)})
        try_model(service, service.settings.model, form.key)
        if form.judge_model.strip():
            with blaming("judge_model"):
                service.try_model(service.settings.judge_model)
        thread_id = new_id()[:8]
        try:
            run = self.runs.start(partial(service.run, thread_id, given))
            _wait_until_prepared(run, service, thread_id)
        except Refused as refusal:
            if refused := service.lookup(thread_id):
                with suppress(Refused):
                    service.delete(refused)
            for words, field in _FIELDS_BY_WORDS.items():
                if words in str(refusal):
                    raise FieldRefused(field, str(refusal)) from None
            raise
        return {"id": thread_id}

    def _default_folder(self) -> str:
        return self.service.settings.workspace or os.getcwd()

    def _folder(self, form: Protection) -> str:
        if "\0" in form.workspace:
            raise FieldRefused("workspace", "That is no valid path.")
        named = os.path.expanduser(form.workspace.strip())
        with blaming("workspace"):
            return checked_workspace(self.service.settings, parse_path(os.path.join(self._default_folder(), named)))


def _wait_until_prepared(run: Future[object], service: Service, thread_id: str) -> None:
    """A number that cannot be measured refuses a goal that has begun. If that is soon, the form is still there."""
    deadline = time.monotonic() + _PREPARING_SECONDS
    while not run.done() and time.monotonic() < deadline:
        goal = service.find(thread_id).view().goal
        if goal and is_open(goal) and not (goal["metric"] and goal["metric"]["baseline"] is None):
            return
        wait([run], 0.05)
    if run.done():
        run.result()


def _input(form: Start) -> Json:
    with blaming("objective"):
        checked_text(form.objective)
    metric = {"minimize": form.minimize, "maximize": form.maximize, "target": form.target}
    return {
        **form.model_dump(include={"objective", "checks", "criteria", "hidden_checks"}),
        "protect": _paths(form.protect),
        "hide": _paths(form.hide),
        **read_limits({name: text for name, text in form.limits.items() if text.strip()}),
        **{name: text.strip() for name, text in metric.items() if text.strip()},
    }


def _settings(form: Start) -> Json:
    """Those that the form sets. The server's own hold for the rest."""
    texts = form.model_dump(include={"model", "judge_model", "permissions", "setup"})
    settings: Json = {name: text for name, text in texts.items() if text.strip()}
    if form.price.strip():
        with blaming("price"):
            settings |= parsed({"price": form.price})
    if form.worktree is not None:
        settings["worktree"] = form.worktree
    if copied := _paths(form.copied):
        settings["copy"] = copied
    return settings


def _paths(lines: tuple[str, ...]) -> list[str]:
    return [path.strip() for path in _PATH.findall("\n".join(lines)) if path.strip()]
