"""What a goal changed, from its snapshots. Git makes the patch, and it never shows what an ignored file holds."""

import os
from collections.abc import Collection

from goalgraph.halt import Halt
from goalgraph.rules.errors import Refused
from goalgraph.rules.goal import Goal, is_open
from goalgraph.rules.tamper import Change
from goalgraph.rules.text import count, one_line, some, storable
from goalgraph.tracking.authors import Label
from goalgraph.tracking.contents import differences
from goalgraph.tracking.history import History
from goalgraph.tracking.privacy import private_among
from goalgraph.tracking.snapshots import Snapshot
from goalgraph.workspace.place import WorkspaceGone


def goal_diff(history: History, goal: Goal, halt: Halt, *, binary: bool, turn: int | None = None) -> bytes:
    """An open goal's changes up to this moment; an ended one's up to its end. Or those of one turn, from 1."""
    snapshots = history.snapshots
    start, end = _start_and_end(history, goal, halt) if turn is None else _around_turn(history, goal, turn, halt)
    changed = differences(start.contents, end.contents).keys()
    unheld = changed & (start.contents.left_out.keys() | end.contents.left_out.keys())
    private = changed & (start.contents.private | end.contents.private)
    if os.path.isdir(history.scanner.root):
        history.scan(goal, halt)
        private |= private_among(history, goal, changed, halt)

    def shown(snapshot: Snapshot) -> str:
        hidden = (private | unheld) - snapshot.contents.private
        files = {path: version for path, version in snapshot.contents.files.items() if path not in hidden}
        return snapshots.aside(snapshot, snapshot.contents._replace(files=files), halt).commit

    command = ["-c", "core.quotePath=false", "diff", "--relative=files/", *["--binary"] * binary]
    comments = _comment("git ignores them", private - unheld) + _comment("no snapshot holds them", unheld)
    return comments + snapshots.git(*command, shown(start), shown(end), halt=halt)


def changed_files(history: History, goal: Goal, halt: Halt) -> list[Change]:
    """Those of its diff. An achieved goal has stored its list, unless an earlier format recorded it."""
    stored = history.files_of(goal).read("changes") if goal["status"] == "achieved" else None
    if stored is not None:
        return [Change(*entry) for entry in stored]
    try:
        start, end = (snapshot.contents for snapshot in _start_and_end(history, goal, halt))
    except (Refused, WorkspaceGone):
        return []
    return [
        Change(storable(path), "deleted" if not new else "changed" if old else "added", new[1] if new else "")
        for path, (old, new) in sorted(differences(start, end).items())
        if path not in start.private and path not in end.private
    ]


def _start_and_end(history: History, goal: Goal, halt: Halt) -> tuple[Snapshot, Snapshot]:
    snapshots = history.snapshots
    log = snapshots.log(halt)
    start = snapshots.load(log[history.start_of(goal, log)].commit, halt)
    if is_open(goal):
        return start, snapshots.aside(snapshots.latest(halt), history.contents_now(goal, halt), halt)
    labels = {it.commit: Label.parse(it.label) for it in log}
    own = [commit for commit, it in labels.items() if it.goal_id == goal["id"] and it.author != "rollback"]
    return start, snapshots.load(own[-1], halt)


def _around_turn(history: History, goal: Goal, turn: int, halt: Halt) -> tuple[Snapshot, Snapshot]:
    """A rollback is labelled with the turn that comes next, and is no part of it."""
    next_turn = goal["turns_used"] + 1
    if not 1 <= turn <= next_turn:
        raise Refused(f"There is no turn {turn}: the goal has finished {count(goal['turns_used'], 'turn')}.")
    snapshots = history.snapshots
    log = snapshots.log(halt)
    first = last = history.start_of(goal, log)
    for place in range(first + 1, len(log)):
        label = Label.parse(log[place].label)
        if label.goal_id != goal["id"] or label.turn > turn:
            continue
        if label.turn < turn or label.author == "rollback":
            first = place
        elif first == last:
            first = place - 1
        last = place
    start = snapshots.load(log[first].commit, halt)
    if is_open(goal) and turn == next_turn:
        return start, snapshots.aside(snapshots.latest(halt), history.contents_now(goal, halt), halt)
    return start, snapshots.load(log[last].commit, halt)


def _comment(reason: str, paths: Collection[str]) -> bytes:
    names = some([one_line(path, 200) for path in sorted(paths)], 50)
    return os.fsencode(f"# Not shown, since {reason}: {names}\n") if paths else b""
