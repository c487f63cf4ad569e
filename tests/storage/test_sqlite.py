import asyncio
import os
import random
import resource
import sqlite3
import subprocess
import sys
import weakref
from contextlib import closing, contextmanager

import pytest

from foldline_storage import Entry, StoreError, sqlite_thread

ENTRY = Entry("s", "k", b"v")


@pytest.fixture
def path(tmp_path):
    return tmp_path / "store.db"


def on_disk(path):
    """Read by another process, since closing a file here would drop SQLite's locks on it."""
    return subprocess.run(["cat", path, f"{path}-wal"], capture_output=True).stdout


def execute(path, statement):
    with closing(sqlite3.connect(path, isolation_level=None)) as db:
        db.execute(statement)


@contextmanager
def locked(path):
    with closing(sqlite3.connect(path, isolation_level=None)) as db:
        db.execute("BEGIN EXCLUSIVE")
        yield


async def test_what_it_creates_is_for_its_owner_only(tmp_path, opened):
    umask = os.umask(0)
    try:
        await opened(tmp_path / "a" / "b ?#" / "store.db").put([ENTRY])
    finally:
        os.umask(umask)
    assert {made.name: made.stat().st_mode & 0o777 for made in tmp_path.rglob("*")} == {
        **dict.fromkeys(["a", "b ?#"], 0o700),
        **dict.fromkeys(["store.db", "store.db-wal", "store.db-shm"], 0o600),
    }


async def test_an_empty_file_is_adopted_and_made_private(path, opened):
    path.touch(0o644)
    await opened(path).put([ENTRY])
    assert {made.stat().st_mode & 0o777 for made in path.parent.iterdir()} == {0o600}


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda path: path.write_bytes(b"\n"), "not a foldline store"),
        (lambda path: path.write_bytes(b"my notes\n" * 99), "not a database"),
        (lambda path: path.write_bytes(path.read_bytes()[:5000]), "malformed"),
        (lambda path: execute(path, "PRAGMA application_id = 0"), "not a foldline store"),
        (lambda path: execute(path, "PRAGMA user_version = 2"), "format 2.*upgrade"),
    ],
)
async def test_a_file_it_cannot_use_is_left_alone_until_it_is_moved(path, opened, spoil, cause):
    earlier = opened(path)
    await earlier.put([ENTRY])
    await earlier.close()
    spoil(path)
    before = path.read_bytes()
    store = opened(path)
    for call in (store.ping(), store.put([ENTRY]), store.clear()):
        with pytest.raises(StoreError, match=cause):
            await call
    assert path.read_bytes() == before
    path.unlink()
    await store.put([ENTRY])
    assert await store.newest("s") == [ENTRY]


async def test_a_folder_that_cannot_be_made_is_named_and_tried_again(path, opened):
    path.touch()
    store = opened(path / "inner.db")
    with pytest.raises(StoreError, match=r"store\.db"):
        await store.ping()
    path.unlink()
    await store.ping()


async def test_a_disk_that_takes_no_more_loses_nothing(path, opened):
    store = opened(path)
    await store.put([ENTRY])
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1_000_000, limits[1]))
    try:
        with pytest.raises(StoreError, match="disk"):
            await store.put([Entry("s", "large", bytes(2_000_000))])
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert await store.newest("s") == [ENTRY]


async def test_a_lock_is_waited_for_while_the_loop_runs(path, opened):
    store = opened(path)
    await store.ping()
    with locked(path):
        put = asyncio.create_task(store.put([ENTRY]))
        await asyncio.sleep(0.15)
        assert not put.done()
    await put
    assert await store.newest("s") == [ENTRY]


async def test_a_lock_that_stays_is_named(path, opened, monkeypatch):
    store = opened(path)
    await store.ping()
    with locked(path), monkeypatch.context() as patch:
        patch.setattr(sqlite_thread, "PATIENCE_SECONDS", 0.01)
        with pytest.raises(StoreError, match="locked"):
            await store.ping()
    await store.ping()


async def test_calls_behind_a_lock_are_bounded_and_let_go_when_cancelled(path, opened, monkeypatch):
    class Value(bytearray):
        """Unlike bytes, it can be watched."""

    monkeypatch.setattr(sqlite_thread, "MAX_WAITING", 20)
    store = opened(path)
    await store.ping()
    value = Value(b"v")
    watched = weakref.ref(value)
    with locked(path):
        tasks = [asyncio.create_task(store.ping())]
        tasks += [asyncio.create_task(store.put([Entry("s", "k", value)]))]
        tasks += [asyncio.create_task(store.put([ENTRY])) for _ in range(30)]
        await asyncio.sleep(0)
        assert "too many calls" in str(tasks[-1].exception())
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
        del value, tasks
        await asyncio.sleep(0.2)
        assert watched() is None
    assert await store.newest("s") == []


async def test_a_small_put_does_not_wait_for_a_large_one(path, opened):
    store = opened(path)
    large = asyncio.create_task(store.put([Entry("b", str(n), bytes(300_000)) for n in range(9)]))
    await asyncio.sleep(0)
    await store.put([ENTRY])
    assert not large.done()
    await large
    assert len(await store.newest("b")) == 9


async def test_deleted_content_leaves_the_file_and_its_log(path, opened):
    store, choose = opened(path), random.Random(1)
    for _ in range(8000):  # enough for rows to move between pages
        shelf = f"secret{choose.randrange(10)}"
        value = shelf.encode() * choose.choice([5, 30, 100, 600])
        await store.put([Entry(shelf, choose.randbytes(8).hex(), value)])
    for number in range(9):
        await store.delete(f"secret{number}")
        assert on_disk(path).count(b"secret%d" % number) == 0
    assert b"secret9" in on_disk(path)
    await store.clear()
    assert on_disk(path).count(b"secret") == 0


async def test_expired_content_leaves_the_disk_with_no_further_call(path, opened):
    await opened(path, ttl_seconds=0.05).put([Entry("s", str(n), b"secret") for n in range(200)])
    async with asyncio.timeout(4):
        while b"secret" in on_disk(path):
            await asyncio.sleep(0.02)


async def test_a_file_removed_while_in_use_is_made_again(path, opened):
    store = opened(path, ttl_seconds=0.05)
    await store.ping()
    for made in path.parent.iterdir():
        made.unlink()
    async with asyncio.timeout(4):
        while not path.exists():
            await store.put([ENTRY])


WRITER = """
import asyncio, sys
from foldline_storage import Entry, open_store

async def write(path, name):
    store = open_store(path, 60)
    print("redis" in sys.modules, flush=True)
    input()
    for number in range(200):
        await store.put([Entry("own", f"{name}{number}", b""), Entry("shared", "k", name.encode())])
    print((await store.first("shared", ["k"])).value)

asyncio.run(write(*sys.argv[1:]))
"""


async def test_processes_that_start_together_share_one_file_and_never_load_redis(path, opened):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
    writers = [subprocess.Popen([sys.executable, "-c", WRITER, path, n], **pipes) for n in "abcd"]
    assert [writer.stdout.readline() for writer in writers] == [b"False\n"] * 4
    for writer in writers:
        writer.stdin.write(b"\n")
    assert len({writer.communicate(timeout=30)[0] for writer in writers}) == 1
    assert len(await opened(path).newest("own")) == 800
