"""A real foldline and a real store, which fails in the middle of a run in each dialect."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest

from foldline.session import vault
from foldline_storage import Entry, open_store
from tests.agent import CLIENT, DIALECTS, Agent
from tests.endpoint import Call, Endpoint, Gate, call, reply
from tests.process import Served
from tests.redis_server import RedisServer, wait_until
from tests.reliability.promises import recall_all
from tests.reliability.stores import FAULTS
from tests.runs import RECALL, TASK, page, surveyor

WINDOW = 3000


class Site:
    """One foldline, its store, and an agent for each dialect."""

    def __init__(self, stack, folder, kind):
        self.endpoint = stack.enter_context(Endpoint(WINDOW))
        self.store = (
            stack.enter_context(RedisServer(folder)) if kind == "redis" else folder / "s.db"
        )
        self.address = getattr(self.store, "url", str(self.store))
        self.serve = lambda: stack.enter_context(
            Served(folder, self.endpoint.url, store=self.address, window=WINDOW)
        ).ready()
        self.proxy = self.serve()
        self.pages = []

    def begin(self):
        self.agents = [surveyor(self.proxy, name, stream=name != "chat") for name in DIALECTS]
        self.work()

    def work(self):
        """More than a window of turns each, with signed thinking and a hidden round."""
        for agent in self.agents:
            agent.url = self.proxy.url
            for turn in range(6):
                if turn == 4:
                    self.endpoint.script(reply(thinking="Hm.", calls=[call(RECALL, search="gate")]))
                self.endpoint.script(reply(thinking="On.", calls=[Call("survey")]))
                agent.ask()
                self.pages.append(page(len(self.pages)))
                agent.results(self.pages[-1])

    def assert_nothing_is_lost(self):
        for agent in self.agents:
            assert recall_all(agent, self.endpoint)
        assert self.endpoint.overflows == [] and "Traceback" not in self.proxy.log
        assert all(TASK in request.orders for request in self.endpoint.accepted)

    def store_is_up(self):
        return CLIENT.get(f"{self.proxy.origin}/readyz").json()["store"] == "up"


@pytest.fixture(scope="module")
def sites(tmp_path_factory):
    made = {}
    with ExitStack() as stack:

        def site(kind):
            made[kind] = made.get(kind) or Site(stack, tmp_path_factory.mktemp(kind), kind)
            made[kind].begin()
            return made[kind]

        yield site


@pytest.mark.parametrize(
    ("kind", "fault"), [(kind, fault) for kind, faults in FAULTS.items() for fault in faults]
)
def test_a_run_goes_on_while_its_store_is_down_and_the_store_is_used_again(sites, kind, fault):
    site = sites(kind)
    failures = site.proxy.metric("foldline_store_failures_total")
    with fault(site.store, site.proxy):
        site.work()
        site.assert_nothing_is_lost()
        assert site.proxy.metric("foldline_store_failures_total") > failures
        assert "the store is down" in site.proxy.log and not site.store_is_up()
    wait_until(site.store_is_up)
    site.work()


def test_a_run_goes_on_when_redis_is_flushed_and_a_replica_takes_over(sites, start):
    site = sites("redis")
    site.store.flush()
    site.work()
    site.store.flush()
    replica = start(upstream=site.endpoint.url, store=site.address, window=WINDOW)
    for agent in site.agents:
        agent.url = replica.url
    site.assert_nothing_is_lost()


@pytest.mark.parametrize("kind", FAULTS)
def test_a_run_goes_on_after_foldline_is_killed_in_a_checkpoint(sites, kind):
    """The fold has reached the endpoint, its plan is unwritten, and earlier writes may be due."""
    site = sites(kind)
    gate = Gate()
    site.endpoint.otherwise, sent = reply("Never heard.", gate=gate), len(site.endpoint.requests)
    with ThreadPoolExecutor() as pool:
        for agent in map(Agent.fork, site.agents):
            agent.headers["x-foldline-checkpoint"] = "1"
            pool.submit(agent.post)
        wait_until(lambda: sum(bool(r.status) for r in site.endpoint.requests[sent:]) == 3)
        site.proxy.process.kill()
    site.endpoint.otherwise = reply("ok")
    site.proxy = site.serve()
    wait_until(site.store_is_up)
    site.work()
    site.assert_nothing_is_lost()


class Watched:
    """A store that counts the calls for which the task that made it has to wait."""

    def __init__(self, store):
        self._store, self._task, self.waits = store, asyncio.current_task(), 0

    def __getattr__(self, name):
        async def called(*arguments):
            self.waits += asyncio.current_task() is self._task
            return await getattr(self._store, name)(*arguments)

        return called


async def test_a_frozen_store_is_waited_for_once_and_gets_its_writes_later(tmp_path, monkeypatch):
    monkeypatch.setattr(vault, "REST_SECONDS", 0.01)
    with RedisServer(tmp_path) as redis:
        kept = vault.Vault(Watched(open_store(redis.url, 60)))
        redis.freeze()
        for _ in range(3):
            assert await kept.first("shelf", ["key"]) is None
            await kept.put([Entry("shelf", "key", b"value")])
            await asyncio.sleep(vault.GATHER_SECONDS)
        assert kept.store.waits == 1
        redis.thaw()
        async with asyncio.timeout(20):
            while not await kept.first("shelf", ["key"]):
                await asyncio.sleep(0.01)
        await kept.close()
