"""A thread's conversation: reading it a page at a time, and writing to it."""

from functools import partial

from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import BaseRoute, Route

from goalgraph.rules import commands
from goalgraph.rules.errors import Refused
from goalgraph.rules.goal import is_open
from goalgraph.store.transcript import new_id
from goalgraph.web.reading import Body, Subject, number, post
from goalgraph.web.showing import Json, show_entry, show_state

_PAGE_ENTRIES = 150
_CANNOT_BE_UNDONE = {
    "set": {"title": "Replace the open goal?", "action": "Replace goal"},
    "clear": {"title": "Clear this goal?", "action": "Clear goal"},
    "waive": {"title": "Waive this?", "action": "Waive"},
}


class Message(Body):
    text: str
    question_id: str | None = None
    """The question that the page showed; blank if it showed none."""
    ask_first: bool = False
    """If it is a command that cannot be undone, do nothing, and answer with the question to put to the user."""


class Conversation(Subject):
    def routes(self) -> list[BaseRoute]:
        return [
            Route("/messages", self.entries),
            post("/messages", Message, self.send),
            Route("/picture", self.picture),
        ]

    def entries(self, request: Request) -> Response:
        journal = self.journal(request)
        entries = journal.transcript.before(number(request, "before"), _PAGE_ENTRIES + 1)
        page = [show_entry(entry) for entry in entries[-_PAGE_ENTRIES:]]
        state = show_state(self.service, journal)
        return JSONResponse({"entries": page, "more": len(entries) > _PAGE_ENTRIES, "state": state})

    def send(self, request: Request, message: Message) -> Json:
        """Without a thread, it begins one."""
        if not message.text.strip():
            raise Refused("The message is empty.")
        if not request.query_params.get("thread"):
            thread_id = new_id()[:8]
            self.runs.start(partial(self.service.send, thread_id, message.text))
            return {"id": thread_id}
        journal, service = self.journal(request), self.service.with_threads_own_settings()
        goal = journal.view().goal
        verb = commands.parse(message.text, goal).verb
        if message.ask_first and is_open(goal) and verb in _CANNOT_BE_UNDONE:
            return {"ask": _CANNOT_BE_UNDONE[verb]}
        question_id = message.question_id if verb == "say" else None
        self.runs.start(
            partial(service.send, journal.thread_id, message.text, question_id=question_id, must_exist=True)
        )
        return {"id": journal.thread_id}

    def picture(self, request: Request) -> Response:
        entry_id = request.query_params.get("entry", "")
        data, media_type = self.service.picture(self.journal(request), entry_id, number(request, "number"))
        return Response(data, media_type=media_type)
