"""A server that talks on its standard streams: how it is started in the sandbox, and what it last complained of."""

import json
import os
import shlex
from collections.abc import Mapping, Sequence
from concurrent.futures import wait

from goalgraph.halt import in_background
from goalgraph.redaction import Redactor
from goalgraph.workspace.helper import SERVER
from goalgraph.workspace.output import Output
from goalgraph.workspace.sandbox import Invocation, Sandbox

_QUOTED_CHARS = 1_500
_SECONDS_TO_END = 1


def server_invocation(sandbox: Sandbox, command: Sequence[str], variables: Mapping[str, str]) -> Invocation:
    """The helper sets the server's own variables, since a `PYTHONPATH` would else load code before the sandbox does."""
    invocation = sandbox.helper_invocation("server", os.getpid())
    invocation.environment[SERVER] = json.dumps([shlex.join(command), sandbox.hidden(), dict(variables)])
    return invocation


class ErrorLog:
    """A server's standard error, in bounded memory. Give it `writer`, and then close that here."""

    def __init__(self) -> None:
        reader, writer = os.pipe()
        self.writer = os.fdopen(writer, "w")
        self._output = Output()
        self._reading = in_background(lambda: self._read(reader))

    @property
    def has_ended(self) -> bool:
        """Whether the server is gone, and its helper too."""
        return self._reading.done()

    def last_words(self, redact: Redactor) -> str:
        wait([self._reading], _SECONDS_TO_END)
        return self._output.text(redact).strip()[-_QUOTED_CHARS:]

    def _read(self, reader: int) -> None:
        with open(reader, "rb", buffering=0) as pipe:
            while data := pipe.read(1 << 16):
                self._output.write(data)
