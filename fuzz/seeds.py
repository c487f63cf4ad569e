"""Sound inputs for each target to start from."""

import json
from functools import cache

from foldline.history import reference
from tests.agent import DIALECTS, Agent
from tests.endpoint import Call, Endpoint, reply
from tests.runs import RECALL, page
from tests.test_overflow import OVERFLOWS

ORIGINAL = page(0, 6) + "İstanbul \ud83d\r\n\t" + "x" * 600
REPLY = reply("A é.", thinking="B.", calls=[Call(RECALL, {"search": "c"}), Call("read", {"d": 1})])


@cache
def _agents(*, stream):
    with Endpoint() as endpoint:
        endpoint.otherwise = REPLY
        agents = [
            Agent(endpoint.url, d, stream=stream, tools=["read"], system="S.") for d in DIALECTS
        ]
        for agent in agents:
            for order in ("Go.", "On.", "Again."):
                agent.ask(order)
                agent.results(page(1, 2), "ok")
        return agents


def requests():
    return [json.dumps(agent.body()).encode() for agent in _agents(stream=True)]


def events():
    agents = _agents(stream=True) + _agents(stream=False)
    return [agent.answers[0].response.content for agent in agents]


def overflows():
    return [json.dumps({"error": {"message": text, "n_ctx": 9}}).encode() for text in OVERFLOWS]


def recalls():
    ref = reference(ORIGINAL.encode(errors="surrogatepass"))
    asked = [
        {"ref": ref, "line": 2, "count": 3},
        {"ref": ref, "search": "İst"},
        {"search": "x river"},
    ]
    return [
        (opening + json.dumps(each)).encode() for each in asked for opening in ("", f"`{RECALL} ")
    ]
