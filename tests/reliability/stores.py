"""Each way in which a store fails, as a context that breaks it and then mends it."""

import sqlite3
from contextlib import closing, contextmanager
from pathlib import Path

import psutil


@contextmanager
def killed(redis, _):
    redis.kill()
    yield
    redis.start()


@contextmanager
def frozen(redis, _):
    redis.freeze()
    yield
    redis.thaw()


@contextmanager
def full(redis, _):
    redis.fill()
    yield
    redis.make_room()


@contextmanager
def locked(path, _):
    with closing(sqlite3.connect(path, timeout=10, isolation_level=None)) as db:
        db.execute("BEGIN EXCLUSIVE")
        yield


@contextmanager
def corrupt(path, _):
    files = [Path(f"{path}{suffix}") for suffix in ("", "-wal", "-shm")]
    for file in files:
        with file.open("r+b") as opened:
            opened.write(b"\xa5" * file.stat().st_size)
    yield
    for file in files:
        file.unlink(missing_ok=True)


@contextmanager
def on_a_full_disk(_, proxy):
    """The kernel refuses the process every write further into a file than its log needs."""
    process = psutil.Process(proxy.process.pid)
    before = process.rlimit(psutil.RLIMIT_FSIZE)
    process.rlimit(psutil.RLIMIT_FSIZE, (len(proxy.log) + 20_000, before[1]))
    yield
    process.rlimit(psutil.RLIMIT_FSIZE, before)


FAULTS = {"redis": (killed, frozen, full), "sqlite": (locked, corrupt, on_a_full_disk)}
