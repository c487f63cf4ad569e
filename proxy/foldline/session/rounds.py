"""Hidden rounds, put back where they took place: signed reasoning and the cache need that."""

from collections.abc import Mapping, Sequence

from foldline.dialects.base import Dialect
from foldline.dialects.reply import MISSHAPEN
from foldline.history import Call, Item, Originals, Role, Step
from foldline.session.keys import reply_end
from foldline.session.plan import Answer, Exchange, HiddenRound
from foldline.tools.pages import look_up

Rounds = Mapping[tuple[int, int, HiddenRound], list[Item]]
"""The items of each round, by its exchange's start and its own number there."""


def items_of(
    round_: HiddenRound, dialect: Dialect, lived: list[Item], sent: list[Item]
) -> list[Item]:
    """A round's reply and foldline's answers to it, given both forms of the history before it."""
    reply = [item for element in round_.elements for item in dialect.read(element)]
    calls: Sequence[Call | None] = calls_in(reply) or [None]
    answered = zip(calls, round_.answers, strict=False)
    return reply + [_result(call, answer, lived, sent) for call, answer in answered if answer]


def calls_in(reply: Sequence[Item]) -> list[Call]:
    """Those that want an answer: the endpoint has run its hosted tools itself."""
    hosted = {item.call_id for item in reply if item.role is Role.RESULT}
    return [call for item in reply for call in item.calls if call.id not in hosted]


def _result(call: Call | None, answer: Answer, lived: list[Item], sent: list[Item]) -> Item:
    # A digest may name a hidden round, but a search must not find the searches before it.
    lookup = answer.lookup
    page = look_up(lookup, lived if lookup.ref else sent) if lookup else None
    text = "\n".join(filter(None, (answer.note, page and page.text)))
    if call is None:
        return Item(Role.USER, text)
    result = Item(Role.RESULT, text, call_id=call.id, failed=answer.failed)
    if page and page.original:
        result.source = page.original
        result.attachment = page.original.attachment
        result.hidden_tokens = page.original.hidden_tokens
    return result


def splice(
    history: list[Item], exchanges: Sequence[Exchange], dialect: Dialect, known: Rounds
) -> tuple[list[Item], Rounds]:
    """The history as the model lived it, and the items of each round for the next turn."""
    lived: list[Item] = []
    rounds = {}
    done = 0
    for exchange in exchanges:
        lived += history[done : exchange.start]
        length = len(lived)
        try:
            for number, round_ in enumerate(exchange.rounds):
                key = (exchange.start, number, round_)
                rounds[key] = known.get(key) or items_of(
                    round_, dialect, lived, history[: exchange.start]
                )
                lived += rounds[key]
        except MISSHAPEN:  # what the endpoint sent is no history, so the agent's own reply stands
            del lived[length:]
            done = exchange.start
            continue
        done = reply_end(history, exchange.start)
        if exchange.rounds and any(exchange.rounds[-1].answers):
            done = _interleave(lived, exchange.rounds[-1].answers, history, exchange.start)
    return (lived + history[done:] if exchanges else history), rounds


def can_answer(exchanges: Sequence[Exchange], lived: Sequence[Item]) -> bool:
    """Whether this history holds all that these rounds have recalled."""
    rounds = (round_ for exchange in exchanges for round_ in exchange.rounds)
    refs = {a.lookup.ref for round_ in rounds for a in round_.answers if a and a.lookup}
    return all(map(Originals(lived).find, filter(None, refs)))


def _interleave(
    lived: list[Item], answers: Sequence[Answer | None], history: list[Item], start: int
) -> int:
    """Put the agent's results among foldline's, in call order. Returns where the agent's end."""
    middle = end = reply_end(history, start)
    while end < len(history) and history[end].role is Role.RESULT:
        end += 1
    paired = [at for _, at in Step(start, middle, end).pairs(history)]
    if len(paired) != end - middle or len(paired) != answers.count(None):
        return middle
    first = len(lived) - sum(map(bool, answers))
    ours, theirs = iter(lived[first:]), iter(paired)
    lived[first:] = [next(ours) if answer else history[next(theirs)] for answer in answers]
    return end
