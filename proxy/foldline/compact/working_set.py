"""The folded texts that may still be in use, less what later edits took out of them."""

from collections import defaultdict
from collections.abc import Sequence

from foldline.compact.entries import GAP, Entry, Text
from foldline.compact.heat import WEIGHTS, warmth

# Reading is most of a checkpoint's time. More than three or four times what fits chose no better.
READ_CHARS_PER_TOKEN = 14
# About 10 ms of reading, and twice what the largest digest shows.
MOST_READ_CHARS = 200_000
# Code and output hold about one path or URL for every ten names or lines.
PLACES_SHARE = 0.1

_PROMISE = {kind: w.places * PLACES_SHARE + w.names + w.lines for kind, w in WEIGHTS.items()}


def working_set(folded: Sequence[Entry], recent: Sequence[Entry], tokens: int) -> list[Entry]:
    """The folded entries, each with those of its texts that a digest of this size may draw on."""
    entries = [*folded, *recent]
    chars = min(tokens * READ_CHARS_PER_TOKEN, MOST_READ_CHARS)
    holders = _most_promising(entries, chars)
    replaced: dict[str, list[str]] = defaultdict(list)
    for at, entry in reversed([*enumerate(entries)]):
        if entry.texts:
            held = (text for text in entry.texts if holders.get(text.text) == at)
            texts = [_less(text, replaced[entry.path], chars) for text in held]
            entries[at] = entry._replace(texts=texts)
        if entry.path:
            replaced[entry.path] += filter(None, entry.replaced)
    return entries[: len(folded)]


def _most_promising(entries: Sequence[Entry], chars: int) -> dict[str, int]:
    """Distinct texts of about so many characters in all, each with the entry that holds it."""
    ranked = [(factor * _PROMISE[text.kind], at, text.text) for at, text, factor in warmth(entries)]
    holders: dict[str, int] = {}
    for _, at, text in sorted(ranked, reverse=True):
        if chars > 0 and text not in holders:
            holders[text] = at
            chars -= len(text)
    return holders


def _less(text: Text, replaced: Sequence[str], chars: int) -> Text:
    """A gap stands for what was replaced. An edit may fail, so its new text stays under it."""
    left = text.text if len(text.text) <= chars else text.text[:chars] + GAP
    for old in reversed(replaced):
        left = left.replace(old, GAP, 1)
    return text if left is text.text else text._replace(text=left)
