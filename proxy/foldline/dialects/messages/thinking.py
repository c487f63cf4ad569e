"""Keeping a request valid when a fold has changed what its thinking blocks were signed for.

The first choice is to let the endpoint drop what no longer verifies, since it knows which blocks
those are. It offers that for adaptive thinking alone. Otherwise the blocks from before the fold are
left out here: all of them, for a gap between two blocks voids the second.
"""

import re
from collections.abc import Sequence
from typing import NamedTuple

from foldline.dialects.base import Outgoing, Request
from foldline.dialects.messages.message import Blocks
from foldline.dialects.wire import Json, whole
from foldline.history import Item, Role

BETA = "thinking-binding-controls-2026-08-01"
DROP_BLOCK = {"prefix_mismatch_behavior": "drop_block"}
# These bind nothing, and stop thinking or refuse when a tool loop has lost its blocks. The names
# are a first guess: a refusal corrects it either way.
UNBOUND_MODELS = re.compile(r"claude-(?:3|[a-z]+-4)\b|deepseek|glm|kimi|minimax|qwen", re.I)

NO_BINDING = "no_block_binding"
STALE = "stale_thinking"
REQUIRED = "thinking_required"
# In this order: the refusal of a stale block recommends `block_binding`.
REFUSALS = {
    STALE: rb"bound to a different conversation|signature\W+in\W+thinking|cannot be modified",
    NO_BINDING: rb"block_binding|anthropic-beta|beta flag|" + BETA.encode(),
    REQUIRED: rb"expected\W+thinking|start with a thinking|thinking.{0,80}(?:passed back|missing)",
}


class Thinking(NamedTuple):
    items: Sequence[Item]
    setting: Json | None = None
    """Replaces the request's `thinking`."""
    headers: Sequence[tuple[str, str]] = ()


def concession_for(refusal: bytes) -> str | None:
    return next((name for name, words in REFUSALS.items() if re.search(words, refusal, re.I)), None)


def valid_thinking(request: Request, outgoing: Outgoing, items: Sequence[Item]) -> Thinking:
    voided, conceded = outgoing.voided, outgoing.concessions
    if STALE not in conceded:
        if not any(map(_thinks, items[:voided])):
            return Thinking(items)
        setting = whole(request.fields.get("thinking")) or {}
        if setting.get("block_binding") == DROP_BLOCK:
            return Thinking(items)
        if setting.get("type") == "adaptive" and NO_BINDING not in conceded:
            dropping = setting | {"block_binding": DROP_BLOCK}
            return Thinking(items, dropping, [("anthropic-beta", BETA)])
        if REQUIRED in conceded or UNBOUND_MODELS.search(request.model):
            return Thinking(items)
    kept = [*filter(None, map(_without_thinking, items[:voided])), *items[voided:]]
    if REQUIRED in conceded and _loops_without_thinking(kept):
        # The endpoint takes the blocks neither stale nor missing, so this loop ends without any.
        return Thinking(kept, {"type": "disabled"})
    return Thinking(kept)


def _thinks(item: Item) -> bool:
    return isinstance(item, Blocks) and item.thinks


def _without_thinking(item: Item) -> Item | None:
    return item.without_thinking if isinstance(item, Blocks) and item.thinks else item


def _loops_without_thinking(items: Sequence[Item]) -> bool:
    last = next((item for item in reversed(items) if item.role is Role.ASSISTANT), None)
    return last is not None and bool(last.calls) and not _thinks(last)
