"""Turns the log of a real thread into a recording for C(N), which holds sizes and order and no text.

goalgraph log THREAD --json | uv run python -m benchmarks.record > benchmarks/recordings/NAME.json
"""

import argparse
import json
import os
import re
import sys
from dataclasses import dataclass

from benchmarks.shapes import LARGEST_FILE, Edit, Read, Run, Shape, Write, to_json

_LINE_NUMBER = re.compile(r"^ *\d+\t", re.MULTILINE)
_PAGE_NOTE = re.compile(r"^\[Lines \d+-\d+ of .*\]$", re.MULTILINE)
_LONGEST_OUTPUT = 15_900
"""goalgraph would cut a longer one, and the contestants would no longer be shown the same."""


@dataclass
class Part:
    """What one read showed of a real file. The recording has it as a file of its own, so that every read is whole."""

    file: int
    path: str
    text: str


class Recorder:
    def __init__(self):
        self.shape = Shape(files=[], replies=[])
        self.unread_edits = 0
        self._parts = {}
        """By path and range, the most recently shown last."""

    def add_reply(self, calls, results):
        self.shape.replies.append([])
        for call in calls:
            if result := results.get(call["id"]):
                steps = self._steps(call["tool"], call["arguments"], result)
                self.shape.replies[-1].extend(steps)
        self.shape.replies[:] = filter(None, self.shape.replies)

    def _steps(self, tool, arguments, result):
        path = os.path.normpath(str(arguments.get("path", "")))
        if not result.get("failed") and not path.startswith("call:"):
            if tool == "read":
                return self._read(path, arguments, result["text"])
            if tool == "write":
                return self._write(path, arguments["content"])
            if tool == "edit":
                return [self._edit(path, it["old"], it["new"]) for it in arguments.get("edits") or [arguments]]
        # Searches, plans and failed calls cost what a command with arguments and output of their sizes does.
        command = arguments.get("command") or json.dumps(arguments)
        return [Run(_size(command), min(_size(result["text"]), _LONGEST_OUTPUT))]

    def _read(self, path, arguments, shown):
        offset = max(int(arguments.get("offset") or 1), 1)
        limit = arguments.get("limit") if _PAGE_NOTE.search(shown) else None
        text = _LINE_NUMBER.sub("", _PAGE_NOTE.sub("", shown))
        return [Read(part.file) for part in self._show(path, (offset, limit), text)]

    def _write(self, path, content):
        self._parts = {key: part for key, part in self._parts.items() if part.path != path}
        return [Write(part.file) for part in self._show(path, (1, None), content)]

    def _show(self, path, lines, text):
        parts = []
        for start in range(0, len(text) or 1, LARGEST_FILE):
            key, piece = (path, lines, start), text[start : start + LARGEST_FILE]
            part = self._parts.pop(key, None)
            # A file that has changed much, as by a command, counts as another.
            if not part or abs(len(part.text) - len(piece)) > len(piece) / 10:
                part = Part(len(self.shape.files), path, piece)
                self.shape.files.append(len(piece))
            part.text, self._parts[key] = piece, part
            parts.append(part)
        return parts

    def _edit(self, path, old, new):
        parts = [part for part in reversed(self._parts.values()) if part.path == path]
        if not parts:
            # The worker knew the text from a command or a search. A read of just that text stands for it.
            self.unread_edits += 1
            parts = self._show(path, (1, None), old)
            self.shape.replies.insert(-1, [Read(part.file) for part in parts])
        part = next((part for part in parts if old in part.text), parts[0])
        place = part.text.find(old) / len(part.text) if old and old in part.text else 0.5
        part.text = part.text.replace(old, new, 1)
        return Edit(part.file, round(place, 3), _size(old), _size(new))


def _size(text):
    return len(text.encode(errors="replace"))


def main():
    argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter).parse_args()
    entries = [json.loads(line) for line in sys.stdin if line.strip()]
    results = {entry["id"]: entry for entry in entries if entry["kind"] == "result"}
    recorder = Recorder()
    for entry in entries:
        recorder.add_reply(entry.get("calls", []), results)
    files, replies = recorder.shape
    if not replies:
        raise SystemExit("The log holds no calls.")
    print(to_json(recorder.shape))
    edits = sum(isinstance(step, Edit) for reply in replies for step in reply)
    print(
        f"{len(replies)} replies, {len(files)} files of {sum(files):,} bytes, {edits} edits;"
        f" {recorder.unread_edits} files were edited without a read.",
        file=sys.stderr,
    )


if __name__ == "__main__":
    main()
