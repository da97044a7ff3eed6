"""Shapes filled with real source text: the files and the calls of C(N), the same for every contestant."""

import random
import re
import sysconfig
from functools import cache
from pathlib import Path
from typing import NamedTuple

from benchmarks.shapes import Edit, Read, Run, Write

_PACKAGES = ("", "asyncio", "collections", "concurrent/futures", "email", "importlib", "logging", "multiprocessing")
# A contestant may hide what looks like a credential, or break lines at a form feed.
_UNSUITABLE = re.compile(r"passw|secret|[^\n -~]", re.IGNORECASE)
_TELLING_CHARS = 16


class Call(NamedTuple):
    tool: str
    arguments: dict[str, str]
    shows: str = ""
    """The text that a read must show."""
    needs: str = ""
    """The line that the worker must see to make an edit."""
    if_gone: "Call | None" = None
    """The read that brings that line back."""
    output: int = 0
    """The bytes that a command must print."""


@cache
def _library_lines():
    root = Path(sysconfig.get_path("stdlib"))
    modules = [file for package in _PACKAGES for file in sorted((root / package).glob("[a-z]*.py"))]
    random.Random(0).shuffle(modules)
    lines = [line for file in modules for line in file.read_text(errors="replace").split("\n")]
    return [f"{line}\n" for line in lines if not _UNSUITABLE.search(line)]


class Library:
    """Hands out the standard library's text, each part once."""

    def __init__(self):
        self._lines, self._given = iter(_library_lines()), ""
        self.reserved = []
        """One line of each part. No later part repeats it, so every file keeps a line that an edit can aim at."""

    def take(self, size):
        """Whole lines of about that size."""
        text = ""
        for line in self._lines:
            if any(words in line for words in self.reserved):
                continue
            text += line
            if len(text) + len(line) / 2 < size:
                continue
            if own := next((it for it in text.splitlines() if self._is_new(it, text)), None):
                self.reserved.append(own.strip())
                self._given += text
                return text
        raise SystemExit("The standard library has too little text for this many tasks.")

    def is_telling(self, line):
        """Whether finding this line in a request proves that the worker sees that very place."""
        return len(line.strip()) >= _TELLING_CHARS and self._given.count(line.strip()) == 1

    def _is_new(self, line, text):
        words = line.strip()
        return len(words) >= _TELLING_CHARS and text.count(words) == 1 and words not in self._given


class Script:
    """`turns` holds each task's replies; `before` and `after` hold the workspace's files."""

    def __init__(self, shapes):
        self.before, self.after = {}, {}
        self._library, self._commands = Library(), 0
        self.turns = [self._task(number, shape) for number, shape in enumerate(shapes, 1)]

    def _task(self, number, shape):
        self._library.reserved.clear()
        paths = [f"task{number}/module{file}.py" for file in range(len(shape.files))]
        written = {paths[step.file] for reply in shape.replies for step in reply if isinstance(step, Write)}
        texts = {path: self._library.take(size) for path, size in zip(paths, shape.files, strict=True)}
        self.before |= {path: text for path, text in texts.items() if path not in written}
        self.after |= texts
        batches = [batch for reply in shape.replies for batch in _one_step_a_file(reply)]
        return [[self._call(step, paths) for step in batch] for batch in batches]

    def _call(self, step, paths):
        if isinstance(step, Run):
            return self._run(step)
        path = paths[step.file]
        if isinstance(step, Edit):
            return self._edit(step, path)
        if isinstance(step, Read):
            return self._read(path)
        return Call("write", {"path": path, "content": self.after[path]})

    def _read(self, path):
        return Call("read", {"path": path}, shows=self.after[path])

    def _run(self, step):
        self._commands += 1
        # With its line ends, base64 prints 77 bytes for every 57.
        random_bytes = step.output * 57 // 77
        command = f"head -c {random_bytes} /dev/urandom | base64 # {self._commands} ".ljust(step.command, "-")
        return Call("run", {"command": command}, output=random_bytes * 4 // 3)

    def _edit(self, step, path):
        text, read = self.after[path], self._read(path)
        lines = text.splitlines(keepends=True)
        nearest_first = sorted(range(len(lines)), key=lambda index: abs(index - step.place * len(lines)))
        first = next(index for index in nearest_first if self._library.is_telling(lines[index]))
        old = lines[first]
        for line in lines[first + 1 :]:
            if len(old) + len(line) / 2 > step.old:
                break
            old += line
        old, new = old.removesuffix("\n"), self._library.take(step.new).removesuffix("\n")
        self.after[path] = text.replace(old, new)
        return Call("edit", {"path": path, "old": old, "new": new}, needs=lines[first].strip(), if_gone=read)


def _one_step_a_file(reply):
    """deepagents runs a reply's calls at once, and refuses two edits of one file: the second waits a reply."""
    batches, next_free = [[]], {}
    for step in reply:
        if isinstance(step, Run):
            batches[-1].append(step)
            continue
        index = next_free.get(step.file, 0)
        if index == len(batches):
            batches.append([])
        batches[index].append(step)
        next_free[step.file] = index + 1
    return batches
