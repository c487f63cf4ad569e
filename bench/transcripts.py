"""`python -m bench.transcripts FILE…` plays recorded Chat runs in each of the three dialects.

A file is gzipped JSON with `messages` and `tools`. The endpoint is the strict one of the tests.
"""

import gzip
import json
import sys
from collections import Counter, defaultdict
from itertools import count
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from time import perf_counter

from tests.agent import CLIENT, DIALECTS, Agent, parsed, text_of
from tests.endpoint import Call, Endpoint, reply
from tests.process import Served

WINDOW = 32_000


def portable(messages):
    """Without what only Chat allows: a reply first, unsigned reasoning, and ids that repeat."""
    first = next(at for at, message in enumerate(messages) if message["role"] != "system")
    if messages[first]["role"] == "assistant":
        messages.insert(first, {"role": "user", "content": "Begin."})
    numbers, renamed = count(), defaultdict(list)
    for message in messages:
        message.pop("reasoning_content", None)
        for call in message.get("tool_calls") or ():
            renamed[call["id"]].append(name := f"call_{next(numbers)}")
            call["id"] = name
        if message["role"] == "tool":
            message["tool_call_id"] = renamed[message["tool_call_id"]].pop(0)
    return messages


def reply_of(message):
    calls = [
        Call(call["function"]["name"], parsed(call["function"]["arguments"]), call["id"])
        for call in message.get("tool_calls") or ()
    ]
    return reply(text_of(message.get("content")), calls=calls)


def timed(agent, url, body):
    began = perf_counter()
    response = CLIENT.post(url + agent.form.path, content=body, headers=agent.headers)
    return response, (perf_counter() - began) * 1e3


def take_turn(agent, endpoint, recorded, totals, delays):
    """The time added is what the turn takes beyond sending the folded request directly."""
    endpoint.forget()
    endpoint.script(reply_of(recorded))
    response, took = timed(agent, agent.url, json.dumps(agent.body()))
    totals.update(turns=1, failed=response.is_error, invalid=len(endpoint.invalid))
    totals.update(tokens=sum(request.tokens for request in endpoint.accepted))
    if len(endpoint.requests) == 1:
        endpoint.script(reply_of(recorded))
        delays.append(took - timed(agent, endpoint.url, endpoint.requests[0].raw)[1])


def main(files):
    totals, delays = defaultdict(Counter), defaultdict(list)
    with (
        TemporaryDirectory() as folder,
        Endpoint(WINDOW) as endpoint,
        Served(Path(folder), endpoint.url, window=WINDOW) as proxy,
    ):
        for file in files:
            run = json.loads(gzip.decompress(file.read_bytes()))
            tools = [tool["function"]["name"] for tool in run.get("tools") or ()]
            agents = [Agent(proxy.ready().url, d, tools=tools, key=file.name) for d in DIALECTS]
            before = "assistant"
            for message in portable(run["messages"]):
                for agent in agents:
                    if message["role"] == "assistant" != before:
                        name = agent.dialect
                        take_turn(agent, endpoint, message, totals[name], delays[name])
                    agent.extend([message])
                before = message["role"]
    for name, total in totals.items():
        figures = ", ".join(f"{what} {number:,}" for what, number in total.items())
        print(f"{name}: {figures}, median {median(delays[name]):.2f} ms added")


main(map(Path, sys.argv[1:]))
