"""Recordings made of request bodies, or of bare messages."""

import json
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import accumulate, takewhile
from typing import NamedTuple

from foldline.dialects.base import HeldElsewhere
from foldline.dialects.wire import Json, dump, split
from foldline.history import Role, fingerprint
from foldline.replay.files import BadFile, Record, reading
from foldline.replay.forms import CHAT, RESPONSES, Form, form_shown_by
from foldline.replay.recording import (
    Conversation,
    Exchange,
    History,
    Message,
    Recording,
    message_of,
    read_each,
    tools_called_in,
)

# Where gateways' logs, batch files and `--record` keep a body, as an object or as its text.
WRAPPERS = ("body", "request")
# Replies are replayed whole, which changes nothing in what is sent.
STREAMING = ("stream", "stream_options")


class Body(NamedTuple):
    form: Form
    fields: Json
    model: str
    messages: list[Message]


Known = dict[tuple[Form, bytes], Message]


def body_in(value: object) -> Json | None:
    if isinstance(value, str):
        with suppress(ValueError, RecursionError):
            value = json.loads(value)
    if not isinstance(value, dict):
        return None
    if "type" not in value and value.keys() & {"messages", "input"}:
        return value
    return next(filter(None, (body_in(value.get(name)) for name in WRAPPERS)), None)


def read_bodies(records: Sequence[Record]) -> Recording:
    """A log of requests if any extends another. If none does, each is a conversation."""
    values = [body_in(record.value) or record.value for record in records]
    shown = [form_shown_by(value) for value in values]
    usual = next((form for form in shown if form and form is not RESPONSES), CHAT)
    known: Known = {}
    bodies = [
        _body(form or usual, value, record.place, known)
        for form, value, record in zip(shown, values, records, strict=True)
    ]
    exchanges = _as_sent(bodies)
    if any(exchange.reply for exchange in exchanges):
        return Recording("requests", exchanges)
    return Recording("body", [exchange for body in bodies for exchange in _turn_by_turn(body)])


def read_messages(records: Sequence[Record]) -> Recording:
    form = form_shown_by({"messages": [record.value for record in records]}) or CHAT
    messages = [message_of(form, value, place) for place, value in records]
    body = Body(form, tools_called_in(form, messages), "", messages)
    return Recording("messages", _turn_by_turn(body))


def _body(form: Form, value: Json, place: str, known: Known) -> Body:
    key, expected = form.history_key, f"a {form.dialect.name.title()} request"
    fields = {name: value[name] for name in value if name not in (key, *STREAMING)}
    with reading(place, expected):
        try:
            form.dialect.parse(split(dump(fields | {key: []})), read_each)
        except HeldElsewhere:
            raise BadFile(f"{place}: the endpoint holds this request's history") from None
        given = value[key]
    if form is RESPONSES and isinstance(given, str):
        given = [{"role": "user", "content": given}]
    if not isinstance(given, list):
        raise BadFile(f"{place}: not {expected}: {key!r} is not a list")
    messages = []
    for number, member in enumerate(given, 1):
        if (seen := (form, dump(member))) not in known:
            known[seen] = message_of(form, member, f"{place}, message {number}")
        messages.append(known[seen])
    if not (fields.get("tools") or fields.get("functions")):
        fields |= tools_called_in(form, messages)
    return Body(form, fields, str(fields.get("model") or ""), messages)


def _turn_by_turn(body: Body) -> list[Exchange]:
    conversation = Conversation(body.form, body.fields, body.model)
    for message in body.messages:
        conversation.add(message)
    if body.messages and not body.messages[-1].is_reply:
        conversation.ask()
    return conversation.exchanges


def _as_sent(bodies: Sequence[Body]) -> list[Exchange]:
    """A request's reply is found in the first later request that goes on from it."""
    exchanges = []
    unanswered: dict[bytes, Exchange] = {}
    for form, fields, model, messages in bodies:
        *starts, whole = _prefixes(messages)
        for at, prefix in enumerate(starts):
            if messages[at].is_reply and (asked := unanswered.pop(prefix, None)):
                asked.reply += takewhile(lambda message: message.is_reply, messages[at:])
        unanswered[whole] = Exchange(form, fields, model, History.of(messages))
        exchanges.append(unanswered[whole])
    return exchanges


def _prefixes(messages: Sequence[Message]) -> Iterator[bytes]:
    """Blind to cache marks and system text, which agents change from one request to the next."""

    def extended(prefix: bytes, message: Message) -> bytes:
        digests = [item.digest for item in message.items if item.role is not Role.SYSTEM]
        return fingerprint(prefix, *digests) if digests else prefix

    return accumulate(messages, extended, initial=b"")
