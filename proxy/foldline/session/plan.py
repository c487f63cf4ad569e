"""The record that each turn leaves for the next. It is a saving, never a need."""

from compression import zstd

import msgspec
from msgspec import Struct, structs

from foldline.compact import FoldState
from foldline.tools.board import Board
from foldline.tools.recall import Lookup

FORMAT = b"\x01"


class Answer(Struct, frozen=True, omit_defaults=True):
    """What foldline told the model in place of a tool."""

    note: str = ""
    lookup: Lookup | None = None
    """Its page follows the note."""
    failed: bool = False


class HiddenRound(Struct, frozen=True):
    elements: tuple[bytes, ...]
    answers: tuple[Answer | None, ...]
    """One for each call, in order; None where the agent has the call."""


class Exchange(Struct, frozen=True):
    """The rounds that really took place, where the agent's history has one reply."""

    start: int
    rounds: tuple[HiddenRound, ...]


class Window(Struct, frozen=True, omit_defaults=True):
    tokens: int
    source: str
    reply_counts: bool = False
    """The endpoint refuses a prompt that leaves less than the request's output allowance."""
    truncates: bool = False
    """The endpoint cuts a long prompt in silence."""

    def or_smaller(self, other: Window | None) -> Window:
        """This window, unless the other is smaller. What either knows of the endpoint stands."""
        if other is None:
            return self
        smaller = other if other.tokens < self.tokens else self
        return Window(
            smaller.tokens,
            smaller.source,
            self.reply_counts or other.reply_counts,
            self.truncates or other.truncates,
        )


class Trail(Struct, frozen=True, omit_defaults=True):
    """How a turn went, so that the next can tell what is new and what the cache holds."""

    tokens_in: int = 0
    tokens_sent: int = 0
    cached: bool = False
    """The endpoint has used its prompt cache in this conversation."""
    tally: dict[str, int] = msgspec.field(default_factory=dict)


class Plan(Struct, frozen=True, omit_defaults=True):
    fold: FoldState = FoldState()
    exchanges: tuple[Exchange, ...] = ()
    model: str = ""
    window: Window | None = None
    """What refusals in this conversation have taught about `model`."""
    concessions: frozenset[str] = frozenset()
    voided: int = 0
    """How many items of the history were written before the endpoint refused a signature."""
    board: Board = Board()
    """It outlives the hidden rounds that wrote it."""
    repeats: int = 0
    """How many replies have been held for a repeated search since the model last moved on."""
    written: float = 0
    trail: Trail = msgspec.field(default_factory=Trail)
    """By the local count. Only reports depend on it."""
    audience: bytes = b""
    """The instructions that it was made under, for as long as a stranger could come to its key."""

    def for_audience(self, audience: bytes) -> Plan:
        """What the model wrote under one caller's instructions may quote them."""
        if audience == self.audience:
            return self
        fold = self.fold
        if fold.checkpoint:
            bare = structs.replace(fold.checkpoint, notes="", summary="")
            fold = structs.replace(fold, checkpoint=bare)
        return structs.replace(self, fold=fold, exchanges=(), board=Board(), audience=audience)

    def for_model(self, model: str) -> Plan:
        """What was learned of one model's window and vocabulary says nothing of another's."""
        model = model.encode(errors="replace").decode()  # a record cannot hold half a character
        if model == self.model:
            return self
        fold = structs.replace(self.fold, counted=0, reported=0)
        return structs.replace(self, model=model, window=None, fold=fold)

    def with_round(self, start: int, round_: HiddenRound | None) -> Plan:
        """The reply at `start` had this round; None stands for one that was dropped."""
        earlier = self.exchanges
        rounds: tuple[HiddenRound, ...] = (round_,) if round_ else ()
        if earlier and earlier[-1].start == start:
            earlier, rounds = earlier[:-1], earlier[-1].rounds + rounds
        return structs.replace(self, exchanges=(*earlier, Exchange(start, rounds)))

    def without_figures(self) -> Plan:
        """What is left shapes the prompts, and could not be worked out again."""
        return structs.replace(self, fold=FoldState(self.fold.checkpoint), written=0, trail=Trail())


_DECODER = msgspec.msgpack.Decoder(Plan)


def without_summary(plan: Plan) -> Plan:
    """A summary retells tool output. Whoever finds this plan derives the mechanical digest."""
    if plan.fold.checkpoint is None:
        return plan
    checkpoint = structs.replace(plan.fold.checkpoint, summary="")
    return structs.replace(plan, fold=structs.replace(plan.fold, checkpoint=checkpoint))


def encode(plan: Plan) -> bytes:
    return FORMAT + zstd.compress(msgspec.msgpack.encode(plan), 1)


def decode(record: bytes) -> Plan | None:
    """None for a record that is damaged, or was written by a later release."""
    try:
        return _DECODER.decode(zstd.decompress(record[1:])) if record[:1] == FORMAT else None
    except msgspec.DecodeError, zstd.ZstdError:
        return None
