"""Steps: a reply of the model with the results of its calls. A step is kept or folded whole."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from foldline.history.item import Call, Item, Role


class Step(NamedTuple):
    """Positions in a history: the reply is [start, middle), its results are [middle, end)."""

    start: int
    middle: int
    end: int

    def calls(self, history: Sequence[Item]) -> list[Call]:
        return [call for item in history[self.start : self.middle] for call in item.calls]

    def pairs(self, history: Sequence[Item]) -> list[tuple[Call, int]]:
        """Each answered call with the position of its result.

        Some servers give every call the same id, so among equal ids the order decides.
        """
        waiting: dict[str, list[int]] = {}
        for position in reversed(range(self.middle, self.end)):
            waiting.setdefault(history[position].call_id, []).append(position)
        return [(c, waiting[c.id].pop()) for c in self.calls(history) if waiting.get(c.id)]


def steps_of(history: Sequence[Item], start: int = 0) -> Iterator[Step]:
    """The steps that begin at `start` or later, oldest first."""
    length = len(history)
    while start < length:
        if history[start].role is not Role.ASSISTANT:
            start += 1
            continue
        middle = start
        while middle < length and history[middle].role is Role.ASSISTANT:
            middle += 1
        end = middle
        while end < length and history[end].role is Role.RESULT:
            end += 1
        yield Step(start, middle, end)
        start = end


def settled_length(history: Sequence[Item], end: int | None = None) -> int:
    """Where a request ends, less the reminders that some agents add after a result and take back.

    A plan is filed under this prefix, so a checkpoint must cover no more than it.
    """
    end = length = len(history) if end is None else end
    while length and history[length - 1].role in (Role.USER, Role.SYSTEM):
        length -= 1
    return length if length and history[length - 1].role is Role.RESULT else end
