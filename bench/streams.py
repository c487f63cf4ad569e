"""What relaying costs, event by event."""

import asyncio
import re
from contextlib import asynccontextmanager
from itertools import count, pairwise
from statistics import median, quantiles
from time import perf_counter

from bench.runs import DIALECTS, SOME_TOKENS, Run
from bench.wire import LAST_CHUNK, Client, chunk, head
from tests.endpoint.script import Reply

EVENTS_A_SECOND = 50
_SENT_AT = re.compile(rb"@(\d+\.\d+)@")


class PacedReply:
    """Its text events come one by one, each with the time at which it was due."""

    def __init__(self, run):
        frames = run.frames(Reply("@"))
        at = next(at for at, frame in enumerate(frames) if b'"@"' in frame)
        frames = [frame.replace(b"%d" % SOME_TOKENS, b"100") for frame in frames]
        self._opening, self._closing = b"".join(frames[:at]), b"".join(frames[at + 1 :])
        self._event = frames[at].replace(b'"@"', b'"@%.6f@"')
        self.open = []

    async def __call__(self, writer):
        writer.write(head(stream=True) + chunk(self._opening))
        self.open.append(writer)

    async def opened(self, streams=1):
        async with asyncio.timeout(20):
            while len(self.open) < streams:
                await asyncio.sleep(0.001)

    async def speak(self, rounds, seconds_apart):
        """Every stream gets one event a round; they take turns, so that the load is even."""
        groups, began = min(len(self.open), 10), perf_counter()
        for tick in count() if rounds is None else range(rounds * groups):
            await asyncio.sleep(began + tick * seconds_apart / groups - perf_counter())
            for writer in self.open[tick % groups :: groups]:
                writer.write(chunk(self._event % perf_counter()))

    def end(self):
        while self.open:
            self.open.pop().write(chunk(self._closing) + LAST_CHUNK)


async def delays_of(proxy, run, streams, rounds, seconds_apart):
    """Each event's milliseconds, the proxy's CPU seconds, and how many streams failed."""
    reply, delays = PacedReply(run), []

    def note(data):
        now = perf_counter()
        delays.extend([(now - float(sent)) * 1e3 for sent in _SENT_AT.findall(data)])

    proxy.endpoint.replies.extend([reply] * streams)
    clients = [await Client.to(proxy.port) for _ in range(streams)]
    posts = [asyncio.create_task(c.post(c.request(run), note)) for c in clients]
    ending = asyncio.gather(*posts, return_exceptions=True)
    await reply.opened(streams)
    await asyncio.sleep(0.01 + streams / 1000)
    before = proxy.process and proxy.cpu_seconds
    await reply.speak(rounds, seconds_apart)
    await asyncio.sleep(seconds_apart)
    cpu = proxy.process and proxy.cpu_seconds - before
    await asyncio.sleep(streams / 2000)
    reply.end()
    ends = await ending
    for client in clients:
        client.close()
    return delays, cpu, sum(isinstance(end, Exception) for end in ends)


@asynccontextmanager
async def longest_stall(proxy):
    """Keeps a stream going. Gives a function that tells its longest silence, in milliseconds."""
    run, arrivals = Run(), []
    reply, client = PacedReply(run), await Client.to(proxy.port)
    proxy.endpoint.replies.append(reply)
    post = client.post(client.request(run), lambda _: arrivals.append(perf_counter()))
    listening = asyncio.create_task(post)
    await reply.opened()
    speaking = asyncio.create_task(reply.speak(None, 0.002))
    await asyncio.sleep(0.05)
    yield lambda: max(later - earlier for earlier, later in pairwise(arrivals)) * 1e3
    await asyncio.sleep(0.3)
    speaking.cancel()
    reply.end()
    await listening
    client.close()


async def events(stage):
    """Delay of a first token on its way back (median ms), and CPU an event with 50 streams (µs)"""
    yield "proxy", "dialect", "first token", "CPU an event"
    for name, start in stage.contenders("relay").items():
        async with start() as proxy, stage.direct() as direct:
            for dialect in DIALECTS:
                run = Run(dialect)
                delay = await _first_token(proxy, run) - await _first_token(direct, run)
                delays, cpu, _ = await delays_of(proxy, run, 50, 200, 1 / EVENTS_A_SECOND)
                yield name, dialect, delay, round(cpu / len(delays) * 1e6)


async def _first_token(proxy, run):
    return median([(await delays_of(proxy, run, 1, 1, 0.005))[0][0] for _ in range(21)])


async def crowd(stage):
    """Streams at once on one worker, each 50 events a second for 4 s (delay of an event, ms)"""
    yield "proxy", "streams", "median", "p99", "failed"
    for name, start in (stage.contenders("relay") | {"none": stage.direct}).items():
        async with start() as proxy:
            for streams in (25, 50, 100, 200, 400, 1000):
                try:
                    delays, _, failed = await delays_of(proxy, Run(), streams, 200, 0.02)
                except TimeoutError:
                    proxy.endpoint.replies.clear()
                    yield name, streams, "did not open them all in 20 s", "", ""
                    break
                yield name, streams, median(delays), quantiles(delays, n=100)[-1], failed
