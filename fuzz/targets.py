"""What must hold for any bytes at all. Each target raises if it does not."""

import copy
import json
import re
from contextlib import suppress
from functools import cache
from unittest.mock import patch

from foldline.compact import RECOVERY_STEPS, Budget, Context, FoldState, Rules
from foldline.dialects.base import HeldElsewhere, Outgoing
from foldline.dialects.overflow import read_overflow
from foldline.dialects.reply import MISSHAPEN, Watch
from foldline.dialects.wire import Unreadable, join, split
from foldline.engine.parsing import parse
from foldline.engine.ports import Declined, Incoming
from foldline.history import Call, Item, Originals, Role
from foldline.session import plan
from foldline.session.items import weight_of
from foldline.session.keys import reply_mark
from foldline.session.recent import Recent
from foldline.session.rounds import splice
from foldline.tools.pages import look_up
from foldline.tools.recall import RECALL, BadArguments, lookup_of, plain_request
from fuzz import seeds
from tests.dialects.support import NAMED
from tests.dialects.support import parse as request_of

# So small that every body has an opening to skip.
SMALL_BLOCKS = patch("foldline.engine.openings.BLOCK_BYTES", 64)


def requests(body):
    """A body keeps its meaning, reads the same whatever was read before, and can be folded."""
    try:
        fields = split(body)
    except ValueError, RecursionError:
        return
    assert _meaning(join(fields)) == _meaning(body)
    for name, dialect in NAMED.items():
        (request, sent), known = _read(dialect, body, _empty_cache()), _cache_of_seeds(name)
        for _ in range(3 if request else 1):
            assert _read(dialect, body, known)[1] == sent
        if request:
            context = Context(request.history, True, Rules(), Budget(200, 0), FoldState())
            _meaning(_sent(dialect, request, (context.reduced(RECOVERY_STEPS) or context).items))


def events(stream):
    """A reply is the same however it is cut, and any round of it can be hidden or passed on."""
    cut = sum(stream[:64]) % 61 + 1
    pieces = [stream[at : at + cut] for at in range(0, len(stream), cut)]
    for name in NAMED:
        strict, streamed = bool(len(stream) % 2), not stream.startswith(b"{")
        whole, in_pieces = (_relayed(name, each, strict, streamed) for each in ([stream], pieces))
        assert whole == in_pieces


def overflows(body):
    for status in (200, 400, 413):
        if overflow := read_overflow(status, body):
            numbers = overflow.window, overflow.prompt_tokens, overflow.reply_tokens
            assert all(number is None or 0 < number < 10**9 for number in numbers)


def recalls(arguments):
    """A recall is refused with advice, or can be stored and gives only what the original holds."""
    text = arguments.decode(errors="replace")
    try:
        lookup = lookup_of(plain_request(text) or Call("", RECALL.name, text), tokens=50)
    except BadArguments:
        return
    stored = plan.Plan().with_round(1, plan.HiddenRound((), (plan.Answer(lookup=lookup),)))
    assert plan.decode(plan.encode(stored)) == stored
    history = [Item(Role.RESULT, seeds.ORIGINAL)]
    page, original = look_up(lookup, history), Originals(history).find(lookup.ref) or history[0]
    shown = page.text.partition("\n")[2]
    if lookup.search:
        lines = re.split(rf"(?m)^{original.ref}:\d+: ", shown)
        assert all(line.rstrip() in original.text for line in lines)
    else:
        assert shown in original.text
    assert page.found == bool(shown)


def _meaning(body):
    return json.dumps(json.loads(body.decode(errors="replace")))


def _empty_cache():
    return Recent(1 << 30, weight_of)


@cache
def _seeds_as_read(name):
    known = _empty_cache()
    for body in seeds.requests() * 3:
        _read(NAMED[name], body, known)
    return known


def _cache_of_seeds(name):
    known = copy.copy(_seeds_as_read(name))
    vars(known).update({field: copy.copy(value) for field, value in vars(known).items()})
    return known


def _read(dialect, body, known):
    """The request and what is sent for it, unless it goes on as it came or is refused."""
    try:
        with SMALL_BLOCKS, suppress(Unreadable, HeldElsewhere, Declined):
            parse(Incoming(dialect, body, "tenant"), known, shadow=False).send(None)
    except StopIteration as done:  # a body so small is read without a wait
        with suppress(*MISSHAPEN):
            request = done.value.request
            return request, _sent(dialect, request, request.history)
    return None, None


def _sent(dialect, request, items):
    return dialect.render(request, Outgoing(items, [RECALL] if request.tools else [])).body


def _relayed(name, chunks, strict, streamed):
    """The same bytes as a hidden round and then as the last one."""
    dialect, sent = NAMED[name], b""
    request = request_of(name, input=[], messages=[])
    watch = Watch({RECALL.name}.__contains__, strict=strict)
    reply = dialect.reply(request, watch, streamed=streamed)
    for is_last in (False, True):
        reply.begin()
        sent += b"".join(map(reply.feed, chunks))
        round_ = reply.end()
        hidden = {at for at, call in enumerate(round_.calls) if call.name == RECALL.name}
        reply_mark(round_.text, round_.calls)
        if hidden and round_.finished:
            answers = (plan.Answer("Told."),) * len(round_.calls)
            exchange = plan.Exchange(0, (plan.HiddenRound(tuple(round_.elements), answers),))
            _meaning(_sent(dialect, request, splice([], [exchange], dialect, {})[0]))
        if is_last or not (hidden and round_.finished):
            reply.link(hidden)
            return sent + reply.keep_alive() + reply.finish(hidden), round_
        sent += reply.hide(text=False) + reply.keep_alive()
    return None
