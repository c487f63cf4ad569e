"""Items as a dialect reads them, and the replies among them that no fold may take."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self, TypeVar

from foldline.history import Item, Role


@dataclass(eq=False)
class Element(Item):
    """An item read from the wire, or a rewording of one. foldline's own answers are plain items."""

    lasting: bool = False
    """Later steps depend on it: it loads a tool, or takes part in an exchange of several steps."""
    leads: bool = False
    """It is valid only together with the item that follows it."""

    @cached_property
    def pinned(self) -> Self:
        return replace(self, role=Role.SYSTEM, rigid=True)


Read = TypeVar("Read", bound=Element)


def pin_entangled(history: list[Read]) -> None:
    """Pin each reply that could not go with just the results after it. Those may still shrink."""
    assistant, result = Role.ASSISTANT, Role.RESULT
    entangled: set[int | None] = set()
    replies: list[int | None] = []  # for each item, where the reply that it belongs to starts
    callers: dict[str, int | None] = {}
    start, speaking = None, False
    for at, item in enumerate(history):
        if item.role is assistant:
            if not speaking:
                start, speaking = at, True
            for call in item.calls:
                callers[call.id] = start
        elif item.role is result:
            speaking = False
            if callers.get(item.call_id) != start:
                entangled |= {start, callers.get(item.call_id)}
        elif speaking and item.role is Role.SYSTEM and history[at - 1].leads:
            entangled.add(start)
        else:
            start, speaking = None, False
        if item.lasting:
            entangled.add(start)
        replies.append(start)
    for at, start in enumerate(replies if entangled else ()):
        if start in entangled and history[at].role is assistant:
            history[at] = history[at].pinned
