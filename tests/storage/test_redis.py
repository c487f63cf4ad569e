import asyncio
import subprocess
import traceback
from contextlib import suppress

import pytest

from foldline_storage import Entry, StoreError, open_store
from foldline_storage.redis_link import MAX_CALLS
from tests.redis_server import HOST, RedisServer, free_port, require, wait_for_cluster

ENTRY = Entry("s", "k", b"v")


async def works(store):
    await store.put([ENTRY])
    return await store.first("s", ["k"]) == ENTRY


def told(raised):
    """Everything that a log could show of an error."""
    return "".join(traceback.format_exception(raised.value, limit=0))


@pytest.mark.parametrize(
    "url",
    [
        "redis://",
        "redis:/:hunter2@127.0.0.1",
        "redis://:hunter2",
        "redis://:hunter2/x@127.0.0.1",
        "redis://127.0.0.1:1#hunter2@127.0.0.1",
        "redis://127.0.0.1:1?hunter2@127.0.0.1",
        "redis://:hunter2@127.0.0.1:99999",
        "redis://:hunter2@[::1",
        "redis://:hunter2@127.0.0.1/zero",
        "redis://:hunter2@127.0.0.1?colour=red",
        "reddis://:hunter2@127.0.0.1",
    ],
)
def test_a_malformed_url_is_refused_without_its_password(url):
    with pytest.raises(ValueError, match="URL must read") as raised:
        open_store(url, 60)
    assert "hunter2" not in told(raised)


async def test_a_password_is_used_and_never_shown(tmp_path, opened):
    with RedisServer(tmp_path, password="p@ss/word") as server:
        assert await works(opened(f"redis://:p%40ss%2Fword@{HOST}:{server.port}/3"))
        with pytest.raises(StoreError, match="invalid username-password") as raised:
            await opened(f"redis://:hunter2@{HOST}:{server.port}").ping()
        assert "hunter2" not in told(raised)


async def test_a_user_confined_to_our_keys_and_to_safe_commands_is_enough(server, opened):
    rules = ["on", ">secret", "~foldline:*", "+@all", "-@dangerous"]
    server.client.execute_command("ACL SETUSER", "fold", *rules)
    assert await works(opened(f"redis://fold:secret@{HOST}:{server.port}"))


async def test_tls_works_with_a_trusted_certificate_only(tmp_path, opened):
    require("openssl")
    key, certificate, port = tmp_path / "key.pem", tmp_path / "certificate.pem", free_port()
    command = ["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=test"]
    command += ["-addext", f"subjectAltName=IP:{HOST}", "-keyout", key, "-out", certificate]
    subprocess.run(command, check=True, capture_output=True)
    options = ["--tls-port", port, "--tls-auth-clients", "no"]
    with RedisServer(tmp_path, *options, "--tls-cert-file", certificate, "--tls-key-file", key):
        assert await works(opened(f"rediss://{HOST}:{port}?ssl_ca_certs={certificate}"))
        with pytest.raises(StoreError, match="certificate verify failed"):
            await opened(f"rediss://{HOST}:{port}").ping()


async def test_first_and_put_are_one_round_trip_each(server, opened):
    def replies():
        return server.client.info("stats")["total_writes_processed"]

    store = opened(server.url)
    await store.ping()
    before = replies()
    await store.put([ENTRY, Entry("t", "k", b"v")])
    assert await store.first("s", [*map(str, range(255)), "k"]) == ENTRY
    assert replies() - before == 3  # one of them answered the first count


async def test_listing_never_scans(server, opened):
    store = opened(server.url)
    await store.put([ENTRY])
    assert await store.newest("s") == [ENTRY]
    assert not {"cmdstat_scan", "cmdstat_keys"} & server.client.info("commandstats").keys()


async def test_nothing_stays_once_everything_has_expired(server, opened):
    await opened(server.url, ttl_seconds=0.05).put([ENTRY])
    await asyncio.sleep(0.1)
    assert server.client.keys() == []


async def test_a_shelf_in_use_forgets_its_expired_keys(server, opened):
    store = opened(server.url)
    await store.put([ENTRY])
    await opened(server.url, ttl_seconds=0.05).put([Entry("s", str(n), b"") for n in range(50)])
    await asyncio.sleep(0.1)
    for _ in range(50):
        await store.first("s", ["k"])
    assert server.client.zcard("foldline:1:{/s}") == 1


async def test_clear_leaves_the_keys_of_others(server, opened):
    server.client.set("theirs", "kept")
    store = opened(server.url)
    await store.put([ENTRY])
    await store.clear()
    assert server.client.keys() == [b"theirs"]


async def test_a_newer_format_is_refused_and_left_alone(server, opened):
    server.client.set("foldline:format", 2)
    store = opened(server.url)
    for call in (store.put([ENTRY]), store.clear()):
        with pytest.raises(StoreError, match=r"format 2.*upgrade"):
            await call
    assert server.client.keys() == [b"foldline:format"]


async def test_a_server_that_is_missing_or_killed_is_used_once_it_is_back(server, opened):
    store = opened(server.url)
    for _ in ("missing at the start", "killed in use"):
        server.kill()
        with pytest.raises(StoreError, match=str(server.port)):
            await store.ping()
        server.start()
        assert await works(store)


async def test_a_restart_or_a_flush_between_calls_fails_none(server, opened):
    store = opened(server.url)
    for upset in (server.flush, server.restart, server.flush):
        upset()
        assert await works(store)


async def test_a_full_server_refuses_writes_and_still_reads_and_deletes(server, opened):
    store = opened(server.url)
    await store.put([ENTRY])
    server.fill()
    with pytest.raises(StoreError, match="maxmemory"):
        await store.put([Entry("s", "more", b"v")])
    assert await store.first("s", ["more", "k"]) == ENTRY
    await store.delete("s")
    server.make_room()
    assert await works(store)


async def test_work_does_not_pile_up_behind_a_frozen_server(server, opened):
    async def impatient(number):
        with suppress(TimeoutError):
            await asyncio.wait_for(store.put([Entry("late", str(number), b"")]), 0.05)

    store = opened(server.url)
    await store.ping()
    server.freeze()
    for _ in range(3):
        await asyncio.gather(*map(impatient, range(300)))
    assert len(asyncio.all_tasks()) <= 2 * MAX_CALLS + 1
    server.thaw()
    assert await works(store)
    assert len(await store.newest("late")) <= MAX_CALLS


async def test_a_frozen_server_fails_a_patient_caller_too(server, opened):
    server.freeze()
    with pytest.raises(StoreError, match="Timeout"):
        await opened(f"{server.url}?socket_timeout=0.05").ping()


async def test_shelves_spread_over_a_cluster_that_may_lose_a_node(cluster, opened):
    store = opened(cluster[0].url)
    entries = [Entry(str(shelf), "k", b"v") for shelf in range(30)]
    await store.put(entries)
    assert all(node.client.dbsize() for node in cluster)
    cluster[1].kill()
    try:
        with pytest.raises(StoreError):
            await store.put(entries)
    finally:
        cluster[1].start()
        wait_for_cluster(cluster)
    await store.put(entries)
    assert [await store.first(entry.shelf, ["k"]) for entry in entries] == entries
