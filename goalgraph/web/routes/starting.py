"""The list of threads, and the forms that start a goal or a batch."""

import os
import re

from pydantic import Field
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import BaseRoute, Route

from goalgraph.night.batch_file import read_batch
from goalgraph.rules.goal import checked_text
from goalgraph.rules.limits import LIMITS
from goalgraph.runtime.options import checked_workspace
from goalgraph.service import Service
from goalgraph.settings import parsed
from goalgraph.settings.parsers import parse_path
from goalgraph.store.journal import Journal
from goalgraph.web.keys import try_model
from goalgraph.web.launching import start_attempts, start_batch, start_thread
from goalgraph.web.reading import Body, FieldRefused, Subject, blaming, post, read_limits
from goalgraph.web.showing import Json

_RECENT_FOLDERS = 10
_PATH = re.compile(r"(?:\\.|\[[^\]\n]*\]|[^,\n])+")
"""A comma or a line's end parts paths, unless it has a backslash before it or stands in brackets."""


class InFolder(Body):
    workspace: str = ""


class Protection(InFolder):
    protect: tuple[str, ...] = ()


class Work(InFolder):
    limits: dict[str, str] = Field(default_factory=dict)
    model: str = ""
    key: str = ""
    price: str = ""
    permissions: str = ""


class Batch(Work):
    file: str
    jobs: str = ""


class Start(Work, Protection):
    objective: str
    checks: tuple[str, ...] = ()
    criteria: tuple[str, ...] = ()
    hidden_checks: tuple[str, ...] = ()
    hide: tuple[str, ...] = ()
    minimize: str = ""
    maximize: str = ""
    target: str = ""
    judge_model: str = ""
    worktree: bool | None = None
    setup: str = ""
    copied: tuple[str, ...] = ()
    attempts: str = ""
    attempt_models: tuple[str, ...] = ()


class Starting(Subject):
    def routes(self) -> list[BaseRoute]:
        return [
            Route("/threads", self.threads),
            Route("/defaults", self.defaults),
            post("/threads", Start, self.start),
            post("/batches", Batch, self.start_batch),
            post("/unmatched", Protection, self.unmatched),
        ]

    def threads(self, _: Request) -> Response:
        return JSONResponse(self.runs.listing.current(afresh=True) | {"workspace": self._default_folder()})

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
        """All that can be wrong is tried before there is a thread, the models last, since each costs a request."""
        given, attempts = _input(form), _attempts(form)
        settings = _settings(form) | {"workspace": self._folder(form)}
        if attempts:
            settings.pop("worktree", None)  # each attempt has one
        service = Service(self.service.given | settings)
        models = list(dict.fromkeys(attempts.get("attempt_models", ())))
        usual = service.settings.model or next(iter(models), None)
        try_model(service, usual, form.key)
        others = [("judge_model", form.judge_model.strip()), *(("attempt_models", model) for model in models)]
        for field, model in others:
            if model and model != usual:
                with blaming(field):
                    service.try_model(model)
        if attempts:
            return {"group": start_attempts(service, self.runs, given | attempts)}
        return {"id": start_thread(service, self.runs, given)}

    def start_batch(self, _: Request, form: Batch) -> Json:
        folder = self._folder(form)
        file = _path_in(folder, form.file, "file")
        given: Json = _limits(form) | {"jobs": form.jobs.strip()}
        service = Service(self.service.given | _model_settings(form) | {"workspace": folder})
        with blaming("file"):
            read_batch(file, folder, service.redactor())
        try_model(service, service.settings.model, form.key)
        return {"group": start_batch(service, self.runs, file, given)}

    def _default_folder(self) -> str:
        return self.service.settings.workspace or os.getcwd()

    def _folder(self, form: InFolder) -> str:
        folder = _path_in(self._default_folder(), form.workspace, "workspace")
        with blaming("workspace"):
            return checked_workspace(self.service.settings, folder)


def _path_in(folder: str, typed: str, field: str) -> str:
    if "\0" in typed:
        raise FieldRefused(field, "That is no valid path.")
    with blaming(field):
        return parse_path(os.path.join(folder, os.path.expanduser(typed.strip())))


def _input(form: Start) -> Json:
    with blaming("objective"):
        checked_text(form.objective)
    metric = {"minimize": form.minimize, "maximize": form.maximize, "target": form.target}
    return {
        **form.model_dump(include={"objective", "checks", "criteria", "hidden_checks"}),
        "protect": _paths(form.protect),
        "hide": _paths(form.hide),
        **_limits(form),
        **{name: text.strip() for name, text in metric.items() if text.strip()},
    }


def _limits(form: Work) -> Json:
    return read_limits({name: text for name, text in form.limits.items() if text.strip()})


def _attempts(form: Start) -> Json:
    """Empty for one goal alone."""
    models, number = " ".join(form.attempt_models).replace(",", " ").split(), form.attempts.strip()
    return {"attempts": number, "attempt_models": models} if models or number not in ("", "1") else {}


def _model_settings(form: Work) -> Json:
    """Those that the form sets. The server's own hold for the rest."""
    texts = form.model_dump(include={"model", "judge_model", "permissions"})
    settings: Json = {name: text for name, text in texts.items() if text.strip()}
    if form.price.strip():
        with blaming("price"):
            settings |= parsed({"price": form.price})
    return settings


def _settings(form: Start) -> Json:
    settings = _model_settings(form)
    if form.setup.strip():
        settings["setup"] = form.setup
    if form.worktree is not None:
        settings["worktree"] = form.worktree
    if copied := _paths(form.copied):
        settings["copy"] = copied
    return settings


def _paths(lines: tuple[str, ...]) -> list[str]:
    return [path.strip() for path in _PATH.findall("\n".join(lines)) if path.strip()]
