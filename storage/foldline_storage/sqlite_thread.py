"""The one thread that talks to SQLite, so that no lock or disk ever stalls the event loop."""

import asyncio
import sqlite3
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import Any

from .sqlite_file import connect
from .store import PATIENCE_SECONDS, StoreError

# Several calls for each of 1,000 streams. A longer queue means a disk that has stopped.
MAX_WAITING = 10_000


class Locked(sqlite3.OperationalError):
    """Another process is in the way, in a case that SQLite reports without raising."""

    sqlite_errorcode = sqlite3.SQLITE_BUSY


@dataclass(slots=True)
class _Call:
    work: Callable[[sqlite3.Connection], Any] | None  # None once the caller has left
    answer: asyncio.Future[Any]
    deadline: float


class SqliteThread:
    """Runs calls in order, and between them a chore that returns the seconds until its next run."""

    def __init__(self, path: Path, chore: Callable[[sqlite3.Connection], float]) -> None:
        self._path = path
        self._chore = chore
        self._calls: SimpleQueue[_Call | None] = SimpleQueue()
        self._thread = threading.Thread(target=self._serve, name="foldline-sqlite", daemon=True)
        self._closed = False
        self._db: sqlite3.Connection | None = None
        self._inode = 0
        self._chore_due = 0.0

    async def run[T](self, work: Callable[[sqlite3.Connection], T]) -> T:
        """`work` is repeated while the file is locked, so it must be safe to repeat."""
        if self._closed:
            raise self._failure("it is closed")
        if self._calls.qsize() >= MAX_WAITING:
            raise self._failure("too many calls are waiting for the disk")
        if self._thread.ident is None:
            self._thread.start()
        answer: asyncio.Future[T] = asyncio.get_running_loop().create_future()
        call = _Call(work, answer, time.monotonic() + PATIENCE_SECONDS)
        self._calls.put(call)
        try:
            return await answer
        finally:
            call.work = None

    async def close(self) -> None:
        self._closed = True
        if self._thread.is_alive():
            self._calls.put(None)
            await asyncio.to_thread(self._thread.join, PATIENCE_SECONDS)

    def _serve(self) -> None:
        while True:
            with suppress(Empty):
                call = self._calls.get(timeout=max(0, self._chore_due - time.monotonic()))
                if call is None:
                    return self._disconnect()
                self._answer(call)
            if time.monotonic() >= self._chore_due:
                self._chore_due = self._do_chore() + time.monotonic()

    def _answer(self, call: _Call) -> None:
        try:
            outcome = self._attempt(call)
        except Exception as error:  # whatever it was, the thread must outlive it
            self._disconnect()  # so that the next call finds a file that has been mended
            outcome = self._failure(error)
        with suppress(RuntimeError):  # the caller's loop has closed
            call.answer.get_loop().call_soon_threadsafe(_settle, call.answer, outcome)

    def _attempt(self, call: _Call) -> object:
        while work := call.work:
            try:
                return work(self._connection())
            except sqlite3.OperationalError as error:
                if error.sqlite_errorcode & 0xFF != sqlite3.SQLITE_BUSY:
                    raise
                if time.monotonic() > call.deadline:
                    raise
                time.sleep(0.001)  # some refusals come with no wait
        return None

    def _do_chore(self) -> float:
        # A failure here has no caller to tell. The next call meets the same one.
        with suppress(sqlite3.Error, OSError):
            if self._db and not (self._path.exists() and self._path.stat().st_ino == self._inode):
                self._disconnect()  # the file was removed or replaced under us
            if self._db:
                return self._chore(self._db)
        return PATIENCE_SECONDS

    def _connection(self) -> sqlite3.Connection:
        if self._db is None:
            self._db = connect(self._path)
            self._inode = self._path.stat().st_ino
            self._chore_due = 0.0  # even a brief command clears out what has expired
        return self._db

    def _disconnect(self) -> None:
        if self._db:
            self._db.close()
            self._db = None

    def _failure(self, cause: object) -> StoreError:
        return StoreError(f"SQLite store {self._path}: {cause}")


def _settle(answer: asyncio.Future[Any], outcome: object) -> None:
    if answer.cancelled():
        return
    if isinstance(outcome, StoreError):
        answer.set_exception(outcome)
    else:
        answer.set_result(outcome)
