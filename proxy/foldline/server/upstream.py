"""The way to the endpoint."""

import asyncio
import re
import secrets
from collections.abc import AsyncIterator
from dataclasses import dataclass
from functools import lru_cache
from urllib.parse import urlsplit
from urllib.request import getproxies, proxy_bypass

import httpx
from httpx_aiohttp import AiohttpTransport

from foldline.dialects.base import Rendered
from foldline.dialects.wire import load
from foldline.engine.ports import Headers
from foldline.server.discovery import ask_window
from foldline.server.recording import Exchange
from foldline.server.routing import OPENAI, Base
from foldline.session.plan import Window
from foldline.settings import Settings

CONNECT_SECONDS = 10
DISCOVERY_SECONDS = 2
# Model servers close an idle connection after five seconds; reusing it then would fail the turn.
IDLE_SECONDS = 4
VIA_HEADER = b"x-foldline-via"
HOP_BY_HOP = frozenset(
    b"connection keep-alive proxy-authenticate proxy-authorization proxy-connection te trailer "
    b"transfer-encoding upgrade".split()
)
_NOT_PASSED_ON = HOP_BY_HOP | {b"host", b"expect"}
# These describe the agent's bytes, or would let the endpoint answer in a coding unknown here.
_OF_THE_BODY = frozenset(
    b"content-length content-encoding content-md5 content-digest accept-encoding".split()
)
# aiohttp's errors quote the URL, whose query may hold a key, and the address of its TLS context.
_UNSAID = re.compile(r"\?\S+| ssl:<[^>]*>")
_parsed_url = lru_cache(256)(httpx.URL)


class Upstream:
    """Connections to the endpoints, on aiohttp: httpx's own transport slows down under load."""

    def __init__(self, settings: Settings) -> None:
        self.id = secrets.token_hex(8).encode()
        """Marks our requests, so that one that comes back to us is known."""
        self._timeouts = {"timeout": {"connect": CONNECT_SECONDS, "read": settings.read_timeout}}
        self._transports: dict[str, AiohttpTransport] = {}

    async def send(
        self,
        base: Base,
        method: str,
        url: str,
        headers: Headers,
        body: bytes | AsyncIterator[bytes],
    ) -> httpx.Response:
        request = httpx.Request(
            method, _parsed_url(url), headers=headers, content=body, extensions=self._timeouts
        )
        try:
            response = await self.transport_to(base).handle_async_request(request)
        except Exception as error:  # the transport lets some of aiohttp's own through
            kind = type(error) if isinstance(error, httpx.RequestError) else httpx.ProtocolError
            raise kind(_UNSAID.sub("", str(error))) from None
        response.request = request
        return response

    def transport_to(self, base: Base) -> AiohttpTransport:
        if base.origin not in self._transports:
            origin, proxies = urlsplit(base.origin), getproxies()
            local = origin.hostname in ("localhost", "127.0.0.1", "::1")
            direct = local or proxy_bypass(origin.netloc)
            proxy = None if direct else proxies.get(origin.scheme) or proxies.get("all")
            self._transports[base.origin] = AiohttpTransport(
                verify=origin.scheme == "https",  # loading the certificates takes 30 ms
                limits=httpx.Limits(max_connections=None, keepalive_expiry=IDLE_SECONDS),
                proxy=httpx.Proxy(proxy if "://" in proxy else f"http://{proxy}")
                if proxy
                else None,
            )
        return self._transports[base.origin]

    async def close(self) -> None:
        for transport in self._transports.values():
            await transport.aclose()

    def passed_on(self, headers: Headers, private: bytes) -> list[tuple[bytes, bytes]]:
        """The agent's headers for the endpoint, without those that are meant for foldline."""
        via = [value for name, value in headers if name == VIA_HEADER]
        return [
            (name, value)
            for name, value in headers
            if name not in _NOT_PASSED_ON and name != private and not name.startswith(b"x-foldline")
        ] + [(VIA_HEADER, b", ".join([*via, self.id]))]


@dataclass
class HttpEndpoint:
    """The endpoint as one request reaches it."""

    upstream: Upstream
    base: Base
    method: str
    url: str
    headers: Headers
    body: bytes | AsyncIterator[bytes]
    is_turn: bool = False
    """foldline reads the reply, so it must come in a coding that foldline knows."""
    recorded: list[Exchange] | None = None

    @property
    def name(self) -> str:
        return self.base.name

    async def send(self, request: Rendered | None) -> httpx.Response:
        if request is None:
            headers, body = self.headers, self.body
            if self.is_turn:
                headers = [header for header in headers if header[0] != b"accept-encoding"]
        else:
            headers, body = self._headers_with(request), request.body
        sending = self.upstream.send(self.base, self.method, self.url, headers, body)
        if self.recorded is None or not isinstance(body, bytes):
            return await sending
        self.recorded.append(exchange := Exchange(self.url, headers, body))
        return exchange.listen_to(await sending)

    async def ask_window(self, model: str) -> Window | None:
        if self.base.name == OPENAI:
            return None
        query = f"?{self.base.query}" if self.base.query else ""
        found = await ask_window(self._fetch, self.base.name + query, model)
        return found and Window(*found, truncates=found[1] == "ollama")

    def _headers_with(self, request: Rendered) -> Headers:
        headers = [header for header in self.headers if header[0] not in _OF_THE_BODY]
        for text_name, text_value in request.headers:
            name, added = text_name.lower().encode(), text_value.encode()
            theirs = [value for key, value in headers if key == name]
            if not any(added in value for value in theirs):
                headers = [header for header in headers if header[0] != name]
                headers.append((name, b",".join([*theirs, added])))
        return headers

    async def _fetch(self, url: str) -> object | None:
        headers = self._headers_with(Rendered(b""))
        try:
            async with asyncio.timeout(DISCOVERY_SECONDS):
                response = await self.upstream.send(self.base, "GET", url, headers, b"")
                try:
                    return load(await response.aread()) if response.is_success else None
                finally:
                    await response.aclose()
        except httpx.HTTPError, httpx.InvalidURL, TimeoutError, ValueError, RecursionError:
            return None
