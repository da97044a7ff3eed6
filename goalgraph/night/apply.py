"""`apply` by name: of one thread, of a goal's attempts, or of a batch."""

from collections.abc import Sequence

from goalgraph import applying
from goalgraph.applying import Applied
from goalgraph.night.groups import Groups
from goalgraph.rules.errors import Refused
from goalgraph.rules.groups import proven
from goalgraph.rules.text import some
from goalgraph.service import Service
from goalgraph.store.groups import StoredGroup
from goalgraph.store.journal import Journal


def apply_named(
    service: Service, name: str | None, *, force: bool, dry_run: bool, undo: bool, only: Sequence[str] = ()
) -> Applied:
    """`only` names the threads to take of those that the name stands for."""
    group, notes = Groups(service).lookup(name), list[str]()
    if group and group.read()["kind"] == "batch":
        journals, notes = _proven_goals(group)
    else:
        journals = [service.find(group.name if group else name)]
    journals = [service.find(thread_id) for thread_id in only] or journals
    if undo:
        return applying.undo(journals, service.settings, dry_run=dry_run)
    result = applying.apply(journals, service.settings, force=force, dry_run=dry_run, as_group=group is not None)
    result.notes += notes
    return result


def _proven_goals(batch: StoredGroup) -> tuple[list[Journal], list[str]]:
    """Their threads in order, and what the user must be told of the other goals."""
    view = batch.view()
    names = proven(view.records)
    threads = {it["name"]: batch.proven_thread(it) for it in view.group["members"] if it["name"] in names}
    journals = list(filter(None, threads.values()))
    if not journals:
        raise Refused(f"No thread of {batch.name} has proven work. To force one, name it.")
    left_out = {
        "they are not proven": [name for name in view.records if name not in names],
        "their threads were deleted": [name for name, journal in threads.items() if not journal],
    }
    return journals, [f"Left out, since {why}: {some(goals)}." for why, goals in left_out.items() if goals]
