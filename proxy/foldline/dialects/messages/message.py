"""Messages, read into items and put together again."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from foldline.dialects.content import (
    is_text,
    legible,
    read_content,
    reworded,
    sealed_tokens,
    unmarked,
)
from foldline.dialects.element import Element
from foldline.dialects.wire import Json, dump, join, load, split
from foldline.history import Call, Item, Role

ROLES = {"user": Role.USER, "system": Role.SYSTEM}
THINKING = frozenset({"thinking", "redacted_thinking"})
# Blocks that the endpoint reads in every later request.
LASTING = frozenset({"compaction", "tool_reference", "tool_search_tool_result", "mcp_tool_listing"})


# Each turn reads `mark` of every item, which slots make twice as quick.
@dataclass(eq=False, slots=True)
class Blocks(Element):
    """A message, or a share of one. Until it is reworded, `wire` is the whole message."""

    speaker: str = "user"
    places: tuple[int, ...] | None = None
    """Which of the message's blocks are its own, if it has to share."""
    sharers: int = 1
    size: int = 1
    """How many blocks it has."""
    mark: Json | None = None
    """Its last `cache_control`."""
    thinks: bool = False

    @cached_property
    def without_thinking(self) -> Blocks | None:
        message = load(self.wire or write_message(self))
        message["content"] = [b for b in message["content"] if b["type"] not in THINKING]
        return read_message(dump(message))[0] if message["content"] else None


def read_message(wire: bytes) -> tuple[Blocks, ...]:
    message = load(wire)
    blocks = as_blocks(message.get("content"))
    if message["role"] == "assistant":
        return (_assistant(wire, blocks),)
    items, rest = [], []
    shares: list[tuple[int, ...]] = []
    for place, block in enumerate(blocks):
        if block["type"] == "tool_result":
            items.append(_result(wire, block))
            shares.append((place,))
        else:
            rest.append(place)
    if rest or not items:
        items.append(_order(wire, message["role"], [blocks[place] for place in rest]))
        shares.append(tuple(rest))
    if len(items) > 1:
        for item, places in zip(items, shares, strict=True):
            item.places, item.sharers = places, len(items)
    return tuple(items)


def _order(wire: bytes, speaker: str, blocks: list[Json]) -> Blocks:
    content = read_content(blocks)
    return Blocks(
        ROLES[speaker],
        content.text,
        attachment=content.attachment,
        hidden_tokens=content.media_tokens,
        wire=wire,
        speaker=speaker,
        size=len(blocks),
        mark=_last_mark(blocks),
    )


def _result(wire: bytes, block: Json) -> Blocks:
    inner = as_blocks(block.get("content"))
    content = read_content(inner)
    loads_tools = any(part["type"] in LASTING for part in inner)
    return Blocks(
        Role.RESULT,
        content.text,
        call_id=block["tool_use_id"],
        failed=bool(block.get("is_error")) or block.get("status") == "failed",
        attachment=content.attachment,
        hidden_tokens=content.media_tokens,
        rigid=loads_tools,
        wire=wire,
        lasting=loads_tools or block.get("status") == "running",
        mark=_last_mark([*inner, block]),
    )


def _assistant(wire: bytes, blocks: list[Json]) -> Blocks:
    """What server tools did counts as reasoning: it is recalled, and clients may drop it."""
    reasoning, hidden_tokens = [], 0
    unpaired: set[object] = set()
    for block in blocks:
        if block["type"] in THINKING:
            reasoning.append(block.get("thinking") or "")
            sealed = block.get("signature") or block.get("data") or ""
            hidden_tokens += sealed_tokens(sealed, reasoning[-1])
        elif not is_text(block) and block["type"] != "tool_use":
            shown = legible(block)
            reasoning.append(shown.text)
            hidden_tokens += shown.hidden_tokens
            if block["type"].endswith(("_tool_use", "_tool_result")):
                unpaired ^= {block.get("tool_use_id") or block.get("id")}
    return Blocks(
        Role.ASSISTANT,
        text_of(blocks),
        calls=tuple(calls_of(blocks)),
        reasoning="\n".join(filter(None, reasoning)),
        hidden_tokens=hidden_tokens,
        rigid=not any(map(is_text, blocks)),
        wire=wire,
        lasting=bool(unpaired)
        or any(
            block["type"] in LASTING or "tool_id" in (block.get("caller") or ()) for block in blocks
        ),
        speaker="assistant",
        size=len(blocks),
        mark=_last_mark(blocks),
        thinks=any(block["type"] in THINKING for block in blocks),
    )


