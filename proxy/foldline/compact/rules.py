"""The settings that decide what is folded."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import StrEnum

from foldline.history import Item, Step


class Policy(StrEnum):
    ADAPTIVE = "adaptive"
    BUDGET_PRESSURE = "budget_pressure"
    EXPLICIT = "explicit"


class Mechanism(StrEnum):
    """What an operator can switch off, one by one."""

    INLINE_BUDGET = "inline_budget"
    POINTERS = "pointers"
    RECEIPTS = "receipts"
    WORKING_SET = "working_set"
    PINS = "pins"
    EARLY_CHECKPOINTS = "early_checkpoints"


Remark = Callable[[Sequence[Item], Step], str]


@dataclass(frozen=True)
class Rules:
    policy: Policy = Policy.ADAPTIVE
    inline_tokens: int = 4096
    max_item_tokens: int | None = None
    pinned_tools: tuple[str, ...] = ()
    """Name patterns of tools whose calls and results survive every fold."""
    exempt_tools: tuple[str, ...] = ()
    """Name patterns of tools whose results are left whole, unless the window needs them."""
    disabled: frozenset[Mechanism] = frozenset()
    remark: Remark | None = None
    """Gives a note to add to a step's last result on entry. It looks no further than the step."""

    def use(self, mechanism: Mechanism) -> bool:
        return mechanism not in self.disabled
