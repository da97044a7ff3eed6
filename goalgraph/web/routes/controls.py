"""What the page's buttons do. Each sends an order, never text that could be read as something else."""

from functools import partial

from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import BaseRoute, Route

from goalgraph.rules import commands
from goalgraph.rules.commands import CONTROLS, Order
from goalgraph.rules.errors import Refused
from goalgraph.service import Service
from goalgraph.settings import ambient
from goalgraph.web.keys import try_model
from goalgraph.web.reading import Body, FieldRefused, Subject, post, read_limits
from goalgraph.web.showing import Json


class Command(Body):
    verb: str
    text: str = ""
    item: str | None = None
    """The wording of the item that `text` numbers, as the page showed it."""


class Budget(Body):
    limits: dict[str, str]


class Model(Body):
    model: str
    key: str = ""
    role: str = "model"


class Setup(Body):
    command: str


class Controls(Subject):
    def routes(self) -> list[BaseRoute]:
        return [
            post("/command", Command, self.command),
            post("/budget", Budget, self.budget),
            Route("/models", self.models),
            post("/models", Model, self.set_model),
            post("/setup", Setup, self.set_up),
            post("/stop", Body, self.stop),
            post("/delete", Body, self.delete),
        ]

    def command(self, request: Request, command: Command) -> Json:
        if command.verb not in CONTROLS:
            raise Refused(f"Unknown command {command.verb!r}. The commands are {', '.join(CONTROLS)}.")
        journal, order = self.journal_of_latest_goal(request), Order(command.verb, command.text)
        numbered = {str(number): it["text"] for number, it in enumerate(self.service.goal_of(journal)["checklist"], 1)}
        if command.item is not None and numbered.get(command.text) != command.item:
            raise Refused("Nothing was changed: the checklist is no longer as it was shown.")
        if commands.starts_work(order):
            commands.refuse_if_impossible(order, journal.view().goal)
            service = self.service.with_threads_own_settings()
            self.runs.start(partial(service.send, journal.thread_id, f"/goal {order.verb}", must_exist=True))
        else:
            self.service.control(journal, order)
        return {}

    def budget(self, request: Request, budget: Budget) -> Json:
        pairs = " ".join(f"{name}={value}" for name, value in read_limits(budget.limits).items())
        self.service.control(self.journal_of_latest_goal(request), Order("budget", pairs))
        return {}

    def models(self, request: Request) -> Response:
        return JSONResponse(self.service.models_of(self.journal(request)))

    def set_model(self, request: Request, form: Model) -> Json:
        journal, model = self.journal(request), form.model.strip()
        if not model:
            raise FieldRefused("model", "Name a model.")
        service = self.service.with_threads_own_settings()
        remembered = journal.details["settings"]
        as_it_runs = remembered.get("ambient", {}) | ambient() | remembered.get("given", {}) | service.given
        try_model(Service(as_it_runs), model, form.key)
        service.set_model(journal, model, form.role)
        return {}

    def set_up(self, request: Request, form: Setup) -> Json:
        """Resumes the goal with another setup command."""
        journal, service = self.journal_of_latest_goal(request), self.service.with_threads_own_settings()
        commands.refuse_if_impossible(Order("resume"), journal.view().goal)
        service = Service(service.given | {"setup": form.command})
        self.runs.start(partial(service.send, journal.thread_id, "/goal resume", must_exist=True))
        return {}

    def stop(self, request: Request, _: Body) -> Json:
        self.service.stop(self.journal(request))
        return {}

    def delete(self, request: Request, _: Body) -> Json:
        self.service.delete(self.journal(request))
        return {}
