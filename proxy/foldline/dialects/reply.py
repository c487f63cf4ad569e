"""One response to the agent, made from one or more rounds with the model.

The rules for what waits and what passes are here. A dialect only sorts its events into `Part`s and
numbers them again on their way out.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import Any, NamedTuple

from foldline.dialects.sse import Frames, data_of
from foldline.dialects.wire import Json, dump, load
from foldline.history import Call, Usage

# What reading JSON of the wrong shape raises.
MISSHAPEN = (ValueError, LookupError, TypeError, AttributeError, OverflowError, RecursionError)
# Models wrap a plain-text request in white space and code marks.
DECORATION = " \t\r\n`"
# In a shape that the clients of all three dialects take for an error.
FAILED_CHECK = {
    "type": "error",
    "error": {"message": "foldline could not check this reply", "type": "api_error"},
}


class Watch(NamedTuple):
    """What may have to be kept from the agent."""

    holds: Callable[[str], bool]
    """Whether a call to the tool of this name waits for the reply's end."""
    opening: str = ""
    """A reply that begins with this text waits for its end."""
    strict: bool = False
    """What cannot be read might hold a call, so it fails the round."""


@dataclass
class Round:
    """What the model said to one request."""

    elements: list[bytes] = field(default_factory=list)
    """The reply as elements of a history, ready to be sent back."""
    text: str = ""
    calls: list[Call] = field(default_factory=list)
    """Those that the agent or foldline must answer, in order."""
    usage: Usage | None = None
    error: bytes | None = None
    """The data of an error that came with status 200."""
    finished: bool = True
    """False if the reply broke off."""
    out_of_room: bool = False
    """It stopped for lack of window before it had said anything."""


class Link(NamedTuple):
    """The endpoint holds other things under a reply's id than the agent was given under it."""

    reply_id: str
    repair: bytes
    """What `Dialect.relink` needs for a request that goes on from that id."""


class Reply(ABC):
    """For each round: `begin`, any number of `feed`, `end`; then `hide`, `finish` or neither."""

    def __init__(self, watch: Watch) -> None:
        self.watch = watch

    @abstractmethod
    def begin(self) -> None: ...

    @abstractmethod
    def feed(self, chunk: bytes) -> bytes:
        """Take the endpoint's bytes, and return what the agent may have now."""

    @abstractmethod
    def end(self) -> Round: ...

    @abstractmethod
    def hide(self, *, text: bool) -> bytes:
        """Keep this round's calls from the agent, and its text too if asked. Another follows."""

    @abstractmethod
    def finish(self, hidden: Collection[int], notice: str = "", *, text: bool = False) -> bytes:
        """End the response without the calls at these places, and with a notice added as text."""

    def link(self, hidden: Collection[int]) -> Link | None:
        """Ask after the last round, with the calls that `finish` is to leave out."""
        return None

    def keep_alive(self) -> bytes:
        return b""

    def broken_off(self, error: bytes) -> bytes:
        """End a response that has begun, given an error body in the dialect's form or any other."""
        return b""


class Part(Enum):
    OPENING = auto()  # waits for output, since a refusal may still follow it
    CONTENT = auto()
    CALL = auto()
    CLOSING = auto()
    ERROR = auto()
    IDLE = auto()  # pings and comments


@dataclass(slots=True)
class Event:
    part: Part
    frame: bytes | None
    """As it came, or None where only `data` is right."""
    data: Any = None
    text: str = ""
    """The visible text that it adds."""
    call: int = -1
    """The place of its call in `Round.calls`."""
    name: str | None = None
    """That call's name, from the moment that it is complete."""
    speaks: bool = False
    """It holds visible text, or opens or closes a block of it."""