def text_of(blocks: list[Json]) -> str:
    """A reply's text. Citations cut it into blocks in the middle of a sentence."""
    return "".join([block["text"] for block in blocks if is_text(block)])


def calls_of(blocks: list[Json]) -> list[Call]:
    return [
        Call(str(block["id"]), str(block["name"]), dump(block.get("input") or {}).decode())
        for block in blocks
        if block["type"] == "tool_use"
    ]


def as_blocks(content: str | list[Json] | None) -> list[Json]:
    return [{"type": "text", "text": content}] if isinstance(content, str) else content or []


def _last_mark(blocks: list[Json]) -> Json | None:
    return next((b["cache_control"] for b in reversed(blocks) if b.get("cache_control")), None)


def own_message(item: Item) -> Json:
    """The decoded message of an item, without the blocks of the items that share it."""
    message: Json = load(item.wire or write_message(item))
    if places := _places(item):
        message["content"] = [message["content"][place] for place in places]
    return message


def write_message(item: Item) -> bytes:
    message = own_message(item.source) if item.source else {}
    content = message.get("content")
    if isinstance(item, Blocks) and item.speaker == "assistant":
        return dump(message | {"content": _with_text(as_blocks(content), item)})
    block: Json = {}
    if item.source and item.source.role is Role.RESULT:
        block = as_blocks(content)[0]
        content = block.get("content")
    content = reworded(content, item)
    if not isinstance(item, Blocks):
        message, block = {"role": "user"}, {"is_error": True} if item.failed else {}
    if item.role is Role.RESULT:
        content = [
            {"type": "tool_result", "tool_use_id": item.call_id, **block, "content": content}
        ]
    return dump(message | {"content": content})


def _with_text(blocks: list[Json], item: Blocks) -> list[Json]:
    first = next((at for at, block in enumerate(blocks) if is_text(block)), len(blocks))
    kept = [unmarked(block) for block in blocks if not is_text(block)]
    kept[first:first] = as_blocks(item.text or None)
    return marked(kept, item.mark) if item.mark else kept


def marked(blocks: list[Json], mark: Json) -> list[Json]:
    """Mark the last of the blocks that can take a `cache_control`."""
    for block in reversed(blocks):
        if block["type"] not in THINKING:
            block["cache_control"] = mark
            break
    return blocks


def messages_of(items: Sequence[Item]) -> Iterator[bytes]:
    """The messages that hold these items: results share one, with the text that came in it."""
    group: list[Item] = []
    for item in items:
        if item.wire is None:
            item.wire = write_message(item)
        if group and not (group[-1].role is Role.RESULT and _goes_with_results(item)):
            yield _message_of(group)
            group = []
        group.append(item)
    if group:
        yield _message_of(group)


def _goes_with_results(item: Item) -> bool:
    return item.role is Role.RESULT or (isinstance(item, Blocks) and item.sharers > 1)


def _places(item: Item) -> tuple[int, ...] | None:
    return item.places if isinstance(item, Blocks) and item.source is None else None


def _message_of(group: list[Item]) -> bytes:
    first = group[0]
    wire = first.wire or b""
    sharers = first.sharers if isinstance(first, Blocks) and _places(first) else 1
    if len(group) == sharers and (sharers == 1 or all(item.wire is wire for item in group)):
        return wire
    messages = {wire: split(wire) for wire in {item.wire or b"" for item in group}}
    blocks: list[Any] = []
    for item in group:
        content = as_blocks(messages[item.wire or b""]["content"])
        places = _places(item)
        blocks += [content[place] for place in places] if places else content
    return join(messages[wire] | {"content": blocks})
