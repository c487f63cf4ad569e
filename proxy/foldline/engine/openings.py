"""The part of a body that was read in an earlier turn is not even split again.

A body is hashed block by block. The longest run of blocks that is known stands for the history
elements that lie wholly in it, and one stand-in takes their place before the rest is parsed.
"""

import re
from collections.abc import Callable, Sequence
from itertools import accumulate, takewhile
from typing import Self

from msgspec import Raw
from xxhash import xxh3_128

from foldline.engine.limits import values_by
from foldline.history import Item, Outline
from foldline.session.items import STAND_IN, KnownItems, secret_seed

# Each block costs a look-up in every turn, and half a block is parsed again.
BLOCK_BYTES = 32 << 10
# Agents move their cache marks among the last few elements, and take reminders back.
UNSETTLED_ELEMENTS = 4
_COMMA = re.compile(rb"\s*,\s*")


class Opening(tuple[Item, ...]):
    """The items of the first elements of a history. It shares the cache of single elements."""

    start = end = 0
    """Where those elements lie in the body."""
    values = 0
    """At most so many JSON values are among them."""
    outline: Outline | None = None

    @classmethod
    def of(cls, items: Sequence[Item], start: int, end: int, values: int, outline: Outline) -> Self:
        opening = cls(items)
        opening.start, opening.end, opening.values, opening.outline = start, end, values, outline
        return opening


class Shortcut:
    """Serves one body."""

    def __init__(self, body: bytes, known: KnownItems, scope: str) -> None:
        self.body, self._known = body, known
        hasher, view = xxh3_128(seed=secret_seed(scope)), memoryview(body)
        self._keys: list[bytes] = []
        for end in range(BLOCK_BYTES, len(body), BLOCK_BYTES):
            hasher.update(view[end - BLOCK_BYTES : end])
            self._keys.append(hasher.digest())
        self._found_at, self.opening = -1, Opening()
        for at in reversed(range(len(self._keys))):
            if isinstance(opening := known.get(self._keys[at]), Opening):
                self._found_at, self.opening = at, opening
                break

    @property
    def unknown_bytes(self) -> int:
        return len(self.body) - self.opening.end

    def rest(self) -> bytes:
        """The body with a stand-in for its opening."""
        body, opening = self.body, self.opening
        return body[: opening.start] + STAND_IN + body[opening.end :] if opening else body

    def give_up(self) -> None:
        self._found_at, self.opening = -1, Opening()

    def extend(
        self,
        rest: bytes,
        elements: Sequence[Raw],
        history: list[Item],
        read_all: Callable[[Sequence[Raw]], list[Item]],
    ) -> None:
        """Remember a longer opening, given the history's elements as split from `rest`."""
        if not self._keys or len(elements) <= UNSETTLED_ELEMENTS + 1:
            return
        known, skipped = self.opening, len(self.body) - len(rest)
        start = known.start if known else rest.find(elements[0])
        comma = _COMMA.match(rest, start + len(elements[0]))
        if comma is None:
            return
        gap, settled = len(comma[0]), elements[:-UNSETTLED_ELEMENTS]
        ends = [*accumulate([len(e) + gap for e in settled], initial=start + skipped - gap)][1:]
        at = ends[-1] // BLOCK_BYTES - 1
        if at <= self._found_at - (not known) or at < 0:
            return
        if self._found_at < 0:
            # Where the system prompt changes every turn no opening comes back, so one must first.
            self._known.put(self._keys[at], Opening())
            return
        count = len([*takewhile(lambda end: end <= (at + 1) * BLOCK_BYTES, ends)])
        covered = comma[0].join(elements[:count])
        if count and rest.startswith(covered, start):
            later = len(read_all(elements[count:]))
            outline = Outline(history[: max(len(history) - later, 0)], known.outline)
            values = known.values + values_by(covered)
            longer = Opening.of(read_all(elements[:count]), start, ends[count - 1], values, outline)
            self._known.discard(self._keys[self._found_at])
            self._known.put(self._keys[at], longer)
