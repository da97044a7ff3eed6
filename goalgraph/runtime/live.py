"""Letting other processes see a run's unfinished reply, its checks and the judge's looks, as they happen."""

import threading

from goalgraph.redaction import Redactor
from goalgraph.redaction.streams import redacted_so_far
from goalgraph.rules.text import one_line
from goalgraph.runtime.control import Event
from goalgraph.store.live import Live, LiveFile, nothing_live
from goalgraph.store.transcript import Entry, new_id

_LINE_CHARS = 300


def entry_for(event: Event, redact: Redactor) -> Entry | None:
    """For the start of a check or of a judge's look. It has no `calls`, which are the worker's and can be searched."""
    if event["type"] == "check":
        return Entry(id=new_id(), kind="check_run", text=one_line(redact(f"checking: {event['command']}"), _LINE_CHARS))
    if event["type"] == "look":
        words = " ".join(map(str, event["arguments"].values()))
        line = one_line(redact(f"judge: {event['tool']} {words}"), _LINE_CHARS)
        return Entry(id=new_id(), kind="judge_look", text=line)
    return None


class LiveWriter:
    """A step only notes what happens. The watcher writes it out, so a reply that is quickly over costs no file."""

    def __init__(self, file: LiveFile, redact: Redactor) -> None:
        self._file = file
        self._redact = redact
        self._lock = threading.Lock()
        self._pieces: list[str] = []
        self._doing = ""
        self._has_news = False
        self._written = nothing_live()
        file.write(self._written)  # over what a crash left

    def add_text(self, text: str) -> None:
        with self._lock:
            self._pieces.append(text)
            self._has_news = True

    def drop_text(self) -> bool:
        """At once, so that no reader has a reply both here and in the transcript. Returns whether there was any."""
        with self._lock:
            had_text, self._pieces = any(self._pieces), []
            self._write(self._written | {"text": ""})
        return had_text

    def set_doing(self, line: str) -> None:
        with self._lock:
            self._has_news |= line != self._doing
            self._doing = line

    def flush(self) -> None:
        with self._lock:
            if self._has_news:
                self._has_news = False
                text = "".join(self._pieces)
                self._write(Live(text=text and redacted_so_far(text, self._redact), doing=self._doing))

    def close(self) -> None:
        with self._lock:
            self._write(nothing_live())

    def _write(self, live: Live) -> None:
        if live != self._written:
            self._file.write(live)
            self._written = live
