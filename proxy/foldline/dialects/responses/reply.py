"""Responses replies, streamed and whole."""

import secrets
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass

from msgspec import Raw

from foldline.dialects.content import read_content
from foldline.dialects.reply import (
    FAILED_CHECK,
    Event,
    Link,
    Part,
    Round,
    StreamedReply,
    Watch,
    WholeReply,
    error_in,
    without_calls,
)
from foldline.dialects.responses.item import answered_by, call_of, kind_of, unlinked, write_item
from foldline.dialects.sse import data_of, frame_of
from foldline.dialects.wire import Json, dump, load
from foldline.history import Call, Item, Role, Usage

OWN_TOOLS = "foldline_"
NOT_RUN = "[foldline: this call was not run.]"
ADDED, DONE = "response.output_item.added", "response.output_item.done"
LIFECYCLE = {
    "response.created": Part.OPENING,
    "response.queued": Part.OPENING,
    "response.in_progress": Part.OPENING,
    "response.completed": Part.CLOSING,
    "response.incomplete": Part.CLOSING,
    "response.failed": Part.ERROR,
}


@dataclass(slots=True, eq=False)
class Slot:
    """An output item as it arrives."""

    item: Json
    place: int
    """In its round's output."""
    call: Call | None
    done: bool = False
    index: int | None = None
    """In the agent's output, once it has been sent."""


@dataclass(slots=True)
class SlotEvent(Event):
    slot: Slot | None = None


class ResponsesStream(StreamedReply):
    def __init__(self, watch: Watch, tools: Collection[str], *, stored: bool) -> None:
        super().__init__(watch)
        self._tools, self._stored = tools, stored
        self._response: Json = {}
        """As the agent first had it."""
        self._sent: list[Slot] = []
        self._sequence: int | None = None

    def begin(self) -> None:
        super().begin()
        self._slots: list[Slot] = []
        self._known_as: dict[object, Slot] = {}
        self._final: Json | None = None

    def read(self, frame: bytes) -> Iterable[Event]:
        data = data_of(frame)
        if not data or data == b"[DONE]":
            return [Event(Part.CLOSING if data else Part.IDLE, frame)]
        event = load(data)
        kind = event.get("type")
        if kind in LIFECYCLE:
            return self._read_lifecycle(LIFECYCLE[kind], frame, event)
        if kind == "error" or event.get("error"):
            return [Event(Part.ERROR, frame, event)]
        if kind in (ADDED, DONE) and event.get("item"):
            return [self._read_item(frame, event)]
        slot = self._slot_of(event, event.get("item_id"))
        if slot is None:
            return [Event(Part.CONTENT if "delta" in event else Part.IDLE, frame, event)]
        text = event["delta"] if kind == "response.output_text.delta" else ""
        return [_of_slot(slot, frame, event, text)]

    def _slot_of(self, event: Json, name: object) -> Slot | None:
        """Some servers leave out `output_index`, and name an item by its id or its call's."""
        return self._known_as.get(event.get("output_index", name))

    def _read_item(self, frame: bytes, event: Json) -> Event:
        item, done = event["item"], event["type"] == DONE
        slot = self._slot_of(event, item.get("call_id") or item.get("id")) if done else None
        if slot is None or slot.done:
            slot = Slot(item, len(self._slots), call_of(item))
            self._slots.append(slot)
            names = (event.get("output_index"), item.get("id"), item.get("call_id"))
            self._known_as |= {name: slot for name in names if name is not None}
        slot.item, slot.done = item, done
        slot.call = slot.call and call_of(item)
        return _of_slot(slot, frame, event)

    def _read_lifecycle(self, part: Part, frame: bytes, event: Json) -> list[Event]:
        response = {**event["response"]}
        if part is Part.OPENING:
            return [Event(Part.IDLE if self._slots else part, frame, event)]
        self._final = response
        output = response.get("output") or []
        if len(output) == len(self._slots):
            for slot, item in zip(self._slots, output, strict=True):
                slot.item = slot.item if slot.done else item
        events: list[Event] = []
        for item in self._not_streamed(output):
            self._slots.append(slot := Slot(item, len(self._slots), call_of(item), done=True))
            events += _streamed(slot)
        return [*events, Event(part, frame, event)]

    def _not_streamed(self, output: list[Json]) -> list[Json]:
        """Some gateways give the calls, or the whole output, only in the final event."""
        if not self._slots:
            return output
        streamed = {slot.call.id for slot in self._slots if slot.call}
        unseen = [item for item in output if (call := call_of(item)) and call.id not in streamed]
        return unseen if len(output) > len(self._slots) else []

    def write(self, event: Event) -> bytes:
        data = event.data
        if data is None:
            return event.frame or b""
        if data is FAILED_CHECK:
            return self.broken_off(dump(data)).rstrip()
        changes: Json = {}
        if isinstance(event, SlotEvent) and (slot := event.slot):
            if slot.index is None:
                slot.index = len(self._sent)
                self._sent.append(slot)
            if data.get("output_index", slot.index) != slot.index:
                changes["output_index"] = slot.index
        elif data.get("type") in LIFECYCLE:
            response = self._as_one_response(data["response"], event.part)
            if response != data["response"]:
                changes["response"] = response
        number = data.get("sequence_number")
        if self._sequence is None:
            self._sequence = max(number, 0) if isinstance(number, int) else 0
        else:
            self._sequence += 1
        if number is not None and number != self._sequence:
            changes["sequence_number"] = self._sequence
        if event.frame and not changes:
            return event.frame
        return frame_of(dump(data | changes), data.get("type", ""))

    def _as_one_response(self, response: Json, part: Part) -> Json:
        response = without_own_tools(response, self._tools)
        self._response = self._response or response
        response = response | {
            k: self._response[k] for k in ("id", "created_at") if k in self._response
        }
        if part is Part.OPENING or self._sent == self._slots:
            return response
        return response | {"output": [] if part is Part.IDLE else [s.item for s in self._sent]}

    def assemble(self) -> Round:
        round_ = round_of([slot.item for slot in self._slots], self._final or {}, self._stored)
        round_.finished = self._final is not None
        return round_

    def finish(self, hidden: Collection[int], notice: str = "", *, text: bool = False) -> bytes:
        # Events carry their item's place: which calls are left open shows only at the end.
        places = open_calls([slot.item for slot in self._slots]) if hidden else []
        return super().finish({places[call] for call in hidden}, notice, text=text)

    def link(self, hidden: Collection[int]) -> Link | None:
        if not (self._stored and self._final):
            return None
        last = self._final | {"output": [slot.item for slot in self._slots]}
        return _link(self._response or last, last, hidden)

    def saying(self, text: str) -> Iterable[Event]:
        return _streamed(Slot(_message(text), -1, None))

    def idling(self) -> Iterator[Event]:
        # A generator, so that this is read after the opening events have been written.
        response = self._response | {"status": "in_progress"}
        yield Event(Part.IDLE, None, _event("response.in_progress", response=response))

    def broken_off(self, error: bytes) -> bytes:
        return b"".join(self.write(e) + b"\n\n" for e in _failure(self._response, error))


