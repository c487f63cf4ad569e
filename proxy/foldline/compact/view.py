"""The forwarded history, as places in the agent's history and the text shown there."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from foldline.compact.ledger import Ledger
from foldline.compact.passages import Shelf
from foldline.compact.pointers import Sightings
from foldline.history import Item

SLOT_BYTES = 100


class Slot(NamedTuple):
    position: int
    text: str | None = None
    """Shown in place of the item's own text."""
    attachment: bool = True

    def item(self, history: Sequence[Item]) -> Item:
        item = history[self.position]
        return item if self.text is None else item.with_text(self.text, attachment=self.attachment)


@dataclass(frozen=True)
class View:
    """It holds no item, so that kept items are always sent as the newest request has them.

    Nothing in it ever changes, so any number of requests may extend one view at once.
    """

    slots: list[Slot] = field(default_factory=list)
    length: int = 0
    """How many items of the history it accounts for."""
    cut: int = 0
    """How many of those lie in the folded run."""
    tally: Mapping[str, int] = field(default_factory=dict)
    """How many `bounded` views, `pointers` and `receipts` it shows."""
    ledger: Ledger = field(default_factory=Ledger)
    sightings: Sightings = field(default_factory=Sightings)
    shelf: Shelf = field(default_factory=Shelf)
    chars: int = 0
    """Of the texts that its slots hold."""

    def items(self, history: Sequence[Item]) -> list[Item]:
        return [history[slot[0]] if slot[1] is None else slot.item(history) for slot in self.slots]

    @property
    def weight(self) -> int:
        """About how many bytes it keeps alive."""
        return SLOT_BYTES * len(self.slots) + self.chars + self.sightings.weight + self.shelf.weight


def chars_in(slots: Sequence[Slot]) -> int:
    return sum([len(text) for _, text, _ in slots if text])
