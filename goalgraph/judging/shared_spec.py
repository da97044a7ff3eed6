"""One spec for all the attempts at a goal: the first to get there has it written, and the others take that."""

import json
from collections.abc import Callable
from contextlib import suppress

from goalgraph.halt import Halt
from goalgraph.rules.errors import GoalError
from goalgraph.rules.goal import Goal
from goalgraph.rules.submissions import Spec
from goalgraph.store.database import to_json
from goalgraph.store.groups import StoredGroup
from goalgraph.store.journal import Journal

_WORKSPACE = "{{workspace}}"
"""Stands for each attempt's own folder in the stored spec."""


def one_for_all_attempts(journal: Journal, goal: Goal, halt: Halt, write: Callable[[], Spec]) -> Spec:
    """A goal that is no attempt gets its own spec, and so does an attempt that the user has reworded."""
    is_as_set = goal["id"] == journal.key and goal["revision"] == 1 and not goal["corrections"]
    groups = [it for it in StoredGroup.around(journal) if it.read()["kind"] == "attempts"] if is_as_set else []
    if not groups:
        return write()
    [attempts] = groups
    lease = journal.database.wait_for_lease(f"{attempts.lease_name}-spec", halt)
    folder = to_json(journal.workspace)[1:-1]
    try:
        if attempts.spec is None:
            try:
                attempts.spec = {"spec": to_json(write().model_dump()).replace(folder, _WORKSPACE)}
            except Exception as failure:
                with suppress(GoalError):
                    attempts.spec = {"failure": str(failure)}
                raise
    finally:
        lease.release()
    if "failure" in (stored := attempts.spec):
        raise GoalError("it failed for the attempt that had the spec written for all.")
    return Spec.model_validate(json.loads(stored["spec"].replace(_WORKSPACE, folder)))
