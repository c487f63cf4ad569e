"""A strict, scripted model endpoint on a loopback socket. It shares no code with foldline.

It speaks Chat Completions, Responses and Messages, streamed or not, on any path that ends as theirs
do. A test says what the model answers, in words that know no dialect, and reads what arrived:

    with Endpoint(window=8000) as endpoint:           # endpoint.url ends in /v1; .origin does not
        endpoint.script(
            call("read_file", path="a"),
            reply(thinking="Hm.", text="Two more.", calls=[Call("ls"), Call("cat", {"path": "b"})]),
            refuse(429, {"error": "slow down"}, {"retry-after": "1"}),
            lambda request: say(request.results[-1].text),
        )
        ...
        assert "foldline_recall" in endpoint.requests[-1].tools

Each accepted request takes the next step. After the last, `endpoint.otherwise` answers: a reply or
a function, `say("ok")` at first. A request that breaks a rule, or the window, takes no step.

What arrived (see `Request`): `requests` has every model call, `accepted`, `invalid` and `overflows`
are parts of it, and `others` has the rest (token counts, model lists, unknown routes).

The rules: every call has its result in the place that its API demands; a reasoning item stays with
the item after it, unchanged; a thinking signature is bound to all that came before it, unless the
request asks for `drop_block`; at most four `cache_control` marks; the prompt fits the window.
Usage comes in each API's own form, from a prefix cache, which in Messages follows the marks.
A token is `chars_per_token` characters. `truncates=True` cuts a long prompt in silence.
`endpoint.route("/props", {...})` serves anything else.

Faults are options of a reply. A place in a stream is a number of events, or a text that the last
event before it holds. Place 0 is before the headers, and is the only place of an unstreamed reply.

    gate = Gate(after="Hello")
    reply(text="Hello world", gate=gate)      # gate.wait(), then gate.open(); or never, to stall
    reply(text="Hello world", reset_after=3)  # the connection is reset
    reply(text="Hello world", end_after=3)    # the stream ends cleanly, but early
    reply(text="Hello world", chunk=1)        # one byte a write; or a function, bytes -> pieces
    reply(text="Hello world", edit=function)  # changes the body, or the list of events
    endpoint.requests[-1].hung_up.wait(5)     # the client went away
"""

from .request import Part, Request
from .script import Call, Gate, Raw, Reply, call, refuse, reply, say
from .server import Endpoint

__all__ = [
    "Call",
    "Endpoint",
    "Gate",
    "Part",
    "Raw",
    "Reply",
    "Request",
    "call",
    "refuse",
    "reply",
    "say",
]
