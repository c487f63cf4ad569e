"""Generated conversations for tests that need a long run but do not care what it is about."""

import random
import re
from itertools import pairwise

from tests.agent import Agent
from tests.endpoint import call, say

RECALL = "foldline_recall"
WORDS = "north south river stone field cloud apple table green house water light".split()  # noqa: SIM905
TASK = "Survey the estate, and mind the gate."


def page(number, lines=40):
    """About 12 tokens a line, and like no other page."""
    choose = random.Random(number).choices
    return "".join(" ".join(choose(WORDS, k=11)) + "\n" for _ in range(lines))


def surveyor(proxy, dialect="chat", **options):
    agent = Agent(proxy.url, dialect, **{"tools": ["survey"]} | options)
    agent.user(TASK)
    return agent


def survey(agent, endpoint, numbers, lines=40):
    """A turn for each number, in which the model calls a tool that returns that page."""
    for number in numbers:
        endpoint.otherwise = call("survey", plot=number)
        agent.ask()
        agent.results(page(number, lines))
    endpoint.otherwise = say("ok")
    return agent


def refs_in(text):
    return re.findall(r"fold:[0-9a-f]{12}", text)


def recalled(result):
    """A page without its heading."""
    return result.text.partition("\n")[2]


def folds(requests):
    return sum(not b.extends(a) for a, b in pairwise(requests))
