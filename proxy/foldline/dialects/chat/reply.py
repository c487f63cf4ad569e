"""Chat replies, streamed and whole."""

from collections.abc import Collection, Iterable

from foldline.dialects.chat.message import round_of
from foldline.dialects.content import read_content
from foldline.dialects.reply import (
    Event,
    Part,
    Round,
    StreamedReply,
    Watch,
    WholeReply,
    error_in,
)
from foldline.dialects.sse import data_of, frame_of
from foldline.dialects.wire import Json, dump, load, rejoined
from foldline.history import Call

DONE = b"[DONE]"
# Some servers repeat these in every delta; all other strings arrive in pieces.
RESTATED = frozenset({"role", "id", "type", "format", "signature", "thought_signature"})
ENVELOPE = ("id", "object", "created", "model")


class ChatStream(StreamedReply):
    def __init__(self, watch: Watch, wants_usage: bool) -> None:
        super().__init__(watch)
        self._wants_usage = wants_usage
        self._envelope: Json = {}
        self._calls_sent = 0
        self._role = ""
        """Read, and not yet sent."""
        self._role_sent = False

    def begin(self) -> None:
        super().begin()
        self._deltas: list[Json] = []
        self._calls: list[list[Json]] = []
        self._names: list[str] = []
        self._places: dict[object, int] = {}
        self._indexes: dict[int, int] = {}
        self._finish_reason: str | None = None
        self._usage: Json | None = None
        self._done = False

    def read(self, frame: bytes) -> Iterable[Event]:
        data = data_of(frame)
        if data == DONE:
            self._done = True
            return [Event(Part.CLOSING, frame)]
        if not data:
            return [Event(Part.IDLE, frame)]
        chunk: Json = load(data) if data.startswith((b"{", b" ")) else {"error": data.decode()}
        if chunk.get("error") or chunk.get("object") == "error":
            return [Event(Part.ERROR, frame, chunk)]
        self._usage = chunk.get("usage") or self._usage
        if not chunk.get("choices"):
            return [Event(Part.CLOSING if chunk.get("usage") else Part.IDLE, frame, chunk)]
        choice = chunk["choices"][0]
        if choice.get("index") or len(chunk["choices"]) > 1:
            if self.watch.strict:
                raise ValueError("only the first choice is read")
            return [Event(Part.CONTENT, frame, chunk)]
        delta = choice.get("delta") or {}
        if delta.get("role") and not self._role_sent:
            self._role = delta["role"]
        if delta.get("tool_calls") or delta.get("function_call") or choice.get("finish_reason"):
            return self._read_apart(frame, chunk, choice, delta)
        return [self._read_content(frame, chunk, delta)]

    def _read_content(self, frame: bytes | None, chunk: Json, delta: Json) -> Event:
        self._deltas.append(delta)
        if content := delta.get("content"):
            text = content if isinstance(content, str) else read_content(content).text
            return Event(Part.CONTENT, frame, chunk, text, speaks=bool(text))
        if _says_something(delta):
            return Event(Part.CONTENT, frame, chunk)
        if self._finish_reason:  # gateways send the usage in one more empty delta
            return Event(Part.CLOSING, frame, chunk)
        return Event(Part.CONTENT if self.opened else Part.OPENING, frame, chunk)

    def _read_apart(self, frame: bytes, chunk: Json, choice: Json, delta: Json) -> list[Event]:
        """Some servers put text, several calls and the finish into one chunk."""
        said = {k: v for k, v in delta.items() if k not in ("tool_calls", "function_call")}
        deltas = [said] if _says_something(said) else []
        deltas += [{"tool_calls": [call]} for call in delta.get("tool_calls") or ()]
        if delta.get("function_call"):
            deltas.append({"function_call": delta["function_call"]})
        finish_reason = choice.get("finish_reason")
        alone = len(deltas) + bool(finish_reason) == 1
        events = []
        for piece in deltas:
            read = self._read_content if piece is said else self._read_call
            if alone:
                events.append(read(frame, chunk, piece))
            else:
                part = {**choice, "delta": piece, "finish_reason": None}
                events.append(read(None, {**chunk, "choices": [part], "usage": None}, piece))
                choice = choice | {"logprobs": None} if choice.get("logprobs") else choice
        if finish_reason:
            self._finish_reason = finish_reason
            last = chunk if alone else {**chunk, "choices": [{**choice, "delta": {}}]}
            events.append(Event(Part.CLOSING, frame if alone else None, last))
        return events

    def _read_call(self, frame: bytes | None, chunk: Json, delta: Json) -> Event:
        legacy = delta.get("function_call")
        piece = {"function": legacy} if legacy else delta["tool_calls"][0]
        called = piece.get("function") or piece.get("custom") or {}
        place = self._place_of(piece, called)
        self._calls[place].append(piece)
        if (name := called.get("name")) and name != self._names[place]:
            self._names[place] += name
        elif name:
            del called["name"]
            frame = None
        named = called.get("arguments") or called.get("input")
        return Event(
            Part.CALL, frame, chunk, call=place, name=self._names[place] if named else None
        )

    def _place_of(self, piece: Json, called: Json) -> int:
        place = self._places.get(piece.get("index"))
        if place is None or (called.get("name") and _starts_another(piece, self._calls[place])):
            place = self._places[piece.get("index")] = len(self._calls)
            self._calls.append([])
            self._names.append("")
        return place

    def write(self, event: Event) -> bytes:
        chunk = event.data
        if chunk is None or event.part is Part.ERROR:
            return event.frame or frame_of(dump(chunk))
        changed = False
        if not self._envelope and chunk.get("id"):
            self._envelope = {key: chunk[key] for key in ENVELOPE if key in chunk}
        elif self.follows or event.frame is None:
            chunk.update(self._envelope)
            changed = True
        if not chunk.get("choices"):
            if chunk.get("usage") and not self._wants_usage:
                return b""
        elif event.part is Part.CALL:
            changed |= self._renumber(event.call, chunk["choices"][0]["delta"])
        elif event.part is Part.CLOSING:
            changed |= _mend_finish(chunk["choices"][0], bool(self._calls_sent or not self._calls))
        if (self._role or self.follows) and chunk.get("choices"):
            changed |= self._name_role_once(chunk["choices"][0])
        return frame_of(dump(chunk)) if changed or not event.frame else event.frame

    def _name_role_once(self, choice: Json) -> bool:
        """The role may have come with a hidden call. Clients need it, and join it if repeated."""
        delta = choice.get("delta") or {}
        if not self._role:
            return bool(delta.pop("role", None))
        choice["delta"] = delta | {"role": self._role}
        self._role, self._role_sent = "", True
        return not delta.get("role")

    def _renumber(self, place: int, delta: Json) -> bool:
        if place not in self._indexes:
            self._indexes[place] = self._calls_sent
            self._calls_sent += 1
        index = self._indexes[place]
        if not delta.get("tool_calls") or delta["tool_calls"][0].get("index") == index:
            return False
        delta["tool_calls"] = [{**delta["tool_calls"][0], "index": index}]
        return True

    def assemble(self) -> Round:
        message = _merged(self._deltas)
        message["tool_calls"] = [_merged(pieces) for pieces in self._calls]
        for call in message["tool_calls"]:
            call.pop("index", None)
            call.setdefault("type", "function")
        round_ = round_of(message, self._finish_reason, self._usage)
        round_.finished = self._done or self._finish_reason is not None
        return round_

    def saying(self, text: str) -> Iterable[Event]:
        choice = {"index": 0, "delta": {"content": text}, "finish_reason": None}
        return [Event(Part.CONTENT, None, {**self._envelope, "choices": [choice]})]

    def idling(self) -> Iterable[Event]:
        return self.saying("")

    def broken_off(self, error: bytes) -> bytes:
        return frame_of(dump({"error": error_in(error)})) + b"\n\n"


