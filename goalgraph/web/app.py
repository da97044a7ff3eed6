"""The page's files and its routes, as one application. No rule about goals lives in this package."""

from pathlib import Path

from pydantic import ValidationError
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import HTMLResponse, PlainTextResponse, Response
from starlette.routing import Mount, Route

from goalgraph.rules.errors import GoalError, Refused
from goalgraph.rules.text import some
from goalgraph.service import Service
from goalgraph.web.reading import FieldRefused
from goalgraph.web.routes.controls import Controls
from goalgraph.web.routes.conversation import Conversation
from goalgraph.web.routes.events import Events
from goalgraph.web.routes.files import Files
from goalgraph.web.routes.groups import GroupControls
from goalgraph.web.routes.review import Review
from goalgraph.web.routes.starting import Starting
from goalgraph.web.runs import Runs

_STATIC = Path(__file__).parent / "static"
_MEDIA_TYPES = {".js": "text/javascript", ".css": "text/css"}
_SUBJECTS = (Starting, Conversation, Events, Controls, Review, Files, GroupControls)


def build_app(service: Service, runs: Runs, token: str) -> Starlette:
    routes = [
        *_files(f"/static/{token}"),
        Mount("/api", routes=[route for subject in _SUBJECTS for route in subject(service, runs).routes()]),
    ]
    return Starlette(routes=routes, exception_handlers={GoalError: _explain, ValidationError: _explain})


def _files(prefix: str) -> list[Route]:
    """They are read once, so that an upgrade cannot give a running server's page half of the next version."""
    files = {f"{prefix}/{it.relative_to(_STATIC)}": it for it in _STATIC.rglob("*") if it.suffix in _MEDIA_TYPES}
    preloads = "".join(f'<link rel="modulepreload" href="{path}">' for path in files if path.endswith(".js"))
    page = (_STATIC / "index.html").read_text("utf-8").replace("{static}", prefix).replace("{preloads}", preloads)
    responses = {
        path: Response(file.read_bytes(), media_type=_MEDIA_TYPES[file.suffix]) for path, file in files.items()
    }
    return [Route(path, response, methods=["GET"]) for path, response in {"/": HTMLResponse(page), **responses}.items()]


def _explain(_: Request, failure: Exception) -> Response:
    if isinstance(failure, ValidationError):
        first = failure.errors()[0]
        return PlainTextResponse(f"The request is malformed: {first['msg']} ({some(first['loc'])})", 400)
    headers = {"Refused-Field": failure.field} if isinstance(failure, FieldRefused) else {}
    return PlainTextResponse(str(failure), 400 if isinstance(failure, Refused) else 500, headers)
