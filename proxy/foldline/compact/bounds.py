"""Shorter forms of one item. Each says what it leaves out, and where that is."""

import re
from bisect import bisect_right
from collections.abc import Sequence
from itertools import accumulate
from typing import NamedTuple

from foldline.history import Item, split_lines

MARKER_TOKENS, MARKER_CHARS = 40, 100
# Enough of an old reply to tell what the next user message answers.
REPLY_OPENING_CHARS = 120

_FENCED = re.compile(r"^```.*?(?:^```|\Z)", re.DOTALL | re.MULTILINE)


class Shortened(NamedTuple):
    lines: list[str]
    """For each line of the original: itself, a marker that covers its run, or nothing."""
    text: str
    attachment: bool = True


def bounded(item: Item, shown: list[str], tokens: int, note: str = "") -> Shortened:
    """The head and the tail of what is `shown` for each line, and the note, within `tokens`."""
    attachment = not item.attachment or item.hidden_tokens + MARKER_TOKENS <= tokens
    if not attachment:
        note = f"\n[foldline: its attachment was folded; recall {item.ref}]{note}"
    spare = tokens - MARKER_TOKENS - (item.hidden_tokens if attachment else 0)
    chars = spare * len(item.text) // (item.tokens - item.hidden_tokens)
    while True:
        kept = _ends(shown, chars, item.ref)
        text = "".join(kept) + note
        size = item.with_text(text, attachment=attachment).tokens
        if size <= tokens or chars <= 0:
            return Shortened(kept, text, attachment)
        # The ends are denser than the whole. Aiming well below makes this end soon.
        chars = min(chars, len(text)) * tokens * 7 // (size * 8)


def _ends(lines: list[str], chars: int, ref: str) -> list[str]:
    sizes = list(map(len, lines))
    if sum(sizes) <= max(chars, MARKER_CHARS):
        return lines
    head = bisect_right(list(accumulate(sizes)), chars // 2)
    end = len(lines) - bisect_right(list(accumulate(reversed(sizes))), chars // 2)
    gap = f"[foldline: lines {head + 1}-{end} of {len(lines)} left out; recall {ref}]\n"
    return [*lines[:head], gap, *[""] * (end - head - 1), *lines[end:]]


def receipt(item: Item) -> str:
    lines = len(split_lines(item.text))
    return f"[foldline: identical to a later result, shown below; {lines} lines, {item.ref}]"


def stub(item: Item) -> str:
    return f"[foldline: this result was folded; recall {item.ref}]"


def abridged(reply: Item, tokens: int = 0, *, keep_code: bool = False) -> str | None:
    """A reply cut to its opening and about so many `tokens` of its end, if that is shorter."""
    text = reply.text
    chars = tokens * len(text) // reply.tokens
    rest = text[REPLY_OPENING_CHARS:]
    ending = "\n".join(_FENCED.findall(text)) if keep_code else rest[max(len(rest) - chars, 0) :]
    opening = text[:REPLY_OPENING_CHARS].partition("```")[0]
    short = f"{opening}… [foldline: the rest is in {reply.ref}]\n{ending}".rstrip()
    return None if reply.rigid or len(short) + REPLY_OPENING_CHARS > len(text) else short


def level(sizes: Sequence[int], total: int) -> int | None:
    """The highest cap under which these sizes add up to `total` at most. None if they do as is."""
    for done, size in enumerate(sorted(sizes)):
        share = max(total, 0) // (len(sizes) - done)
        if size > share:
            return share
        total -= size
    return None


def code_in(text: str) -> list[str]:
    """The fenced blocks of a reply, which are the actions of an agent without tools."""
    return _FENCED.findall(text)
