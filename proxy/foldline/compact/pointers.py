"""A run of lines that is still visible further up is shown once, and then pointed to."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

from foldline.compact.calls import opening

# A pointer costs about 40 tokens, and reading past one costs the model some attention.
SHORTEST_RUN_CHARS = 250
QUOTED_CHARS = 40
SIGHTING_BYTES = 220


class Source(NamedTuple):
    """A result in the view."""

    label: str
    lines: Sequence[int]
    """A hash of each line as it is shown."""


class Run(NamedTuple):
    start: int
    end: int
    source: Source


Place = tuple[Source, int]


@dataclass(frozen=True)
class Sightings:
    """Where each pair of neighbouring lines was last seen.

    Adding shares the older layers, each of which is at least twice the size of the next. So no
    view copies the whole index, and none ever sees what another added.
    """

    layers: tuple[dict[int, Place], ...] = ()

    def adding(self, source: Source) -> Sightings:
        layers = list(self.layers)
        layer = {pair: (source, at) for at, pair in enumerate(_pairs(source.lines))}
        layer[hash(tuple(source.lines))] = (source, 0)
        while layers and len(layers[-1]) < 2 * len(layer):
            layer = layers.pop() | layer
        return Sightings((*layers, layer))

    def runs(self, lines: Sequence[int]) -> Iterator[Run]:
        """The runs of these lines that are visible in one piece, from first to last."""
        if whole := self._places([hash(tuple(lines))]):
            yield Run(0, len(lines), whole.popitem()[1][0])
            return
        pairs = _pairs(lines)
        places, end = self._places(pairs), 0
        for start, pair in enumerate(pairs):
            if start >= end and pair in places:
                source, at = places[pair]
                end = start + _shared_length(lines, start, source.lines, at)
                yield Run(start, end, source)

    @property
    def weight(self) -> int:
        return SIGHTING_BYTES * sum(map(len, self.layers))

    def _places(self, keys: list[int]) -> dict[int, Place]:
        return {key: layer[key] for layer in self.layers for key in layer.keys() & keys}


def pointed(lines: list[str], sightings: Sightings, ref: str, *, in_one_piece: bool) -> list[str]:
    """What to show for each line: itself, a pointer that covers its run, or nothing."""
    shown = list(lines)
    for start, end, source in sightings.runs(list(map(hash, lines))):
        whole = end - start == len(lines)
        run = "".join(lines[start:end])
        if len(run) < SHORTEST_RUN_CHARS or (in_one_piece and not whole):
            continue
        pointer = (
            f"[foldline: lines {start + 1}-{end} of {ref} are as in {source.label} above, "
            f'from "{opening(run.lstrip(), QUOTED_CHARS)}"]\n'
        )
        shown[start:end] = [pointer] + [""] * (end - start - 1)
    return shown


def _pairs(lines: Sequence[int]) -> list[int]:
    return list(map(hash, pairwise(lines)))


def _shared_length(ours: Sequence[int], start: int, theirs: Sequence[int], at: int) -> int:
    most = min(len(ours) - start, len(theirs) - at)
    return next((n for n in range(most) if ours[start + n] != theirs[at + n]), most)
