"""The page's files and its JSON. No rule about goals lives here."""

import asyncio
import json
import os
from collections.abc import AsyncIterator
from functools import partial
from itertools import count, islice
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import HTMLResponse, JSONResponse, PlainTextResponse, Response, StreamingResponse
from starlette.routing import Route

from goalgraph.rules import describe
from goalgraph.rules.commands import COMMANDS, CONTROLS
from goalgraph.rules.errors import GoalError, Refused
from goalgraph.rules.goal import Goal, is_open
from goalgraph.rules.limits import show_limits
from goalgraph.rules.text import clip, one_line, some
from goalgraph.service import Service
from goalgraph.store.journal import Journal
from goalgraph.store.transcript import Entry, new_id
from goalgraph.web.runs import Runs
from goalgraph.workspace.secret_files import patch_without_secrets

_STATIC = Path(__file__).parent / "static"
_FILES = {"app.js": "text/javascript", "app.css": "text/css"}
_PAGE_ENTRIES = 200
_POLL_SECONDS = 0.04
_POLLS_BETWEEN_VIEWS = 3
_MAX_BODY_BYTES = 1_000_000
_MAX_DIFF_CHARS = 500_000


class Message(BaseModel, extra="forbid"):
    text: str


class Start(BaseModel, extra="forbid"):
    objective: str
    workspace: str = ""
    checks: list[str] = []
    criteria: list[str] = []
    protect: list[str] = []
    hidden_checks: list[str] = []
    hide: list[str] = []
    limits: dict[str, str] = {}


class Routes:
    def __init__(self, service: Service, runs: Runs, token: str) -> None:
        self._service = service
        self._runs = runs
        self._token = token

    def app(self) -> Starlette:
        routes = [
            Route("/", self.page),
            *(Route(f"/{name}", self.file) for name in _FILES),
            Route("/api/threads", self.threads),
            Route("/api/threads", self.start, methods=["POST"]),
            Route("/api/messages", self.entries),
            Route("/api/messages", self.send, methods=["POST"]),
            Route("/api/events", self.events),
            Route("/api/goal", self.goal),
            Route("/api/diff", self.diff),
            Route("/api/report", self.report),
        ]
        return Starlette(routes=routes, exception_handlers={GoalError: _explain, ValidationError: _explain})

    def page(self, _: Request) -> Response:
        return HTMLResponse((_STATIC / "index.html").read_text().replace("{token}", self._token))

    def file(self, request: Request) -> Response:
        name = request.url.path.lstrip("/")
        return Response((_STATIC / name).read_bytes(), media_type=_FILES[name])

    def threads(self, _: Request) -> Response:
        threads = [
            {
                "id": journal.thread_id,
                "title": one_line(goal["text"][:500]) if goal else "Conversation",
                "status": goal and goal["status"],
                "standing": _standing(goal) if goal else "no goal",
                "running": running,
            }
            for journal, (goal, _, running) in self._service.threads()
        ]
        return JSONResponse({"threads": threads, "workspace": self._service.settings.workspace or os.getcwd()})

    async def start(self, request: Request) -> Response:
        form, thread_id = Start.model_validate_json(await _body(request)), new_id()[:8]
        given = form.model_dump(exclude={"workspace", "limits"}) | {key: it for key, it in form.limits.items() if it}
        service = Service(self._service.given | ({"workspace": form.workspace} if form.workspace else {}))
        await run_in_threadpool(self._runs.start, partial(service.run, thread_id, given))
        return JSONResponse({"id": thread_id})

    async def send(self, request: Request) -> Response:
        text = Message.model_validate_json(await _body(request)).text
        if not text.strip():
            raise Refused("The message is empty.")
        thread_id = request.query_params.get("thread") or new_id()[:8]
        service = self._service.with_threads_own_settings() if self._service.lookup(thread_id) else self._service
        await run_in_threadpool(self._runs.start, partial(service.send, thread_id, text))
        return JSONResponse({"id": thread_id})

    def entries(self, request: Request) -> Response:
        journal = self._journal(request)
        entries = journal.transcript.before(_number(request.query_params.get("before")), _PAGE_ENTRIES)
        return JSONResponse({"entries": entries, "more": len(entries) == _PAGE_ENTRIES, "state": _state(journal)})

    def events(self, request: Request) -> Response:
        """Read from the journal, so it is the same for a goal that another process runs."""
        journal = self._journal(request)
        after = _number(request.headers.get("last-event-id") or request.query_params.get("after"))

        def news(seq: int, with_state: bool) -> tuple[list[Entry], dict[str, Any] | None]:
            if with_state and not Journal.select(journal.database, "key = ?", journal.key):
                return [], {"gone": True}
            entries = list(islice(journal.transcript.after(seq), _PAGE_ENTRIES))
            return entries, _state(journal) if entries or with_state else None

        async def stream(seq: int) -> AsyncIterator[str]:
            known = None
            for poll in count():
                entries, state = await run_in_threadpool(news, seq, poll % _POLLS_BETWEEN_VIEWS == 0)
                if entries or (state and state != known):
                    seq, known = entries[-1]["seq"] if entries else seq, state
                    yield f"id: {seq}\ndata: {json.dumps({'entries': entries, 'state': state})}\n\n"
                if self._runs.is_closing:
                    return
                await asyncio.sleep(_POLL_SECONDS)

        return StreamingResponse(stream(after), media_type="text/event-stream")

    def goal(self, request: Request) -> Response:
        return JSONResponse(_described(self._goal(request)))

    def diff(self, request: Request) -> Response:
        journal = self._journal(request)
        patch = self._service.diff(journal, self._goal(request)).decode(errors="replace")
        return PlainTextResponse(clip(patch_without_secrets(patch, self._service.redactor(journal)), _MAX_DIFF_CHARS))

    def report(self, request: Request) -> Response:
        return PlainTextResponse(self._service.report(self._journal(request), self._goal(request)))

    def _journal(self, request: Request) -> Journal:
        return self._service.find(request.query_params.get("thread", ""))

    def _goal(self, request: Request) -> Goal:
        return self._service.goal_of(self._journal(request), request.query_params.get("goal"))


