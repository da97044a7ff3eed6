"""The shape of a coding task: its steps, their order and their sizes in bytes, without any text."""

import json
import random
from pathlib import Path
from typing import NamedTuple

RECORDINGS = Path(__file__).parent / "recordings"
LARGEST_FILE = 16_000
"""Every contestant shows a file of this size whole in one read, at its default limits."""


class Read(NamedTuple):
    file: int


class Write(NamedTuple):
    """Makes the file, which does not exist before."""

    file: int


class Edit(NamedTuple):
    file: int
    place: float
    """From 0, the file's start, to 1, its end."""
    old: int
    new: int


class Run(NamedTuple):
    """A command, a search or a test run."""

    command: int
    output: int


Step = Read | Write | Edit | Run
_STEPS = {"read": Read, "write": Write, "edit": Edit, "run": Run}


class Shape(NamedTuple):
    files: list[int]
    """Their sizes. A step names a file by its index here."""
    replies: list[list[Step]]


def to_json(shape):
    """One reply a line."""
    replies = [[{"do": type(step).__name__.lower(), **step._asdict()} for step in reply] for reply in shape.replies]
    lines = ",\n".join(f"    {json.dumps(reply)}" for reply in replies)
    return f'{{\n  "files": {json.dumps(shape.files)},\n  "replies": [\n{lines}\n  ]\n}}'


def load(file):
    stored = json.loads(file.read_text())
    return Shape(stored["files"], [[_STEPS[step.pop("do")](**step) for step in reply] for reply in stored["replies"]])


def drawn(seed, count):
    """That many different tasks. A longer goal starts with the tasks of a shorter one."""
    chance = random.Random(seed)
    return [_draw(chance) for _ in range(count)]


def _draw(chance):
    """A few commands; 15 to 25 files of 1 to 12 kB, read in batches; about 30 small edits, with test runs between."""
    files = [chance.randint(1_000, 12_000) for _ in range(chance.randint(15, 25))]
    replies = [[_draw_run(chance)] for _ in range(chance.randint(2, 4))]
    replies += _in_batches([Read(file) for file in range(len(files))], chance, 3, 8)
    edits = [_draw_edit(chance, len(files)) for _ in range(chance.randint(26, 34))]
    for between_tests in _in_batches(edits, chance, 5, 12):
        replies += [*_in_batches(between_tests, chance, 1, 5), [_draw_run(chance)]]
    return Shape(files, replies)


def _draw_run(chance):
    return Run(command=chance.randint(50, 150), output=chance.randint(200, 4_000))


def _draw_edit(chance, files):
    return Edit(chance.randrange(files), chance.random(), old=chance.randint(40, 200), new=chance.randint(40, 300))


def _in_batches(steps, chance, least, most):
    batches = []
    while steps:
        size = chance.randint(least, most)
        batches.append(steps[:size])
        steps = steps[size:]
    return batches
