"""Reading a request: its body, and the thread, goal or group that it is about."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, TypeVar

from pydantic import BaseModel
from starlette.concurrency import run_in_threadpool
from starlette.requests import HTTPConnection, Request
from starlette.responses import JSONResponse, Response
from starlette.routing import BaseRoute, Route

from goalgraph.rules.errors import Refused
from goalgraph.rules.goal import Goal
from goalgraph.rules.limits import LIMITS
from goalgraph.service import Service
from goalgraph.store.groups import StoredGroup
from goalgraph.store.journal import Journal
from goalgraph.web.runs import Runs

_MAX_BODY_BYTES = 1_000_000


class Body(BaseModel, extra="forbid"):
    """What a POST may hold."""


B = TypeVar("B", bound=Body)


class FieldRefused(Refused):
    """A refusal that a form shows at one of its fields."""

    def __init__(self, field: str, message: str) -> None:
        super().__init__(message)
        self.field = field


@contextmanager
def blaming(field: str) -> Iterator[None]:
    try:
        yield
    except Refused as refusal:
        raise FieldRefused(field, str(refusal)) from None


class Subject:
    """The routes about one subject."""

    def __init__(self, service: Service, runs: Runs) -> None:
        self.service = service
        self.runs = runs

    def routes(self) -> list[BaseRoute]:
        raise NotImplementedError

    def journal(self, request: HTTPConnection) -> Journal:
        """`key` tells the thread that a page shows from a later one with the same id."""
        thread_id = request.query_params.get("thread", "")
        journal = self.service.lookup(thread_id)
        if not journal or request.query_params.get("key", journal.key) != journal.key:
            raise Refused(f"There is no thread {thread_id!r}. It may have been deleted.")
        return journal

    def group(self, request: HTTPConnection) -> StoredGroup:
        """Its `key` is the time when it was made, since a batch that is deleted and run again has the same name."""
        name = request.query_params.get("group", "")
        stored = StoredGroup.named(self.service.database, name)
        if not stored or request.query_params.get("key") not in (None, str(stored.read()["created_at"])):
            raise Refused(f"There is no batch or set of attempts {name!r}. It may have been deleted.")
        return stored

    def goal(self, request: HTTPConnection) -> tuple[Journal, Goal]:
        journal = self.journal(request)
        return journal, self.service.goal_of(journal, request.query_params.get("goal"))

    def journal_of_latest_goal(self, request: HTTPConnection) -> Journal:
        """For what acts on a thread's latest goal, which must be the one that the page showed."""
        journal, shown = self.goal(request)
        if shown["id"] != self.service.goal_of(journal)["id"]:
            raise Refused("Nothing was changed: this goal has been replaced by another.")
        return journal


def post(path: str, form: type[B], handle: Callable[[Request, B], Any]) -> Route:
    """`handle` may block, and returns JSON."""

    async def endpoint(request: Request) -> Response:
        body = form.model_validate_json(await _body(request))
        return JSONResponse(await run_in_threadpool(handle, request, body))

    return Route(path, endpoint, methods=["POST"])


async def _body(request: Request) -> bytes:
    body = b""
    async for chunk in request.stream():
        body += chunk
        if len(body) > _MAX_BODY_BYTES:
            raise Refused("The request is over 1 MB.")
    return body


def number(request: HTTPConnection, name: str) -> int:
    text = request.query_params.get(name, "")
    return int(text) if text.isdecimal() and len(text) < 18 else 0


def read_limits(fields: Mapping[str, str]) -> dict[str, float]:
    """A blank field is 0, which is no limit."""
    parsers = {str(name): parse for name, parse in LIMITS.items()}
    limits = {}
    for name, text in fields.items():
        if name not in parsers:
            raise Refused(f"Unknown limit {name!r}. The limits are {', '.join(LIMITS)}.")
        try:
            limits[name] = parsers[name](text.strip() or 0)
        except ValueError as expected:
            raise FieldRefused(name, f"{name} must be {expected}; got {text!r}.") from None
    return limits