def _state(journal: Journal) -> dict[str, Any]:
    goal, question, running = journal.view()
    is_asking = not is_open(goal) or (goal is not None and goal["status"] == "waiting_user")
    return {
        "goal": goal and _described(goal),
        "question": question if is_asking else None,
        "running": running,
        "workspace": journal.workspace,
    }


def _standing(goal: Goal) -> str:
    return "waiting for you" if goal["status"] == "waiting_user" else describe.standing(goal)


def _described(goal: Goal) -> dict[str, Any]:
    words = {
        "chip": describe.chip(goal),
        "standing": _standing(goal),
        "usage": describe.show_usage(goal),
        "roles": {role: describe.show_spend(spend) for role, spend in goal["usage"]["by_role"].items()},
        "limits": show_limits(goal),
        "obstacles": describe.obstacles(goal),
        "buttons": [name for name in CONTROLS if not COMMANDS[name].usage],
        "open": is_open(goal),
    }
    return {**goal, "words": words}


async def _body(request: Request) -> bytes:
    body = b""
    async for chunk in request.stream():
        if len(body := body + chunk) > _MAX_BODY_BYTES:
            raise Refused("The request is over 1 MB.")
    return body


def _number(text: str | None) -> int:
    return int(text) if text and text.isdecimal() and len(text) < 18 else 0


def _explain(_: Request, failure: Exception) -> Response:
    if isinstance(failure, ValidationError):
        first = failure.errors()[0]
        return PlainTextResponse(f"The request is malformed: {first['msg']} ({some(first['loc'])})", 400)
    return PlainTextResponse(str(failure), 400 if isinstance(failure, Refused) else 500)
