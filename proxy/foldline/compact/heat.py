"""How likely the model is to copy each fact in its next steps.

The weights come from recorded runs of a dozen agents. Of 10,000 facts of a kind, about so many were
copied within 14 steps; a step that copied several gave each its share.
"""

from collections.abc import Iterable, Iterator, Sequence
from itertools import repeat
from math import pow
from operator import itemgetter
from typing import NamedTuple

from foldline.compact.entries import Entry, Kind, Text
from foldline.compact.passages import Library


class Weights(NamedTuple):
    """One for each part of `Facts`."""

    places: float
    names: float
    lines: float
    landmarks: float


# What the model wrote itself it writes again; of a search it takes little but the URLs.
CALL_WEIGHT = 400
WEIGHTS = {
    Kind.SCRIPT: Weights(80, 60, 100, 100),
    Kind.WRITTEN: Weights(70, 20, 40, 200),
    Kind.FILE: Weights(40, 14, 14, 60),
    Kind.FOUND: Weights(200, 3, 0, 0),
    Kind.OUTPUT: Weights(15, 1.5, 3, 0),
    Kind.PROSE: Weights(45, 20, 4, 0),
    # Nobody copies a finding, but research cannot go on without. This keeps the last half dozen.
    Kind.FINDING: Weights(0, 0, 120, 0),
}
# The rate of copying falls with the inverse of age, and has halved after so many steps.
HALVING_STEPS, CALL_HALVING_STEPS = 8, 12
# The weights hold for a text of this length. In one ten times as long, a fact is worth half.
TYPICAL_CHARS, DILUTION = 3000, 0.3
# Below about a passage, being shorter makes no further difference.
SHORT_CHARS = 300


class Heat(dict[str, float]):
    """Each fact is as hot as its hottest mention. Adding the mentions up chose no better."""

    def __init__(self, entries: Sequence[Entry], library: Library) -> None:
        for heat, facts in sorted(_mentions(entries, library), key=itemgetter(0)):
            self.update(zip(facts, repeat(heat)))

    def cool(self, facts: Iterable[str]) -> None:
        """These are in sight, so showing them again is worth nothing."""
        self.update(zip(facts, repeat(0.0)))


def fade(age: int, halving: int = HALVING_STEPS) -> float:
    return halving / (halving + age)


def warmth(entries: Sequence[Entry]) -> Iterator[tuple[int, Text, float]]:
    """Every text, between the index of its entry and the factor on its weights.

    Touching a file again half renews all that was seen of it.
    """
    touched = {entry.path: entry.age for entry in entries if entry.path}
    for at, entry in enumerate(entries):
        fresh = (fade(entry.age) + fade(touched.get(entry.path, entry.age))) / 2
        for text in entry.texts:
            yield at, text, fresh * pow(TYPICAL_CHARS / (len(text.text) + SHORT_CHARS), DILUTION)


def _mentions(entries: Sequence[Entry], library: Library) -> Iterator[tuple[float, Sequence[str]]]:
    for entry in entries:
        yield CALL_WEIGHT * fade(entry.age, CALL_HALVING_STEPS), entry.facts
    for _, text, factor in warmth(entries):
        document = library.read(text.text, text.is_code)
        for facts, weight in zip(document.facts, WEIGHTS[text.kind], strict=True):
            if facts:
                yield weight * factor, facts
