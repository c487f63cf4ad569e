"""Responses requests: read, and rendered again."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import chain
from operator import attrgetter
from typing import ClassVar, cast

from foldline.dialects.base import (
    Dialect,
    HeldElsewhere,
    Outgoing,
    ReadAll,
    Refusal,
    Rendered,
    Request,
    cache_seconds,
    leading_instructions,
)
from foldline.dialects.element import mark_entangled
from foldline.dialects.reply import Reply, Watch
from foldline.dialects.responses.item import Entry, definitions, read_item, write_item
from foldline.dialects.responses.reply import ResponsesBody, ResponsesStream, failed_stream
from foldline.dialects.wire import Json, array, dump, join, load, split, whole
from foldline.history import Item, Role, Tool

HELD_ELSEWHERE = ("previous_response_id", "conversation", "background")
LEAST_REPLY_TOKENS = 16
UNLINKED = "unlinked_reasoning"
ORPHANED = re.compile(rb"provided without its (?:required|following)|'rs_\w+' not found")


class Responses(Dialect):
    name = "responses"
    route = "/responses"
    counting_route: ClassVar[str | None] = "/responses/input_tokens"
    history_field = "input"
    read = staticmethod(read_item)
    write = staticmethod(write_item)

    def parse(self, fields: Json, read_all: ReadAll, earlier: Sequence[Item] = ()) -> Request:
        pieces = _input_of(fields)
        if any(fields.get(key) for key in HELD_ELSEWHERE):
            raise HeldElsewhere(str(fields.get("previous_response_id") or ""))
        if fields.get("instructions"):
            pieces = [_message("developer", fields["instructions"]), *pieces]
        items = read_all(pieces, read_item)
        tools = read_all(fields.get("tools") or (), _read_tool)
        tools += chain.from_iterable(filter(None, map(attrgetter("offers"), items)))
        instructions, history = leading_instructions(items)
        mark_entangled(history, earlier)
        choice = whole(fields.get("tool_choice"))
        form = (whole(fields.get("text")) or {}).get("format") or {}
        forces_json = form.get("type", "text") != "text"
        return Request(
            fields,
            model=str(fields.get("model", "")),
            instructions=instructions,
            history=history,
            tools=tools,
            stream=bool(fields.get("stream")),
            reply_tokens=int(fields.get("max_output_tokens") or 0),
            can_recall=choice in (None, "auto", "required") if tools else not forces_json,
            cache_seconds=cache_seconds(fields),
        )

    def render(self, request: Request, outgoing: Outgoing) -> Rendered:
        fields = dict(request.fields)
        opening = request.instructions[bool(fields.get("instructions")) :]
        wires = [item.wire or b"" for item in opening]
        added = [*map(_definition, outgoing.tools)]
        offering = [at for at, item in enumerate(opening) if cast("Entry", item).offers]
        if added and offering and not fields.get("tools"):
            wires[offering[0]] = _offering_too(wires[offering[0]], dump(added))
        elif added:
            fields["tools"] = [*(fields.get("tools") or ()), *added]
        if isinstance(fields.get("input"), list) or list(outgoing.items) != request.history:
            voided = outgoing.voided if UNLINKED in outgoing.concessions else 0
            fields["input"] = array([*wires, *_wires(outgoing.items, voided)])
        if outgoing.reply_tokens and fields.get("max_output_tokens"):
            fields["max_output_tokens"] = max(outgoing.reply_tokens, LEAST_REPLY_TOKENS)
        return Rendered(join(fields))

    def reply(self, request: Request, watch: Watch, *, streamed: bool) -> Reply:
        stored = request.fields.get("store") is not False
        tools = {tool.call_id for tool in request.tools}
        return (ResponsesStream if streamed else ResponsesBody)(watch, tools, stored=stored)

    def overflow(self, request: Request | None, window: int, tokens: int, advice: str) -> Refusal:
        message = (
            "Your input exceeds the context window of this model. "
            f"It has {tokens} input tokens, and the limit is {window}. {advice}"
        )
        refusal = self.error(400, message, "context_length_exceeded")
        if request is None or not request.stream:
            return refusal
        # Codex takes status 400 for a plain bad request, and compacts on a failed response.
        events = failed_stream(request.model, refusal.body)
        return Refusal(200, events, ((b"content-type", b"text/event-stream"),))

    def concession(self, request: Request, refusal: Refusal) -> str | None:
        return UNLINKED if ORPHANED.search(refusal.body) else None

    def relink(self, body: bytes, repair: bytes) -> Rendered:
        fields, repaired = split(body), split(repair)
        repaired["input"] = array([*repaired["input"], *_input_of(fields)])
        return Rendered(join(fields | repaired))


class Compaction(Responses):
    """The agent's own compaction. It resends the whole history, which fits only when folded."""

    route = "/responses/compact"
    counting_route = None

    def parse(self, fields: Json, read_all: ReadAll, earlier: Sequence[Item] = ()) -> Request:
        request = super().parse(fields, read_all, earlier)
        return replace(request, can_recall=False, untouchable=True)


def _input_of(fields: Json) -> list[bytes]:
    given = fields.get("input") or []
    if not isinstance(given, str | list):
        raise TypeError("input is neither text nor a list")
    return [_message("user", given)] if isinstance(given, str) else given


def _message(role: str, content: object) -> bytes:
    return dump({"role": role, "content": content})


def _read_tool(wire: bytes) -> tuple[Item, ...]:
    return tuple(definitions([load(wire)]))


def _definition(tool: Tool) -> Json:
    # Strict is the default here, and would make every optional parameter a required one.
    return {"type": "function", **tool._asdict(), "strict": False}


@lru_cache(maxsize=16)
def _offering_too(wire: bytes, added: bytes) -> bytes:
    """An `additional_tools` item with more tools, beside the agent's plain functions."""
    item = load(wire)
    spaces = (tool for tool in item["tools"] if tool.get("type") == "namespace")
    next((space for space in spaces if space["name"] == "functions"), item)["tools"] += load(added)
    return dump(item)


def _wires(items: Sequence[Item], unlinked: int) -> Iterator[bytes]:
    for at, item in enumerate(items):
        if not isinstance(item, Entry):
            item.wire = item.wire or write_item(item, _call_kind(item, items, at))
        elif at < unlinked and item.role is Role.ASSISTANT:
            if item.unlinked and not item.leads:
                yield item.unlinked
            continue
        elif item.wire is None:
            item.wire = write_item(item)
        yield item.wire


def _call_kind(answer: Item, items: Sequence[Item], end: int) -> str:
    """An output has the type of its call, which foldline's answer does not know."""
    for item in reversed(items[:end]):
        if isinstance(item, Entry) and any(call.id == answer.call_id for call in item.calls):
            return item.kind
    return "function_call"
