"""What every request must show, and what every response carries."""

import secrets

from starlette.datastructures import MutableHeaders
from starlette.requests import HTTPConnection
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; "
    "img-src 'self' data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
    "require-trusted-types-for 'script'",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


class Guard:
    """The token is no cookie, since a browser would send that to every port of this host, a worker's server too."""

    def __init__(self, app: ASGIApp, token: str, port: int) -> None:
        self._app = app
        self._token = token.encode()
        self._hosts = {f"127.0.0.1:{port}", f"localhost:{port}"}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        await (self._refusal(HTTPConnection(scope)) or self._app)(scope, receive, send_with_headers)

    def _refusal(self, request: HTTPConnection) -> ASGIApp | None:
        if not secrets.compare_digest(_token_in(request).encode(), self._token):
            return PlainTextResponse("Open the address that `goalgraph serve` printed.", 401)
        host = request.headers.get("host")
        if host not in self._hosts or request.headers.get("origin") not in (None, f"http://{host}"):
            return PlainTextResponse("This page answers only itself, on loopback.", 403)
        return None


def _token_in(request: HTTPConnection) -> str:
    """The page's files have it in their path, which a module's imports inherit."""
    path: str = request.scope["path"]
    if path.startswith("/static/"):
        return path.split("/")[2]
    return request.query_params.get("token") or request.headers.get("authorization", "").removeprefix("Bearer ")
