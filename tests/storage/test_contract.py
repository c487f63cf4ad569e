"""What every store does alike."""

import asyncio
import random

import pytest

from foldline_storage import Entry, StoreError


@pytest.fixture(params=["sqlite", "redis", "cluster"])
def location(request, tmp_path):
    if request.param == "redis":
        return request.getfixturevalue("server").url
    if request.param == "cluster":
        return request.getfixturevalue("cluster")[0].url
    return tmp_path / "store.db"


@pytest.fixture
def store(location, opened):
    return opened(location)


def entries(shelf, keys):
    return [Entry(shelf, key, f"value of {key}".encode()) for key in keys]


async def keys_on(store, shelf, limit=None):
    return [entry.key for entry in await store.newest(shelf, limit)]


async def test_an_empty_store_answers_and_holds_nothing(store):
    await store.ping()
    await store.put([])
    await store.delete("s")
    await store.clear()
    assert await store.first("s", ["a"]) is None
    assert await store.first("s", []) is None
    assert await store.newest("s") == []


async def test_first_follows_the_order_asked_for(store):
    await store.put(entries("s", ["7", "250", "255"]))
    keys = [str(number) for number in range(256)]
    assert await store.first("s", keys) == Entry("s", "7", b"value of 7")
    assert await store.first("s", keys[::-1]) == Entry("s", "255", b"value of 255")


@pytest.mark.parametrize("size", [0, 1, 3_000_000])
async def test_any_bytes_come_back_exactly(store, size):
    entry = Entry("s", "k", random.Random(1).randbytes(size))
    await store.put([entry])
    assert await store.first("s", ["k"]) == entry
    assert await store.newest("s") == [entry]


async def test_names_are_only_names(store):
    names = ["", "a", "a:b", "a}:b", "{a}", "}", "*", "%7D", "'\"\\\n", "é😀", "1", "01"]
    await store.put([Entry(s, k, repr((s, k)).encode()) for s in names for k in names])
    for name in names:
        assert await store.first(name, [name]) == Entry(name, name, repr((name, name)).encode())
        assert await keys_on(store, name) == names[::-1]
        await store.delete(name)


async def test_the_first_writer_wins(store, location, opened):
    await store.put([Entry("s", "k", b"one"), Entry("s", "k", b"two")])
    other = opened(location)
    await other.put([Entry("s", "k", b"three")])
    assert await other.newest("s") == [Entry("s", "k", b"one")]


async def test_a_shelf_is_listed_by_last_put_and_not_by_last_read(store):
    await store.put(entries("s", "cadb"))
    await store.put(entries("s", "a"))
    await store.first("s", ["c"])
    assert await keys_on(store, "s") == list("abdc")
    assert await keys_on(store, "s", 2) == list("ab")
    assert await keys_on(store, "s", 0) == []


async def test_a_long_shelf_is_listed_and_deleted_whole(store):
    keys = [str(number) for number in range(1300)]
    await store.put(entries("s", keys))
    assert await keys_on(store, "s") == keys[::-1]
    await store.delete("s", keys[:600])
    assert await keys_on(store, "s", 900) == keys[:599:-1]
    await store.delete("s")
    assert await store.first("s", keys) is None


async def test_delete_removes_only_what_is_named(store):
    await store.put(entries("s", "abc") + entries("t", "abc"))
    await store.delete("s", [])
    await store.delete("s", ["b", "missing"])
    assert await keys_on(store, "s") == ["c", "a"]
    await store.delete("s")
    assert await keys_on(store, "s") == []
    assert await keys_on(store, "t") == ["c", "b", "a"]


async def test_clear_empties_every_shelf(store):
    shelves = [str(number) for number in range(30)]
    await store.put([Entry(shelf, str(key), b"v") for shelf in shelves for key in range(20)])
    await store.clear()
    assert [await store.newest(shelf) for shelf in shelves] == [[]] * 30


async def test_an_entry_expires_unless_it_is_read_or_put_again(store, location, opened):
    await store.ping()
    brief = opened(location, ttl_seconds=0.5)
    await brief.put(entries("s", ["read", "put", "listed", "rewritten"]))
    await store.first("s", ["read", "listed"])
    await store.put([Entry("s", "put", b"ignored")])
    await store.newest("s")
    await asyncio.sleep(0.55)
    assert await store.first("s", ["listed"]) is None
    assert await store.newest("s", 2) == entries("s", ["put", "read"])
    await store.put([Entry("s", "rewritten", b"new")])
    assert await store.first("s", ["rewritten"]) == Entry("s", "rewritten", b"new")


async def test_a_thousand_callers_each_get_their_own_answer(store):
    async def write_and_read(entry):
        await store.put([entry])
        return await store.first(entry.shelf, ["missing", entry.key])

    written = [Entry(str(n % 50), str(n), b"%d" % n) for n in range(1000)]
    assert await asyncio.gather(*map(write_and_read, written)) == written


async def test_a_call_cancelled_at_any_step_leaves_the_store_sound(store):
    kept = Entry("s", "kept", b"kept")
    for steps in range(40):
        calls = [store.put([Entry("s", "other", b"other")]), store.first("s", ["other"])]
        tasks = [asyncio.create_task(call) for call in calls]
        for _ in range(steps):
            await asyncio.sleep(0)
        for task in tasks:
            task.cancel()
        await store.put([kept])
        assert await store.first("s", ["kept"]) == kept


async def test_a_name_that_is_not_text_fails_only_its_own_call(store):
    with pytest.raises(StoreError, match="surrogate"):
        await store.put([Entry("s", "\ud83d", b"v")])
    await store.ping()


async def test_a_closed_store_says_so(store):
    await store.ping()
    await store.close()
    with pytest.raises(StoreError, match="closed"):
        await store.ping()


async def test_peek_reads_the_keys_that_exist_and_lets_them_expire(location, opened):
    await opened(location, 1).put([*entries("s", ["a", "b"]), Entry("s", "empty", b"")])
    store = opened(location, 60)
    assert await store.peek("s", []) == {}
    assert await store.peek("s", ["x", "b", "empty"]) == {"b": b"value of b", "empty": b""}
    await asyncio.sleep(1.05)
    assert await store.peek("s", ["a", "b"]) == {}
