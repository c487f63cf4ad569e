"""Drive a dialect without a socket, and build histories that are long enough to fold."""

import json
from itertools import pairwise

from foldline.compact import RECOVERY_STEPS, Budget, Context, FoldState, Rules
from foldline.dialects.base import Outgoing
from foldline.dialects.chat import Chat
from foldline.dialects.messages import Messages
from foldline.dialects.reply import Watch
from foldline.dialects.responses import Responses
from foldline.dialects.wire import split
from tests.endpoint import Call, reply
from tests.endpoint.wire import frame
from tests.long_task import RECALL, ledger

NAMED = {"chat": Chat(), "responses": Responses(), "messages": Messages()}
WINDOW = 8000
MARK = {"type": "ephemeral"}
TOOLS = {"read": lambda number: ledger(number, 3000)}


def parse(dialect, **body):
    def read_all(pieces, read):
        return [item for piece in pieces for item in read(bytes(piece))]

    return NAMED[dialect].parse(split(json.dumps({"model": "m"} | body).encode()), read_all)


def render(dialect, request, items=None, **outgoing):
    items = request.history if items is None else items
    return json.loads(NAMED[dialect].render(request, Outgoing(items, **outgoing)).body)


def folded(dialect, request):
    """The body after the hardest fold."""
    context = Context(request.history, True, Rules(), Budget(4000, 0, 0), FoldState())
    return render(dialect, request, context.reduced(RECOVERY_STEPS).items)


def streamed_reply(dialect, opening="", strict=True, **body):
    history = {"input": []} if dialect == "responses" else {"messages": []}
    watch = Watch({RECALL}.__contains__, opening, strict)
    return NAMED[dialect].reply(parse(dialect, **history, **body), watch, streamed=True)


def hear(response, *events):
    """One round: what the agent gets at once, and the round."""
    response.begin()
    return response.feed(b"".join(map(frame, events))), response.end()


def recall(search="passphrase"):
    return Call(RECALL, {"search": search})


def read(number):
    return Call("read", {"number": number})


def work(agent, endpoint, steps, first=0):
    """The agent reads ledgers, with signed thinking before each. Twelve outgrow WINDOW."""
    for number in range(first, first + steps):
        endpoint.script(reply(thinking=f"Now {number}.", calls=[read(number)]))
        agent.step(None if agent.answers else "Read the ledgers.")


def breaks(requests):
    """How many requests did not extend the one before."""
    return sum(not b.extends(a) for a, b in pairwise(requests))
