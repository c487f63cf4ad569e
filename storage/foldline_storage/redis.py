"""The store for replicas: Redis 6.2 or later, as one server or as a cluster.

    foldline:1:{/SHELF}        the shelf's index: its keys, sorted by when each was put
    foldline:1:{/SHELF}:KEY    one value, which Redis expires by itself

The braces keep a shelf in one slot, so that a script can reach all of it. An index lives as long
as its longest-lived entry. Scripts are sent whole, which costs a few hundred bytes and saves a
second round trip to a server that has restarted.
"""

import json
from collections.abc import Sequence
from typing import Any
from urllib.parse import quote

from redis.asyncio import RedisCluster

from .redis_link import FORMAT, Client, RedisLink
from .store import Entry

PREFIX = f"foldline:{FORMAT}:"
PAGE = 500  # keys to a script, since Redis does nothing else while one runs

# Each use checks three keys of the index, so those of expired entries leave faster than they come.
_RENEW = """
local function renew(index, key, ttl)
  redis.call('PEXPIRE', index .. ':' .. key, ttl)
  if redis.call('PTTL', index) < tonumber(ttl) then redis.call('PEXPIRE', index, ttl) end
  for _, other in ipairs(redis.call('ZRANDMEMBER', index, 3)) do
    if redis.call('EXISTS', index .. ':' .. other) == 0 then redis.call('ZREM', index, other) end
  end
end
"""
_FIRST = f"""{_RENEW}
for _, key in ipairs(cjson.decode(ARGV[2])) do
  local value = redis.call('GET', KEYS[1] .. ':' .. key)
  if value then
    renew(KEYS[1], key, ARGV[1])
    return {{key, value}}
  end
end
"""
# SET comes first: a full Redis refuses a script's first write, but none after it.
_PUT = f"""{_RENEW}
for i, index in ipairs(KEYS) do
  local key = ARGV[2 * i]
  redis.call('SET', index .. ':' .. key, ARGV[2 * i + 1], 'NX')
  local last = redis.call('ZRANGE', index, -1, -1, 'WITHSCORES')[2] or 0
  redis.call('ZADD', index, last + 1, key)
  renew(index, key, ARGV[1])
end
"""
_PAGE = """
local page = redis.call(
  'ZREVRANGEBYSCORE', KEYS[1], ARGV[1], '-inf', 'WITHSCORES', 'LIMIT', 0, ARGV[2])
local rows = {}
for i = 1, #page, 2 do
  rows[#rows + 1] = {page[i], page[i + 1], redis.call('GET', KEYS[1] .. ':' .. page[i])}
end
return rows
"""
_PEEK = """
local values = {}
for i, key in ipairs(ARGV) do values[i] = redis.call('GET', KEYS[1] .. ':' .. key) end
return values
"""
_REMOVE = """
local function remove(keys)
  for _, key in ipairs(keys) do
    redis.call('UNLINK', KEYS[1] .. ':' .. key)
    redis.call('ZREM', KEYS[1], key)
  end
  return #keys
end
"""
_DELETE_KEYS = f"{_REMOVE} return remove(ARGV)"
_DELETE_OLDEST = f"{_REMOVE} return remove(redis.call('ZRANGE', KEYS[1], 0, ARGV[1] - 1))"


class RedisStore:
    def __init__(self, url: str, ttl_ms: int) -> None:
        self._link = RedisLink(url)
        self._ttl_ms = ttl_ms

    async def first(self, shelf: str, keys: Sequence[str]) -> Entry | None:
        # One JSON argument is far cheaper for the client to pack than 256 plain ones.
        found = await self._run(_FIRST, shelf, self._ttl_ms, json.dumps(list(keys)))
        return Entry(shelf, found[0].decode(), found[1]) if found else None

    async def peek(self, shelf: str, keys: Sequence[str]) -> dict[str, bytes]:
        values: list[bytes | None] = []
        for start in range(0, len(keys), PAGE):
            values += await self._run(_PEEK, shelf, *keys[start : start + PAGE])
        return {key: value for key, value in zip(keys, values, strict=True) if value is not None}

    async def put(self, entries: Sequence[Entry]) -> None:
        async def write(client: Client) -> None:
            for group in _by_shelf(entries) if isinstance(client, RedisCluster) else [entries]:
                indexes = [_index(entry.shelf) for entry in group]
                pairs = [part for entry in group for part in (entry.key, entry.value)]
                await client.eval(_PUT, len(group), *indexes, self._ttl_ms, *pairs)

        if entries:
            await self._link.run(write)

    async def newest(self, shelf: str, limit: int | None = None) -> list[Entry]:
        entries: list[Entry] = []
        below = b"+inf"
        while (wanted := PAGE if limit is None else min(PAGE, limit - len(entries))) > 0:
            rows = await self._run(_PAGE, shelf, below, wanted)
            entries += [
                Entry(shelf, key.decode(), value) for key, _, value in rows if value is not None
            ]
            if len(rows) < wanted:
                break
            below = b"(" + rows[-1][1]
        return entries

    async def delete(self, shelf: str, keys: Sequence[str] | None = None) -> None:
        if keys is None:
            while await self._run(_DELETE_OLDEST, shelf, PAGE) == PAGE:
                pass
        else:
            for start in range(0, len(keys), PAGE):
                await self._run(_DELETE_KEYS, shelf, *keys[start : start + PAGE])

    async def clear(self) -> None:
        async def unlink_all(client: Client) -> None:
            keys = []
            async for key in client.scan_iter(match=f"{PREFIX}*", count=PAGE):
                keys.append(key)
                if len(keys) == PAGE:
                    await client.unlink(*keys)
                    keys.clear()
            if keys:
                await client.unlink(*keys)

        await self._link.run(unlink_all)

    async def ping(self) -> None:
        await self._link.run(lambda client: client.ping())

    async def close(self) -> None:
        await self._link.close()

    async def _run(self, script: str, shelf: str, *arguments: str | bytes | int) -> Any:
        return await self._link.run(
            lambda client: client.eval(script, 1, _index(shelf), *arguments)
        )


def _index(shelf: str) -> str:
    """Escaped, and never empty, so that the braces hold exactly the shelf."""
    return f"{PREFIX}{{/{quote(shelf, safe=':/')}}}"


def _by_shelf(entries: Sequence[Entry]) -> list[list[Entry]]:
    groups: dict[str, list[Entry]] = {}
    for entry in entries:
        groups.setdefault(entry.shelf, []).append(entry)
    return list(groups.values())
