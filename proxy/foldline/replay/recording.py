"""A recorded run, whatever file it came from: each request, and the reply that it got."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from msgspec import Raw

from foldline.dialects.base import Reader, Request
from foldline.dialects.wire import Json, dump, split
from foldline.history import Item, Role
from foldline.replay.files import reading
from foldline.replay.forms import Form

# Agents' instructions and tools come to 10,000 to 50,000 tokens. More is history that a log lost.
MOST_UNLOGGED_TOKENS = 60_000
ONE_TOKEN = " the"


class Message(NamedTuple):
    """One element of a history."""

    wire: Raw
    items: tuple[Item, ...]

    @property
    def is_reply(self) -> bool:
        return self.items[0].role is Role.ASSISTANT


def message_of(form: Form, value: Json, place: str) -> Message:
    with reading(place, f"a {form.dialect.name.title()} message"):
        wire = dump(value)
        items = form.dialect.read(wire)
        if not all(item.digest for item in items):
            raise ValueError
    return Message(Raw(wire), items)


def read_each(pieces: Sequence[Raw | bytes], read: Reader) -> list[Item]:
    return [item for piece in pieces for item in read(bytes(piece))]


def prompt_of(request: Request) -> list[Item]:
    return [*request.tools, *request.instructions, *request.history]


class History(NamedTuple):
    """The start of a list that longer histories share, so that a run takes linear room."""

    shared: list[Message]
    length: int

    @classmethod
    def of(cls, messages: Iterable[Message] = ()) -> History:
        shared = list(messages)
        return cls(shared, len(shared))

    @property
    def messages(self) -> list[Message]:
        return self.shared[: self.length]

    def then(self, *messages: Message) -> History:
        shared = self.shared if len(self.shared) == self.length else self.messages
        shared += messages
        return History(shared, len(shared))


@dataclass
class Exchange:
    form: Form
    fields: Json
    """The body without its history. Exchanges may share it."""
    model: str
    history: History
    reply: list[Message] = field(default_factory=list)
    reported: int = 0
    """The size of its prompt, as the real endpoint counted it."""

    def split_body(self) -> Json:
        """The request, as `wire.split` would give it."""
        history = [message.wire for message in self.history.messages]
        return split(dump(self.fields | {"model": self.model})) | {self.form.history_key: history}


@dataclass
class Recording:
    kind: str
    exchanges: list[Exchange]
    window: int | None = None
    """The model's, where a log states it."""


class Conversation:
    """Cuts a history into exchanges, wherever the model begins to speak."""

    def __init__(self, form: Form, fields: Json, model: str = "") -> None:
        self.form, self.fields, self.model = form, fields, model
        self.history = History.of()
        self.exchanges: list[Exchange] = []
        self.replying = False

    def add(self, message: Message) -> None:
        if message.is_reply and not self.replying and self.history.length:
            self.ask()
        self.replying &= message.is_reply
        if self.replying:
            self.exchanges[-1].reply.append(message)
        self.history = self.history.then(message)

    def ask(self) -> None:
        self.exchanges.append(Exchange(self.form, self.fields, self.model, self.history))
        self.replying = True

    def go_on_from(self, history: History) -> None:
        self.history, self.replying = history, False


def tools_called_in(form: Form, messages: Iterable[Message]) -> Json:
    """The `tools` of a recording that has none: foldline folds otherwise for an agent without."""
    names = {call.name for message in messages for item in message.items for call in item.calls}
    return {"tools": [form.tool(name) for name in sorted(names)]} if names else {}


def restore_unlogged(exchanges: Sequence[Exchange], instructions_key: str) -> None:
    """Session logs leave out tools and instructions, which fill the window and the bill too.

    Filler stands in for them, as long as the first prompt's reported size shows them to have been.
    """
    first = next((each for each in exchanges if each.reported), exchanges[0])
    fields = first.fields
    fields |= tools_called_in(first.form, (m for each in exchanges for m in each.reply))
    request = first.form.dialect.parse(first.split_body(), read_each)
    logged = sum(item.tokens for item in prompt_of(request))
    filler = ONE_TOKEN * min(first.reported - logged, MOST_UNLOGGED_TOKENS)
    fields[instructions_key] = fields.get(instructions_key, "") + filler
