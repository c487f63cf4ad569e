"""Generated conversations, and an agent that plays one through a real foldline."""

import copy
from dataclasses import dataclass, field
from itertools import count
from typing import NamedTuple

from hypothesis import strategies as st

from tests.agent import Agent
from tests.endpoint import Call, reply
from tests.runs import RECALL, page, refs_in

WINDOW, INLINE_TOKENS = 4000, 500
SYSTEM, TASK = "You are a surveyor.", "Survey the estate."
TOOLS = ("bash", "read_file", "write_file", "todo_write")
SERIALS = count()


class Use(NamedTuple):
    """A call, and the page that is its result."""

    tool: str
    number: int
    lines: int
    line_ending: str

    @property
    def result(self):
        return page(self.number, self.lines).replace("\n", self.line_ending)

    def arguments(self, path):
        return {"path": path} | ({"text": self.result[:400]} if self.tool == "write_file" else {})


uses = st.builds(
    Use,
    st.sampled_from(TOOLS),
    st.integers(0, 9),  # so few that results repeat, whole and in part
    st.sampled_from([40, 25, 1, 80]),
    st.sampled_from(["\n", "\r\n", " \ud83d\u2028\n"]),
)


@dataclass
class Step:
    """The model calls tools, perhaps after a hidden round or beside a recall."""

    uses: list[Use]
    thinks: bool
    recall: str
    reuses_ids: bool
    reminder: bool


steps = st.builds(
    Step,
    st.lists(uses, min_size=1, max_size=4),
    st.booleans(),
    st.sampled_from(["none", "none", "hidden", "mixed"]),
    st.booleans(),
    st.sampled_from([False, False, False, True]),
)
others = st.sampled_from(["order", "order", "rewind", "fork", "compact", "restart", "retry"])
conversations = st.lists(
    st.tuples(st.lists(steps, min_size=1, max_size=4), others, st.integers(0, 30)),
    min_size=3,
    max_size=6,
)


@dataclass
class Branch:
    """An agent, with what its history holds in a form that no dialect or foldline has touched."""

    agent: Agent
    orders: list = field(default_factory=list)
    calls: list = field(default_factory=list)
    results: list = field(default_factory=list)
    last_sent: object = None

    def fork(self):
        lists = map(copy.copy, (self.orders, self.calls, self.results))
        return Branch(self.agent.fork(), *lists, self.last_sent)

    def order(self, text):
        self.agent.user(text)
        self.orders.append(text)


@dataclass
class Turn:
    before: Branch
    sent: list
    folded: bool


class Player:
    """`restart` stops the foldline that is running and returns the next."""

    def __init__(self, endpoint, proxy, restart, dialect, stream):
        self.endpoint, self.proxy, self._restart, self.turns = endpoint, proxy, restart, []
        options = {"stream": stream, "tools": TOOLS, "system": SYSTEM, "key": f"k{next(SERIALS)}"}
        self._blank = Branch(Agent(proxy.url, dialect, **options), [SYSTEM])
        self.branch = self._blank.fork()
        self.branch.order(TASK)
        self._numbers = count()

    def play(self, conversation):
        for stretch, event, place in conversation:
            for step in stretch:
                self._step(step)
            earlier = self.turns[place % len(self.turns)].before
            match event:
                case "order":
                    self._say("That part is done.")
                    self.branch.order(f"Now do part {next(self._numbers)}.")
                case "rewind":
                    self.branch = earlier.fork()
                case "fork":  # another branch goes on, and this one after it
                    trunk, self.branch = self.branch, earlier.fork()
                    self._step(stretch[0])
                    self.branch = trunk
                case "retry":
                    self._say("This reply was lost.")
                    self.branch = self.turns[-1].before.fork()
                case "compact":
                    self.branch.order("Sum up.")
                    summary = self._say("We surveyed.")
                    self.branch = self._blank.fork()
                    self.branch.order(summary)
                case "restart":
                    self.proxy = self._restart()
        self._step(conversation[0][0][0])

    def _step(self, step):
        number, thinking = next(self._numbers), "Let me see." if step.thinks else None
        same_id = "call_0" if step.reuses_ids and self.branch.agent.dialect != "messages" else None
        calls = [
            Call(use.tool, use.arguments(f"{number}/{at}.md"), same_id)
            for at, use in enumerate(step.uses)
        ]

        def recalling(beside):
            def answer(request):
                refs = refs_in(request.text)
                asked = (
                    {"ref": refs[number % len(refs)], "count": 5} if refs else {"search": "river"}
                )
                return reply(
                    thinking=thinking,
                    calls=[*beside[:1], Call(RECALL, asked, same_id), *beside[1:]],
                )

            return answer

        script = [
            recalling(calls) if step.recall == "mixed" else reply(thinking=thinking, calls=calls)
        ]
        answer = self._ask(*[recalling([])] * (step.recall == "hidden"), *script)
        assert [each.arguments for each in answer.calls] == [each.arguments for each in calls]
        texts = [use.result for use in step.uses]
        self.branch.agent.results(*texts)
        self.branch.calls += answer.calls
        self.branch.results += texts
        if step.reminder:
            self.branch.order(f"Reminder {number}.")

    def _say(self, text):
        return self._ask(reply(f"{text} ({next(self._numbers)})", thinking="So.")).text

    def _ask(self, *script):
        branch, requests = self.branch, self.endpoint.requests
        before, start, reported = branch.fork(), len(requests), len(self.proxy.reports)
        branch.agent.url = self.proxy.url
        self.endpoint.script(*script)
        answer = branch.agent.ask()
        branch.last_sent = requests[-1]
        folded = bool(self.proxy.report(reported).checkpoints)
        self.turns.append(Turn(before, requests[start:], folded))
        return answer
