"""What a recall returns: a page of one original, or the lines that a search finds."""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from itertools import accumulate, islice
from typing import NamedTuple

from foldline.history import Item, Originals, count_tokens, split_lines
from foldline.history.lines import line_at
from foldline.tools.recall import Lookup

# However tight the window, a page makes progress.
FEWEST_LINES = 4
# Aiming a little low spares most pages a second count.
FILL = 0.95
MOST_MATCHES = 40
# One long result must not crowd out the others.
MOST_MATCHES_PER_ITEM = 8
MOST_WORDS = 6


class Page(NamedTuple):
    text: str
    found: bool = True
    original: Item | None = None
    """Set if the original's attachment belongs with this page."""


def look_up(lookup: Lookup, history: Sequence[Item], archived: Item | None = None) -> Page:
    if not lookup.ref:
        return _matches(lookup, history)
    original = Originals(history).find(lookup.ref) or archived
    if original is None:
        return Page(
            f"[foldline: there is no {lookup.ref} in this conversation. Asking again will not "
            "find it: use `search`, or redo the call.]",
            found=False,
        )
    return _matches(lookup, [original]) if lookup.search else _page(lookup, original)


def _page(lookup: Lookup, original: Item) -> Page:
    lines = split_lines(original.content) or [""]
    if lookup.line > len(lines):
        return Page(f"[foldline: {lookup.ref} ends at line {len(lines)}.]", found=False)
    wanted = lines[lookup.line - 1 :][: lookup.count or None]
    if original.tokens <= lookup.tokens:
        shown = wanted
    else:
        chars_per_token = len(original.content) / (original.tokens - original.hidden_tokens)
        shown = _as_many_as_fit(wanted, lookup.tokens, chars_per_token)
    last = lookup.line + len(shown) - 1
    more = f"; it goes on at line {last + 1}" if last < len(lines) else ""
    heading = f"[foldline: {lookup.ref}, lines {lookup.line}-{last} of {len(lines)}{more}]\n"
    attached = original if original.attachment and original.wire and lookup.line == 1 else None
    return Page(heading + "".join(shown), original=attached)


def _as_many_as_fit(lines: list[str], tokens: int, chars_per_token: float = 4) -> list[str]:
    ends = list(accumulate(map(len, lines)))
    while True:
        taken = lines[: max(bisect_right(ends, tokens * chars_per_token * FILL), FEWEST_LINES)]
        size = count_tokens(text := "".join(taken))
        if size <= tokens or len(taken) <= FEWEST_LINES:
            return taken
        chars_per_token = len(text) / size


def _matches(lookup: Lookup, items: Sequence[Item]) -> Page:
    """The search is for plain text, never a pattern, so no query can make it run long."""
    phrase = lookup.search.lower()
    words = sorted(set(phrase.split()), key=lambda word: (-len(word), word))[:MOST_WORDS]
    found = _search(items, [phrase], lookup.line)
    if not found and len(words) > 1:
        found = _search(items, words, lookup.line)
    if not found:
        where = lookup.ref or "this conversation"
        return Page(f"[foldline: nothing in {where} contains that text.]", found=False)
    shown = _as_many_as_fit(found, lookup.tokens)
    more = len(shown) < len(found) or len(found) == MOST_MATCHES
    advice = "; there may be more, so narrow the search" if more else ""
    heading = f"[foldline: {len(shown)} matching lines, as ref:line{advice}]\n"
    return Page(heading + "".join(shown))


def _search(items: Sequence[Item], words: list[str], first_line: int) -> list[str]:
    """Lines with the first word, from the newest items that have all of them."""
    alone = len(items) == 1
    found: list[str] = []
    seen: set[str] = set()
    for item in reversed(items):
        content = item.content
        lowered = content.lower()
        if all(word in lowered for word in words) and item.ref not in seen:
            seen.add(item.ref)
            hits = _lines_with(words[0], content, lowered)
            wanted = (hit for hit in hits if not alone or hit[0] >= first_line)
            for number, line in islice(wanted, MOST_MATCHES if alone else MOST_MATCHES_PER_ITEM):
                found.append(f"{item.ref}:{number}: {line.rstrip()}\n")
            if len(found) >= MOST_MATCHES:
                break
    return found[:MOST_MATCHES]


def _lines_with(word: str, content: str, lowered: str) -> Iterator[tuple[int, str]]:
    if len(lowered) != len(content):  # only "İ" grows when it is lowered
        lowered = content.replace("İ", "i").lower()
    number, start = 1, 0
    while (at := lowered.find(word, start)) >= 0:
        passed, begin, start = line_at(content, start, at)
        yield number + passed, content[begin : max(start, at + len(word))]
        number += passed + 1
