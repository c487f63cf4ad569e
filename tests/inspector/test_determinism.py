"""With `budget_pressure` and a set window, one conversation always gives the same prompts."""

import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from foldline.engine import shared
from tests.agent import every_dialect
from tests.endpoint import Call, reply
from tests.inspector.stored import SMALL
from tests.runs import RECALL, page, surveyor

TURNS, RECALLING_TURN = 14, 9


@pytest.fixture
def converse(endpoint):
    """Runs the conversation under a key, and gives every prompt that the endpoint got for it."""

    def model(request):
        turn = int(request.headers["x-turn"])
        if turn == RECALLING_TURN and request.results[-1].name != RECALL:
            return reply(calls=[Call(RECALL, {"search": "river stone field"}, "call_recall")])
        return reply(calls=[Call("survey", {"plot": turn}, f"call_{turn}")])

    def converse(proxy, dialect, key, before_turn=lambda agent, turn: None):
        agent = surveyor(proxy, dialect, key=key, headers={"x-run": key})
        for turn in range(TURNS):
            before_turn(agent, turn)
            agent.headers["x-turn"] = str(turn)
            agent.ask()
            agent.results(page(turn % 11))
        prompts = [each.parts for each in endpoint.requests if each.headers["x-run"] == key]
        assert len(prompts) == TURNS + 1 and "fold:" in str(prompts[-1])
        return prompts

    endpoint.otherwise = model
    return converse


def test_under_load_and_with_a_cache_too_small_for_it(start, converse):
    alone = converse(start(**SMALL), "chat", "alone")
    proxy = start(**SMALL, cache_mb=1)
    with ThreadPoolExecutor(4) as agents:
        runs = list(agents.map(lambda n: converse(proxy, "chat", f"key-{n}"), range(4)))
    assert runs == [alone] * 4


@every_dialect
def test_with_a_new_process_for_every_third_turn(start, converse, dialect):
    proxies = [start(**SMALL)]

    def restart(agent, turn):
        if turn % 3 == 1:
            proxies.append(start(**SMALL))
            agent.url = proxies[-1].url

    assert converse(proxies[0], dialect, "a") == converse(proxies[0], dialect, "b", restart)


@every_dialect
def test_with_a_day_between_turns(start, converse, monkeypatch, dialect):
    def wait_a_day(agent, turn):
        agent.fields |= {"prompt_cache_retention": "5m"} if dialect != "messages" else {}
        monkeypatch.setattr(shared, "time", lambda: time.time() + 86_400)

    proxy = start(**SMALL)
    assert converse(proxy, dialect, "a") == converse(proxy, dialect, "b", wait_a_day)
    assert proxy.report(2 * TURNS - 1).cache_expired
