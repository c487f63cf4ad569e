"""The store as a turn sees it: it answers quickly or not at all, and never raises."""

import asyncio
import logging
from collections import deque
from collections.abc import Awaitable, Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from time import monotonic
from typing import TypeVar

from foldline_storage import Entry, Store, StoreError

T = TypeVar("T")
log = logging.getLogger("foldline")

PATIENCE_SECONDS = 0.2
# A lost plan changes a prompt, so a trial waits for a busy store, as long as a probe allows.
TRIAL_PATIENCE_SECONDS = 2.5
# After a failure, turns go without the store for this long rather than each waiting on it.
REST_SECONDS = 2.0
BACKGROUND_SECONDS = 10.0
# Writes that no turn waits for are gathered, and outlast an outage until this many turns' are due.
GATHER_SECONDS = 0.1
LARGEST_BACKLOG = 2000
# A batch is made on the event loop, so it is kept to about a millisecond's work.
BATCH_BYTES, BATCH_ENTRIES = 64 << 10, 64


class Vault:
    def __init__(
        self, store: Store, on_failure: Callable[[], None] = lambda: None, *, trial: bool = False
    ) -> None:
        self.store = store
        self._patience = TRIAL_PATIENCE_SECONDS if trial else PATIENCE_SECONDS
        self.healthy = True
        self._on_failure = on_failure
        self._resting_until = 0.0
        self._backlog: deque[Iterator[Entry]] = deque()
        self._writer: asyncio.Task[None] | None = None

    async def first(self, shelf: str, keys: Sequence[str]) -> Entry | None:
        return await self._attempt(lambda: self.store.first(shelf, keys), self._patience)

    async def put(self, entries: Sequence[Entry]) -> None:
        await self._attempt(lambda: self.store.put(entries), self._patience)

    async def check(self, seconds: float = 0) -> bool:
        await self._attempt(self.store.ping, max(seconds, self._patience))
        return self.healthy

    def put_later(self, entries: Iterable[Entry]) -> None:
        """Write these off the request's path. A generator is not even run until then."""
        if len(self._backlog) >= LARGEST_BACKLOG:
            self._on_failure()
            return
        self._backlog.append(iter(entries))
        if self._writer is None or self._writer.done():
            self._writer = asyncio.create_task(self._write_backlog())

    async def close(self) -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(REST_SECONDS):
                await (self._writer or asyncio.sleep(0))
        await self.store.close()

    async def _write_backlog(self) -> None:
        await asyncio.sleep(GATHER_SECONDS)
        batch: list[Entry] = []
        while batch or self._backlog:
            await asyncio.sleep(max(0, self._resting_until - monotonic()))
            batch = batch or self._next_batch()
            await self._attempt(partial(self.store.put, batch), BACKGROUND_SECONDS)
            if self.healthy:
                batch = []

    def _next_batch(self) -> list[Entry]:
        batch: list[Entry] = []
        size = 0
        while self._backlog and size < BATCH_BYTES and len(batch) < BATCH_ENTRIES:
            if entry := next(self._backlog[0], None):
                batch.append(entry)
                size += len(entry.value)
            else:
                self._backlog.popleft()
        return batch

    async def _attempt(self, action: Callable[[], Awaitable[T]], seconds: float) -> T | None:
        if monotonic() < self._resting_until:
            self._on_failure()
            return None
        try:
            async with asyncio.timeout(seconds):
                result = await action()
        except (StoreError, TimeoutError) as error:
            if self.healthy:
                cause = str(error) or f"no answer in {seconds} s"
                log.warning("the store is down, and requests go on without it: %s", cause)
            self.healthy, self._resting_until = False, monotonic() + REST_SECONDS
            self._on_failure()
            return None
        if not self.healthy:
            self.healthy = True
            log.info("the store is back")
        return result
