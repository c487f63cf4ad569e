from itertools import cycle

from tests.agent import Agent
from tests.endpoint import Call, reply
from tests.process import Served
from tests.redis_server import redis_cluster

WINDOW, TURNS = 4000, 30


def test_two_replicas_on_a_redis_cluster_send_what_one_foldline_sends(endpoint, start, tmp_path):
    def read_file(path):
        return "\n".join(f"line {n} of file {path} has nothing to say" for n in range(40))

    def prompts(*urls):
        before = len(endpoint.requests)
        calls = [Call("read_file", {"path": str(n)}, id=f"call_{n}") for n in range(TURNS)]
        endpoint.script(*(reply(calls=[call]) for call in calls), reply("Done."))
        agent = Agent("", tools={"read_file": read_file}).user("Read everything.")
        for _, agent.url in zip(range(TURNS + 1), cycle(urls)):
            agent.step()
        return [sent.parts for sent in endpoint.requests[before:]]

    alone = prompts(start(window=WINDOW).url)
    with (
        redis_cluster(tmp_path) as nodes,
        Served(tmp_path, endpoint.url, window=WINDOW, store=nodes[0].url) as one,
        Served(tmp_path, endpoint.url, window=WINDOW, store=nodes[1].url) as other,
    ):
        shared = prompts(one.ready().url, other.ready().url)
        assert one.metric("foldline_checkpoints_total") + other.metric("foldline_checkpoints_total")
        assert [each.metric("foldline_store_failures_total") for each in (one, other)] == [0, 0]
        assert sum(node.client.dbsize() for node in nodes) > TURNS
    assert shared == alone and not endpoint.overflows