class ResponsesBody(WholeReply):
    def __init__(self, watch: Watch, tools: Collection[str], *, stored: bool) -> None:
        super().__init__(watch)
        self._tools, self._stored = tools, stored

    def assemble(self, body: Json) -> Round:
        return round_of(body["output"], body, self._stored)

    def link(self, hidden: Collection[int]) -> Link | None:
        return _link(self._body, self._body, hidden) if self._stored and self._body else None

    def betrays(self, body: Json) -> bool:
        return without_own_tools(body, self._tools) is not body

    def merge(
        self, earlier: list[Json], last: Json, hidden: Collection[int], notice: str, *, text: bool
    ) -> Json:
        """It has the last round's id, under which the endpoint holds all of the rounds."""
        output = [item for body in earlier for item in _without(body["output"], None)]
        kept = _without(last.get("output") or [], hidden)
        output += [item for item in kept if not (text and kind_of(item) == "message")]
        output += [_message(notice)] if notice else ()
        if "output_text" in last:
            last["output_text"] = _text_of(output)
        return without_own_tools(last, self._tools) | {"output": output}


def round_of(output: list[Json], response: Json, stored: bool) -> Round:
    # Reasoning that is neither stored nor included is refused by its id when it comes back.
    gone = not stored and any(
        kind_of(item) == "reasoning" and not (item.get("encrypted_content") or item.get("content"))
        for item in output
    )
    usage = response.get("usage")
    return Round(
        elements=[*filter(None, map(unlinked if gone else dump, output))],
        text=_text_of(output),
        calls=[*filter(None, (call_of(output[place]) for place in open_calls(output)))],
        usage=_usage(usage) if usage else None,
    )


def open_calls(output: list[Json]) -> list[int]:
    """The places of the calls that the endpoint has not answered itself."""
    answered = set(map(answered_by, output))
    calls = enumerate(map(call_of, output))
    return [place for place, call in calls if call and call.id not in answered]


