"""What foldline asks of a store: bytes under keys, on shelves, that expire when unused."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

# How long a store waits for a lock or a server. A caller in more of a hurry cancels its call.
PATIENCE_SECONDS = 5.0


class StoreError(Exception):
    """The store could not do what was asked. The message names the cause and holds no secret."""


class Entry(NamedTuple):
    shelf: str
    key: str
    value: bytes


class Store(Protocol):
    """Keys that are read together share a shelf, and so a slot of a Redis Cluster."""

    async def first(self, shelf: str, keys: Sequence[str]) -> Entry | None:
        """Find the first of these keys that exists and renew it, in one round trip."""

    async def peek(self, shelf: str, keys: Sequence[str]) -> dict[str, bytes]:
        """Read those of these keys that exist, and renew nothing."""

    async def put(self, entries: Sequence[Entry]) -> None:
        """Write these entries. The first writer of a key wins; a later one only renews it."""

    async def newest(self, shelf: str, limit: int | None = None) -> list[Entry]:
        """List a shelf, the entry put last (or put again) first, and renew nothing."""

    async def delete(self, shelf: str, keys: Sequence[str] | None = None) -> None:
        """Remove these keys, or the whole shelf."""

    async def clear(self) -> None:
        """Remove everything that foldline stored, and nothing else."""

    async def ping(self) -> None:
        """Raise StoreError unless the store answers."""

    async def close(self) -> None: ...
