"""What a turn needs from outside. The server, `replay` and the tests each bring their own."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import httpx

from foldline.dialects.base import Dialect, Rendered
from foldline.dialects.reply import Reply
from foldline.session.plan import Window

Headers = Sequence[tuple[bytes, bytes]]


class Declined(Exception):
    """foldline itself refuses a request, and says why."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status, self.message = status, message


@dataclass(frozen=True)
class Incoming:
    dialect: Dialect
    body: bytes
    """Decompressed."""
    tenant: str
    label: str = ""
    wants_checkpoint: bool = False
    switched_off: bool = False
    only_counts: bool = False
    """It asks for the size of the prompt, not for a reply."""


class Endpoint(Protocol):
    """The model's endpoint, for one request of one caller."""

    @property
    def name(self) -> str: ...

    async def send(self, request: Rendered | None) -> httpx.Response:
        """Send this, or the request exactly as it came. The response's body is still unread."""

    async def ask_window(self, model: str) -> Window | None: ...


class Agent(Protocol):
    """The response to the agent. Its status can change until the first bytes are sent."""

    @property
    def begun(self) -> bool: ...

    def prepare(self, status: int, headers: Headers, reply: Reply | None = None) -> None:
        """Set the status and headers, and the reply whose keep-alive events fill any silence."""

    async def send(self, body: bytes) -> None: ...

    async def end(self, body: bytes) -> None: ...

    async def relay(self, response: httpx.Response) -> None:
        """Pass a whole response on as it is."""