class StreamedReply(Reply):
    def __init__(self, watch: Watch) -> None:
        super().__init__(watch)
        self.opened = False
        """The agent has had the opening events, of this round or an earlier one."""
        self.begin()

    @abstractmethod
    def read(self, frame: bytes) -> Iterable[Event]:
        """Sort one frame, and note what it adds to the round. May raise any of MISSHAPEN."""

    @abstractmethod
    def write(self, event: Event) -> bytes:
        """The frame that the agent gets, numbered to follow what it has had; or nothing."""

    @abstractmethod
    def assemble(self) -> Round:
        """The round, from all that was read."""

    @abstractmethod
    def saying(self, text: str) -> Iterable[Event]:
        """Events that add this text to the response."""

    def begin(self) -> None:
        self.follows = self.opened
        """An earlier round opened the response."""
        self._frames = Frames()
        self._opening: list[Event] = []
        self._held: list[Event] = []
        self._closing: list[Event] = []
        self._ready: list[bytes] = []
        self._unnamed: set[int] = set()
        self._cleared: set[int] = set()
        self._holding = self._failed_check = False
        self._text_so_far = "" if self.watch.opening else None
        self._error: bytes | None = None

    def feed(self, chunk: bytes) -> bytes:
        self._take(self._frames.feed(chunk))
        return self._flush()

    def end(self) -> Round:
        self._take(self._frames.close())
        try:
            round_ = self.assemble()
        except MISSHAPEN:
            round_ = Round(finished=False)
            if self.watch.strict:
                self._sort(self._unreadable(b""))
        round_.error = self._error
        return round_

    def hide(self, *, text: bool) -> bytes:
        # If nothing of this round is left to show, the next one opens the response, under its id.
        if shown := [e for e in self._held if e.part is not Part.CALL and not (text and e.speaks)]:
            self._release(shown)
        return self._flush()

    def finish(self, hidden: Collection[int], notice: str = "", *, text: bool = False) -> bytes:
        self._release(e for e in self._held if e.call not in hidden and not (text and e.speaks))
        self._release(self.saying(notice) if notice else ())
        self._release(self._closing)
        return self._flush()

    def keep_alive(self) -> bytes:
        if self.opened or any(event.part is Part.OPENING for event in self._opening):
            self._release(self.idling())
        return self._flush()

    @abstractmethod
    def idling(self) -> Iterable[Event]:
        """Events that say nothing. Some agents time out on a stream of mere comments."""

    def _take(self, frames: list[bytes]) -> None:
        for frame in frames:
            if self._failed_check:
                return
            try:
                events = self.read(frame)
            except MISSHAPEN:
                events = [self._unreadable(frame)]
            for event in events:
                self._sort(event)

    def _unreadable(self, frame: bytes) -> Event:
        if not self.watch.strict:
            return Event(Part.IDLE, frame)
        self._failed_check = True
        self._held.clear()
        self._closing.clear()
        return Event(Part.ERROR, None, FAILED_CHECK)

    def _sort(self, event: Event) -> None:
        part = event.part
        if part is Part.CONTENT or part is Part.CALL:
            if part is Part.CALL and event.call not in self._cleared:
                self._judge_call(event)
            elif self._text_so_far is not None:
                self._judge_opening(event.text)
            self._held.append(event)
            if not (self._holding or self._unnamed or self._undecided(event)):
                self._release(self._held)
                self._held.clear()
        elif part is Part.IDLE and self.opened:
            self._release([event])
        elif part is Part.IDLE or part is Part.OPENING:
            self._opening.append(event)
        else:
            self._closing.append(event)
            if part is Part.ERROR and self._error is None:
                self._error = dump(event.data)

    def _judge_call(self, event: Event) -> None:
        if event.name is None:
            self._unnamed.add(event.call)
            return
        self._unnamed.discard(event.call)
        self._cleared.add(event.call)
        self._holding = self._holding or self.watch.holds(event.name)

    def _judge_opening(self, text: str) -> None:
        opening = f"{self._text_so_far}{text}".lstrip(DECORATION)
        if opening.startswith(self.watch.opening):
            self._holding, self._text_so_far = True, None
        else:
            self._text_so_far = opening if self.watch.opening.startswith(opening) else None

    def _undecided(self, event: Event) -> bool:
        """Text that may yet become the watched opening waits; reasoning before it does not."""
        return self._text_so_far is not None and (event.speaks or len(self._held) > 1)

    def _release(self, events: Iterable[Event]) -> None:
        if not self.opened:
            self.opened = True
            self._release(self._opening)
        for event in events:
            try:
                self._ready.append(self.write(event))
            except MISSHAPEN:  # it was fit to be released, and only cannot be renumbered
                self._ready.append(event.frame or b"")

    def _flush(self) -> bytes:
        if not self._ready:
            return b""
        frames = [*filter(None, self._ready), b""]
        self._ready.clear()
        return b"\n\n".join(frames)


class WholeReply(Reply):
    def __init__(self, watch: Watch) -> None:
        super().__init__(watch)
        self._earlier: list[Json] = []

    @abstractmethod
    def assemble(self, body: Json) -> Round:
        """May raise any of MISSHAPEN."""

    @abstractmethod
    def merge(
        self, earlier: list[Json], last: Json, hidden: Collection[int], notice: str, *, text: bool
    ) -> Json:
        """One body: what earlier rounds said, without their calls; then the last, as `finish`."""

    def betrays(self, body: Json) -> bool:
        """Whether a body shows something of foldline's even though nothing in it is hidden."""
        return False

    def begin(self) -> None:
        self._chunks: list[bytes] = []
        self._body: Json | None = None

    def feed(self, chunk: bytes) -> bytes:
        self._chunks.append(chunk)
        return b""

    def end(self) -> Round:
        raw = b"".join(self._chunks)
        try:
            body = load(raw)
            round_ = Round(error=raw) if body.get("error") else self.assemble(body)
        except MISSHAPEN:
            if self.watch.strict:
                self._chunks = [dump(FAILED_CHECK)]
            return Round(error=b"".join(self._chunks))
        self._body = None if round_.error else body
        return round_

    def hide(self, *, text: bool) -> bytes:
        if self._body and not text:
            self._earlier.append(self._body)
        return b""

    def finish(self, hidden: Collection[int], notice: str = "", *, text: bool = False) -> bytes:
        changed = self._earlier or hidden or notice or text
        if self._body is None:
            return b"".join(self._chunks)
        if not (changed or self.betrays(self._body)):
            # Where a key comes twice, the agent must get the value that was checked.
            return dump(self._body) if self.watch.strict else b"".join(self._chunks)
        return dump(self.merge(self._earlier, self._body, hidden, notice, text=text))


def error_in(body: bytes) -> Json:
    """The error object of a refusal, or one that quotes a body of any other form."""
    for data in (body, *map(data_of, body.split(b"\n\n"))):
        with suppress(*MISSHAPEN):
            return {**load(data)["error"]}
    return {"message": body.decode(errors="replace"), "type": "server_error"}


def without_calls(parts: list[Json], calls: Iterable[Json], hidden: Collection[int]) -> list[Json]:
    """The parts of a reply, less those of its calls that are at the hidden places."""
    gone = {id(call) for place, call in enumerate(calls) if place in hidden}
    return [part for part in parts if id(part) not in gone]
