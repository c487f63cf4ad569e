"""`--record`: a file for each turn, with a line for each request that the endpoint was sent."""

import asyncio
import logging
import os
from collections.abc import AsyncIterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from importlib.metadata import version
from pathlib import Path
from time import time, time_ns
from typing import Any, cast

import httpx

from foldline.dialects.wire import dump
from foldline.engine.ports import Headers
from foldline.engine.report import Report
from foldline.server.redaction import kept_of, keys_of, without_secrets
from foldline.settings import BadSetting, Settings

log = logging.getLogger("foldline")

FORMAT = 1
# A disk that stalls may hold back this much. After that, turns go unrecorded.
LARGEST_BACKLOG = 256 << 20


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
        self._about = {"version": version("foldline"), "settings": without_secrets(settings)}
        self._writer = ThreadPoolExecutor(1, "foldline-record")
        self._backlog = 0
        self._failing = False

    def keep(self, report: Report, exchanges: Sequence[Exchange]) -> None:
        size = sum([len(each.body) + sum(map(len, each.chunks)) for each in exchanges])
        if self._backlog > LARGEST_BACKLOG:
            return self._note("the disk does not keep up")
        self._backlog += size

        def written(writing: asyncio.Future[None]) -> None:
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
        keys, response = keys_of(exchange.url, exchange.headers), exchange.response
        request = kept_of(exchange.headers, exchange.body, keys)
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
            answer = kept_of(response.headers.raw, b"".join(exchange.chunks), keys)
            outcome = {"status": response.status_code, "complete": exchange.complete}
            line["response"] = outcome | answer
        return line
