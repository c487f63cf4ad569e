"""Chat requests: read, and rendered again."""

from collections.abc import Sequence

from foldline.dialects.base import (
    Dialect,
    Outgoing,
    ReadAll,
    Refusal,
    Rendered,
    Request,
    cache_seconds,
    leading_instructions,
)
from foldline.dialects.chat.message import read_message
from foldline.dialects.chat.reply import ChatBody, ChatStream
from foldline.dialects.content import definition, reworded
from foldline.dialects.element import Element
from foldline.dialects.reply import Reply, Watch
from foldline.dialects.wire import Json, array, dump, join, load, whole
from foldline.history import Item, Role, Tool

MOST_TOOLS = 128
REPLY_LIMITS = ("max_completion_tokens", "max_tokens")
NO_USAGE = "no_usage"


class Chat(Dialect):
    name = "chat"
    route = "/chat/completions"
    read = staticmethod(read_message)

    def parse(self, fields: Json, read_all: ReadAll, earlier: Sequence[Item] = ()) -> Request:
        instructions, history = leading_instructions(read_all(fields["messages"], read_message))
        tools = read_all(fields.get("tools") or fields.get("functions") or (), _read_tool)
        choice = whole(fields.get("tool_choice"))
        forces_json = (whole(fields.get("response_format")) or {}).get("type", "text") != "text"
        return Request(
            fields,
            model=str(fields.get("model", "")),
            instructions=instructions,
            history=history,
            tools=tools,
            stream=bool(fields.get("stream")),
            reply_tokens=next((int(fields[key]) for key in REPLY_LIMITS if fields.get(key)), 0),
            can_recall=choice in (None, "auto", "required") if tools else not forces_json,
            choices=fields.get("n") or 1,
            untouchable=(fields.get("n") or 1) > 1
            or bool(fields.get("functions"))
            or bool(fields.get("audio"))
            or len(tools) >= MOST_TOOLS - 1,
            cache_seconds=cache_seconds(fields),
        )

    def write(self, item: Item) -> bytes:
        source = load(item.source.wire) if item.source and item.source.wire else {}
        if isinstance(item, Element):
            return dump(source | {"content": reworded(source.get("content"), item)})
        role = "tool" if item.role is Role.RESULT else "user"
        # Most endpoints refuse media in a tool message: it goes back only in the role that had it.
        content = reworded(source["content"], item) if source.get("role") == role else item.text
        answers = {"tool_call_id": item.call_id} if role == "tool" else {}
        return dump({"role": role, **answers, "content": content})

    def render(self, request: Request, outgoing: Outgoing) -> Rendered:
        items = (*request.instructions, *outgoing.items)
        fields = dict(request.fields)
        fields["messages"] = array([item.wire or self.wire_of(item) for item in items])
        if outgoing.tools:
            fields["tools"] = [*fields["tools"], *map(_definition, outgoing.tools)]
        if request.stream and not _wants_usage(request) and NO_USAGE not in outgoing.concessions:
            fields["stream_options"] = (fields.get("stream_options") or {}) | {
                "include_usage": True
            }
        if outgoing.reply_tokens:
            fields |= {key: outgoing.reply_tokens for key in REPLY_LIMITS if fields.get(key)}
        return Rendered(join(fields))

    def reply(self, request: Request, watch: Watch, *, streamed: bool) -> Reply:
        return ChatStream(watch, _wants_usage(request)) if streamed else ChatBody(watch)

    def overflow(self, request: Request | None, window: int, tokens: int, advice: str) -> Refusal:
        message = (
            f"This model's maximum context length is {window} tokens. "
            f"However, your messages resulted in {tokens} tokens. {advice}"
        )
        return self.error(400, message, "context_length_exceeded")

    def concession(self, request: Request, refusal: Refusal) -> str | None:
        asked_here = request.stream and not _wants_usage(request)
        return NO_USAGE if asked_here and b"stream_options" in refusal.body else None


def _read_tool(wire: bytes) -> tuple[Item]:
    tool = load(wire)
    named = tool.get("function") or tool.get("custom") or tool
    return (definition(wire, str(named.get("name", "")), tool),)


def _definition(tool: Tool) -> Json:
    return {"type": "function", "function": tool._asdict()}


def _wants_usage(request: Request) -> bool:
    return bool((whole(request.fields.get("stream_options")) or {}).get("include_usage"))
