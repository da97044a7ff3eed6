"""What a goal did: its record, its changes and its report."""

from starlette.requests import Request
from starlette.responses import JSONResponse, PlainTextResponse, Response
from starlette.routing import BaseRoute, Route

from goalgraph.rules.goal import Goal
from goalgraph.store.journal import Journal
from goalgraph.web.markdown import markdown
from goalgraph.web.patches import split_patch
from goalgraph.web.reading import Subject, number
from goalgraph.web.showing import show_goal
from goalgraph.workspace.secret_files import patch_without_secrets


class Review(Subject):
    def routes(self) -> list[BaseRoute]:
        return [
            Route("/goal", self.record),
            Route("/goals", self.history),
            Route("/diff", self.diff),
            Route("/changes", self.changes),
            Route("/report", self.report),
            Route("/proof", self.proof),
        ]

    def record(self, request: Request) -> Response:
        return JSONResponse(show_goal(self.goal(request)[1]))

    def history(self, request: Request) -> Response:
        return JSONResponse([show_goal(goal) for goal in self.journal(request).goals()])

    def diff(self, request: Request) -> Response:
        return PlainTextResponse(self._patch(*self.goal(request), number(request, "turn")))

    def changes(self, request: Request) -> Response:
        journal, goal = self.goal(request)
        notes, files = split_patch(self._patch(journal, goal, number(request, "turn")), goal)
        return JSONResponse({"notes": notes, "files": files})

    def report(self, request: Request) -> Response:
        return PlainTextResponse(self.service.report(*self.goal(request)))

    def proof(self, request: Request) -> Response:
        """The report, both to read and to copy."""
        text = self.service.report(*self.goal(request))
        return JSONResponse({"text": text, "markdown": markdown(text)})

    def _patch(self, journal: Journal, goal: Goal, turn: int) -> str:
        patch = self.service.diff(journal, goal, turn=turn or None).decode(errors="replace")
        return patch_without_secrets(patch, self.service.redactor(journal))
