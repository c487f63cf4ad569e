"""Choosing what a digest shows: the passages that the model is likeliest to need next.

Every fact has a heat, which each mention adds to and age takes from. A passage is worth the heat
of those of its facts that are not in sight yet, and the best per token are taken first.
"""

import heapq
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from foldline.compact.entries import Entry, Kind
from foldline.compact.passages import Library, facts_in

HEADING = -1
CALL_HEAT = 3.0
HEAT = {
    Kind.WRITTEN: (2.0, 1.0),
    Kind.REPLACED: (1.0, 0.0),
    Kind.FILE: (0.5, 1.0),
    Kind.OUTPUT: (0.3, 0.1),
    Kind.PROSE: (0.5, 0.2),
}
HALVING_STEPS = 6
ENTRY_WORTH, SEARCH_WORTH = 3.0, 20.0
GAP_TOKENS = 3
HEADING_CHARS_PER_TOKEN = 3


class Pick(NamedTuple):
    entry: int
    text: int = HEADING
    passage: int = 0


class Offer(NamedTuple):
    rank: float
    pick: Pick
    facts: tuple[str, ...]
    tokens: float
    worth: float = 0
    """Beside that of its facts."""


def choose(
    folded: Sequence[Entry],
    recent: Sequence[Entry],
    visible: Iterable[str],
    tokens: float,
    library: Library,
) -> list[Pick]:
    """What to show of the folded entries in so many tokens, best first."""
    heat = _heat([*folded, *recent], library)
    for text in visible:
        heat.update(dict.fromkeys(library.read(text, True).facts, 0))
    headings = [_heading(at, entry) for at, entry in enumerate(folded)]
    offers = [
        offer._replace(rank=_rank(offer, heat))
        for offer in (*headings, *_passages(folded, library))
    ]
    heapq.heapify(offers)
    picks: dict[Pick, None] = {}
    while offers and tokens > 20:
        offer = heapq.heappop(offers)
        rank = _rank(offer, heat)
        if offers and rank > offers[0].rank * 0.9:
            heapq.heappush(offers, offer._replace(rank=rank))
            continue
        needed = [
            o
            for o in {
                headings[offer.pick.entry].pick: headings[offer.pick.entry],
                offer.pick: offer,
            }.values()
            if o.pick not in picks
        ]
        cost = sum([o.tokens for o in needed])
        if rank < 0 and cost <= tokens:
            tokens -= cost
            for taken in needed:
                picks[taken.pick] = None
                heat.update(dict.fromkeys(taken.facts, 0))
    return list(picks)


def _rank(offer: Offer, heat: dict[str, float]) -> float:
    return -(offer.worth + sum(map(heat.__getitem__, offer.facts))) / offer.tokens


def _fade(age: int) -> float:
    return HALVING_STEPS / (HALVING_STEPS + age)


def _heat(entries: Sequence[Entry], library: Library) -> dict[str, float]:
    heat: dict[str, float] = defaultdict(float)
    touched = {entry.path: entry.age for entry in entries if entry.path}
    for entry in entries:
        for fact in facts_in(entry.call):
            heat[fact] += CALL_HEAT * _fade(entry.age)
        fade = _fade(touched.get(entry.path, entry.age))
        for text in entry.texts:
            word, line = HEAT[text.kind]
            for fact in library.read(text.text, text.is_code).facts:
                heat[fact] += fade * (line if " " in fact else word)
    return heat


def _heading(at: int, entry: Entry) -> Offer:
    worth = ENTRY_WORTH * _fade(entry.age) + SEARCH_WORTH * entry.is_search
    return Offer(
        0, Pick(at), facts_in(entry.call), len(entry.heading) / HEADING_CHARS_PER_TOKEN, worth
    )


def _passages(entries: Sequence[Entry], library: Library) -> Iterator[Offer]:
    for e, entry in enumerate(entries):
        for t, text in enumerate(entry.texts):
            if text.kind is not Kind.REPLACED:
                for p, (start, end, facts) in enumerate(
                    library.read(text.text, text.is_code).passages
                ):
                    yield Offer(
                        0, Pick(e, t, p), facts, (end - start) * text.tokens_per_char + GAP_TOKENS
                    )
