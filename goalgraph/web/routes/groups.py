"""A batch, or a goal's attempts: where it stands, its report, and its controls."""

from functools import partial
from typing import Literal

from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import BaseRoute, Route

from goalgraph.night.groups import Groups
from goalgraph.web.markdown import markdown
from goalgraph.web.reading import Body, Subject, post, read_limits
from goalgraph.web.routes.controls import Budget
from goalgraph.web.showing import Json


class Command(Body):
    verb: Literal["pause", "resume", "clear"]


class GroupControls(Subject):
    def routes(self) -> list[BaseRoute]:
        return [
            Route("/group/proof", self.proof),
            post("/group/command", Command, self.command),
            post("/group/budget", Budget, self.budget),
            post("/group/delete", Body, self.delete),
        ]

    def proof(self, request: Request) -> Response:
        text = Groups(self.service).report(self.group(request))
        return JSONResponse({"text": text, "markdown": markdown(text)})

    def command(self, request: Request, command: Command) -> Json:
        stored = self.group(request)
        if command.verb == "resume":
            self.runs.start_group(partial(Groups(self.service.with_threads_own_settings()).run, {"name": stored.name}))
        else:
            Groups(self.service).stop(stored, command.verb)
        return {}

    def budget(self, request: Request, budget: Budget) -> Json:
        Groups(self.service).set_limits(self.group(request), read_limits(budget.limits))
        return {}

    def delete(self, request: Request, _: Body) -> Json:
        Groups(self.service).delete(self.group(request))
        return {}
