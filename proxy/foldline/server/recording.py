"""`--record`: a file for each turn, with a line for each request that the endpoint was sent."""

import asyncio
import base64
import logging
import os
import re
from collections.abc import AsyncIterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from importlib.metadata import version
from pathlib import Path
from time import time, time_ns
from typing import Any, cast
from urllib.parse import parse_qsl, urlsplit

import httpx

from foldline.dialects.wire import dump
from foldline.engine.ports import Headers
from foldline.engine.report import Report
from foldline.settings import BadSetting, Settings

log = logging.getLogger("foldline")

FORMAT = 1
# A disk that stalls may hold back this much. After that, turns go unrecorded.
LARGEST_BACKLOG = 256 << 20
# Shorter keys are placeholders such as "ollama", which a prompt may well contain as a word.
SHORTEST_KEY = 16
REDACTED = b"[redacted]"
# Any header may be some gateway's credential, so only these are kept.
_HARMLESS = re.compile(
    rb"accept|content-(type|encoding)|user-agent|retry-after|(x-)?request-id"
    rb"|anthropic-(version|beta)|openai-(beta|version|processing-ms)|(x|anthropic)-ratelimit-.*"
)
_CREDENTIAL = re.compile(rb"auth|key|token|secret|cookie")


@dataclass
class Exchange:
    """One request to the endpoint, and as much of the response as was read."""

    url: str
    headers: Headers
    body: bytes
    time: float = field(default_factory=time)
    response: httpx.Response | None = None
    chunks: list[bytes] = field(default_factory=list)
    complete: bool = False

    def listen_to(self, response: httpx.Response) -> httpx.Response:
        self.response = response
        response.stream = _Tapped(cast(httpx.AsyncByteStream, response.stream), self)
        return response


class _Tapped(httpx.AsyncByteStream):
    def __init__(self, stream: httpx.AsyncByteStream, exchange: Exchange) -> None:
        self._stream, self._exchange = stream, exchange

    async def __aiter__(self) -> AsyncIterator[bytes]:
        async for chunk in self._stream:
            self._exchange.chunks.append(chunk)
            yield chunk
        self._exchange.complete = True

    async def aclose(self) -> None:
        await self._stream.aclose()


class Recorder:
    def __init__(self, folder: Path, settings: Settings) -> None:
        self._folder = folder.expanduser().absolute()
        try:
            self._folder.mkdir(0o700, parents=True, exist_ok=True)
        except OSError as error:
            raise BadSetting(f"setting record: cannot make {folder}: {error.strerror}") from None
        if not os.access(self._folder, os.W_OK | os.X_OK):
            raise BadSetting(f"setting record: cannot write in {folder}")
        self._about = {"version": version("foldline"), "settings": _without_secrets(settings)}
        self._writer = ThreadPoolExecutor(1, "foldline-record")
        self._backlog = 0
        self._failing = False

    def keep(self, report: Report, exchanges: Sequence[Exchange]) -> None:
        size = sum([len(each.body) + sum(map(len, each.chunks)) for each in exchanges])
        if self._backlog > LARGEST_BACKLOG:
            return self._note("the disk does not keep up")
        self._backlog += size

        def written(writing: "asyncio.Future[None]") -> None:
            self._backlog -= size
            self._note(writing.exception())

        loop = asyncio.get_running_loop()
        writing = loop.run_in_executor(self._writer, self._write, report, exchanges)
        return writing.add_done_callback(written)

    async def close(self) -> None:
        await asyncio.to_thread(self._writer.shutdown)

    def _note(self, failure: object) -> None:
        if failure and not self._failing:
            log.warning("turns are going unrecorded: %s", failure)
        elif self._failing and not failure:
            log.info("turns are being recorded again")
        self._failing = bool(failure)

    def _write(self, report: Report, exchanges: Sequence[Exchange]) -> None:
        """A file gets its name once it is whole, so a full disk leaves no half of a turn."""
        folder = self._folder / (report.session or "passed")
        for each in (self._folder, folder):
            each.mkdir(0o700, exist_ok=True)
        path = folder / f"{report.turn:05}-{time_ns()}-{os.getpid()}.jsonl"
        partial = path.with_suffix(".part")
        try:
            partial.touch(0o600, exist_ok=False)
            with partial.open("wb") as file:
                for number, exchange in enumerate(exchanges, 1):
                    file.write(dump(self._line(report, number, exchange)) + b"\n")
            partial.rename(path)
        except OSError:
            with suppress(OSError):
                partial.unlink()
            raise

    def _line(self, report: Report, number: int, exchange: Exchange) -> dict[str, Any]:
        keys, response = _keys_of(exchange), exchange.response
        request = _message(exchange.headers, exchange.body, keys)
        line = {
            "format": FORMAT,
            "session": report.session or None,
            "label": report.label or None,
            "turn": report.turn or None,
            "round": number,
            "time": exchange.time,
            "dialect": report.dialect,
            "passed": report.passed or None,
            **self._about,
            "request": {"url": exchange.url.partition("?")[0], **request},
            "response": None,
        }
        if response:
            answer = _message(response.headers.raw, b"".join(exchange.chunks), keys)
            outcome = {"status": response.status_code, "complete": exchange.complete}
            line["response"] = outcome | answer
        return line


def _message(headers: Headers, body: bytes, keys: Sequence[bytes]) -> dict[str, Any]:
    """A body can hold the key too: a refusal may quote it, and an agent may run `env`."""
    for key in keys:
        body = body.replace(key, REDACTED)
    kept = httpx.Headers([header for header in headers if _HARMLESS.fullmatch(header[0].lower())])
    try:
        return {"headers": dict(kept), "body": body.decode()}
    except UnicodeDecodeError:
        return {"headers": dict(kept), "body_base64": base64.b64encode(body).decode()}


def _keys_of(exchange: Exchange) -> list[bytes]:
    query = [(name.encode(), text.encode()) for name, text in parse_qsl(urlsplit(exchange.url)[3])]
    named = [text for name, text in (*exchange.headers, *query) if _CREDENTIAL.search(name.lower())]
    return [key for text in named if len(key := text.rpartition(b" ")[2]) >= SHORTEST_KEY]


def _without_secrets(settings: Settings) -> dict[str, Any]:
    """What a setting hides from its `repr` is secret, and so is the query of any URL."""
    secret = {name for name, about in Settings.model_fields.items() if not about.repr}
    return {
        name: value.partition("?")[0] if isinstance(value, str) and "://" in value else value
        for name, value in settings.model_dump(mode="json", exclude=secret).items()
    }
