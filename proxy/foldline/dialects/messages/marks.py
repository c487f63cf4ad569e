"""Keeping the effect of `cache_control` marks in a history that has lost and gained items.

The endpoint writes its cache at a mark, and reads it at most 20 blocks before one.
"""

from collections.abc import Sequence
from dataclasses import replace
from itertools import compress, count
from operator import attrgetter
from typing import cast

from foldline.dialects.base import Request
from foldline.dialects.content import unmarked
from foldline.dialects.messages.message import Blocks, as_blocks, marked, own_message
from foldline.dialects.wire import Json, dump, whole
from foldline.history import Item, Role

MOST_MARKS = 4
LOOKBACK_BLOCKS = 20
_MARK = attrgetter("mark")


def mark_of(item: Item) -> Json | None:
    return item.mark if isinstance(item, Blocks) else None


def last_mark(history: Sequence[Item], fields: Json) -> Json | None:
    """That of the agent's newest marked item, or else the request's own."""
    marks = filter(None, map(_MARK, reversed(history)))
    return next(marks, None) or cast("Json | None", whole(fields.get("cache_control")))


def with_marks(request: Request, items: Sequence[Item]) -> Sequence[Item]:
    history = request.history
    if not items or not (last := last_mark(history, request.fields)):
        return items
    asked = [*compress(count(), map(_MARK, history))]
    present = {at for at, item in enumerate(items) if mark_of(item)}
    places = present | _heirs(history, asked, items) if len(present) < len(asked) else {*present}
    reply = _last_reply(items)
    if places and asked[-1] >= _last_reply(history) and _is_answer(items[-1]):
        # The next request starts with foldline's answers too, so they belong in the cache.
        places = places - {max(places)} | {len(items) - 1}
    if reply > 0 and _out_of_reach(items, reply, places):
        if _marks_in(request) < MOST_MARKS:
            places.add(reply - 1)
        elif len(places) > 1:
            places = places - {min(places)} | {reply - 1}
    if places == present:
        return items
    changed = list(items)
    for at in present - places:
        changed[at] = _remarked(items[at], None)
    for at in places - present:
        # Longer lifetimes must come first, which holds if a mark copies the one after it.
        following = mark_of(items[min([p for p in present if p > at], default=at)])
        changed[at] = _remarked(items[at], following or last)
    return changed


def _heirs(history: Sequence[Item], asked: list[int], items: Sequence[Item]) -> set[int]:
    """The mark of an item that is gone passes to what now stands before the next that is left."""
    places = {(item.source or item).digest: at for at, item in enumerate(items)}
    kept = {(item.source or item).digest for item in items if mark_of(item)}
    heirs = set()
    for at in asked:
        if history[at].digest not in kept:
            later = (places[item.digest] for item in history[at + 1 :] if item.digest in places)
            heirs.add(next(later, len(items)) - 1)
    return heirs - {-1}


def _last_reply(items: Sequence[Item]) -> int:
    """Where the newest reply starts, which is where the request before this one ended."""
    at = len(items) - 1
    while at > 0 and not (items[at].role is Role.ASSISTANT is not items[at - 1].role):
        at -= 1
    return at


def _is_answer(item: Item) -> bool:
    return not isinstance(item, Blocks)


def _out_of_reach(items: Sequence[Item], reply: int, places: set[int]) -> bool:
    """Whether foldline's answers have put the last request's end beyond the next mark's reach."""
    mark = min([at for at in places if at >= reply - 1], default=None if places else len(items) - 1)
    between = () if mark is None else items[reply : mark + 1]
    blocks = sum([item.size if isinstance(item, Blocks) else 1 for item in between])
    return blocks >= LOOKBACK_BLOCKS and any(map(_is_answer, items[reply:]))


def _marks_in(request: Request) -> int:
    """Errs on the high side: a schema or a call's arguments may have a key of this name."""
    return dump(request.fields).count(b'"cache_control"')


def _remarked(item: Item, mark: Json | None) -> Item:
    message = own_message(item)
    blocks = [_bare(block) for block in as_blocks(message.get("content"))]
    if blocks:
        message["content"] = marked(blocks, mark) if mark else blocks
    return replace(item, wire=dump(message), source=item.source or item)


def _bare(block: Json) -> Json:
    if block["type"] == "tool_result" and isinstance(block.get("content"), list):
        block["content"] = [*map(unmarked, block["content"])]
    return unmarked(block)
