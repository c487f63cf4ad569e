"""Messages replies, streamed and whole."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, field, replace

from foldline.dialects.content import is_text
from foldline.dialects.messages.message import as_blocks, calls_of, text_of
from foldline.dialects.reply import (
    MISSHAPEN,
    Event,
    Part,
    Round,
    StreamedReply,
    Watch,
    WholeReply,
    error_in,
    without_calls,
)
from foldline.dialects.sse import data_of, frame_of
from foldline.dialects.wire import Json, dump, load, rejoined
from foldline.history import Usage

PROMPT_COUNTS = ("input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens")
# The deltas whose pieces are joined, with the field that holds a piece. Others replace or append.
JOINED = {"text_delta": "text", "thinking_delta": "thinking", "input_json_delta": "partial_json"}


@dataclass(slots=True)
class Block:
    """A content block as it arrives."""

    fields: Json
    call: int = -1
    name: str = ""
    pieces: list[str] = field(default_factory=list)
    incomplete: bool = False

    def add(self, delta: Json) -> str:
        """Take a delta, and return the visible text in it."""
        kind = delta["type"]
        if kind in JOINED:
            self.pieces.append(delta[JOINED[kind]])
            return self.pieces[-1] if kind == "text_delta" else ""
        if kind == "citations_delta":
            self.fields["citations"] = [*(self.fields.get("citations") or ()), delta["citation"]]
        else:
            self.fields |= {key: value for key, value in delta.items() if key != "type"}
        return ""

    def whole(self) -> Json:
        kind, joined = self.fields["type"], rejoined(self.pieces)
        if kind in ("text", "thinking"):
            return self.fields | {kind: (self.fields.get(kind) or "") + joined}
        try:
            return self.fields | {"input": {**load(joined.encode(errors="surrogatepass"))}}
        except MISSHAPEN:  # there were no pieces, or the output limit cut them off
            return self.fields


class MessagesStream(StreamedReply):
    def __init__(self, watch: Watch) -> None:
        super().__init__(watch)
        self._blocks_sent = 0
        self._calls_sent = False
        self._indexes: dict[int, int] = {}

    def begin(self) -> None:
        super().begin()
        self._blocks: list[Block] = []
        self._at: dict[int, Block] = {}
        self._calls = 0
        self._usage: Json = {}
        self._stop_reason: str | None = None
        self._stopped = False

    def read(self, frame: bytes) -> Iterable[Event]:
        data = data_of(frame)
        if not data or data == b"[DONE]":
            return [Event(Part.CLOSING if self._stopped else Part.IDLE, frame)]
        event = load(data)
        match event.get("type"):
            case "content_block_delta":
                block = self._at[event["index"]]
                return [_of_block(block, frame, event, block.add(event["delta"]))]
            case "content_block_start":
                return [self._start_block(frame, event)]
            case "content_block_stop":
                block = self._at[event["index"]]
                block.incomplete = bool(event.get("incomplete"))
                return [_of_block(block, frame, event)]
            case "message_start":
                self._usage = dict(event["message"].get("usage") or {})
                return [Event(Part.OPENING, frame, event)]
            case "message_delta":
                usage = event.get("usage") or {}
                self._usage |= {key: count for key, count in usage.items() if count is not None}
                self._stop_reason = event["delta"].get("stop_reason") or self._stop_reason
                return [Event(Part.CLOSING, frame, event)]
            case "message_stop":
                self._stopped = True
                return [Event(Part.CLOSING, frame, event)]
        return [Event(Part.ERROR if event.get("error") else Part.IDLE, frame, event)]

    def _start_block(self, frame: bytes, event: Json) -> Event:
        block = self._at[event["index"]] = Block(dict(event["content_block"]))
        if block.fields["type"] == "tool_use":
            block.name = str(block.fields["name"])
            block.call = self._calls
            self._calls += 1
        self._blocks.append(block)
        return _of_block(block, frame, event, block.fields.get("text") or "")

    def write(self, event: Event) -> bytes:
        data, frame = event.data, event.frame
        if event.part is Part.CONTENT or event.part is Part.CALL:
            self._calls_sent |= event.part is Part.CALL
            index = self._index_of(data)
            if index != data["index"]:
                data, frame = data | {"index": index}, None
        elif event.part is Part.CLOSING and data and data["type"] == "message_delta":
            data = self._last_delta(data)
            frame = frame if data == event.data else None
        return frame or frame_of(dump(data), data["type"])

    def _index_of(self, event: Json) -> int:
        if event["type"] == "content_block_start":
            self._indexes[event["index"]] = self._blocks_sent
            self._blocks_sent += 1
        elif event.get("incomplete"):  # clients remove such a block, and the next takes its index
            self._blocks_sent -= 1
        return self._indexes[event["index"]]

    def _last_delta(self, event: Json) -> Json:
        if self._calls and not self._calls_sent:
            event = event | {"delta": _without_tool_use(event["delta"])}
        if self.follows:  # the counts that the agent has are an earlier round's
            event = event | {"usage": dict.fromkeys(PROMPT_COUNTS, 0) | self._usage}
        return event

    def assemble(self) -> Round:
        blocks = [block for block in self._blocks if block.call >= 0 or not block.incomplete]
        round_ = round_of([block.whole() for block in blocks], self._stop_reason, self._usage)
        for block in blocks:
            if block.call >= 0 and (written := rejoined(block.pieces)):
                round_.calls[block.call] = replace(round_.calls[block.call], arguments=written)
        round_.finished = self._stopped or self._stop_reason is not None
        return round_

    def saying(self, text: str) -> Iterable[Event]:
        events = (
            {"type": "content_block_start", "content_block": {"type": "text", "text": ""}},
            {"type": "content_block_delta", "delta": {"type": "text_delta", "text": text}},
            {"type": "content_block_stop"},
        )
        return [Event(Part.CONTENT, None, {**event, "index": -1}) for event in events]

    def idling(self) -> Iterable[Event]:
        return [Event(Part.IDLE, None, {"type": "ping"})]

    def broken_off(self, error: bytes) -> bytes:
        cause = error_in(error)
        kind = cause.get("type", "server_error")
        body = error_body("api_error" if kind == "server_error" else kind, cause.get("message", ""))
        return frame_of(dump(body), "error") + b"\n\n"


class MessagesBody(WholeReply):
    def assemble(self, body: Json) -> Round:
        return round_of(body["content"], body.get("stop_reason"), body.get("usage"))

    def merge(
        self, earlier: list[Json], last: Json, hidden: Collection[int], notice: str, *, text: bool
    ) -> Json:
        said = [block for body in earlier for block in body["content"] if not _is_call(block)]
        kept = without_calls(last["content"], filter(_is_call, last["content"]), hidden)
        said += [block for block in kept if not (text and is_text(block))]
        last["content"] = said + as_blocks(notice or None)
        return last if any(map(_is_call, kept)) else _without_tool_use(last)


def round_of(blocks: list[Json], stop_reason: str | None, usage: Json | None) -> Round:
    # The endpoint writes blank text blocks, and refuses them in a history.
    kept = [block for block in blocks if not is_text(block) or block["text"].strip()]
    return Round(
        elements=[dump({"role": "assistant", "content": kept})] if kept else [],
        text=text_of(blocks),
        calls=calls_of(blocks),
        usage=_usage(usage) if usage else None,
        out_of_room=stop_reason == "model_context_window_exceeded" and not kept,
    )


def error_body(kind: str, message: str) -> Json:
    return {"type": "error", "error": {"type": kind, "message": message}}


def _usage(usage: Json) -> Usage:
    """Server tools make several model calls, of which the last shows the prompt's size."""
    calls = [each for each in usage.get("iterations") or () if each.get("type") == "message"]
    fresh, cached, written = (int([usage, *calls][-1].get(key) or 0) for key in PROMPT_COUNTS)
    return Usage(fresh + cached + written, cached, written, int(usage.get("output_tokens") or 0))


def _of_block(block: Block, frame: bytes, event: Json, text: str = "") -> Event:
    if block.call >= 0:
        return Event(Part.CALL, frame, event, call=block.call, name=block.name)
    return Event(Part.CONTENT, frame, event, text, speaks=block.fields["type"] == "text")


def _is_call(block: Json) -> bool:
    return bool(block["type"] == "tool_use")


def _without_tool_use(ending: Json) -> Json:
    """A reply whose calls were all kept from the agent must not claim to end in calls."""
    return (
        ending | {"stop_reason": "end_turn"} if ending.get("stop_reason") == "tool_use" else ending
    )