def without_own_tools(response: Json, agents: Collection[str]) -> Json:
    """A response repeats the catalogue that it was asked with."""

    def is_own(tool: object) -> bool:
        name = str(tool.get("name")) if isinstance(tool, dict) else ""
        return name.startswith(OWN_TOOLS) and name not in agents

    tools = response.get("tools")
    if not isinstance(tools, list) or not any(map(is_own, tools)):
        return response
    return response | {"tools": [tool for tool in tools if not is_own(tool)]}


def _link(given: Json, last: Json, hidden: Collection[int]) -> Link | None:
    """The last round's id holds all the rounds, and also the calls that the agent did not get."""
    if given.get("id") == last.get("id") and not hidden:
        return None
    places = open_calls(last["output"])
    unanswered = [last["output"][places[call]] for call in sorted(hidden)]
    outputs = [
        Raw(write_item(Item(Role.RESULT, NOT_RUN, call_id=call.get("call_id", "")), call["type"]))
        for call in unanswered
    ]
    return Link(
        str(given.get("id")), dump({"previous_response_id": last.get("id"), "input": outputs})
    )


def failed_stream(model: str, error: bytes) -> bytes:
    """A whole stream that fails with this error body."""
    response = {
        "id": f"resp_{secrets.token_hex(24)}",
        "object": "response",
        "model": model,
        "status": "in_progress",
        "output": [],
    }
    stream = ResponsesStream(Watch(bool), (), stored=False)
    stream.begin()
    created = Event(Part.OPENING, None, _event("response.created", response=response))
    return stream.write(created) + b"\n\n" + stream.broken_off(error)


def _failure(response: Json, error: bytes) -> list[Event]:
    """The SDKs raise on the first event, and Codex reads the second."""
    cause = error_in(error)
    said = {"code": cause.get("code") or "server_error", "message": cause.get("message", "")}
    failed = response | {"status": "failed", "error": said}
    return [
        Event(Part.ERROR, None, _event("error", **said, param=cause.get("param"), error=cause)),
        Event(Part.ERROR, None, _event("response.failed", response=failed)),
    ]


def _without(output: list[Json], hidden: Collection[int] | None) -> list[Json]:
    calls = [output[place] for place in open_calls(output)]
    return without_calls(output, calls, range(len(calls)) if hidden is None else hidden)


def _of_slot(slot: Slot, frame: bytes | None, event: Json, text: str = "") -> Event:
    if slot.call:
        name = slot.call.name or None
        return SlotEvent(Part.CALL, frame, event, call=slot.place, name=name, slot=slot)
    speaks = slot.item.get("type") == "message"
    return SlotEvent(Part.CONTENT, frame, event, text, speaks=speaks, slot=slot)


def _event(kind: str, **fields: object) -> Json:
    return {"type": kind, "sequence_number": -1, **fields}


def _streamed(slot: Slot) -> list[Event]:
    """The events that would have streamed a whole item."""
    item = slot.item
    parts = item["content"] if kind_of(item) == "message" else ()
    events = [_event(ADDED, item=item | {"content": []} if parts else item)]
    for index, part in enumerate(parts):
        place, text = {"item_id": item.get("id"), "content_index": index}, part.get("text")
        empty = part | {"text": ""} if text else part
        events.append(_event("response.content_part.added", part=empty, **place))
        if text:
            events.append(_event("response.output_text.delta", delta=text, logprobs=[], **place))
            events.append(_event("response.output_text.done", text=text, logprobs=[], **place))
        events.append(_event("response.content_part.done", part=part, **place))
    events.append(_event(DONE, item=item))
    return [_of_slot(slot, None, e | {"output_index": -1}, e.get("delta", "")) for e in events]


def _message(text: str) -> Json:
    return {
        "id": f"msg_{secrets.token_hex(24)}",
        "type": "message",
        "status": "completed",
        "role": "assistant",
        "content": [{"type": "output_text", "text": text, "annotations": []}],
    }


def _text_of(output: list[Json]) -> str:
    said = (item for item in output if item.get("role") == "assistant")
    return "".join([read_content(item.get("content"), "").text for item in said])


def _usage(usage: Json) -> Usage:
    details = usage.get("input_tokens_details") or {}
    return Usage(
        prompt=int(usage.get("input_tokens") or 0),
        cached=int(details.get("cached_tokens") or 0),
        cache_written=int(details.get("cache_write_tokens") or 0),
        output=int(usage.get("output_tokens") or 0),
    )
