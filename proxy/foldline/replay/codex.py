"""Codex's session logs: Responses items in order, among events and changes to the history."""

from collections.abc import Sequence
from typing import Any

from foldline.dialects.wire import Json
from foldline.history import Role
from foldline.replay.files import Record, reading
from foldline.replay.forms import RESPONSES
from foldline.replay.recording import (
    Conversation,
    History,
    Message,
    Recording,
    message_of,
    restore_unlogged,
)

# Items that Codex keeps for itself.
NEVER_SENT = ("ghost_snapshot", "other")


def is_line(value: Json) -> bool:
    return {"type", "payload"} <= value.keys() or "record_type" in value


def read_codex(records: Sequence[Record]) -> Recording:
    log = Log()
    for place, line in records:
        with reading(place, "a Codex entry"):
            log.add(line, place)
    if exchanges := log.conversation.exchanges:
        restore_unlogged(exchanges, "instructions")
    return Recording("codex", exchanges, log.window)


class Log:
    def __init__(self) -> None:
        self.conversation = Conversation(RESPONSES, {"store": False})
        self.window: int | None = None
        self._before_orders: list[History] = []
        self._ordering = False

    def add(self, line: Json, place: str) -> None:
        conversation = self.conversation
        payload: Any = line.get("payload")
        match line.get("type"), payload:
            case "response_item", _:
                self._item(payload, place)
            case "session_meta", {"base_instructions": {"text": str(text)}}:
                conversation.fields["instructions"] = text
            case "turn_context", {"model": str(model)}:
                conversation.model = model
            case "compacted", _:
                conversation.go_on_from(History.of(self._compacted(payload, place)))
            case "event_msg", {"type": "token_count", "info": dict(info)}:
                self._count(info)
            case "event_msg", {"type": "thread_rolled_back", "num_turns": int(turns)}:
                for _ in range(min(turns, len(self._before_orders))):
                    conversation.go_on_from(self._before_orders.pop())
            case str(), None:  # the first logs held their items bare
                self._item(line, place)

    def _item(self, item: Json, place: str) -> None:
        if item.get("type") in NEVER_SENT:
            return
        message = message_of(RESPONSES, item, place)
        if message.items[0].text == self.conversation.fields.get("instructions"):
            del self.conversation.fields["instructions"]  # some models get them as a message
        ordering = message.items[0].role is Role.USER
        # A rollback counts the user's turns, and Codex sends context of its own just before one.
        if ordering and self._ordering and self._before_orders:
            self._before_orders.pop()
        if ordering:
            self._before_orders.append(self.conversation.history)
        self._ordering = ordering
        self.conversation.add(message)

    def _compacted(self, payload: Json, place: str) -> list[Message]:
        if (items := payload.get("replacement_history")) is not None:
            return [message_of(RESPONSES, i, place) for i in items if i["type"] not in NEVER_SENT]
        orders = [m for m in self.conversation.history.messages if m.items[0].role is Role.USER]
        summary = {"role": "user", "content": payload["message"]}
        return [*orders, message_of(RESPONSES, summary, place)]

    def _count(self, info: Json) -> None:
        self.window = max(int(info.get("model_context_window") or 0), 0) or self.window
        for last in self.conversation.exchanges[-1:]:
            used = info.get("last_token_usage") or {}
            last.reported = last.reported or int(used.get("input_tokens") or 0)
