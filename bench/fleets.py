"""What replicas, many sessions and a start cost."""

import asyncio
import gzip
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from time import perf_counter

from bench.runs import DIALECTS, Run
from bench.turns import KB, MB, median_turns
from tests.redis_server import RedisServer


@contextmanager
def redis_server():
    with TemporaryDirectory() as folder, RedisServer(Path(folder)) as server:
        yield server


async def redis(stage):
    """A turn on a known history of 500 KB (median ms), and reads of Redis before it is sent on"""
    yield "dialect", "SQLite", "Redis", "reads, same replica", "reads, other replica", "same bytes"
    with redis_server() as server:
        async with (
            stage.foldline() as alone,
            stage.foldline(store=server.url) as one,
            stage.foldline(store=server.url) as other,
        ):
            for dialect in DIALECTS:
                times = await median_turns([alone, one], Run(dialect).grow(500 * KB), 61)
                sent, reads = await _long_run([one], dialect, server)
                sent_by_two, reads_of_two = await _long_run([one, other], dialect, server)
                yield dialect, *times, reads, reads_of_two, sent == sent_by_two


async def _long_run(replicas, dialect, server):
    """The bodies that reach the endpoint, and the most round trips to Redis before one did."""
    run, bodies, trips = Run(dialect, seed=1), [], []

    def reads():
        return server.client.info("stats")["total_reads_processed"]

    for turn in range(40):
        proxy = replicas[turn % len(replicas)]
        proxy.endpoint.expect(run)
        reply = proxy.endpoint.replies.pop()

        async def answer(writer, reply=reply):
            trips[-1] = reads() - trips[-1] - 1  # asking is a read too
            await reply(writer)

        proxy.endpoint.replies.append(answer)
        await asyncio.sleep(0.15)  # until the last turn's journal is written
        trips.append(reads())
        await proxy.client.post(proxy.client.request(run))
        bodies.append(proxy.endpoint.body)
        run.step(12_000)
    return bodies, max(trips[2:])


async def sessions(stage):
    """Sessions of three turns and 12 KB each, with cache_mb = 64"""
    yield "sessions", "memory, MB", "store, MB"
    async with stage.foldline(cache_mb=64) as proxy:
        for done in range(1, 10_001):
            run = Run()
            for _ in range(3):
                run.step(4000)
                proxy.endpoint.expect(run)
                await proxy.client.post(proxy.client.request(run))
            if done % 2000 == 0:
                yield f"{done:,}", round(proxy.megabytes), _store_megabytes(proxy)


async def soak(stage):
    """Runs of 500 turns, one after another under one key, with cache_mb = 64"""
    yield "turns", "runs", "history sent, MB", "memory, MB", "store, MB"
    async with stage.foldline(cache_mb=64) as proxy:
        key, sent = Run().headers, 0
        for done in range(1, 61):
            fresh = done <= 40
            run = Run(seed=done if fresh else done - 20)
            run.headers = key
            for _ in range(500):
                run.step()
                sent += run.size
                proxy.endpoint.expect(run)
                await proxy.client.post(proxy.client.request(run))
            if done % 10 == 0:
                sizes = round(sent / MB), round(proxy.megabytes), _store_megabytes(proxy)
                yield f"{done * 500:,}", "new" if fresh else "repeated", *sizes


def _store_megabytes(proxy):
    return (proxy.folder / "store.db").stat().st_size / 2**20


async def start(stage):
    """From the command to an open port (median of five), and memory then"""
    yield "proxy", "seconds", "memory, MB"
    for name, begin in stage.contenders("relay").items():
        figures = []
        for _ in range(5):
            async with begin() as proxy:
                figures.append((proxy.start_seconds, proxy.megabytes))
        seconds, megabytes = map(median, zip(*figures, strict=True))
        yield name, seconds, round(megabytes)


async def replay(_):
    """`foldline replay` on one run, from the command to its exit"""
    yield "turns", "dialect", "seconds"
    with TemporaryDirectory() as folder:
        for turns in (250, 2500):
            for dialect in DIALECTS:
                file = Path(folder, "run.json.gz")
                file.write_bytes(gzip.compress(Run(dialect).grow(turns * 2000).body(), 1))
                began = perf_counter()
                command = [sys.executable, "-m", "foldline", "replay", "--window", "128000", file]
                subprocess.run(command, check=True, capture_output=True)
                yield turns, dialect, perf_counter() - began
