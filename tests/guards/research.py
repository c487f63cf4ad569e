"""An agent that searches the web, and a record of the searches that it really ran."""

import re

import pytest

from tests.agent import Agent
from tests.endpoint import call

CHECKPOINT = {"x-foldline-checkpoint": "1"}

# For long runs, and for rules that work alike on each wire once one test has shown all six.
some_wires = pytest.mark.parametrize(
    ("dialect", "stream"),
    [("chat", False), ("responses", True), ("messages", True)],
    ids=["chat-whole", "responses-streamed", "messages-streamed"],
)


def hits(query, lines=12):
    return "\n".join(f"Hit {n} about {query}: the page says what it knows." for n in range(lines))


def search(query, **options):
    return call("web_search", q=query, **options)


def reported(proxy, event, turns):
    """How often it happened in a proxy's turns, by the metric, with which the log must agree."""
    lines = "\n".join(str(proxy.report(turn)) for turn in range(turns))
    logged = sum(map(int, re.findall(rf"{event.replace('_', ' ')} x(\d+)", lines)))
    assert proxy.metric(f"foldline_{event}_total") == logged
    return logged


class Researcher(Agent):
    def __init__(self, proxy, dialect="chat", **options):
        self.ran = []
        tools = {
            "web_search": self.search,
            "visit": lambda url: hits(f"page {url}", 40),
            "submit_report": lambda: "Submitted.",
        }
        super().__init__(proxy.url, dialect, tools=tools | options.pop("tools", {}), **options)
        self.user("Find out about the sea.")

    def search(self, q, **options):
        self.ran.append(q)
        return hits(q)

    def steps(self, endpoint, *replies):
        """One turn for each of these replies, none of which is held."""
        for reply in replies:
            endpoint.script(reply)
            self.step()
        return self

    def step_after_a_fold(self):
        self.headers |= CHECKPOINT
        answer = self.step()
        del self.headers["x-foldline-checkpoint"]
        return answer


def visits(count, start=0):
    return [call("visit", url=f"site-{number}") for number in range(start, start + count)]
