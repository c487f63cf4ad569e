"""What a dialect provides. It reads and writes a wire form, and decides nothing."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import ClassVar, NamedTuple

from msgspec import Raw

from foldline.dialects.reply import Reply, Watch
from foldline.dialects.wire import Json, dump, whole
from foldline.history import Item, Role, Tool

Reader = Callable[[bytes], tuple[Item, ...]]
ReadAll = Callable[[Sequence[Raw | bytes], Reader], list[Item]]
"""Reads each piece with the reader, or takes its items from the last time that it was seen."""


CACHE_SECONDS = {"5m": 300, "30m": 1800, "1h": 3600, "12h": 43_200, "24h": 86_400}


class HeldElsewhere(Exception):
    """The endpoint holds this request's history, so there is nothing here to fold."""

    def __init__(self, reply_id: str = "") -> None:
        self.reply_id = reply_id
        """The reply that it goes on from, if it names one."""


@dataclass
class Request:
    fields: Json
    """The body, as `wire.split` gives it."""
    model: str
    instructions: list[Item]
    """The leading system text, which clients change freely."""
    history: list[Item]
    tools: list[Item]
    """The agent's catalogue: each item's text is a definition, and its `call_id` the name."""
    stream: bool
    reply_tokens: int = 0
    can_recall: bool = True
    """False if the request forbids tools or, having none, forces JSON."""
    untouchable: bool = False
    """Its reply cannot be continued in a hidden round, so foldline offers no tool."""
    choices: int = 1
    cache_seconds: int | None = None
    """How long the request asks for its prompt to stay cached."""

    @cached_property
    def fixed_tokens(self) -> int:
        """Those of the instructions and the tools, which are never folded."""
        return sum([item.tokens for item in (*self.instructions, *self.tools)])


@dataclass(frozen=True)
class Outgoing:
    """What is to be sent for a request."""

    items: Sequence[Item]
    tools: Sequence[Tool] = ()
    voided: int = 0
    """How many of the items were written after a prompt that a fold has since changed."""
    concessions: frozenset[str] = frozenset()
    reply_tokens: int | None = None
    """A lower output allowance, where the agent's own leaves no room for any prompt."""


class Rendered(NamedTuple):
    body: bytes
    headers: Sequence[tuple[str, str]] = ()
    """Values to add to the agent's comma-separated headers of these names."""


@dataclass(frozen=True)
class Refusal:
    status: int
    body: bytes
    headers: Sequence[tuple[bytes, bytes]] = field(
        default=((b"content-type", b"application/json"),)
    )


class Dialect(ABC):
    name: ClassVar[str]
    route: ClassVar[str]
    """How the path of its requests ends."""
    counting_route: ClassVar[str | None] = None
    """The same for requests that only ask for the size of a prompt."""
    history_field: ClassVar[str] = "messages"
    """Only `read_all` may look into its elements, and `render` must replace them."""

    @abstractmethod
    def parse(self, fields: Json, read_all: ReadAll, earlier: Sequence[Item] = ()) -> Request:
        """Raises HeldElsewhere, or any error at all for a body that it cannot understand.

        `earlier` is how the history of an earlier request began. It only saves work.
        """

    @abstractmethod
    def read(self, wire: bytes) -> tuple[Item, ...]:
        """Decode one element of a history."""

    @abstractmethod
    def write(self, item: Item) -> bytes:
        """Encode an item that has no bytes yet: a rewording of its source, or a new result."""

    @abstractmethod
    def render(self, request: Request, outgoing: Outgoing) -> Rendered: ...

    @abstractmethod
    def reply(self, request: Request, watch: Watch, *, streamed: bool) -> Reply: ...

    def error(self, status: int, message: str, code: str) -> Refusal:
        kind = "invalid_request_error" if status < 500 else "server_error"
        error = {"message": message, "type": kind, "param": None, "code": code}
        return Refusal(status, dump({"error": error}))

    @abstractmethod
    def overflow(self, request: Request | None, window: int, tokens: int, advice: str) -> Refusal:
        """The refusal on which this dialect's agents start their own compaction."""

    def concession(self, request: Request, refusal: Refusal) -> str | None:
        """Name something of foldline's doing that the endpoint refused and `render` can undo."""
        return None

    def relink(self, body: bytes, repair: bytes) -> Rendered:
        """A request that goes on from a reply with a `Link`, fitted to what the endpoint holds."""
        raise NotImplementedError

    def wire_of(self, item: Item) -> bytes:
        if item.wire is None:
            item.wire = self.write(item)
        return item.wire


def cache_seconds(fields: Json) -> int | None:
    """The lifetime that a request to either of OpenAI's APIs asks for."""
    options = whole(fields.get("prompt_cache_options")) or {}
    return CACHE_SECONDS.get(options.get("ttl") or fields.get("prompt_cache_retention") or "")


def leading_instructions(items: list[Item]) -> tuple[list[Item], list[Item]]:
    first = next((at for at, item in enumerate(items) if item.role is not Role.SYSTEM), len(items))
    return items[:first], items[first:]
