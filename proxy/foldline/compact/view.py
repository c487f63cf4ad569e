"""The forwarded history, as places in the agent's history and the text shown there."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from foldline.history import Item


class Slot(NamedTuple):
    position: int
    text: str | None = None
    """Shown in place of the item's own text."""
    attachment: bool = True


@dataclass(frozen=True)
class View:
    """It holds no item, so that kept items are always sent as the newest request has them."""

    slots: list[Slot] = field(default_factory=list)
    length: int = 0
    """How many items of the history it accounts for."""

    def items(self, history: Sequence[Item]) -> list[Item]:
        return [
            history[at] if text is None else history[at].with_text(text, attachment=attachment)
            for at, text, attachment in self.slots
        ]

    @property
    def weight(self) -> int:
        """About how many bytes it keeps alive."""
        return sum([100 + len(slot.text or "") for slot in self.slots])
