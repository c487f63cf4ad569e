"""Messages requests: read, and rendered again."""

from collections.abc import Sequence

from foldline.dialects.base import (
    CACHE_SECONDS,
    Dialect,
    HeldElsewhere,
    Outgoing,
    ReadAll,
    Refusal,
    Rendered,
    Request,
)
from foldline.dialects.content import definition, read_content
from foldline.dialects.element import mark_entangled
from foldline.dialects.messages.marks import last_mark, with_marks
from foldline.dialects.messages.message import (
    Blocks,
    as_blocks,
    messages_of,
    read_message,
    write_message,
)
from foldline.dialects.messages.reply import MessagesBody, MessagesStream, error_body
from foldline.dialects.messages.thinking import concession_for, valid_thinking
from foldline.dialects.reply import Reply, Watch
from foldline.dialects.wire import Json, array, dump, join, load, whole
from foldline.history import Item, Role, Tool

ERROR_TYPES = {
    401: "authentication_error",
    403: "permission_error",
    404: "not_found_error",
    413: "request_too_large",
    429: "rate_limit_error",
    504: "timeout_error",
}
LEAST_THINKING_BUDGET = 1024


class Messages(Dialect):
    name = "messages"
    route = "/messages"
    counting_route = "/messages/count_tokens"
    read = staticmethod(read_message)
    write = staticmethod(write_message)

    def parse(self, fields: Json, read_all: ReadAll, earlier: Sequence[Item] = ()) -> Request:
        if fields.get("thread"):
            raise HeldElsewhere
        system = fields.get("system") or []
        history = read_all(fields["messages"], read_message)
        mark_entangled(history, earlier)
        tools = read_all(fields.get("tools") or (), _read_tool)
        choice = (whole(fields.get("tool_choice")) or {}).get("type", "auto")
        output = whole(fields.get("output_config")) or {}
        forces_json = bool(output.get("format") or fields.get("output_format"))
        mark = last_mark(history, fields)
        return Request(
            fields,
            model=str(fields.get("model", "")),
            instructions=read_all(
                [dump(system)] if isinstance(system, str) else system, _read_system
            ),
            history=history,
            tools=tools,
            stream=bool(fields.get("stream")),
            reply_tokens=int(fields.get("max_tokens") or 0),
            can_recall=(choice in ("auto", "any") if tools else not forces_json)
            and not (_is_prefilled(history) or fields.get("compaction")),
            cache_seconds=CACHE_SECONDS.get(mark.get("ttl", "5m")) if mark else None,
        )

    def render(self, request: Request, outgoing: Outgoing) -> Rendered:
        items = _with_system_in_place(outgoing.items, outgoing.voided)
        items, thinking, headers = valid_thinking(request, outgoing, with_marks(request, items))
        fields = request.fields | {"messages": array(messages_of(items))}
        if thinking:
            fields["thinking"] = thinking
        if outgoing.tools:
            fields["tools"] = [*(fields.get("tools") or ()), *map(_definition, outgoing.tools)]
        if outgoing.reply_tokens and "max_tokens" in fields:
            fields |= _allowance(outgoing.reply_tokens, whole(fields.get("thinking")) or {})
        return Rendered(join(fields), headers)

    def reply(self, request: Request, watch: Watch, *, streamed: bool) -> Reply:
        return MessagesStream(watch) if streamed else MessagesBody(watch)

    def error(self, status: int, message: str, code: str) -> Refusal:
        kind = ERROR_TYPES.get(status, "invalid_request_error" if status < 500 else "api_error")
        return Refusal(status, dump(error_body(kind, message)))

    def overflow(self, request: Request | None, window: int, tokens: int, advice: str) -> Refusal:
        message = f"prompt is too long: {tokens} tokens > {window} maximum. {advice}"
        return self.error(400, message, "context_length_exceeded")

    def concession(self, request: Request, refusal: Refusal) -> str | None:
        return concession_for(refusal.body)


def _read_system(wire: bytes) -> tuple[Item]:
    value = load(wire)
    content = read_content([value] if isinstance(value, dict) else as_blocks(value))
    return (Item(Role.SYSTEM, content.text, hidden_tokens=content.media_tokens),)


def _read_tool(wire: bytes) -> tuple[Item]:
    tool = load(wire)
    return (definition(wire, str(tool.get("name") or tool.get("type", "")), tool),)


def _definition(tool: Tool) -> Json:
    return {"name": tool.name, "description": tool.description, "input_schema": tool.parameters}


def _is_prefilled(history: Sequence[Item]) -> bool:
    """A turn that paused for a server tool also ends with the assistant, but not in bare text."""
    return bool(history) and history[-1].role is Role.ASSISTANT and not history[-1].reasoning


def _with_system_in_place(items: Sequence[Item], folded: int) -> Sequence[Item]:
    """A system message stands right before a reply. If that is folded, it moves to the next."""
    placed: list[Item] = []
    waiting: list[Item] = []
    for item in items[:folded]:
        speaker = item.speaker if isinstance(item, Blocks) else "user"
        if speaker == "system":
            waiting.append(item)
            continue
        if waiting and speaker == "assistant":
            placed += waiting
            waiting = []
        placed.append(item)
    return [*placed, *waiting, *items[folded:]] if folded else items


def _allowance(tokens: int, thinking: Json) -> Json:
    """A thinking budget must stay below `max_tokens`."""
    if thinking.get("budget_tokens", 0) < tokens:
        return {"max_tokens": tokens}
    budget = max(LEAST_THINKING_BUDGET, tokens // 2)
    return {"max_tokens": max(tokens, budget + 1), "thinking": thinking | {"budget_tokens": budget}}
