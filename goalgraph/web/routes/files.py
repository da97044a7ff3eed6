"""Changing the user's files: rolling a goal back, and applying a worktree's work. Each has a dry run and an undo."""

from dataclasses import asdict

from starlette.requests import Request
from starlette.routing import BaseRoute

from goalgraph.night.apply import apply_named
from goalgraph.rules.errors import Refused
from goalgraph.web.reading import Body, Subject, post
from goalgraph.web.showing import Json


class Change(Body):
    force: bool = False
    dry_run: bool = False


class Rollback(Change):
    turn: str


class Apply(Change):
    undo: bool = False
    threads: tuple[str, ...] = ()
    """Those that a plan or an apply has named, since a batch may have proven more goals by now."""


class Files(Subject):
    def routes(self) -> list[BaseRoute]:
        return [post("/rollback", Rollback, self.roll_back), post("/apply", Apply, self.apply)]

    def roll_back(self, request: Request, form: Rollback) -> Json:
        return self.service.roll_back(*self.goal(request), form.turn, force=form.force, dry_run=form.dry_run)._asdict()

    def apply(self, request: Request, form: Apply) -> Json:
        is_group = "group" in request.query_params
        name = self.group(request).name if is_group else self.journal_of_latest_goal(request).thread_id
        try:
            result = apply_named(
                self.service, name, force=form.force, dry_run=form.dry_run, undo=form.undo, only=form.threads
            )
        except Refused as refusal:
            raise Refused(str(refusal).replace("add --force", "tick Force")) from None
        return asdict(result)
