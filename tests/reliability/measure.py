"""The figures of docs/reliability.md, on Linux: python -m tests.reliability.measure"""

import re
import tempfile
import time
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from statistics import median

import psutil

from tests.agent import CLIENT
from tests.endpoint import Endpoint, say
from tests.process import Served
from tests.redis_server import RedisServer, wait_until
from tests.reliability.stores import frozen, killed, locked
from tests.reliability.test_limits import PAST_A_LIMIT, TOO_MANY_BYTES, post
from tests.runs import page, survey, surveyor

OUTAGES = 10
# Longer than foldline rests after a failure, so that a second wait in the same turn would show.
REPLY_SECONDS = 2.5


@contextmanager
def served(redis=False):
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        endpoint = stack.enter_context(Endpoint())
        store = stack.enter_context(RedisServer(folder)) if redis else folder / "foldline.db"
        address = getattr(store, "url", store)
        proxy = stack.enter_context(Served(folder, endpoint.url, store=address, window=128_000))
        survey(surveyor(proxy.ready()), endpoint, range(3))
        yield proxy, endpoint, store


def cpu_of(proxy, action):
    process = psutil.Process(proxy.process.pid)
    before = sum(process.cpu_times()[:2])
    action()
    return sum(process.cpu_times()[:2]) - before


def peak_mb(proxy):
    status = Path(f"/proc/{proxy.process.pid}/status").read_text()
    return int(re.search(r"VmHWM:\s*(\d+)", status)[1]) >> 10


def unknown_turn_ms(proxy, endpoint):
    """What foldline adds to a turn that it must both look up and file."""
    agent = surveyor(proxy).extend([{"role": "assistant", "content": str(time.time())}])
    endpoint.script(lambda _: time.sleep(REPLY_SECONDS) or say("ok"))
    began = time.perf_counter()
    agent.ask("Go on.")
    return (time.perf_counter() - began - REPLY_SECONDS) * 1000


def waits(fault):
    with served(redis=fault is not locked) as (proxy, endpoint, store):
        first, later = [], []
        for _ in range(OUTAGES):
            wait_until(lambda: CLIENT.get(f"{proxy.origin}/readyz").json()["store"] == "up")
            time.sleep(0.5)  # or a background write would meet the fault before the turn does
            with fault(store, proxy):
                first.append(unknown_turn_ms(proxy, endpoint))
                later.append(unknown_turn_ms(proxy, endpoint))
    for name, ms in (("first", first), ("next", later)):
        print(f"{fault.__name__}, {name} turn: median {median(ms):.0f} ms, most {max(ms):.0f}")


def growth(steps, lines):
    with served() as (proxy, _, _):
        agent, idle = surveyor(proxy), peak_mb(proxy)
        for number in range(steps):
            function = {"name": "survey", "arguments": f'{{"plot": {number}}}'}
            made = {"id": f"c{number}", "type": "function", "function": function}
            agent.history.append({"role": "assistant", "tool_calls": [made]})
            agent.history.append(
                {"role": "tool", "tool_call_id": made["id"], "content": page(number, lines)}
            )
        first, peak = cpu_of(proxy, agent.ask), peak_mb(proxy) - idle
        wait_until(lambda: cpu_of(proxy, lambda: time.sleep(0.5)) < 0.02, 120)  # for the archive
        later = cpu_of(proxy, lambda: [agent.ask("Go on.") for _ in range(5)]) / 5
    megabytes = len(agent.answers[0].response.request.content) / 1e6
    print(f"{steps} steps, {megabytes:.1f} MB: first {first:.2f} s, {peak} MB; later {later:.3f} s")


def refusals():
    with served() as (proxy, _, _):
        idle = peak_mb(proxy)
        cases = [(body(), {}) for _, body in PAST_A_LIMIT.values()]
        cases += [(body(), {"content-encoding": name}) for name, body in TOO_MANY_BYTES.items()]
        slowest = max(cpu_of(proxy, partial(post, proxy, "chat", b, **h)) for b, h in cases)
        print(f"refusals: at most {slowest:.2f} s of CPU and {peak_mb(proxy) - idle} MB")


if __name__ == "__main__":
    CLIENT.timeout = 600
    refusals()
    for size in ((200, 40), (2000, 40), (20_000, 40), (39_000, 4)):
        growth(*size)
    for each in (frozen, killed, locked):
        waits(each)
