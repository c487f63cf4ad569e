"""The store as a turn sees it: it answers quickly or not at all, and never raises.

Once it has failed, only the background writer tries it, so no turn waits for it a second time.
"""

import asyncio
import logging
from collections import deque
from collections.abc import Awaitable, Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from time import perf_counter

from foldline_storage import Entry, Store, StoreError

log = logging.getLogger("foldline")

PATIENCE_SECONDS = 0.2
# Between attempts on a store that is down.
REST_SECONDS = 2.0
BACKGROUND_SECONDS = 10.0
# Writes that no turn waits for are gathered, and outlast an outage of 2,000 turns or more.
GATHER_SECONDS = 0.1
LARGEST_BACKLOG = 6000
# A batch is made on the event loop, where every stream waits for it.
BATCH_SECONDS, BATCH_ENTRIES = 0.001, 64


class Vault:
    def __init__(self, store: Store, on_failure: Callable[[], None] = lambda: None) -> None:
        self.store = store
        self.healthy = True
        self._on_failure = on_failure
        self._backlog: deque[Iterator[Entry]] = deque()
        self._writer: asyncio.Task[None] | None = None

    async def first(self, shelf: str, keys: Sequence[str]) -> Entry | None:
        return await self._if_healthy(partial(self.store.first, shelf, keys), PATIENCE_SECONDS)

    async def put(self, entries: Sequence[Entry]) -> None:
        """Write these now, or else when the store is back."""
        await self._if_healthy(partial(self.store.put, entries), PATIENCE_SECONDS)
        if not self.healthy:
            self.put_later(entries)

    async def check(self, seconds: float = 0) -> bool:
        await self._if_healthy(self.store.ping, max(seconds, PATIENCE_SECONDS))
        return self.healthy

    def put_later(self, entries: Iterable[Entry]) -> None:
        """Write these off the request's path. A generator is not even run until then."""
        if len(self._backlog) >= LARGEST_BACKLOG:
            self._on_failure()
            return
        self._backlog.append(iter(entries))
        self._wake_writer()

    async def close(self) -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(REST_SECONDS):
                await (self._writer or asyncio.sleep(0))
        await self.store.close()

    def _wake_writer(self) -> None:
        if self._writer is None or self._writer.done():
            self._writer = asyncio.create_task(self._write_backlog())

    async def _write_backlog(self) -> None:
        await asyncio.sleep(GATHER_SECONDS)
        batch: list[Entry] = []
        while batch or self._backlog or not self.healthy:
            batch = batch or self._next_batch()
            write = partial(self.store.put, batch) if batch else self.store.ping
            await self._attempt(write, BACKGROUND_SECONDS)
            if self.healthy:
                batch = []
            await asyncio.sleep(0 if self.healthy else REST_SECONDS)

    def _next_batch(self) -> list[Entry]:
        batch: list[Entry] = []
        until = perf_counter() + BATCH_SECONDS
        while self._backlog and perf_counter() < until and len(batch) < BATCH_ENTRIES:
            if entry := next(self._backlog[0], None):
                batch.append(entry)
            else:
                self._backlog.popleft()
        return batch

    async def _if_healthy[T](self, action: Callable[[], Awaitable[T]], seconds: float) -> T | None:
        if self.healthy:
            return await self._attempt(action, seconds)
        self._on_failure()
        return None

    async def _attempt[T](self, action: Callable[[], Awaitable[T]], seconds: float) -> T | None:
        try:
            async with asyncio.timeout(seconds):
                result = await action()
        except (StoreError, TimeoutError) as error:
            if self.healthy:
                cause = str(error) or f"no answer in {seconds} s"
                log.warning("the store is down, and requests go on without it: %s", cause)
            self.healthy = False
            self._on_failure()
            self._wake_writer()
            return None
        if not self.healthy:
            self.healthy = True
            log.info("the store is back")
        return result
