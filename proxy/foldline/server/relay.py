"""The response to the agent."""

import asyncio
from collections.abc import Callable

import httpx
from starlette.types import Send

from foldline.dialects.base import Refusal
from foldline.dialects.reply import Reply
from foldline.engine.ports import Headers
from foldline.server.upstream import HOP_BY_HOP

# A body that foldline has read is decoded, and may have changed.
_OF_A_READ_BODY = HOP_BY_HOP | {b"content-length", b"content-encoding"}
# Past the SDKs' own time-out an endpoint has stalled, and keep-alives would hide that for ever.
LONGEST_COVERED_SECONDS = 600.0


class HttpAgent:
    """Nothing is sent before there is something to say, so a late refusal keeps its own status."""

    def __init__(
        self, send: Send, keep_alive_seconds: float, own_headers: Callable[[], Headers]
    ) -> None:
        self.status = 0
        self.begun = False
        self.ended = False
        self._started = False
        self._send = send
        self._own_headers = own_headers
        self._headers: Headers = ()
        self._reply: Reply | None = None
        self._interval = keep_alive_seconds
        self._timer: asyncio.TimerHandle | None = None
        self._idling: asyncio.Task[None] | None = None
        self._silent = True
        self._unheard_seconds = 0.0

    def prepare(self, status: int, headers: Headers, reply: Reply | None = None) -> None:
        self._reply = reply
        if not self.begun:
            self.status, self._headers = status, _without(headers, _OF_A_READ_BODY)
        if reply and self._timer is None:
            self._tick_later()

    async def send(self, body: bytes) -> None:
        """Called for each piece from the endpoint, even one of which the agent gets nothing."""
        self._unheard_seconds = 0
        if body:
            self._silent = False
            await self._write(body, more=True)

    async def end(self, body: bytes) -> None:
        self._reply = None
        if not self.begun:
            self._headers = [*self._headers, (b"content-length", b"%d" % len(body))]
        await self._write(body, more=False)

    async def relay(self, response: httpx.Response) -> None:
        self._reply = None
        self.status, self._headers = (
            response.status_code,
            _without(response.headers.raw, HOP_BY_HOP),
        )
        try:
            await self._write(b"", more=True)
            async for chunk in response.aiter_raw():
                await self._write(chunk, more=True)
            await self._write(b"", more=False)
        finally:
            await response.aclose()

    async def refuse(self, refusal: Refusal) -> None:
        """Where a body that we only relay has begun, the broken connection is the message."""
        if not self.begun:
            self.prepare(refusal.status, refusal.headers)
            await self.end(refusal.body)
        elif self._reply and not self.ended:
            await self.end(self._reply.broken_off(refusal.body))

    def close(self) -> None:
        for pending in (self._timer, self._idling):
            if pending:
                pending.cancel()

    async def _write(self, body: bytes, *, more: bool) -> None:
        if self._idling and self._idling is not asyncio.current_task():
            idling, self._idling = self._idling, None
            await asyncio.wait([idling])
        if not self._started:
            self.begun = self._started = True
            headers = [*self._headers, *self._own_headers()]
            await self._send(
                {"type": "http.response.start", "status": self.status, "headers": headers}
            )
        self.ended = not more
        await self._send({"type": "http.response.body", "body": body, "more_body": more})

    def _tick_later(self) -> None:
        self._silent = True
        self._timer = asyncio.get_running_loop().call_later(self._interval, self._tick)

    def _tick(self) -> None:
        self._unheard_seconds += self._interval
        wanted = self._silent and self._unheard_seconds <= LONGEST_COVERED_SECONDS
        free = self._idling is None or self._idling.done()
        if wanted and free and self._reply and (events := self._reply.keep_alive()):
            self.begun = True
            self._idling = asyncio.create_task(self._write(events, more=True))
        self._tick_later()


def _without(headers: Headers, names: frozenset[bytes]) -> Headers:
    return [(name, value) for name, value in headers if name.lower() not in names]
