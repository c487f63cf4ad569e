"""The way to a Redis server or cluster: its URL, a bounded set of connections, its errors."""

import asyncio
import re
from collections.abc import Awaitable, Callable
from typing import Any
from urllib.parse import urlsplit

from redis.asyncio import ConnectionPool, Redis, RedisCluster
from redis.asyncio.connection import parse_url
from redis.asyncio.retry import Retry
from redis.backoff import NoBackoff

from .store import PATIENCE_SECONDS, StoreError

Client = Redis | RedisCluster

# Every key carries its format. A later format that cannot live beside this one says so here.
FORMAT = 1
FORMAT_KEY = "foldline:format"

# At a round trip of 1 ms this allows 16,000 calls a second, more than one process can make.
MAX_CALLS = 16


class RedisLink:
    def __init__(self, url: str) -> None:
        self._options = _read_url(url)
        self._client: Client | None = None
        self._connecting = asyncio.Lock()
        self._slots = asyncio.Semaphore(MAX_CALLS)
        self._running: set[asyncio.Task[Any]] = set()
        self._closed = False

    async def run[T](self, work: Callable[[Client], Awaitable[T]]) -> T:
        """Work that has begun outlives a cancelled caller, and keeps its slot until it ends.

        Cancelling it would drop its connection, and a handshake that is slower than the caller's
        time-out would never be finished.
        """
        await self._slots.acquire()
        task = asyncio.create_task(self._attempt(work))
        self._running.add(task)
        task.add_done_callback(self._release)
        await asyncio.wait([task])
        if task.cancelled():
            raise self._failure("it is closed")
        return task.result()

    async def close(self) -> None:
        self._closed = True
        for task in self._running:
            task.cancel()
        await asyncio.gather(*self._running, return_exceptions=True)
        if self._client:
            await self._client.aclose()

    async def _attempt[T](self, work: Callable[[Client], Awaitable[T]]) -> T:
        try:
            if self._closed:
                raise StoreError("it is closed")
            return await work(self._client or await self._connect())
        except Exception as error:  # redis-py's errors have no common base
            raise self._failure(str(error) or type(error).__name__) from None

    def _release(self, task: asyncio.Task[Any]) -> None:
        self._running.discard(task)
        self._slots.release()
        if not task.cancelled():
            task.exception()  # its caller may have left, and asyncio would log it as unseen

    async def _connect(self) -> Client:
        async with asyncio.timeout(PATIENCE_SECONDS), self._connecting:
            if self._client is None:
                cluster = await _is_cluster(Redis(**self._options))
                client = self._cluster() if cluster else Redis(**self._options)
                try:
                    await _check_format(client)
                except BaseException:
                    await client.aclose()
                    raise
                self._client = client
            return self._client

    def _cluster(self) -> RedisCluster:
        # The address given may be a name that outlives every node, so it stays the way in.
        return RedisCluster(
            **self._options, dynamic_startup_nodes=False, require_full_coverage=False
        )

    def _failure(self, cause: str) -> StoreError:
        if password := self._options.get("password"):
            cause = cause.replace(password, "***")
        return StoreError(f"Redis at {self._options['host']}:{self._options['port']}: {cause}")


async def _is_cluster(server: Redis) -> bool:
    async with server:
        # Unlike INFO and CLUSTER, HELLO is open to every user.
        fields = await server.execute_command("HELLO")  # type: ignore[no-untyped-call]
        return bool(fields[fields.index(b"mode") + 1] == b"cluster")


async def _check_format(client: Client) -> None:
    found = int(await client.get(FORMAT_KEY) or FORMAT)
    if found != FORMAT:
        raise StoreError(f"it has format {found}, and this foldline reads {FORMAT}; upgrade it")


def _read_url(url: str) -> dict[str, Any]:
    try:
        parts = urlsplit(url)
        # An unescaped / ? or # in a password would turn its start into a host or a port.
        misread = "@" in parts.query or parts.fragment or not re.fullmatch(r"/?\d*", parts.path)
        if parts.scheme not in ("redis", "rediss") or not parts.hostname or misread:
            raise ValueError
        options: dict[str, Any] = {
            "port": 6379,
            "socket_timeout": PATIENCE_SECONDS,
            "socket_connect_timeout": PATIENCE_SECONDS,
            **parse_url(parts.geturl()),
            "protocol": 2,
            "decode_responses": False,
            "retry": Retry(NoBackoff(), 1),  # once, for a connection that died while idle
        }
        # Refuses an unknown option now, and opens nothing.
        ConnectionPool(**options).make_connection()  # type: ignore[no-untyped-call]
    except Exception:  # the library's own message may quote the password
        raise ValueError(
            "a store's URL must read redis[s]://[[user]:password@]host[:port][/db][?option=value],"
            " with redis-py's options and a percent-encoded password"
        ) from None
    options.pop("connection_class", None)
    return options | {"ssl": parts.scheme == "rediss"}
