"""Items as a dialect reads them, and the steps among them that no fold may take."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

from foldline.history import Item, Role


@dataclass(eq=False)
class Element(Item):
    """An item read from the wire, or a rewording of one. foldline's own answers are plain items."""

    leads: bool = False
    """It is valid only together with the item that follows it."""

    @cached_property
    def made_lasting(self) -> Self:
        return replace(self, lasting=True)


def mark_entangled(history: list[Item], earlier: Sequence[Item] = ()) -> None:
    """Keep what a fold by steps would part: a call and its late result, reasoning and its call.

    That is rare. If a history begins as an `earlier` one that had none, only the rest is searched.
    """
    start = max(len(earlier) - 1, 0) if history[: len(earlier)] == earlier else 0
    while start and not (history[start].role is Role.ASSISTANT is not history[start - 1].role):
        start -= 1
    entangled = _entangled(history[start:])
    for place in _entangled(history) if entangled and start else entangled:
        if place is not None and isinstance(item := history[place], Element):
            history[place] = item.made_lasting


def _entangled(history: list[Item]) -> set[int | None]:
    assistant, result = Role.ASSISTANT, Role.RESULT
    entangled: set[int | None] = set()
    callers: dict[str, int] = {}
    start, before = 0, Role.USER
    for at, item in enumerate(history):
        role = item.role
        if role is assistant:
            start = start if before is assistant else at
            for call in item.calls:
                callers[call.id] = at
        elif role is result:
            if callers.get(item.call_id, -1) < start:
                entangled |= {at, callers.get(item.call_id)}
        else:
            start = at
            if before is assistant and _leads(history[at - 1]):
                later = (p for p in range(at, len(history)) if history[p].role is not Role.SYSTEM)
                entangled |= {at - 1, next(later, None)}
        before = role
    return entangled


def _leads(item: Item) -> bool:
    return isinstance(item, Element) and item.leads
