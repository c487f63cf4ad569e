"""Between the agent and the endpoint: many rounds on one side, one response on the other."""

from collections.abc import AsyncIterable, Collection
from typing import cast

import httpx

from foldline.dialects.base import Dialect, Refusal, Rendered, Request
from foldline.dialects.reply import Link, Reply, Round, StreamedReply, Watch
from foldline.dialects.wire import Unreadable
from foldline.engine.ports import Agent, Endpoint

# An endpoint may report anything. A larger figure is no count, and would not fit a record.
MOST_TOKENS = 1 << 40


def failure(dialect: Dialect, endpoint: Endpoint, error: Exception) -> Refusal:
    status = 504 if isinstance(error, httpx.ReadTimeout) else 502
    cause = str(error) or type(error).__name__
    return dialect.error(
        status, f"foldline got no answer from {endpoint.name}: {cause}", "upstream_error"
    )


class Line:
    def __init__(
        self, endpoint: Endpoint, agent: Agent, dialect: Dialect, request: Request
    ) -> None:
        self.endpoint, self.agent = endpoint, agent
        self._dialect, self._request = dialect, request
        self._reply: Reply

    async def ask(self, request: Rendered | None, watch: Watch) -> Round | Refusal:
        """Run one round. Whatever the agent may have of it streams on at once."""
        try:
            response = await self.endpoint.send(request)
            try:
                return await self._listen(response, watch)
            finally:
                await response.aclose()
        except (httpx.RequestError, Unreadable) as error:
            return failure(self._dialect, self.endpoint, error)

    async def hide(self, *, text: bool) -> None:
        await self.agent.send(self._reply.hide(text=text))

    def link(self, hidden: Collection[int]) -> Link | None:
        return self._reply.link(hidden)

    async def finish(self, hidden: Collection[int], notice: str, *, text: bool) -> None:
        await self.agent.end(self._reply.finish(hidden, notice, text=text))

    async def refuse(self, refusal: Refusal) -> None:
        if self.agent.begun:
            return await self.agent.end(self._reply.broken_off(refusal.body))
        self.agent.prepare(refusal.status, refusal.headers)
        return await self.agent.end(refusal.body)

    async def _listen(self, response: httpx.Response, watch: Watch) -> Round | Refusal:
        kind = response.headers.get("content-type", "")
        streamed = "event-stream" in kind or (self._request.stream and "json" not in kind)
        other_form = hasattr(self, "_reply") and streamed != isinstance(self._reply, StreamedReply)
        if not response.is_success or (other_form and self.agent.begun):
            return Refusal(response.status_code, await response.aread(), response.headers.raw)
        if other_form or not hasattr(self, "_reply"):
            self._reply = self._dialect.reply(self._request, watch, streamed=streamed)
        reply = self._reply
        reply.watch = watch
        reply.begin()
        self.agent.prepare(response.status_code, response.headers.raw, reply)
        async for chunk in _chunks_of(response):
            await self.agent.send(reply.feed(chunk))
        round_ = reply.end()
        if round_.usage and not 0 <= min(round_.usage) <= max(round_.usage) <= MOST_TOKENS:
            round_.usage = None
        return round_


def _chunks_of(response: httpx.Response) -> AsyncIterable[bytes]:
    """With nothing to decode, httpx's iterators would only add a tenth to the cost of an event."""
    if "content-encoding" in response.headers:
        return response.aiter_bytes()
    return cast("httpx.AsyncByteStream", response.stream)
