"""What every provider is given, and what it gives back."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol

from langchain_core.messages import AIMessage, BaseMessage

from goalgraph.models.http import Connection
from goalgraph.store.ledger import Receipt

ToolSchema = dict[str, Any]


@dataclass
class Request:
    """One attempt at getting a reply."""

    messages: Sequence[BaseMessage]
    tools: Sequence[ToolSchema]
    encoded_messages: Sequence[bytes]
    """In the form of Chat Completions, which is also the measure of a request's size for every provider."""
    encoded_tools: bytes
    max_reply: int | None
    on_text: Callable[[str], None]
    has_token_listener: bool
    """Whether the graph is being streamed token by token."""
    connection: Connection = field(default_factory=Connection)
    last_progress: float = field(default_factory=time.monotonic)
    pieces: int = 0
    is_whole: bool = False
    """Set once the server has marked the reply's end. What its connection does after that changes nothing."""

    def note_progress(self, text: str = "") -> None:
        """More of the reply has arrived: text, reasoning or a call. Keep-alives and empty deltas do not count."""
        self.last_progress = time.monotonic()
        self.pieces += 1
        if text and not self.connection.is_abandoned:
            self.on_text(text)

    def note_end(self) -> None:
        self.last_progress = time.monotonic()
        self.is_whole = True


class Reply(NamedTuple):
    """A model's message, with the provider's counts if it gave any."""

    message: AIMessage
    receipt: Receipt | None


class Provider(Protocol):
    """A way to send requests to one model."""

    name: str
    host: str
    """A URL, or LangChain's name for the provider. Prices go by it."""
    window: int | None
    """The context window in tokens, where the provider knows it."""
    max_reply: int | None
    """The longest reply in tokens, where the provider knows it."""
    caps_replies: bool
    has_list_price: bool
    takes_pictures: bool
    """True unless it is known not to."""

    def send(self, request: Request) -> Reply:
        """One attempt. Raises Fault."""
