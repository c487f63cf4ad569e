from itertools import cycle

from foldline.session import vault
from tests.endpoint import Call, reply
from tests.redis_server import redis_cluster
from tests.runs import page, surveyor

WINDOW, TURNS = 4000, 16


def test_two_replicas_on_a_redis_cluster_send_what_one_foldline_sends(
    endpoint, start, tmp_path, monkeypatch
):
    def prompts(*proxies):
        agent, before = surveyor(proxies[0]), len(endpoint.requests)
        for turn, proxy in zip(range(TURNS), cycle(proxies)):
            endpoint.script(reply(calls=[Call("survey", {"plot": turn}, f"call_{turn}")]))
            agent.url = proxy.url
            agent.ask()
            agent.results(page(turn))
        return [sent.parts for sent in endpoint.requests[before:]]

    monkeypatch.setattr(vault, "PATIENCE_SECONDS", 10)  # a busy machine is no outage
    alone = prompts(start(window=WINDOW))
    with redis_cluster(tmp_path) as nodes:
        replicas = [start(window=WINDOW, store=node.url) for node in nodes[:2]]
        assert prompts(*replicas) == alone and not endpoint.overflows
        assert sum(each.metric("foldline_checkpoints_total") for each in replicas) > 0
        assert sum(each.metric("foldline_store_failures_total") for each in replicas) == 0
        for each in replicas:
            each.stop()
        assert sum(node.client.dbsize() for node in nodes) > TURNS
