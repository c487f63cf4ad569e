"""The default store: one SQLite file, which several processes may share.

`first` and `put` are one statement each, with no BEGIN or COMMIT: after every statement the
thread has to win the interpreter lock back from a busy event loop.
"""

import asyncio
import json
import sqlite3
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

from .sqlite_thread import Locked, SqliteThread
from .store import Entry

# A large put goes in batches of about a millisecond, and other calls run between them.
BATCH_BYTES = 256 * 1024
BATCH_ROWS = 64

SWEEP_SECONDS = 10.0  # how long an expired entry, which no call can see, may stay on disk

_FIRST = """
    UPDATE entries SET expires_ms = :now + :ttl WHERE rowid = (
        SELECT entries.rowid FROM json_each(:keys) AS wanted CROSS JOIN entries
        WHERE shelf = :shelf AND entries.key = wanted.value AND expires_ms > :now
        ORDER BY wanted.key LIMIT 1
    ) RETURNING shelf, key, value
"""
_PUT = """
    INSERT INTO entries VALUES {rows} ON CONFLICT DO UPDATE SET
        put_ns = excluded.put_ns,
        expires_ms = excluded.expires_ms,
        value = iif(expires_ms > ?, value, excluded.value)
"""
_NEWEST = """
    SELECT shelf, key, value FROM entries WHERE rowid IN (
        SELECT rowid FROM entries WHERE shelf = ? AND expires_ms > ? ORDER BY put_ns DESC LIMIT ?
    ) ORDER BY put_ns DESC
"""
_PEEK = """
    SELECT key, value FROM entries
    WHERE shelf = ? AND expires_ms > ? AND key IN (SELECT value FROM json_each(?))
"""
_DELETE_SHELF = "DELETE FROM entries WHERE shelf = ?"
_DELETE_KEYS = f"{_DELETE_SHELF} AND key IN (SELECT value FROM json_each(?))"
_SWEEP = f"""
    DELETE FROM entries
    WHERE rowid IN (SELECT rowid FROM entries WHERE expires_ms <= ? LIMIT {BATCH_ROWS})
"""


class SqliteStore:
    def __init__(self, path: Path, ttl_ms: int) -> None:
        self._ttl_ms = ttl_ms
        self._thread = SqliteThread(path, chore=self._sweep)
        self._large_put = asyncio.Lock()
        self._last_put_ns = 0
        # Kept until the cleaning is done, so that a sweep finishes what a lock interrupted.
        self._file_has_remnants = self._log_has_remnants = False

    async def first(self, shelf: str, keys: Sequence[str]) -> Entry | None:
        values = {"shelf": shelf, "keys": _array(keys), "now": _now_ms(), "ttl": self._ttl_ms}
        rows = await self._thread.run(lambda db: db.execute(_FIRST, values).fetchall())
        return Entry(*rows[0]) if rows else None

    async def peek(self, shelf: str, keys: Sequence[str]) -> dict[str, bytes]:
        values = (shelf, _now_ms(), _array(keys))
        return dict(await self._thread.run(lambda db: db.execute(_PEEK, values).fetchall()))

    async def put(self, entries: Sequence[Entry]) -> None:
        if len(entries) > BATCH_ROWS or sum(len(entry.value) for entry in entries) > BATCH_BYTES:
            async with self._large_put:  # so that a small call waits behind one batch at most
                for batch in _batches(entries):
                    await self._put(batch)
        elif entries:
            await self._put(entries)

    async def newest(self, shelf: str, limit: int | None = None) -> list[Entry]:
        values = (shelf, _now_ms(), -1 if limit is None else max(limit, 0))
        rows = await self._thread.run(lambda db: db.execute(_NEWEST, values).fetchall())
        return [Entry(*row) for row in rows]

    async def delete(self, shelf: str, keys: Sequence[str] | None = None) -> None:
        if keys is None:
            await self._erase(_DELETE_SHELF, shelf)
        else:
            await self._erase(_DELETE_KEYS, shelf, _array(keys))

    async def clear(self) -> None:
        await self._erase("DELETE FROM entries")

    async def ping(self) -> None:
        await self._thread.run(lambda db: db.execute("DELETE FROM entries WHERE 0").close())

    async def close(self) -> None:
        await self._thread.close()

    async def _put(self, entries: Sequence[Entry]) -> None:
        now = _now_ms()
        values: list[object] = []
        for shelf, key, value in entries:
            self._last_put_ns = max(time.time_ns(), self._last_put_ns + 1)
            values += (shelf, key, self._last_put_ns, now + self._ttl_ms, value)
        statement = _PUT.format(rows=",".join(["(?,?,?,?,?)"] * len(entries)))
        await self._thread.run(lambda db: db.execute(statement, (*values, now)).close())

    async def _erase(self, statement: str, *values: str) -> None:
        def erase(db: sqlite3.Connection) -> None:
            self._file_has_remnants |= db.execute(statement, values).rowcount > 0
            self._log_has_remnants = True

        await self._thread.run(erase)
        # A call of its own, so that deletes made at the same time share one rebuilding.
        await self._thread.run(self._clean)

    def _sweep(self, db: sqlite3.Connection) -> float:
        removed = db.execute(_SWEEP, (_now_ms(),)).rowcount
        self._log_has_remnants |= removed > 0
        if removed == BATCH_ROWS:
            return 0.01  # there is more, but other processes need the lock too
        self._clean(db)
        return min(SWEEP_SECONDS, self._ttl_ms / 1000)

    def _clean(self, db: sqlite3.Connection) -> None:
        if self._file_has_remnants:
            _rebuild(db)
            self._file_has_remnants = False
        if self._log_has_remnants:
            _empty_log(db)
            self._log_has_remnants = False


def _rebuild(db: sqlite3.Connection) -> None:
    """A row that once moved between pages can leave a copy that `secure_delete` does not zero."""
    db.execute("PRAGMA temp_store = FILE")  # the whole store passes through it
    try:
        db.execute("VACUUM")
    finally:
        db.execute("PRAGMA temp_store = MEMORY")


def _empty_log(db: sqlite3.Connection) -> None:
    """Deleted rows are zeroed, but the write-ahead log still holds their earlier pages."""
    blocked, _, _ = db.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()
    if blocked:
        raise Locked("another process is using the log, which still holds the deleted content")


def _batches(entries: Sequence[Entry]) -> Iterator[list[Entry]]:
    batch: list[Entry] = []
    size = 0
    for entry in entries:
        if len(batch) == BATCH_ROWS or size >= BATCH_BYTES:
            yield batch
            batch, size = [], 0
        batch.append(entry)
        size += len(entry.value)
    yield batch


def _array(keys: Sequence[str]) -> str:
    return json.dumps(list(keys), ensure_ascii=False)


def _now_ms() -> int:
    return time.time_ns() // 1_000_000
