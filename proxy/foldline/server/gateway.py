"""Every request that is not for foldline itself: a turn if a dialect knows it, else passed on."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Mapping, Sequence
from functools import partial
from urllib.parse import parse_qs

import httpx
from starlette.types import Receive, Scope, Send

from foldline.dialects import DIALECTS
from foldline.dialects.base import Dialect
from foldline.engine.checks import unchecked
from foldline.engine.line import failure
from foldline.engine.offload import offload
from foldline.engine.ports import Declined, Headers, Incoming
from foldline.engine.report import Report
from foldline.engine.shared import Engine
from foldline.history import fingerprint, to_bytes
from foldline.server.body import (
    AgentLeft,
    chunks_of,
    decompress,
    read_body,
)
from foldline.server.recording import Exchange, Recorder
from foldline.server.relay import HttpAgent
from foldline.server.routing import Router, keys_in, may_bring_calls
from foldline.server.upstream import VIA_HEADER, HttpEndpoint, Upstream
from foldline.turn import Turn

log = logging.getLogger("foldline")

SESSION_HEADER = "x-foldline-session"
CHECKPOINT_HEADER = "x-foldline-checkpoint"
SWITCH_HEADER = "x-foldline"
NO = ("0", "false", "no", "off")
LONGEST_LABEL = 128
# Larger compressed bodies take more than a few milliseconds to unpack.
HEAVY_COMPRESSED = 64 << 10

Observer = Callable[[Report], None]


class Gateway:
    """A bare ASGI app: on this path even a framework's request object would show in the timings."""

    def __init__(self, engine: Engine, observers: Sequence[Observer]) -> None:
        self.engine, self.observers = engine, observers
        self.router = Router(engine.settings)
        self.upstream = Upstream(engine.settings)
        self._tenant_header = (engine.settings.tenant_header or "").lower()
        folder = engine.settings.record
        self._recorder = Recorder(folder, engine.settings) if folder else None

    async def close(self) -> None:
        await self.upstream.close()
        if self._recorder:
            await self._recorder.close()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        headers = {name.decode(): value.decode("latin-1") for name, value in scope["headers"]}
        dialect, is_turn = _dialect_of(scope, headers)
        report = Report(
            dialect.name, self._tenant(scope, headers), shadow=self.engine.settings.shadow
        )
        report.label = headers.get(SESSION_HEADER, "")[:LONGEST_LABEL]
        agent = HttpAgent(send, self.engine.settings.keep_alive_seconds, partial(_sizes, report))
        exchanges: list[Exchange] = []
        try:
            endpoint = self._endpoint(scope, headers, receive)
            endpoint.recorded = exchanges if self._recorder and is_turn else None
            if self.upstream.id.decode() in headers.get(VIA_HEADER.decode(), ""):
                raise Declined(508, "foldline's upstream is foldline itself: correct --upstream.")
            if headers.get("upgrade", "").lower() == "websocket":
                raise Declined(426, "foldline does not carry WebSockets: use HTTP.")
            if is_turn:
                await self._take_turn(scope, headers, receive, dialect, endpoint, agent, report)
            elif self.engine.guards.paths and may_bring_calls(scope["method"], scope["path"]):
                raise unchecked("other_route", report)
            else:
                report.passed = "other_route"
                await agent.relay(await endpoint.send(None))
        except AgentLeft:
            pass
        except asyncio.CancelledError:  # the server is stopping, and has waited long enough
            await agent.refuse(dialect.error(503, "foldline is stopping.", "foldline_stopping"))
        except httpx.RequestError as error:
            await agent.refuse(failure(dialect, endpoint, error))
        except Declined as declined:
            report.declined = declined.message
            await agent.refuse(dialect.error(declined.status, declined.message, "foldline_refused"))
        except Exception:
            log.exception("foldline failed in the middle of a response")
            await agent.refuse(
                dialect.error(500, "foldline failed; see its log.", "foldline_error")
            )
        finally:
            agent.close()
            report.status = agent.status if agent.begun else 0
            if self._recorder and exchanges:
                self._recorder.keep(report, exchanges)
            for observe in self.observers:
                observe(report)

    async def _take_turn(
        self,
        scope: Scope,
        headers: Mapping[str, str],
        receive: Receive,
        dialect: Dialect,
        endpoint: HttpEndpoint,
        agent: HttpAgent,
        report: Report,
    ) -> None:
        endpoint.body = body = await read_body(receive)
        endpoint.is_turn = True
        if coding := headers.get("content-encoding", "").lower():
            heavy = len(body) > HEAVY_COMPRESSED
            body = await offload(partial(decompress, body, coding), heavy=heavy)
        incoming = Incoming(
            dialect,
            body,
            report.tenant,
            report.label,
            wants_checkpoint=headers.get(CHECKPOINT_HEADER, "no").lower() not in NO,
            switched_off=headers.get(SWITCH_HEADER, "on").lower() in NO,
            only_counts=not scope["path"].rstrip("/").endswith(dialect.route),
        )
        await _while_agent_listens(
            Turn(self.engine, incoming, endpoint, agent, report).run(), receive, agent
        )

    def _endpoint(self, scope: Scope, headers: Mapping[str, str], receive: Receive) -> HttpEndpoint:
        base = self.router.choose(scope["path"], headers)
        url = base.url_for(
            scope["raw_path"].decode("latin-1"), scope["query_string"].decode("latin-1")
        )
        passed_on = self.upstream.passed_on(scope["headers"], self._tenant_header.encode())
        has_body = "transfer-encoding" in headers or headers.get("content-length", "0") != "0"
        body = chunks_of(receive) if has_body else b""
        return HttpEndpoint(self.upstream, base, scope["method"], url, passed_on, body)

    def _tenant(self, scope: Scope, headers: Mapping[str, str]) -> str:
        """A hash, so that no key is kept. A name and a key never give the same one."""
        if name := headers.get(self._tenant_header) or self.engine.settings.tenant:
            return fingerprint(b"name", to_bytes(name)).hex()
        keys = keys_in(headers)
        if query := scope["query_string"]:
            keys += parse_qs(query.decode("latin-1")).get("key", [])
        return fingerprint(b"key", *map(to_bytes, keys)).hex()


def _dialect_of(scope: Scope, headers: Mapping[str, str]) -> tuple[Dialect, bool]:
    """The dialect to speak, if only for an error, and whether the request is one of its turns."""
    path = scope["path"].rstrip("/")
    for dialect in DIALECTS:
        if path.endswith((dialect.route, dialect.counting_route or dialect.route)):
            return dialect, scope["method"] == "POST" and "/threads/" not in path
    name = "messages" if "anthropic-version" in headers else "chat"
    return next((dialect for dialect in DIALECTS if dialect.name == name), DIALECTS[0]), False


async def _while_agent_listens(work: Awaitable[None], receive: Receive, agent: HttpAgent) -> None:
    """Stop the work when the agent hangs up, so that the endpoint stops generating too."""

    async def listen() -> None:
        await receive()
        if not agent.ended:
            deadline.reschedule(0)

    try:
        async with asyncio.timeout(None) as deadline:
            listener = asyncio.create_task(listen())
            try:
                await work
            finally:
                listener.cancel()
    except TimeoutError:
        if not deadline.expired():
            raise


def _sizes(report: Report) -> Headers:
    if report.passed or not report.tokens_in:
        return ()
    return [
        (b"x-foldline-tokens-in", b"%d" % report.tokens_in),
        (b"x-foldline-tokens-sent", b"%d" % report.tokens_sent),
    ]
