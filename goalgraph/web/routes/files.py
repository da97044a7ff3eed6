"""Changing the user's files: rolling a goal back, and applying a worktree's work. Each has a dry run and an undo."""

from dataclasses import asdict

from starlette.requests import Request
from starlette.routing import BaseRoute

from goalgraph import applying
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


class Files(Subject):
    def routes(self) -> list[BaseRoute]:
        return [post("/rollback", Rollback, self.roll_back), post("/apply", Apply, self.apply)]

    def roll_back(self, request: Request, form: Rollback) -> Json:
        return self.service.roll_back(*self.goal(request), form.turn, force=form.force, dry_run=form.dry_run)._asdict()

    def apply(self, request: Request, form: Apply) -> Json:
        journals, settings = [self.journal_of_latest_goal(request)], self.service.settings
        try:
            if form.undo:
                result = applying.undo(journals, settings, dry_run=form.dry_run)
            else:
                result = applying.apply(journals, settings, force=form.force, dry_run=form.dry_run)
        except Refused as refusal:
            raise Refused(str(refusal).replace("add --force", "tick Force")) from None
        return asdict(result)