class ChatBody(WholeReply):
    def assemble(self, body: Json) -> Round:
        choice, *others = body["choices"]
        if others and self.watch.strict:
            raise ValueError("only the first choice is read")
        return round_of(choice["message"], choice.get("finish_reason"), body.get("usage"))

    def merge(
        self, earlier: list[Json], last: Json, hidden: Collection[int], notice: str, *, text: bool
    ) -> Json:
        choice = last["choices"][0]
        message = choice["message"]
        speakers = [body["choices"][0]["message"] for body in earlier] + [message] * (not text)
        said = "".join(read_content(speaker.get("content")).text for speaker in speakers)
        message["content"] = said + notice or None
        calls = message.pop("tool_calls", None) or ()
        if kept := [call for place, call in enumerate(calls) if place not in hidden]:
            message["tool_calls"] = kept
        if hidden:
            message.pop("function_call", None)
            _mend_finish(choice, bool(kept))
        return last


def _says_something(delta: Json) -> bool:
    return any(value for key, value in delta.items() if key != "role")


def _starts_another(piece: Json, pieces: list[Json]) -> bool:
    """Some servers give every call the same `index`; some give none, and repeat the id."""
    if piece.get("id") and piece["id"] != pieces[0].get("id"):
        return True
    if "index" in piece or not _arguments(piece).startswith("{"):
        return False
    written = "".join(map(_arguments, pieces))
    return bool(written) and Call("", "", written).parsed is not None


def _arguments(piece: Json) -> str:
    return str((piece.get("function") or {}).get("arguments") or "")


def _mend_finish(choice: Json, stands: bool) -> bool:
    """A reply whose calls were all kept from the agent must not claim to end in calls."""
    if stands or choice.get("finish_reason") not in ("tool_calls", "function_call"):
        return False
    choice["finish_reason"] = "stop"
    return True


def _merged(deltas: list[Json]) -> Json:
    """Join deltas field by field, so that signatures and fields unknown here survive."""
    pieces: dict[str, list[object]] = {}
    for delta in deltas:
        for key, value in delta.items():
            if value is not None:
                pieces.setdefault(key, []).append(value)
    return {key: _joined(key, values) for key, values in pieces.items()}


def _joined(key: str, values: list[object]) -> object:
    last = values[-1]
    if isinstance(last, dict):
        return _merged([value for value in values if isinstance(value, dict)])
    if isinstance(last, list):
        parts: dict[object, list[Json]] = {}
        members = [member for value in values if isinstance(value, list) for member in value]
        if not all(isinstance(member, dict) and "index" in member for member in members):
            return members
        for member in members:
            parts.setdefault((member["index"], member.get("type")), []).append(member)
        return [_merged(part) for part in parts.values()]
    if isinstance(last, str) and key not in RESTATED:
        return rejoined([value for value in values if isinstance(value, str)])
    return next(filter(None, values), last)
