"""Filling a digest: the headings and passages whose unseen facts are worth most for each token."""

import heapq
from collections.abc import Iterator, Sequence

from foldline.compact.entries import Entry
from foldline.compact.heat import Heat, fade
from foldline.compact.passages import Library

HEADING = -1
# On the scale of heat. A call is worth listing for its own sake, and a search at any age: a model
# that has lost sight of one makes it again.
CALL_WORTH, SEARCH_WORTH = 40, 1000
# For each token. What is worth less only fills the room, and is paid for on every turn.
LEAST_WORTH = 0.18
GAP_TOKENS = 2
# Paths and references make headings denser than prose.
HEADING_CHARS_PER_TOKEN = 3.2
# An offer whose worth has fallen no further than this since it was ranked is not ranked again.
TOLERANCE = 0.75
# Hardly any offer is smaller, so the search for one ends here.
SMALLEST_PICK_TOKENS = 20

Pick = tuple[int, int, int]
"""An entry, one of its texts or HEADING, and a passage of that text."""
Offer = tuple[float, int, int, int, tuple[str, ...], float, float]
"""A bare tuple, since there are thousands. Negated for the heap: its worth per token, and its
entry. Then its text, its passage, its facts, its tokens, and its worth beside that of the facts."""


class Choice:
    def __init__(self, entries: Sequence[Entry], heat: Heat, library: Library) -> None:
        self._entries, self._heat, self._library = entries, heat, library
        self._listed: set[int] = set()
        self._paths = {""}

    def picks(self, tokens: float) -> list[Pick]:
        """What to show in so many tokens, best first."""
        picks: list[Pick] = []
        offers, heat_of = [*self._headings(), *self._passages()], self._heat.__getitem__
        heapq.heapify(offers)
        while offers and tokens > SMALLEST_PICK_TOKENS and offers[0][0] < -LEAST_WORTH:
            was, order, text, passage, facts, cost, worth = heapq.heappop(offers)
            at = -order
            if text == HEADING and at in self._listed:
                continue
            price = cost + self._listing_cost(at)
            rank = -(worth + sum(map(heat_of, facts))) / price
            if rank > was * TOLERANCE:
                heapq.heappush(offers, (rank, order, text, passage, facts, cost, worth))
            elif price <= tokens:
                tokens -= price
                if at not in self._listed:
                    picks.append(self._list(at))
                if text != HEADING:
                    picks.append((at, text, passage))
                    self._heat.cool(facts)
        return picks

    def _list(self, at: int) -> Pick:
        entry = self._entries[at]
        self._listed.add(at)
        self._paths.add(entry.path)
        self._heat.cool(entry.facts)
        return at, HEADING, 0

    def _listing_cost(self, at: int) -> float:
        if at in self._listed:
            return 0
        entry = self._entries[at]
        path = 0 if entry.path in self._paths else len(entry.path)
        return max(len(entry.heading) + path, 1) / HEADING_CHARS_PER_TOKEN

    def _headings(self) -> Iterator[Offer]:
        newest = {entry.arguments: at for at, entry in enumerate(self._entries)}
        for at in newest.values():
            entry = self._entries[at]
            worth = CALL_WORTH * fade(entry.age) + SEARCH_WORTH * entry.is_search
            facts = entry.facts
            rank = -(worth + sum(map(self._heat.__getitem__, facts))) / self._listing_cost(at)
            yield rank, -at, HEADING, 0, facts, 0, worth

    def _passages(self) -> Iterator[Offer]:
        heat_of = self._heat.__getitem__
        for at, entry in enumerate(self._entries):
            for t, text in enumerate(entry.texts):
                passages, contents, _ = self._library.read(text.text, text.is_code)
                rate = text.tokens_per_char
                yield from [
                    (-worth / cost, -at, t, p, facts, cost, 0)
                    for p, facts in enumerate(contents)
                    if (worth := sum(map(heat_of, facts)))
                    > (cost := len(passages[p]) * rate + GAP_TOKENS) * LEAST_WORTH
                ]
