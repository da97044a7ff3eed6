"""Starting and stopping the server."""

import secrets
import socket
from collections.abc import Callable
from types import FrameType

import uvicorn

from goalgraph.halt import in_background
from goalgraph.rules.errors import Refused
from goalgraph.service import Service
from goalgraph.web.app import build_app
from goalgraph.web.guard import Guard
from goalgraph.web.runs import Runs


def serve(service: Service, port: int, announce: Callable[[str], None], complain: Callable[[str], None]) -> None:
    """The token lives in this process's memory alone, where no sandboxed command can read it."""
    try:
        listener = socket.create_server(("127.0.0.1", port))
    except OSError:
        raise Refused(f"Port {port} is taken or not allowed. Choose another with --port.") from None
    port, token, runs = listener.getsockname()[1], secrets.token_urlsafe(24), Runs(service, complain)

    class Server(uvicorn.Server):
        def handle_exit(self, sig: int, frame: FrameType | None) -> None:
            runs.begin_closing()  # or a request that waits for a run would hold the server up
            super().handle_exit(sig, frame)

    app = Guard(build_app(service, runs, token), token, port)
    config = uvicorn.Config(
        app, log_level="warning", access_log=False, lifespan="off", ws="websockets-sansio", proxy_headers=False
    )
    in_background(runs.resume_abandoned)
    announce(f"http://127.0.0.1:{port}/?token={token}")
    try:
        Server(config).run([listener])
    finally:
        runs.close()
