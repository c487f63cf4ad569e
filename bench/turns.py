"""What one turn costs. Each case yields its heading, then its rows."""

import asyncio
import re
from contextlib import AsyncExitStack
from itertools import product
from statistics import median

from bench.runs import DIALECTS, Run
from bench.streams import longest_stall
from tests.endpoint.script import Call, Reply

KB, MB = 1000, 1_000_000
BYTES_PER_TOKEN = 4.2


async def median_turns(proxies, run, turns=31):
    """They take each turn one after another, so that any load on the machine hits all alike."""
    times = [[] for _ in proxies]
    for _ in range(turns):
        for proxy, own in zip(proxies, times, strict=True):
            own.append(await proxy.turn(run))
        run.step()
    return [median(own[1:]) for own in times]


async def known(stage):
    """A turn that adds 2 KB to a known history (median ms)"""
    contenders = stage.contenders("relay")
    yield "history", "dialect", "streamed", *contenders
    async with AsyncExitStack() as stack:
        proxies = [await stack.enter_async_context(start()) for start in contenders.values()]
        for size, dialect, stream in product((50, 500, 5000), DIALECTS, (True, False)):
            run = Run(dialect, stream=stream).grow(size * KB)
            yield f"{size:,} KB", dialect, stream, *await median_turns(proxies, run)


async def unknown(stage):
    """A history never seen before (ms, and the longest stall of another stream meanwhile)"""
    yield "proxy", "history", "messages", "dialect", "turn", "stall"
    shapes = [(size, count, "chat") for size, count in product((1, 10), (500, 5000))]
    shapes += [(10, 5000, "responses"), (10, 5000, "messages")]
    for name, start in stage.contenders().items():
        async with start() as proxy:
            await proxy.turn(Run().grow(10 * KB))
            for size, count, dialect in shapes:
                run = Run(dialect)
                for _ in range(count // 2):
                    run.step(max(2 * size * MB // count, 400))
                request = proxy.client.request(run)
                async with longest_stall(proxy) as stall:
                    proxy.endpoint.expect(run)
                    took = await proxy.client.post(request)
                yield name, f"{size} MB", count, dialect, took, stall()


async def checkpoint(stage):
    """The first checkpoint of a known history (median ms more than the turn before took)"""
    yield "tokens", "dialect", "checkpoint"
    for tokens in (128_000, 1_000_000):
        async with stage.foldline(policy="explicit", window=int(tokens * 1.2)) as proxy:
            for dialect in DIALECTS:
                extra = []
                for _ in range(3):
                    run = Run(dialect).grow(tokens * BYTES_PER_TOKEN)
                    [usual] = await median_turns([proxy], run, turns=4)
                    extra.append(await proxy.turn(run, **{"x-foldline-checkpoint": 1}) - usual)
                yield f"{tokens:,}", dialect, median(extra)


async def recall(stage):
    """From the model's recall to the request that answers it, with 10 MB folded (median ms)"""
    yield "dialect", "page", "search that finds", "search that does not"
    async with stage.foldline() as proxy:
        for dialect in DIALECTS:
            run = Run(dialect).grow(10 * MB, step=30_000)
            await median_turns([proxy], run, turns=3)
            ref = re.findall(rb"lines, (fold:\w{12})", proxy.endpoint.body)[0].decode()
            asks = {"ref": ref}, {"search": "ZeroDivisionError"}, {"search": "no such words, zq"}
            yield dialect, *[await _hidden_round(proxy, run, ask) for ask in asks]


async def _hidden_round(proxy, run, arguments):
    times = []
    for number in range(9):
        proxy.endpoint.expect(run, Reply(calls=[Call("foldline_recall", arguments, f"r{number}")]))
        await proxy.turn(run)
        times.append((proxy.endpoint.arrived - proxy.endpoint.answered[0]) * 1e3)
        run.step()
        await asyncio.sleep(0.01)
    return median(times)
