"""Asking a model outside any thread, to find out whether it can be used."""

import tempfile
from dataclasses import replace
from pathlib import Path

from langchain_core.messages import HumanMessage

from goalgraph.halt import Halt
from goalgraph.models.defaults import default_model
from goalgraph.models.meter import Meter
from goalgraph.models.model import Caller
from goalgraph.models.role import Role
from goalgraph.redaction import Redactor
from goalgraph.rules.errors import GoalError, Refused
from goalgraph.settings import Settings
from goalgraph.store.ledger import Ledger
from goalgraph.store.sqlite import SqliteDatabase

_PATIENCE_SECONDS = 60.0


def on_trial(role: str, name: str | None, settings: Settings, scratch: Path) -> tuple[Role, Caller]:
    """The model, or else the default one, with a caller that waits out no fault and keeps its ledger in `scratch`."""
    name = name or default_model(settings).model
    meter, halt = Meter(Ledger(SqliteDatabase(scratch), "", name)), Halt()
    caller = Caller(meter, halt, back_off=lambda seconds, _: halt.sleep(min(seconds, 5)))
    return Role(role, name, None, replace(settings, retry_for=0), Redactor(settings.secrets())), caller


def with_advice(failure: GoalError) -> str:
    return f"{str(failure).rstrip('.')}. Check the model's name, its key and its base URL."


def try_model(name: str | None, settings: Settings) -> None:
    """One tiny request. Raises Refused with the provider's cause."""
    settings = replace(settings, request_timeout=min(settings.request_timeout or _PATIENCE_SECONDS, _PATIENCE_SECONDS))
    with tempfile.TemporaryDirectory() as scratch:
        role, caller = on_trial("worker", name, settings, Path(scratch))
        try:
            role.ask([HumanMessage("Reply with the word OK.")], [], caller)
        except GoalError as failure:
            raise Refused(with_advice(failure)) from None
