"""News for open pages, over WebSockets: browsers allow few requests at once, and slow a hidden tab's timers.

All of it is read from the journal, so it is the same for a goal that another process runs.
"""

import asyncio
import time
from collections.abc import Callable
from contextlib import suppress
from itertools import islice

from starlette.concurrency import run_in_threadpool
from starlette.routing import BaseRoute, WebSocketRoute
from starlette.websockets import WebSocket, WebSocketDisconnect

from goalgraph.rules.errors import GoalError, Refused
from goalgraph.service import Service
from goalgraph.store.groups import StoredGroup
from goalgraph.store.journal import Journal
from goalgraph.web.listing import Listing
from goalgraph.web.markdown import markdown
from goalgraph.web.reading import Subject, number
from goalgraph.web.showing import Json, show_entry, show_state
from goalgraph.web.showing_groups import show_group

_LIST_SECONDS = 0.25
_SHARE_OF_THE_TIME = 0.05
_THREAD_SECONDS = 0.05
_STATE_SECONDS = {"running": 0.15, "resting": 0.4}
_MOST_ENTRIES = 200


class Events(Subject):
    def routes(self) -> list[BaseRoute]:
        return [
            WebSocketRoute("/overview", self.overview),
            WebSocketRoute("/events", self.events),
            WebSocketRoute("/group/events", self.group_events),
        ]

    async def overview(self, socket: WebSocket) -> None:
        changes = _Changes()
        await _push(socket, lambda: changes.among({"listing": self.runs.listing.current()}), _LIST_SECONDS)

    async def events(self, socket: WebSocket) -> None:
        feed = _Feed(self.service, lambda: self.journal(socket), number(socket, "after"))
        await _push(socket, feed.news, _THREAD_SECONDS)

    async def group_events(self, socket: WebSocket) -> None:
        await _push(socket, _GroupFeed(lambda: self.group(socket), self.runs.listing).news, _LIST_SECONDS)


class _Changes:
    """Remembers what a page was sent."""

    def __init__(self) -> None:
        self._sent: Json = {}

    def among(self, values: Json) -> Json:
        changed = {name: it for name, it in values.items() if name not in self._sent or self._sent[name] != it}
        self._sent |= changed
        return changed


class _Feed:
    """What is new in one thread: its entries, its state, and the reply that is being written."""

    def __init__(self, service: Service, find: Callable[[], Journal], after: int) -> None:
        self._service = service
        self._find = find
        self._after = after
        self._changes = _Changes()
        self._journal: Journal | None = None
        self._next_look = 0.0

    def news(self) -> Json:
        is_due = time.monotonic() >= self._next_look
        if is_due or not self._journal:
            try:
                self._journal = self._find()
            except Refused as refusal:
                return self._changes.among({"gone": str(refusal)})
        entries = list(islice(self._journal.transcript.after(self._after), _MOST_ENTRIES))
        if not (entries or is_due):
            return {}
        state, live = show_state(self._service, self._journal), self._service.live(self._journal)
        self._next_look = time.monotonic() + _STATE_SECONDS["running" if state["running"] else "resting"]
        news = self._changes.among({"state": state, "live": live})
        if "live" in news:
            news["live"] = {**live, "markdown": markdown(live["text"])}
        if entries:
            self._after = entries[-1]["seq"]
            news["entries"] = [show_entry(entry) for entry in entries]
        return news


class _GroupFeed:
    """A group at rest is read again only when the list has changed, and a large one less often than a small one."""

    def __init__(self, find: Callable[[], StoredGroup], listing: Listing) -> None:
        self._find = find
        self._listing = listing
        self._changes = _Changes()
        self._at_rest_in: Json | None = None
        self._next_look = 0.0

    def news(self) -> Json:
        listed, began = self._listing.current(), time.thread_time()
        if listed is self._at_rest_in or time.monotonic() < self._next_look:
            return {}
        try:
            state = show_group(self._find())
        except Refused as refusal:
            return self._changes.among({"gone": str(refusal)})
        self._at_rest_in = None if state["running"] else listed
        self._next_look = time.monotonic() + (time.thread_time() - began) / _SHARE_OF_THE_TIME
        return self._changes.among({"state": state})


async def _push(socket: WebSocket, news: Callable[[], Json], seconds: float) -> None:
    """Until the page leaves, which is all that it ever says. If storage fails, the page asks why and comes back."""
    await socket.accept()
    left = asyncio.ensure_future(socket.receive())
    with suppress(WebSocketDisconnect, GoalError):
        while not left.done():
            message = await run_in_threadpool(news)
            if message and not left.done():
                await socket.send_json(message)
            await asyncio.wait([left], timeout=seconds)
    left.cancel()
